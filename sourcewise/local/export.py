"""Converting a checkpoint to OpenVINO's own format, with no PyTorch.

OpenVINO also loads GGUF files, but it rebuilds them at every start and keeps their small groups of weights.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import openvino_genai as genai
from openvino.op import Constant
from openvino.op.util import Variable, VariableInfo

from sourcewise.core.errors import look_up
from sourcewise.core.files import replacing
from sourcewise.local.checkpoint import Checkpoint, Weights, reading
from sourcewise.local.convert import Type, write_gguf
from sourcewise.local.pipeline import LIMITS_FILE, TOKENIZER_FILE

BITS = {"Q4_0": 4, "Q8_0": 8, "F16": 16}
WEIGHTS_IN_A_FOUR_BIT_GROUP = 64


def export(folder: Path, target: Path, quantisation: str | None) -> None:
    """Write the model in `folder` to the folder `target`, which exists afterwards only if it is complete."""
    with reading(folder) as checkpoint, replacing(target) as scratch:
        bits = look_up(BITS, (quantisation or "Q8_0").upper(), "quantisation")
        scratch.mkdir()
        _write_tokenizers(checkpoint, scratch)
        weights = {name: _stored(name, values, bits) for name, values in checkpoint.tensors()}
        ov.save_model(_Llama(checkpoint, weights).model(), scratch / "openvino_model.xml", compress_to_fp16=False)


def _write_tokenizers(checkpoint: Checkpoint, folder: Path) -> None:
    """OpenVINO's tokenizer applies grammars and the chat template. It splits text a little unlike the model's own."""
    vocabulary = folder / "vocabulary.gguf"
    write_gguf(checkpoint, vocabulary, [], Type.F16)
    genai.Tokenizer(vocabulary, enable_save_ov_model=True)
    vocabulary.unlink()
    shutil.copyfile(checkpoint.folder / "tokenizer.json", folder / TOKENIZER_FILE)
    ends = checkpoint.config.get("eos_token_id")
    limits = {
        "window": checkpoint.config["max_position_embeddings"],
        "ends": ends if isinstance(ends, list) else [] if ends is None else [ends],
    }
    (folder / LIMITS_FILE).write_text(json.dumps(limits), encoding="utf-8")


def _stored(name: str, weights: Weights, bits: int) -> Any:
    """A node that gives these weights, in the pattern that OpenVINO multiplies by without unpacking it."""
    if weights.ndim == 1:
        return ops.constant(weights)
    if bits == 16:
        return ops.convert(ops.constant(weights.astype(np.float16)), "f32")
    # The output layer decides every token, so it keeps eight bits.
    is_grouped = bits == 4 and name.startswith("blk.") and not weights.shape[1] % WEIGHTS_IN_A_FOUR_BIT_GROUP
    groups = weights.reshape(len(weights), -1, WEIGHTS_IN_A_FOUR_BIT_GROUP) if is_grouped else weights
    kind, levels = (ov.Type.u4, 15) if is_grouped else (ov.Type.u8, 255)
    low, high = groups.min(-1, keepdims=True).clip(max=0), groups.max(-1, keepdims=True).clip(min=0)
    scale = np.maximum((high - low) / levels, np.finfo(np.float32).tiny)
    zero = np.rint(-low / scale)
    whole, offset = (_integers(each, kind) for each in ((np.rint(groups / scale) + zero).clip(0, levels), zero))
    node = ops.multiply(ops.subtract(whole, offset), ops.constant(scale))
    return ops.reshape(node, list(weights.shape), special_zero=False) if is_grouped else node


def _integers(values: Weights, kind: Any) -> Any:
    tensor, flat = ov.Tensor(kind, ov.Shape(values.shape)), values.astype(np.uint8).ravel()
    tensor.data.reshape(-1)[:] = flat[::2] | flat[1::2] << 4 if kind == ov.Type.u4 else flat
    return ops.convert(Constant(tensor), "f32")


class _Llama:
    """The network, in the form that OpenVINO rewrites for paged attention. That rewriting supplies the causal mask."""

    def __init__(self, checkpoint: Checkpoint, weights: dict[str, Any]) -> None:
        self._checkpoint, self._weights, self._states = checkpoint, weights, list[Any]()
        self._inputs = [_input(name, [-1, -1], "i64") for name in ("input_ids", "attention_mask", "position_ids")]
        self._beams = _input("beam_idx", [-1], "i32")
        divisors = checkpoint.frequency_divisors()
        frequencies = checkpoint.frequencies() / (1 if divisors is None else divisors)
        positions = ops.unsqueeze(ops.convert(self._inputs[2], "f32"), [1, 3])
        angles = ops.multiply(positions, ops.constant(np.tile(frequencies, 2).reshape(1, 1, 1, -1)))
        self._cos, self._sin = ops.cos(angles), ops.sin(angles)
        self._mask = ops.unsqueeze(ops.convert(self._inputs[1], "f32"), [1, 2])

    def model(self) -> Any:
        x = ops.gather(self._weights["token_embd.weight"], ops.convert(self._inputs[0], "i32"), 0)
        for layer in (f"blk.{number}" for number in range(self._checkpoint.config["num_hidden_layers"])):
            x = ops.add(x, self._attention(self._norm(x, f"{layer}.attn_norm"), layer))
            x = ops.add(x, self._feed_forward(self._norm(x, f"{layer}.ffn_norm"), layer))
        logits = self._linear(
            self._norm(x, "output_norm"), "output" if "output.weight" in self._weights else "token_embd"
        )
        logits.output(0).set_names({"logits"})
        return ov.Model([ops.result(logits)], self._states, [*self._inputs, self._beams])

    def _attention(self, x: Any, layer: str) -> Any:
        query, key, value = (self._heads(self._linear(x, f"{layer}.attn_{part}"), part) for part in "qkv")
        key, value = self._remembered(self._rotated(key), f"{layer}.key"), self._remembered(value, f"{layer}.value")
        scale = ops.constant(np.float32(self._checkpoint.head_size**-0.5))
        read = ops.scaled_dot_product_attention(self._rotated(query), key, value, self._mask, scale)
        joined = ops.reshape(ops.transpose(read, [0, 2, 1, 3]), [0, 0, -1], special_zero=True)
        return self._linear(joined, f"{layer}.attn_output")

    def _feed_forward(self, x: Any, layer: str) -> Any:
        gate, up = (self._linear(x, f"{layer}.ffn_{part}") for part in ("gate", "up"))
        return self._linear(ops.multiply(ops.swish(gate), up), f"{layer}.ffn_down")

    def _heads(self, x: Any, part: str) -> Any:
        count = self._checkpoint.heads if part == "q" else self._checkpoint.key_heads
        return ops.transpose(ops.reshape(x, [0, 0, count, self._checkpoint.head_size], special_zero=True), [0, 2, 1, 3])

    def _rotated(self, x: Any) -> Any:
        half = self._checkpoint.head_size // 2
        first, second = (ops.slice(x, [start], [start + half], [1], [3]) for start in (0, half))
        turned = ops.concat([ops.multiply(second, np.float32(-1)), first], -1)
        return ops.add(ops.multiply(x, self._cos), ops.multiply(turned, self._sin))

    def _remembered(self, new: Any, name: str) -> Any:
        """All keys or values so far, each head repeated for the query heads that share it."""
        heads, shared, size = self._checkpoint.heads, self._checkpoint.key_heads, self._checkpoint.head_size
        state = VariableInfo()
        state.data_shape, state.data_type, state.variable_id = (
            ov.PartialShape([-1, shared, -1, size]),
            ov.Type.f32,
            name,
        )
        variable = Variable(state)
        shape = ops.concat([ops.shape_of(self._beams), ops.constant(np.array([shared, 0, size]))], 0)
        past = ops.gather(ops.read_value(ops.broadcast(np.float32(0), shape), variable), self._beams, 0)
        self._states.append(ops.assign(whole := ops.concat([past, new], 2), variable))
        repeated = ops.broadcast(ops.unsqueeze(whole, 2), [1, 1, heads // shared, 1, 1], broadcast_spec="BIDIRECTIONAL")
        return ops.reshape(repeated, [0, heads, -1, size], special_zero=True)

    def _linear(self, x: Any, name: str) -> Any:
        product = ops.matmul(x, self._weights[f"{name}.weight"], transpose_a=False, transpose_b=True)
        return ops.add(product, self._weights[f"{name}.bias"]) if f"{name}.bias" in self._weights else product

    def _norm(self, x: Any, name: str) -> Any:
        mean = ops.reduce_mean(ops.power(x, np.float32(2)), [-1], keep_dims=True)
        root = ops.sqrt(ops.add(mean, np.float32(self._checkpoint.config["rms_norm_eps"])))
        return ops.multiply(self._weights[f"{name}.weight"], ops.multiply(x, ops.power(root, np.float32(-1))))


def _input(name: str, shape: list[int], kind: str) -> Any:
    node = ops.parameter(shape, ov.Type.i64 if kind == "i64" else ov.Type.i32, name=name)
    node.output(0).set_names({name})
    return node
