"""Every value that travels in DSPy's context, which worker threads inherit."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import dspy

if TYPE_CHECKING:
    from sourcewise.lm.allowance import Allowance
    from sourcewise.lm.forms import Form
    from sourcewise.lm.metering import Meter
    from sourcewise.lm.resuming import Run
    from sourcewise.lm.streaming import Relay

Value = TypeVar("Value")


@dataclass(frozen=True)
class Key(Generic[Value]):
    name: str
    default: Value

    def get(self) -> Value:
        value: Value = dspy.settings.get(self.name, self.default)
        return value

    def set_to(self, value: Value) -> AbstractContextManager[None]:
        """The key has this value inside the `with` block."""
        block: AbstractContextManager[None] = dspy.context(**{self.name: value})
        return block


ALLOWANCES: "Key[tuple[Allowance, ...]]" = Key("sourcewise_allowances", ())
"""The optimizers' allowances that a call is charged to."""
BYPASS_CACHE = Key[bool]("sourcewise_bypass_cache", False)
"""Whether stages ask the model again, even for a reply that is cached."""
CONTEXT_WINDOW = Key[int | None]("context_window", None)
"""The window of a user's own `dspy.LM`, as set with `dspy.configure`."""
FORM: "Key[Form | None]" = Key("sourcewise_form", None)
"""The form of the reply that is being asked for."""
GLOSSARY = Key[str]("sourcewise_glossary", "")
"""The user's own definitions, which every prompt shows after the source."""
HALTING = Key[bool]("sourcewise_halting", False)
"""Whether a fatal error has to pass one of DSPy's optimizers."""
IS_IN_USE = Key[bool]("sourcewise_is_in_use", False)
"""Whether a person waits for the answer, which nothing scores. A question may then see its own demonstration."""
IS_JUDGING = Key[bool]("sourcewise_is_judging", False)
"""Whether an optimizer is choosing between candidates, so that an outage must not count as a wrong answer."""
IS_REPEATABLE = Key[bool]("sourcewise_is_repeatable", False)
"""Whether prompts must be the same on any day, as when a program is scored or compiled."""
METERS: "Key[tuple[Meter, ...]]" = Key("sourcewise_meters", ())
ONLY_EXECUTES = Key[bool]("sourcewise_only_executes", False)
"""Whether PEARL's answer must be its plan's own outputs, for an optimizer that judges the plan."""
ONLY_LOOKS_UP = Key[bool]("sourcewise_only_looks_up", False)
"""Whether ReadAgent stops once it has opened its pages, for an optimizer that scores only those."""
QUESTION = Key[str | None]("sourcewise_question", None)
"""The user's question, so that no stage is shown that question's own label."""
READS_WHOLE = Key[bool]("sourcewise_reads_whole", False)
"""Whether a source that does not fit the window would be cut, for want of another way to read it."""
RELAY: "Key[Relay | None]" = Key("sourcewise_relay", None)
"""Where a backend sends the reply as it is written."""
RUN: "Key[Run | None]" = Key("sourcewise_run", None)
"""The run that a call belongs to."""
STAND_IN = Key[Callable[[Any], Any] | None]("sourcewise_stand_in", None)
"""In a dry run, what to ask in place of a model that a stage has of its own."""
STEP_LISTENER = Key[Callable[[str], None] | None]("sourcewise_step_listener", None)
"""Told of a plan, and of each step as it finishes."""
STREAMED_ANSWER = Key[list[str] | None]("sourcewise_streamed_answer", None)
"""What has been streamed as the program's answer. None where a stage's answer is not the final one."""
THREADS = Key[int | None]("sourcewise_threads", None)
WRONG_PLANS = Key[Sequence[str]]("sourcewise_wrong_plans", ())
"""Plans that were run for this question, and gave a wrong answer."""
