"""All that is used of DSPy and MLflow beyond their public API. Check this file when upgrading either."""

import os
import sys
from functools import cache
from typing import Any, NamedTuple

import dspy
from dspy._vendor.lm15.errors import map_http_error
from dspy._vendor.lm15.providers.common import openai_token_logprobs
from dspy._vendor.lm15.registry import lookup
from dspy._vendor.lm15.serde import request_to_dict, response_from_dict, response_to_dict
from dspy._vendor.lm15.transports import StdlibTransport, TransportError, TransportRequest, TransportResponse
from dspy.adapters.utils import parse_value
from dspy.clients.backend_selection import select_backend
from dspy.clients.call_result import response_text
from dspy.clients.engines import LM15Engine
from dspy.clients.errors import error_boundary
from dspy.clients.execution import IGNORED_CACHE_KEYS, _select_engine, prepare
from dspy.clients.requests import build_request
from dspy.lm15 import Message, Request

__all__ = [
    "LINKED_PROMPTS_TAG",
    "PROMPT_EXPERIMENTS_TAG",
    "StdlibTransport",
    "TransportError",
    "TransportRequest",
    "TransportResponse",
    "build_request",
    "error_boundary",
    "evict_from_dspy_cache",
    "keep_for_finetuning",
    "map_http_error",
    "model_info",
    "openai_token_logprobs",
    "parse_value",
    "request_to_dict",
    "response_from_dict",
    "response_text",
    "response_to_dict",
    "store_trace",
]
LINKED_PROMPTS_TAG = "mlflow.linkedPrompts"
PROMPT_EXPERIMENTS_TAG = "_mlflow_experiment_ids"
"""The tag by which an experiment's Prompts page finds a prompt."""


def model_info(provider: str, name: str) -> dict[str, Any]:
    """Return one model's entry in the table that DSPy bundles."""
    from dspy.clients.model_metadata import model_info

    return dict(model_info(provider, name) or {})


def model_table() -> dict[str, dict[str, Any]]:
    """Return the whole of the table of models that DSPy bundles."""
    from dspy.clients.model_metadata import _load

    table: dict[str, dict[str, Any]] = _load()
    return table


class Route(NamedTuple):
    """Where DSPy sends the calls of one of its models."""

    provider: str | None
    name: str
    address: str | None
    is_native: bool = False
    """False where LiteLLM or an engine of the user's own sends them."""
    lists_models: bool = False
    has_custom_engine: bool = False


def route_of(lm: Any) -> Route:
    """Find a model's route, without a request or a look at any credential."""
    if not isinstance(lm.engine, str):
        return Route(None, lm.model, None, has_custom_engine=True)
    selected = select_backend(lm)
    address = selected.clients.get("api_base") or selected.clients.get("base_url")
    resolution = selected.resolution
    if not selected.native:
        address = address or os.environ.get(f"{lm.model.partition('/')[0].upper()}_API_BASE")
    if resolution is None:
        return Route(None, lm.model, address)
    definition = lookup(resolution.provider)
    is_cloud = definition is not None and definition.hosted
    return Route(resolution.provider, resolution.model, address, selected.native, selected.native and not is_cloud)


def set_transport(lm: Any, kind: type) -> bool:
    """Give a model's own engine a transport of this kind, unless it has one. Return False if it can take none."""
    engine = _native_engine(lm)
    if engine is None:
        return False
    with engine._lock:
        if not isinstance(engine.router._transport, kind):
            engine.router._transport = kind(**engine.config.transport_kwargs())
            engine.router._lms.clear()
            engine._providers.clear()
    return True


def native_client(lm: Any) -> Any:
    """Return the provider's client that a model with a native route sends through."""
    route = route_of(lm)
    return _native_engine(lm).router.lm(f"{route.provider}:{route.name}")


def models_request(lm: Any) -> tuple[str, list[tuple[str, str]]]:
    """Return the URL of the list of models on a model's server, and the headers that hold its key."""
    request = native_client(lm)._models_request()
    return request.url, request.headers


def _native_engine(lm: Any) -> Any:
    if not route_of(lm).is_native:
        return None
    call = prepare(lm, Request(model=lm.model, messages=(Message.user("."),)), {})
    engine, _ = _select_engine(lm, call, False)
    return engine if isinstance(engine, LM15Engine) else None


def embedding_request(embedder: Any, texts: list[str]) -> tuple[list[list[str]], dict[str, Any]]:
    """Return the batches that a `dspy.Embedder` would send, and its settings with those from the environment."""
    batches, _, settings, _ = embedder._preprocess(texts)
    return batches, settings


def evict_from_dspy_cache(lm: Any, request: Request, rollout_id: Any) -> None:
    """Drop one call from DSPy's cache, in memory and on disk."""
    key = _key_in_dspy_cache(lm, request, rollout_id)
    dspy.cache.memory_cache.pop(key, None)
    dspy.cache.disk_cache.pop(key, None)


def is_in_dspy_cache(lm: Any, request: Request, rollout_id: Any) -> bool:
    """Return whether DSPy's cache holds one call."""
    return _key_in_dspy_cache(lm, request, rollout_id) in dspy.cache


def _key_in_dspy_cache(lm: Any, request: Request, rollout_id: Any) -> Any:
    return dspy.cache.cache_key(prepare(lm, request, {}, rollout_id=rollout_id).key(lm), IGNORED_CACHE_KEYS)


def store_trace(uri: str, experiment: str, info: Any, spans: list[Any], *, as_file: bool) -> None:
    """Store a finished trace at this address. MLflow's public functions use the process's own address and tracer."""
    from mlflow.entities import TraceData
    from mlflow.tracing.client import TracingClient

    client = TracingClient(uri)
    if not as_file:
        client.log_spans(experiment, spans)
    stored = client.start_trace(info)
    if as_file:
        client._upload_trace_data(stored, TraceData(spans=spans))


def keep_for_finetuning(prediction: dspy.Prediction, messages: list[dict[str, str]], reply: str) -> None:
    """Have `dspy.BootstrapFinetune` train on this call as it was sent.

    Left alone it formats each call again with DSPy's own adapter, into a prompt that no stage ever sends.
    """
    prediction._sourcewise_chat = [*messages, {"role": "assistant", "content": reply}]
    module = sys.modules.get("dspy.teleprompt.bootstrap_finetune")
    if module:
        _prefer_calls_as_sent(module)


@cache
def _prefer_calls_as_sent(module: Any) -> None:
    format_again = module.build_call_data_from_trace

    def call_data(trace: list[Any], pred_ind: int, **options: Any) -> Any:
        _, _, prediction = trace[pred_ind]
        messages = getattr(prediction, "_sourcewise_chat", None)
        return {"messages": messages} if messages else format_again(trace, pred_ind, **options)

    module.build_call_data_from_trace = call_data
