"""Training a LoRA adapter on PyTorch and peft, which the extra `finetune` installs. Importing this needs neither."""

import gc
import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple

from sourcewise.core.errors import InputError
from sourcewise.local.lora import Lora
from sourcewise.local.runtime import stop_all
from sourcewise.local.weights import Model

_PACKAGES = ("torch", "peft", "transformers")


class Lesson(NamedTuple):
    """One call of a stage as it is sent, with the reply that the model should give."""

    place: str
    signature: str
    prompt: list[dict[str, str]]
    reply: str

    def as_chat(self) -> dict[str, list[dict[str, str]]]:
        """Return the row that providers' fine-tuning takes."""
        return {"messages": [*self.prompt, {"role": "assistant", "content": self.reply}]}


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


def train(model: Model, lessons: Sequence[Lesson], *, start: Lora | None = None, seed: int = 0) -> Trained:
    """Train an adapter for the model, going on from `start` if that is given."""
    check_installed()
    folder = model.checkpoint()
    stop_all()  # training needs their memory, and they start again when they are next asked
    # Without huge pages, a third of the time goes to page faults. PyTorch reads this at its first allocation.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    from sourcewise.local.training import trainer

    trained = trainer.train(folder, model.lineage(), lessons, start, seed)
    gc.collect()
    return trained
