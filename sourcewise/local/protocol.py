"""What commands and the engine's process say to each other: a line of JSON for each message.

A connection carries one request. Closing it cancels that request.
"""

import json
import os
from pathlib import Path
from typing import Any, Self

import pydantic

from sourcewise.core.errors import InputError, SourcewiseError
from sourcewise.local.errors import (
    OutOfMemoryError,
    PromptTooLongError,
    RequestRefusedError,
    UnavailableError,
    last_line,
)
from sourcewise.local.lora import Lora

_ERRORS = (InputError, OutOfMemoryError, PromptTooLongError, RequestRefusedError, UnavailableError)


class Setup(pydantic.BaseModel, frozen=True):
    """A model, and how it is loaded."""

    engine: str
    weights: Path
    version: str
    """Changes whenever the weights are written."""
    window: int
    """The most that is wanted. The model's own may be smaller."""
    lora: Lora | None = None

    @property
    def key(self) -> tuple[str, str, int, str]:
        """What setups that can share one loaded model have in common, wherever their adapters' files lie."""
        return (self.engine, self.version, self.window, self.lora.name if self.lora else "")


class Message(pydantic.BaseModel):
    """A request or a reply."""

    def encode(self) -> bytes:
        """Return the line that is sent."""
        return json.dumps([type(self).__name__, self.model_dump()], default=os.fspath).encode() + b"\n"


class ModelRequest(Message):
    """A request that needs a model. That stays loaded until the connection closes."""

    setup: Setup
    caller: int = pydantic.Field(default_factory=os.getpid)


class Load(ModelRequest):
    """Asks for `Loaded`."""


class Count(ModelRequest):
    """Asks for `Counted`."""

    text: str


class Chat(ModelRequest):
    """Asks OpenVINO for a `Completion`, which `Progress` may come before."""

    messages: list[dict[str, str]]
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    seed: int | None = None
    stop: list[str] = []
    grammar: str | None = None
    json_schema: dict[str, Any] | None = None
    wants_log_probabilities: bool = False
    streams: bool = False


class Describe(Message):
    """Asks for `Description`."""


class Accepted(Message):
    """The first reply to a request for a model. An engine that ends before this did not end because of it."""


class Loaded(Message):
    """A model's window and, on llama.cpp, where its server speaks OpenAI's API."""

    window: int
    url: str = ""
    key: str = ""


class Counted(Message):
    """The number of tokens in a text."""

    tokens: int


class Progress(Message):
    """The reply so far."""

    text: str


class Completion(Message):
    """A model's reply."""

    text: str
    is_cut: bool
    prompt_tokens: int
    cached_tokens: int
    written_tokens: int
    log_probabilities: list[tuple[str, float]] | None
    seconds: float


class ModelState(pydantic.BaseModel):
    """A loaded model, and what it is doing."""

    setup: Setup
    requests: int
    seconds_left: int
    """Until it is unloaded, if nothing asks for it."""


class Description(Message):
    """The engine's process, and its models."""

    pid: int
    models: list[ModelState]


class Failure(Message):
    """The answer to any request that failed."""

    kind: str
    reason: str

    @classmethod
    def of(cls, error: Exception) -> Self:
        """Return the message for an error."""
        if type(error) in _ERRORS:
            return cls(kind=type(error).__name__, reason=str(error))
        reason = f"The embedded engine could not take the request ({type(error).__name__}: {last_line(error)})."
        return cls(kind=RequestRefusedError.__name__, reason=reason)

    def as_error(self) -> SourcewiseError:
        """Return the error that the engine met."""
        kinds = {error.__name__: error for error in _ERRORS}
        return kinds[self.kind](self.reason)


_MESSAGES = (Load, Count, Chat, Describe, Accepted, Loaded, Counted, Progress, Completion, Description, Failure)
_BY_NAME: dict[str, type[Message]] = {message.__name__: message for message in _MESSAGES}


def decode(line: bytes) -> Message:
    """Return the message in a line."""
    try:
        name, fields = json.loads(line)
        return _BY_NAME[name].model_validate(fields)
    except (ValueError, KeyError) as error:
        raise UnavailableError("Sourcewise was upgraded while this command ran. Start it again.") from error
