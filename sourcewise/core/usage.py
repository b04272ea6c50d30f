"""What model calls cost."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Usage:
    """The calls, tokens, time and money that some work took.

    Calls replayed from the cache count at their first cost, so a repeated run does not look free.
    """

    calls: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0.0
    """The sum over the calls, which exceeds the time that passed if they ran together."""
    replayed_calls: int = 0
    cost: float | None = 0.0
    """In US dollars; None if any call went to a model with no known price."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: "Usage") -> "Usage":
        cost = None
        if self.cost is not None and other.cost is not None:
            cost = self.cost + other.cost
        return Usage(
            calls=self.calls + other.calls,
            prompt_tokens=self.prompt_tokens + other.prompt_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            completion_tokens=self.completion_tokens + other.completion_tokens,
            seconds=self.seconds + other.seconds,
            replayed_calls=self.replayed_calls + other.replayed_calls,
            cost=cost,
        )

    def __sub__(self, part: "Usage") -> "Usage":
        """Return what is left without a part of this work."""
        negated = {name: -value for name, value in part._figures().items() if value is not None}
        return self + replace(part, **negated)

    def to_dict(self) -> dict[str, Any]:
        """Return the usage as it is shown in JSON and stored."""
        cost = UNKNOWN if self.cost is None else round(self.cost, 6)
        return {**self._figures(), "seconds": round(self.seconds, 3), "cost": cost}

    def _figures(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Usage)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Usage":
        """Undo `to_dict`."""
        counts = {field.name: stored[field.name] for field in fields(cls) if field.name != "cost"}
        cost = stored.get("cost", UNKNOWN)
        return cls(**counts, cost=None if cost == UNKNOWN else cost)

    @property
    def cost_in_words(self) -> str:
        if self.cost is None:
            return f"cost {UNKNOWN}"
        if not self.cost:
            return "no charge"
        return f"${self.cost:,.4f}"

    def __str__(self) -> str:
        calls = "1 model call" if self.calls == 1 else f"{self.calls:,} model calls"
        if self.replayed_calls:
            calls += f" ({self.replayed_calls:,} replayed from the cache)"
        tokens = f"{self.prompt_tokens:,} tokens in, {self.completion_tokens:,} out"
        return f"{calls}, {tokens}, {self.seconds:.1f} s in calls, {self.cost_in_words}"


@dataclass(frozen=True)
class Estimate(Usage):
    """What a command would use. Where the model decides how much to read, this is for reading all of the text."""

    on_a_part: Usage | None = None
    """What it would use if the model took each question to be about one part. None if it has no such choice."""
