"""A model that runs on this machine, in the engine's process of `sourcewise.local`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from dspy.lm15 import Message, Request, Response, TokenLogprob, Usage

from sourcewise.core.progress import notify
from sourcewise.lm.backends.base import SERVER_WINDOW, Backend
from sourcewise.lm.backends.catalogue import FREE, parameters_in_name
from sourcewise.lm.backends.probes import LOCAL_WINDOW
from sourcewise.lm.context import LISTENERS
from sourcewise.lm.errors import CutReplyError, EndpointError, ModelError, UnknownModelError, WindowError
from sourcewise.lm.http.clients import ChatClient
from sourcewise.lm.tokens import messages_of
from sourcewise.local import errors as local
from sourcewise.local.client import RemoteModel
from sourcewise.local.files import OPENVINO_WEIGHTS_FILE, content_digest, count_parameters, weights_version
from sourcewise.local.lora import Lora, shipped_lora
from sourcewise.local.protocol import Chat, Completion, Setup
from sourcewise.local.runtime import AUTO, ENGINE_SECONDS, LLAMA_CPP, OPENVINO, fastest_engine
from sourcewise.local.weights import Model, find_weights

PLAIN_MODEL = "local/ibm-granite/granite-3.3-2b-instruct"
DEFAULT_MODEL = "local/default"
"""The plain model, with the shipped adapter for the stages that this was trained for."""
LORA_OPTION = "sourcewise_adapter"
"""The option of a request that names its adapter. The cache then tells tuned replies from plain ones."""
DEFAULT_MODEL_COST = (
    "The default model, Granite 3.3 2B, is a download of 5.1 GB, takes up to 2.7 GB more once converted, and runs in "
    "8 GB of memory. To use another, press Ctrl-C and name it with --model."
)
REQUESTS_AT_ONCE = 16
"""A step reads all the weights however few replies it writes, so replies are cheapest when many share it."""
TIMEOUT_SECONDS = 3600
"""A CPU may take many minutes over a full window, and there is no network that could hang."""
_MODEL_ERRORS: dict[type[local.LocalError], type[ModelError]] = {
    local.NoWeightsError: UnknownModelError,
    local.UnavailableError: EndpointError,
    local.RequestRefusedError: ModelError,
    local.PromptTooLongError: WindowError,
    local.OutOfMemoryError: CutReplyError,
}


class EmbeddedBackend(Backend):
    """A `local/` model. Its weights are found, and its engine started, when they are first needed."""

    place = "the embedded engine"
    price = FREE
    supports_grammar = True
    reads_a_prefix_once = True
    is_portable = False

    def __init__(self, model: str, window: int | None, engine: str = AUTO) -> None:
        super().__init__(model, window)
        self._name = (PLAIN_MODEL if model == DEFAULT_MODEL else model).removeprefix("local/")
        self._wanted_engine = engine
        self._clients: dict[str, ChatClient] = {}

    @property
    def base(self) -> Model:
        """The model without any adapter."""
        return Model.named(self._name)

    @property
    def shipped(self) -> Lora | None:
        """The adapter that comes with the model's name."""
        return shipped_lora() if self.model == DEFAULT_MODEL else None

    @property
    def is_at_hand(self) -> bool:
        return self.base.path.exists() or any(map(self.base.converted, (LLAMA_CPP, OPENVINO)))

    @cached_property
    def weights(self) -> Path:
        """The model's file or folder, downloaded and converted if need be."""
        engine = fastest_engine() if self._wanted_engine == AUTO else self._wanted_engine
        if self.model in (DEFAULT_MODEL, PLAIN_MODEL) and not self.base.converted(engine):
            notify(DEFAULT_MODEL_COST)
        with _as_model_errors():
            return find_weights(self._name, engine)

    @property
    def engine(self) -> str:
        """The engine that runs it. OpenVINO misreads some GGUF files, so it gets one only if the user says so."""
        if self.weights.is_dir() or self._wanted_engine == OPENVINO:
            return OPENVINO
        return LLAMA_CPP

    def lora_for(self, signature: str, own: Lora | None) -> Lora | None:
        if own and own.card.model == self._lineage:
            return own
        super().lora_for(signature, own)
        if self.shipped and signature in self.shipped.card.signatures:
            return self.shipped
        return None

    def send(self, request: Request) -> Response:
        extensions = dict(request.config.extensions or {})
        lora = Lora.named(extensions.pop(LORA_OPTION)) if LORA_OPTION in extensions else None
        request = replace(request, config=replace(request.config, extensions=extensions or None))
        model = self._remote(lora)
        with _as_model_errors():
            if self.engine == OPENVINO:
                return _complete_on_openvino(model, request)
            return self._complete_on_llama_cpp(model, request)

    def count_tokens(self, text: str) -> int:
        with _as_model_errors():
            return self._plain.count_tokens(text)

    @property
    def stated_window(self) -> int:
        return self.given_window or LOCAL_WINDOW

    @cached_property
    def known_window(self) -> int:
        with _as_model_errors():
            return self._plain.window

    @property
    def stated_parameters(self) -> int | None:
        """The number of parameters in weights that are on disk already, or else in the model's name."""
        on_disk = self.base.converted(OPENVINO) or self.base.converted(LLAMA_CPP) or self.base.path
        return count_parameters(on_disk) or parameters_in_name(self._name)

    @property
    def threads(self) -> int:  # type: ignore[override]
        """How many calls to make at once. Each of llama.cpp's slots would read a shared prefix again."""
        return REQUESTS_AT_ONCE if self.engine == OPENVINO else 1

    @property
    def shares_cache(self) -> bool:  # type: ignore[override]
        """Whether calls made at once reuse a prefix."""
        return self.engine == OPENVINO

    @cached_property
    def identity(self) -> str:
        if self.engine == OPENVINO:
            return f"{_identity(self.weights)} on {OPENVINO}"
        return _identity(self.weights)

    def legacy_keys(self) -> list[tuple[str, int]]:
        on_llama_cpp = self.base.converted(LLAMA_CPP) or self.weights
        earlier_window = min(self.given_window or SERVER_WINDOW, self.window)
        earlier = f"{_identity(on_llama_cpp)} {earlier_window}"
        # What this release read on llama.cpp serves on OpenVINO too.
        current = f"{_identity(on_llama_cpp)} {self.window} {content_digest(on_llama_cpp)}"
        return [(self.storage_key, self.window), (earlier, earlier_window), (current, self.window)]

    def _complete_on_llama_cpp(self, model: RemoteModel, request: Request) -> Response:
        """Send a request to llama.cpp's server as to any other. One that has started anew has another key."""
        with model.loaded() as server:
            if server.key not in self._clients:
                self._clients[server.key] = ChatClient(server.url, server.key, TIMEOUT_SECONDS)
            return self._clients[server.key].send("embedded", request)

    def _remote(self, lora: Lora | None) -> RemoteModel:
        weights = self.weights.absolute()
        return RemoteModel(
            Setup(engine=self.engine, weights=weights, version=self._version, window=self.stated_window, lora=lora)
        )

    @cached_property
    def _plain(self) -> RemoteModel:
        """The model without an adapter."""
        return self._remote(None)

    @cached_property
    def _lineage(self) -> str:
        return self.base.lineage()

    @cached_property
    def _version(self) -> str:
        return weights_version(self.weights)

    @cached_property
    def _content(self) -> str:
        """The digest of the weights. The engine loads only their `_version`, so this is found once."""
        return content_digest(self.weights)

    def _ask_for_parameters(self) -> int | None:
        if not self.is_at_hand and self.stated_parameters:
            return None  # its size alone is not worth a download
        return count_parameters(self.weights)

    def _ask_for_fingerprint(self) -> str:
        return self._content


def _complete_on_openvino(model: RemoteModel, request: Request) -> Response:
    asked = request.config
    forwarder = LISTENERS.get().forwarder
    schema = None
    if asked.response_format:
        schema = asked.response_format.get("schema", {"type": "object"})
    chat = Chat(
        setup=model.setup,
        messages=messages_of(request),
        max_tokens=asked.max_tokens,
        temperature=asked.temperature,
        top_p=asked.top_p,
        top_k=asked.top_k,
        seed=asked.seed,
        stop=list(asked.stop),
        grammar=(asked.extensions or {}).get("grammar"),
        json_schema=schema,
        wants_log_probabilities=asked.logprobs is not None,
        streams=forwarder is not None,
    )
    return _as_response(model.complete(chat, forwarder.show if forwarder else None), request.model)


def _as_response(reply: Completion, model: str) -> Response:
    log_probabilities = None
    if reply.log_probabilities is not None:
        log_probabilities = tuple(TokenLogprob(token, value) for token, value in reply.log_probabilities)
    return Response(
        id=None,
        model=model,
        message=Message.assistant(reply.text),
        finish_reason="length" if reply.is_cut else "stop",
        usage=Usage(
            input_tokens=reply.prompt_tokens, output_tokens=reply.written_tokens, cache_read_tokens=reply.cached_tokens
        ),
        logprobs=log_probabilities,
        provider_data={ENGINE_SECONDS: reply.seconds},
    )


@contextmanager
def _as_model_errors() -> Iterator[None]:
    """Raise an engine's failure as that of any model, which DSPy passes on and programs know."""
    try:
        yield
    except local.LocalError as error:
        raise _MODEL_ERRORS[type(error)](str(error)) from error


def _identity(weights: Path) -> str:
    file = weights / OPENVINO_WEIGHTS_FILE if weights.is_dir() else weights
    stat = file.stat()
    return f"{weights.resolve()} {stat.st_size} {stat.st_mtime_ns}"
