"""The signs of how sure a model was of an answer, from which its probability is made."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

DOUBTFUL_BELOW = 0.5
"""An answer that is more likely wrong than right is called doubtful, and by default is escalated."""


def as_percent(probability: float) -> str:
    """Return a probability for people. It is rounded down, so that one under a threshold also looks so."""
    return f"{max(math.floor(round(probability * 100, 6)), 1)}%"


@dataclass(frozen=True)
class Certainty:
    """How likely the model found its own reply, and how many of its samples agree. What is not known is None."""

    log_probability: float | None = None
    """The sum over the reply's tokens, so the log of the chance that a sample is the very same reply."""
    token_probability: float | None = None
    """That of the least likely token, or in prose that of the average one. Unlike the sum, it ignores length."""
    votes: int = 0
    """How many attempts gave this result."""
    voters: int = 0
    """How many attempts there were; 0 if there was no vote."""
    in_any_wording: float | None = None
    """`token_probability`, with an allowance for the other ways to write the same thing."""

    @classmethod
    def of_tokens(
        cls, log_probabilities: Sequence[float], *, is_prose: bool = False, is_choice: bool = False
    ) -> "Certainty":
        """Return the certainty of a reply. Any prose has unlikely tokens, where other words would have done too."""
        if not log_probabilities:
            return cls()
        total = sum(log_probabilities)
        average = math.exp(total / len(log_probabilities))
        least = math.exp(min(log_probabilities))
        if is_prose:
            return cls(total, average, in_any_wording=average)
        if is_choice:
            return cls(total, least, in_any_wording=least)
        # A right query has unlikely tokens too, as where an alias is named, so one such token counts only in part.
        return cls(total, least, in_any_wording=min(average, math.sqrt(least)))

    @classmethod
    def of_chance(cls, chance: float) -> "Certainty":
        """Return the certainty of a part whose chance of being right code has worked out."""
        return cls(math.log(chance), chance, in_any_wording=chance)

    @classmethod
    def of_all(cls, parts: Iterable["Certainty"]) -> "Certainty":
        """Return the certainty of a result that is right only if each of its parts is. Unknown parts are left out."""
        known = [part for part in parts if part.is_known]
        if not known:
            return cls()
        # Its votes speak for the whole only if it is the least sure, or a vote would hide another part's doubt.
        weakest = min(known, key=lambda part: part.uncalibrated or 0.0)
        sums = [part.log_probability for part in known if part.log_probability is not None]
        tokens = [part.token_probability for part in known if part.token_probability is not None]
        if not sums:
            return weakest
        return replace(weakest, log_probability=sum(sums), token_probability=min(tokens))

    @property
    def agreement(self) -> float | None:
        """The share of the votes, as if one more had been against, so that a few votes are no proof."""
        if not self.voters:
            return None
        return self.votes / (self.voters + 1)

    @property
    def uncalibrated(self) -> float | None:
        """The chance of being right, as far as it can be told without a calibration."""
        return self.agreement or self.in_any_wording

    @property
    def is_known(self) -> bool:
        """Whether there is any sign at all."""
        return self.uncalibrated is not None
