"""Choosing a model by name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from urllib.parse import urlsplit

import dspy

from sourcewise.core.errors import InputError
from sourcewise.core.home import home
from sourcewise.core.progress import notify
from sourcewise.core.secrets import redact
from sourcewise.lm.backends import Backend, EmbeddedBackend, ProviderBackend, ServedBackend
from sourcewise.lm.budget import Budget
from sourcewise.lm.engine import Engine

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
SMALLEST_WINDOW = 256
DEFAULT_THREADS = 4
MOST_THREADS = 256
SMALL_MODEL_NOTICE = (
    "Using the embedded default, SmolLM2-1.7B-Instruct. It is a small model: private and free, but often wrong until "
    "a program is compiled for it. Name a stronger one with --model or SOURCEWISE_MODEL, for example "
    "openai/gpt-4.1-mini, ollama_chat/qwen3:8b or local/PATH.gguf."
)


def connect(
    model: str | None = None,
    *,
    base_url: str | None = None,
    context_window: int | None = None,
    max_calls: int | Budget | None = None,
    cache: bool = True,
    timeout: float = 600,
) -> dspy.LM:
    """A `dspy.LM` with the call cache, bounded retries and a cap on calls. Nothing starts until it is used.

    `model` defaults to `SOURCEWISE_MODEL`, then to the embedded model. Models given one `Budget` share its cap.
    """
    name = model or os.environ.get("SOURCEWISE_MODEL") or ""
    if context_window is not None and context_window < SMALLEST_WINDOW:
        raise InputError(f"--context-window must be at least {SMALLEST_WINDOW} tokens, and is {context_window}.")
    if timeout <= 0:
        raise InputError("--timeout must be a positive number of seconds.")
    backend = _backend(name, base_url, context_window, timeout, cache=cache)
    engine = Engine(backend, max_calls if isinstance(max_calls, Budget) else Budget(max_calls), cache=cache)
    engine.options = {
        "model": name,
        "base_url": base_url,
        "context_window": context_window,
        "cache": cache,
        "timeout": timeout,
    }
    temperature = None if backend.reasons else 0.0  # reasoning models refuse one
    return dspy.LM(backend.model, engine=engine, cache=False, num_retries=0, temperature=temperature)


def resolve_model(model: str | dspy.BaseLM | None = None) -> dspy.BaseLM:
    """The model given or named; else the one configured in DSPy; else the default."""
    if isinstance(model, str):
        return connect(model)
    return model or dspy.settings.lm or _default_model(os.environ.get("SOURCEWISE_MODEL"))


def identity_of(lm: dspy.BaseLM) -> str:
    if isinstance(lm.engine, Engine):
        return f"{lm.engine.backend.identity} {lm.engine.window}"
    return redact(f"{lm.model} at {lm.kwargs.get('api_base')}")


def threads_for(lm: dspy.BaseLM, wanted: int | None = None) -> int:
    """How many calls to make at once. One call already keeps every core of the embedded model busy."""
    if wanted is not None and not 1 <= wanted <= MOST_THREADS:
        raise InputError(f"--threads must be between 1 and {MOST_THREADS}, and is {wanted}.")
    is_remote = isinstance(lm.engine, Engine) and not isinstance(lm.engine.backend, EmbeddedBackend)
    return wanted or dspy.settings.get("sourcewise_threads") or (DEFAULT_THREADS if is_remote else 1)


def threads_on_one_prefix(lm: dspy.BaseLM) -> int:
    """How many calls to make at once on a text that the server has just read."""
    return threads_for(lm) if isinstance(lm.engine, Engine) and lm.engine.backend.shares_cache else 1


@contextmanager
def using(lm: dspy.BaseLM, threads: int | None = None) -> Iterator[None]:
    """Run programs on this model, with so many calls at once."""
    with dspy.context(lm=lm, sourcewise_threads=threads_for(lm, threads)):
        yield


@cache
def _default_model(name: str | None) -> dspy.LM:
    return connect(name)


def _backend(name: str, base_url: str | None, window: int | None, timeout: float, *, cache: bool) -> Backend:
    if base_url:
        _check_url(base_url)
        if not name:
            raise InputError("--base-url needs --model: the name under which that server serves the model.")
        return ServedBackend(name, window, base_url.rstrip("/"), timeout)
    if not name:
        _say_once_that_the_default_is_small()
        name = DEFAULT_MODEL
    if name.startswith("local/"):
        return EmbeddedBackend(name, window, keeps_prompts=cache)
    return ProviderBackend(name, window, timeout)


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.password
    except ValueError:
        usable = False
    if not usable:
        raise InputError(
            f"--base-url {redact(url)} is not an address like http://127.0.0.1:8000/v1. A key goes in OPENAI_API_KEY."
        )


def _say_once_that_the_default_is_small() -> None:
    said = home() / "default-model-notice"
    if not said.exists():
        notify(SMALL_MODEL_NOTICE)
        said.touch()
