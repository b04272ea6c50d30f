"""Keeping the server's reading of a long prompt on disk, so that the next command need not read that text again."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sourcewise.core.files import digest, replacing
from sourcewise.core.source import GAP

OPENING_CHARACTERS = 3000
"""Prompts that begin with this many characters alike are taken to be on one text. Shorter ones are quick to read."""
MOST_BYTES_KEPT = 4 << 30
MOST_CALLS_SINCE = 3
"""After more than this many other calls, the server may no longer hold the long prompt."""


class KeptPrompts:
    """Restores a saved prompt before a call on the same text, and saves one when the server stops.

    Only a command's last long prompt is saved: it takes 200 kB a token. Any failure just means reading again.
    """

    def __init__(self, post: Callable[[str, dict[str, Any]], Any], folder: Path, model_key: str) -> None:
        self._post = post
        self._folder = folder
        self._model_key = model_key
        self._seen: set[Path] = set()
        self._last: Path | None = None
        self._last_messages: list[dict[str, str]] = []
        self._calls_since = 0
        self._restored: Path | None = None
        self._is_busy = False  # after Ctrl-C, saving would wait for the abandoned call

    def before_call(self, messages: list[dict[str, str]]) -> None:
        """Note a call, and restore its text if that was saved. With no messages, nothing of the call is kept."""
        self._is_busy = True
        self._calls_since += 1
        opening = messages[0]["content"][:OPENING_CHARACTERS] if messages else ""
        # Passages with gaps between them were picked for one question, and will not be wanted again.
        if len(opening) < OPENING_CHARACTERS or GAP in opening:
            return
        file = self._folder / f"{digest([self._model_key, opening])}.prompt"
        self._last = file
        self._last_messages = messages
        self._calls_since = 0
        if file not in self._seen and file.exists():
            with suppress(OSError):
                self._post("/slots/0?action=restore", {"filename": file.name})
                self._restored = file
                file.touch()
        self._seen.add(file)

    def after_call(self, tokens_sent: int, tokens_cached: int) -> None:
        """Note that the call has ended. A restored prompt that was mostly read again is out of date."""
        self._is_busy = False
        if not self._calls_since and self._last == self._restored and tokens_cached < tokens_sent / 2:
            self._restored = None

    def save(self) -> None:
        """Save the last long prompt, unless its file is up to date or the server no longer holds it."""
        if not self._last or self._last == self._restored or self._is_busy or self._calls_since > MOST_CALLS_SINCE:
            return
        with suppress(OSError):
            if self._calls_since:  # only the prompt in use can be saved, so this one is called back from memory
                self._post("/v1/chat/completions", {"messages": self._last_messages, "max_tokens": 1})
            with replacing(self._last) as scratch:
                self._post("/slots/0?action=save", {"filename": scratch.name})
            self._drop_the_oldest()

    def _drop_the_oldest(self) -> None:
        bytes_left = MOST_BYTES_KEPT
        for file in sorted(self._folder.iterdir(), key=lambda file: file.stat().st_mtime, reverse=True):
            size = file.stat().st_size
            if size > bytes_left:
                file.unlink()
            else:
                bytes_left -= size
