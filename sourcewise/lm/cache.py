"""Finished calls, kept with their usage so that no call is paid for twice."""

import json
import threading
from collections import Counter

from dspy.lm15 import Request, Response

from sourcewise.core.files import digest
from sourcewise.core.store import store
from sourcewise.lm.private_api import request_to_dict, response_from_dict, response_to_dict


class CallCache:
    """DSPy's own cache keys on the model's name alone, keeps cut replies and forgets their usage; this one does not."""

    def __init__(self) -> None:
        self._draws: Counter[str] = Counter()
        self._lock = threading.Lock()

    def key(self, identity: str, request: Request) -> str:
        key = digest([identity, request_to_dict(request)])
        if not request.config.temperature:
            return key
        # Repeating a sampled request asks for another sample; a new process replays them in the same order.
        with self._lock:
            self._draws[key] += 1
            return f"{key}-{self._draws[key]}"

    def get(self, key: str) -> tuple[Response, float] | None:
        with store() as db:
            row = db.execute("SELECT response, seconds FROM calls WHERE key = ?", [key]).fetchone()
        return (response_from_dict(json.loads(row[0])), row[1]) if row else None

    def forget(self, identity: str, request: Request) -> None:
        """Drop the call, with all its samples."""
        with store() as db:
            db.execute("DELETE FROM calls WHERE key GLOB ?", [f"{digest([identity, request_to_dict(request)])}*"])

    def put(self, key: str, response: Response, seconds: float) -> None:
        with store() as db:
            db.execute("REPLACE INTO calls VALUES (?, ?, ?)", [key, json.dumps(response_to_dict(response)), seconds])
