"""One plan over several kinds of source. Its steps each ask one of them, or calculate."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.core.text import clip, first_words, one_line, stems
from sourcewise.lm.context import STREAMED_ANSWER
from sourcewise.lm.metering import warn
from sourcewise.lm.parts import Part
from sourcewise.programs.base import in_words
from sourcewise.programs.pearl.calculation import CalculationError, calculate
from sourcewise.programs.pearl.executor import Outputs, execute, text_of_argument
from sourcewise.programs.pearl.parsing import parse_action
from sourcewise.programs.pearl.plan import CALCULATE, PlanError, Step, Variable
from sourcewise.programs.pearl.planner import Planner, PlanSettings
from sourcewise.programs.pearl.vocabulary import Vocabulary
from sourcewise.programs.schemas import NoQueryError
from sourcewise.scoring.examples import as_texts
from sourcewise.signatures.pearl import SOURCE_ACTIONS, WritePlanAcrossSources
from sourcewise.sources.documents.document import Document
from sourcewise.sources.sql.tabular import Tabular

MOST_DOCUMENTS_NAMED = 6
MOST_ASKED_OF_A_LIST = 20
LONGEST_DESCRIPTION = 240
OPENING_WORDS = 20

Named = dict[str, list[Source]]
"""Sources by the variable that a plan calls them. Many documents share one."""


Read = Callable[[list[Source], str, list[str]], Answer]
"""Answers one question from documents, or from one source of another kind."""


class AcrossSources(Part):
    def __init__(self, settings: PlanSettings) -> None:
        super().__init__()
        self.plan = Planner(WritePlanAcrossSources, settings, "plan")

    def forward(self, sources: list[Source], question: str, choices: list[str], read: Read) -> Answer:
        named = name_sources(sources)
        try:
            plan = self.plan(question, vocabulary_of(named))
            with STREAMED_ANSWER.set_to(None):
                done = execute(plan, lambda step, given: _perform(read, step, given, named), needs_every_step=True)
        except PlanError as error:
            return _without_a_plan(read, named, question, error)
        result, values = done.answer, in_words(done.answer.values, choices)
        evidence = {repr(astuple(item)): item for output in done.outputs for item in output.evidence}
        answer = Answer.of(
            values,
            status=result.status,
            text=result.answer if values == result.values else None,
            evidence=evidence.values(),
            steps=done.steps,
            warnings=[warning for output in done.outputs for warning in output.warnings],
            fallback=any(output.fallback for output in done.outputs),
            caveat=" ".join(dict.fromkeys(output.caveat for output in done.outputs if output.caveat)),
        )
        answer.plan = str(plan)
        return answer


def _perform(read: Read, step: Step, given: Outputs, named: Named) -> Answer:
    first = step.arguments[0].name if isinstance(step.arguments[0], Variable) else step.arguments[0]
    if step.action != CALCULATE:
        return _ask_of_each(read, named[first], step.arguments[1], given)
    try:
        return Answer.of([calculate(first, {name: _flat(output.values) for name, output in given.items()})])
    except CalculationError as error:
        return Answer.of(warnings=[f"{step.output} could not be calculated: {error}."])


def _ask_of_each(read: Read, sources: list[Source], question: Variable | str, given: Outputs) -> Answer:
    """A graph question names one entity, so a list of them is asked one at a time."""
    lists = [name for name, output in given.items() if len(output.values) > 1]
    if sources[0].kind != "graph" or len(lists) != 1:
        return _ask(read, sources, text_of_argument(question, given))
    values = given[lists[0]].values
    if len(values) > MOST_ASKED_OF_A_LIST:
        warn(f"Only the first {MOST_ASKED_OF_A_LIST} of the {len(values):,} values of {lists[0]} were looked up.")
    each = ({**given, lists[0]: Answer.of([value])} for value in values[:MOST_ASKED_OF_A_LIST])
    answers = [_ask(read, sources, text_of_argument(question, one)) for one in each]
    return Answer.of(
        dict.fromkeys(value for answer in answers if answer.status == "answered" for value in answer.values),
        evidence=[item for answer in answers for item in answer.evidence],
        warnings=[warning for answer in answers for warning in answer.warnings],
    )


def _ask(read: Read, sources: list[Source], question: str) -> Answer:
    answer = read(sources, question, [])
    if answer.status == "not_found":
        answer.warnings.append(f"{sources[0].name} gave no answer to {question!r}.")
    return answer


def _without_a_plan(read: Read, named: Named, question: str, error: PlanError) -> Answer:
    warn(f"The question was put to one source at a time, with no plan, so it combines none. {error}")
    answer = Answer.of()
    for sources in sorted(named.values(), key=lambda each: -len(stems(describe(each)) & stems(question))):
        with suppress(NoQueryError):
            answer = _ask(read, sources, question)
        if answer.status == "answered":
            break
    answer.fallback = True
    return answer


def name_sources(sources: list[Source]) -> Named:
    """Each is named after its kind, so that a demonstration's plan also reads well beside other files."""
    documents = [source for source in sources if source.kind == "document"]
    named: Named = {"document": documents} if len(documents) > MOST_DOCUMENTS_NAMED else {}
    seen = Counter[str]()
    for source in sources:
        if source.kind != "document" or len(documents) <= MOST_DOCUMENTS_NAMED:
            seen[source.kind] += 1
            named[source.kind + (str(seen[source.kind]) if seen[source.kind] > 1 else "")] = [source]
    return named


def vocabulary_of(named: Named) -> Vocabulary:
    return Vocabulary(list(map(parse_action, SOURCE_ACTIONS)), [(name, describe(each)) for name, each in named.items()])


def describe(sources: list[Source]) -> str:
    source = sources[0]
    if len(sources) > 1:
        about = f"{len(sources)} files: {', '.join(each.name for each in sources)}"
    elif isinstance(source, Document):
        about = f"{source.name}, which begins: {first_words(source.text, OPENING_WORDS)}"
    elif isinstance(source, Tabular):
        tables = [f"{table.name}({', '.join(table.column_names)})" for table in source.tables]
        if len(tables) > 1 and len(", ".join(tables)) > LONGEST_DESCRIPTION:
            tables = [table.name for table in source.tables]
        about = f"{source.name}, with {', '.join(tables)}"
    else:
        about = f"{source.name}, with the relations {', '.join(source.describe()['relations'])}"
    return clip(one_line(about), LONGEST_DESCRIPTION)


def _flat(values: list[Any]) -> list[Any]:
    """A row of several columns, such as a name and its total, counts as one phrase."""
    return [", ".join(as_texts(value)) if isinstance(value, list) else value for value in values if value is not None]
