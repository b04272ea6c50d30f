"""Carrying out the steps of a plan across sources: `ASK`, `CALCULATE` and `CONCAT`."""

from collections.abc import Iterable
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.lm.metering import warn
from sourcewise.programs.base import Method
from sourcewise.programs.mixed.calculation import CalculationError, calculate
from sourcewise.programs.mixed.measuring import QuantityReader
from sourcewise.programs.mixed.quantities import Quantity
from sourcewise.programs.mixed.source_names import NamedSources
from sourcewise.programs.pearl.executor import Task, concatenate, text_of_argument
from sourcewise.programs.pearl.plan import CALCULATE, CONCAT, plain_text
from sourcewise.programs.readings import narrowed
from sourcewise.scoring.examples import as_texts
from sourcewise.sources.graph.measures import as_number

MOST_ASKED_OF_A_LIST = 20


class StepRunner:
    """Runs one plan's steps. A step is carried out again only for a reading of the tables that changes its inputs."""

    def __init__(self, sources: list[Source], named: NamedSources, read: Method, read_quantity: dspy.Module) -> None:
        self.sources = sources
        self.named = named
        self.read = read
        self.read_quantity = read_quantity
        self._outputs: dict[tuple[int, str], Answer] = {}

    def run(self, task: Task, options: dict[str, str]) -> Answer:
        """Return a step's output, with its tables read as `options` say. An input with no answer is passed on."""
        unanswered = first_unanswered(task.inputs.values())
        if unanswered is not None:
            return unanswered
        if task.step.action == CONCAT:
            return concatenate(task)

        inputs = [(name, output.values, output.answer) for name, output in task.inputs.items()]
        key = (task.position, repr(inputs))
        if key not in self._outputs:
            self._outputs[key] = self._calculate(task) if task.step.action == CALCULATE else self._ask(task)
        return narrowed(self._outputs[key], options)

    def _calculate(self, task: Task) -> Answer:
        expression = plain_text(task.step.arguments[0])
        values = {name: _flattened(output.values) for name, output in task.inputs.items()}
        reader = QuantityReader(self.read_quantity, task.inputs, self.sources)
        try:
            result, notes = calculate(expression, values, reader.measure)
        except CalculationError as error:
            return Answer.of(warnings=[f"{task.step.output} could not be calculated: {error}."])
        caveat = " ".join(notes)
        if not isinstance(result, Quantity):
            return Answer.of([result], caveat=caveat)
        answer = Answer.of([as_number(result.amount)], caveat=caveat)
        answer.answer = f"{answer.answer} {result.unit}".strip()
        answer.unit = result.unit
        return answer

    def _ask(self, task: Task) -> Answer:
        source_name, question = task.step.arguments
        sources = self.named[plain_text(source_name)]
        lists = [name for name, output in task.inputs.items() if len(output.values) > 1]
        if sources[0].kind != "graph" or len(lists) != 1:
            return ask(self.read, sources, text_of_argument(question, task.inputs))

        # A question to a graph names one entity, so a list of them is asked one at a time.
        name = lists[0]
        values = task.inputs[name].values
        if len(values) > MOST_ASKED_OF_A_LIST:
            warn(f"Only the first {MOST_ASKED_OF_A_LIST} of the {len(values):,} values of {name} were looked up.")
        answers = []
        for value in values[:MOST_ASKED_OF_A_LIST]:
            inputs = {**task.inputs, name: Answer.of([value])}
            answers.append(ask(self.read, sources, text_of_argument(question, inputs)))
        return _union(answers)


def ask(read: Method, sources: list[Source], question: str) -> Answer:
    """Put one question to one source, and warn if it finds nothing."""
    answer = read(sources, question, [])
    answer.question = question
    if answer.status == "not_found":
        answer.warnings.append(f"{sources[0].name} gave no answer to {question!r}.")
    return answer


def first_unanswered(outputs: Iterable[Answer]) -> Answer | None:
    """Return the first output that found nothing or is ambiguous, if there is one."""
    for output in outputs:
        if output.status != "answered":
            return output
    return None


def _union(answers: list[Answer]) -> Answer:
    """Return every value that was found, each once, with all the evidence and warnings."""
    values = []
    evidence = []
    warnings = []
    for answer in answers:
        if answer.status == "answered":
            values += answer.values
        evidence += answer.evidence
        warnings += answer.warnings
    return Answer.of(dict.fromkeys(values), evidence=evidence, warnings=warnings)


def _flattened(values: list[Any]) -> list[Any]:
    """Return the values that are not empty. A row of several columns, such as a name and its total, is one phrase."""
    flat = []
    for value in values:
        if isinstance(value, list):
            flat.append(", ".join(as_texts(value)))
        elif value is not None:
            flat.append(value)
    return flat
