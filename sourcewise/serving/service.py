"""A program with its sources and its model, which the page and the MCP server both ask."""

import asyncio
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
        """Ask on another thread. Yield each step as it comes, and last the answer."""
        steps: asyncio.Queue[str | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def on_step(step: str) -> None:
            loop.call_soon_threadsafe(steps.put_nowait, step)

        answering = asyncio.create_task(asyncio.to_thread(self._ask, question, history, choices, on_step))
        answering.add_done_callback(lambda _: steps.put_nowait(None))
        try:
            step = await steps.get()
            while step is not None:
                yield step
                step = await steps.get()
            yield await answering
        finally:
            answering.cancel()  # if the caller has left, a question that still waits for a thread is never asked

    def _ask(
        self, question: str, history: History, choices: Sequence[str] | None, on_step: Callable[[str], None]
    ) -> Answer:
        with dspy.context(callbacks=[*dspy.settings.callbacks, _StageAnnouncer()]):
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


class _StageAnnouncer(BaseCallback):
    """Announces each stage as it starts, so that a program with no plan shows its progress too."""

    def on_module_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        if isinstance(instance, Stage):
            announce(" ".join(spelled_words(instance.name)).capitalize().replace(" sql", " SQL"))
