"""A model that sends nothing: it counts each prompt, and makes up a reply of the right form."""

import dspy
from dspy.lm15 import Message, Request, Response
from dspy.lm15 import Usage as Tokens

from sourcewise.lm.backends.base import Backend
from sourcewise.lm.backends.catalogue import listed_price
from sourcewise.lm.backends.routed import endpoint_of
from sourcewise.lm.calls.engine import Engine
from sourcewise.lm.calls.limits import Budget
from sourcewise.lm.context import CONTEXT_WINDOW, FORM
from sourcewise.lm.fields import DryRunReply
from sourcewise.lm.formatting.output_format import OutputFormat, label
from sourcewise.lm.formatting.outputs import Kind, Output, rule_in
from sourcewise.lm.tokens import estimate_tokens, framing_tokens, texts_of

CHARACTERS_IN_A_WORD = 6
CHARACTERS_IN_A_MADE_UP_WORD = 9


class DryBackend(Backend):
    place = "no server"
    is_real = False

    def __init__(self, lm: dspy.BaseLM) -> None:
        if isinstance(lm.engine, Engine):
            real = lm.engine.backend
            super().__init__(lm.model, real.stated_window)
            self.assumed_window = real.assumed_window
            self.supports_grammar = real.supports_grammar
            self.price = real.price
        else:
            endpoint = endpoint_of(lm)
            given = getattr(lm.engine, "window", None) or CONTEXT_WINDOW.get()
            super().__init__(lm.model, given or endpoint.stated_window)
            self.assumed_window = endpoint.assumed_window
            self.price = listed_price(lm.model)

    def send(self, request: Request) -> Response:
        form, texts = FORM.get(), texts_of(request)
        reply = _made_up(form) if form else "A reply."
        read = estimate_tokens("\n".join(texts)) + framing_tokens(texts)
        usage = Tokens(input_tokens=read, output_tokens=estimate_tokens(reply))
        return Response(id=None, model=self.model, message=Message.assistant(reply), finish_reason="stop", usage=usage)


def dry_twin(lm: dspy.BaseLM) -> dspy.LM:
    """A model with the same window and price."""
    engine = Engine(DryBackend(lm), Budget(), cache=False, reply_tokens=getattr(lm.engine, "reply_tokens", None))
    return dspy.LM(lm.model, engine=engine, cache=False, num_retries=0)


def _made_up(form: OutputFormat) -> str:
    values = {
        each.name: _made_up_value(each, form) for each in form.outputs if each.field.is_required() or each is form.main
    }
    return "\n".join(f"{label(name)}: {value}" if form.outputs[1:] else value for name, value in values.items())


def _made_up_value(output: Output, form: OutputFormat) -> str:
    if typical := rule_in(output.field, DryRunReply):
        return typical.reply.format(**form.inputs)
    if output.replies:
        return "\n".join(output.replies[: min(output.most_items, 2)])
    if output.kind is Kind.TYPED:
        return {"array": "[]", "object": "{}"}.get(output.schema().get("type", ""), "1")
    words = range(max(output.prose_words * CHARACTERS_IN_A_WORD // CHARACTERS_IN_A_MADE_UP_WORD, 2))
    return " ".join(chr(ord("a") + at % 26) + chr(ord("a") + at // 26 % 26) for at in words)
