"""The engine's process, which serves a user's commands until it has been idle for a while.

A step of OpenVINO holds the interpreter's lock, so threads would gain nothing. One loop takes all the requests that
have come, steps each model that has work, and sends what is new.
"""

import faulthandler
import os
import secrets
import selectors
import shutil
import socket
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from sourcewise.local.address import KEY_LENGTH, Place
from sourcewise.local.loaded import LoadedModel, LoadedModels
from sourcewise.local.protocol import (
    Accepted,
    Chat,
    Count,
    Counted,
    Description,
    Failure,
    Message,
    ModelRequest,
    Progress,
    decode,
)

if TYPE_CHECKING:
    from sourcewise.local.pipeline import Reply

SECONDS_BETWEEN_CHECKS = 1
SECONDS_BETWEEN_SIGNS_OF_LIFE = 30
SECONDS_TO_SEND = 5
"""A command that was suspended must not hold up the others. It asks again when it goes on."""
SECONDS_TO_TAKE_THE_LOCK = 5
BYTES_AT_ONCE = 1 << 20


@dataclass(eq=False)
class Caller:
    """A connection, and how far its request has come."""

    connection: socket.socket
    received: bytearray = field(default_factory=bytearray)
    model: LoadedModel | None = None
    reply: "Reply | None" = None
    streams: bool = False
    last_told: float = field(default_factory=time.monotonic)


class Daemon:
    """Serves one home's commands."""

    def __init__(self, place: Place, home: Path, version: str, idle_seconds: float) -> None:
        self._place = place
        self._home = home
        self._models = LoadedModels(idle_seconds)
        self._idle_seconds = idle_seconds
        self._last_used = time.monotonic()
        self._callers: list[Caller] = []
        self._listener, address = place.listen(version)
        self._listener.setblocking(False)
        self._key = address.key.encode()
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)

    def serve(self) -> None:
        """Serve until no command wants this engine any more."""
        while self._is_wanted():
            self._take_requests()
            for model in self._models:
                model.runtime.step()
            for caller in list(self._callers):
                self._report(caller)
            self._models.unload_idle()

    def _is_wanted(self) -> bool:
        if any(model.requests for model in self._models):
            return True
        is_idle = time.monotonic() - self._last_used > self._idle_seconds
        return not is_idle and self._place.is_announced and self._home.exists()

    def _take_requests(self) -> None:
        """Take all that has come. If no model has work, wait a little for it."""
        has_work = any(model.runtime.unfinished for model in self._models)
        ready = self._selector.select(0 if has_work else SECONDS_BETWEEN_CHECKS)
        while ready:
            for event, _ in ready:
                if event.fileobj is self._listener:
                    self._accept()
                else:
                    self._receive(event.data)
            ready = self._selector.select(0)

    def _accept(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            connection, _ = self._listener.accept()
            connection.settimeout(SECONDS_TO_SEND)
            caller = Caller(connection)
            self._callers.append(caller)
            self._selector.register(connection, selectors.EVENT_READ, caller)

    def _receive(self, caller: Caller) -> None:
        try:
            data = caller.connection.recv(BYTES_AT_ONCE)
        except OSError:
            data = b""
        caller.received += data
        key = caller.received[:KEY_LENGTH]
        if not data or caller.model or (len(key) == KEY_LENGTH and not secrets.compare_digest(key, self._key)):
            self._drop(caller)
        elif len(key) == KEY_LENGTH and data.endswith(b"\n"):
            try:
                answer = self._answer(caller, decode(bytes(caller.received[KEY_LENGTH:])))
            except Exception as error:
                answer = Failure.of(error)
            if answer:
                self._send(caller, answer)

    def _answer(self, caller: Caller, request: Message) -> Message | None:
        """Return the answer to a request, or None if a model has begun to work on it or its caller has left."""
        if not isinstance(request, ModelRequest):
            return Description(pid=os.getpid(), models=self._models.states())
        if not self._send(caller, Accepted()):
            return None
        caller.model = self._models.acquire(request.setup, request.caller)
        runtime = caller.model.runtime
        if isinstance(request, Count):
            return Counted(tokens=runtime.count_tokens(request.text))
        if isinstance(request, Chat):
            caller.reply = runtime.begin(request)
            caller.streams = request.streams
            return None
        return runtime.describe()

    def _report(self, caller: Caller) -> None:
        """Send what is new of a reply."""
        reply = caller.reply
        if reply is None:
            return
        if reply.generation.is_done:
            caller.reply = None
            error = reply.generation.error
            if self._send(caller, Failure.of(error) if error else reply.completion()):
                self._drop(caller)  # or a suspended command would keep the model loaded
        elif caller.streams or time.monotonic() - caller.last_told > SECONDS_BETWEEN_SIGNS_OF_LIFE:
            self._send(caller, Progress(text=reply.text_so_far()))

    def _send(self, caller: Caller, message: Message) -> bool:
        """Return whether the message was sent. If not, its caller is dropped."""
        caller.last_told = time.monotonic()
        try:
            caller.connection.sendall(message.encode())
        except OSError:
            self._drop(caller)
            return False
        return True

    def _drop(self, caller: Caller) -> None:
        """Close a connection, and cancel its request."""
        self._callers.remove(caller)
        self._selector.unregister(caller.connection)
        caller.connection.close()
        if caller.reply:
            caller.reply.generation.is_abandoned = True
        if caller.model:
            caller.model.release()
            self._last_used = time.monotonic()


def main(folder: str, home: str, version: str, idle_seconds: str) -> None:
    """Be the engine of a home, unless it has one."""
    faulthandler.enable()
    place = Place(Path(folder))
    with place.running.acquire(SECONDS_TO_TAKE_THE_LOCK):
        Daemon(place, Path(home), version, float(idle_seconds)).serve()
        if Path(home).exists():
            place.clear()
        else:
            shutil.rmtree(place.folder, ignore_errors=True)
        os._exit(0)  # the lock is then held until the models' memory is free


if __name__ == "__main__":
    main(*sys.argv[1:])
