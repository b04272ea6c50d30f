"""Models that search by meaning: an embedder, through `dspy.Embedder` or embedded, and an embedded reranker."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import dspy
import numpy as np
from filelock import FileLock

from sourcewise.core.files import digest, replacing
from sourcewise.core.home import home
from sourcewise.core.progress import progress
from sourcewise.core.secrets import redact
from sourcewise.core.text import clip, one_line
from sourcewise.lm.embedded.encoder import FILES, Encoder
from sourcewise.lm.embedded.hub import download_files
from sourcewise.lm.errors import EndpointError

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
TEXTS_IN_A_STEP = 24
_loading = threading.Lock()


def connect_embedder(model: str, base_url: str | None = None) -> dspy.Embedder:
    """OpenAI's or Azure's model of that name, or the one that is served at `base_url`."""
    if not base_url:
        return dspy.Embedder(model, caching=False)
    key = os.environ.get("OPENAI_API_KEY", "").strip() or "none"
    return dspy.Embedder(f"openai/{model.removeprefix('openai/')}", caching=False, api_base=base_url, api_key=key)


def encoder(repository: str) -> Encoder | None:
    """None if it cannot be downloaded, which a process finds out once."""
    with _loading:
        return _loaded(repository)


@cache
def _loaded(repository: str) -> Encoder | None:
    folder = download_files(repository, FILES)
    return Encoder(folder) if folder else None


def embedder_identity() -> str | None:
    """None for an embedder that is a function, which has no name to keep vectors under."""
    embedder = dspy.settings.get("embedder")
    if embedder is None:
        return EMBEDDER
    if not isinstance(getattr(embedder, "model", None), str):
        return None
    return digest(
        [embedder.model, {name: value for name, value in embedder.default_kwargs.items() if "key" not in name}]
    )


def most_similar(groups: Sequence[Sequence[str]], question: str) -> list[int] | None:
    """The positions of all the groups' texts, by cosine similarity; None if there is no embedder.

    Each group's vectors are kept on their own, so that a changed file of a folder costs only its own.
    """
    if not (dspy.settings.get("embedder") or encoder(EMBEDDER)):
        return None
    with progress("Indexing passages", sum(map(len, groups))) as advance:
        vectors = np.concatenate([_kept_vectors(list(texts), advance) for texts in groups])
    return _descending(vectors @ _unit_vectors([question])[0])


def reranked(texts: Sequence[str], question: str) -> list[int] | None:
    """The texts' positions, the likeliest to answer first; None if there is no reranker."""
    model = encoder(RERANKER)
    return _descending(model.relevance(question, texts)) if model else None


def _descending(scores: Any) -> list[int]:
    return [int(at) for at in np.argsort(-scores, kind="stable")]


def _kept_vectors(texts: list[str], advance: Callable[[int], None]) -> Any:
    identity = embedder_identity()
    kept = home("imports") / f"{digest([identity, texts])}.npy"
    with FileLock(kept.with_suffix(".lock")):
        if identity and kept.exists():
            advance(len(texts))
            return np.load(kept)
        step, parts = len(texts) if dspy.settings.get("embedder") else TEXTS_IN_A_STEP, []
        for start in range(0, len(texts), step):
            parts.append(_unit_vectors(texts[start : start + step]))
            advance(len(parts[-1]))
        vectors = np.concatenate(parts)
        if identity:
            with replacing(kept) as scratch, scratch.open("wb") as file:
                np.save(file, vectors)
    return vectors


def _unit_vectors(texts: list[str]) -> Any:
    own = None if dspy.settings.get("embedder") else encoder(EMBEDDER)
    try:
        vectors = np.asarray(own.vectors(texts) if own else dspy.settings.embedder(texts), dtype=np.float32)
    except Exception as error:
        raise EndpointError(f"The embedder failed: {clip(one_line(redact(str(error))), 200)}") from None
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
