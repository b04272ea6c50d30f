"""A BERT model's layers as a graph for ONNX Runtime, built from the weights as they are published."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

INPUT = "embeddings"
FUSED = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
OPSETS = {"": 17, FUSED: 1}
IR_VERSION = 8
LARGEST_QUANTISED_WEIGHT = 63
"""Seven bits. With eight, the sums overflow on a processor without VNNI."""

Floats = NDArray[np.float32]


def layers_as_onnx(config: Mapping[str, Any], weights: Mapping[str, Floats], *, is_quantised: bool) -> bytes:
    """Return a model that takes one text's embeddings, and gives each token's last hidden state.

    If `is_quantised`, most of its products are of integers, which is faster.
    """
    return _Graph(config, weights, is_quantised).serialised()


class _Graph:
    """Builds the graph. Each method adds nodes, and returns the name of its output."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Floats], is_quantised: bool) -> None:
        self._config = config
        self._weights = weights
        self._projection = self._quantised_linear if is_quantised else self._linear
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def serialised(self) -> bytes:
        epsilon = self._config["layer_norm_eps"]
        states = self._node("LayerNormalization", INPUT, *self._norm_weights("embeddings"), epsilon=epsilon)
        for layer in range(self._config["num_hidden_layers"]):
            states = self._layer(states, f"encoder.layer.{layer}")

        shape: list[int | str] = [1, "tokens", self._config["hidden_size"]]
        inputs = [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, shape)]
        outputs = [helper.make_tensor_value_info(states, TensorProto.FLOAT, shape)]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        return bytes(helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets).SerializeToString())

    def _layer(self, states: str, name: str) -> str:
        parts = [self._projection(states, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = self._node("MultiHeadAttention", *parts, domain=FUSED, num_heads=self._config["num_attention_heads"])
        mixed = self._projection(attended, f"{name}.attention.output.dense")
        states = self._add_and_norm(mixed, states, f"{name}.attention.output")

        inner = self._node("FastGelu", self._projection(states, f"{name}.intermediate.dense"), domain=FUSED)
        # Never quantised: a few of these inputs are so large that the others would lose their precision.
        output = self._linear(inner, f"{name}.output.dense")
        return self._add_and_norm(output, states, f"{name}.output")

    def _linear(self, states: str, name: str) -> str:
        product = self._node("MatMul", states, self._constant(self._weights[f"{name}.weight"].T))
        return self._node("Add", product, self._constant(self._weights[f"{name}.bias"]))

    def _quantised_linear(self, states: str, name: str) -> str:
        matrix = self._weights[f"{name}.weight"].T
        scales = np.abs(matrix).max(axis=0) / LARGEST_QUANTISED_WEIGHT
        integers = self._constant(np.round(matrix / scales).astype(np.int8))
        no_zero_point = ""
        bias = self._constant(self._weights[f"{name}.bias"])
        inputs = (states, integers, self._constant(scales), no_zero_point, bias)
        return self._node("DynamicQuantizeMatMul", *inputs, domain=FUSED)

    def _add_and_norm(self, states: str, residual: str, name: str) -> str:
        inputs = (states, residual, *self._norm_weights(name))
        return self._node("SkipLayerNormalization", *inputs, domain=FUSED, epsilon=self._config["layer_norm_eps"])

    def _norm_weights(self, name: str) -> list[str]:
        return [self._constant(self._weights[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias")]

    def _node(self, operator: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        output = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], domain=domain, **attributes))
        return output

    def _constant(self, values: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name
