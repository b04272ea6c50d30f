"""OpenVINO GenAI, inside this process."""

import json
import secrets
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import openvino as ov
import openvino_genai as genai
from dspy.lm15 import Config, Message, Response, Usage
from tokenizers import Tokenizer

from sourcewise.core.errors import InputError
from sourcewise.local.batching import BLOCK_TOKENS, Batcher, Generation
from sourcewise.local.errors import PromptTooLongError
from sourcewise.local.files import check_gguf
from sourcewise.local.runtime import ENGINE_SECONDS, Call

TOKENIZER_FILE = "tokenizer.json"
LIMITS_FILE = "limits.json"
WINDOWS_CACHED = 1.25
TOKENS_IN_A_STEP = 256
DEFAULT_TOP_P = 0.95
DEFAULT_TOP_K = 40
PRECISION = "INFERENCE_PRECISION_HINT"
PROPERTIES = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": "128", "KV_CACHE_PRECISION": "u8"}
_NO_TOKEN = -1


class Pipeline:
    """A model that `export` wrote, or a GGUF file that OpenVINO can load."""

    def __init__(self, weights: Path, window: int, **properties: Any) -> None:
        longest_window, end_tokens = _limits(weights)
        self.window = min(window, longest_window)
        scheduler = genai.SchedulerConfig()
        scheduler.enable_prefix_caching = True
        scheduler.max_num_batched_tokens = TOKENS_IN_A_STEP
        scheduler.num_kv_blocks = int(self.window * WINDOWS_CACHED) // BLOCK_TOKENS + 2
        properties = {**PROPERTIES, **_precision(), **properties}
        try:
            self._openvino_tokenizer = genai.Tokenizer(weights)
            pipeline = genai.ContinuousBatchingPipeline(
                weights, self._openvino_tokenizer, scheduler, "CPU", **properties
            )
        except (RuntimeError, IndexError) as error:
            remedy = "Delete it, to have it made again" if weights.is_dir() else "Try --engine llama.cpp"
            raise InputError(f"OpenVINO cannot load the model {weights}. {remedy}.") from error
        self._model_tokenizer = None
        if weights.is_dir():
            self._model_tokenizer = Tokenizer.from_file(weights / TOKENIZER_FILE).compile()
        self._end_tokens = {*end_tokens, self._openvino_tokenizer.get_eos_token_id()} - {_NO_TOKEN}
        self._templating = threading.Lock()
        self._batcher = Batcher(pipeline, scheduler.num_kv_blocks)

    @property
    def has_failed(self) -> bool:
        """Whether it must be loaded again."""
        return self._batcher.has_failed

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in a text."""
        return len(self.encode(text))

    def encode(self, text: str) -> list[int]:
        """Return a text's tokens, by the model's own tokenizer if it has one."""
        if self._model_tokenizer is None:
            return list(self._openvino_tokenizer.encode(text, add_special_tokens=False).input_ids.data[0].tolist())
        return list(self._model_tokenizer.encode(text, add_special_tokens=False).ids)

    def complete(self, call: Call) -> Response:
        """Return the model's reply."""
        with self._templating:
            text = self._openvino_tokenizer.apply_chat_template(
                call.messages, True, extra_context={"enable_thinking": False}
            )
        prompt = self.encode(text)
        if len(prompt) >= self.window:
            raise PromptTooLongError(f"A prompt of {len(prompt):,} tokens does not fit the window of {self.window:,}.")
        config = self._generation_config(call.request.config, self.window - len(prompt))
        generation = self.generate(prompt, config, call.on_text)
        written = generation.written
        has_ended = bool(written) and written[-1] in self._end_tokens
        return Response(
            id=None,
            model=call.request.model,
            message=Message.assistant(self._decode(written)),
            finish_reason="length" if generation.is_cut and not has_ended else "stop",
            usage=Usage(
                input_tokens=len(prompt), output_tokens=len(written), cache_read_tokens=generation.cached_tokens
            ),
            provider_data={ENGINE_SECONDS: generation.seconds},
        )

    def generate(self, prompt: list[int], config: Any, on_text: Callable[[str], None] | None = None) -> Generation:
        """Continue these tokens. `on_text` is given the text so far, as it grows."""
        generation = Generation(prompt, config)
        if on_text is None:
            return self._batcher.run(generation)
        # A character of several tokens decodes as a replacement mark until its last one comes.
        return self._batcher.run(generation, lambda written: on_text(self._decode(written).rstrip("\ufffd")))

    def stop(self) -> None:
        """Unload the model."""
        self._batcher.stop()

    def _decode(self, tokens: list[int]) -> str:
        tokenizer = self._model_tokenizer or self._openvino_tokenizer
        return str(tokenizer.decode([token for token in tokens if token not in self._end_tokens]))

    def _generation_config(self, asked: Config, tokens_left: int) -> Any:
        config = genai.GenerationConfig()
        config.max_new_tokens = min(asked.max_tokens or tokens_left, tokens_left)
        config.stop_token_ids = self._end_tokens
        config.stop_strings = set(asked.stop)
        if asked.temperature:
            config.do_sample = True
            config.temperature = asked.temperature
            config.top_p = asked.top_p or DEFAULT_TOP_P
            config.top_k = asked.top_k or DEFAULT_TOP_K
            config.rng_seed = secrets.randbits(32) if asked.seed is None else asked.seed
        grammar = (asked.extensions or {}).get("grammar")
        if grammar:
            config.structured_output_config = genai.StructuredOutputConfig(grammar=grammar)
        elif asked.response_format:
            schema = asked.response_format.get("schema", {"type": "object"})
            config.structured_output_config = genai.StructuredOutputConfig(json_schema=json.dumps(schema))
        return config


def _precision() -> dict[str, str]:
    """Turn down bfloat16, which OpenVINO takes wherever a processor has it. It writes more slowly than eight bits."""
    if ov.Core().get_property("CPU", PRECISION) == ov.Type.bf16:
        return {PRECISION: "f32"}
    return {}


def _limits(weights: Path) -> tuple[int, list[int]]:
    """Return the model's longest window, and the tokens that end a reply besides its tokenizer's own."""
    if weights.is_dir():
        limits = json.loads((weights / LIMITS_FILE).read_text(encoding="utf-8"))
        return limits["window"], limits["ends"]
    from gguf import GGUFReader

    check_gguf(weights)
    fields = GGUFReader(weights).fields
    architecture = fields["general.architecture"].contents()
    return fields[f"{architecture}.context_length"].contents(), []
