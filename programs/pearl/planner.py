"""Writing a plan, and correcting it a bounded number of times."""

from typing import Any

from pydantic import Field

from sourcewise.core.source import SourceText
from sourcewise.core.text import clip
from sourcewise.lm.context import WRONG_PLANS
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.parts import Part, spare_tokens
from sourcewise.lm.stage import Stage, retry_config
from sourcewise.programs.base import Settings
from sourcewise.programs.pearl.parsing import parse_action, parse_plan
from sourcewise.programs.pearl.plan import CONTEXT, Plan, PlanError
from sourcewise.programs.pearl.vocabulary import MOST_STEPS, Vocabulary
from sourcewise.signatures.pearl import A_WRONG_PLAN, AN_INVALID_PLAN

LIBRARY = "actions"
TOKENS_IN_A_STEP = 110
LONGEST_FAILURE = 700


class PlanSettings(Settings, frozen=True):
    attempts: int = Field(8, ge=1, le=16, description="Plans: how many may be written before falling back.")
    max_steps: int = Field(4, ge=1, le=MOST_STEPS, description="Plans: the most steps, where a grammar shapes them.")
    refine: bool = Field(True, description="Plans: whether `refine` keeps only those that reach the gold answer.")


class PlanStage(Stage):
    def check_learned(self) -> None:
        for action in map(parse_action, self.learned.get(LIBRARY, ())):
            if action.parameters[:1] != (CONTEXT,):
                raise PlanError(f"the action {action.name} does not start with {CONTEXT}")


class Planner(Part):
    def __init__(self, signature: Any, settings: PlanSettings, place: str) -> None:
        super().__init__()
        self.settings = settings
        room = TOKENS_IN_A_STEP * settings.max_steps
        self.write = PlanStage(signature, f"{place}.write", shows=("question",), k=settings.demos, reply_tokens=room)

    def forward(self, question: str, vocabulary: Vocabulary, most_steps: int | None = None, **hints: Any) -> Plan:
        """A valid plan, or a `PlanError` with the last attempt's fault."""
        failures, fault = [A_WRONG_PLAN.format(plan=plan) for plan in WRONG_PLANS.get()], ""
        inputs = {
            "actions": SourceText(name="actions", text=str(vocabulary)),
            "question": question,
            **hints,
            "grammar": vocabulary.grammar(most_steps or self.settings.max_steps),
            **({"sources": [name for name, _ in vocabulary.sources]} if vocabulary.sources else {}),
        }
        for _ in range(self.settings.attempts):
            written = ""
            try:
                written = self.write(**inputs, **self._after(failures, inputs)).plan
                return vocabulary.check(parse_plan(written))
            except (PlanError, *UNUSABLE_REPLY) as error:
                fault = str(error)
                failures.append(AN_INVALID_PLAN.format(plan=clip(written, LONGEST_FAILURE), fault=fault).strip())
        raise PlanError(f"No valid plan was written in {self.settings.attempts} attempt(s). {fault}")

    def _after(self, failures: list[str], inputs: dict[str, Any]) -> dict[str, Any]:
        """The latest failures that fit."""
        while failures and spare_tokens(self.write, **inputs, plans_that_failed="\n\n".join(failures)) < 0:
            failures = failures[1:]
        return {"plans_that_failed": "\n\n".join(failures), **(retry_config() if failures else {})}
