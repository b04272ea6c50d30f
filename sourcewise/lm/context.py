"""Every value that travels in DSPy's context, which worker threads inherit."""

import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeVar

import dspy

if TYPE_CHECKING:
    from sourcewise.lm.call_limit import CallLimit
    from sourcewise.lm.metering import Meter
    from sourcewise.lm.resuming import Run
    from sourcewise.lm.streaming import StreamForwarder

Value = TypeVar("Value")
ProfileSetting = Literal["auto", "small", "capable"]


@dataclass(frozen=True)
class Key(Generic[Value]):
    """A typed entry in `dspy.settings`."""

    name: str
    default: Value

    def get(self) -> Value:
        """Return the value that is in force."""
        value: Value = dspy.settings.get(self.name, self.default)
        return value

    def set_to(self, value: Value) -> AbstractContextManager[None]:
        """Give the key this value inside the `with` block."""
        block: AbstractContextManager[None] = dspy.context(**{self.name: value})
        return block

    def update(self, **fields: Any) -> AbstractContextManager[None]:
        """Change these fields of the key's record inside the `with` block."""
        record: Any = self.get()
        return self.set_to(replace(record, **fields))


@dataclass(frozen=True)
class CurrentQuestion:
    """The user's question, for whose answer stages are being called."""

    text: str | None = None
    is_scored: bool = True
    """Whether its answer will be judged. No stage is then shown a demonstration that came from this question."""
    first_model: dspy.BaseLM | None = None
    """The model that doubted its answer, while a stronger one is asked. That one is sent no other question's text."""
    withheld: tuple[str, ...] = ()
    """Secrets that an earlier answer gave, for which stages are sent stand-ins."""


@dataclass(frozen=True)
class StageSettings:
    """The settings of a program that every stage follows."""

    glossary: str = ""
    """The user's own definitions, which every prompt shows after the source."""
    profile: ProfileSetting = "auto"
    samples: int | None = None
    """How many further samples are drawn in doubt, if the user has said."""


class Tutor(Protocol):
    """Stands between the stages and their model, while calls to learn from are collected."""

    trains: bool
    """Whether the stages will have an adapter, and so do without the help that one replaces."""

    def reply(self, stage: Any, inputs: dict[str, Any]) -> dspy.Prediction:
        """Return the outputs of one call."""


@dataclass(frozen=True)
class Experiment:
    """What kind of measured work is under way. Outside of any, every field is false or None."""

    is_scored: bool = False
    """Whether a program is being scored or compiled, so that prompts must be the same on any day."""
    scope: str = ""
    """Names this piece of scored work. Its questions may share what they have read with each other, and no others."""
    is_judging: bool = False
    """Whether an optimizer is choosing between candidates, so that an outage must not count as a wrong answer."""
    is_optimizing: bool = False
    """Whether a fatal error has to pass one of DSPy's optimizers, which catch every `Exception`."""
    tutor: Tutor | None = None


@dataclass(frozen=True)
class Listeners:
    """Who is told of an answer while it is being made."""

    on_step: Callable[[str], None] | None = None
    streamed_answer: list[str] | None = None
    """What has been streamed as the program's answer. None where a stage's answer is not the final one."""
    forwarder: "StreamForwarder | None" = None
    """Where a backend sends the reply to the current call, as it is written."""


@dataclass(frozen=True)
class CallOptions:
    """How calls are sent."""

    threads: int | None = None
    """The most calls to one model at once, if the user has said."""
    bypass_cache: bool = False
    """Whether the model is asked again, even for a reply that is cached."""
    reads_whole: bool = False
    """Whether a window that is only assumed is left for the server to judge, so that no source is cut to it."""
    sample: int = 0
    """Which further sample stages draw. At 0 they give their usual reply."""
    wants_log_probabilities: bool = False
    """Whether the server is asked for them. They are no part of a call's key in the cache."""
    stronger_model: dspy.BaseLM | None = None
    """Where a program sends a question if it doubts its own answer."""


CALL_LIMITS: "Key[tuple[CallLimit, ...]]" = Key("sourcewise_call_limits", ())
"""The optimizers' limits that a call counts against."""
CALL_OPTIONS = Key("sourcewise_call_options", CallOptions())
CONTEXT_WINDOW = Key[int | None]("context_window", None)
"""The window of a user's own `dspy.LM`, as set with `dspy.configure`."""
EXPERIMENT = Key("sourcewise_experiment", Experiment())
LISTENERS = Key("sourcewise_listeners", Listeners())
METERS: "Key[tuple[Meter, ...]]" = Key("sourcewise_meters", ())
"""The meters that record a call."""
QUESTION = Key("sourcewise_question", CurrentQuestion())
RUN: "Key[Run | None]" = Key("sourcewise_run", None)
"""The run that a call belongs to."""
STAGE_SETTINGS = Key("sourcewise_stage_settings", StageSettings())
STAND_IN = Key[Callable[[Any], Any] | None]("sourcewise_stand_in", None)
"""In a dry run, what to ask in place of a model that a stage has of its own."""


def scoring() -> AbstractContextManager[None]:
    """Mark the `with` block as work that is scored: prompts hold no date, and no question sees its own label."""
    return EXPERIMENT.update(is_scored=True, scope=uuid.uuid4().hex)


def sampling(number: int) -> AbstractContextManager[None]:
    """Have stages draw their sample of this number, from 1, inside the `with` block. A number always gives the same."""
    return CALL_OPTIONS.update(sample=number)


def is_scoring() -> bool:
    """Return whether a program is being scored or compiled."""
    return EXPERIMENT.get().is_scored


def is_dry_run() -> bool:
    """Return whether replies are made up, in order to estimate a command's cost."""
    return STAND_IN.get() is not None
