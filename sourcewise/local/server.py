"""llama.cpp's server, inside this process: it starts on the first call and cannot outlive us."""

import json
import os
import secrets
import urllib.request
from pathlib import Path
from typing import Any

from dspy.lm15 import Response

from sourcewise.core.errors import InputError
from sourcewise.core.files import digest
from sourcewise.core.home import home, models_folder
from sourcewise.local.files import check_gguf, file_stamps
from sourcewise.local.lora import Lora
from sourcewise.local.prompts import KeptPrompts
from sourcewise.local.runtime import Call, has_a_gpu

PROMPT_CACHE_MIB = 2048
LONGEST_WINDOW_FOR_PLAIN_ATTENTION = 16_384
_ERRORS_ONLY = 1


class Server:
    """A running server. `handle` keeps it alive, and `model_key` names the prompts that it keeps on disk."""

    has_failed = False

    def __init__(self, url: str, key: str, window: int, handle: Any, model_key: str) -> None:
        self.url = url
        self.key = key
        self.window = window
        self._handle = handle
        self._prompts = KeptPrompts(self.request, home("prompts"), model_key)

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in a text."""
        return len(self.request("/tokenize", {"content": text})["tokens"])

    def complete(self, call: Call) -> Response:
        """Return the model's reply."""
        self._prompts.before_call(call.messages if call.keeps_prompt else [])
        response = call.post(f"{self.url}/v1", self.key, call.request)
        self._prompts.after_call(response.usage.input_tokens or 0, response.usage.cache_read_tokens or 0)
        return response

    def stop(self) -> None:
        """Save the last long prompt, and unload the model."""
        self._prompts.save()
        self._handle = None

    def request(self, path: str, body: dict[str, Any] | None = None, timeout: float | None = 60) -> Any:
        """GET one of llama.cpp's own routes, or POST a `body` to it, past any proxy. Return the reply's JSON."""
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        data = json.dumps(body).encode() if body else None
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(self.url + path, data, headers), timeout=timeout) as response:
            return json.load(response)


def start_server(weights: Path, window: int, lora: Lora | None = None) -> Server:
    """Load a GGUF file. The server's window may be smaller than `window`."""
    import xllamacpp

    check_gguf(weights)
    params = _server_params(weights, window)
    identity = [file_stamps(weights), window]
    if lora:
        params.lora_adapters = [xllamacpp.CommonAdapterLoraInfo(str(_as_gguf(lora)), 1.0)]
        identity.append(lora.name)
    try:
        handle = xllamacpp.Server(params)
    except RuntimeError as error:
        raise InputError(
            f"The model {weights} could not be loaded: it is damaged, or too large for this machine."
        ) from error
    model_key = digest(identity)
    server = Server(handle.listening_address, params.api_keys[0], window, handle, model_key)
    server.window = min(window, server.request("/props")["default_generation_settings"]["n_ctx"])
    return server


def _as_gguf(lora: Lora) -> Path:
    """Return the adapter in llama.cpp's format, converted once."""
    from sourcewise.local.convert import convert_lora

    target = (models_folder() / lora.name).with_suffix(".gguf")
    if not target.exists():
        convert_lora(lora, target)
    return target


def _server_params(weights: Path, window: int) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.ui = False
    # Other users and web pages can reach a loopback port; the key keeps them out.
    params.api_keys = [secrets.token_hex(16)]
    params.n_ctx = window
    params.n_parallel = 1
    params.cache_ram_mib = PROMPT_CACHE_MIB
    params.verbosity = _ERRORS_ONLY
    params.warmup = False
    params.fit_params = False
    # Under a grammar, a template that opens <think> would have the whole reply taken for thinking.
    params.enable_reasoning = 0
    params.slot_save_path = f"{home('prompts')}{os.sep}"
    # On a CPU, flash attention halves the speed of writing after a long text. Plain attention's memory grows with the
    # window, though: half a gigabyte at 8,192 tokens.
    if not has_a_gpu() and window <= LONGEST_WINDOW_FOR_PLAIN_ATTENTION:
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    if hasattr(os, "sched_getaffinity"):
        # llama.cpp counts the machine's cores, not those that a container may use.
        allowed = len(os.sched_getaffinity(0))
        if allowed < (os.cpu_count() or allowed):
            params.cpuparams.n_threads = allowed
            params.cpuparams_batch.n_threads = allowed
    return params
