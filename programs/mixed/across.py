"""One plan over several kinds of source. Its steps each ask one of them, or work on earlier outputs."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from sourcewise.core.answer import MOST_VALUES_IN_TEXT, Answer, in_words
from sourcewise.core.readings import Reading
from sourcewise.core.sensitive import Placeholders, secrets_of
from sourcewise.core.source import Source
from sourcewise.core.text import clip, fold, one_line, stems
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.metering import announcing_to, warn
from sourcewise.lm.module import Module
from sourcewise.lm.stage import Stage
from sourcewise.lm.streaming import without_streaming_the_answer
from sourcewise.programs.base import Method
from sourcewise.programs.mixed.quantities import unfounded_figures
from sourcewise.programs.mixed.source_names import NamedSources, describe, mentions_in, name_sources, vocabulary_of
from sourcewise.programs.mixed.steps import StepRunner, ask
from sourcewise.programs.pearl.executor import Execution, execute, execute_until_one_runs, is_a_table, with_its_header
from sourcewise.programs.pearl.plan import CONCAT, Plan, PlanError, Step, plain_text
from sourcewise.programs.pearl.planner import Planner, PlanSettings
from sourcewise.programs.pearl.table_steps import TableSteps
from sourcewise.programs.profile import profile_of
from sourcewise.programs.queries import NoQueryError, result_of
from sourcewise.programs.readings import depending_on
from sourcewise.signatures.pearl import (
    A_FINDING,
    A_LONG_TABLE,
    QUANTITY_EXAMPLES,
    AnswerFromFindings,
    ReadQuantity,
    WritePlanAcrossSources,
)
from sourcewise.sources.sql.secrets import stored_secrets

LONGEST_FINDING = 600


class Branch(NamedTuple):
    """A plan's execution under one reading of its tables: the options that choose it, and why there is a choice."""

    options: dict[str, str]
    causes: list[str]
    execution: Execution


class AcrossSources(Module):
    """Answers a question from several sources, with a plan that asks each a simple question."""

    def __init__(self, settings: PlanSettings, tables: TableSteps) -> None:
        super().__init__()
        self.plan = Planner(WritePlanAcrossSources, settings, "plan")
        self.tables = tables
        self.read_quantity = Stage(ReadQuantity, "plan.read_quantity", examples=QUANTITY_EXAMPLES)
        self.conclude = Stage(AnswerFromFindings, "plan.conclude")

    def forward(
        self, sources: list[Source], question: str, choices: list[str], read: Method, rejected_plans: Sequence[str] = ()
    ) -> Answer:
        """Write a plan, execute it, and put its result in a sentence.

        `read` answers one question from documents, or from one source of another kind, as `Program.read` does.
        The planner is shown `rejected_plans`: each is a plan, and the wrong answer that it gave.
        """
        named = name_sources(sources)
        vocabulary = vocabulary_of(named)
        mentions = mentions_in(named, question)
        runner = StepRunner(named, read, self.read_quantity, self.tables)

        def write_plan(failed_runs: list[str]) -> Plan:
            plan: Plan = self.plan(question, vocabulary, [*rejected_plans, *failed_runs], worth_asking=mentions)
            return plan

        run_plan = partial(execute, run_step=partial(runner.run, options={}))
        try:
            with without_streaming_the_answer():
                execution = execute_until_one_runs(write_plan, run_plan, self.plan.settings.attempts)
                branches = _under_each_reading(Branch({}, [], execution), runner)
        except PlanError as error:
            warn(f"The question was put to one source at a time, with no plan, so it combines none. {error}")
            return _ask_each_source(read, named, question)

        answer = _answer_of_all_branches(branches, choices)
        answer.plan = str(execution.plan)
        # With several branches, a sentence could quote a step whose value holds under one reading only.
        is_one_result = answer.status == "answered" and len(branches) == 1
        if is_one_result and len(execution.plan.steps) > 1 and not choices and not is_a_table(answer):
            self._add_conclusion(answer, question, execution, sources)
        return answer

    def _add_conclusion(self, answer: Answer, question: str, execution: Execution, sources: list[Source]) -> None:
        """Add a sentence to the steps' own values, unless it brings in a figure that no step gave."""
        steps = execution.plan.steps
        placeholders = Placeholders(question)
        findings = []
        for step, output in zip(steps, execution.outputs(), strict=True):
            if step.action != CONCAT or profile_of().bare_outputs:
                findings.append(_finding(step, output, placeholders, sources))
        try:
            conclusion = self.conclude(findings=findings, question=question).conclusion
        except (*UNUSABLE_REPLY, WindowError):
            return

        # The digit in a name such as step1 is no figure that was found.
        output_names = re.compile("|".join(rf"\b{re.escape(step.output)}\b" for step in steps))
        known = [question, *(output_names.sub("", finding) for finding in findings)]
        unfounded = unfounded_figures(conclusion, known)
        if unfounded:
            answer.steps.append(f"Set aside {clip(conclusion, LONGEST_FINDING)!r}: no step gives {unfounded[0]}")
            return
        conclusion = placeholders.reveal(conclusion)
        if fold(conclusion) != fold(answer.answer):
            _move_retold_explanations_to_steps(answer, execution.outputs(), findings)
            answer.answer = f"{answer.answer}\n{conclusion}"


def _move_retold_explanations_to_steps(answer: Answer, outputs: list[Answer], findings: list[str]) -> None:
    """Take out of the answer each sentence under a step's rows that the conclusion was written from."""
    for output in outputs:
        rows, _, explanation = output.answer.partition("\n")
        is_retold = any(one_line(explanation) in finding for finding in findings)
        if explanation and rows == in_words(output.values) and is_retold and f"\n{explanation}" in answer.answer:
            answer.answer = answer.answer.replace(f"\n{explanation}", "", 1)
            answer.steps.append(f"A step explained: {explanation}")


def _under_each_reading(branch: Branch, runner: StepRunner) -> list[Branch]:
    """Return the branch; or, if its result depends on how a table is read, an execution of its plan for each way."""
    readings = branch.execution.result().readings
    if not readings:
        return [branch]
    branches = []
    with announcing_to(None):
        for reading in readings:
            options = branch.options | reading.options
            execution = execute(branch.execution.plan, partial(runner.run, options=options))
            branches += _under_each_reading(Branch(options, branch.causes + reading.causes, execution), runner)
    return branches


def _answer_of_all_branches(branches: list[Branch], choices: list[str]) -> Answer:
    """Return the answer that the branches agree on, or else one that gives each branch's."""
    answers = [_answer_of(branch.execution, choices) for branch in branches]
    if all(answer.values == answers[0].values for answer in answers):
        return answers[0]
    readings = []
    for branch, answer in zip(branches, answers, strict=True):
        causes = list(dict.fromkeys(branch.causes))
        readings.append(Reading(branch.options, causes, answer.answer, answer.values, answer.columns))
    return depending_on(readings, answers[0])


def _answer_of(execution: Execution, choices: list[str]) -> Answer:
    """Return the execution's answer. If a step found nothing, say which."""
    answer = execution.full_answer(choices)
    secrets = {secret for output in execution.outputs() for secret in output.secrets}
    if secrets:
        answer.secrets = sorted(secrets)
    result = execution.result()
    if result.status == "not_found" and result.question and len(execution.plan.steps) > 1:
        answer.warnings.append(f"A step found no answer to {clip(result.question, LONGEST_FINDING)!r}.")
    return answer


def _finding(step: Step, output: Answer, placeholders: Placeholders, sources: list[Source]) -> str:
    """Return what a step asked and found, as a line for the model, with secrets hidden."""
    arguments = [plain_text(argument) for argument in step.arguments]
    asked = " ".join(arguments)
    if output.question:
        asked = f"{arguments[0]}: {output.question}"
    # The sources are asked too, since a query's alias may disguise a column of secrets.
    cells = [str(cell) for row in result_of(output).rows[:MOST_VALUES_IN_TEXT] for cell in row]
    secrets = secrets_of(output) | stored_secrets(sources, cells)
    found = placeholders.hide_text(output.answer, secrets)
    if is_a_table(output) and len(found) > LONGEST_FINDING:
        # From some of a table's rows, a sentence would draw conclusions about all.
        found = clip(A_LONG_TABLE.format(count=len(output.values), columns=", ".join(output.columns)), LONGEST_FINDING)
    else:
        found = with_its_header(output, clip(one_line(found), LONGEST_FINDING))
    found = f"{found} {output.caveat}".strip()
    return placeholders.hide_text(A_FINDING.format(asked=f"{step.output}, {asked}", found=found), output.secrets)


def _ask_each_source(read: Method, named: NamedSources, question: str) -> Answer:
    """Put the whole question to one source after another, the likeliest first, until one answers."""

    def words_in_common(sources: list[Source]) -> int:
        return len(stems(describe(sources)) & stems(question))

    answer = Answer.of()
    for sources in sorted(named.values(), key=words_in_common, reverse=True):
        with suppress(NoQueryError):
            answer = ask(read, sources, question)
        if answer.status == "answered" or answer.readings:
            break
    answer.fallback = True
    return answer
