"""The flags that name a stronger model for doubtful questions."""

from dataclasses import dataclass
from typing import Annotated, Any

from sourcewise.cli.flags import ModelFlags, ModelOption
from sourcewise.core.errors import InputError

ESCALATE_KEY = "SOURCEWISE_ESCALATE_API_KEY"


@dataclass
class EscalationFlags:
    """Which model gets the questions that the first one doubts, and where it is."""

    escalate: Annotated[
        str | None, ModelOption(metavar="MODEL", help="A stronger model, for the questions that --model doubts.")
    ] = None
    escalate_url: Annotated[
        str | None, ModelOption(metavar="URL", help=f"That model's own server; its key is {ESCALATE_KEY}.")
    ] = None

    def connect(self, models: ModelFlags) -> Any:
        """Return the stronger model, if one is named. It shares the first one's cap on calls."""
        if self.escalate:
            return models.connect_second(self.escalate, self.escalate_url, None, "--escalate-url", ESCALATE_KEY)
        if self.escalate_url:
            raise InputError("--escalate-url needs --escalate: the name under which that server serves the model.")
        return None
