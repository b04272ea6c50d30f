"""The one adapter: the source first, as little framing as possible, and choices constrained to their candidates."""

import time
from typing import Any
from weakref import WeakSet

import dspy
from dspy.adapters import Prompt
from dspy.clients.requests import build_request
from dspy.lm15 import Message, Request, Response
from dspy.utils.exceptions import LMError

from sourcewise.core.errors import SourcewiseError
from sourcewise.core.source import SourceText
from sourcewise.lm.engine import Engine, forget_call
from sourcewise.lm.errors import UNUSABLE_REPLY, BadReplyError, WindowError
from sourcewise.lm.faults import explain, refuses_schemas
from sourcewise.lm.forms import Form
from sourcewise.lm.halting import fatal
from sourcewise.lm.metering import record_call, warn
from sourcewise.lm.prices import listed_price
from sourcewise.lm.replies import whole_text
from sourcewise.lm.tokens import count_tokens, framing_tokens, texts_of, window_of

# Hosted models may think before they reply, and are charged only for what they write.
ROOM_FOR_THINKING = 16_000
CHARACTERS_NO_TOKENIZER_PACKS = 7
SHORTEST_PROMPT_A_SERVER_CUTS = 4000
_without_schemas: WeakSet[Any] = WeakSet()


class SourceFirstAdapter(dspy.Adapter):
    """Formats one call of one stage. It is never installed globally, where it would reformat optimizers' prompts."""

    def __init__(self, lm: Any, reply_tokens: int) -> None:
        super().__init__()
        self.lm = lm
        self.reply_tokens = reply_tokens
        self.by_grammar = getattr(lm.engine, "supports_grammar", False)
        self.list_options = lm in _without_schemas
        self._sent: list[tuple[Request, Any]] = []

    def __call__(
        self, lm: Any, lm_kwargs: dict[str, Any], signature: Any, demos: list[Any], inputs: dict[str, Any]
    ) -> list[dict[str, Any]]:
        try:
            return [self._ask_until_valid(lm_kwargs, signature, demos, inputs)]
        except UNUSABLE_REPLY:
            # Kept, an unusable reply would come back every time that the question is asked.
            for request, rollout_id in self._sent:
                forget_call(lm, request, rollout_id)
            raise

    def _ask_until_valid(self, *call: Any) -> dict[str, Any]:
        """A server that refuses or ignores the constraint has it spelled out, once."""
        _, signature, _, inputs = call
        can_spell_out = Form.of(signature, inputs).constrained and not (self.by_grammar or self.list_options)
        try:
            return self._ask(*call)
        except (BadReplyError, LMError) as error:
            if not can_spell_out or not (isinstance(error, BadReplyError) or refuses_schemas(error)):
                raise
            if refuses_schemas(error):
                _without_schemas.add(self.lm)
        self.list_options = True
        return self._ask(*call)

    def format(self, signature: Any, demos: list[Any], inputs: dict[str, Any]) -> Prompt:
        form = Form.of(signature, inputs)
        as_json = form.constrained and not self.by_grammar
        sources = [value.text for value in inputs.values() if isinstance(value, SourceText) and value.text]
        turns = []
        for demo in demos:
            turns.append(Message.user(_fields(signature, form, demo)))
            turns.append(Message.assistant(form.write(demo[form.name], as_json=as_json)))
        question = _fields(signature, form, inputs)
        if self.list_options and form.constrained:
            options = "\n".join(("yes", "no") if form.truth else form.options)
            question += f"\n\nReply with {'one or more' if form.many else 'one'} of these and nothing else:\n{options}"
        return Prompt(system="\n\n".join([*sources, signature.instructions]), messages=(*turns, Message.user(question)))

    def spare_tokens(self, signature: Any, demos: list[Any], inputs: dict[str, Any]) -> int:
        """What is left of the window after this prompt and its reply; negative if they do not fit."""
        texts = texts_of(self.format(signature, demos, inputs))
        used = count_tokens(self.lm, "\n".join(texts)) + framing_tokens(texts)
        return window_of(self.lm) - used - self._reply_tokens(Form.of(signature, inputs))

    def _reply_tokens(self, form: Form) -> int:
        return min(max(self.reply_tokens, form.most_tokens), window_of(self.lm) // 4)

    def _ask(self, config: dict[str, Any], signature: Any, demos: list[Any], inputs: dict[str, Any]) -> dict[str, Any]:
        form = Form.of(signature, inputs)
        # The least similar demonstration comes first, and is the first to go.
        while (spare := self.spare_tokens(signature, demos, inputs)) < 0 and demos:
            demos = demos[1:]
        if spare < 0:
            raise WindowError(
                f"The prompt is about {-spare:,} tokens too long for a window of {window_of(self.lm):,}. "
                "If the model takes more, say so with --context-window."
            )
        prompt = self.format(signature, demos, inputs)
        response = self._send(prompt, {**self._output_limit(form, spare), **config, **self._constraint(form)})
        _warn_if_the_server_cut(prompt, response)
        reply = whole_text(response)
        try:
            return {form.name: form.read(reply)}
        except ValueError as problem:
            raise BadReplyError(signature, reply, str(problem)) from None

    def _output_limit(self, form: Form, spare: int) -> dict[str, int]:
        if self.lm.kwargs.get("max_tokens") or self.lm.kwargs.get("max_completion_tokens"):
            return {}
        extra = 0 if self.by_grammar else min(spare // 2, ROOM_FOR_THINKING // (1 if self._reasons else 8))
        return {"max_tokens": self._reply_tokens(form) + extra}

    @property
    def _reasons(self) -> bool:
        return bool(
            self.lm.engine.backend.reasons if isinstance(self.lm.engine, Engine) else self.lm.supports_reasoning
        )

    def _constraint(self, form: Form) -> dict[str, Any]:
        if self.by_grammar:
            return {"grammar": grammar} if (grammar := form.grammar()) else {}
        return (
            {"response_format": form.response_format()} if form.constrained and self.lm not in _without_schemas else {}
        )

    def _send(self, prompt: Prompt, options: dict[str, Any]) -> Response:
        request = build_request(self.lm, prompt, options)
        self._sent.append((request, options.get("rollout_id")))
        if dspy.settings.get("sourcewise_afresh"):
            forget_call(self.lm, *self._sent[-1])
        started = time.monotonic()
        try:
            response = self.lm(request, rollout_id=options.get("rollout_id"))
        except SourcewiseError:
            raise
        except LMError as error:
            if isinstance(cause := error.__cause__, SourcewiseError):
                raise fatal(cause) if cause.ends_run else cause from None
            raise explain(error, self.lm.model, "the model's server", "the key given to dspy.LM") from None
        if not isinstance(self.lm.engine, Engine):  # our engine has counted its own calls
            price = None if self.lm.kwargs.get("api_base") else listed_price(self.lm.model)
            record_call(response, time.monotonic() - started, price)
        return response


def _fields(signature: Any, form: Form, values: Any) -> str:
    """The input fields present in `values`. A stage's only field needs no label."""
    names = [name for name, field in signature.input_fields.items() if field.annotation is not SourceText]
    names = [name for name in names if name not in form.hidden]
    lines = []
    for name in names:
        value = values.get(name)
        text = "\n".join(map(str, value)) if isinstance(value, list | tuple) else str(value or "")
        label = name.replace("_", " ").capitalize() + (":\n" if "\n" in text else ": ")
        if text:
            lines.append(text if len(names) == 1 else label + text)
    return "\n".join(lines)


def _warn_if_the_server_cut(prompt: Prompt, response: Response) -> None:
    sent, read = sum(len(" ".join(text.split())) for text in texts_of(prompt)), response.usage.input_tokens
    if read and sent > SHORTEST_PROMPT_A_SERVER_CUTS and sent > read * CHARACTERS_NO_TOKENIZER_PACKS:
        warn(
            "The server read far fewer tokens than were sent, so it probably cut the prompt. Raise its window "
            "(for Ollama, num_ctx or OLLAMA_CONTEXT_LENGTH), or lower --context-window to match."
        )
