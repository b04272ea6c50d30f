"""What model calls cost."""

from dataclasses import asdict, astuple, dataclass
from typing import Any


@dataclass(frozen=True)
class Usage:
    """Calls replayed from the cache count at their first cost, so a repeated run does not look free."""

    calls: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0.0
    replayed_calls: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "seconds": round(self.seconds, 3)}

    def __str__(self) -> str:
        replayed = f" ({self.replayed_calls:,} replayed from the cache)" if self.replayed_calls else ""
        return (
            f"{self.calls:,} model call{'' if self.calls == 1 else 's'}{replayed}, "
            f"{self.prompt_tokens:,} tokens in, {self.completion_tokens:,} out, {self.seconds:.1f} s"
        )
