"""Asking a model's server about its window, its weights and their size, and whether it needs a key."""

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from sourcewise.core.addresses import is_local_url
from sourcewise.core.files import digest
from sourcewise.lm.backends.catalogue import parameters_in_name
from sourcewise.lm.http.clients import JsonClient
from sourcewise.local.files import file_stamps

LOCAL_WINDOW = 16_384
"""For a model on the user's own machine, whose memory grows with it."""
_WINDOW_FIELDS = (
    "max_model_len",  # vLLM
    "loaded_context_length",  # LM Studio
    "context_length",  # OpenRouter
    "context_window",  # Groq
    "max_input_tokens",  # Anthropic
    "inputTokenLimit",  # Gemini
)
# Only fields that are known to follow the weights. Others, such as `created`, change at every request or restart.
_WEIGHT_FIELDS = (
    "root",  # vLLM
    "parent",  # vLLM
    "meta",  # llama.cpp
    "model_path",  # llama.cpp
    "publisher",  # LM Studio
    "arch",  # LM Studio
    "quantization",  # LM Studio
    "digest",
    "canonical_slug",
)
_PATH_FIELDS = ("root", "model_path")
_KEY_FROM_OPENAI = re.compile(r"sk-(proj-|svcacct-|admin-|[\w-]+T3BlbkFJ)")


def key_for_server(url: str, key: str) -> str:
    """Return the key to send to the server at `url`, which may be none.

    A key that OpenAI issued is of use only to OpenAI or a gateway to it, and those list no models without it.
    """
    key = key.strip()
    if _KEY_FROM_OPENAI.match(key) and _entries(JsonClient().describe(f"{url.rstrip('/')}/models").get("data")):
        return ""
    return key


def window_in(entry: dict[str, Any]) -> int | None:
    """Return the window that a model's entry in a list of models states."""
    for field in _WINDOW_FIELDS:
        window = _positive(entry.get(field))
        if window:
            return window
    return None


class OllamaProbe:
    """Asks Ollama about one of its models."""

    def __init__(self, root: str, name: str, http: JsonClient) -> None:
        self._root = root
        self._name = name
        self._http = http

    def window(self) -> int | None:
        """Return the model's own `num_ctx`; or else all that it takes, up to a size that most machines can hold."""
        shown = self._http.describe(f"{self._root}/api/show", {"model": self._name})
        stated = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters", ""), re.MULTILINE)
        if stated:
            return int(stated[1])
        for field, value in shown.get("model_info", {}).items():
            if field.endswith(".context_length"):
                return min(int(value), LOCAL_WINDOW)
        return None

    def parameters(self) -> int | None:
        """Return the number of parameters in the model's details."""
        shown = self._http.describe(f"{self._root}/api/show", {"model": self._name})
        count = _positive(_section(shown, "model_info").get("general.parameter_count"))
        return count or parameters_in_name(str(_section(shown, "details").get("parameter_size")))

    def fingerprint(self) -> str | None:
        """Return the digest of the model's weights, template and parameters. A cloud model's covers no weights."""
        names = (self._name.lower(), f"{self._name.lower()}:latest")
        for entry in _entries(self._http.describe(f"{self._root}/api/tags").get("models")):
            if str(entry.get("name") or entry.get("model")).lower() in names and not entry.get("remote_host"):
                return entry.get("digest") or None
        return None


class ServerProbe:
    """Asks a server that speaks OpenAI's API at `url` about one of its models."""

    def __init__(self, url: str, name: str, http: JsonClient) -> None:
        self._url = url
        self._root = url.removesuffix("/v1")
        self._name = name
        self._http = http
        self.ollama = OllamaProbe(self._root, name, http)

    @cached_property
    def is_ollama(self) -> bool:
        """Whether the server is Ollama. Others answer one of its routes, but not both."""
        return self._http.describe(f"{self._root}/api/version").keys() == {"version"} and bool(self.ollama.window())

    def window(self) -> int | None:
        """Return the window from the first route that states one."""
        return (
            window_in(self._entry_at(f"{self._url}/models"))
            or self._llama_cpp_window()
            or window_in(self._entry_at(f"{self._root}/api/v0/models"))
        )

    def parameters(self) -> int | None:
        """Return the number of parameters from the first route that tells it."""
        if self.is_ollama:
            return self.ollama.parameters()
        entry = self._entry_at(f"{self._url}/models")
        return (
            _positive(_section(entry, "meta").get("n_params"))  # llama.cpp
            or parameters_in_name(str(entry.get("root")))  # vLLM, which names the weights behind an alias
            or self._lm_studio_parameters()
        )

    def _lm_studio_parameters(self) -> int | None:
        for entry in _entries(self._http.describe(f"{self._root}/api/v1/models").get("models")):
            if entry.get("key") == self._name:
                return parameters_in_name(str(entry.get("params_string")))
        return None

    def fingerprint(self) -> str | None:
        """Return a digest of all that the server says of the weights; None if that is no more than their name."""
        if self.is_ollama:
            return self.ollama.fingerprint()
        properties = self._http.describe(f"{self._root}/props")
        said = {**self._entry_at(f"{self._root}/api/v0/models"), **self._entry_at(f"{self._url}/models")}
        # As a router of several models, llama.cpp gives the path `none`.
        if properties.get("model_path", "none") != "none":
            said["model_path"] = properties["model_path"]
        details = {field: said[field] for field in _WEIGHT_FIELDS if said.get(field) and said[field] != self._name}
        files = self._local_files(said)
        if not details and not files:
            return None
        adapters = self._http.describe(f"{self._root}/lora-adapters") if properties else {}
        return digest([said.get("id"), details, files, properties.get("chat_template"), adapters])

    def _local_files(self, said: dict[str, Any]) -> list[Any]:
        """Return the stamps of weights on this machine. Training again often writes the same size to the same path."""
        stamps = []
        for field in _PATH_FIELDS:
            path = Path(str(said.get(field)))
            if path.is_absolute() and is_local_url(self._url):
                with suppress(OSError, ValueError):
                    stamps += file_stamps(path)
        return stamps

    def _llama_cpp_window(self) -> int | None:
        properties = self._http.describe(f"{self._root}/props")
        return _positive(_section(properties, "default_generation_settings").get("n_ctx"))

    def _entry_at(self, url: str) -> dict[str, Any]:
        """Return the model's entry in a list. A server of only one model answers to any name."""
        entries = _entries(self._http.describe(url).get("data"))
        for entry in entries:
            if entry.get("id") == self._name or len(entries) == 1:
                return entry
        return {}


def _entries(listed: Any) -> list[dict[str, Any]]:
    if not isinstance(listed, list):
        return []
    return [entry for entry in listed if isinstance(entry, dict)]


def _section(said: dict[str, Any], name: str) -> dict[str, Any]:
    section = said.get(name)
    return section if isinstance(section, dict) else {}


def _positive(value: Any) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
