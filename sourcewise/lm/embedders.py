"""Embedding models, through `dspy.Embedder`."""

import os
from collections.abc import Sequence
from typing import Any

import dspy
import numpy as np

from sourcewise.core.errors import SetupError
from sourcewise.core.files import digest, replacing
from sourcewise.core.home import home
from sourcewise.core.secrets import redact
from sourcewise.core.text import clip, one_line
from sourcewise.lm.errors import EndpointError


def connect_embedder(model: str, base_url: str | None = None) -> dspy.Embedder:
    """OpenAI's or Azure's model of that name, or the one that is served at `base_url`."""
    if not base_url:
        return dspy.Embedder(model, caching=False)
    key = os.environ.get("OPENAI_API_KEY", "").strip() or "none"
    return dspy.Embedder(f"openai/{model.removeprefix('openai/')}", caching=False, api_base=base_url, api_key=key)


def embedder_identity() -> str | None:
    """None where there is no embedder, or it is a function, which has no name to keep vectors under."""
    embedder = dspy.settings.get("embedder")
    if not isinstance(getattr(embedder, "model", None), str):
        return None
    return digest(
        [embedder.model, {name: value for name, value in embedder.default_kwargs.items() if "key" not in name}]
    )


def most_similar(texts: Sequence[str], question: str) -> list[int]:
    """The texts' positions, by cosine similarity. Their vectors are kept; the question's is not."""
    identity = embedder_identity()
    kept = home("imports") / f"{digest([identity, list(texts)])}.npy"
    if identity and kept.exists():
        vectors = np.load(kept)
    else:
        vectors = _unit_vectors(list(texts))
        if identity:
            with replacing(kept) as scratch, scratch.open("wb") as file:
                np.save(file, vectors)
    return [int(at) for at in np.argsort(-(vectors @ _unit_vectors([question])[0]), kind="stable")]


def _unit_vectors(texts: list[str]) -> Any:
    embedder = dspy.settings.get("embedder")
    if embedder is None:
        raise SetupError(
            "search=embeddings needs a model. Add --embedder NAME, or dspy.configure(embedder=dspy.Embedder(...))."
        )
    try:
        vectors = np.asarray(embedder(texts), dtype=np.float32)
    except Exception as error:
        raise EndpointError(f"The embedder failed: {clip(one_line(redact(str(error))), 200)}") from None
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
