"""What every place that runs a model offers."""

from abc import ABC, abstractmethod
from functools import cached_property

from dspy.lm15 import Request, Response

from sourcewise.lm.prices import Price
from sourcewise.lm.tokens import estimate_tokens, listed_window


class Backend(ABC):
    """Sends one request. Caching, retries and budgets are the engine's job."""

    place: str
    """Where the model runs, for messages."""
    provider: str | None = None
    """DSPy's name for the provider of a hosted model."""
    key_name = "the provider's API key variable"
    supports_grammar = False
    reasons = False
    price: Price | None = None

    def __init__(self, model: str, window: int | None) -> None:
        self.model = model
        self._window = window

    @property
    def window(self) -> int:
        return self.stated_window

    @cached_property
    def stated_window(self) -> int:
        """The window as far as it is known without starting or asking a server."""
        return self._window or listed_window(self.model)

    @property
    def identity(self) -> str:
        """Differs between any two models that might answer differently."""
        return f"{self.model} at {self.place}"

    @property
    def threads(self) -> int:
        """How many calls are worth making at once."""
        return 4

    @property
    def shares_cache(self) -> bool:
        """Whether calls made at once reuse a prefix that an earlier call had the server read."""
        return False

    def earlier_selves(self) -> list[tuple[str, int]]:
        """Other identities and windows that this model has had, under which its stored work may lie."""
        return [(self.identity, self.stated_window)]

    def count_tokens(self, text: str) -> int:
        return estimate_tokens(text)

    @abstractmethod
    def send(self, request: Request) -> Response: ...
