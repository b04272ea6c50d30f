"""What every place that runs a model offers."""

from abc import ABC, abstractmethod
from functools import cached_property

from dspy.lm15 import Request, Response

from sourcewise.lm.backends.catalogue import Price, listed_window, parameters_in_name
from sourcewise.lm.backends.fingerprints import Fingerprint
from sourcewise.lm.backends.routed import SERVER_WINDOW
from sourcewise.lm.tokens import estimate_tokens


class Backend(ABC):
    """Sends one request. Caching, retries and budgets are the engine's job."""

    place: str
    """Where the model runs, for messages."""
    provider: str | None = None
    """DSPy's name for the provider of a hosted model."""
    key_name = "the provider's API key variable"
    is_real = True
    """False in a dry run."""
    is_self_hosted = False
    """Whether it is somebody's own server, which may cut a prompt that a provider would refuse."""
    supports_grammar = False
    reasons = False
    price: Price | None = None
    assumed_window = SERVER_WINDOW
    """What programs plan for where the window is not known."""

    def __init__(self, model: str, window: int | None) -> None:
        self.model = model
        self._window = window
        self.fingerprint = Fingerprint(model, self._ask_for_fingerprint)

    @property
    def window(self) -> int:
        return self.known_window or self.assumed_window

    @property
    def stated_window(self) -> int | None:
        """The window as far as it is known without starting or asking a server."""
        return self._window or listed_window(self.model)

    @cached_property
    def known_window(self) -> int | None:
        return self.stated_window

    @property
    def stated_parameters(self) -> int | None:
        """The number of parameters, as far as it is known without a download or a request."""
        return parameters_in_name(self.model)

    @cached_property
    def parameters(self) -> int | None:
        """The number of parameters that the weights or their server give, or else the stated one."""
        return self._ask_for_parameters() or self.stated_parameters

    def _ask_for_parameters(self) -> int | None:
        return None

    @property
    def identity(self) -> str:
        """The model's name and place. `fingerprint` tells which weights are behind them."""
        return f"{self.model} at {self.place}"

    @property
    def threads(self) -> int:
        """How many calls are worth making at once."""
        return 4

    @property
    def shares_cache(self) -> bool:
        """Whether calls made at once reuse a prefix that an earlier call had the server read."""
        return False

    def legacy_identities(self) -> list[tuple[str, int]]:
        """Return the identities and windows that earlier releases gave this model. Its stored work may lie there."""
        windows = [self.window, self.stated_window or self.window, self._window or SERVER_WINDOW]
        return [(f"{self.model} at {self.place} {window}", window) for window in windows]

    def count_tokens(self, text: str) -> int:
        return estimate_tokens(text)

    @abstractmethod
    def send(self, request: Request) -> Response: ...

    def _ask_for_fingerprint(self) -> str | None:
        return None
