"""List prices of hosted models, from the table that DSPy bundles."""

from functools import cache
from typing import NamedTuple

from sourcewise.lm.tokens import listing


class Price(NamedTuple):
    """US dollars for one token."""

    read: float
    cached: float
    written: float

    def of(self, prompt_tokens: int, cached_tokens: int, completion_tokens: int) -> float:
        return (
            (prompt_tokens - cached_tokens) * self.read + cached_tokens * self.cached + completion_tokens * self.written
        )


FREE = Price(0.0, 0.0, 0.0)


@cache
def listed_price(model: str) -> Price | None:
    listed = listing(model)
    read, written = listed.get("input_cost_per_token"), listed.get("output_cost_per_token")
    return Price(read, listed.get("cache_read_input_token_cost") or read, written) if read and written else None
