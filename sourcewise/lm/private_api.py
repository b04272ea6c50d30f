"""All that is used of DSPy and MLflow beyond their public API. Check this file when upgrading either."""

from typing import Any

import dspy
from dspy._vendor.lm15.errors import map_http_error
from dspy._vendor.lm15.serde import request_to_dict, response_from_dict, response_to_dict
from dspy._vendor.lm15.transports import StdlibTransport, TransportError, TransportRequest
from dspy.clients.call_result import response_text
from dspy.clients.errors import error_boundary
from dspy.clients.execution import IGNORED_CACHE_KEYS, prepare
from dspy.clients.requests import build_request
from dspy.lm15 import Request

__all__ = [
    "LINKED_PROMPTS_TAG",
    "PROMPT_EXPERIMENTS_TAG",
    "MiproOverCandidates",
    "StdlibTransport",
    "TransportError",
    "TransportRequest",
    "build_request",
    "error_boundary",
    "evict_from_dspy_cache",
    "map_http_error",
    "model_info",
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
    from dspy.clients.model_metadata import model_info

    return dict(model_info(provider, name) or {})


def evict_from_dspy_cache(lm: Any, request: Request, rollout_id: Any) -> None:
    key = dspy.cache.cache_key(prepare(lm, request, {}, rollout_id=rollout_id).key(lm), IGNORED_CACHE_KEYS)
    dspy.cache.memory_cache.pop(key, None)
    dspy.cache.disk_cache.pop(key, None)


class MiproOverCandidates(dspy.MIPROv2):
    """MIPROv2's search alone, over given candidates for each predictor."""

    def __init__(self, demos: list[list[Any]], instructions: list[list[str]], **options: Any) -> None:
        super().__init__(auto=None, **options)
        self.candidates = dict(enumerate(demos)), dict(enumerate(instructions))

    def _bootstrap_fewshot_examples(self, *_: Any, **__: Any) -> dict[int, list[Any]]:
        return self.candidates[0]

    def _propose_instructions(self, *_: Any, **__: Any) -> dict[int, list[str]]:
        return self.candidates[1]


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
