"""A hosted provider, reached by DSPy under DSPy's name for it."""

import os

import dspy
from dspy.clients.engines import LM15Engine
from dspy.lm15 import Request, Response, RouterConfig
from dspy.utils.exceptions import LMError

from sourcewise.lm.backends.base import Backend
from sourcewise.lm.clients import RetryDelayTransport
from sourcewise.lm.context import RELAY
from sourcewise.lm.errors import UnknownModelError
from sourcewise.lm.prices import listed_price
from sourcewise.lm.tokens import provider_of


class HostedBackend(Backend):
    def __init__(self, model: str, window: int | None, timeout: float) -> None:
        super().__init__(model, window)
        self.place = model.partition("/")[0]
        self.provider = provider_of(model)
        self.price = listed_price(model)
        try:
            self._lm = dspy.LM(model, cache=False, num_retries=0, timeout=timeout)
            self.reasons = bool(self._lm.supports_reasoning)
        except (ImportError, ValueError, LMError) as error:
            raise UnknownModelError(
                f"Unknown model {model!r}. Name it as PROVIDER/MODEL (openai/, anthropic/, gemini/, ollama_chat/) or "
                "local/REPOSITORY, or add --base-url for your own server. Other providers need `pip install litellm`."
            ) from error
        if self.place == "gemini":
            url = os.environ.get("GEMINI_API_BASE") or os.environ.get("GEMINI_BASE_URL")
            routing = RouterConfig(
                transport=RetryDelayTransport(read_timeout=timeout), base_urls={"gemini": url} if url else {}
            )
            self._lm = dspy.LM(model, engine=LM15Engine(routing), cache=False, num_retries=0)

    @property
    def shares_cache(self) -> bool:
        return True

    def send(self, request: Request) -> Response:
        # The outer model already reports this call to DSPy's history and callbacks.
        with dspy.context(disable_history=True, usage_tracker=None, callbacks=[], send_stream=RELAY.get()):
            return self._lm(request)
