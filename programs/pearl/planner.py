"""Writing a plan, checking it, and repairing it a bounded number of times."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from sourcewise.core.source import SourceText
from sourcewise.core.text import clip
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.module import Module, token_budget
from sourcewise.lm.stage import Stage, retry_config
from sourcewise.programs.base import Settings
from sourcewise.programs.pearl.parsing import parse_action, parse_plan
from sourcewise.programs.pearl.plan import CONTEXT, Plan, PlanError
from sourcewise.programs.pearl.vocabulary import MOST_STEPS, Vocabulary
from sourcewise.signatures.pearl import AN_INVALID_PLAN

LIBRARY = "actions"
"""The key of the mined library in the planning stage's `learned`."""
TOKENS_IN_A_STEP = 110
LONGEST_FAILURE = 700


class PlanSettings(Settings, frozen=True):
    """The settings of every program that writes plans."""

    attempts: int = Field(8, ge=1, le=16, description="Plans: how many may be written before falling back.")
    max_steps: int = Field(4, ge=1, le=MOST_STEPS, description="Plans: the most steps, where a grammar shapes them.")
    refine: bool = Field(True, description="Plans: whether `refine` keeps only those that reach the gold answer.")


class ActionsText(SourceText, frozen=True):
    """What a planner reads of its vocabulary."""

    typical_plan: str = Field(default="", repr=False)
    """What a dry run takes its reply to be."""
    plan_on_a_part: str = Field(default="", repr=False)
    """The same, for a question that does not need each file."""


class PlanStage(Stage):
    """The stage that writes a plan. Besides its prompt, it learns a library of actions."""

    def check_learned(self) -> None:
        """Raise `PlanError`, which is a `ValueError`, if the library holds anything but actions on the document."""
        for line in self.learned.get(LIBRARY, ()):
            action = parse_action(line)
            if action.parameters[:1] != (CONTEXT,):
                raise PlanError(f"the action {action.name} does not start with {CONTEXT}")


class Planner(Module):
    """Writes a valid plan for a question, without reading any source."""

    def __init__(self, signature: Any, settings: PlanSettings, place: str) -> None:
        super().__init__()
        self.settings = settings
        self.write = PlanStage(
            signature,
            f"{place}.write",
            shows=("question",),
            k=settings.demos,
            reply_tokens=TOKENS_IN_A_STEP * settings.max_steps,
        )

    def forward(
        self,
        question: str,
        vocabulary: Vocabulary,
        rejected_plans: Sequence[str] = (),
        most_steps: int | None = None,
        **further_inputs: Any,
    ) -> Plan:
        """Return a valid plan, or raise `PlanError` with the last attempt's fault.

        Each of `rejected_plans` is a valid plan, followed by what came of it: an error, or a wrong answer.
        `further_inputs` go to the stage as they are.
        """
        actions = ActionsText(
            name="actions",
            text=str(vocabulary),
            typical_plan=vocabulary.typical_plan(),
            plan_on_a_part=vocabulary.plan_on_a_part(),
        )
        inputs = {
            "actions": actions,
            "question": question,
            **further_inputs,
            "grammar": vocabulary.grammar(most_steps or self.settings.max_steps),
        }
        if vocabulary.sources:
            inputs["sources"] = vocabulary.source_names()

        failures = list(rejected_plans)
        fault = ""
        for _ in range(self.settings.attempts):
            written = ""
            try:
                shown = self._latest_that_fit(failures, inputs)
                options = retry_config() if shown else {}
                written = self.write(**inputs, plans_that_failed=shown, **options).plan
                # Check the layout, that the actions are known, their arity, and that variables are defined before use.
                return vocabulary.check(parse_plan(written))
            except (PlanError, *UNUSABLE_REPLY) as error:
                # Repair: the next attempt sees this plan and its error, after the earlier ones.
                fault = str(error)
                failures.append(AN_INVALID_PLAN.format(plan=clip(written, LONGEST_FAILURE), fault=fault).strip())
        raise PlanError(f"No valid plan was written in {self.settings.attempts} attempt(s). {fault}")

    def _latest_that_fit(self, failures: list[str], inputs: dict[str, Any]) -> str:
        """Return, as one text, as many of the latest failures as fit the window."""
        for first in range(len(failures)):
            shown = "\n\n".join(failures[first:])
            if token_budget(self.write, **inputs, plans_that_failed=shown) >= 0:
                return shown
        return ""
