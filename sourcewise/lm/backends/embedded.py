"""A model that runs inside this process."""

from functools import cached_property
from pathlib import Path

from dspy.lm15 import Request, Response

from sourcewise.core.files import digest
from sourcewise.core.progress import notify
from sourcewise.lm.backends.base import Backend
from sourcewise.lm.backends.catalogue import FREE
from sourcewise.lm.backends.probes import LOCAL_WINDOW
from sourcewise.lm.backends.routed import SERVER_WINDOW
from sourcewise.local.files import content_digest, count_parameters, file_stamps
from sourcewise.local.runtime import AUTO, LLAMA_CPP, OPENVINO, Runtime, fastest_engine, running
from sourcewise.local.weights import Model, find_weights

DEFAULT_MODEL = "local/ibm-granite/granite-3.3-2b-instruct"
DEFAULT_MODEL_COST = (
    "The default model, Granite 3.3 2B, is a download of 5.1 GB, takes up to 2.7 GB more once converted, and runs in "
    "8 GB of memory. To use another, press Ctrl-C and name it with --model."
)
REQUESTS_AT_ONCE = 8


class EmbeddedBackend(Backend):
    place = "the embedded engine"
    supports_grammar = True
    price = FREE

    def __init__(self, model: str, window: int | None, engine: str = AUTO, *, keeps_prompts: bool) -> None:
        super().__init__(model, window)
        self._name, self._engine, self._keeps_prompts = model.removeprefix("local/"), engine, keeps_prompts

    @cached_property
    def weights(self) -> Path:
        engine = fastest_engine() if self._engine == AUTO else self._engine
        if self.model == DEFAULT_MODEL and not Model.named(self._name).converted(engine):
            notify(DEFAULT_MODEL_COST)
        return find_weights(self._name, engine)

    @property
    def engine(self) -> str:
        """A ready-made GGUF file goes to llama.cpp unless the user says otherwise: OpenVINO misreads some."""
        return OPENVINO if self.weights.is_dir() or self._engine == OPENVINO else LLAMA_CPP

    @property
    def runtime(self) -> Runtime:
        return running(self.engine, self.weights, self.stated_window, self._version)

    @cached_property
    def _version(self) -> str:
        return digest(file_stamps(self.weights))

    @cached_property
    def _content(self) -> str:
        """The weights are loaded once, so this too is found once."""
        return content_digest(self.weights)

    @property
    def stated_window(self) -> int:
        return self._window or LOCAL_WINDOW

    @cached_property
    def known_window(self) -> int:
        return self.runtime.window

    @property
    def stated_parameters(self) -> int | None:
        model = Model.named(self._name)
        on_disk = model.converted(OPENVINO) or model.converted(LLAMA_CPP) or model.path
        return count_parameters(on_disk) or super().stated_parameters

    @cached_property
    def identity(self) -> str:
        return _identity(self.weights) + f" on {OPENVINO}" * (self.engine == OPENVINO)

    @property
    def threads(self) -> int:
        """llama.cpp runs one call at a time, since each of its slots would read a shared prefix again."""
        return REQUESTS_AT_ONCE if self.engine == OPENVINO else 1

    @property
    def shares_cache(self) -> bool:
        return self.engine == OPENVINO

    def legacy_identities(self) -> list[tuple[str, int]]:
        on_llama_cpp = Model.named(self._name).converted(LLAMA_CPP) or self.weights
        earlier_window = min(self._window or SERVER_WINDOW, self.window)
        earlier = f"{_identity(on_llama_cpp)} {earlier_window}"
        # What this release read on llama.cpp serves on OpenVINO too.
        current = f"{_identity(on_llama_cpp)} {self.window} {content_digest(on_llama_cpp)}"
        return [(f"{self.identity} {self.window}", self.window), (earlier, earlier_window), (current, self.window)]

    def count_tokens(self, text: str) -> int:
        return self.runtime.count_tokens(text)

    def send(self, request: Request) -> Response:
        return self.runtime.complete(request, keeps_prompts=self._keeps_prompts)

    def _ask_for_parameters(self) -> int | None:
        return count_parameters(self.weights)

    def _ask_for_fingerprint(self) -> str:
        return self._content


def _identity(weights: Path) -> str:
    file = (weights / "openvino_model.bin" if weights.is_dir() else weights).stat()
    return f"{weights.resolve()} {file.st_size} {file.st_mtime_ns}"
