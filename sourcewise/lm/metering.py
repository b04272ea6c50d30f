"""Recording what calls cost and what each stage did.

Meters travel in DSPy's context, which its worker threads inherit, so no count is lost to a thread.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from dspy.lm15 import Response

from sourcewise.core.certainty import Certainty
from sourcewise.core.usage import Usage
from sourcewise.lm.backends.catalogue import Price
from sourcewise.lm.context import LISTENERS, METERS


@dataclass
class Exchange:
    """What a stage last sent to a model, and what came back. The adapter fills it in as the call goes on."""

    model: str = ""
    messages: list[dict[str, str]] = field(default_factory=list, repr=False)
    """The `role` and `content` of each turn, the system's first."""
    source: str = field(default="", repr=False)
    """The source's text, with which the first message starts."""
    reply: str = ""
    """The reply as it was written, even if it could not be used."""
    certainty: Certainty = field(default_factory=Certainty)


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
    place: str = ""
    """The stage's name in a compiled file."""
    exchange: Exchange = field(default_factory=Exchange)

    @property
    def messages(self) -> list[dict[str, str]]:
        """The prompt, as it was sent."""
        return self.exchange.messages

    @property
    def reply(self) -> str:
        """The reply, as it was written."""
        return self.exchange.reply

    @property
    def log_probability(self) -> float | None:
        """The sum over the tokens of the main output, if the model gives them."""
        return self.exchange.certainty.log_probability


@dataclass
class Meter:
    """What was spent, done and warned of inside one `metered` block."""

    usage: Usage = field(default_factory=Usage)
    stages: list[StageCall] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    holds_warnings: bool = False
    """Whether outer meters are not told of its warnings, which are about an answer that may be set aside."""

    @property
    def certainty(self) -> Certainty:
        """How sure the model was in the last call that succeeded."""
        for call in reversed(self.stages):
            if call.error is None:
                return call.exchange.certainty
        return Certainty()

    @property
    def joint_certainty(self) -> Certainty:
        """How sure the model was of a result that rests on every call."""
        return Certainty.of_all(call.exchange.certainty for call in self.stages)

    def add_outputs_to(self, answer: Any) -> None:
        """Give the answer the last value of each output that a user has added to a stage, unless it has its own."""
        outputs = {}
        for call in self.stages:
            for name in call.added:
                outputs[name] = call.outputs[name]
        for name, value in outputs.items():
            if name not in answer:
                answer[name] = value


_usage_lock = threading.Lock()


@contextmanager
def metered(*, holds_warnings: bool = False) -> Iterator[Meter]:
    """Record everything inside the block. Meters nest: the outer ones see it too."""
    meter = Meter(holds_warnings=holds_warnings)
    with METERS.set_to((*METERS.get(), meter)):
        yield meter


def record_call(response: Response, seconds: float, price: Price | None, *, replayed: bool = False) -> None:
    """Add one reply's tokens, time and cost to every meter. It is `replayed` if it came from the cache."""
    read, cached, written = _tokens_of(response)
    cost = None
    if price:
        cost = price.of(read, cached, written)
    usage = Usage(1, read, cached, written, seconds, int(replayed), cost)
    with _usage_lock:
        for meter in METERS.get():
            meter.usage += usage


def _tokens_of(response: Response) -> tuple[int, int, int]:
    """Return how many tokens were read, taken from the server's cache, and written."""
    usage = response.usage
    read = usage.input_tokens or 0
    written = usage.output_tokens or 0
    if usage.total_tokens and not read and not written:
        # DSPy withholds the two counts where the total also holds a model's hidden thinking.
        provider_data = response.provider_data or {}
        reported = provider_data.get("usage") or {}
        read = reported.get("prompt_tokens") or usage.total_tokens
        written = max(usage.total_tokens - read, 0)
    return read, usage.cache_read_tokens or 0, written


def record_stage(call: StageCall) -> None:
    """Add one use of a stage to every meter."""
    for meter in METERS.get():
        meter.stages.append(call)


def warn(message: str) -> None:
    """Attach a warning to the answer being worked on."""
    for meter in reversed(METERS.get()):
        if message not in meter.warnings:
            meter.warnings.append(message)
        if meter.holds_warnings:
            return


def announcing_to(on_step: Callable[[str], None] | None) -> AbstractContextManager[None]:
    """Tell `on_step`, or nobody, of each step that is announced inside the `with` block."""
    return LISTENERS.update(on_step=on_step)


def announce(step: str) -> str:
    """Tell whoever listens of a step, and return it."""
    listener = LISTENERS.get().on_step
    if listener:
        listener(step)
    return step
