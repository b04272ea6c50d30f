"""Small BERT models, run in NumPy: one that embeds a text, and one that rates a passage for a question."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

CONFIG_FILE = "config.json"
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "model.safetensors"
FILES = (CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE)
MOST_TOKENS = 254
MOST_QUESTION_TOKENS = 96
TOKENS_IN_A_BATCH = 1024
Array = Any


class Tokens(NamedTuple):
    """One input of the model: a text, or a pair of texts."""

    ids: list[int]
    in_first_text: int


class Encoder:
    """A BERT model. Texts are cut to the 256 tokens that such models are trained on."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / CONFIG_FILE).read_text(encoding="utf-8"))
        self._layers = config["num_hidden_layers"]
        self._heads = config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        spec = json.loads((folder / TOKENIZER_FILE).read_text(encoding="utf-8"))
        self._first = spec["model"]["vocab"]["[CLS]"]
        self._separator = spec["model"]["vocab"]["[SEP]"]
        self._tokenizer = Tokenizer.from_str(json.dumps({**spec, "padding": None, "truncation": None}))
        tensors = load_file(folder / WEIGHTS_FILE)
        self._weights = {name.removeprefix("bert."): tensor for name, tensor in tensors.items()}

    def vectors(self, texts: Sequence[str]) -> Array:
        """Return the mean of each text's token vectors."""
        inputs = []
        for text in texts:
            ids = [self._first, *self._ids(text)[:MOST_TOKENS], self._separator]
            inputs.append(Tokens(ids, len(ids)))
        return np.stack([states.mean(axis=0) for states in self._states(inputs)])

    def relevance(self, question: str, texts: Sequence[str]) -> Array:
        """Return a logit for each text: how likely it is to answer the question."""
        asked = [self._first, *self._ids(question)[:MOST_QUESTION_TOKENS], self._separator]
        inputs = [Tokens([*asked, *self._ids(text)[:MOST_TOKENS], self._separator], len(asked)) for text in texts]
        firsts = np.stack([states[0] for states in self._states(inputs)])
        pooled = np.tanh(self._linear(firsts, "pooler.dense"))
        return self._linear(pooled, "classifier")[:, 0]

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _states(self, inputs: list[Tokens]) -> Iterator[Array]:
        """Yield each input's last hidden states. Inputs are laid end to end, so that nothing is spent on padding."""
        longest = max(len(tokens.ids) for tokens in inputs)
        batch_size = max(1, TOKENS_IN_A_BATCH // longest)
        for start in range(0, len(inputs), batch_size):
            batch = inputs[start : start + batch_size]
            seams = np.cumsum([len(tokens.ids) for tokens in batch])[:-1]
            states = self._norm(np.concatenate([self._embedded(tokens) for tokens in batch]), "embeddings")
            for layer in range(self._layers):
                states = self._layer(states, seams, f"encoder.layer.{layer}")
            yield from np.split(states, seams)

    def _embedded(self, tokens: Tokens) -> Array:
        positions = np.arange(len(tokens.ids))
        segments = (positions >= tokens.in_first_text).astype(int)
        return (
            self._weights["embeddings.word_embeddings.weight"][tokens.ids]
            + self._weights["embeddings.position_embeddings.weight"][positions]
            + self._weights["embeddings.token_type_embeddings.weight"][segments]
        )

    def _layer(self, states: Array, seams: Array, name: str) -> Array:
        queries = np.split(self._linear(states, f"{name}.attention.self.query"), seams)
        keys = np.split(self._linear(states, f"{name}.attention.self.key"), seams)
        values = np.split(self._linear(states, f"{name}.attention.self.value"), seams)
        attended = np.concatenate(list(map(self._attend, queries, keys, values)))
        states = states + self._linear(attended, f"{name}.attention.output.dense")
        states = self._norm(states, f"{name}.attention.output")
        inner = _gelu(self._linear(states, f"{name}.intermediate.dense"))
        return self._norm(states + self._linear(inner, f"{name}.output.dense"), f"{name}.output")

    def _by_head(self, states: Array) -> Array:
        return states.reshape(len(states), self._heads, -1).swapaxes(0, 1)

    def _attend(self, query: Array, key: Array, value: Array) -> Array:
        shape = query.shape
        query = self._by_head(query)
        key = self._by_head(key)
        value = self._by_head(value)
        scores = (query * query.shape[-1] ** -0.5) @ key.swapaxes(1, 2)
        scores -= scores.max(axis=-1, keepdims=True)
        np.exp(scores, out=scores)
        return (scores @ value / scores.sum(axis=-1, keepdims=True)).swapaxes(0, 1).reshape(shape)

    def _linear(self, states: Array, name: str) -> Array:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _norm(self, states: Array, name: str) -> Array:
        centred = states - states.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + self._epsilon)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(values: Array) -> Array:
    """Return the approximation by tanh, which NumPy computes many times faster than the error function."""
    return 0.5 * values * (1 + np.tanh(values * (0.7978846 + 0.0356774 * values * values)))
