"""Telling a real gain from chance, before an optimizer changes a prompt for it."""

import math
from collections.abc import Sequence

STANDARD_ERRORS = 1.645
"""Chance gives a gain of so many one time in twenty."""
SMALLEST_NOISE = 0.25
"""In the total score. Without it, a few gains that are all tiny would look certain."""


def is_clear_gain(before: Sequence[float], after: Sequence[float]) -> bool:
    """Tell whether paired scores rose by more than they would if each change were as likely to be a loss.

    Three wins and no loss are enough, and so are seven wins to two losses.
    """
    changes = [new - old for old, new in zip(before, after, strict=True)]
    return sum(changes) >= STANDARD_ERRORS * math.hypot(*changes, SMALLEST_NOISE)
