"""Training a LoRA adapter on PyTorch and peft, which the extra `finetune` installs. Importing this needs neither."""

import json
import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from sourcewise.core.errors import InputError, RunError
from sourcewise.core.progress import progress
from sourcewise.local.launching import stop_engine
from sourcewise.local.lora import Lora
from sourcewise.local.weights import Model

LEARNING_RATE = 4e-4
_PACKAGES = ("torch", "peft", "transformers")
_ENVIRONMENT = {
    # Without huge pages, a third of the time goes to page faults.
    "THP_MEM_ALLOC_ENABLE": "1",
    # oneDNN, and PyTorch above it, keep a kernel for each shape. No two steps have the same, so gigabytes would add up.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64",
    "LRU_CACHE_CAPACITY": "64",
}


class Lesson(NamedTuple):
    """One call of a stage as it is sent, with the reply that the model should give."""

    place: str
    signature: str
    prompt: list[dict[str, str]]
    reply: str

    def as_chat(self) -> dict[str, list[dict[str, str]]]:
        """Return the row that providers' fine-tuning takes."""
        return {"messages": [*self.prompt, {"role": "assistant", "content": self.reply}]}


class Training(NamedTuple):
    """What the process that trains is given."""

    folder: Path
    """The model's checkpoint."""
    model: str
    """What the adapter's card calls that model."""
    lessons: list[Lesson]
    start: Lora | None = None
    seed: int = 0
    learning_rate: float = LEARNING_RATE


class Trained(NamedTuple):
    """An adapter, and the loss at each step of its training."""

    lora: Lora
    losses: list[float]


def check_installed() -> None:
    """Raise `InputError`, with the command that installs them, if the packages for training are missing."""
    if not all(map(find_spec, _PACKAGES)):
        raise InputError(
            'Fine-tuning needs PyTorch and peft. In the folder of Sourcewise\'s source, run: pip install ".[finetune]"'
        )


def train(
    model: Model,
    lessons: Sequence[Lesson],
    *,
    start: Lora | None = None,
    seed: int = 0,
    learning_rate: float = LEARNING_RATE,
) -> Trained:
    """Train an adapter for the model, going on from `start` if that is given.

    That takes a process of its own, since PyTorch's allocations stay with a process until it ends.
    """
    check_installed()
    job = Training(model.checkpoint(), model.lineage(), list(lessons), start, seed, learning_rate)
    stop_engine()  # training needs its memory, and it starts again when it is next asked
    command = [sys.executable, "-m", "sourcewise.local.training.worker"]
    with TemporaryFile() as given, TemporaryFile() as errors:
        pickle.dump(job, given)
        given.seek(0)
        with Popen(command, stdin=given, stdout=PIPE, stderr=errors, env={**_ENVIRONMENT, **os.environ}) as worker:
            assert worker.stdout
            try:
                trained = _follow(map(json.loads, worker.stdout))
            finally:
                worker.kill()
        if trained is None:
            errors.seek(0)
            lines = errors.read().decode(errors="replace").strip().splitlines()
            cause = lines[-1] if lines else "its process was killed, as happens when memory runs out"
            raise RunError(f"Training stopped: {cause}. Run the command again to go on from where it was.")
    return trained


def _follow(reports: Iterator[dict[str, Any]]) -> Trained | None:
    """Show the worker's progress. Return its result, or None if it ended without one."""
    first = next(reports, None)
    if first is None:
        return None
    with progress(f"Training on the {first['device']}, in tokens", first["total"], first["done"]) as advance:
        for report in reports:
            if "path" in report:
                return Trained(Lora.at(Path(report["path"])), report["losses"])
            advance(report["tokens"])
    return None
