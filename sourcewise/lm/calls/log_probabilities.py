"""Asking a server for log-probabilities in a way that cannot cost an answer."""

import re
from dataclasses import replace

from dspy.lm15 import Request
from dspy.utils.exceptions import LMError

from sourcewise.lm.backends.base import Backend
from sourcewise.lm.calls.quirks import Quirks
from sourcewise.lm.context import CALL_OPTIONS
from sourcewise.lm.errors import RefusedError
from sourcewise.lm.faults import is_crash, names_log_probabilities

# Servers give this refusal no code.
_ABOUT_A_CONSTRAINT = re.compile(r"schema|response_format|grammar", re.IGNORECASE)


def with_log_probabilities(request: Request) -> Request:
    """Return the request with a wish for log-probabilities. Some servers give none unless one alternative is asked."""
    return replace(request, config=replace(request.config, logprobs=1))


class LogProbabilityTries:
    """The tries at one request, which ask for log-probabilities until those may be why they fail.

    The wish is added below the cache, so that replies which were cached without it still replay.
    """

    def __init__(self, request: Request, backend: Backend, quirks: Quirks) -> None:
        self._plain = request
        self._backend = backend
        self._quirks = quirks
        self._has_asked = self._is_worth_asking()
        self._asks = self._has_asked

    @property
    def request(self) -> Request:
        """What the next try sends."""
        if self._asks:
            return with_log_probabilities(self._plain)
        return self._plain

    def drops_them_after(self, error: LMError, retries_left: int) -> bool:
        """Take note of a failure, and return whether to try again at once, without them."""
        if not self._asks:
            return False
        if names_log_probabilities(error):
            self._asks = False
        elif isinstance(self._backend.explain(error), RefusedError):
            self._asks = bool(_ABOUT_A_CONSTRAINT.search(str(error)))
        elif is_crash(error) and retries_left == 1:  # some servers crash on them, so the last try goes without
            self._asks = False
        elif is_crash(error) and retries_left == 0:  # the user's own retries are spent, so the next call does
            self._learn(takes_them=False)
        return not self._asks

    def succeeded(self) -> None:
        """Take note that the last try was answered."""
        if self._has_asked:
            self._learn(takes_them=self._asks)

    def _learn(self, *, takes_them: bool) -> None:
        """A server that has once taken them is asked again, whatever became of one request."""
        if not self._quirks.takes_log_probabilities:
            self._quirks.takes_log_probabilities = takes_them

    def _is_worth_asking(self) -> bool:
        if not CALL_OPTIONS.get().wants_log_probabilities or self._plain.config.logprobs is not None:
            return False
        if not self._backend.offers_log_probabilities or self._quirks.takes_log_probabilities is False:
            return False
        return not self._backend.has_cached(self._quirks.adapted(self._plain))
