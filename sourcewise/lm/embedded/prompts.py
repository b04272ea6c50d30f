"""Keeping the server's reading of a long prompt on disk, so that the next command need not read that text again."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from sourcewise.core.files import digest, replacing

OPENING_CHARACTERS = 3000
"""Prompts that begin with this many characters alike are taken to be on one text. Shorter ones are quick to read."""
MOST_BYTES_KEPT = 4 << 30


class _Server(Protocol):
    def request(self, path: str, body: dict[str, Any] | None = None) -> Any: ...


class KeptPrompts:
    """Only a command's last prompt is saved: one takes about 200 kB a token. Any failure just means reading again."""

    def __init__(self, server: _Server, folder: Path, model: str) -> None:
        self._server, self._folder, self._model = server, folder, model
        self._seen: set[Path] = set()
        self._last: Path | None = None
        self._restored: Path | None = None
        self._is_busy = False  # after Ctrl-C, saving would wait for the abandoned call

    def before(self, prompt: str) -> None:
        self._last, self._is_busy = None, True
        if len(prompt) < OPENING_CHARACTERS:
            return
        self._last = file = self._folder / f"{digest([self._model, prompt[:OPENING_CHARACTERS]])}.prompt"
        if file not in self._seen and file.exists():
            with suppress(OSError):
                self._server.request("/slots/0?action=restore", {"filename": file.name})
                self._restored = file
                file.touch()
        self._seen.add(file)

    def after(self, tokens_sent: int, tokens_cached: int) -> None:
        """A restored prompt that was mostly read again is out of date."""
        self._is_busy = False
        if self._last == self._restored and tokens_cached < tokens_sent / 2:
            self._restored = None

    def save(self) -> None:
        if self._last is None or self._is_busy or self._last == self._restored:
            return
        with suppress(OSError):
            with replacing(self._last) as scratch:
                self._server.request("/slots/0?action=save", {"filename": scratch.name})
            kept = 0
            for file in sorted(self._folder.iterdir(), key=lambda each: -each.stat().st_mtime):
                kept += file.stat().st_size
                if kept > MOST_BYTES_KEPT:
                    file.unlink()
