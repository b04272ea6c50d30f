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
from sourcewise.local.files import LIMITS_FILE, OPENVINO_NETWORK_FILE, TOKENIZER_FILE

BITS = {"Q4_0": 4, "Q8_0": 8, "F16": 16}
WEIGHTS_IN_A_FOUR_BIT_GROUP = 64


def export(folder: Path, target: Path, quantisation: str | None) -> None:
    """Write the model in `folder` to the folder `target`, which exists afterwards only if it is complete."""
    with reading(folder) as checkpoint, replacing(target) as scratch:
        bits = look_up(BITS, (quantisation or "Q8_0").upper(), "quantisation")
        scratch.mkdir()
        _write_tokenizers(checkpoint, scratch)
        weights = {name: _stored(name, values, bits) for name, values in checkpoint.tensors()}
        ov.save_model(_Llama(checkpoint, weights).model(), scratch / OPENVINO_NETWORK_FILE, compress_to_fp16=False)


def _write_tokenizers(checkpoint: Checkpoint, folder: Path) -> None:
    """Write OpenVINO's tokenizer, for grammars and the chat template, and the model's own, which splits text better."""
    vocabulary = folder / "vocabulary.gguf"
    write_gguf(checkpoint, vocabulary, [], Type.F16)
    genai.Tokenizer(vocabulary, enable_save_ov_model=True)
    vocabulary.unlink()
    shutil.copyfile(checkpoint.folder / "tokenizer.json", folder / TOKENIZER_FILE)
    ends = checkpoint.config.get("eos_token_id")
    if ends is None:
        ends = []
    elif not isinstance(ends, list):
        ends = [ends]
    limits = {"window": checkpoint.config["max_position_embeddings"], "ends": ends}
    (folder / LIMITS_FILE).write_text(json.dumps(limits), encoding="utf-8")


def _stored(name: str, weights: Weights, bits: int) -> Any:
    """Return a node that gives these weights, in the pattern that OpenVINO multiplies by without unpacking it."""
    if weights.ndim == 1:
        return ops.constant(weights)
    if bits == 16:
        return ops.convert(ops.constant(weights.astype(np.float16)), "f32")
    # The output layer decides every token, so it keeps eight bits.
    if bits == 4 and name.startswith("blk.") and weights.shape[1] % WEIGHTS_IN_A_FOUR_BIT_GROUP == 0:
        groups = weights.reshape(len(weights), -1, WEIGHTS_IN_A_FOUR_BIT_GROUP)
        return ops.reshape(_quantised(groups, ov.Type.u4), list(weights.shape), special_zero=False)
    return _quantised(weights, ov.Type.u8)


def _quantised(groups: Weights, kind: Any) -> Any:
    """Return a node that holds each group as integers, with the zero point and the scale that restore it."""
    levels = 2**kind.bitwidth - 1
    low = groups.min(-1, keepdims=True).clip(max=0)
    high = groups.max(-1, keepdims=True).clip(min=0)
    scale = np.maximum((high - low) / levels, np.finfo(np.float32).tiny)
    zero_point = np.rint(-low / scale)
    integers = (np.rint(groups / scale) + zero_point).clip(0, levels)
    centred = ops.subtract(_integers(integers, kind), _integers(zero_point, kind))
    return ops.multiply(centred, ops.constant(scale))


def _integers(values: Weights, kind: Any) -> Any:
    packed: Any = values.astype(np.uint8).ravel()
    if kind == ov.Type.u4:
        packed = packed[::2] | packed[1::2] << 4
    tensor = ov.Tensor(kind, ov.Shape(values.shape))
    tensor.data.reshape(-1)[:] = packed
    return ops.convert(Constant(tensor), "f32")


class _Llama:
    """The network, in the form that OpenVINO rewrites for paged attention. That rewriting supplies the causal mask."""

    def __init__(self, checkpoint: Checkpoint, weights: dict[str, Any]) -> None:
        self._checkpoint = checkpoint
        self._weights = weights
        self._states: list[Any] = []
        self._tokens = _input("input_ids", [-1, -1], ov.Type.i64)
        self._attention_mask = _input("attention_mask", [-1, -1], ov.Type.i64)
        self._positions = _input("position_ids", [-1, -1], ov.Type.i64)
        self._beams = _input("beam_idx", [-1], ov.Type.i32)

        frequencies = checkpoint.frequencies()
        divisors = checkpoint.frequency_divisors()
        if divisors is not None:
            frequencies = frequencies / divisors
        positions = ops.unsqueeze(ops.convert(self._positions, "f32"), [1, 3])
        angles = ops.multiply(positions, ops.constant(np.tile(frequencies, 2).reshape(1, 1, 1, -1)))
        self._cos = ops.cos(angles)
        self._sin = ops.sin(angles)
        self._mask = ops.unsqueeze(ops.convert(self._attention_mask, "f32"), [1, 2])

    def model(self) -> Any:
        """Build the network, from tokens to logits."""
        x = ops.gather(self._weights["token_embd.weight"], ops.convert(self._tokens, "i32"), 0)
        for number in range(self._checkpoint.config["num_hidden_layers"]):
            layer = f"blk.{number}"
            x = ops.add(x, self._attention(self._norm(x, f"{layer}.attn_norm"), layer))
            x = ops.add(x, self._feed_forward(self._norm(x, f"{layer}.ffn_norm"), layer))
        output_layer = "output" if "output.weight" in self._weights else "token_embd"
        logits = self._linear(self._norm(x, "output_norm"), output_layer)
        logits.output(0).set_names({"logits"})
        inputs = [self._tokens, self._attention_mask, self._positions, self._beams]
        return ov.Model([ops.result(logits)], self._states, inputs)

    def _attention(self, x: Any, layer: str) -> Any:
        query = self._heads(self._linear(x, f"{layer}.attn_q"), self._checkpoint.heads)
        key = self._heads(self._linear(x, f"{layer}.attn_k"), self._checkpoint.key_heads)
        value = self._heads(self._linear(x, f"{layer}.attn_v"), self._checkpoint.key_heads)
        keys = self._remembered(self._rotated(key), f"{layer}.key")
        values = self._remembered(value, f"{layer}.value")
        scale = ops.constant(np.float32(self._checkpoint.head_size**-0.5))
        read = ops.scaled_dot_product_attention(self._rotated(query), keys, values, self._mask, scale)
        joined = ops.reshape(ops.transpose(read, [0, 2, 1, 3]), [0, 0, -1], special_zero=True)
        return self._linear(joined, f"{layer}.attn_output")

    def _feed_forward(self, x: Any, layer: str) -> Any:
        gate = self._linear(x, f"{layer}.ffn_gate")
        up = self._linear(x, f"{layer}.ffn_up")
        return self._linear(ops.multiply(ops.swish(gate), up), f"{layer}.ffn_down")

    def _heads(self, x: Any, count: int) -> Any:
        return ops.transpose(ops.reshape(x, [0, 0, count, self._checkpoint.head_size], special_zero=True), [0, 2, 1, 3])

    def _rotated(self, x: Any) -> Any:
        half = self._checkpoint.head_size // 2
        first = ops.slice(x, [0], [half], [1], [3])
        second = ops.slice(x, [half], [2 * half], [1], [3])
        turned = ops.concat([ops.multiply(second, np.float32(-1)), first], -1)
        return ops.add(ops.multiply(x, self._cos), ops.multiply(turned, self._sin))

    def _remembered(self, new: Any, name: str) -> Any:
        """Return all keys or values so far, each head repeated for the query heads that share it."""
        heads = self._checkpoint.heads
        shared = self._checkpoint.key_heads
        size = self._checkpoint.head_size
        state = VariableInfo()
        state.data_shape = ov.PartialShape([-1, shared, -1, size])
        state.data_type = ov.Type.f32
        state.variable_id = name
        variable = Variable(state)
        shape = ops.concat([ops.shape_of(self._beams), ops.constant(np.array([shared, 0, size]))], 0)
        past = ops.gather(ops.read_value(ops.broadcast(np.float32(0), shape), variable), self._beams, 0)
        whole = ops.concat([past, new], 2)
        self._states.append(ops.assign(whole, variable))
        repeated = ops.broadcast(ops.unsqueeze(whole, 2), [1, 1, heads // shared, 1, 1], broadcast_spec="BIDIRECTIONAL")
        return ops.reshape(repeated, [0, heads, -1, size], special_zero=True)

    def _linear(self, x: Any, name: str) -> Any:
        product = ops.matmul(x, self._weights[f"{name}.weight"], transpose_a=False, transpose_b=True)
        if f"{name}.bias" in self._weights:
            return ops.add(product, self._weights[f"{name}.bias"])
        return product

    def _norm(self, x: Any, name: str) -> Any:
        mean = ops.reduce_mean(ops.power(x, np.float32(2)), [-1], keep_dims=True)
        root = ops.sqrt(ops.add(mean, np.float32(self._checkpoint.config["rms_norm_eps"])))
        return ops.multiply(self._weights[f"{name}.weight"], ops.multiply(x, ops.power(root, np.float32(-1))))


def _input(name: str, shape: list[int], kind: Any) -> Any:
    node = ops.parameter(shape, kind, name=name)
    node.output(0).set_names({name})
    return node
