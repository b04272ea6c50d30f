"""Choosing a model by name, running programs on it, and what programs may ask about any model."""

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
from sourcewise.core.secrets import OPENAI_KEY, redact
from sourcewise.core.store import store_kept_open
from sourcewise.core.threads import as_finished
from sourcewise.lm.backends.base import Backend
from sourcewise.lm.backends.embedded import DEFAULT_MODEL, EmbeddedBackend
from sourcewise.lm.backends.hosted import HostedBackend
from sourcewise.lm.backends.ollama import OllamaBackend
from sourcewise.lm.backends.served import ServedBackend
from sourcewise.lm.calls.engine import Engine
from sourcewise.lm.calls.limits import MOST_THREADS, Budget
from sourcewise.lm.calls.model import engine_of
from sourcewise.lm.context import CALL_OPTIONS
from sourcewise.lm.resuming import in_a_run
from sourcewise.local.runtime import AUTO, check_engine

Job = TypeVar("Job")
Result = TypeVar("Result")

SMALLEST_WINDOW = 256
SMALL_MODEL_NOTICE = (
    "Using the embedded default, Granite 3.3 2B, tuned for databases and tables. It is a small model: private "
    "and free, but often wrong. Name a stronger one with --model or SOURCEWISE_MODEL, for example "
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
    key_variable: str = OPENAI_KEY,
) -> dspy.LM:
    """Return a `dspy.LM` with the call cache, bounded retries and a cap on calls. Nothing starts until it is used.

    `model` defaults to `SOURCEWISE_MODEL`, then to the embedded model. Models given one `Budget` share its cap.
    `engine` runs a `local/` model. `reply_tokens` is the limit on each reply, thinking included.
    `key_variable` names the environment variable that holds the key of the server at `base_url`.
    """
    if context_window is not None and context_window < SMALLEST_WINDOW:
        raise InputError(f"--context-window must be at least {SMALLEST_WINDOW} tokens, and is {context_window}.")
    if timeout <= 0:
        raise InputError("--timeout must be a positive number of seconds.")
    if reply_tokens is not None and not 0 < reply_tokens < (context_window or math.inf):
        raise InputError(f"--reply-tokens must be at least 1 and less than the window, and is {reply_tokens}.")
    check_engine(engine)
    options: dict[str, Any] = {
        "model": model or os.environ.get("SOURCEWISE_MODEL") or "",
        "base_url": base_url,
        "context_window": context_window,
        "timeout": timeout,
        "engine": engine,
        "reply_tokens": reply_tokens,
        "key_variable": key_variable,
    }
    backend = _backend(**options)
    budget = max_calls if isinstance(max_calls, Budget) else Budget(max_calls)
    our_engine = Engine(backend, budget, cache=cache, reply_tokens=reply_tokens)
    our_engine.options = {**options, "cache": cache}
    our_engine.reconnect = _engine_from

    settings: dict[str, Any] = {"temperature": 0.0}
    if _KEEPS_ITS_TEMPERATURE.search(backend.model):
        settings["temperature"] = None
    if backend.provider in ("openai", "azure"):
        settings["store"] = False  # OpenAI would otherwise keep the user's text
    return dspy.LM(backend.model, engine=our_engine, cache=False, num_retries=0, **settings)


def resolve_model(model: str | dspy.BaseLM | None = None) -> dspy.BaseLM:
    """Return the model given or named; else the one configured in DSPy; else the default."""
    if isinstance(model, str):
        return connect(model)
    return model or dspy.settings.lm or _default_model(os.environ.get("SOURCEWISE_MODEL"))


def check_keys_are_apart(*models: dspy.BaseLM | None) -> None:
    """Refuse models that would send one key to different servers. The command line gives each its own variable."""
    backends = [engine_of(lm).backend for lm in models if lm is not None]
    if len(backends) < 2:
        return
    hosts = sorted(set(filter(None, [backend.host_given_the_openai_key for backend in backends])))
    if len(hosts) > 1:
        raise InputError(
            f"The key in OPENAI_API_KEY would go to both {' and '.join(hosts)}. "
            'Give one of them a variable of its own, as in connect(..., key_variable="MY_SERVER_KEY").'
        )


@contextmanager
def using(lm: dspy.BaseLM, threads: int | None = None) -> Iterator[None]:
    """Run programs on this model. With `threads`, it gets no more calls at once from all of its callers together."""
    threads = CALL_OPTIONS.get().threads if threads is None else threads_for(lm, threads)
    with dspy.context(lm=lm), CALL_OPTIONS.update(threads=threads), store_kept_open(), in_a_run():
        yield


def window_of(lm: dspy.BaseLM) -> int:
    """Return how many tokens a model takes. For a user's own, `dspy.configure(context_window=...)` sets that."""
    return engine_of(lm).window


def count_tokens(lm: dspy.BaseLM, text: str) -> int:
    """Return the number of tokens in a text: by the model's own tokenizer, or else by an estimate that errs high."""
    return engine_of(lm).count_tokens(text)


def parameter_count(lm: dspy.BaseLM) -> int | None:
    """Return a model's number of parameters: from its weights or its server, or else from its name.

    None means that nothing tells, as of most hosted models. The answer is found once for each model.
    """
    return engine_of(lm).backend.parameters


def identity_of(lm: dspy.BaseLM) -> str:
    """Return what tells this model from any other: its name and place, and what its server says of its weights."""
    weights = _declared_weights(lm)
    if weights:
        return f"{name_and_place_of(lm)} {weights}"
    return name_and_place_of(lm)


def name_and_place_of(lm: dspy.BaseLM) -> str:
    """Return a model's identity without its weights."""
    return engine_of(lm).backend.storage_key


def has_known_weights(lm: dspy.BaseLM) -> bool:
    """Whether other weights behind this model's name would change its identity."""
    return _declared_weights(lm) is not None


def legacy_keys(lm: dspy.BaseLM) -> list[tuple[str, int]]:
    """Return what `identity_of` gave for this model in earlier releases, each with the window of the time."""
    return engine_of(lm).backend.legacy_keys()


def threads_for(lm: dspy.BaseLM, wanted: int | None = None) -> int:
    """Return how many calls to make at once."""
    if wanted is not None and not 1 <= wanted <= MOST_THREADS:
        raise InputError(f"--threads must be between 1 and {MOST_THREADS}, and is {wanted}.")
    return wanted or CALL_OPTIONS.get().threads or engine_of(lm).backend.threads


def threads_on_one_prefix(lm: dspy.BaseLM, *, is_read: bool = True) -> int:
    """Return how many calls to make at once on one text, so that the server reads it only once.

    `is_read` says whether an earlier call has already had it read.
    """
    backend = engine_of(lm).backend
    if backend.shares_cache and (is_read or backend.reads_a_prefix_once):
        return threads_for(lm)
    return 1


def concurrently(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """Return the result of each job, in order. As many run at once as the model takes."""

    def numbered_result(numbered_job: tuple[int, Job]) -> tuple[int, Result]:
        position, job = numbered_job
        return position, work(job)

    results = dict(as_finished(numbered_result, enumerate(jobs), threads_for(resolve_model())))
    return [results[position] for position in range(len(results))]


def _declared_weights(lm: dspy.BaseLM) -> str | None:
    return engine_of(lm).backend.fingerprint.declared(fresh=True)


def _engine_from(options: dict[str, Any]) -> Engine:
    return engine_of(connect(**options))


@cache
def _default_model(name: str | None) -> dspy.LM:
    return connect(name)


def _backend(
    model: str,
    base_url: str | None,
    context_window: int | None,
    timeout: float,
    engine: str,
    reply_tokens: int | None,
    key_variable: str,
) -> Backend:
    if base_url:
        check_url(base_url, key_variable=key_variable)
        if not model:
            raise InputError("--base-url needs --model: the name under which that server serves the model.")
        url = base_url.rstrip("/")
        return ServedBackend(
            model, context_window, url, timeout, may_think=bool(reply_tokens), key_variable=key_variable
        )
    if not model:
        notify_once("default-model", SMALL_MODEL_NOTICE)
        model = DEFAULT_MODEL
    provider, _, name = model.partition("/")
    if provider == "local" and name:
        return EmbeddedBackend(model, context_window, engine)
    if provider in ("ollama", "ollama_chat") and name:
        return OllamaBackend(model, context_window, timeout, may_think=bool(reply_tokens))
    return HostedBackend(model, context_window, timeout)


def check_url(url: str, flag: str = "--base-url", *, key_variable: str) -> None:
    """Refuse an address that is no server's, or that holds a password."""
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.password
    except ValueError:
        is_usable = False
    if not is_usable:
        raise InputError(
            f"{flag} {redact(url)} is not an address like http://127.0.0.1:8000/v1. A key goes in {key_variable}."
        )
