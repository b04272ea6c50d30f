"""Which engine runs an embedded model, and what each of them offers."""

import atexit
import platform
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from dspy.lm15 import Request, Response

from sourcewise.core.errors import InputError, look_up

AUTO, OPENVINO, LLAMA_CPP = ENGINES = ("auto", "openvino", "llama.cpp")
_starting = threading.Lock()
_running: dict[tuple[str, Path, int, str], "Runtime"] = {}


class Runtime(Protocol):
    """A loaded model. It takes a GBNF `grammar` among a request's extensions, and reuses prefixes."""

    window: int

    def count_tokens(self, text: str) -> int: ...

    def complete(self, request: Request, *, keeps_prompts: bool) -> Response:
        """With `keeps_prompts`, its reading of a long prompt is kept for later processes, if it can do that."""

    def stop(self) -> None: ...


def check_engine(engine: str) -> None:
    look_up(dict.fromkeys(ENGINES), engine, "--engine")
    if engine == OPENVINO and not find_spec("openvino_genai"):
        raise InputError("--engine openvino needs the package openvino-genai. Install it, or use --engine llama.cpp.")


def fastest_engine() -> str:
    """For a model that both can run."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return OPENVINO if is_x86 and find_spec("openvino_genai") and not has_a_gpu() else LLAMA_CPP


def has_a_gpu() -> bool:
    """One that this build of llama.cpp can use."""
    import xllamacpp

    kinds = xllamacpp.ggml_backend_dev_type
    others = (kinds.GGML_BACKEND_DEVICE_TYPE_CPU, kinds.GGML_BACKEND_DEVICE_TYPE_ACCEL)
    return any(device["type"] not in others for device in xllamacpp.get_device_info())


def running(engine: str, weights: Path, window: int, version: str = "") -> Runtime:
    """Return these weights, loaded once for each `version` of their files. The window may be smaller than `window`."""
    key = (engine, weights, window, version)
    with _starting:
        if key not in _running or getattr(_running[key], "has_failed", False):
            _running[key] = _start(engine, weights, window)
        return _running[key]


def _start(engine: str, weights: Path, window: int) -> Runtime:
    if engine == OPENVINO:
        from sourcewise.local.pipeline import Pipeline

        return Pipeline(weights, window)
    from sourcewise.local.server import server_params, start

    return start(server_params(weights, window))


@atexit.register
def stop_all() -> None:
    while _running:
        _running.popitem()[1].stop()
