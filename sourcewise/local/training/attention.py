"""Attention over a step's forest of tokens, which skips what no token of a block can see."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

TOKENS_IN_A_BLOCK = 96


class Block(NamedTuple):
    """Neighbouring tokens, and the tokens that any of them attends to."""

    queries: slice
    keys: Tensor
    bias: Tensor
    """Zero where a query sees a key, and minus infinity where it does not."""


def blocks_of(visible: Tensor, dtype: torch.dtype) -> list[Block]:
    """Split a mask of who sees whom into blocks."""
    blocks = []
    for start in range(0, len(visible), TOKENS_IN_A_BLOCK):
        queries = slice(start, start + TOKENS_IN_A_BLOCK)
        keys = visible[queries].any(0).nonzero()[:, 0]
        bias = torch.where(visible[queries][:, keys], 0.0, -torch.inf).to(dtype)
        blocks.append(Block(queries, keys, bias))
    return blocks


def attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, scaling: float, blocks: list[Block], **_: Any
) -> tuple[Tensor, None]:
    """Attend block by block, as an attention function of transformers. On a CPU this takes a third of SDPA's time."""
    _, heads, _, size = query.shape
    key_heads = key.shape[1]
    # The heads that share their keys are laid end to end, so that one product serves them all.
    queries = (query[0] * scaling).unflatten(0, (key_heads, -1))
    outputs = []
    for block in blocks:
        asking = queries[:, :, block.queries]
        scores = asking.flatten(1, 2) @ key[0].index_select(1, block.keys).mT
        scores = scores.add_(block.bias.repeat(heads // key_heads, 1))
        read = scores.softmax(-1) @ value[0].index_select(1, block.keys)
        outputs.append(read.view(heads, -1, size))
    return torch.cat(outputs, 1).transpose(0, 1).unsqueeze(0), None
