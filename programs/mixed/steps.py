"""Carrying out the steps of a plan across sources."""

from dataclasses import replace
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.certainty import Certainty
from sourcewise.core.evidence import QueryEvidence
from sourcewise.core.source import Source
from sourcewise.lm.providers import concurrently
from sourcewise.programs.base import LONGEST_QUESTION, Method
from sourcewise.programs.mixed.calculation import CalculationError, calculate
from sourcewise.programs.mixed.measuring import QuantityReader
from sourcewise.programs.mixed.quantities import Quantity
from sourcewise.programs.mixed.secret_outputs import keeping_secrets
from sourcewise.programs.mixed.source_names import NamedSources
from sourcewise.programs.pearl.each_file import partial_coverage
from sourcewise.programs.pearl.executor import Task, concatenate, text_of_argument
from sourcewise.programs.pearl.plan import ASK, CALCULATE, CONCAT, QUERY, StepError, plain_text
from sourcewise.programs.pearl.tables import OutputTable, TableAnswer, type_of
from sourcewise.programs.readings import from_outcomes, narrowed
from sourcewise.programs.voting import weighed
from sourcewise.scoring.examples import as_texts
from sourcewise.sources.graph.measures import as_number
from sourcewise.sources.sql.guard import Result
from sourcewise.sources.sql.parsing import parse, stored_column
from sourcewise.sources.sql.schema import Column
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps import run_without_traps
from sourcewise.sources.tables.comparing import outcomes
from sourcewise.sources.tables.table_file import TableFile

MOST_ASKED_OF_A_GRAPH = 500
DOUBTS_ABOUT_DATES = ("date_order", "century")


class StepRunner:
    """Runs a question's steps. A step is carried out again only if a reading or a new plan changes its inputs."""

    def __init__(self, named: NamedSources, read: Method, read_quantity: dspy.Module, tables: dspy.Module) -> None:
        self.named = named
        self.sources = [source for sources in named.values() for source in sources]
        self.read = read
        self.read_quantity = read_quantity
        self.tables = tables
        self._outputs: dict[tuple[Any, ...], Answer] = {}

    def run(self, task: Task, options: dict[str, str]) -> Answer:
        """Return a step's output, with its tables read as `options` say. An input with no answer is passed on."""
        if task.step.action == QUERY:
            days = {name: narrowed(self._with_days(output), options) for name, output in task.inputs.items()}
            task = replace(task, inputs=days)
        unanswered = task.unanswered_input()
        if unanswered is not None:
            return unanswered
        if task.step.action == CONCAT:
            return keeping_secrets(concatenate, task)

        inputs = [(name, each.question, each.columns, each.values, each.answer) for name, each in task.inputs.items()]
        key = (task.step.action, task.step.arguments, repr(inputs))
        if key not in self._outputs:
            self._outputs[key] = keeping_secrets(self._carry_out, task)
        return narrowed(self._outputs[key], options)

    def _with_days(self, output: Answer) -> Answer:
        """Return a sheet's rows under each way to read their dates.

        An answer may give 03/04/2021 as it is written, but a query has to know which day that is.
        """
        query, source = self._query_behind(output)
        if query is None or not isinstance(source, TableFile):
            return output
        doubts = source.doubts_about(query.as_written)
        if not any(doubt.option in DOUBTS_ABOUT_DATES for doubt in doubts):
            return output

        def rows_in(reading: TableFile) -> Result:
            return run_without_traps(reading, query.as_written).result

        found = outcomes(source, doubts, rows_in(source), rows_in, quotes_dates=False)
        if len(found) == 1:
            return output
        ambiguous = from_outcomes(output, found)
        ambiguous.question = output.question
        return ambiguous

    def _query_behind(self, output: Answer) -> tuple[QueryEvidence | None, Source | None]:
        """Return the query that gave an output, and the source that it ran on, as far as it has them."""
        query = output.evidence[0] if output.evidence else None
        if not isinstance(query, QueryEvidence):
            return None, None
        return query, next((source for source in self.sources if source.name == query.source), None)

    def _carry_out(self, task: Task) -> Answer:
        if task.step.action == ASK:
            return self._ask(task)
        if task.step.action == CALCULATE:
            return self._calculate(task)
        output: Answer = self.tables(task, self.sources)
        return output

    def _calculate(self, task: Task) -> Answer:
        expression = plain_text(task.step.arguments[0])
        values = {name: _flattened(output.values) for name, output in task.inputs.items()}
        reader = QuantityReader(self.read_quantity, task.inputs, self.sources)
        lists = [name for name, output in task.inputs.items() if self._lists_stored_values(output)]
        try:
            result, notes = calculate(expression, values, reader.measure, lists)
        except CalculationError as error:
            raise StepError(task.step, f"could not be calculated: {error}.") from None
        caveat = " ".join(notes)
        if not isinstance(result, Quantity):
            return Answer.of([result], caveat=caveat)
        answer = Answer.of([as_number(result.amount)], caveat=caveat)
        answer.answer = f"{answer.answer} {result.unit}".strip()
        answer.unit = result.unit
        return answer

    def _lists_stored_values(self, output: Answer) -> bool:
        """Tell whether an output is the rows of a query that counts nothing, as a list of orders' numbers is."""
        query, source = self._query_behind(output)
        if query is None or not isinstance(source, Tabular):
            return False
        tree = parse(source, query.as_written)
        return tree is not None and all(stored_column(source, selected.unalias()) for selected in tree.selects)

    def _ask(self, task: Task) -> Answer:
        source_name, template = task.step.arguments
        sources = self.named[plain_text(source_name)]
        lists = [name for name, output in task.inputs.items() if len(output.values) > 1]
        if sources[0].kind == "graph" and len(lists) == 1:
            return self._ask_about_each_value(task, sources, lists[0])

        question = text_of_argument(template, task.inputs)
        if lists and len(question) > LONGEST_QUESTION:
            name = max(lists, key=lambda name: len(task.inputs[name].values))
            raise StepError(
                task.step,
                f"cannot hold the {len(task.inputs[name].values):,} rows of {name} in a question. "
                f"ASK for a table without {{{name}}}, and QUERY the two.",
            )
        answer = ask(self.read, sources, question)
        # A note on a unit or an assumption holds for this source, and not for the whole answer.
        if answer.caveat and len(sources) == 1:
            answer.caveat = f"{sources[0].name}: {answer.caveat}"
        return answer

    def _ask_about_each_value(self, task: Task, graph: list[Source], name: str) -> Answer:
        """Ask about one value of a list at a time, since a question to a graph names one entity."""
        values = list(dict.fromkeys(_flattened(task.inputs[name].values)))
        if len(values) > MOST_ASKED_OF_A_GRAPH:
            raise StepError(
                task.step,
                f"would ask about each of the {len(values):,} values of {name}; the limit is {MOST_ASKED_OF_A_GRAPH}.",
            )

        def ask_about(value: Any) -> Answer:
            inputs = {**task.inputs, name: Answer.of([value])}
            return ask(self.read, graph, text_of_argument(task.step.arguments[1], inputs))

        answers = concurrently(ask_about, values)
        # A list without the answers about a name that fits several entities would pass for the whole one.
        for answer in answers:
            if answer.status == "ambiguous":
                return answer
        union = _union(answers, graph)
        union.table = _pairs(name, values, answers, plain_text(task.step.arguments[1]))
        return union


def ask(read: Method, sources: list[Source], question: str) -> Answer:
    """Put one question to one source."""
    answer = weighed(lambda: read(sources, question, []))
    answer.question = question
    for coverage in partial_coverage(answer, sources):
        answer.caveat = f"{answer.caveat} {coverage}.".strip()
    return answer


def _union(answers: list[Answer], graph: list[Source]) -> TableAnswer:
    """Return every value that was found, each once, with all the evidence and warnings."""
    values = []
    evidence = []
    warnings = []
    for answer in answers:
        if answer.status == "answered":
            values += answer.values
        else:
            warnings.append(f"{graph[0].name} gave no answer to {answer.question!r}.")
        evidence += answer.evidence
        warnings += answer.warnings
    union = TableAnswer.of(dict.fromkeys(values), evidence=evidence, warnings=warnings)
    assert isinstance(union, TableAnswer)
    union.certainty = Certainty.of_all(answer.certainty for answer in answers)
    return union


def _pairs(name: str, subjects: list[Any], answers: list[Answer], question: str) -> OutputTable:
    """Return a row for each thing that was found of each subject, so that a query can join them to their list."""
    rows = []
    for subject, answer in zip(subjects, answers, strict=True):
        found = answer.values if answer.status == "answered" else [None]
        rows += [(subject, value) for value in found]
    columns = [
        Column(name="asked_about", type=type_of(subjects), comment=f"a value of {name}"),
        Column(name="answer", type=type_of([value for _, value in rows])),
    ]
    return OutputTable(columns, rows, comment=question)


def _flattened(values: list[Any]) -> list[Any]:
    """Return the values that are not empty. A row of several columns, such as a name and its total, is one phrase."""
    flat = []
    for value in values:
        if isinstance(value, list):
            flat.append(", ".join(as_texts(value)))
        elif value is not None:
            flat.append(value)
    return flat
