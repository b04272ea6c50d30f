"""A model on OpenVINO GenAI, inside the engine's process."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import openvino as ov
import openvino_genai as genai
from safetensors.numpy import save

from sourcewise.core.errors import InputError
from sourcewise.local.batching import BLOCK_TOKENS, Batcher, Generation
from sourcewise.local.errors import PromptTooLongError
from sourcewise.local.files import OPENVINO_NETWORK_FILE, read_limits, read_tokenizer
from sourcewise.local.lora import PROJECTIONS, Lora
from sourcewise.local.protocol import Chat, Completion, Loaded

WINDOWS_CACHED = 1.25
TOKENS_IN_A_STEP = 256
DEFAULT_TOP_P = 0.95
DEFAULT_TOP_K = 40
PRECISION = "INFERENCE_PRECISION_HINT"
PROPERTIES = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": "128", "KV_CACHE_PRECISION": "u8"}
_NO_TOKEN = -1


class Pipeline:
    """A model that `export` wrote, or a GGUF file that OpenVINO can load.

    Its network is loaded by the first call, so one that only counts tokens takes no memory for it.
    """

    def __init__(self, weights: Path, window: int, lora: Lora | None = None, **properties: Any) -> None:
        limits = read_limits(weights)
        self.window = min(window, limits.window)
        self._weights = weights
        self._lora = lora
        self._properties = properties
        with self._loading():
            self._openvino_tokenizer = genai.Tokenizer(weights)
        self._model_tokenizer = None
        if weights.is_dir():
            self._model_tokenizer = read_tokenizer(weights)
        self.end_tokens = {*limits.ends, self._openvino_tokenizer.get_eos_token_id()} - {_NO_TOKEN}
        self._batcher: Batcher | None = None

    @property
    def has_failed(self) -> bool:
        """Whether it must be loaded again."""
        return self._batcher is not None and self._batcher.has_failed

    @property
    def unfinished(self) -> int:
        """The number of requests that still need steps."""
        return self._batcher.unfinished if self._batcher else 0

    def describe(self) -> Loaded:
        """Return what a command must know of this model."""
        return Loaded(window=self.window)

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in a text."""
        return len(self.encode(text))

    def encode(self, text: str) -> list[int]:
        """Return a text's tokens, by the model's own tokenizer if it has one."""
        if self._model_tokenizer is None:
            return list(self._openvino_tokenizer.encode(text, add_special_tokens=False).input_ids.data[0].tolist())
        return list(self._model_tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: list[int]) -> str:
        """Return the text of some tokens."""
        tokenizer = self._model_tokenizer or self._openvino_tokenizer
        return str(tokenizer.decode([token for token in tokens if token not in self.end_tokens]))

    def begin(self, chat: Chat) -> "Reply":
        """Queue a request, and return its reply, which grows with each `step`."""
        text = self._openvino_tokenizer.apply_chat_template(
            chat.messages, True, extra_context={"enable_thinking": False}
        )
        prompt = self.encode(text)
        if len(prompt) >= self.window:
            raise PromptTooLongError(f"A prompt of {len(prompt):,} tokens does not fit the window of {self.window:,}.")
        generation = Generation(prompt, self._generation_config(chat, self.window - len(prompt)))
        self.load().add(generation)
        return Reply(self, generation)

    def step(self) -> None:
        """Take each request a little further."""
        if self._batcher:
            self._batcher.step()

    def stop(self) -> None:
        """Unload the network."""
        self._batcher = None

    def load(self) -> Batcher:
        """Load the network, unless that is done, and return what runs it."""
        if self._batcher is None:
            scheduler = genai.SchedulerConfig()
            scheduler.enable_prefix_caching = True
            scheduler.max_num_batched_tokens = TOKENS_IN_A_STEP
            scheduler.num_kv_blocks = int(self.window * WINDOWS_CACHED) // BLOCK_TOKENS + 2
            properties = {**PROPERTIES, **_precision(), **self._properties}
            if self._lora:
                properties["adapters"] = _adapter_config(self._lora, self._weights)
            with self._loading():
                pipeline = genai.ContinuousBatchingPipeline(
                    self._weights, self._openvino_tokenizer, scheduler, "CPU", **properties
                )
            self._batcher = Batcher(pipeline, scheduler.num_kv_blocks)
        return self._batcher

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, IndexError) as error:
            remedy = "Delete it, to have it made again" if self._weights.is_dir() else "Try --engine llama.cpp"
            raise InputError(f"OpenVINO cannot load the model {self._weights}. {remedy}.") from error

    def _generation_config(self, asked: Chat, tokens_left: int) -> Any:
        config = genai.GenerationConfig()
        config.max_new_tokens = min(asked.max_tokens or tokens_left, tokens_left)
        config.stop_token_ids = self.end_tokens
        config.stop_strings = set(asked.stop)
        if asked.wants_log_probabilities:
            config.logprobs = 1
        if asked.temperature:
            config.do_sample = True
            config.temperature = asked.temperature
            config.top_p = asked.top_p or DEFAULT_TOP_P
            config.top_k = asked.top_k or DEFAULT_TOP_K
            config.rng_seed = secrets.randbits(32) if asked.seed is None else asked.seed
        if asked.grammar:
            config.structured_output_config = genai.StructuredOutputConfig(grammar=asked.grammar)
        elif asked.json_schema is not None:
            config.structured_output_config = genai.StructuredOutputConfig(json_schema=json.dumps(asked.json_schema))
        return config


@dataclass(frozen=True)
class Reply:
    """A generation, read as text."""

    pipeline: Pipeline
    generation: Generation

    def text_so_far(self) -> str:
        """Return what has been written."""
        # A character of several tokens decodes as a replacement mark until its last one comes.
        return self.pipeline.decode(self.generation.written).rstrip("\ufffd")

    def completion(self) -> Completion:
        """Return the finished reply."""
        generation = self.generation
        written = generation.written
        has_ended = bool(written) and written[-1] in self.pipeline.end_tokens
        return Completion(
            text=self.pipeline.decode(written),
            is_cut=generation.is_cut and not has_ended,
            prompt_tokens=len(generation.prompt),
            cached_tokens=generation.cached_tokens,
            written_tokens=len(written),
            log_probabilities=self._log_probabilities() if generation.config.logprobs else None,
            seconds=generation.seconds,
        )

    def _log_probabilities(self) -> list[tuple[str, float]]:
        scored = zip(self.generation.written, self.generation.log_probabilities, strict=True)
        return [(self.pipeline.decode([token]), min(value, 0.0)) for token, value in scored]


def _adapter_config(lora: Lora, weights: Path) -> Any:
    """Return the adapter as OpenVINO takes it: each update under the name of the product that it adds to."""
    network = ElementTree.parse(weights / OPENVINO_NETWORK_FILE)
    names = [product.attrib["name"] for product in network.iterfind("layers/layer[@type='MatMul']")]
    # A node's name ends in a number that counts up as `export` builds the network.
    names.sort(key=lambda name: int(name.rpartition("_")[2]))
    order = list(PROJECTIONS)
    tensors = {}
    for layer, projection, down, up in lora.updates():
        name = names[layer * len(order) + order.index(projection)]
        tensors[f"base_model.model.{name}.lora_A.weight"] = down
        tensors[f"base_model.model.{name}.lora_B.weight"] = up
    content = ov.Tensor(np.frombuffer(save(tensors), dtype=np.uint8).copy())
    return genai.AdapterConfig(genai.Adapter(content), 1.0, genai.AdapterConfig.Mode.MODE_STATIC)


def _precision() -> dict[str, str]:
    """Turn down bfloat16, which OpenVINO takes wherever a processor has it. It writes more slowly than eight bits."""
    if ov.Core().get_property("CPU", PRECISION) == ov.Type.bf16:
        return {PRECISION: "f32"}
    return {}
