"""A hosted provider, reached by DSPy under DSPy's name for it."""

from functools import cached_property

import dspy
from dspy.lm15 import Request, Response
from dspy.utils.exceptions import LMError

from sourcewise.core.secrets import redact
from sourcewise.lm.backends.base import Backend
from sourcewise.lm.backends.catalogue import listed_price, provider_of
from sourcewise.lm.backends.routed import Endpoint
from sourcewise.lm.context import RELAY
from sourcewise.lm.errors import UnknownModelError
from sourcewise.lm.http.payloads import check_ending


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
        self._endpoint = Endpoint(self._lm)
        self.fingerprint = self._endpoint.fingerprint
        self.is_self_hosted = self._endpoint.is_self_hosted
        self.assumed_window = self._endpoint.assumed_window

    @property
    def stated_window(self) -> int | None:
        return self._window or self._endpoint.stated_window

    @cached_property
    def known_window(self) -> int | None:
        return self._window or self._endpoint.known_window

    @cached_property
    def identity(self) -> str:
        return f"{self.model} at {redact(self._endpoint.address or self.place)}"

    @property
    def shares_cache(self) -> bool:
        return True

    def _ask_for_parameters(self) -> int | None:
        return self._endpoint.parameters

    def send(self, request: Request) -> Response:
        self._endpoint.prepare()
        # The outer model already reports this call to DSPy's history and callbacks.
        with dspy.context(disable_history=True, usage_tracker=None, callbacks=[], send_stream=RELAY.get()):
            response = self._lm(request)
        # What LiteLLM sends does not pass through our transport.
        check_ending(response.provider_data or {})
        return response
