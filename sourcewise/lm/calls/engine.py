"""What every call to one of our models goes through: the cache, the window check, the budget and retries."""

import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from dspy.lm15 import Request, Response
from dspy.utils.exceptions import LMError

from sourcewise.core.errors import SourcewiseError
from sourcewise.lm.backends.base import Backend
from sourcewise.lm.backends.routed import Endpoint, endpoint_of, notify_assumed_window
from sourcewise.lm.calls.cache import ModelCache
from sourcewise.lm.calls.limits import Budget, call_slot
from sourcewise.lm.calls.quirks import Quirks
from sourcewise.lm.calls.replies import whole_text
from sourcewise.lm.context import RELAY, RUN
from sourcewise.lm.errors import EndpointError, RefusedError, UnavailableError, WindowError
from sourcewise.lm.faults import explain, is_busy, is_transient, is_unreachable
from sourcewise.lm.halting import escalated, under_way
from sourcewise.lm.metering import SECONDS, record_call
from sourcewise.lm.private_api import evict_from_dspy_cache
from sourcewise.lm.tokens import framing_tokens, texts_of, usable_window

RETRIES = 2
RATE_LIMIT_RETRIES = 7
"""Their pauses add up to a minute, which is how long most limits last."""
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 60
FAILURES_OF_A_DEAD_SERVER = 8


class Engine:
    """A DSPy engine around one backend."""

    supports_response_schema = True
    supported_params = frozenset({"response_format", "temperature", "max_tokens"})

    def __init__(self, backend: Backend, budget: Budget, *, cache: bool, reply_tokens: int | None = None) -> None:
        self.backend = backend
        self.budget = budget
        self.reply_tokens = reply_tokens
        """The room for every reply, if the user has set it."""
        self._quirks = Quirks()
        self.supports_grammar = backend.supports_grammar
        self._cache = ModelCache(backend) if cache else None
        self._failures_in_a_row = 0
        self.options: dict[str, Any] = {}
        """The arguments of `connect` that give another process the same model."""
        self.reconnect: Callable[[dict[str, Any]], Engine] | None = None

    @property
    def window(self) -> int:
        return usable_window(self.backend.known_window, self.backend.assumed_window)

    def count_tokens(self, text: str) -> int:
        return self.backend.count_tokens(text)

    def complete(self, request: Request) -> Response:
        if not self._cache:
            with under_way(uuid.uuid4()):
                return self._complete_anew(request)
        call = self._cache.call_for(request)
        with under_way(call):
            kept = self._cache.get(call)
            if kept:
                record_call(*kept, self.backend.price, replayed=True)
                return kept[0]
            response = self._complete_anew(request)
            if whole_text(response):
                self._cache.put(call, response, response.provider_data[SECONDS])
            return response

    def _complete_anew(self, request: Request) -> Response:
        try:
            response = self._send(request, self._room_for_a_reply(request))
        except SourcewiseError as error:
            run = RUN.get()
            if run and error.is_outage:
                run.had_outage = True
            raise escalated(error) from None
        if self.backend.is_real and not self.backend.known_window:
            notify_assumed_window(self.backend.model, self.backend.place, self.backend.window, "--context-window")
        whole_text(response)  # which refuses a cut reply
        return response

    def forget(self, request: Request) -> None:
        if self._cache:
            self._cache.forget(request)

    def _room_for_a_reply(self, request: Request) -> int:
        """Stages trim their own prompts; this also refuses those that optimizers write too long."""
        texts = texts_of(request)
        needed = self.count_tokens("\n".join(texts)) + framing_tokens(texts)
        if needed >= self.window:
            raise WindowError(
                f"A prompt of about {needed:,} tokens does not fit the window of {self.window:,}. "
                "If the model takes more, say so with --context-window."
            )
        return self.window - needed

    def _send(self, request: Request, room: int) -> Response:
        attempt = 0
        while True:
            try:
                response = self._quirks.send(request, self._send_once, None if self.reply_tokens else room)
            except SourcewiseError:
                raise
            except LMError as error:
                if attempt >= _retries_for(error):
                    raise self._give_up(error, request) from None  # the cause may quote the key
                time.sleep(min(error.retry_after or FIRST_PAUSE_SECONDS * 2**attempt, LONGEST_PAUSE_SECONDS))
                attempt += 1
            else:
                self._failures_in_a_row = 0
                return response

    def _send_once(self, request: Request) -> Response:
        self.budget.spend()
        if relay := RELAY.get():
            relay.restarted()
        with call_slot(self):
            started = time.monotonic()
            response = self.backend.send(request)
            seconds = time.monotonic() - started
        response = replace(response, provider_data={SECONDS: seconds, **(response.provider_data or {})})
        record_call(response, response.provider_data[SECONDS], self.backend.price)
        return response

    def _give_up(self, error: LMError, request: Request) -> SourcewiseError:
        explained = explain(error, self.backend.model, self.backend.place, self.backend.key_name)
        # A server that refuses every plain request is as good as dead. One that refuses a schema is asked without it.
        is_refused_outright = isinstance(explained, RefusedError) and not request.config.response_format
        if isinstance(explained, UnavailableError) or is_refused_outright:
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= FAILURES_OF_A_DEAD_SERVER:
                return EndpointError(f"{self._failures_in_a_row} calls in a row have failed. {explained}")
        return explained

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds how to connect again, and so no key or open model."""
        return self.reconnect, (self.options,)


def server_of(lm: Any) -> Backend | Endpoint:
    """Return what is known of where a model runs, whether it is one of ours or the user's own."""
    return lm.engine.backend if isinstance(lm.engine, Engine) else endpoint_of(lm)


def forget_call(lm: Any, request: Request, rollout_id: Any) -> None:
    """Drop a call from whichever cache holds it: ours, or DSPy's for a model that the user configured."""
    if isinstance(lm.engine, Engine):
        lm.engine.forget(request)
    elif lm.cache:
        evict_from_dspy_cache(lm, request, rollout_id)


def _retries_for(error: LMError) -> int:
    if is_unreachable(error):
        return 1
    if is_busy(error):
        return RATE_LIMIT_RETRIES
    return RETRIES if is_transient(error) else 0
