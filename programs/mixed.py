"""`mixed`: one plan over several kinds of source. Its steps ask them through ReadAgent and StructGPT, or calculate."""

from collections import Counter
from contextlib import suppress
from dataclasses import astuple
from typing import Any, ClassVar

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.core.text import clip, first_words, one_line, stems
from sourcewise.lm.metering import warn
from sourcewise.programs.base import Settings, truth_values
from sourcewise.programs.plans.calculation import CalculationError, calculate
from sourcewise.programs.plans.executor import Outputs, execute, text_of_argument
from sourcewise.programs.plans.parsing import parse_action
from sourcewise.programs.plans.plan import CALCULATE, PlanError, Step, Variable
from sourcewise.programs.plans.planner import Planner, PlanSettings
from sourcewise.programs.plans.vocabulary import Vocabulary
from sourcewise.programs.readagent.look_up import GistReader
from sourcewise.programs.readagent.settings import ReadAgentSettings
from sourcewise.programs.schemas import NoQueryError
from sourcewise.programs.structgpt import StructGPT
from sourcewise.programs.structgpt.settings import StructGPTSettings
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


class MixedSettings(PlanSettings, ReadAgentSettings, StructGPTSettings, frozen=True):
    """Those of the planner, and of the programs that its steps ask."""


class Mixed(StructGPT):
    name = "mixed"
    settings_type: ClassVar[type[Settings]] = MixedSettings
    default_optimizer = "labels,refine"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document: Any = GistReader(self.settings, whole_if_it_fits=True)
        self.plan = Planner(WritePlanAcrossSources, self.settings)

    def answer(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        named = name_sources(sources)
        try:
            plan = self.plan(question, vocabulary_of(named))
            done = execute(plan, lambda step, given: self._perform(step, given, named), needs_every_step=True)
        except PlanError as error:
            return self._without_a_plan(named, question, error)
        result, values = done.answer, done.answer.values
        if any(isinstance(value, bool) for value in values) and not truth_values(choices):
            values = [("yes" if value else "no") if isinstance(value, bool) else value for value in values]
        evidence = {repr(astuple(item)): item for output in done.outputs for item in output.evidence}
        answer = Answer.of(
            values,
            status=result.status,
            text=result.answer if values == result.values else None,
            evidence=evidence.values(),
            steps=done.steps,
            warnings=[warning for output in done.outputs for warning in output.warnings],
            fallback=any(output.fallback for output in done.outputs),
        )
        answer.plan = str(plan)
        return answer

    def ask_directly(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        return super().answer(sources, question, choices)

    def _perform(self, step: Step, given: Outputs, named: Named) -> Answer:
        first = step.arguments[0].name if isinstance(step.arguments[0], Variable) else step.arguments[0]
        if step.action != CALCULATE:
            return self._ask_of_each(named[first], step.arguments[1], given)
        try:
            return Answer.of([calculate(first, {name: _flat(output.values) for name, output in given.items()})])
        except CalculationError as error:
            return Answer.of(warnings=[f"{step.output} could not be calculated: {error}."])

    def _ask_of_each(self, sources: list[Source], question: Variable | str, given: Outputs) -> Answer:
        """A graph question names one entity, so a list of them is asked one at a time."""
        lists = [name for name, output in given.items() if len(output.values) > 1]
        if sources[0].kind != "graph" or len(lists) != 1:
            return self._ask(sources, text_of_argument(question, given))
        values = given[lists[0]].values
        if len(values) > MOST_ASKED_OF_A_LIST:
            warn(f"Only the first {MOST_ASKED_OF_A_LIST} of the {len(values):,} values of {lists[0]} were looked up.")
        each = ({**given, lists[0]: Answer.of([value])} for value in values[:MOST_ASKED_OF_A_LIST])
        answers = [self._ask(sources, text_of_argument(question, one)) for one in each]
        return Answer.of(
            dict.fromkeys(value for answer in answers if answer.status == "answered" for value in answer.values),
            evidence=[item for answer in answers for item in answer.evidence],
            warnings=[warning for answer in answers for warning in answer.warnings],
        )

    def _ask(self, sources: list[Source], question: str) -> Answer:
        answer = self.ask_directly(sources, question, [])
        if answer.status == "not_found":
            answer.warnings.append(f"{sources[0].name} gave no answer to {question!r}.")
        return answer

    def _without_a_plan(self, named: Named, question: str, error: PlanError) -> Answer:
        warn(f"The question was put to one source at a time, with no plan, so it combines none. {error}")
        answer = Answer.of()
        for sources in sorted(named.values(), key=lambda each: -len(stems(describe(each)) & stems(question))):
            with suppress(NoQueryError):
                answer = self._ask(sources, question)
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
