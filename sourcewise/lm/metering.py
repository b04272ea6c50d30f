"""Recording what calls cost and what each stage did.

Meters travel in DSPy's context, which its worker threads inherit, so no count is lost to a thread.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from dspy.lm15 import Response

from sourcewise.core.usage import Usage
from sourcewise.lm.context import LISTENERS, METERS
from sourcewise.lm.prices import Price

SECONDS = "engine_seconds"
"""Where a response's `provider_data` says how long it took."""


@dataclass(frozen=True)
class StageCall:
    """One use of a stage: a span of a trace."""

    name: str
    inputs: dict[str, Any]
    outputs: dict[str, Any]
    error: str | None
    usage: Usage
    start_ns: int
    end_ns: int
    added: tuple[str, ...] = ()
    """The outputs that the program does not rely on: reasoning, and the user's own."""


@dataclass
class Meter:
    usage: Usage = field(default_factory=Usage)
    stages: list[StageCall] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


_adding = threading.Lock()


@contextmanager
def metered() -> Iterator[Meter]:
    """Record everything inside the block. Meters nest: the outer ones see it too."""
    meter = Meter()
    with METERS.set_to((*METERS.get(), meter)):
        yield meter


def record_call(response: Response, seconds: float, price: Price | None, *, replayed: bool = False) -> None:
    tokens = _tokens_of(response)
    usage = Usage(1, *tokens, seconds, int(replayed), price.of(*tokens) if price else None)
    with _adding:
        for meter in METERS.get():
            meter.usage += usage


def _tokens_of(response: Response) -> tuple[int, int, int]:
    """Read, cached and written. DSPy withholds the counts where a total also holds a model's hidden thinking."""
    said = response.usage
    read, written = said.input_tokens or 0, said.output_tokens or 0
    if said.total_tokens and not read + written:
        read = ((response.provider_data or {}).get("usage") or {}).get("prompt_tokens") or said.total_tokens
        written = max(said.total_tokens - read, 0)
    return read, said.cache_read_tokens or 0, written


def record_stage(call: StageCall) -> None:
    for meter in METERS.get():
        meter.stages.append(call)


def warn(message: str) -> None:
    """Attach a warning to the answer being worked on."""
    for meter in METERS.get():
        if message not in meter.warnings:
            meter.warnings.append(message)


def announcing_to(on_step: Callable[[str], None] | None) -> AbstractContextManager[None]:
    """Tell `on_step`, or nobody, of each step that is announced inside the `with` block."""
    return LISTENERS.update(on_step=on_step)


def announce(step: str) -> str:
    """Tell whoever listens of a step, and return it."""
    listener = LISTENERS.get().on_step
    if listener:
        listener(step)
    return step
