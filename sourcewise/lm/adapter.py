"""The one adapter: the source first, as little framing as possible, and choices constrained to their candidates."""

from dataclasses import replace
from enum import Enum, auto
from typing import Any
from weakref import WeakSet

import dspy
from dspy.adapters import Prompt
from dspy.lm15 import Message, Response

from sourcewise.core.source import SourceText
from sourcewise.lm.engine import Engine
from sourcewise.lm.errors import UNUSABLE_REPLY, BadReplyError, RefusedError, WindowError
from sourcewise.lm.forms import Form
from sourcewise.lm.metering import warn
from sourcewise.lm.quirks import ROOM_FOR_THINKING
from sourcewise.lm.replies import whole_text
from sourcewise.lm.sending import Sender, is_cached_behind_the_schema
from sourcewise.lm.tokens import count_tokens, framing_tokens, listing, texts_of, window_of

CHARACTERS_NO_TOKENIZER_PACKS = 7
SHORTEST_PROMPT_A_SERVER_CUTS = 4000
_without_schemas: WeakSet[Any] = WeakSet()


class Constraint(Enum):
    """How a server is held to a call's options."""

    OPTIONS = auto()
    OPTIONS_LISTED_TOO = auto()
    SHAPE = auto()
    """The schema gives only the reply's shape, and the prompt lists the options."""
    NONE = auto()


class SourceFirstAdapter(dspy.Adapter):
    """Formats one call of one stage. It is never installed globally, where it would reformat optimizers' prompts."""

    def __init__(self, lm: Any, reply_tokens: int) -> None:
        super().__init__()
        self.lm = lm
        self.reply_tokens = reply_tokens
        self.by_grammar = getattr(lm.engine, "supports_grammar", False)
        self._constraint: Constraint | None = None
        self._sender = Sender(lm)

    def __call__(
        self, lm: Any, lm_kwargs: dict[str, Any], signature: Any, demos: list[Any], inputs: dict[str, Any]
    ) -> list[dict[str, Any]]:
        try:
            return [self._ask_until_valid(lm_kwargs, signature, demos, inputs)]
        except UNUSABLE_REPLY:
            # Kept, an unusable reply would come back every time that the question is asked.
            self._sender.forget()
            raise

    def _ask_until_valid(self, *call: Any) -> dict[str, Any]:
        """A server that ignores the constraint has it spelled out, once. One that refuses it is asked for less."""
        _, signature, _, inputs = call
        form = Form.of(signature, inputs)
        if self.by_grammar or not form.constrained:
            return self._ask(*call)
        after_a_refusal = {
            Constraint.OPTIONS: Constraint.NONE if form.truth else Constraint.SHAPE,
            Constraint.SHAPE: Constraint.NONE,
        }
        tried = [self._first_constraint(form, inputs)]
        while True:
            self._constraint = tried[-1]
            try:
                found = self._ask(*call)
            except BadReplyError:
                if tried[1:] or tried[0] is Constraint.NONE:
                    raise
                tried.append(Constraint.OPTIONS_LISTED_TOO)
            except RefusedError:
                if tried[-1] not in after_a_refusal:
                    raise
                tried.append(after_a_refusal[tried[-1]])
            else:
                if tried[-1] is Constraint.NONE:
                    _without_schemas.add(self.lm)
                return found

    def _first_constraint(self, form: Form, inputs: dict[str, Any]) -> Constraint:
        if self.lm in _without_schemas:
            return Constraint.NONE
        changes_with_the_question = form.options and not form.is_lettered
        if changes_with_the_question and is_cached_behind_the_schema(self.lm, _source(inputs)):
            return Constraint.SHAPE
        return Constraint.OPTIONS

    def format(self, signature: Any, demos: list[Any], inputs: dict[str, Any]) -> Prompt:
        form = Form.of(signature, inputs)
        as_json = form.constrained and not self.by_grammar
        turns = []
        for demo in demos:
            own = (
                Form.of(signature, demo)
                if form.rule and form.rule.candidates in demo
                else replace(form, is_lettered=False)
            )
            turns.append(Message.user(_fields(signature, own, demo)))
            turns.append(Message.assistant(own.write(demo[form.name], as_json=as_json)))
        question = _fields(signature, form, inputs)
        constraint = self._constraint or self._first_constraint(form, inputs)
        if constraint is not Constraint.OPTIONS and form.constrained:
            options = "\n".join(form.replies)
            question += f"\n\nReply with {'one or more' if form.many else 'one'} of these and nothing else:\n{options}"
        system = "\n\n".join(filter(None, [_source(inputs), signature.instructions]))
        return Prompt(system=system, messages=(*turns, Message.user(question)))

    def spare_tokens(self, signature: Any, demos: list[Any], inputs: dict[str, Any]) -> int:
        """What is left of the window after this prompt and its reply; negative if they do not fit."""
        texts = texts_of(self.format(signature, demos, inputs))
        used = count_tokens(self.lm, "\n".join(texts)) + framing_tokens(texts)
        return window_of(self.lm) - used - self._reply_tokens(Form.of(signature, inputs))

    def _reply_tokens(self, form: Form) -> int:
        if self._set_reply_tokens:
            return min(self._set_reply_tokens, window_of(self.lm) // 2)
        return min(max(self.reply_tokens, form.most_tokens), window_of(self.lm) // 4)

    @property
    def _set_reply_tokens(self) -> int | None:
        return getattr(self.lm.engine, "reply_tokens", None)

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
        options = {**self._output_limit(form, spare), **config, **self._constraint_options(form)}
        response = self._sender.send(prompt, _source(inputs), options)
        _warn_if_the_server_cut(prompt, response)
        reply = whole_text(response)
        try:
            return {form.name: form.read(reply)}
        except ValueError as problem:
            raise BadReplyError(signature, reply, str(problem)) from None

    def _output_limit(self, form: Form, spare: int) -> dict[str, int]:
        if self.lm.kwargs.get("max_tokens") or self.lm.kwargs.get("max_completion_tokens"):
            return {}
        kept = self._reply_tokens(form)
        if self._set_reply_tokens:
            return {"max_tokens": min(self._set_reply_tokens, kept + spare)}
        if self.by_grammar:
            return {"max_tokens": kept}
        wanted = kept + min(spare // 2, ROOM_FOR_THINKING // (1 if self._reasons else 8))
        return {"max_tokens": min(wanted, listing(self.lm.model).get("max_output_tokens") or wanted)}

    @property
    def _reasons(self) -> bool:
        return bool(
            self.lm.engine.backend.reasons if isinstance(self.lm.engine, Engine) else self.lm.supports_reasoning
        )

    def _constraint_options(self, form: Form) -> dict[str, Any]:
        if self.by_grammar:
            return {"grammar": grammar} if (grammar := form.grammar()) else {}
        if not form.constrained or self._constraint is Constraint.NONE:
            return {}
        return {"response_format": form.response_format(with_options=self._constraint is not Constraint.SHAPE)}


def _source(inputs: dict[str, Any]) -> str:
    return "\n\n".join(value.text for value in inputs.values() if isinstance(value, SourceText) and value.text)


def _fields(signature: Any, form: Form, values: Any) -> str:
    """The input fields present in `values`. A stage's only field needs no label."""
    names = [name for name, field in signature.input_fields.items() if field.annotation is not SourceText]
    names = [name for name in names if name not in form.hidden]
    lines = []
    for name in names:
        is_lettered = form.is_lettered and form.rule and name == form.rule.candidates
        value = form.lettered_options() if is_lettered else values.get(name)
        text = "\n".join(map(str, value)) if isinstance(value, list | tuple) else str(value or "")
        label = name.replace("_", " ").capitalize() + (":\n" if "\n" in text else ": ")
        if text:
            lines.append(text if len(names) == 1 else label + text)
    return "\n".join([*lines, *["Reply with the letter alone."] * form.is_lettered])


def _warn_if_the_server_cut(prompt: Prompt, response: Response) -> None:
    sent, read = sum(len(" ".join(text.split())) for text in texts_of(prompt)), response.usage.input_tokens
    if read and sent > SHORTEST_PROMPT_A_SERVER_CUTS and sent > read * CHARACTERS_NO_TOKENIZER_PACKS:
        warn(
            "The server read far fewer tokens than were sent, so it probably cut the prompt. Raise its window "
            "(for Ollama, num_ctx or OLLAMA_CONTEXT_LENGTH), or lower --context-window to match."
        )
