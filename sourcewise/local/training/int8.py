"""Frozen layers that multiply in eight bits, which a CPU does at twice the speed of bfloat16 and in half the memory."""

from typing import Any

import torch
from torch import Tensor, nn

LARGEST = 126
"""One less than eight bits hold, since bfloat16 may round a quotient up."""
OUTLIERS = 64
"""A few of a layer's inputs are far larger than the rest, and would leave those no precision."""


class Int8Linear(nn.Module):
    """Stands in for an `nn.Linear` that is not trained. `passes_gradients` says whether one below it is."""

    def __init__(self, linear: nn.Linear, *, passes_gradients: bool) -> None:
        super().__init__()
        weight, self.scale = _quantised(linear.weight.detach())
        self.bias = linear.bias
        # The product is quick only with a matrix whose rows are its inputs, so each direction has its own copy.
        self.by_input = weight.T.contiguous()
        self.by_output = weight if passes_gradients else None

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the layer's outputs."""
        product: Tensor = _Product.apply(inputs.flatten(0, -2), self)
        outputs = product.view(*inputs.shape[:-1], -1)
        return outputs if self.bias is None else outputs + self.bias


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: Int8Linear) -> Tensor:
        context.layer = layer
        sizes = _largest(inputs, 0)[0]
        outliers = sizes.topk(min(OUTLIERS, len(sizes))).indices
        outputs = _times(inputs.index_fill(1, outliers, 0), layer.by_input)
        outputs.addmm_(inputs[:, outliers], layer.by_input[outliers].to(inputs.dtype))
        return outputs.mul_(layer.scale.T.to(inputs.dtype))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        layer = context.layer
        return _times(gradient * layer.scale.T.to(gradient.dtype), layer.by_output), None


def _times(values: Tensor, integers: Tensor) -> Tensor:
    """Multiply by a matrix of integers, with each row of `values` rounded to eight bits."""
    rounded, scale = _quantised(values)
    return torch._int_mm(rounded, integers).to(values.dtype).mul_(scale)


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return each row as integers, and the column of scales that restores them."""
    scale = (_largest(rows, 1) / LARGEST).clamp_(min=torch.finfo(rows.dtype).tiny)
    return (rows / scale).round_().to(torch.int8), scale


def _largest(values: Tensor, dimension: int) -> Tensor:
    """Return the largest magnitudes along a dimension, without the copy that `abs` would make."""
    return torch.maximum(values.amax(dimension, keepdim=True), -values.amin(dimension, keepdim=True))
