"""Running many requests through one OpenVINO pipeline at once, with each shared prefix read only once."""

import itertools
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import openvino as ov
import openvino_genai as genai

from sourcewise.local.errors import LocalError, OutOfMemoryError, RequestRefusedError, UnavailableError, last_line

BLOCK_TOKENS = 32
"""OpenVINO keeps what it has read in blocks of this many tokens."""
PIECE_TOKENS = 512
"""A long prompt is read in pieces, so that it can be dropped between two.

A request that is cancelled while it reads leaves blocks in OpenVINO's cache that were never filled.
"""


@dataclass(eq=False)
class Generation:
    """One request, and then its result."""

    prompt: list[int]
    config: Any
    written: list[int] = field(default_factory=list)
    log_probabilities: list[float] = field(default_factory=list)
    is_cut: bool = False
    cached_tokens: int = 0
    submitted_tokens: int = 0
    """How much of the prompt OpenVINO has been given."""
    seconds: float = 0.0
    """Its share of the engine's time, so that requests which ran together add up to the time that they took."""
    error: LocalError | None = None
    is_abandoned: bool = False
    is_done: bool = False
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
    """The requests of one pipeline, which each `step` takes a little further."""

    def __init__(self, pipeline: Any, blocks: int) -> None:
        self._pipeline = pipeline
        self._capacity = blocks
        self._waiting: list[Generation] = []
        self._running: list[Generation] = []
        self._cached: OrderedDict[int, None] = OrderedDict()
        self._ids = itertools.count()
        self.has_failed = False

    @property
    def unfinished(self) -> int:
        """The number of requests that still need steps."""
        return len(self._waiting) + len(self._running)

    def add(self, generation: Generation) -> None:
        """Queue a request."""
        self._waiting.append(generation)

    def step(self) -> None:
        """Read or write some tokens. If OpenVINO fails, so does every request."""
        try:
            self._admit()
            if self._running:
                self._step()
        except Exception as error:
            self.has_failed = True
            failure = UnavailableError(f"OpenVINO failed ({last_line(error)}). Try --engine llama.cpp.")
            for generation in (*self._running, *self._waiting):
                generation.error = failure
                generation.is_done = True
            self._running = []
            self._waiting = []

    def _admit(self) -> None:
        """Start each request that fits the cache."""
        self._waiting = [generation for generation in self._waiting if not generation.is_abandoned]
        for generation in list(self._waiting):
            if self._running and not self._fits(generation):
                break
            if not self._is_being_read(generation):
                self._waiting.remove(generation)
                self._start(generation)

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
        generation.submitted_tokens = self._cached_blocks(generation) * BLOCK_TOKENS
        generation.cached_tokens = min(generation.submitted_tokens, len(generation.prompt) - 1)
        self._running.append(generation)
        self._submit(generation)

    def _submit(self, generation: Generation) -> None:
        """Give OpenVINO the prompt up to the end of its next piece. Only the last piece is answered."""
        generation.submitted_tokens = min(generation.submitted_tokens + PIECE_TOKENS, len(generation.prompt))
        config = generation.config
        if generation.submitted_tokens < len(generation.prompt):
            config = genai.GenerationConfig(max_new_tokens=1)
        try:
            prompt = ov.Tensor(np.array([generation.prompt[: generation.submitted_tokens]], dtype=np.int64))
            generation.handle = self._pipeline.add_request(next(self._ids), prompt, config)
        except RuntimeError as error:
            generation.error = RequestRefusedError(f"OpenVINO refused the request: {last_line(error)}.")
            self._finish(generation)

    def _step(self) -> None:
        started = time.monotonic()
        self._pipeline.step()
        share = (time.monotonic() - started) / len(self._running)
        for generation in list(self._running):
            generation.seconds += share
            status = generation.handle.get_status()
            if status == genai.GenerationStatus.IGNORED:
                generation.error = OutOfMemoryError("The model's reply did not fit its memory, so it was not used.")
                self._finish(generation)
            elif generation.submitted_tokens == len(generation.prompt):
                self._collect(generation)
                if status != genai.GenerationStatus.RUNNING:
                    self._finish(generation)
                elif generation.is_abandoned and generation.written:
                    generation.handle.cancel()
            elif status != genai.GenerationStatus.RUNNING:
                self._note_as_cached(generation)
                if generation.is_abandoned:
                    self._finish(generation)
                else:
                    self._submit(generation)

    def _collect(self, generation: Generation) -> None:
        """Take the tokens that a generation has written. Its first means that its whole prompt is now cached."""
        had_read = bool(generation.written)
        while generation.handle.can_read():
            for output in generation.handle.read().values():
                generation.written += output.generated_ids
                generation.log_probabilities += output.generated_log_probs
                generation.is_cut = output.finish_reason == genai.GenerationFinishReason.LENGTH
        if generation.written and not had_read:
            self._note_as_cached(generation)

    def _note_as_cached(self, generation: Generation) -> None:
        for block in reversed(generation.blocks[: generation.submitted_tokens // BLOCK_TOKENS]):
            self._cached[block] = None
            self._cached.move_to_end(block)
        while len(self._cached) > self._capacity:
            self._cached.popitem(last=False)

    def _finish(self, generation: Generation) -> None:
        self._running.remove(generation)
        generation.is_done = True
