"""llama.cpp's server, inside this process: it starts on the first call and cannot outlive us."""

import atexit
import json
import os
import secrets
import threading
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.home import home
from sourcewise.lm.embedded.prompts import KeptPrompts

GGUF_MAGIC = b"GGUF"
PROMPT_CACHE_MIB = 4096
LONGEST_WINDOW_FOR_PLAIN_ATTENTION = 16_384
_ERRORS_ONLY = 1
_starting = threading.Lock()
_running: dict[tuple[Path, int], "Server"] = {}


@dataclass
class Server:
    url: str
    key: str
    window: int
    handle: Any
    prompts: KeptPrompts = field(init=False)

    def count_tokens(self, text: str) -> int:
        return len(self.request("/tokenize", {"content": text})["tokens"])

    def request(self, path: str, body: dict[str, Any] | None = None, timeout: float | None = 60) -> Any:
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, json.dumps(body).encode() if body else None, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=timeout) as response:
            return json.load(response)


def serve(weights: Path, window: int) -> Server:
    """The running server for these weights. Its window is `window`, or the model's own if that is smaller."""
    with _starting:
        if (weights, window) not in _running:
            _running[weights, window] = start(server_params(weights, window))
        return _running[weights, window]


def server_params(weights: Path, window: int) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.hostnames, params.port, params.ui = ["127.0.0.1"], 0, False
    # Other users and web pages can reach a loopback port; the key keeps them out.
    params.api_keys = [secrets.token_hex(16)]
    params.n_ctx, params.n_parallel, params.cache_ram_mib = window, 1, PROMPT_CACHE_MIB
    params.verbosity, params.warmup, params.fit_params = _ERRORS_ONLY, False, False
    params.slot_save_path = f"{home('prompts')}{os.sep}"
    # On a CPU, flash attention halves the speed of writing after a long text. Plain attention's memory grows with the
    # window, though: half a gigabyte at 8,192 tokens.
    devices = {device["type"] for device in xllamacpp.get_device_info()}
    only_a_cpu = devices == {xllamacpp.ggml_backend_dev_type.GGML_BACKEND_DEVICE_TYPE_CPU}
    if only_a_cpu and window <= LONGEST_WINDOW_FOR_PLAIN_ATTENTION:
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    if hasattr(os, "sched_getaffinity"):
        # llama.cpp counts the machine's cores, not those that a container may use.
        allowed = len(os.sched_getaffinity(0))
        if allowed < (os.cpu_count() or allowed):
            params.cpuparams.n_threads = params.cpuparams_batch.n_threads = allowed
    return params


def start(params: Any) -> Server:
    import xllamacpp

    weights, window = Path(params.model.path), params.n_ctx
    with weights.open("rb") as file:
        if file.read(len(GGUF_MAGIC)) != GGUF_MAGIC:
            raise InputError(f"{weights} is not a GGUF model file. For safetensors, name the folder that holds them.")
    try:
        handle = xllamacpp.Server(params)
    except RuntimeError as error:
        raise InputError(
            f"The model {weights} could not be loaded: it is damaged, or too large for this machine."
        ) from error
    server = Server(handle.listening_address, params.api_keys[0], window, handle)
    server.window = min(window, server.request("/props")["default_generation_settings"]["n_ctx"])
    server.prompts = KeptPrompts(server, home("prompts"), f"{weights.resolve()} {weights.stat().st_mtime_ns} {window}")
    return server


@atexit.register
def stop_all() -> None:
    while _running:
        _, server = _running.popitem()
        server.prompts.save()
        server.handle = None
