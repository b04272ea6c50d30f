"""PEARL: write a plan from the question alone, then execute each of its steps on the document."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import Field

from sourcewise.core.answer import Answer
from sourcewise.lm.context import ONLY_EXECUTES
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.metering import warn
from sourcewise.lm.parts import Part, runs_on_a_small_model, stage_in, with_examples
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import Program
from sourcewise.programs.citing import Claim, cited_answer
from sourcewise.programs.documents import LastStep
from sourcewise.programs.pearl.executor import Execution, Outputs, execute, text_of_argument
from sourcewise.programs.pearl.parsing import parse_action
from sourcewise.programs.pearl.plan import CONCAT, CONTEXT, Action, Plan, PlanError, Step, Variable
from sourcewise.programs.pearl.planner import LIBRARY, Planner, PlanSettings
from sourcewise.programs.pearl.vocabulary import Vocabulary
from sourcewise.programs.readagent.program import GistReader
from sourcewise.programs.readagent.settings import ReadAgentSettings
from sourcewise.programs.texts import Reading, cut_to, in_order, room_in, source_text, tokens_in, window
from sourcewise.signatures.pearl import (
    A_FINDING,
    A_PLAN_TO_FOLLOW,
    PLAN_EXAMPLES,
    SEED_ACTIONS,
    SINGLE_ACTION,
    SOME_FINDINGS,
    ExecuteStep,
    WritePlan,
)
from sourcewise.sources.documents.document import Document
from sourcewise.sources.documents.splitting import longest_fitting

LIBRARY_SHARE_OF_WINDOW = 0.4
WORDS_OF_A_STEP = 60
FINDINGS_SHARE_OF_WINDOW = 0.125


class PearlSettings(PlanSettings, ReadAgentSettings, frozen=True):
    show_options: bool = Field(False, description="Whether a call that answers sees the choices. No step does.")
    execute: bool = Field(True, description="Whether the plan is executed, or only shown to one call that answers.")
    library_size: int = Field(80, ge=1, le=1000, description="The most actions; 1 is a single free-form action.")


class PlanAndExecute(Part):
    def __init__(self, settings: PearlSettings) -> None:
        super().__init__()
        self.settings = settings
        self.plan = Planner(WritePlan, settings, "document.plan")
        self.execute = Stage(ExecuteStep, "document.execute")
        self.readagent = GistReader(settings, "document.readagent", whole_if_it_fits=True)

    def forward(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        vocabulary = self.vocabulary()
        try:
            plan: Plan = self.plan(question, vocabulary, **self._help_in_planning())
            if self.settings.execute:
                answer = self._executed(plan, vocabulary, documents, question, choices)
            else:
                answer = self._answered_with(A_PLAN_TO_FOLLOW.format(plan=plan), documents, question, choices)
                answer.steps.insert(0, f"Plan, shown but not executed:\n{plan}")
            answer.plan = str(plan)
        except (PlanError, WindowError, *UNUSABLE_REPLY) as error:
            warn(f"The question was answered directly, with no plan. {error}")
            answer = self.readagent(documents, question, choices)
            answer.fallback = True
        return answer

    def vocabulary(self) -> Vocabulary:
        learned = stage_in(self.plan.write).learned.get(LIBRARY, list(SEED_ACTIONS))
        library = learned[: self.settings.library_size] if self.settings.library_size > 1 else [SINGLE_ACTION]
        room = window() * LIBRARY_SHARE_OF_WINDOW
        count = longest_fitting(len(library), lambda size: tokens_in("\n".join(library[:size])) <= room) or 1
        if count < len(library):
            warn(f"Only the first {count} of the library's {len(library)} actions fit the window.")
        return Vocabulary(list(map(parse_action, library[:count])))

    def _help_in_planning(self) -> dict[str, Any]:
        """A small model writes as many steps as it may, and the later ones stray from the question."""
        if not runs_on_a_small_model(self.plan.write):
            return {}
        examples = PLAN_EXAMPLES if self.settings.library_size >= len(SEED_ACTIONS) else ()
        return {"most_steps": (self.settings.max_steps + 1) // 2, **with_examples(self.plan.write, examples)}

    def _executed(
        self, plan: Plan, vocabulary: Vocabulary, documents: list[Document], question: str, choices: list[str]
    ) -> Answer:
        actions, readings, claims = vocabulary.known_to(plan), list[Reading](), list[Claim]()

        def perform(step: Step, given: Outputs) -> Answer:
            inputs = self._inputs(step, actions[step.action], given)
            wanted = "\n".join([step.instruction or inputs["action"], *inputs["arguments"]])

            def carry_out(reading: Reading, _: list[str]) -> Answer:
                readings.append(reading)
                reply = self.execute(text=source_text(documents, reading.text), **inputs)
                if not reply.result:
                    return Answer.of()
                claim = Claim.of(reply.result, reply.get("cited", ""), reading)
                claims.append(replace(claim, is_inferred=bool(reply.get("inferred"))))
                return Answer.of([claim.text])

            last = LastStep(room_in(self.execute, inputs, self.settings), carry_out)
            output: Answer = self.readagent(documents, wanted, [], last)
            return output

        done = execute(plan, perform)
        if runs_on_a_small_model(self.plan.write) and not ONLY_EXECUTES.get():
            with suppress(WindowError, *UNUSABLE_REPLY):
                if (answer := self._concluded(plan, done, documents, question, choices)).values or not choices:
                    return answer
        passages = in_order(documents, [passage for reading in readings for passage in reading.passages])
        read = Reading(documents, max((reading.text for reading in readings), key=len, default=""), passages)
        # Steps finish in any order.
        cited = {passage for claim in claims for passage in claim.cited}
        ordered = sorted(cited, key=lambda each: (documents.index(each.document), each.start))
        is_inferred = bool(choices) or (bool(cited) and any(each.is_inferred for each in claims))
        claim = Claim(
            done.answer.answer, ordered, is_inferred=is_inferred, cites_a_gist=any(each.cites_a_gist for each in claims)
        )
        return cited_answer(claim if done.answer.values else None, read, question, done.steps)

    def _concluded(
        self, plan: Plan, done: Execution, documents: list[Document], question: str, choices: list[str]
    ) -> Answer:
        """A small model's plan seldom ends in the question itself, so one more call answers it from the findings."""
        room = int(window() * FINDINGS_SHARE_OF_WINDOW / len(plan.steps))
        findings = [
            A_FINDING.format(asked=step.instruction or step.action, found=cut_to(output.answer, room))
            for step, output in zip(plan.steps, done.outputs, strict=True)
            if output.values and step.action != CONCAT
        ]
        notes = SOME_FINDINGS.format(findings="\n".join(findings), question=question) if findings else ""
        answer = self._answered_with(notes, documents, question, choices)
        answer.steps[:0] = done.steps
        return answer

    def _answered_with(self, notes: str, documents: list[Document], question: str, choices: list[str]) -> Answer:
        last = self.readagent.answer.last_step(question, choices, notes)
        answer: Answer = self.readagent(documents, question, choices, last)
        return answer

    def _inputs(self, step: Step, action: Action, given: Outputs) -> dict[str, Any]:
        names = [*action.parameters, *action.parameters[-1:] * len(step.arguments)]
        bound = zip(names, step.arguments, strict=False)
        return {
            "action": str(action),
            "arguments": [
                f"{name} = {text_of_argument(each, given)}" for name, each in bound if each != Variable(CONTEXT)
            ],
            "instruction": step.instruction,
            "most_words": self.settings.answer_words or WORDS_OF_A_STEP,
        }


class Pearl(Program):
    name = "pearl"
    settings_type = PearlSettings
    default_optimizer = "mine,refine"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = PlanAndExecute(self.settings)
