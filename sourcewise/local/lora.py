"""A LoRA adapter: what fine-tuning adds to a model's weights, in one safetensors file that its content names."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import pydantic
from safetensors import SafetensorError, safe_open

from sourcewise.core.errors import InputError
from sourcewise.core.files import replacing
from sourcewise.core.home import home

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

PROJECTIONS = {
    "q_proj": "attn_q",
    "k_proj": "attn_k",
    "v_proj": "attn_v",
    "o_proj": "attn_output",
    "gate_proj": "ffn_gate",
    "up_proj": "ffn_up",
    "down_proj": "ffn_down",
}
"""A layer's matrices in the order in which they run, by their names in transformers and in GGUF."""
FILE_NAME = r"adapter-[0-9a-f]{12}\.safetensors"
SHIPPED_FILE = Path(__file__).parent / "shipped" / "adapter.safetensors"
_CARD_KEY = "sourcewise"
_FIRST_FACTOR = re.compile(r".*\.layers\.(\d+)\.\w+\.(\w+)\.lora_A\.weight")
_opened: dict[str, "Lora"] = {}


class Card(pydantic.BaseModel, frozen=True):
    """What an engine must know of an adapter besides its tensors, which have peft's names."""

    model: str
    """The model that it was trained on: a hub repository, or the digest of a folder's weights."""
    head_size: int
    scales: dict[str, float]
    """For each projection, LoRA's own scale times what conversion multiplies that matrix by."""
    signatures: list[str]
    """The names of the signatures whose calls it learned."""


class Update(NamedTuple):
    """What is added to one matrix of a converted model: `up @ down`."""

    layer: int
    projection: str
    down: "NDArray[np.float32]"
    up: "NDArray[np.float32]"


@dataclass(frozen=True)
class Lora:
    """An adapter's file. `name` is what that is called beside a compiled file."""

    name: str
    path: Path
    card: Card

    @classmethod
    def at(cls, path: Path) -> "Lora":
        """Open the adapter in a file. Opening it again by its `name` then needs no folder."""
        try:
            with safe_open(path, framework="numpy") as file:
                card = Card.model_validate_json((file.metadata() or {})[_CARD_KEY])
        except (SafetensorError, KeyError, pydantic.ValidationError):
            raise InputError(f"{path} is damaged, or is not an adapter that `finetune` wrote.") from None
        lora = cls(_name_of(path.read_bytes()), path.absolute(), card)
        _opened[lora.name] = lora
        return lora

    @classmethod
    def named(cls, name: str, folder: Path | None = None) -> "Lora":
        """Return the adapter of this name: from the folder, or else one that is open already or was trained here."""
        if not re.fullmatch(FILE_NAME, name):
            raise InputError(f"{name!r} is not the name of an adapter's file.")
        if folder and (folder / name).is_file():
            path = folder / name
        elif name in _opened and _opened[name].path.is_file():
            return _opened[name]
        elif (home("adapters") / name).is_file():
            path = home("adapters") / name
        else:
            raise InputError(f"The adapter {name} is missing. Copy it into the folder of the compiled file.")
        lora = cls.at(path)
        if lora.name != name:
            raise InputError(f"{path} is damaged: its content does not match its name. Copy it again.")
        return lora

    @classmethod
    def of(cls, tensors: "dict[str, NDArray[np.float16]]", card: Card) -> "Lora":
        """Return a new adapter, whose file is kept in the home."""
        from safetensors.numpy import save

        content = save(tensors, {_CARD_KEY: card.model_dump_json()})
        path = home("adapters") / _name_of(content)
        with replacing(path) as scratch:
            scratch.write_bytes(content)
        return cls.at(path)

    def copy_to(self, folder: Path) -> None:
        """Put the file in this folder, under its name."""
        target = folder / self.name
        if target.is_file() and _name_of(target.read_bytes()) == self.name:
            return
        with replacing(target) as scratch:
            scratch.write_bytes(self.path.read_bytes())

    def tensors(self) -> "dict[str, NDArray[Any]]":
        """Return the tensors, by peft's names."""
        from safetensors.numpy import load_file

        return load_file(self.path)

    def updates(self) -> Iterator[Update]:
        """Yield the update of each matrix that was trained."""
        tensors = self.tensors()
        for name, down in tensors.items():
            found = _FIRST_FACTOR.fullmatch(name)
            if found:
                layer, projection = found.groups()
                up = tensors[name.replace("lora_A", "lora_B")].astype("float32")
                yield Update(int(layer), projection, down.astype("float32"), up * self.card.scales[projection])

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


@cache
def shipped_lora() -> Lora | None:
    """Return the adapter of the default model. A checkout has none while `make adapter` first builds it."""
    if not SHIPPED_FILE.exists():
        return None
    return Lora.at(SHIPPED_FILE)


def _name_of(content: bytes) -> str:
    return f"adapter-{hashlib.sha256(content).hexdigest()[:12]}.safetensors"
