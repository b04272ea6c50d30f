"""Small BERT models, run in NumPy: one that embeds a text, and one that rates a passage for a question."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

FILES = ("config.json", "tokenizer.json", "model.safetensors")
MOST_TOKENS = 254
MOST_QUESTION_TOKENS = 96
TOKENS_IN_A_BATCH = 1024
Array = Any
Tokens = tuple[list[int], int]
"""Token ids, and how many of them belong to the first text."""


class Encoder:
    """Texts are cut to the 256 tokens that such models are trained on."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / FILES[0]).read_text(encoding="utf-8"))
        self._layers, self._heads, self._epsilon = map(
            config.get, ("num_hidden_layers", "num_attention_heads", "layer_norm_eps")
        )
        spec = json.loads((folder / FILES[1]).read_text(encoding="utf-8"))
        self._first, self._separator = (spec["model"]["vocab"][name] for name in ("[CLS]", "[SEP]"))
        self._tokenizer = Tokenizer.from_str(json.dumps({**spec, "padding": None, "truncation": None})).compile()
        self._weights = {name.removeprefix("bert."): each for name, each in load_file(folder / FILES[2]).items()}

    def vectors(self, texts: Sequence[str]) -> Array:
        """The mean of each text's token vectors."""
        inputs = [[self._first, *self._ids(text)[:MOST_TOKENS], self._separator] for text in texts]
        return np.stack([states.mean(axis=0) for states in self._states([(ids, len(ids)) for ids in inputs])])

    def relevance(self, question: str, texts: Sequence[str]) -> Array:
        """A logit for each text: how likely it is to answer the question."""
        asked = [self._first, *self._ids(question)[:MOST_QUESTION_TOKENS], self._separator]
        inputs = [([*asked, *self._ids(text)[:MOST_TOKENS], self._separator], len(asked)) for text in texts]
        firsts = np.stack([states[0] for states in self._states(inputs)])
        return self._linear(np.tanh(self._linear(firsts, "pooler.dense")), "classifier")[:, 0]

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _states(self, inputs: list[Tokens]) -> Iterator[Array]:
        """Texts are laid end to end, so that no arithmetic is spent on padding."""
        count = max(1, TOKENS_IN_A_BATCH // max(len(ids) for ids, _ in inputs))
        for start in range(0, len(inputs), count):
            batch = inputs[start : start + count]
            seams = np.cumsum([len(ids) for ids, _ in batch])[:-1]
            states = self._norm(np.concatenate([self._embedded(*each) for each in batch]), "embeddings")
            for layer in range(self._layers):
                states = self._layer(states, seams, f"encoder.layer.{layer}")
            yield from np.split(states, seams)

    def _embedded(self, ids: list[int], in_first_text: int) -> Array:
        places = np.arange(len(ids))
        rows = {"word": np.array(ids), "position": places, "token_type": (places >= in_first_text).astype(int)}
        return sum(self._weights[f"embeddings.{kind}_embeddings.weight"][at] for kind, at in rows.items())

    def _layer(self, states: Array, seams: Array, name: str) -> Array:
        parts = (self._linear(states, f"{name}.attention.self.{each}") for each in ("query", "key", "value"))
        attended = np.concatenate(list(map(self._attend, *(np.split(part, seams) for part in parts))))
        states = self._norm(
            states + self._linear(attended, f"{name}.attention.output.dense"), f"{name}.attention.output"
        )
        inner = _gelu(self._linear(states, f"{name}.intermediate.dense"))
        return self._norm(states + self._linear(inner, f"{name}.output.dense"), f"{name}.output")

    def _attend(self, *parts: Array) -> Array:
        query, key, value = (part.reshape(len(part), self._heads, -1).swapaxes(0, 1) for part in parts)
        scores = (query * query.shape[-1] ** -0.5) @ key.swapaxes(1, 2)
        scores -= scores.max(axis=-1, keepdims=True)
        np.exp(scores, out=scores)
        return (scores @ value / scores.sum(axis=-1, keepdims=True)).swapaxes(0, 1).reshape(parts[0].shape)

    def _linear(self, states: Array, name: str) -> Array:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _norm(self, states: Array, name: str) -> Array:
        centred = states - states.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + self._epsilon)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(values: Array) -> Array:
    """The approximation by tanh, which NumPy computes many times faster than the error function."""
    return 0.5 * values * (1 + np.tanh(values * (0.7978846 + 0.0356774 * values * values)))
