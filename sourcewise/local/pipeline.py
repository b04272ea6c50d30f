"""OpenVINO GenAI, inside this process."""

import json
import secrets
import threading
from pathlib import Path
from typing import Any

import openvino as ov
import openvino_genai as genai
from dspy.lm15 import Message, Request, Response, Usage
from tokenizers import Tokenizer

from sourcewise.core.errors import InputError
from sourcewise.lm.context import RELAY
from sourcewise.lm.errors import WindowError
from sourcewise.lm.metering import SECONDS
from sourcewise.lm.tokens import messages_of
from sourcewise.local.batching import BLOCK_TOKENS, Batcher, Generation
from sourcewise.local.files import check_gguf

TOKENIZER_FILE = "tokenizer.json"
LIMITS_FILE = "limits.json"
WINDOWS_CACHED = 1.25
TOKENS_IN_A_STEP = 256
PRECISION = "INFERENCE_PRECISION_HINT"
PROPERTIES = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": "128", "KV_CACHE_PRECISION": "u8"}


class Pipeline:
    """A model that `export` wrote, or a GGUF file that OpenVINO can load."""

    def __init__(self, weights: Path, window: int, **properties: Any) -> None:
        limits = _limits(weights)
        self.window = min(window, limits["window"])
        scheduler = genai.SchedulerConfig()
        scheduler.enable_prefix_caching, scheduler.max_num_batched_tokens = True, TOKENS_IN_A_STEP
        scheduler.num_kv_blocks = int(self.window * WINDOWS_CACHED) // BLOCK_TOKENS + 2
        try:
            self._theirs = genai.Tokenizer(weights)
            pipeline = genai.ContinuousBatchingPipeline(
                weights, self._theirs, scheduler, "CPU", **PROPERTIES | _precision() | properties
            )
        except (RuntimeError, IndexError) as error:
            remedy = "Delete it, to have it made again" if weights.is_dir() else "Try --engine llama.cpp"
            raise InputError(f"OpenVINO cannot load the model {weights}. {remedy}.") from error
        self._own = Tokenizer.from_file(weights / TOKENIZER_FILE).compile() if weights.is_dir() else None
        self._ends = {*limits["ends"], self._theirs.get_eos_token_id()} - {-1}
        self._templating = threading.Lock()
        self._batcher = Batcher(pipeline, scheduler.num_kv_blocks)

    @property
    def has_failed(self) -> bool:
        return self._batcher.has_failed

    def count_tokens(self, text: str) -> int:
        return len(self.encode(text))

    def encode(self, text: str) -> list[int]:
        if self._own is None:
            return list(self._theirs.encode(text, add_special_tokens=False).input_ids.data[0].tolist())
        return list(self._own.encode(text, add_special_tokens=False).ids)

    def complete(self, request: Request, *, keeps_prompts: bool = False) -> Response:
        with self._templating:
            text = self._theirs.apply_chat_template(
                messages_of(request), True, extra_context={"enable_thinking": False}
            )
        prompt = self.encode(text)
        if len(prompt) >= self.window:
            raise WindowError(f"A prompt of {len(prompt):,} tokens does not fit the window of {self.window:,}.")
        done = self.generate(prompt, self._config(request, self.window - len(prompt)))
        has_ended = bool(done.written) and done.written[-1] in self._ends
        return Response(
            id=None,
            model=request.model,
            message=Message.assistant(self._decode(done.written)),
            finish_reason="length" if done.is_cut and not has_ended else "stop",
            usage=Usage(
                input_tokens=len(prompt), output_tokens=len(done.written), cache_read_tokens=done.cached_tokens
            ),
            provider_data={SECONDS: done.seconds},
        )

    def generate(self, prompt: list[int], config: Any) -> Generation:
        relay = RELAY.get()
        # A character of several tokens decodes as a replacement mark until its last one comes.
        report = (lambda written: relay.show(self._decode(written).rstrip("\ufffd"))) if relay else None
        return self._batcher.run(Generation(prompt, config), report)

    def _decode(self, tokens: list[int]) -> str:
        return str((self._own or self._theirs).decode([token for token in tokens if token not in self._ends]))

    def stop(self) -> None:
        self._batcher.stop()

    def _config(self, request: Request, room: int) -> Any:
        asked, config = request.config, genai.GenerationConfig()
        config.max_new_tokens = min(asked.max_tokens or room, room)
        config.stop_token_ids, config.stop_strings = self._ends, set(asked.stop)
        if asked.temperature:
            config.do_sample, config.temperature, config.top_p = True, asked.temperature, asked.top_p or 0.95
            config.top_k, config.rng_seed = (
                asked.top_k or 40,
                secrets.randbits(32) if asked.seed is None else asked.seed,
            )
        if grammar := (asked.extensions or {}).get("grammar"):
            config.structured_output_config = genai.StructuredOutputConfig(grammar=grammar)
        elif asked.response_format:
            schema = asked.response_format.get("schema", {"type": "object"})
            config.structured_output_config = genai.StructuredOutputConfig(json_schema=json.dumps(schema))
        return config


def _precision() -> dict[str, str]:
    """OpenVINO takes bfloat16 wherever a processor has it. That writes more slowly than eight-bit arithmetic."""
    return {PRECISION: "f32"} if ov.Core().get_property("CPU", PRECISION) == ov.Type.bf16 else {}


def _limits(weights: Path) -> dict[str, Any]:
    if weights.is_dir():
        return dict(json.loads((weights / LIMITS_FILE).read_text(encoding="utf-8")))
    from gguf import GGUFReader

    check_gguf(weights)
    fields = GGUFReader(weights).fields
    return {"window": next(fields[key].contents() for key in fields if key.endswith(".context_length")), "ends": []}
