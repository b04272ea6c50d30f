"""A model on llama.cpp's server, inside the engine's process. Commands send their requests straight to it."""

import json
import secrets
import urllib.request
from pathlib import Path
from typing import Any, NoReturn

from sourcewise.core.errors import InputError
from sourcewise.core.home import models_folder
from sourcewise.core.threads import limit_on_cores
from sourcewise.local.errors import RequestRefusedError
from sourcewise.local.files import check_gguf
from sourcewise.local.lora import Lora
from sourcewise.local.protocol import Chat, Loaded
from sourcewise.local.runtime import has_a_gpu

PROMPT_CACHE_MIB = 2048
LONGEST_WINDOW_FOR_PLAIN_ATTENTION = 16_384
_ERRORS_ONLY = 1


class Server:
    """A running server, which has threads of its own. `handle` keeps it alive."""

    has_failed = False
    unfinished = 0

    def __init__(self, url: str, key: str, window: int, handle: Any) -> None:
        self.url = url
        self.key = key
        self.window = window
        self._handle = handle
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def describe(self) -> Loaded:
        """Return what a command must know of this model."""
        return Loaded(window=self.window, url=f"{self.url}/v1", key=self.key)

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in a text."""
        return len(self.request("/tokenize", {"content": text})["tokens"])

    def begin(self, chat: Chat) -> NoReturn:
        """Refuse a request that should have gone to the server."""
        raise RequestRefusedError("llama.cpp takes requests at its own address.")

    def step(self) -> None:
        """Do nothing, since the server works by itself."""

    def stop(self) -> None:
        """Unload the model."""
        self._handle = None

    def request(self, path: str, body: dict[str, Any] | None = None, timeout: float | None = 60) -> Any:
        """GET one of llama.cpp's own routes, or POST a `body` to it, past any proxy. Return the reply's JSON."""
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        data = json.dumps(body).encode() if body else None
        with self._opener.open(urllib.request.Request(self.url + path, data, headers), timeout=timeout) as response:
            return json.load(response)


def start_server(weights: Path, window: int, lora: Lora | None = None) -> Server:
    """Load a GGUF file. The server's window may be smaller than `window`."""
    check_gguf(weights)
    import xllamacpp

    params = _server_params(weights, window)
    if lora:
        params.lora_adapters = [xllamacpp.CommonAdapterLoraInfo(str(_as_gguf(lora)), 1.0)]
    try:
        handle = xllamacpp.Server(params)
    except RuntimeError as error:
        raise InputError(
            f"The model {weights} could not be loaded: it is damaged, or too large for this machine."
        ) from error
    server = Server(handle.listening_address, params.api_keys[0], window, handle)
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
    # On a CPU, flash attention halves the speed of writing after a long text. Plain attention's memory grows with the
    # window, though: half a gigabyte at 8,192 tokens.
    if not has_a_gpu() and window <= LONGEST_WINDOW_FOR_PLAIN_ATTENTION:
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    cores = limit_on_cores()
    if cores:
        params.cpuparams.n_threads = cores
        params.cpuparams_batch.n_threads = cores
    return params
