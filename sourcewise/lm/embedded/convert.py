"""Convert a Llama-architecture safetensors model to one quantised GGUF file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the bfloat16 that most checkpoints use)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from sourcewise.core.errors import InputError, look_up
from sourcewise.core.files import replacing
from sourcewise.core.progress import progress
from sourcewise.lm.embedded.vocabulary import write_vocabulary

Weights = NDArray[np.float32]
Type = gguf.GGMLQuantizationType
QUANTISATIONS = {"Q4_0": Type.Q4_0, "Q8_0": Type.Q8_0, "F16": Type.F16}
BLOCK_SIZE = 32
NARROWEST_FOR_FOUR_BITS = 2048


def check_convertible(config: dict[str, Any], name: str) -> None:
    if config.get("model_type") != "llama":
        raise InputError(
            f"{name} is a {config.get('model_type')!r} model, and only the Llama architecture can be converted. "
            "Name a GGUF file or repository of it instead."
        )
    scaling = _rope_settings(config).get("rope_type", _rope_settings(config).get("type", "default"))
    if scaling not in ("default", "llama3") or "quantization_config" in config:
        raise InputError(
            f"{name} is already quantised or scales its positions in an unsupported way. Name a GGUF of it."
        )


def convert(folder: Path, target: Path, quantisation: str | None) -> None:
    """Write the model in `folder` to `target`, which exists afterwards only if it is complete."""
    try:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        check_convertible(config, str(folder))
        # Four bits ruin the narrowest models, which are quick at eight anyway.
        default = "Q4_0" if config["hidden_size"] >= NARROWEST_FOR_FOUR_BITS else "Q8_0"
        kind = look_up(QUANTISATIONS, (quantisation or default).upper(), "quantisation")
        with replacing(target) as scratch:
            _write(folder, config, scratch, kind)
    except (FileNotFoundError, KeyError, ValueError, SafetensorError) as error:
        raise InputError(f"The model in {folder} is incomplete or damaged ({error}). Download it again.") from error


def _write(folder: Path, config: dict[str, Any], path: Path, kind: Type) -> None:
    writer = gguf.GGUFWriter(path, "llama", use_temp_file=True)
    try:
        _write_shape(writer, config)
        write_vocabulary(writer, folder, config)
        for name, weights in _tensors(folder, config):
            stored = _storage_type(name, weights, kind)
            writer.add_tensor(name, gguf.quants.quantize(weights, stored), raw_dtype=stored)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _write_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(_key_heads(config))
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(_rope_base(config))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _tensors(folder: Path, config: dict[str, Any]) -> Iterator[tuple[str, Weights]]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    shards = [safe_open(path, framework="numpy") for path in sorted(folder.glob("*.safetensors"))]
    stored = [(shard, key) for shard in shards for key in shard.offset_keys() if not key.endswith(".inv_freq")]
    if not stored:
        raise FileNotFoundError("no .safetensors file")
    with progress("Converting the model", len(stored)) as advance:
        for shard, key in stored:
            name = names.get_name(key, try_suffixes=(".weight", ".bias"))
            if name is None:
                raise ValueError(f"unexpected tensor {key}")
            weights = shard.get_tensor(key).astype(np.float32)
            if ".q_proj." in key:
                weights = _interleave_halves(weights, config["num_attention_heads"])
            elif ".k_proj." in key:
                weights = _interleave_halves(weights, _key_heads(config))
            yield name, weights
            advance()
    if _rope_settings(config).get("rope_type") == "llama3":
        yield "rope_freqs.weight", _llama3_frequency_divisors(config)


def _interleave_halves(weights: Weights, heads: int) -> Weights:
    """Hugging Face rotates the two halves of a head against each other; llama.cpp rotates neighbouring rows."""
    return weights.reshape(heads, 2, -1, *weights.shape[1:]).swapaxes(1, 2).reshape(weights.shape)


def _llama3_frequency_divisors(config: dict[str, Any]) -> Weights:
    """Llama 3.1 stretches long wavelengths, keeps short ones, and blends those between."""
    rope, size = _rope_settings(config), _head_size(config)
    turns = rope["original_max_position_embeddings"] / (
        2 * np.pi * _rope_base(config) ** (np.arange(0, size, 2) / size)
    )
    kept = np.clip((turns - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"]), 0, 1)
    return np.asarray(1 / (kept + (1 - kept) / rope["factor"]), dtype=np.float32)


def _storage_type(name: str, weights: Weights, kind: Type) -> Type:
    if weights.ndim == 1:
        return Type.F32
    if weights.shape[-1] % BLOCK_SIZE:
        return Type.F16
    # The output layer decides every token, so it keeps eight bits.
    return Type.Q8_0 if kind == Type.Q4_0 and name.startswith(("token_embd", "output")) else kind


def _rope_settings(config: dict[str, Any]) -> dict[str, Any]:
    return config.get("rope_parameters") or config.get("rope_scaling") or {}


def _rope_base(config: dict[str, Any]) -> float:
    return float(config.get("rope_theta") or _rope_settings(config).get("rope_theta", 10_000))


def _key_heads(config: dict[str, Any]) -> int:
    return int(config.get("num_key_value_heads") or config["num_attention_heads"])


def _head_size(config: dict[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])
