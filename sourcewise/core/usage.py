"""What model calls cost."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Usage:
    """Calls replayed from the cache count at their first cost, so a repeated run does not look free."""

    calls: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0.0
    replayed_calls: int = 0
    cost: float | None = 0.0
    """In US dollars; None if any call went to a model with no known price."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        sums: list[Any] = [None if mine is None or theirs is None else mine + theirs for mine, theirs in pairs]
        return Usage(*sums)

    def to_dict(self) -> dict[str, Any]:
        cost = UNKNOWN if self.cost is None else round(self.cost, 6)
        return {**vars(self), "seconds": round(self.seconds, 3), "cost": cost}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Usage":
        counts = {field.name: stored[field.name] for field in fields(cls) if field.name != "cost"}
        return cls(**counts, cost=None if stored.get("cost", UNKNOWN) == UNKNOWN else stored["cost"])

    @property
    def cost_in_words(self) -> str:
        return f"cost {UNKNOWN}" if self.cost is None else f"${self.cost:,.4f}" if self.cost else "no charge"

    def __str__(self) -> str:
        replayed = f" ({self.replayed_calls:,} replayed from the cache)" if self.replayed_calls else ""
        return (
            f"{self.calls:,} model call{'' if self.calls == 1 else 's'}{replayed}, {self.prompt_tokens:,} tokens in, "
            f"{self.completion_tokens:,} out, {self.seconds:.1f} s, {self.cost_in_words}"
        )
