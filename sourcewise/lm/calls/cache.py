"""Finished calls, kept with their usage so that no call is paid for twice."""

import json
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from dspy.lm15 import Request, Response

from sourcewise.core.errors import HomeError
from sourcewise.core.files import digest
from sourcewise.core.progress import notify
from sourcewise.core.store import store
from sourcewise.lm.backends.base import Backend
from sourcewise.lm.context import RUN
from sourcewise.lm.private_api import request_to_dict, response_from_dict, response_to_dict


class Call(NamedTuple):
    """A request to one model's name. `sample` counts the times that a sampled request has been made."""

    request: str
    sample: int


class CallCache:
    """Replies in the store, each with the seconds that it took."""

    def get(self, key: str) -> tuple[Response, float] | None:
        """Return the reply under a key and its seconds, if there is one."""
        with store() as db:
            row = db.execute("SELECT response, seconds FROM calls WHERE key = ?", [key]).fetchone()
        if not row:
            return None
        response, seconds = row
        return response_from_dict(json.loads(response)), seconds

    def put(self, key: str, response: Response, seconds: float) -> None:
        """Store a reply under a key."""
        with store() as db:
            db.execute("REPLACE INTO calls VALUES (?, ?, ?)", [key, json.dumps(response_to_dict(response)), seconds])

    def drop(self, prefix: str) -> None:
        """Delete every reply whose key starts so."""
        with store() as db:
            db.execute("DELETE FROM calls WHERE key GLOB ?", [f"{prefix}*"])


class ModelCache:
    """One model's replies. DSPy's own cache keys on the name alone, keeps cut replies and forgets their usage."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._replies = CallCache()
        self._samples: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._has_warned = False

    def call_for(self, request: Request) -> Call:
        """Return the call that this request is, counting it if it is sampled without a seed."""
        name = self._name_of(request)
        if not request.config.temperature or request.config.seed is not None:
            return Call(name, 0)
        # Repeating a sampled request asks for another sample; a new process replays them in the same order.
        with self._lock:
            self._samples[name] += 1
            return Call(name, self._samples[name])

    def get(self, call: Call) -> tuple[Response, float] | None:
        """Return a call's reply and its seconds, if they are cached."""
        with self._despite_an_unusable_store():
            for key in self._keys(call):
                kept = self._replies.get(key)
                if kept:
                    return kept
        return None

    def put(self, call: Call, response: Response, seconds: float) -> None:
        """Cache a call's reply."""
        self._backend.fingerprint.note_reply(response.model)
        with self._despite_an_unusable_store():
            for key in self._keys(call):
                self._replies.put(key, response, seconds)

    def forget(self, request: Request) -> None:
        """Drop the call, with all its samples."""
        with self._despite_an_unusable_store():
            for prefix in self._prefixes(self._name_of(request)):
                self._replies.drop(prefix)

    @contextmanager
    def _despite_an_unusable_store(self) -> Iterator[None]:
        """Go on without the cache if the store cannot be used, as on a full disk."""
        try:
            yield
        except HomeError as error:
            if not self._has_warned:
                self._has_warned = True
                notify(f"Replies are not being cached. {error}")

    def _name_of(self, request: Request) -> str:
        return digest([self._backend.identity, request_to_dict(request)])

    def _keys(self, call: Call) -> list[str]:
        keys = [f"{prefix}-{call.sample}" for prefix in self._prefixes(call.request)]
        run = RUN.get()
        if run:
            run.note_keys(keys)
        return keys

    def _prefixes(self, request: str) -> list[str]:
        """Return where a reply is kept: under its weights if known, and under its run unless they are known at once."""
        prefixes = []
        run = RUN.get()
        if run and not self._backend.fingerprint.declared():
            prefixes.append(f"{run.prefix}{request}")
        weights = self._backend.fingerprint.current()
        if weights:
            prefixes.append(digest([weights, request]))
        return prefixes
