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
from sourcewise.local.errors import LocalError, OutOfMemoryError, RequestRefusedError, UnavailableError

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
    log_probabilities: list[float] = field(default_factory=list)
    is_cut: bool = False
    cached_tokens: int = 0
    seconds: float = 0.0
    """Its share of the engine's time, so that requests which ran together add up to the time that they took."""
    error: LocalError | None = None
    is_abandoned: bool = False
    done: threading.Event = field(default_factory=threading.Event)
    handle: Any = None

    def __post_init__(self) -> None:
        self.blocks: list[int] = []
        """A name for each whole block of the prompt, which depends on all that comes before it."""
        name = 0
        for start in range(0, len(self.prompt) - BLOCK_TOKENS + 1, BLOCK_TOKENS):
            name = hash((name, tuple(self.prompt[start : start + BLOCK_TOKENS])))
            self.blocks.append(name)

    @property
    def own_blocks(self) -> int:
        """The most blocks that it takes besides those of `blocks`."""
        return 2 + int(self.config.max_new_tokens) // BLOCK_TOKENS


class Batcher:
    """A thread that steps the pipeline. Callers wait for it, and so stay open to Ctrl-C."""

    def __init__(self, pipeline: Any, blocks: int) -> None:
        self._pipeline = pipeline
        self._capacity = blocks
        self._waiting: list[Generation] = []
        self._running: list[Generation] = []
        self._cached: OrderedDict[int, None] = OrderedDict()
        self._ids = itertools.count()
        self._changed = threading.Condition()
        self._failure: LocalError | None = None
        self.has_failed = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def run(self, generation: Generation, on_progress: Callable[[list[int]], None] | None = None) -> Generation:
        """Wait for a generation to finish. `on_progress` is given the tokens so far, in the caller's thread."""
        with self._changed:
            if self._failure:
                raise self._failure
            self._waiting.append(generation)
            self._changed.notify()
        try:
            if on_progress:
                while not generation.done.wait(SECONDS_BETWEEN_REPORTS):
                    on_progress(list(generation.written))
            else:
                generation.done.wait()
        finally:
            generation.is_abandoned = True
        if generation.error:
            raise generation.error
        return generation

    def stop(self) -> None:
        """Stop after the step under way: the process would crash if it ended inside one."""
        with self._changed:
            self._failure = self._failure or UnavailableError("The embedded model was stopped.")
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
            self._failure = UnavailableError(f"OpenVINO failed ({_last_line(error)}). Try --engine llama.cpp.")
        with self._changed:
            for generation in (*self._running, *self._waiting):
                generation.error = self._failure
                generation.done.set()
            self._running = []
            self._waiting = []
            self._pipeline = None

    def _admit(self) -> bool:
        """Wait for work, and start each request that fits the cache. Return False once the batcher must stop."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._running or self._failure)
            if self._failure:
                return False
            self._waiting = [generation for generation in self._waiting if not generation.is_abandoned]
            for generation in list(self._waiting):
                if self._running and not self._fits(generation):
                    break
                if not self._is_being_read(generation):
                    self._waiting.remove(generation)
                    self._start(generation)
            return True

    def _is_being_read(self, generation: Generation) -> bool:
        """Whether another request is just now reading the first block of this prompt that is not cached."""
        cached = self._cached_blocks(generation)
        if cached == len(generation.blocks):
            return False
        return any(not other.written and generation.blocks[cached] in other.blocks for other in self._running)

    def _cached_blocks(self, generation: Generation) -> int:
        """Return how many of a prompt's first blocks are cached. OpenVINO does not say, so its cache is mirrored."""
        for position, block in enumerate(generation.blocks):
            if block not in self._cached:
                return position
        return len(generation.blocks)

    def _fits(self, generation: Generation) -> bool:
        prompt_blocks: set[int] = set()
        own_blocks = 0
        for member in (*self._running, generation):
            prompt_blocks.update(member.blocks)
            own_blocks += member.own_blocks
        return len(prompt_blocks) + own_blocks <= self._capacity

    def _start(self, generation: Generation) -> None:
        generation.cached_tokens = min(self._cached_blocks(generation) * BLOCK_TOKENS, len(generation.prompt) - 1)
        try:
            prompt = ov.Tensor(np.array([generation.prompt], dtype=np.int64))
            generation.handle = self._pipeline.add_request(next(self._ids), prompt, generation.config)
        except RuntimeError as error:
            generation.error = RequestRefusedError(f"OpenVINO refused the request: {_last_line(error)}.")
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
                    generation.error = OutOfMemoryError("The model's reply did not fit its memory, so it was not used.")
                self._running.remove(generation)
                generation.done.set()

    def _collect(self, generation: Generation) -> None:
        """Take the tokens that a generation has written. Its first means that its whole prompt is now cached."""
        had_read = bool(generation.written)
        while generation.handle.can_read():
            for output in generation.handle.read().values():
                generation.written += output.generated_ids
                generation.log_probabilities += output.generated_log_probs
                generation.is_cut = output.finish_reason == genai.GenerationFinishReason.LENGTH
        if generation.written and not had_read:
            for block in reversed(generation.blocks):
                self._cached[block] = None
                self._cached.move_to_end(block)
            while len(self._cached) > self._capacity:
                self._cached.popitem(last=False)


def _last_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1][:200]
