"""What a model's name tells, with the help of the table that DSPy bundles: its provider, size, window and price."""

import re
from collections import defaultdict
from functools import cache
from statistics import multimode
from typing import Any, NamedTuple

from sourcewise.lm.private_api import model_info, model_table

_DATE = r"20\d\d-?[01]\d-?[0-3]\d"
# From Claude 4.6 on, Anthropic gives no date, and keeps the weights behind each name.
_DATELESS_SNAPSHOT = r"claude-[a-z]+-(4[-.][6-9]|[5-9]([-.]\d)?)(-v\d+)?$"
_SNAPSHOT = re.compile(rf"(?<!\d){_DATE}(?!\d)|(^|/)ft:|-v\d+:\d+$|{_DATELESS_SNAPSHOT}")
_FINE_TUNED = re.compile(r"(ft:[^:]+):.*")
# What providers add to a model's own name: a path, a region and a maker, `ft:`, and a variant, a version or a date.
_BEFORE_THE_NAME = re.compile(r"^(.*/)?(ft:|[a-z-]+:(?=[a-z]+[-.]))?([a-z-]+\.(?=[a-z]))*")
_AFTER_THE_NAME = re.compile(rf"(-{_DATE}|-latest)?(-v\d+(?=[:@]))?([:@].*|\.ft-.*)?$")
_SIZE = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?)([bB]|(?<=\d{3})[mM])(?![a-zA-Z\d])")
_LONG_CONTEXT_RATE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
_SIZE_UNITS = {"m": 10**6, "b": 10**9}


def parameters_in_name(model: str) -> int | None:
    """Return the number of parameters that a name such as `granite-3.3-2b` gives. Of several, the largest counts."""
    sizes = _SIZE.findall(model.rpartition("/")[2])
    return max((round(float(number) * _SIZE_UNITS[unit.lower()]) for number, unit in sizes), default=None)


def provider_of(model: str) -> str:
    """Return DSPy's name for a model's provider."""
    if "/" in model:
        return model.partition("/")[0]
    return "anthropic" if model.startswith("claude") else "openai"


@cache
def listing(model: str) -> dict[str, Any]:
    """Return what the table says of this very model at this provider: its window and prices."""
    provider = provider_of(model)
    name = _FINE_TUNED.sub(r"\1", model.split("/", 1)[-1])
    listed = model_info(provider, name)
    if "max_input_tokens" in listed:
        return listed
    # Bedrock's and Vertex's models are listed under longer names for them, such as `bedrock_converse`.
    entry = model_table().get(name.rpartition("/")[2], {})
    return entry if str(entry.get("litellm_provider")).startswith(provider) else listed


def listed_window(model: str) -> int | None:
    """Return the window that the table gives this very model."""
    window = listing(model).get("max_input_tokens")
    return int(window) if window else None


def inferred_window(model: str) -> int | None:
    """Return the window that most providers give the same model, under any of their names for it."""
    windows = _windows_by_name().get(_own_name(model))
    return max(multimode(windows)) if windows else None


def is_snapshot(model: str) -> bool:
    """Whether the name is of a kind that providers never point at other weights: dated, versioned or fine-tuned."""
    return bool(_SNAPSHOT.search(model))


def _own_name(model: str) -> str:
    name = _BEFORE_THE_NAME.sub("", model.lower())
    return _AFTER_THE_NAME.sub("", name).replace(".", "-")


@cache
def _windows_by_name() -> dict[str, list[int]]:
    windows = defaultdict(list)
    for name, entry in model_table().items():
        window = entry.get("max_input_tokens")
        if isinstance(window, int) and entry.get("mode") in ("chat", "responses"):
            windows[_own_name(name)].append(window)
    return windows


class Tier(NamedTuple):
    """US dollars for one token, in a call whose prompt has more than `above` tokens."""

    above: int
    read: float
    cached: float
    written: float


class Price(NamedTuple):
    """A model's list price."""

    tiers: tuple[Tier, ...]
    """The lowest first. A call is charged at one tier for all of its tokens."""

    def of(self, prompt_tokens: int, cached_tokens: int, completion_tokens: int) -> float:
        """Return the cost of one call, in US dollars."""
        reached = [tier for tier in self.tiers if prompt_tokens > tier.above]
        tier = reached[-1] if reached else self.tiers[0]
        uncached_tokens = prompt_tokens - cached_tokens
        return uncached_tokens * tier.read + cached_tokens * tier.cached + completion_tokens * tier.written


FREE = Price((Tier(0, 0.0, 0.0, 0.0),))


@cache
def listed_price(model: str) -> Price | None:
    """Return a hosted model's price, if the table has it."""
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
