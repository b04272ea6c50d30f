"""The one adapter: the source first, as little framing as possible, and choices constrained to their candidates."""

import re
from enum import Enum, auto
from typing import Any
from weakref import WeakSet

import dspy
from dspy.adapters import Prompt
from dspy.lm15 import Response

from sourcewise.lm.backends.catalogue import listing
from sourcewise.lm.calls.engine import Engine, server_of
from sourcewise.lm.calls.model import Sender, is_cached_behind_the_schema
from sourcewise.lm.calls.quirks import ROOM_FOR_THINKING
from sourcewise.lm.calls.replies import whole_text
from sourcewise.lm.errors import UNUSABLE_REPLY, BadReplyError, RefusedError, WindowError
from sourcewise.lm.formatting.output_format import OutputFormat
from sourcewise.lm.formatting.prompts import prompt_for, source_in
from sourcewise.lm.metering import warn
from sourcewise.lm.tokens import count_tokens, framing_tokens, texts_of, window_of

CHARACTERS_NO_TOKENIZER_PACKS = 7
SHORTEST_PROMPT_A_SERVER_CUTS = 4000
FEWEST_TOKENS_A_SERVER_CUTS_TO = 1024
_WORD = re.compile(r"[^\W_]+")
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

    def __init__(self, lm: Any, form: OutputFormat, reply_tokens: int) -> None:
        super().__init__()
        self.lm = lm
        self.form = form
        self.reply_tokens = reply_tokens
        self.by_grammar = getattr(lm.engine, "supports_grammar", False)
        self._as_json = form.needs_schema and not self.by_grammar
        self._constraint = self._first_constraint()
        self._sender = Sender(lm)

    def __call__(
        self, lm: Any, lm_kwargs: dict[str, Any], signature: Any, demos: list[Any], inputs: dict[str, Any]
    ) -> list[dict[str, Any]]:
        try:
            return [self._ask_until_valid(lm_kwargs, signature, demos)]
        except UNUSABLE_REPLY:
            # Kept, an unusable reply would come back every time that the question is asked.
            self._sender.forget()
            raise

    def format(self, signature: Any, demos: list[Any], inputs: dict[str, Any]) -> Prompt:
        return self._prompt(signature, demos)

    def parse(self, signature: Any, completion: str) -> dict[str, Any]:
        try:
            return self.form.read(completion)
        except ValueError as problem:
            raise BadReplyError(signature, completion, str(problem)) from None

    def spare_tokens(self, signature: Any, demos: list[Any]) -> int:
        """What is left of the window after this prompt and its reply; negative if they do not fit."""
        texts = texts_of(self._prompt(signature, demos))
        used = count_tokens(self.lm, "\n".join(texts)) + framing_tokens(texts)
        return window_of(self.lm) - used - self._reply_tokens()

    def _prompt(self, signature: Any, demos: list[Any]) -> Prompt:
        """Measuring a prompt does not go through `format`, which DSPy reports to callbacks."""
        lists_options = self._as_json and self._constraint is not Constraint.OPTIONS
        return prompt_for(signature, self.form, demos, as_json=self._as_json, lists_options=lists_options)

    def _ask_until_valid(self, *call: Any) -> dict[str, Any]:
        """A server that ignores the constraint has it spelled out, once. One that refuses it is asked for less."""
        if not self._as_json:
            return self._ask(*call)
        has_options = any(each.options for each in self.form.outputs)
        after_a_refusal = {
            Constraint.OPTIONS: Constraint.SHAPE if has_options else Constraint.NONE,
            Constraint.SHAPE: Constraint.NONE,
        }
        tried = [self._constraint]
        while True:
            self._constraint = tried[-1]
            try:
                found = self._ask(*call)
            except BadReplyError:
                if tried[1:] or tried[0] is Constraint.NONE or not self.form.choices:
                    raise
                tried.append(Constraint.OPTIONS_LISTED_TOO)
            except RefusedError:
                if tried[-1] not in after_a_refusal:
                    raise
                tried.append(after_a_refusal[tried[-1]])
            else:
                if tried[-1] is Constraint.NONE and len(self.form.choices) == len(self.form.outputs):
                    _without_schemas.add(self.lm)
                return found

    def _first_constraint(self) -> Constraint:
        if self.lm in _without_schemas:
            return Constraint.NONE
        changes_with_the_question = any(each.rule and not each.is_lettered for each in self.form.choices)
        if changes_with_the_question and is_cached_behind_the_schema(self.lm, source_in(self.form.inputs)):
            return Constraint.SHAPE
        return Constraint.OPTIONS

    def _reply_tokens(self) -> int:
        if self._set_reply_tokens:
            return min(self._set_reply_tokens, window_of(self.lm) // 2)
        return min(self.form.most_tokens(self.reply_tokens), window_of(self.lm) // 4)

    @property
    def _set_reply_tokens(self) -> int | None:
        return getattr(self.lm.engine, "reply_tokens", None)

    def _ask(self, config: dict[str, Any], signature: Any, demos: list[Any]) -> dict[str, Any]:
        # The least similar demonstration comes first, and is the first to go.
        while (spare := self.spare_tokens(signature, demos)) < 0 and demos:
            demos = demos[1:]
        if spare < 0:
            raise WindowError(
                f"The prompt is about {-spare:,} tokens too long for a window of {window_of(self.lm):,}. "
                "If the model takes more, say so with --context-window."
            )
        prompt = self.format(signature, demos, dict(self.form.inputs))
        options = {**self._output_limit(spare), **config, **self._constraint_options()}
        response = self._sender.send(prompt, source_in(self.form.inputs), options)
        self._check_prompt_was_read(prompt, response)
        return self.parse(signature, whole_text(response))

    def _check_prompt_was_read(self, prompt: Prompt, response: Response) -> None:
        """Refuse the reply to a prompt that the server cut. Its count of tokens is the only sign of that."""
        # Some servers leave cached tokens out of their count. Rules and padding are left out of ours.
        read = (response.usage.input_tokens or 0) + (response.usage.cache_read_tokens or 0)
        sent = sum(len(word) + 1 for text in texts_of(prompt) for word in _WORD.findall(text))
        is_too_few = sent > max(SHORTEST_PROMPT_A_SERVER_CUTS, read * CHARACTERS_NO_TOKENIZER_PACKS)
        if not read or not is_too_few or not server_of(self.lm).is_self_hosted:
            return
        problem = (
            f"The server says that it read only {read:,} tokens of a longer prompt. Raise its window "
            "(for Ollama, num_ctx or OLLAMA_CONTEXT_LENGTH), or lower --context-window to match."
        )
        if read < FEWEST_TOKENS_A_SERVER_CUTS_TO:  # so the count itself may be wrong
            warn(problem)
            return
        self._sender.forget()
        raise WindowError(problem)

    def _output_limit(self, spare: int) -> dict[str, int]:
        if self.lm.kwargs.get("max_tokens") or self.lm.kwargs.get("max_completion_tokens"):
            return {}
        room = self._reply_tokens()
        if self._set_reply_tokens:
            return {"max_tokens": min(self._set_reply_tokens, room + spare)}
        if self.by_grammar:
            return {"max_tokens": room}
        wanted = room + min(spare // 2, ROOM_FOR_THINKING // (1 if self._reasons else 8))
        return {"max_tokens": min(wanted, listing(self.lm.model).get("max_output_tokens") or wanted)}

    @property
    def _reasons(self) -> bool:
        return bool(
            self.lm.engine.backend.reasons if isinstance(self.lm.engine, Engine) else self.lm.supports_reasoning
        )

    def _constraint_options(self) -> dict[str, Any]:
        if self.by_grammar:
            return {"grammar": grammar} if (grammar := self.form.grammar()) else {}
        if not self._as_json or self._constraint is Constraint.NONE:
            return {}
        return {"response_format": self.form.response_format(with_options=self._constraint is not Constraint.SHAPE)}
