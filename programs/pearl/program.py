"""PEARL (Sun et al. 2023): write a plan from the question alone, then execute each of its steps on the document.

The paper's first three steps run once, when the program is compiled:

1. Mine actions, and 2. reduce them: `ActionMiner.forward` in miner.py, which the optimizer `mine` calls.
3. Refine demonstrations: the optimizer `refine`, `RefinePlans` in optimizers/refine.py.

Steps 4 to 7 run for each question, and are `PlanAndExecute.forward`.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import Field

from sourcewise.core.answer import Answer
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.metering import warn
from sourcewise.lm.module import Module, stage_in, with_examples
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import Program
from sourcewise.programs.citing import Claim
from sourcewise.programs.extract import ExtractSettings
from sourcewise.programs.pearl.each_file import EachFile, partial_coverage
from sourcewise.programs.pearl.executor import (
    Execution,
    Task,
    concatenate,
    execute,
    execute_until_one_runs,
    text_of_argument,
)
from sourcewise.programs.pearl.findings import (
    Finding,
    cited_findings,
    in_words_of_the_text,
    notes_for_concluding,
    passages_behind,
    with_cited_findings,
)
from sourcewise.programs.pearl.miner import ActionMiner
from sourcewise.programs.pearl.parsing import parse_action
from sourcewise.programs.pearl.plan import CONCAT, CONTEXT, Action, Plan, PlanError, StepError, Variable
from sourcewise.programs.pearl.planner import LIBRARY, Planner, PlanSettings
from sourcewise.programs.pearl.table_steps import TableSteps
from sourcewise.programs.pearl.vocabulary import TABLE_ACTIONS, Vocabulary
from sourcewise.programs.places import MINING
from sourcewise.programs.profile import profile_of
from sourcewise.programs.readagent.program import ReadAndAnswer
from sourcewise.programs.readagent.settings import ReadAgentSettings
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.programs.structgpt.sql import SqlWriter
from sourcewise.programs.texts import source_text, text_budget, tokens_in, window
from sourcewise.signatures.pearl import (
    A_PLAN_TO_FOLLOW,
    PLAN_EXAMPLES,
    SEED_ACTIONS,
    SINGLE_ACTION,
    ExecuteStep,
    WritePlan,
)
from sourcewise.sources.documents.document import Document
from sourcewise.sources.documents.splitting import longest_fitting

LIBRARY_SHARE_OF_WINDOW = 0.4
WORDS_OF_A_STEP = 60
WORDS_OF_A_SHORT_STEP = 20
UNNAMED_PARAMETER = "X"


class PearlSettings(PlanSettings, ReadAgentSettings, ExtractSettings, StructGPTSettings, frozen=True):
    """The planner's settings, those of the readers that its steps use, and the paper's ablations."""

    show_options: bool = Field(False, description="Whether a call that answers sees the choices. No step does.")
    execute: bool = Field(True, description="Whether the plan is executed, or only shown to one call that answers.")
    library_size: int = Field(80, ge=1, le=1000, description="The most actions; 1 is a single free-form action.")


class PlanAndExecute(Module):
    """Answers a question on documents by writing a plan and executing it."""

    def __init__(self, settings: PearlSettings) -> None:
        super().__init__()
        self.settings = settings
        self.plan = Planner(WritePlan, settings, "document.plan")
        self.execute = Stage(ExecuteStep, "document.execute")
        self.readagent = ReadAndAnswer(settings, "document.readagent", whole_if_it_fits=True)
        self.each_file = EachFile(settings, TableSteps(settings, SqlWriter(settings)))
        self.mine = ActionMiner(f"document.{MINING}")

    def forward(
        self,
        documents: list[Document],
        question: str,
        choices: list[str],
        rejected_plans: Sequence[str] = (),
        *,
        may_conclude: bool = True,
    ) -> Answer:
        """Write a plan from the question alone, then run its steps on the documents.

        The planner is shown `rejected_plans`: each is a plan, and the wrong answer that it gave.
        `may_conclude=False` skips a small model's concluding call, so that a score reflects the plan alone.
        """
        # 1. Mine and 2. reduce: `self.mine` made this library of actions when the program was compiled.
        # 3. Refine: the optimizer `refine` gave the planner its demonstrations, plans that reached the gold answer.
        library = self.action_library()
        findings: list[Finding] = []

        # Beyond the paper: a plan may make a table of several documents, and query it. A small model only names fields.
        if len(documents) > 1 and self.settings.execute:
            if not profile_of(self.plan.write).short_plans:
                library = library.with_table_actions()
            elif self.each_file.suits(documents, question):
                table_answer: Answer = self.each_file(documents, question, choices, rejected_plans)
                return table_answer

        def write_plan(failed_runs: list[str]) -> Plan:
            # 4. Plan, from the library, the demonstrations and the question, without the document.
            # 5. Check and repair: the planner sends a bad plan back with its errors, up to `attempts` times.
            plan: Plan = self.plan(question, library, [*rejected_plans, *failed_runs], **self._help_in_planning())
            return plan

        def run_plan(plan: Plan) -> Execution:
            # 6. Execute: each step is one call on the document, made once its inputs are ready.
            findings.clear()
            return execute(plan, partial(self._run_step, documents, library.actions_for(plan), findings))

        # 7. Map: no step sees the choices. Every program's answer is mapped to one by `choices.as_a_choice`.
        try:
            if not self.settings.execute:
                return self._answer_without_executing(write_plan([]), documents, question, choices)
            execution = execute_until_one_runs(write_plan, run_plan, self.settings.attempts)
            if not library.uses_tables(execution.plan):
                # The answer is every output that no later step used. A small model needs one more call to conclude.
                return self._answer_in_words(execution, findings, documents, question, choices, may_conclude)
        except (PlanError, WindowError, *UNUSABLE_REPLY) as error:
            # With no plan that runs, fall back to a direct answer, and record that.
            warn(f"The question was answered directly, with no plan. {error}")
            answer: Answer = self.readagent(documents, question, choices)
            answer.steps += partial_coverage(answer, documents)
            answer.fallback = True
            return answer
        # A plan with tables has no fallback: one call cannot count or total what it has not read.
        return with_cited_findings(execution.full_answer(choices), findings)

    def action_library(self) -> Vocabulary:
        """Return the library of actions, mined or seed, as far as the settings and the window allow."""
        library = [SINGLE_ACTION]
        if self.settings.library_size > 1:
            learned = stage_in(self.plan.write).learned.get(LIBRARY, list(SEED_ACTIONS))
            library = learned[: self.settings.library_size]
        max_tokens = window() * LIBRARY_SHARE_OF_WINDOW
        count = longest_fitting(len(library), lambda size: tokens_in("\n".join(library[:size])) <= max_tokens)
        count = max(count, 1)
        if count < len(library):
            warn(f"Only the first {count} of the library's {len(library)} actions fit the window.")
        return Vocabulary([parse_action(line) for line in library[:count]])

    def most_steps(self) -> int:
        """Return the most steps that a grammar allows.

        A small model fills them all, and strays. So it gets half, or as many as its longest demonstration has.
        """
        allowed = self.settings.max_steps
        if not profile_of(self.plan.write).short_plans:
            return allowed
        shown = [len(demo.get("plan", "").splitlines()) for demo in stage_in(self.plan.write).pool()]
        return min(max([(allowed + 1) // 2, *shown]), allowed)

    def _run_step(
        self, documents: list[Document], actions: dict[str, Action], findings: list[Finding], task: Task
    ) -> Answer:
        """Carry out one step, on the whole text if that fits, and else on the pages that the step needs.

        What it read and cited is added to `findings`.
        """
        step = task.step
        action = actions[step.action]
        if step.action == CONCAT:
            return concatenate(task)
        if action in TABLE_ACTIONS:
            table: Answer = self.each_file.tables(task, documents)
            return table

        arguments = _bind_arguments(action, task)
        most_words = WORDS_OF_A_SHORT_STEP if profile_of(self.execute).short_findings else WORDS_OF_A_STEP
        inputs = {
            "action": str(action),
            "arguments": arguments,
            "instruction": step.instruction,
            "most_words": self.settings.answer_words or most_words,
        }
        query = "\n".join([step.instruction or str(action), *arguments])
        max_tokens = text_budget(self.execute, inputs, self.settings)
        if max_tokens < 0 and any(output.columns for output in task.inputs.values()):
            raise StepError(step, "is given more rows than fit a prompt. QUERY them down to those that it needs.")
        reading = self.readagent.reader(documents, query, max_tokens)
        reply = self.execute(text=source_text(documents, reading.text), **inputs)
        finding = Finding(task.position, step.instruction or step.action, query, reading)
        if not reply.result:
            findings.append(finding)
            return Answer.of()
        claim = Claim.of(reply.result, reply.get("cited", ""), reading)
        claim = replace(claim, is_inferred=bool(reply.get("inferred")))
        if profile_of(self.execute).concludes_from_findings:
            # A later call would repeat a misreading, where it can read the text's own words aright.
            claim = in_words_of_the_text(claim, reading, step.instruction or query)
        findings.append(replace(finding, claim=claim))
        output = Answer.of([claim.text])
        output.is_free_text = True
        return output

    def _answer_in_words(
        self,
        execution: Execution,
        findings: list[Finding],
        documents: list[Document],
        question: str,
        choices: list[str],
        may_conclude: bool,
    ) -> Answer:
        """Return the answer of a plan whose steps all read the text, or raise the error that stopped it."""
        if execution.failure:
            raise execution.failure
        joined_outputs = execution.answer()
        answer = None
        concludes = may_conclude and profile_of(self.plan.write).concludes_from_findings
        if concludes:
            answer = self._conclude(findings, documents, question, choices)
        if answer is None:
            answer = cited_findings(joined_outputs, findings, documents, question, choices)
            answer.certainty = execution.certainty()
        if concludes and choices and answer.values and answer.answer not in choices:
            # Written without sight of the options, an answer often lacks the detail that tells them apart.
            max_tokens = self.settings.within_budget(window())
            answer.passages_for_mapping = passages_behind(answer.answer, findings, documents, question, max_tokens)
        answer.steps = [*execution.log(), *answer.steps, *partial_coverage(answer, documents)]
        answer.plan = str(execution.plan)
        return answer

    def _help_in_planning(self) -> dict[str, Any]:
        """Return the planner's arguments for a small model: fewer steps, and examples until it has demonstrations."""
        if not profile_of(self.plan.write).short_plans:
            return {}
        arguments: dict[str, Any] = {"most_steps": self.most_steps()}
        # The example plans use the seed actions.
        if not stage_in(self.plan.write).demos and self.settings.library_size >= len(SEED_ACTIONS):
            arguments |= with_examples(self.plan.write, PLAN_EXAMPLES)
        return arguments

    def _answer_without_executing(
        self, plan: Plan, documents: list[Document], question: str, choices: list[str]
    ) -> Answer:
        """Show the plan to one call that answers, as in the paper's ablation."""
        answer: Answer = self.readagent(documents, question, choices, A_PLAN_TO_FOLLOW.format(plan=plan))
        answer.steps.insert(0, f"Plan, shown but not executed:\n{plan}")
        answer.plan = str(plan)
        return answer

    def _conclude(
        self, findings: list[Finding], documents: list[Document], question: str, choices: list[str]
    ) -> Answer | None:
        """Answer the question from the text and the steps' findings, since a small model's plan seldom ends in it.

        Return None if the call fails, or leaves nothing to choose an option by.
        """
        notes = notes_for_concluding(findings, question)
        with suppress(WindowError, *UNUSABLE_REPLY):
            answer: Answer = self.readagent(documents, question, choices, notes)
            if answer.values or not choices:
                return answer
        return None


def _bind_arguments(action: Action, task: Task) -> list[str]:
    """Return `parameter = value` for each argument but the document. Extra arguments take the last parameter."""
    parameters = [parameter for parameter in action.parameters if parameter != CONTEXT] or [UNNAMED_PARAMETER]
    arguments = [argument for argument in task.step.arguments if argument != Variable(CONTEXT)]
    bound = []
    for position, argument in enumerate(arguments):
        parameter = parameters[min(position, len(parameters) - 1)]
        bound.append(f"{parameter} = {text_of_argument(argument, task.inputs)}")
    return bound


class Pearl(Program):
    """The `pearl` program. This module's docstring says where each of the paper's steps is."""

    name = "pearl"
    settings_type = PearlSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = PlanAndExecute(self.settings)
