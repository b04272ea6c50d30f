"""llama.cpp's server, inside this process: it starts on the first call and cannot outlive us."""

import json
import os
import secrets
import urllib.request
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from dspy.lm15 import Request, Response

from sourcewise.core.errors import InputError
from sourcewise.core.files import digest
from sourcewise.core.home import home
from sourcewise.lm.http.clients import ChatClient
from sourcewise.lm.tokens import messages_of
from sourcewise.local.files import check_gguf, file_stamps
from sourcewise.local.prompts import KeptPrompts
from sourcewise.local.runtime import has_a_gpu

PROMPT_CACHE_MIB = 2048
LONGEST_WINDOW_FOR_PLAIN_ATTENTION = 16_384
_ERRORS_ONLY = 1
# A CPU may take many minutes over a full window, and there is no network that could hang.
TIMEOUT_SECONDS = 3600


@dataclass
class Server:
    url: str
    key: str
    window: int
    handle: Any
    prompts: KeptPrompts = field(init=False)

    def count_tokens(self, text: str) -> int:
        return len(self.request("/tokenize", {"content": text})["tokens"])

    def complete(self, request: Request, *, keeps_prompts: bool) -> Response:
        self.prompts.before(messages_of(request) if keeps_prompts else [])
        response = self._client.send("embedded", request)
        self.prompts.after(response.usage.input_tokens or 0, response.usage.cache_read_tokens or 0)
        return response

    def stop(self) -> None:
        self.prompts.save()
        self.handle = None

    @cached_property
    def _client(self) -> ChatClient:
        return ChatClient(f"{self.url}/v1", self.key, TIMEOUT_SECONDS)

    def request(self, path: str, body: dict[str, Any] | None = None, timeout: float | None = 60) -> Any:
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, json.dumps(body).encode() if body else None, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=timeout) as response:
            return json.load(response)


def server_params(weights: Path, window: int) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.hostnames, params.port, params.ui = ["127.0.0.1"], 0, False
    # Other users and web pages can reach a loopback port; the key keeps them out.
    params.api_keys = [secrets.token_hex(16)]
    params.n_ctx, params.n_parallel, params.cache_ram_mib = window, 1, PROMPT_CACHE_MIB
    params.verbosity, params.warmup, params.fit_params = _ERRORS_ONLY, False, False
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
            params.cpuparams.n_threads = params.cpuparams_batch.n_threads = allowed
    return params


def start(params: Any) -> Server:
    import xllamacpp

    weights, window = Path(params.model.path), params.n_ctx
    check_gguf(weights)
    try:
        handle = xllamacpp.Server(params)
    except RuntimeError as error:
        raise InputError(
            f"The model {weights} could not be loaded: it is damaged, or too large for this machine."
        ) from error
    server = Server(handle.listening_address, params.api_keys[0], window, handle)
    server.window = min(window, server.request("/props")["default_generation_settings"]["n_ctx"])
    server.prompts = KeptPrompts(server, home("prompts"), digest([file_stamps(weights), window]))
    return server
