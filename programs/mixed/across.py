"""One plan over several kinds of source. Its steps each ask one of them, or calculate."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from typing import Any, NamedTuple

from sourcewise.core.answer import Answer
from sourcewise.core.readings import Reading
from sourcewise.core.redaction import secrets_behind
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.source import Source
from sourcewise.core.text import clip, fold, one_line, stems
from sourcewise.lm.context import STEP_LISTENER, STREAMED_ANSWER
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.metering import warn
from sourcewise.lm.parts import Part
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import in_words
from sourcewise.programs.mixed.calculation import CalculationError, Measure, calculate
from sourcewise.programs.mixed.measuring import measuring
from sourcewise.programs.mixed.quantities import Quantity, unfounded_figures
from sourcewise.programs.mixed.source_names import Named, describe, mentions_in, name_sources, vocabulary_of
from sourcewise.programs.pearl.executor import Execution, Outputs, Perform, execute, text_of_argument
from sourcewise.programs.pearl.plan import CALCULATE, Plan, PlanError, Step, Variable
from sourcewise.programs.pearl.planner import Planner, PlanSettings
from sourcewise.programs.readings import depending_on, narrowed
from sourcewise.programs.schemas import NoQueryError
from sourcewise.scoring.examples import as_texts
from sourcewise.signatures.pearl import (
    A_FINDING,
    QUANTITY_EXAMPLES,
    AnswerFromFindings,
    ReadQuantity,
    WritePlanAcrossSources,
)
from sourcewise.sources.graph.measures import as_number

MOST_ASKED_OF_A_LIST = 20
LONGEST_FINDING = 600


Read = Callable[[list[Source], str, list[str]], Answer]
"""Answers one question from documents, or from one source of another kind."""


class _Branch(NamedTuple):
    """A plan's execution under one reading of its tables."""

    options: dict[str, str]
    causes: list[str]
    done: Execution


class AcrossSources(Part):
    def __init__(self, settings: PlanSettings) -> None:
        super().__init__()
        self.plan = Planner(WritePlanAcrossSources, settings, "plan")
        self.read_quantity = Stage(ReadQuantity, "plan.read_quantity", examples=QUANTITY_EXAMPLES)
        self.conclude = Stage(AnswerFromFindings, "plan.conclude")

    def forward(self, sources: list[Source], question: str, choices: list[str], read: Read) -> Answer:
        named = name_sources(sources)

        def perform(step: Step, given: Outputs) -> Answer:
            first = step.arguments[0].name if isinstance(step.arguments[0], Variable) else step.arguments[0]
            if step.action == CALCULATE:
                return _calculated(step, first, given, measuring(self.read_quantity, given, sources))
            return _ask_of_each(read, named[first], step.arguments[1], given)

        try:
            plan = self.plan(question, vocabulary_of(named), worth_asking=mentions_in(named, question))
            with STREAMED_ANSWER.set_to(None):
                branches = _execute_under_each_reading(plan, _once_for_equal_inputs(perform), {}, [])
        except PlanError as error:
            return _without_a_plan(read, named, question, error)
        answer = _across_readings(branches, choices)
        answer.plan = str(plan)
        # A sentence could quote a step whose value holds under one reading only.
        if answer.status == "answered" and plan.steps[1:] and not choices and len(branches) == 1:
            self._conclude(answer, question, plan, branches[0].done)
        return answer

    def _conclude(self, answer: Answer, question: str, plan: Plan, done: Execution) -> None:
        """Add a sentence to the steps' own values, unless it brings in a figure that no step gave."""
        placeholders = Placeholders(question)
        findings = [_finding(step, output, placeholders) for step, output in zip(plan.steps, done.outputs, strict=True)]
        names = re.compile("|".join(rf"\b{re.escape(step.output)}\b" for step in plan.steps))
        with suppress(*UNUSABLE_REPLY, WindowError):
            written = self.conclude(findings=findings, question=question).conclusion
            if unfounded := unfounded_figures(written, [question, *(names.sub("", each) for each in findings)]):
                answer.steps.append(f"Set aside {clip(written, LONGEST_FINDING)!r}: no step gives {unfounded[0]}")
            elif fold(placeholders.reveal(written)) != fold(answer.answer):
                answer.answer = f"{answer.answer}\n{placeholders.reveal(written)}"


def _once_for_equal_inputs(perform: Perform) -> Perform:
    """A step is carried out again only for a reading that changes what it is given."""
    outputs: dict[tuple[int, str], Answer] = {}

    def remembering(step: Step, given: Outputs) -> Answer:
        key = (id(step), repr([(name, output.values, output.answer) for name, output in given.items()]))
        if key not in outputs:
            outputs[key] = perform(step, given)
        return outputs[key]

    return remembering


def _execute_under_each_reading(
    plan: Plan, perform: Perform, options: dict[str, str], causes: list[str]
) -> list[_Branch]:
    """Where a step depends on how a table is read, the plan goes on with each of its values."""
    done = execute(plan, lambda step, given: narrowed(perform(step, given), options), needs_every_step=True)
    if not done.answer.readings:
        return [_Branch(options, causes, done)]
    branches = []
    with STEP_LISTENER.set_to(None):
        for reading in done.answer.readings:
            branches += _execute_under_each_reading(plan, perform, options | reading.options, causes + reading.causes)
    return branches


def _across_readings(branches: list[_Branch], choices: list[str]) -> Answer:
    answers = [_gathered(branch.done, choices) for branch in branches]
    if all(answer.values == answers[0].values for answer in answers):
        return answers[0]
    readings = [
        Reading(branch.options, list(dict.fromkeys(branch.causes)), answer.answer, answer.values, answer.columns)
        for branch, answer in zip(branches, answers, strict=True)
    ]
    return depending_on(readings, answers[0])


def _calculated(step: Step, expression: str, given: Outputs, measure: Measure) -> Answer:
    try:
        result, notes = calculate(expression, {name: _flat(output.values) for name, output in given.items()}, measure)
    except CalculationError as error:
        return Answer.of(warnings=[f"{step.output} could not be calculated: {error}."])
    if not isinstance(result, Quantity):
        return Answer.of([result], caveat=" ".join(notes))
    answer = Answer.of([as_number(result.amount)], caveat=" ".join(notes))
    answer.answer, answer.unit = f"{answer.answer} {result.unit}".strip(), result.unit
    return answer


def _gathered(done: Execution, choices: list[str]) -> Answer:
    """The last steps' values, with the evidence, warnings and caveats of every step."""
    result, values = done.answer, in_words(done.answer.values, choices)
    evidence = {repr(astuple(item)): item for output in done.outputs for item in output.evidence}
    return Answer.of(
        values,
        status=result.status,
        text=result.answer if values == result.values else None,
        evidence=evidence.values(),
        steps=done.steps,
        warnings=[warning for output in done.outputs for warning in output.warnings],
        fallback=any(output.fallback for output in done.outputs),
        caveat=" ".join(dict.fromkeys(_own_caveat(output) for output in done.outputs if output.caveat)),
        columns=result.columns,
    )


def _own_caveat(output: Answer) -> str:
    """A step's note on a unit or an assumption holds for its own source, not for the whole answer."""
    return f"{output.evidence[0].source}: {output.caveat}" if output.evidence else str(output.caveat)


def _finding(step: Step, output: Answer, placeholders: Placeholders) -> str:
    arguments = (each.name if isinstance(each, Variable) else each for each in step.arguments)
    asked = f"{next(arguments)}: {output.question}" if "question" in output else " ".join(arguments)
    said = placeholders.hide_text(output.answer, secrets_behind(output.evidence))
    found = f"{clip(one_line(said), LONGEST_FINDING)} {output.caveat}".strip()
    return A_FINDING.format(asked=f"{step.output}, {asked}", found=found)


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
    answer.question = question
    if answer.status == "not_found":
        answer.warnings.append(f"{sources[0].name} gave no answer to {question!r}.")
    return answer


def _without_a_plan(read: Read, named: Named, question: str, error: PlanError) -> Answer:
    warn(f"The question was put to one source at a time, with no plan, so it combines none. {error}")
    answer = Answer.of()
    for sources in sorted(named.values(), key=lambda each: -len(stems(describe(each)) & stems(question))):
        with suppress(NoQueryError):
            answer = _ask(read, sources, question)
        if answer.status == "answered" or answer.readings:
            break
    answer.fallback = True
    return answer


def _flat(values: list[Any]) -> list[Any]:
    """A row of several columns, such as a name and its total, counts as one phrase."""
    return [", ".join(as_texts(value)) if isinstance(value, list) else value for value in values if value is not None]
