"""Which engine runs an embedded model, and what each of them offers."""

import atexit
import platform
import threading
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from dspy.lm15 import Request, Response

from sourcewise.core.errors import InputError, look_up
from sourcewise.local.lora import Lora

AUTO = "auto"
OPENVINO = "openvino"
LLAMA_CPP = "llama.cpp"
ENGINES = (AUTO, OPENVINO, LLAMA_CPP)
ENGINE_SECONDS = "engine_seconds"
"""Where a response's `provider_data` says how long it took."""
_starting = threading.Lock()
_running: dict[tuple[str, Path, int, str, str], "Runtime"] = {}


@dataclass(frozen=True)
class Call:
    """A request, with what its caller lends the engine."""

    request: Request
    """Its extensions may hold a GBNF `grammar`."""
    messages: list[dict[str, str]]
    """Its turns, as chat templates take them."""
    post: Callable[[str, str, Request], Response]
    """For an engine that is a server: sends a request to OpenAI's API at a URL, with a key."""
    on_text: Callable[[str], None] | None = None
    """For an engine that is not: takes the reply so far, as it grows."""
    keeps_prompt: bool = False
    """Whether the reading of a long prompt is kept for later processes, by an engine that can do that."""


class Runtime(Protocol):
    """A loaded model, which follows grammars and reuses prefixes."""

    window: int

    @property
    def has_failed(self) -> bool:
        """Whether it must be loaded again."""

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in a text."""

    def complete(self, call: Call) -> Response:
        """Return the model's reply."""

    def stop(self) -> None:
        """Unload the model."""


def check_engine(engine: str) -> None:
    """Refuse an engine that does not exist or is not installed."""
    look_up(dict.fromkeys(ENGINES), engine, "--engine")
    if engine == OPENVINO and not find_spec("openvino_genai"):
        raise InputError("--engine openvino needs the package openvino-genai. Install it, or use --engine llama.cpp.")


def fastest_engine() -> str:
    """Return the faster engine on this machine, for a model that both can run."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    if is_x86 and find_spec("openvino_genai") and not has_a_gpu():
        return OPENVINO
    return LLAMA_CPP


def has_a_gpu() -> bool:
    """Whether there is a GPU that this build of llama.cpp can use."""
    import xllamacpp

    kinds = xllamacpp.ggml_backend_dev_type
    others = (kinds.GGML_BACKEND_DEVICE_TYPE_CPU, kinds.GGML_BACKEND_DEVICE_TYPE_ACCEL)
    return any(device["type"] not in others for device in xllamacpp.get_device_info())


def running(engine: str, weights: Path, window: int, version: str = "", lora: Lora | None = None) -> Runtime:
    """Return these weights, loaded once for each `version` of their files. The window may be smaller than `window`.

    Each adapter has a runtime of its own, since what one has read is of no use to another.
    """
    key = (engine, weights, window, version, lora.name if lora else "")
    with _starting:
        if key not in _running or _running[key].has_failed:
            _running[key] = _start(engine, weights, window, lora)
        return _running[key]


@atexit.register
def stop_all() -> None:
    """Unload every model."""
    while _running:
        _, runtime = _running.popitem()
        runtime.stop()


def _start(engine: str, weights: Path, window: int, lora: Lora | None) -> Runtime:
    if engine == OPENVINO:
        from sourcewise.local.pipeline import Pipeline

        return Pipeline(weights, window, lora)
    from sourcewise.local.server import start_server

    return start_server(weights, window, lora)
