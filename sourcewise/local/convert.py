"""Converting a checkpoint to one quantised GGUF file, for llama.cpp."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import gguf

from sourcewise.core.errors import look_up
from sourcewise.core.files import replacing
from sourcewise.local.checkpoint import Checkpoint, Weights, layer_kind, reading
from sourcewise.local.lora import PROJECTIONS, Lora
from sourcewise.local.vocabulary import write_vocabulary

Type = gguf.GGMLQuantizationType
QUANTISATIONS = {"Q4_0": Type.Q4_0, "Q8_0": Type.Q8_0, "F16": Type.F16}
BLOCK_SIZE = 32
NARROWEST_FOR_FOUR_BITS = 2048


def convert(folder: Path, target: Path, quantisation: str | None) -> None:
    """Write the model in `folder` to `target`, which exists afterwards only if it is complete."""
    with reading(folder) as checkpoint, replacing(target) as scratch:
        # Four bits ruin the narrowest models, which are quick at eight anyway.
        default = "Q4_0" if checkpoint.config["hidden_size"] >= NARROWEST_FOR_FOUR_BITS else "Q8_0"
        kind = look_up(QUANTISATIONS, (quantisation or default).upper(), "quantisation")
        write_gguf(checkpoint, scratch, _tensors(checkpoint), kind)


def convert_lora(lora: Lora, target: Path) -> None:
    """Write an adapter to `target`, for a model that `convert` wrote."""
    with replacing(target) as scratch, closing(gguf.GGUFWriter(scratch, "llama")) as writer:
        writer.add_type(gguf.GGUFType.ADAPTER)
        writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
        for layer, projection, down, up in lora.updates():
            kind = PROJECTIONS[projection]
            if kind in ("attn_q", "attn_k"):
                up = _interleave_halves(up, len(up) // lora.card.head_size)
            writer.add_tensor(f"blk.{layer}.{kind}.weight.lora_a", down)
            writer.add_tensor(f"blk.{layer}.{kind}.weight.lora_b", up)
        _finish(writer)


def _finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()


def write_gguf(checkpoint: Checkpoint, path: Path, tensors: Iterable[tuple[str, Weights]], kind: Type) -> None:
    """Write a GGUF file with the checkpoint's shape and vocabulary, and these tensors."""
    writer = gguf.GGUFWriter(path, "llama", use_temp_file=True)
    try:
        writer.add_name(checkpoint.config["model_type"])
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{kind.name}"])
        _write_shape(writer, checkpoint)
        write_vocabulary(writer, checkpoint.folder, checkpoint.config)
        for name, weights in tensors:
            stored = _storage_type(name, weights, kind)
            writer.add_tensor(name, gguf.quants.quantize(weights, stored), raw_dtype=stored)
        _finish(writer)
    finally:
        writer.close()


def _write_shape(writer: gguf.GGUFWriter, checkpoint: Checkpoint) -> None:
    config = checkpoint.config
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(checkpoint.heads)
    writer.add_head_count_kv(checkpoint.key_heads)
    writer.add_key_length(checkpoint.head_size)
    writer.add_value_length(checkpoint.head_size)
    writer.add_rope_dimension_count(checkpoint.head_size)
    writer.add_rope_freq_base(checkpoint.rope_base)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _tensors(checkpoint: Checkpoint) -> Iterator[tuple[str, Weights]]:
    rotated_heads = {"attn_q": checkpoint.heads, "attn_k": checkpoint.key_heads}
    for name, weights in checkpoint.tensors():
        heads = rotated_heads.get(layer_kind(name))
        if heads:
            yield name, _interleave_halves(weights, heads)
        else:
            yield name, weights
    divisors = checkpoint.frequency_divisors()
    if divisors is not None:
        yield "rope_freqs.weight", divisors


def _interleave_halves(weights: Weights, heads: int) -> Weights:
    """Reorder a head's rows. Hugging Face rotates its halves against each other, and llama.cpp its neighbours."""
    return weights.reshape(heads, 2, -1, *weights.shape[1:]).swapaxes(1, 2).reshape(weights.shape)


def _storage_type(name: str, weights: Weights, kind: Type) -> Type:
    if weights.ndim == 1:
        return Type.F32
    if weights.shape[-1] % BLOCK_SIZE:
        return Type.F16
    # The output layer decides every token, so it keeps eight bits.
    if kind == Type.Q4_0 and name.startswith(("token_embd", "output")):
        return Type.Q8_0
    return kind
