"""A program with its sources and its model, which the page and the MCP server both ask."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dspy
from dspy.utils.callback import BaseCallback

from sourcewise.ask import ask
from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.core.text import spelled_words
from sourcewise.lm.metering import announce
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import Program
from sourcewise.programs.history import History


@dataclass(frozen=True)
class Service:
    """What was chosen at start-up, and no request can change."""

    sources: Sequence[Source]
    program: Program
    model: dspy.BaseLM
    threads: int
    escalate: dspy.BaseLM | None = None
    """A stronger model, for the questions that `model` doubts."""

    async def steps_and_answer(
        self, question: str, history: History = None, choices: Sequence[str] | None = None
    ) -> AsyncIterator[str | Answer]:
        """Ask on another thread. Yield each step as it comes, and last the answer.

        If the caller leaves, the question ends with the model calls that are under way.
        """
        steps: asyncio.Queue[str | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def on_step(step: str) -> None:
            loop.call_soon_threadsafe(steps.put_nowait, step)

        watcher = _StageWatcher()
        answering = asyncio.create_task(asyncio.to_thread(self._ask, question, history, choices, on_step, watcher))
        answering.add_done_callback(lambda _: steps.put_nowait(None))
        try:
            step = await steps.get()
            while step is not None:
                yield step
                step = await steps.get()
            yield await answering
        finally:
            watcher.caller_left.set()
            answering.cancel()  # a question that still waits for a thread is never asked

    def _ask(
        self,
        question: str,
        history: History,
        choices: Sequence[str] | None,
        on_step: Callable[[str], None],
        watcher: BaseCallback,
    ) -> Answer:
        with dspy.context(callbacks=[*dspy.settings.callbacks, watcher]):
            return ask(
                self.sources,
                question,
                choices=choices,
                history=history,
                program=self.program,
                model=self.model,
                escalate=self.escalate,
                threads=self.threads,
                on_step=on_step,
            )


class _Abandoned(BaseException):
    """Ends a question that nobody waits for. DSPy would swallow an `Exception` that a callback raises."""


class _StageWatcher(BaseCallback):
    """Announces each stage as it starts, so that any program shows progress. None starts once the caller has left."""

    def __init__(self) -> None:
        self.caller_left = threading.Event()

    def on_module_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        if self.caller_left.is_set():
            raise _Abandoned
        if isinstance(instance, Stage):
            announce(" ".join(spelled_words(instance.name)).capitalize().replace(" sql", " SQL"))
