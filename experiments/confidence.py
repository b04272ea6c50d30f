"""What a run's probabilities are worth: its score and cost as the doubtful answers are left out."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from sourcewise.scoring.confidence import expected_calibration_error, surest_first
from sourcewise.scoring.loop import Outcome

TENTHS = 10
HALF = 0.5


@dataclass(frozen=True)
class Share:
    """The surest answers of a run, up to a share of its questions."""

    share: float
    questions: int
    least_probability: float | None
    """That of the least sure among them; None if it has none."""
    score: float
    tokens_per_question: float


@dataclass(frozen=True)
class Confidence:
    """A run's score by the share answered, and how far its probabilities can be taken at their word."""

    shares: list[Share]
    """The surest tenth of the answers, the surest two tenths, and so on."""
    calibration_error: float
    without_probability: int
    """How many questions have no probability. They count as the least sure, and not in `calibration_error`."""

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], metric: str) -> "Confidence | None":
        """Return the figures of these outcomes, or None if none has a probability."""
        known = []
        are_right = []
        for outcome in outcomes:
            if outcome.probability is not None:
                known.append(outcome.probability)
                are_right.append(outcome.is_right(metric))
        if not known:
            return None

        probabilities = [outcome.probability for outcome in outcomes]
        scores = surest_first(probabilities, [outcome.scores[metric] for outcome in outcomes])
        tokens = surest_first(probabilities, [outcome.answering.tokens for outcome in outcomes])
        falling = sorted(known, reverse=True)
        shares = []
        for tenth in range(1, TENTHS + 1):
            count = math.ceil(len(outcomes) * tenth / TENTHS)
            least = falling[count - 1] if count <= len(falling) else None
            shares.append(Share(tenth / TENTHS, count, least, fmean(scores[:count]), fmean(tokens[:count])))
        return cls(shares, expected_calibration_error(known, are_right), len(outcomes) - len(known))

    @property
    def surest_half(self) -> float:
        """The score on the half of the questions with the highest probabilities."""
        return next(part.score for part in self.shares if part.share == HALF)

    def measures(self) -> dict[str, float]:
        """Return the two figures that stand beside a run's metrics."""
        return {"surest_half": self.surest_half, "calibration_error": self.calibration_error}

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return self.measures() | asdict(self)
