"""95% intervals that stay honest on small samples, and where questions share sources."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import NormalDist, fmean, pvariance

QUANTILE = 0.975


def score_interval(scores: Sequence[float], sources: Sequence[Hashable] = ()) -> tuple[float, float]:
    """Return Wilson's interval for the mean. For scores between 0 and 1, rather than only 0 or 1, it errs wide.

    Where questions share several `sources`, it uses Korn and Graubard's effective sample size.
    """
    n = float(len(scores))
    mean = min(max(fmean(scores), 0.0), 1.0)
    z = NormalDist().inv_cdf(QUANTILE)
    if is_clustered(sources):
        variance, freedom = _jackknife(scores, sources)
        spread = mean * (1 - mean)
        if spread and variance:
            n = min(n, spread / variance)
        n *= (z / _student(freedom)) ** 2
    centre = (mean + z**2 / (2 * n)) / (1 + z**2 / n)
    half = z * math.sqrt(mean * (1 - mean) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    low = min(centre - half, mean)
    high = max(centre + half, mean)
    return max(0.0, low), min(1.0, high)


def paired_interval(differences: Sequence[float], sources: Sequence[Hashable] = ()) -> tuple[float, float]:
    """Return Bonett and Price's paired interval, widened to the cluster jackknife's where questions share sources.

    Both add one imagined whole win and one whole loss. So three wins out of three do not look like certainty, and
    neither do twenty small gains that one rare large loss would cancel.
    """
    n = len(differences)
    observed = fmean(differences)
    padded = [*differences, 1.0, -1.0]
    half = _student(max(n - 1, 1)) * math.sqrt(pvariance(padded) / len(padded))
    ends = [observed, fmean(padded) - half, fmean(padded) + half]
    if is_clustered(sources):
        variance, freedom = _jackknife(differences, sources)
        half = _student(freedom) * math.sqrt(variance + 2 / n**2)
        ends += [observed - half, observed + half]
    return max(-1.0, min(ends)), min(1.0, max(ends))


def is_clustered(sources: Sequence[Hashable]) -> bool:
    """Return whether there are several sources, and some have several questions."""
    return 1 < len(set(sources)) < len(sources)


def _jackknife(values: Sequence[float], sources: Sequence[Hashable]) -> tuple[float, float]:
    """Return the mean's variance as each source is left out in turn (CR3), and its degrees of freedom.

    Those are Bell and McCaffrey's.
    """
    n = len(values)
    mean = fmean(values)
    residuals = defaultdict(list)
    for source, value in zip(sources, values, strict=True):
        residuals[source].append(value - mean)
    variance = sum((math.fsum(group) / (n - len(group))) ** 2 for group in residuals.values())
    shares = [len(group) / n for group in residuals.values()]
    weights = [share**2 / (1 - share) for share in shares]
    freedom = 1 / (math.hypot(*shares) ** 2 + sum(weights) ** 2 - math.hypot(*weights) ** 2)
    return variance, freedom


def _student(freedom: float) -> float:
    """Return the quantile of Student's t with these degrees of freedom."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, QUANTILE))
