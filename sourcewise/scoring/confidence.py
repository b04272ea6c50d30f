"""How well answers' probabilities tell the right ones from the wrong."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

CALIBRATION_BINS = 10


def surest_first(probabilities: Sequence[float | None], values: Sequence[float]) -> list[float]:
    """Return the answers' values in order of falling probability. Answers with none come last.

    Answers that are equally sure each get the mean of their values, so that the order of the questions cannot matter.
    """
    by_probability = defaultdict(list)
    for probability, value in zip(probabilities, values, strict=True):
        by_probability[-math.inf if probability is None else probability].append(value)
    ranked = []
    for probability in sorted(by_probability, reverse=True):
        tied = by_probability[probability]
        ranked += [fmean(tied)] * len(tied)
    return ranked


def expected_calibration_error(probabilities: Sequence[float], are_right: Sequence[bool]) -> float:
    """Return the mean gap between the probability and the share that is right, over bins of equal width."""
    gaps: dict[int, float] = defaultdict(float)
    for probability, is_right in zip(probabilities, are_right, strict=True):
        position = min(int(probability * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        gaps[position] += probability - is_right
    return sum(map(abs, gaps.values())) / len(probabilities)
