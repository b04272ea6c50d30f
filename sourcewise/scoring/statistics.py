"""95% intervals that stay honest on small samples."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, pvariance

QUANTILE = 0.975


def score_interval(scores: Sequence[float]) -> tuple[float, float]:
    """Wilson's interval. For scores between 0 and 1, rather than only 0 or 1, it errs wide."""
    n, mean, z = len(scores), min(max(fmean(scores), 0.0), 1.0), NormalDist().inv_cdf(QUANTILE)
    centre = (mean + z**2 / (2 * n)) / (1 + z**2 / n)
    half = z * math.sqrt(mean * (1 - mean) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    return max(0.0, min(centre - half, mean)), min(1.0, max(centre + half, mean))


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Bonett and Price's interval for paired scores, with Student's quantile.

    It adds one imagined win and one imagined loss, so that three wins out of three do not look like certainty.
    """
    from scipy.special import stdtrit

    largest = max(map(abs, differences)) or 1.0
    padded = [*differences, largest, -largest]
    half = float(stdtrit(max(len(differences) - 1, 1), QUANTILE)) * math.sqrt(pvariance(padded) / len(padded))
    centre, observed = fmean(padded), fmean(differences)
    return max(-1.0, min(centre - half, observed)), min(1.0, max(centre + half, observed))
