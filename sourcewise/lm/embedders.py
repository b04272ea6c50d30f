"""Models that search by meaning: an embedder, through `dspy.Embedder` or embedded, and an embedded reranker."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import dspy
import numpy as np
from filelock import FileLock

from sourcewise.core.addresses import is_local_url
from sourcewise.core.files import digest, replacing
from sourcewise.core.home import home
from sourcewise.core.progress import progress
from sourcewise.core.secrets import OPENAI_KEY, redact
from sourcewise.core.text import clip, one_line
from sourcewise.lm.backends.probes import key_for_server
from sourcewise.lm.errors import EndpointError
from sourcewise.lm.http.clients import JsonClient
from sourcewise.lm.http.transport import exempt_from_proxy
from sourcewise.lm.private_api import embedding_request
from sourcewise.local.encoder import FILES, Encoder
from sourcewise.local.hub import download_files

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
TEXTS_IN_A_STEP = 24
TIMEOUT_SECONDS = 600
PROBE = "The quick brown fox jumps over the lazy dog."
"""A served embedder that gives this text another vector has other weights, whatever its name."""
LEAST_SIMILARITY_OF_ONE_MODEL = 0.999
_loading = threading.Lock()


def connect_embedder(model: str, base_url: str | None = None, key_variable: str = OPENAI_KEY) -> dspy.Embedder:
    """Return OpenAI's or Azure's model of that name, or the one that is served at `base_url`."""
    if not base_url:
        return dspy.Embedder(model, caching=False)
    key = key_for_server(base_url, os.environ.get(key_variable, "")) or "none"
    return dspy.Embedder(f"openai/{model.removeprefix('openai/')}", caching=False, api_base=base_url, api_key=key)


def encoder(repository: str) -> Encoder | None:
    """Return an embedded search model; None if it cannot be downloaded, which a process finds out once."""
    with _loading:
        return _loaded(repository)


@cache
def _loaded(repository: str) -> Encoder | None:
    folder = download_files(repository, FILES)
    if not folder:
        return None
    # The embedder reads whole books, and the reranker only a few passages.
    return Encoder(folder, is_quantised=repository == EMBEDDER)


def embedder_identity() -> str | None:
    """Return what the embedder's vectors are kept under; None for a function, which has no name."""
    embedder = dspy.settings.get("embedder")
    if embedder is None:
        return EMBEDDER
    if not isinstance(getattr(embedder, "model", None), str):
        return None
    settings = {name: value for name, value in embedder.default_kwargs.items() if "key" not in name}
    return digest([embedder.model, settings])


def most_similar(groups: Sequence[Sequence[str]], question: str) -> list[int] | None:
    """Return the positions of all the groups' texts, by cosine similarity; None if there is no embedder.

    Each group's vectors are kept on their own, so that a changed file of a folder costs only its own.
    """
    if not (dspy.settings.get("embedder") or encoder(EMBEDDER)):
        return None
    identity = embedder_identity()
    if identity in (None, EMBEDDER):
        (asked,) = _unit_vectors([question])
    else:
        asked, probe = _unit_vectors([question, PROBE])
        identity = _identity_of_weights(identity, probe)
    with progress("Indexing passages (--set search=bm25 skips this)", sum(map(len, groups))) as advance:
        vectors = np.concatenate([_kept_vectors(identity, list(texts), advance) for texts in groups])
    return _descending(vectors @ asked)


def reranked(texts: Sequence[str], question: str) -> list[int] | None:
    """Return the texts' positions, the likeliest to answer first; None if there is no reranker."""
    model = encoder(RERANKER)
    return _descending(model.relevance(question, texts)) if model else None


def _descending(scores: Any) -> list[int]:
    return [int(position) for position in np.argsort(-scores, kind="stable")]


def _identity_of_weights(name: str | None, probe: Any) -> str:
    """Return a name for the weights that gave `probe`. It is compared, since a server's rounding varies."""
    kept = home("imports") / f"{digest([name, PROBE])}.npy"
    with FileLock(kept.with_suffix(".lock")):
        earlier = _load(kept)
        if earlier is not None and earlier.shape == probe.shape and earlier @ probe >= LEAST_SIMILARITY_OF_ONE_MODEL:
            probe = earlier
        else:
            _save(kept, probe)
    return digest([name, probe.tolist()])


def _kept_vectors(identity: str | None, texts: list[str], advance: Callable[[int], None]) -> Any:
    """Return the texts' vectors, which are kept on disk if the embedder has an identity."""
    kept = home("imports") / f"{digest([identity, texts])}.npy"
    with FileLock(kept.with_suffix(".lock")):
        vectors = _load(kept) if identity else None
        if vectors is not None:
            advance(len(texts))
            return vectors
        step = len(texts) if dspy.settings.get("embedder") else TEXTS_IN_A_STEP
        parts = []
        for start in range(0, len(texts), step):
            parts.append(_unit_vectors(texts[start : start + step]))
            advance(len(parts[-1]))
        vectors = np.concatenate(parts)
        if identity:
            _save(kept, vectors)
    return vectors


def _load(path: Path) -> Any:
    """Return the kept vectors; None if there are none, or their file is damaged."""
    try:
        return np.load(path)
    except (FileNotFoundError, EOFError, ValueError):
        return None


def _save(path: Path, vectors: Any) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.save(file, vectors)


def _unit_vectors(texts: list[str]) -> Any:
    embedder = dspy.settings.get("embedder")
    own = None if embedder else encoder(EMBEDDER)
    try:
        vectors = np.asarray(own.vectors(texts) if own else _embed(embedder, texts), dtype=np.float32)
    except Exception as error:
        key = getattr(embedder, "default_kwargs", {}).get("api_key") or ""
        raise EndpointError(f"The embedder failed: {clip(one_line(redact(str(error), str(key))), 200)}") from None
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _embed(embedder: Any, texts: list[str]) -> Any:
    """Embed with the user's embedder. OpenAI's client would send even a local server's texts to any proxy."""
    if not isinstance(getattr(embedder, "model", None), str):
        return embedder(texts)
    batches, settings = embedding_request(embedder, texts)
    url = str(settings.get("base_url") or settings.get("azure_endpoint") or "")
    if embedder.model.startswith("azure/") or not is_local_url(url):
        exempt_from_proxy(url)
        # DSPy's cache would hide a change of weights.
        return embedder(texts, caching=False)
    headers = {"Authorization": f"Bearer {settings.get('api_key') or 'none'}", **settings.get("default_headers", {})}
    client = JsonClient(headers.items())
    body = {"model": embedder.model.split("/", 1)[-1], "encoding_format": "float", **settings.get("extra_body", {})}
    if "dimensions" in settings:
        body["dimensions"] = settings["dimensions"]
    vectors = []
    for batch in batches:
        said = client.send(f"{url.rstrip('/')}/embeddings", {**body, "input": batch}, TIMEOUT_SECONDS)
        vectors += [entry["embedding"] for entry in sorted(said["data"], key=itemgetter("index"))]
    return vectors
