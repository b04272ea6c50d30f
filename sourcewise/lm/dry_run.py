"""A model that sends nothing: it counts each prompt, and makes up a reply of the right form."""

from typing import Any

import dspy
from dspy.lm15 import Message, Request, Response
from dspy.lm15 import Usage as Tokens

from sourcewise.lm.backends.base import Backend
from sourcewise.lm.budget import Budget
from sourcewise.lm.engine import Engine
from sourcewise.lm.fields import Typically
from sourcewise.lm.forms import Form
from sourcewise.lm.prices import listed_price
from sourcewise.lm.tokens import estimate_tokens, framing_tokens, texts_of, window_of

CHARACTERS_IN_A_MADE_UP_WORD = 9


class DryBackend(Backend):
    place = "no server"

    def __init__(self, lm: dspy.BaseLM) -> None:
        real = lm.engine.backend if isinstance(lm.engine, Engine) else None
        super().__init__(lm.model, real.stated_window if real else window_of(lm))
        self.supports_grammar = bool(real and real.supports_grammar)
        self.price = real.price if real else listed_price(lm.model)

    def send(self, request: Request) -> Response:
        reply, texts = _made_up(*dspy.settings.sourcewise_call), texts_of(request)
        read = estimate_tokens("\n".join(texts)) + framing_tokens(texts)
        usage = Tokens(input_tokens=read, output_tokens=estimate_tokens(reply))
        return Response(id=None, model=self.model, message=Message.assistant(reply), finish_reason="stop", usage=usage)


def dry_twin(lm: dspy.BaseLM) -> dspy.LM:
    """A model with the same window and price."""
    engine = Engine(DryBackend(lm), Budget(), cache=False, reply_tokens=getattr(lm.engine, "reply_tokens", None))
    return dspy.LM(lm.model, engine=engine, cache=False, num_retries=0)


def _made_up(signature: Any, inputs: dict[str, Any]) -> str:
    form = Form.of(signature, inputs)
    if form.constrained:
        return "yes" if form.truth else "\n".join(form.replies[: min(form.most_items, 2)])
    typical = (
        item.reply.format(**inputs)
        for item in signature.output_fields[form.name].metadata
        if isinstance(item, Typically)
    )
    words = range(max(form.prose_characters // CHARACTERS_IN_A_MADE_UP_WORD, 2))
    return next(typical, " ".join(chr(ord("a") + at % 26) + chr(ord("a") + at // 26 % 26) for at in words))
