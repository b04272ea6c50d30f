"""Running many requests through one OpenVINO pipeline at once, with each shared prefix read only once."""

import itertools
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import openvino as ov
import openvino_genai as genai

from sourcewise.core.clock import CLOCK
from sourcewise.lm.errors import CutReplyError, EndpointError, ModelError

BLOCK_TOKENS = 32
"""OpenVINO keeps what it has read in blocks of this many tokens."""
SECONDS_BETWEEN_REPORTS = 0.02
SHARE_LEFT_TO_OTHER_THREADS = 0.01
"""A step holds the interpreter's lock. With no pause after it, other threads need many steps to send a request."""


@dataclass(eq=False)
class Generation:
    """One request, and then its result."""

    prompt: list[int]
    config: Any
    written: list[int] = field(default_factory=list)
    is_cut: bool = False
    cached_tokens: int = 0
    seconds: float = 0.0
    """Its share of the engine's time, so that requests which ran together add up to the time that they took."""
    error: ModelError | None = None
    is_abandoned: bool = False
    done: threading.Event = field(default_factory=threading.Event)
    handle: Any = None

    def __post_init__(self) -> None:
        starts = range(0, len(self.prompt) - BLOCK_TOKENS + 1, BLOCK_TOKENS)
        blocks = (tuple(self.prompt[at : at + BLOCK_TOKENS]) for at in starts)
        self.blocks = list(itertools.accumulate(blocks, lambda before, block: hash((before, block)), initial=0))[1:]
        """A name for each whole block of the prompt, which depends on all that comes before it."""

    @property
    def own_blocks(self) -> int:
        """The most blocks that it takes besides those of `blocks`."""
        return 2 + int(self.config.max_new_tokens) // BLOCK_TOKENS


class Batcher:
    """A thread that steps the pipeline. Callers wait for it, and so stay open to Ctrl-C."""

    def __init__(self, pipeline: Any, blocks: int) -> None:
        self._pipeline, self._capacity = pipeline, blocks
        self._waiting: list[Generation] = []
        self._running: list[Generation] = []
        self._cached: OrderedDict[int, None] = OrderedDict()
        self._ids, self._changed = itertools.count(), threading.Condition()
        self._failure: ModelError | None = None
        self.has_failed = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def run(self, generation: Generation, on_progress: Callable[[list[int]], None] | None = None) -> Generation:
        """`on_progress` is given the tokens so far, in the caller's thread."""
        with self._changed:
            if self._failure:
                raise self._failure
            self._waiting.append(generation)
            self._changed.notify()
        try:
            while not generation.done.wait(SECONDS_BETWEEN_REPORTS if on_progress else None) and on_progress:
                on_progress(list(generation.written))
        finally:
            generation.is_abandoned = True
        if generation.error:
            raise generation.error
        return generation

    def stop(self) -> None:
        """Wait for the step under way: the process would crash if it ended inside one."""
        with self._changed:
            self._failure = self._failure or EndpointError("The embedded model was stopped.")
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        try:
            while self._admit():
                started = time.monotonic()
                self._step()
                time.sleep((time.monotonic() - started) * SHARE_LEFT_TO_OTHER_THREADS)
        except Exception as error:
            self.has_failed = True
            self._failure = EndpointError(f"OpenVINO failed ({_last_line(error)}). Try --engine llama.cpp.")
        with self._changed:
            for generation in (*self._running, *self._waiting):
                generation.error = self._failure
                generation.done.set()
            self._running, self._waiting, self._pipeline = [], [], None

    def _admit(self) -> bool:
        """Start each request that fits the cache, unless another is just now reading the start of its prompt."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._running or self._failure)
            self._waiting = [each for each in self._waiting if not each.is_abandoned]
            for generation in list(self._waiting) if not self._failure else ():
                if self._running and not self._fits(generation):
                    break
                unread = next((block for block in generation.blocks if block not in self._cached), None)
                if all(other.written or unread not in other.blocks for other in self._running):
                    self._waiting.remove(generation)
                    self._start(generation)
            return not self._failure

    def _fits(self, generation: Generation) -> bool:
        together = [*self._running, generation]
        shared = {block for each in together for block in each.blocks}
        return len(shared) + sum(each.own_blocks for each in together) <= self._capacity

    def _start(self, generation: Generation) -> None:
        # OpenVINO does not say how much of a prompt it found, so its cache is mirrored here.
        found = sum(1 for _ in itertools.takewhile(self._cached.__contains__, generation.blocks))
        generation.cached_tokens = min(found * BLOCK_TOKENS, len(generation.prompt) - 1)
        try:
            prompt = ov.Tensor(np.array([generation.prompt], dtype=np.int64))
            generation.handle = self._pipeline.add_request(next(self._ids), prompt, generation.config)
        except RuntimeError as error:
            generation.error = ModelError(f"OpenVINO refused the request: {_last_line(error)}.")
            generation.done.set()
        else:
            self._running.append(generation)

    def _step(self) -> None:
        started = time.monotonic()
        with CLOCK.stopped():
            self._pipeline.step()
        share = (time.monotonic() - started) / max(len(self._running), 1)
        for generation in list(self._running):
            generation.seconds += share
            self._collect(generation)
            status = generation.handle.get_status()
            # Stopped while reading, it would leave blocks in the cache that were never filled.
            if status == genai.GenerationStatus.RUNNING and generation.is_abandoned and generation.written:
                generation.handle.cancel()
            elif status != genai.GenerationStatus.RUNNING:
                if status == genai.GenerationStatus.IGNORED:
                    generation.error = CutReplyError("The model's reply did not fit its memory, so it was not used.")
                self._running.remove(generation)
                generation.done.set()

    def _collect(self, generation: Generation) -> None:
        had_read = bool(generation.written)
        while generation.handle.can_read():
            for output in generation.handle.read().values():
                generation.written += output.generated_ids
                generation.is_cut = output.finish_reason == genai.GenerationFinishReason.LENGTH
        if generation.written and not had_read:
            for block in reversed(generation.blocks):
                self._cached[block] = None
                self._cached.move_to_end(block)
            while len(self._cached) > self._capacity:
                self._cached.popitem(last=False)


def _last_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1][:200]
