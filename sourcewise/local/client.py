"""Calling the engine's process, which is started if need be. Nothing here loads an engine's libraries."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, TypeVar

from filelock import Timeout

from sourcewise.core.home import PRIVATE_FOLDER, home
from sourcewise.local import launching
from sourcewise.local.address import Address, Place
from sourcewise.local.errors import UnavailableError
from sourcewise.local.files import read_limits, read_tokenizer
from sourcewise.local.protocol import (
    Accepted,
    Chat,
    Completion,
    Count,
    Counted,
    Describe,
    Description,
    Failure,
    Load,
    Loaded,
    Message,
    Progress,
    Setup,
    decode,
)

Reply = TypeVar("Reply", bound=Message)
OnText = Callable[[str], None]

MOST_TRIES = 20
SECONDS_BETWEEN_TRIES = 0.05
"""An engine may end, because it is idle or replaced, before it has seen a request that was on its way."""
LONGEST_SILENCE_SECONDS = 900
"""The engine gives signs of life between its steps, but none while it loads a model."""
_FROZEN = "The embedded engine does not answer. Run `sourcewise engine stop`, and try again."


class _EngineLostError(Exception):
    """The engine ended before it had answered."""

    def __init__(self, *, had_accepted: bool) -> None:
        self.had_accepted = had_accepted


class RemoteModel:
    """A model in the engine's process.

    A step of OpenVINO keeps that process from answering for seconds, so what a model's folder tells is read here.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @cached_property
    def window(self) -> int:
        """How many tokens it takes."""
        if self.setup.weights.is_dir():
            return min(self.setup.window, read_limits(self.setup.weights).window)
        with self.loaded() as loaded:
            return loaded.window

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in a text."""
        if self.setup.weights.is_dir():
            return len(self._tokenizer.encode_batch_fast([text], add_special_tokens=False)[0])
        with _answer(Count(setup=self.setup, text=text), Counted) as counted:
            return counted.tokens

    def complete(self, chat: Chat, on_text: OnText | None = None) -> Completion:
        """Return OpenVINO's reply. `on_text` is given the reply so far, as it grows."""
        with _answer(chat, Completion, on_text) as completion:
            return completion

    @contextmanager
    def loaded(self) -> Iterator[Loaded]:
        """Keep the model loaded until the block ends."""
        with _answer(Load(setup=self.setup), Loaded) as loaded:
            yield loaded

    @cached_property
    def _tokenizer(self) -> Any:
        return read_tokenizer(self.setup.weights)


def describe_engine() -> Description | None:
    """Return what this home's engine is doing, or None if none runs. It is neither started nor kept alive."""
    place = Place.of(home())
    address = place.address()
    if address is None:
        return None
    connection = place.connect(address, LONGEST_SILENCE_SECONDS)
    if connection is None:
        return None
    with connection, suppress(_EngineLostError):
        return _exchange(connection, address.key.encode() + Describe().encode(), Description, None)
    return None


@contextmanager
def _answer(request: Message, expected: type[Reply], on_text: OnText | None = None) -> Iterator[Reply]:
    """Yield the engine's answer, with the connection still open. If the engine ends, a new one is asked."""
    line = request.encode()
    crashes = 0
    for _ in range(MOST_TRIES):
        connection, address = _connect()
        with _hanging_up(connection):
            try:
                reply = _exchange(connection, address.key.encode() + line, expected, on_text)
            except _EngineLostError as lost:
                crashes += lost.had_accepted
            else:
                yield reply
                return
        if crashes > 1:
            break
        time.sleep(SECONDS_BETWEEN_TRIES)
    raise UnavailableError(
        "The embedded engine ended twice during one request, as happens when memory runs out. "
        f"See {launching.log_file(Place.of(home()))}, or try a smaller model or --context-window."
    )


def _exchange(connection: socket.socket, request: bytes, expected: type[Reply], on_text: OnText | None) -> Reply:
    had_accepted = False
    for reply in map(decode, _reply_lines(connection, request)):
        if isinstance(reply, expected):
            return reply
        if isinstance(reply, Failure):
            raise reply.as_error()
        if isinstance(reply, Accepted):
            had_accepted = True
        if isinstance(reply, Progress) and on_text:
            on_text(reply.text)
    raise _EngineLostError(had_accepted=had_accepted)


def _reply_lines(connection: socket.socket, request: bytes) -> Iterator[bytes]:
    """Send a request, and yield each whole line that comes back until the connection ends."""
    try:
        connection.sendall(request)
        with connection.makefile("rb") as lines:
            yield from (line for line in lines if line.endswith(b"\n"))
    except TimeoutError:
        raise UnavailableError(_FROZEN) from None
    except OSError:
        return


@contextmanager
def _hanging_up(connection: socket.socket) -> Iterator[None]:
    try:
        yield
    finally:
        with suppress(OSError), connection:
            connection.shutdown(socket.SHUT_RDWR)  # closing is not enough while a fork holds a copy


def _connect() -> tuple[socket.socket, Address]:
    """Return a connection to an engine that runs this code. One that runs other code is replaced."""
    place = Place.of(home())
    return _connect_if_current(place) or _start_and_connect(place)


def _connect_if_current(place: Place) -> tuple[socket.socket, Address] | None:
    address = place.address()
    if address is None or address.version != launching.code_version():
        return None
    connection = place.connect(address, LONGEST_SILENCE_SECONDS)
    if connection is None:
        return None
    return connection, address


def _start_and_connect(place: Place) -> tuple[socket.socket, Address]:
    deadline = time.monotonic() + LONGEST_SILENCE_SECONDS
    place.folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
    with suppress(Timeout), place.starting.acquire(LONGEST_SILENCE_SECONDS):
        launching.code_version.cache_clear()  # it may be this process that is out of date
        started = None
        while time.monotonic() < deadline:
            connected = _connect_if_current(place)
            if connected:
                return connected
            if started and started.poll() is not None:
                raise launching.failure_to_start(place)
            if not started and _make_way(place):
                started = launching.start_engine(place)
            time.sleep(launching.SECONDS_BETWEEN_LOOKS)
    raise UnavailableError(_FROZEN)


def _make_way(place: Place) -> bool:
    """Return whether the place is vacant. An engine that cannot serve this code is told to finish its requests."""
    address = place.address()
    if address is None or address.version != launching.code_version():
        place.withdraw()
    return place.clear_if_vacant()
