"""A Llama or Granite model in safetensors, read as a plain Llama model."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the bfloat16 that most checkpoints use)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from sourcewise.core.errors import InputError
from sourcewise.core.progress import progress

Weights = NDArray[np.float32]
ARCHITECTURES = ("llama", "granite")


class Checkpoint:
    """A folder of safetensors. A model that cannot be converted is refused, for which `config.json` is enough."""

    def __init__(self, folder: Path, name: str = "") -> None:
        config: dict[str, Any] = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        self.folder = folder
        self.config = config
        name = name or str(folder)
        if config.get("model_type") not in ARCHITECTURES:
            raise InputError(
                f"{name} is a {config.get('model_type')!r} model, and only Llama and Granite models can be converted. "
                "Name a GGUF file or repository of it instead."
            )
        self._rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        self._scaling = self._rope.get("rope_type", self._rope.get("type", "default"))
        if self._scaling not in ("default", "llama3") or "quantization_config" in config:
            raise InputError(
                f"{name} is already quantised or scales its positions in an unsupported way. Name a GGUF of it."
            )
        self.heads = int(config["num_attention_heads"])
        self.key_heads = int(config.get("num_key_value_heads") or self.heads)
        self.head_size = int(config.get("head_dim") or config["hidden_size"] // self.heads)
        self.rope_base = float(config.get("rope_theta") or self._rope.get("rope_theta", 10_000))

    def tensors(self) -> Iterator[tuple[str, Weights]]:
        """Yield each tensor under its GGUF name. Granite is Llama with four multipliers, which are folded in."""
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self.config["num_hidden_layers"])
        stored: list[tuple[Path, str]] = []
        for path in sorted(self.folder.glob("*.safetensors")):
            stored += [(path, key) for key in _keys(path) if not key.endswith(".inv_freq")]
        if not stored:
            raise FileNotFoundError("no .safetensors file")
        is_tied = all(key != "lm_head.weight" for _, key in stored)
        with progress("Converting the model", len(stored)) as advance:
            for path, key in stored:
                name = names.get_name(key, try_suffixes=(".weight", ".bias"))
                if name is None:
                    raise ValueError(f"unexpected tensor {key}")
                with safe_open(path, framework="numpy") as shard:  # kept open, all that was read would stay in memory
                    weights = shard.get_tensor(key).astype(np.float32)
                if name == "token_embd.weight" and is_tied and self.multiplier(layer_kind(name)) != 1:
                    yield "output.weight", weights
                yield name, weights * np.float32(self.multiplier(layer_kind(name)))
                advance()

    def frequencies(self) -> Weights:
        """Return the angle by which each pair of a head's values turns from one position to the next, unscaled."""
        return np.asarray(self.rope_base ** -(np.arange(0, self.head_size, 2) / self.head_size), dtype=np.float32)

    def frequency_divisors(self) -> Weights | None:
        """Return Llama 3.1's scaling, which stretches long wavelengths, keeps short ones, and blends the rest."""
        if self._scaling != "llama3":
            return None
        rope = self._rope
        turns = rope["original_max_position_embeddings"] * self.frequencies() / (2 * np.pi)
        kept = np.clip((turns - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"]), 0, 1)
        return np.asarray(1 / (kept + (1 - kept) / rope["factor"]), dtype=np.float32)

    def multiplier(self, kind: str) -> float:
        """Return what is folded into the weights of this kind of layer."""
        config = self.config
        usual = self.head_size**-0.5
        multipliers = {
            "token_embd": float(config.get("embedding_multiplier", 1)),
            "attn_q": float(config.get("attention_multiplier", usual) / usual),
            "attn_output": float(config.get("residual_multiplier", 1)),
            "ffn_down": float(config.get("residual_multiplier", 1)),
            "output_norm": 1 / float(config.get("logits_scaling", 1)),
        }
        return multipliers.get(kind, 1.0)


def layer_kind(name: str) -> str:
    """Return the kind of layer in a tensor's GGUF name: `attn_q` of `blk.0.attn_q.weight`."""
    return name.split(".")[-2]


@contextmanager
def reading(folder: Path) -> Iterator[Checkpoint]:
    """Yield the checkpoint in a folder. Whatever shows it to be damaged inside the block is an input error."""
    try:
        yield Checkpoint(folder)
    except (FileNotFoundError, KeyError, ValueError, SafetensorError) as error:
        raise InputError(f"The model in {folder} is incomplete or damaged ({error}). Download it again.") from error


def _keys(path: Path) -> list[str]:
    with safe_open(path, framework="numpy") as shard:
        return list(shard.offset_keys())
