"""List prices of hosted models, from the table that DSPy bundles."""

import re
from functools import cache
from typing import Any, NamedTuple

from sourcewise.lm.catalogue import listing

_LONG_CONTEXT_RATE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


class Tier(NamedTuple):
    """US dollars for one token, in a call whose prompt has more than `above` tokens."""

    above: int
    read: float
    cached: float
    written: float


class Price(NamedTuple):
    tiers: tuple[Tier, ...]
    """The lowest first. A call is charged at one tier for all of its tokens."""

    def of(self, prompt_tokens: int, cached_tokens: int, completion_tokens: int) -> float:
        reached = [tier for tier in self.tiers if prompt_tokens > tier.above]
        tier = reached[-1] if reached else self.tiers[0]
        uncached_tokens = prompt_tokens - cached_tokens
        return uncached_tokens * tier.read + cached_tokens * tier.cached + completion_tokens * tier.written


FREE = Price((Tier(0, 0.0, 0.0, 0.0),))


@cache
def listed_price(model: str) -> Price | None:
    listed = listing(model)
    tiers = [_tier(0, listed)]
    for name in listed:
        match = _LONG_CONTEXT_RATE.fullmatch(name)
        if match:
            tiers.append(_tier(int(match[2]) * 1000, listed, suffix=match[1]))
    for rates in listed.get("tiered_pricing", ()):
        if "range" in rates:
            tiers.append(_tier(int(rates["range"][0]), rates))
    known = sorted(tier for tier in tiers if tier)
    return Price(tuple(known)) if known else None


def _tier(above: int, rates: dict[str, Any], suffix: str = "") -> Tier | None:
    read = rates.get(f"input_cost_per_token{suffix}")
    written = rates.get(f"output_cost_per_token{suffix}") or rates.get("output_cost_per_token")
    if not read or not written:
        return None
    return Tier(above, read, rates.get(f"cache_read_input_token_cost{suffix}") or read, written)
