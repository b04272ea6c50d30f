"""What every place that runs a model offers."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

from dspy.lm15 import Request, Response
from dspy.utils.exceptions import LMError

from sourcewise.core.errors import SourcewiseError
from sourcewise.core.files import digest
from sourcewise.core.progress import notify_once
from sourcewise.lm.backends.catalogue import FREE, Price, listed_window, parameters_in_name
from sourcewise.lm.backends.fingerprints import Fingerprint
from sourcewise.lm.faults import explain
from sourcewise.lm.tokens import estimate_tokens
from sourcewise.local.lora import Lora

SERVER_WINDOW = 8192
"""Assumed of a server that does not say. Some cut a longer prompt without a word."""
PROVIDER_WINDOW = 128_000
"""Assumed of a hosted model that nothing describes. Providers refuse a longer prompt, and never cut it."""
OLLAMA_WINDOW = 4096
"""Ollama's default, which its OpenAI-compatible API cannot raise."""


class Backend(ABC):
    """Sends one request, and tells what is known of its model. Caching, retries and budgets are the engine's job.

    A `stated_` fact is known without a download or a request, so a dry run may use it.
    """

    place: str
    """Where the model runs, for messages."""
    provider: str | None = None
    """DSPy's name for the provider of a hosted model."""
    key_name = "the provider's API key variable"
    window_setting = "--context-window"
    price: Price | None = None
    assumed_window = SERVER_WINDOW
    """What prompts are fitted to where the window is not known."""
    threads = 4
    """How many calls are worth making at once."""
    shares_cache = False
    """Whether calls made at once reuse a prefix that an earlier call had the server read."""
    reads_a_prefix_once = False
    """Whether calls made at once wait for one of them to read the prefix that they share."""
    supports_grammar = False
    offers_log_probabilities = True
    """Whether it is worth asking for them. A server may still ignore or refuse that."""
    reasons = False
    """Whether the model is known to think before it replies."""
    is_self_hosted = False
    """Whether it is somebody's own server, which may cut a prompt that a provider would refuse."""
    is_portable = True
    """Whether another machine reaches the same model with the same arguments to `connect`."""
    has_own_settings = False
    """Whether the user has set its retries and its limit on replies, to which the engine then adds nothing."""

    def __init__(self, model: str, window: int | None) -> None:
        self.model = model
        self.fingerprint = Fingerprint(model, self._ask_for_fingerprint)
        self._window = window

    @abstractmethod
    def send(self, request: Request) -> Response:
        """Send one request, once."""

    def prepare(self, request: Request, rollout_id: Any) -> Request:
        """Return a stage's request with whatever else this backend needs in it."""
        return request

    def lora_for(self, signature: str, own: Lora | None) -> Lora | None:
        """Return the adapter that a stage with this signature runs with. `own` is the one that compiling gave it."""
        if own:
            notify_once(
                f"adapter-{digest([own.name, self.model])}",
                f"This program's adapter was trained on {own.card.model}. On {self.model}, only its prompts are used.",
            )
        return None

    def forget(self, request: Request) -> None:
        """Drop a reply from the backend's own cache. Most have none."""
        return

    def has_cached(self, request: Request) -> bool:
        """Whether the backend's own cache holds a reply to this very request."""
        return False

    def explain(self, error: LMError) -> SourcewiseError:
        """Return our own error for one of DSPy's, which may just be wrapped around ours."""
        if isinstance(error.__cause__, SourcewiseError):
            return error.__cause__
        return explain(error, self.model, self.place, self.key_name, self._key_to_hide)

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in a text, or else an estimate that errs high."""
        return estimate_tokens(text)

    @property
    def is_free(self) -> bool:
        """Whether calls are known to cost no money. A server at an address may well be a paid one."""
        return self.price is FREE

    @property
    def is_at_hand(self) -> bool:
        """Whether it runs on this machine, with nothing to download or to pay."""
        return False

    @property
    def host_given_the_openai_key(self) -> str | None:
        """Where it sends the key in OPENAI_API_KEY, which is the only one that two models may take by default."""
        return None

    @property
    def given_window(self) -> int | None:
        """The window that the user has set."""
        return self._window

    @property
    def stated_window(self) -> int | None:
        """The window that the user or the model's name gives."""
        return self.given_window or listed_window(self.model)

    @property
    def known_window(self) -> int | None:
        """The window that the user, the server or the model's name gives, in that order."""
        return self.given_window or self._reported_window or self.stated_window

    @property
    def window(self) -> int:
        """The known window, or else the assumed one."""
        return self.known_window or self.assumed_window

    def notify_assumed_window(self) -> None:
        """Tell the user, once, that the window is only assumed."""
        notify_once(
            f"window-{digest(f'{self.model} at {self._place_in_notices}')}",
            f"{self._place_in_notices} does not say how many tokens {self.model} takes, "
            f"so {self.window:,} are assumed. {self.window_setting} sets that.",
        )

    @property
    def stated_parameters(self) -> int | None:
        """The number of parameters that the model's name gives."""
        return parameters_in_name(self.model)

    @cached_property
    def parameters(self) -> int | None:
        """The number of parameters that the weights or their server give, or else the stated one."""
        return self._ask_for_parameters() or self.stated_parameters

    @property
    def identity(self) -> str:
        """The model's name and place. `fingerprint` tells which weights are behind them."""
        return f"{self.model} at {self.place}"

    @property
    def storage_key(self) -> str:
        """What work that this model did is stored under, besides its weights."""
        return f"{self.identity} {self.window}"

    def legacy_keys(self) -> list[tuple[str, int]]:
        """Return the keys and windows that earlier releases gave this model. Its stored work may lie there."""
        windows = [self.window, self.stated_window or self.window, self.given_window or SERVER_WINDOW]
        return [(f"{self.model} at {self.place} {window}", window) for window in windows]

    @property
    def _key_to_hide(self) -> str:
        """A key that no message may show, besides those in the environment."""
        return ""

    @property
    def _place_in_notices(self) -> str:
        return self.place

    @cached_property
    def _reported_window(self) -> int | None:
        return self._ask_for_window()

    def _ask_for_window(self) -> int | None:
        return None

    def _ask_for_parameters(self) -> int | None:
        return None

    def _ask_for_fingerprint(self) -> str | None:
        return None
