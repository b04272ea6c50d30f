"""A model that sends nothing: it counts each prompt, and makes up a reply of the right format."""

from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

import dspy
from dspy.lm15 import Message, Request, Response, Usage

from sourcewise.lm.backends.base import Backend
from sourcewise.lm.calls.engine import Engine
from sourcewise.lm.calls.limits import Budget
from sourcewise.lm.calls.model import engine_of
from sourcewise.lm.fields import DryRunReply
from sourcewise.lm.formatting.adapter import SourceFirstAdapter
from sourcewise.lm.formatting.output_format import OutputFormat, label
from sourcewise.lm.formatting.outputs import Kind, Output, rule_in
from sourcewise.lm.tokens import estimate_tokens, framing_tokens, messages_of, texts_of
from sourcewise.local.lora import Lora

CHARACTERS_IN_A_WORD = 6
CHARACTERS_IN_A_MADE_UP_WORD = 9
MOST_OPTIONS_CHOSEN = 2
FEWEST_WORDS = 2
_EMPTY_VALUES = {"array": "[]", "object": "{}"}


@dataclass
class Way:
    """Which way a dry run takes, where only the model can say whether a question needs all of the text."""

    reads_all: bool = True
    was_assumed: bool = False
    """Whether the run came to such a choice."""

    def reply(self, typical: DryRunReply, inputs: Mapping[str, Any]) -> str:
        """Return the reply that goes this way."""
        on_all = typical.reply.format(**inputs)
        on_a_part = (typical.on_a_part or typical.reply).format(**inputs)
        if on_all != on_a_part:
            self.was_assumed = True
        return on_all if self.reads_all else on_a_part


def dry_twin(lm: dspy.BaseLM, way: Way | None = None) -> dspy.LM:
    """Return a model that sends nothing, with this one's window, size and price."""
    real = engine_of(lm)
    engine = Engine(DryBackend(real.backend, way or Way()), Budget(), cache=False, reply_tokens=real.reply_tokens)
    return dspy.LM(lm.model, engine=engine, cache=False, num_retries=0)


class DryBackend(Backend):
    """Stands in for a backend, with all that is known of it without a download or a request."""

    place = "no server"

    def __init__(self, real: Backend, way: Way) -> None:
        super().__init__(real.model, real.stated_window)
        self._real = real
        self._way = way
        self.assumed_window = real.assumed_window
        self.supports_grammar = real.supports_grammar
        self.offers_log_probabilities = real.offers_log_probabilities
        self.price = real.price

    def send(self, request: Request) -> Response:
        adapter = dspy.settings.adapter
        reply = "A reply."
        if isinstance(adapter, SourceFirstAdapter):
            output_format = adapter.output_format
            reply = _demonstrated_reply(request, output_format) or _made_up_reply(output_format, self._way)
        texts = texts_of(request)
        prompt_tokens = estimate_tokens("\n".join(texts)) + framing_tokens(texts)
        usage = Usage(input_tokens=prompt_tokens, output_tokens=estimate_tokens(reply))
        return Response(id=None, model=self.model, message=Message.assistant(reply), finish_reason="stop", usage=usage)

    def lora_for(self, signature: str, own: Lora | None) -> Lora | None:
        return self._real.lora_for(signature, own)

    @property
    def is_at_hand(self) -> bool:
        return self._real.is_at_hand

    @property
    def stated_parameters(self) -> int | None:
        return self._real.stated_parameters

    def notify_assumed_window(self) -> None:
        """Say nothing, since the real server may well tell its window."""


def _made_up_reply(output_format: OutputFormat, way: Way) -> str:
    if not output_format.has_labels:
        return _made_up_value(output_format.main, output_format, way)
    lines = []
    for output in output_format.outputs:
        if output.field.is_required() or output is output_format.main:
            lines.append(f"{label(output.name)}: {_made_up_value(output, output_format, way)}")
    return "\n".join(lines)


def _demonstrated_reply(request: Request, output_format: OutputFormat) -> str | None:
    """Return the reply of a demonstration whose inputs are all this call's, for an output that follows those."""
    typical = rule_in(output_format.main.field, DryRunReply)
    if not typical or not typical.follows_demos:
        return None
    *demos, asked = [message["content"] for message in messages_of(request) if message["role"] != "system"]
    for inputs, reply in zip(demos[::2], demos[1::2], strict=True):
        if set(inputs.splitlines()) <= set(asked.splitlines()):
            return reply
    return None


def _made_up_value(output: Output, output_format: OutputFormat, way: Way) -> str:
    typical = rule_in(output.field, DryRunReply)
    if typical:
        return way.reply(typical, output_format.inputs)
    if output.replies:
        return "\n".join(output.replies[: min(output.max_items, MOST_OPTIONS_CHOSEN)])
    if output.kind is Kind.TYPED:
        return _EMPTY_VALUES.get(output.schema().get("type", ""), "1")
    count = max(output.prose_words * CHARACTERS_IN_A_WORD // CHARACTERS_IN_A_MADE_UP_WORD, FEWEST_WORDS)
    words = [first + second for second in ascii_lowercase for first in ascii_lowercase]
    return " ".join(words[:count])
