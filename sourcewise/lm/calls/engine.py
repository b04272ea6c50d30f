"""What every call to a model goes through: the cache, the window check, the budget and retries."""

import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from dspy.adapters import Prompt
from dspy.lm15 import Request, Response
from dspy.utils.exceptions import LMError

from sourcewise.core.errors import SourcewiseError
from sourcewise.lm.backends.base import Backend
from sourcewise.lm.calls.cache import ModelCache
from sourcewise.lm.calls.limits import Budget, call_slot
from sourcewise.lm.calls.log_probabilities import LogProbabilityTries, with_log_probabilities
from sourcewise.lm.calls.quirks import Quirks
from sourcewise.lm.calls.replies import whole_text
from sourcewise.lm.context import CALL_OPTIONS, LISTENERS, RUN
from sourcewise.lm.errors import EndpointError, RefusedError, UnavailableError, WindowError
from sourcewise.lm.faults import is_busy, is_transient, is_unreachable
from sourcewise.lm.halting import escalated, under_way
from sourcewise.lm.metering import record_call
from sourcewise.lm.tokens import framing_tokens, texts_of
from sourcewise.local.runtime import ENGINE_SECONDS

RETRIES = 2
RATE_LIMIT_RETRIES = 7
"""Their pauses add up to a minute, which is how long most limits last."""
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 60
FAILURES_OF_A_DEAD_SERVER = 8
NO_WINDOW = 100_000_000
"""More tokens than any model takes."""


class Engine:
    """A DSPy engine around one backend."""

    supports_response_schema = True
    supported_params = frozenset({"response_format", "temperature", "max_tokens"})

    def __init__(self, backend: Backend, budget: Budget, *, cache: bool, reply_tokens: int | None = None) -> None:
        self.backend = backend
        self.budget = budget
        self.reply_tokens = reply_tokens
        """The limit on every reply, if the user has set it."""
        self.quirks = Quirks()
        self.options: dict[str, Any] = {}
        """The arguments of `connect` that give another process the same model."""
        self.reconnect: Callable[[dict[str, Any]], Engine] | None = None
        self._cache = ModelCache(backend) if cache else None
        self._failures_in_a_row = 0

    @property
    def window(self) -> int:
        """The window to fit prompts to. A source is never cut to an assumed one: the server is left to judge."""
        if CALL_OPTIONS.get().reads_whole and not self.backend.known_window:
            return NO_WINDOW
        return self.backend.window

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in a text."""
        return self.backend.count_tokens(text)

    def prompt_tokens(self, prompt: Request | Prompt) -> int:
        """Return the number of tokens in a prompt, with those that a chat template adds."""
        texts = texts_of(prompt)
        return self.count_tokens("\n".join(texts)) + framing_tokens(texts)

    def complete(self, request: Request) -> Response:
        """Return a whole reply, from the cache if it is there."""
        if not self._cache:
            with under_way(uuid.uuid4()):
                return self._complete_anew(request)
        call = self._cache.call_for(request)
        with under_way(call):
            cached = self._cache.get(call)
            if cached:
                response, seconds = cached
                record_call(response, seconds, self.backend.price, replayed=True)
                return response
            response = self._complete_anew(request)
            if whole_text(response):
                self._cache.put(call, response, response.provider_data[ENGINE_SECONDS])
            return response

    def forget(self, request: Request) -> None:
        """Drop a call from our cache, and from any that the backend keeps."""
        if self._cache:
            self._cache.forget(request)
        for sent in (request, with_log_probabilities(request)):
            self.backend.forget(self.quirks.adapted(sent))

    def _complete_anew(self, request: Request) -> Response:
        try:
            response = self._send_with_retries(request, self._tokens_left_after(request))
        except SourcewiseError as error:
            run = RUN.get()
            if run and error.is_outage:
                run.had_outage = True
            raise escalated(error) from None
        if not self.backend.known_window:
            self.backend.notify_assumed_window()
        whole_text(response)  # which refuses a cut reply
        return response

    def _tokens_left_after(self, request: Request) -> int:
        """Return what a prompt leaves of the window. Stages trim their own, but optimizers may write one too long."""
        needed = self.prompt_tokens(request)
        if needed >= self.window:
            raise WindowError(
                f"A prompt of about {needed:,} tokens does not fit the window of {self.window:,}. "
                "If the model takes more, say so with --context-window."
            )
        return self.window - needed

    def _send_with_retries(self, request: Request, tokens_left: int) -> Response:
        is_limit_the_users = self.reply_tokens or self.backend.has_own_settings
        most_reply_tokens = None if is_limit_the_users else tokens_left
        tries = LogProbabilityTries(request, self.backend, self.quirks)
        attempt = 0
        while True:
            try:
                response = self.quirks.send(tries.request, self._send_once, most_reply_tokens)
            except SourcewiseError:
                raise
            except LMError as error:
                retries_left = 0 if self.backend.has_own_settings else _retries_for(error) - attempt
                if not tries.drops_them_after(error, retries_left):
                    if retries_left <= 0:
                        raise self._give_up(error, request) from None  # the cause may quote the key
                    time.sleep(min(error.retry_after or FIRST_PAUSE_SECONDS * 2**attempt, LONGEST_PAUSE_SECONDS))
                if is_transient(error):
                    attempt += 1
            else:
                self._failures_in_a_row = 0
                tries.succeeded()
                return response

    def _send_once(self, request: Request) -> Response:
        self.budget.spend()
        forwarder = LISTENERS.get().forwarder
        if forwarder:
            forwarder.restarted()
        with call_slot(self):
            started = time.monotonic()
            response = self.backend.send(request)
            seconds = time.monotonic() - started
        # A backend that runs requests together reports each one's share of the time.
        response = replace(response, provider_data={ENGINE_SECONDS: seconds, **(response.provider_data or {})})
        record_call(response, response.provider_data[ENGINE_SECONDS], self.backend.price)
        return response

    def _give_up(self, error: LMError, request: Request) -> SourcewiseError:
        """Return the error for a call that has failed for good. Many in a row end the run."""
        explained = self.backend.explain(error)
        # A server that refuses every plain request is as good as dead. One that refuses a schema is asked without it.
        is_refused_outright = isinstance(explained, RefusedError) and not request.config.response_format
        if isinstance(explained, UnavailableError) or is_refused_outright:
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= FAILURES_OF_A_DEAD_SERVER:
                return EndpointError(f"{self._failures_in_a_row} calls in a row have failed. {explained}")
        return explained

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copies of a model share its budget and its cache."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds how to connect again, and so no key or open model."""
        return self.reconnect, (self.options,)


def _retries_for(error: LMError) -> int:
    if is_unreachable(error):
        return 1
    if is_busy(error):
        return RATE_LIMIT_RETRIES
    if is_transient(error):
        return RETRIES
    return 0
