"""Telling a real gain from chance, before an optimizer changes a prompt for it."""

import math
from collections.abc import Sequence
from statistics import NormalDist

RISK = 0.05
"""How often chance alone may pass for a gain."""
SMALLEST_NOISE = 0.25
"""In the total score. Without it, a few gains that are all tiny would look certain."""


def is_clear_gain(before: Sequence[float], after: Sequence[float], best_of: int = 1) -> bool:
    """Tell whether paired scores rose by more than they would if each change were as likely to be a loss.

    Three wins and no loss are enough, and so are seven wins to two losses. The best of several tries needs more.
    """
    changes = [new - old for old, new in zip(before, after, strict=True)]
    standard_errors = NormalDist().inv_cdf(1 - RISK / best_of)
    return sum(changes) >= standard_errors * math.hypot(*changes, SMALLEST_NOISE)
