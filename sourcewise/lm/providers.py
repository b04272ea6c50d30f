"""Choosing a model by name."""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

import dspy

from sourcewise.core.errors import InputError
from sourcewise.core.progress import notify_once
from sourcewise.core.secrets import redact
from sourcewise.core.threads import as_finished
from sourcewise.lm.backends.base import Backend
from sourcewise.lm.backends.embedded import DEFAULT_MODEL, EmbeddedBackend
from sourcewise.lm.backends.hosted import HostedBackend
from sourcewise.lm.backends.ollama import OllamaBackend
from sourcewise.lm.backends.routed import SERVER_WINDOW, endpoint_of
from sourcewise.lm.backends.served import ServedBackend
from sourcewise.lm.calls.engine import Engine, server_of
from sourcewise.lm.calls.limits import MOST_THREADS, Budget
from sourcewise.lm.context import CONTEXT_WINDOW, THREADS
from sourcewise.lm.resuming import in_a_run
from sourcewise.lm.tokens import window_of
from sourcewise.local.runtime import AUTO, check_engine

Job = TypeVar("Job")
Result = TypeVar("Result")

SMALLEST_WINDOW = 256
SMALL_MODEL_NOTICE = (
    "Using the embedded default, Granite 3.3 2B. It is a small model: private and free, but often wrong until "
    "a program is compiled for it. Name a stronger one with --model or SOURCEWISE_MODEL, for example "
    "openai/gpt-4.1-mini, ollama_chat/qwen3:8b or local/PATH.gguf."
)
# OpenAI's reasoning models refuse a temperature, and Google advises against lowering it from Gemini 3 on.
_KEEPS_ITS_TEMPERATURE = re.compile(r"(^|/)(o\d(-|$)|gpt-5(?!-chat)|gemini-[3-9])")


def connect(
    model: str | None = None,
    *,
    base_url: str | None = None,
    context_window: int | None = None,
    max_calls: int | Budget | None = None,
    cache: bool = True,
    timeout: float = 600,
    engine: str = AUTO,
    reply_tokens: int | None = None,
) -> dspy.LM:
    """A `dspy.LM` with the call cache, bounded retries and a cap on calls. Nothing starts until it is used.

    `model` defaults to `SOURCEWISE_MODEL`, then to the embedded model. Models given one `Budget` share its cap.
    `engine` runs a `local/` model. `reply_tokens` is the room for each reply, thinking included.
    """
    name = model or os.environ.get("SOURCEWISE_MODEL") or ""
    if context_window is not None and context_window < SMALLEST_WINDOW:
        raise InputError(f"--context-window must be at least {SMALLEST_WINDOW} tokens, and is {context_window}.")
    if timeout <= 0:
        raise InputError("--timeout must be a positive number of seconds.")
    if reply_tokens is not None and not 0 < reply_tokens < (context_window or math.inf):
        raise InputError(f"--reply-tokens must be at least 1 and less than the window, and is {reply_tokens}.")
    check_engine(engine)
    options: dict[str, Any] = {
        "model": name,
        "base_url": base_url,
        "context_window": context_window,
        "cache": cache,
        "timeout": timeout,
        "engine": engine,
        "reply_tokens": reply_tokens,
    }
    backend, budget = _backend(**options), max_calls if isinstance(max_calls, Budget) else Budget(max_calls)
    ours = Engine(backend, budget, cache=cache, reply_tokens=reply_tokens)
    ours.options, ours.reconnect = options, _engine_from
    sampling = {"temperature": None if _KEEPS_ITS_TEMPERATURE.search(backend.model) else 0.0}
    # OpenAI would otherwise keep the user's text.
    privacy = {"store": False} if backend.provider in ("openai", "azure") else {}
    return dspy.LM(backend.model, engine=ours, cache=False, num_retries=0, **sampling, **privacy)


def resolve_model(model: str | dspy.BaseLM | None = None) -> dspy.BaseLM:
    """The model given or named; else the one configured in DSPy; else the default."""
    if isinstance(model, str):
        return connect(model)
    return model or dspy.settings.lm or _default_model(os.environ.get("SOURCEWISE_MODEL"))


def parameter_count(lm: dspy.BaseLM) -> int | None:
    """Return a model's number of parameters: from its weights or its server, or else from its name.

    None means that nothing tells, as of most hosted models. The answer is found once for each model.
    """
    return server_of(lm).parameters


def identity_of(lm: dspy.BaseLM) -> str:
    """Return what tells this model from any other: its name and place, and what its server says of its weights."""
    weights = _declared_weights(lm)
    return f"{name_and_place_of(lm)} {weights}" if weights else name_and_place_of(lm)


def name_and_place_of(lm: dspy.BaseLM) -> str:
    """Return a model's identity without its weights."""
    if isinstance(lm.engine, Engine):
        return f"{lm.engine.backend.identity} {lm.engine.backend.window}"
    return redact(f"{lm.model} at {lm.kwargs.get('api_base')}")


def has_known_weights(lm: dspy.BaseLM) -> bool:
    """Whether other weights behind this model's name would change its identity."""
    return _declared_weights(lm) is not None


def earlier_selves(lm: dspy.BaseLM) -> list[tuple[str, int]]:
    """Return what `identity_of` gave for this model in earlier releases, each with the window of the time."""
    if isinstance(lm.engine, Engine):
        return lm.engine.backend.legacy_identities()
    windows = [window_of(lm), CONTEXT_WINDOW.get() or endpoint_of(lm).stated_window, SERVER_WINDOW]
    return [(name_and_place_of(lm), window) for window in windows if window]


def threads_for(lm: dspy.BaseLM, wanted: int | None = None) -> int:
    """How many calls to make at once."""
    if wanted is not None and not 1 <= wanted <= MOST_THREADS:
        raise InputError(f"--threads must be between 1 and {MOST_THREADS}, and is {wanted}.")
    return wanted or THREADS.get() or (lm.engine.backend.threads if isinstance(lm.engine, Engine) else 1)


def concurrently(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """The result of each job in order, with as many at once as the model takes."""
    done = dict(as_finished(lambda job: (job[0], work(job[1])), enumerate(jobs), threads_for(resolve_model())))
    return [done[at] for at in range(len(done))]


def threads_on_one_prefix(lm: dspy.BaseLM, *, is_read: bool = True) -> int:
    """How many calls to make at once on one text. Only the embedded engine holds calls back until it `is_read`."""
    backend = lm.engine.backend if isinstance(lm.engine, Engine) else None
    return (
        threads_for(lm) if backend and (is_read or isinstance(backend, EmbeddedBackend)) and backend.shares_cache else 1
    )


@contextmanager
def using(lm: dspy.BaseLM, threads: int | None = None) -> Iterator[None]:
    """Run programs on this model. With `threads`, it gets no more calls at once from all of its callers together."""
    wanted = THREADS.get() if threads is None else threads_for(lm, threads)
    with dspy.context(lm=lm), THREADS.set_to(wanted), in_a_run():
        yield


def _declared_weights(lm: dspy.BaseLM) -> str | None:
    return server_of(lm).fingerprint.declared(fresh=True)


def _engine_from(options: dict[str, Any]) -> Engine:
    engine: Engine = connect(**options).engine
    return engine


@cache
def _default_model(name: str | None) -> dspy.LM:
    return connect(name)


def _backend(
    model: str,
    base_url: str | None,
    context_window: int | None,
    cache: bool,
    timeout: float,
    engine: str,
    reply_tokens: int | None,
) -> Backend:
    if base_url:
        _check_url(base_url)
        if not model:
            raise InputError("--base-url needs --model: the name under which that server serves the model.")
        return ServedBackend(model, context_window, base_url.rstrip("/"), timeout, may_think=bool(reply_tokens))
    if not model:
        notify_once("default-model", SMALL_MODEL_NOTICE)
    provider, _, name = (model := model or DEFAULT_MODEL).partition("/")
    if provider == "local" and name:
        return EmbeddedBackend(model, context_window, engine, keeps_prompts=cache)
    if provider in ("ollama", "ollama_chat") and name:
        return OllamaBackend(model, context_window, timeout, may_think=bool(reply_tokens))
    return HostedBackend(model, context_window, timeout)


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
