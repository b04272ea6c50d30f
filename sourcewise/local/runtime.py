"""Which engine runs an embedded model."""

import json
import os
import platform
import time
from importlib.util import find_spec
from pathlib import Path

from sourcewise.core.errors import InputError, look_up
from sourcewise.core.files import digest, write_text
from sourcewise.core.home import models_folder
from sourcewise.local.files import file_stamps

AUTO = "auto"
OPENVINO = "openvino"
LLAMA_CPP = "llama.cpp"
ENGINES = (AUTO, OPENVINO, LLAMA_CPP)
ENGINE_SECONDS = "engine_seconds"
"""Where a response's `provider_data` says how long it took."""
SECONDS_BETWEEN_LOOKS_FOR_A_GPU = 3600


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
    """Whether there is a GPU that this build of llama.cpp can use. Looking loads llama.cpp, so the answer is kept."""
    devices = {name: value for name, value in os.environ.items() if name.endswith("_VISIBLE_DEVICES")}
    note = models_folder() / f"{digest([platform.node(), package_stamps('xllamacpp'), devices])}.gpu"
    if not note.exists() or time.time() - note.stat().st_mtime > SECONDS_BETWEEN_LOOKS_FOR_A_GPU:
        write_text(note, json.dumps(_finds_a_gpu()))
    return bool(json.loads(note.read_text(encoding="utf-8")))


def package_stamps(name: str) -> list[tuple[str, int, int, int]]:
    """Return what changes whenever a package is installed anew, without importing it."""
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        return []
    return file_stamps(Path(spec.origin))


def _finds_a_gpu() -> bool:
    import xllamacpp

    kinds = xllamacpp.ggml_backend_dev_type
    others = (kinds.GGML_BACKEND_DEVICE_TYPE_CPU, kinds.GGML_BACKEND_DEVICE_TYPE_ACCEL)
    return any(device["type"] not in others for device in xllamacpp.get_device_info())
