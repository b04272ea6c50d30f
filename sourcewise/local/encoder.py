"""Small BERT models: one that embeds a text, and one that rates a passage for a question."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from sourcewise.core.files import digest, replacing
from sourcewise.core.home import home
from sourcewise.core.threads import limit_on_cores

CONFIG_FILE = "config.json"
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "model.safetensors"
FILES = (CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE)
MOST_TOKENS = 254
MOST_QUESTION_TOKENS = 96
GRAPH_VERSION = 1
"""Raise this when `bert.py` builds another graph."""

Floats = NDArray[np.float32]


class Encoder:
    """A BERT model. Texts are cut to the 256 tokens that such models are trained on.

    Each text is run by itself, so that nothing is spent on padding, and its result does not depend on any other's.
    """

    def __init__(self, folder: Path, *, is_quantised: bool = False) -> None:
        spec = json.loads((folder / TOKENIZER_FILE).read_text(encoding="utf-8"))
        self._first = spec["model"]["vocab"]["[CLS]"]
        self._separator = spec["model"]["vocab"]["[SEP]"]
        self._tokenizer = Tokenizer.from_str(json.dumps({**spec, "padding": None, "truncation": None}))

        self._layers = _open_layers(folder, is_quantised)
        self._weights: dict[str, Floats] = {}
        """Those that come before the layers, and after them."""
        with safe_open(folder / WEIGHTS_FILE, framework="numpy") as file:
            for name in file.keys():  # noqa: SIM118  (it is no dict)
                if "encoder." not in name:
                    self._weights[name.removeprefix("bert.")] = file.get_tensor(name)

    def vectors(self, texts: Sequence[str]) -> Floats:
        """Return the mean of each text's token vectors."""
        vectors = []
        for text in texts:
            ids = [self._first, *self._ids(text)[:MOST_TOKENS], self._separator]
            vectors.append(self._states(ids, in_first_text=len(ids)).mean(axis=0))
        return np.stack(vectors)

    def relevance(self, question: str, texts: Sequence[str]) -> Floats:
        """Return a logit for each text: how likely it is to answer the question."""
        asked = [self._first, *self._ids(question)[:MOST_QUESTION_TOKENS], self._separator]
        firsts = []
        for text in texts:
            ids = [*asked, *self._ids(text)[:MOST_TOKENS], self._separator]
            firsts.append(self._states(ids, in_first_text=len(asked))[0])
        pooled = np.tanh(self._linear(np.stack(firsts), "pooler.dense"))
        return self._linear(pooled, "classifier")[:, 0]

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _states(self, ids: list[int], in_first_text: int) -> Floats:
        """Return the last hidden states of a text, or of a pair of texts."""
        positions = np.arange(len(ids))
        segments = (positions >= in_first_text).astype(int)
        embeddings = (
            self._weights["embeddings.word_embeddings.weight"][ids]
            + self._weights["embeddings.position_embeddings.weight"][positions]
            + self._weights["embeddings.token_type_embeddings.weight"][segments]
        )
        (batch,) = self._layers.run(None, {"embeddings": embeddings[np.newaxis]})
        states: Floats = batch[0]
        return states

    def _linear(self, states: Floats, name: str) -> Floats:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]


def _open_layers(folder: Path, is_quantised: bool) -> Any:
    """Return a session of the model's layers. Their graph is kept, since its builder is slow to import."""
    weights_file = (folder / WEIGHTS_FILE).resolve()  # the hub's cache names it by its content
    kept = home("imports") / f"{digest([GRAPH_VERSION, weights_file, is_quantised])}.onnx"
    with suppress(Exception):  # it is missing or damaged, and ONNX Runtime's errors have no class in common
        return _session(kept)

    from sourcewise.local.bert import layers_as_onnx

    config = json.loads((folder / CONFIG_FILE).read_text(encoding="utf-8"))
    weights = {name.removeprefix("bert."): tensor for name, tensor in load_file(weights_file).items()}
    with replacing(kept) as scratch:
        scratch.write_bytes(layers_as_onnx(config, weights, is_quantised=is_quantised))
    return _session(kept)


def _session(graph: Path) -> Any:
    options = onnxruntime.SessionOptions()
    # At 0 it pins a thread to each of the machine's cores, and prints an error for each that a container denies it.
    options.intra_op_num_threads = limit_on_cores() or 0
    # A spinning thread would take a core from the language model.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
