"""The training loop, which goes on after a kill from the last step that it saved."""

import ctypes
import platform
import random
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from sourcewise.core.files import digest, replacing
from sourcewise.core.home import home
from sourcewise.local.checkpoint import Checkpoint
from sourcewise.local.lora import PROJECTIONS, Card, Lora
from sourcewise.local.training import Lesson, Trained, Training
from sourcewise.local.training.network import ALPHA, RANK, Network
from sourcewise.local.training.packing import STEPS_AIMED_AT, Example, Step, steps_for

LAST_SHARE_OF_THE_RATE = 0.05
WARM_UP_STEPS = 5
LARGEST_GRADIENT = 1.0
MOST_PASSES = 3
SECONDS_BETWEEN_SAVES = 20
STEPS_BETWEEN_RELEASES = 4
"""The step after a release of memory takes a quarter longer."""


def train(job: Training, report: Callable[..., None]) -> Trained:
    """Train an adapter.

    `report` is told the `device` with the tokens that are `done` and their `total`, and then each step's `tokens`.
    """
    folder, model, lessons, start, seed, learning_rate = job
    checkpoint = Checkpoint(folder, model)
    steps = _steps(_tokenised(folder, lessons), seed)
    content = [(step.tokens, step.predicting) for step in steps]
    key = digest([model, start and start.name, seed, learning_rate, content])
    saved = home("adapters") / f"{key}.training"

    torch.manual_seed(seed)
    network = Network(folder, start)
    parameters = network.trained()
    optimizer = torch.optim.AdamW(parameters.values(), lr=learning_rate, weight_decay=0)
    losses = _resume(saved, parameters, optimizer)

    tokens = [len(step.tokens) for step in steps]
    last_saved = time.monotonic()
    report(device=network.device.type, total=sum(tokens), done=sum(tokens[: len(losses)]))
    for number in range(len(losses), len(steps)):
        losses.append(network.learn(steps[number]))
        torch.nn.utils.clip_grad_norm_(parameters.values(), LARGEST_GRADIENT)
        optimizer.param_groups[0]["lr"] = learning_rate * _share_of_the_rate(number, len(steps))
        optimizer.step()
        optimizer.zero_grad()
        if number % STEPS_BETWEEN_RELEASES == 0:
            _release_free_memory()
        if time.monotonic() - last_saved > SECONDS_BETWEEN_SAVES:
            _save(saved, parameters, optimizer, losses)
            last_saved = time.monotonic()
        report(tokens=tokens[number])
    # Kept, the last state lets the same command skip its training, as after a kill during validation.
    _save(saved, parameters, None, losses)

    signatures = {lesson.signature for lesson in lessons}
    if start:
        signatures.update(start.card.signatures)
    scales = {name: ALPHA / RANK * checkpoint.multiplier(kind) for name, kind in PROJECTIONS.items()}
    card = Card(model=model, head_size=checkpoint.head_size, scales=scales, signatures=sorted(signatures))
    return Trained(Lora.of(network.adapter_tensors(), card), losses)


def _tokenised(folder: Path, lessons: Sequence[Lesson]) -> list[Example]:
    """Return the lessons as the engines read and write them: under the model's chat template, with no thinking."""
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
    examples = []
    for lesson in lessons:
        text = tokenizer.apply_chat_template(
            lesson.prompt, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        prompt = tokenizer.encode(text, add_special_tokens=False)
        reply = tokenizer.encode(lesson.reply, add_special_tokens=False)
        examples.append(Example(tuple(prompt), (*reply, tokenizer.eos_token_id)))
    return sorted(examples)


def _steps(examples: list[Example], seed: int) -> list[Step]:
    """Return one pass over the examples, or more if they are few."""
    generator = random.Random(seed)
    steps: list[Step] = []
    for _ in range(MOST_PASSES):
        steps += steps_for(examples, generator)
        if len(steps) >= STEPS_AIMED_AT * 3 // 4:
            break
    return steps


def _share_of_the_rate(step: int, steps: int) -> float:
    warmth = min((step + 1) / WARM_UP_STEPS, 1)
    return warmth * (1 - (1 - LAST_SHARE_OF_THE_RATE) * step / steps)


def _release_free_memory() -> None:
    """Return freed memory to the system. glibc keeps it, in pieces that the next step's tensors do not fit."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _save(
    path: Path, parameters: dict[str, torch.nn.Parameter], optimizer: torch.optim.Optimizer | None, losses: list[float]
) -> None:
    state = {"parameters": parameters, "optimizer": optimizer and optimizer.state_dict(), "losses": losses}
    with replacing(path) as scratch:
        torch.save(state, scratch)


def _resume(path: Path, parameters: dict[str, torch.nn.Parameter], optimizer: torch.optim.Optimizer) -> list[float]:
    """Take up the saved state, if there is one. Return the loss of each step that it has taken."""
    if not path.exists():
        return []
    state = torch.load(path, map_location="cpu", weights_only=True)
    for name, parameter in parameters.items():
        parameter.data.copy_(state["parameters"][name])
    if state["optimizer"]:
        optimizer.load_state_dict(state["optimizer"])
    return list(state["losses"])
