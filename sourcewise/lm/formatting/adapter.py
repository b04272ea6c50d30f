"""The one adapter: the source first, as little framing as possible, and choices constrained to their candidates."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

import dspy
from dspy.adapters import Prompt
from dspy.lm15 import Response

from sourcewise.lm.backends.catalogue import listing
from sourcewise.lm.calls.model import Sender
from sourcewise.lm.calls.quirks import TOKENS_FOR_THINKING
from sourcewise.lm.calls.replies import text_of, whole_text
from sourcewise.lm.context import CALL_OPTIONS
from sourcewise.lm.errors import UNUSABLE_REPLY, BadReplyError, RefusedError, WindowError
from sourcewise.lm.formatting.deciding_tokens import certainty_of
from sourcewise.lm.formatting.output_format import OutputFormat
from sourcewise.lm.formatting.prompts import prompt_for, source_in
from sourcewise.lm.metering import Exchange, warn
from sourcewise.lm.tokens import messages_of, texts_of

CHARACTERS_NO_TOKENIZER_PACKS = 7
SHORTEST_PROMPT_A_SERVER_CUTS = 4000
FEWEST_TOKENS_A_SERVER_CUTS_TO = 1024
TOKENS_FOR_A_WORDY_REPLY = 2000
"""What a model that does not think may write beyond the reply's usual length, where no grammar holds it to that."""
SAMPLE_TEMPERATURE = 1.0
Messages = list[dict[str, str]]
_WORD = re.compile(r"[^\W_]+")


class Constraint(Enum):
    """How a server that takes JSON schemas is held to a call's options."""

    OPTIONS = auto()
    """The schema gives the options."""
    OPTIONS_LISTED_TOO = auto()
    """The schema gives the options, and so does the prompt."""
    SHAPE = auto()
    """The schema gives only the reply's shape, and the prompt lists the options."""
    NONE = auto()
    """There is no schema, and the prompt lists the options."""


class SourceFirstAdapter(dspy.Adapter):
    """Formats one call of one stage. It is never installed globally, where it would reformat optimizers' prompts."""

    def __init__(self, lm: Any, output_format: OutputFormat, reply_tokens: int) -> None:
        super().__init__()
        self.lm = lm
        self.output_format = output_format
        self.reply_tokens = reply_tokens
        self._sender = Sender(lm)
        self._engine = self._sender.engine
        self._backend = self._engine.backend
        self._source = source_in(output_format.inputs)
        self._as_json = output_format.needs_schema and not self._backend.supports_grammar
        self._constraint = self._first_constraint()
        self.exchange = Exchange(lm.model, source=self._source)

    def __call__(
        self, lm: Any, lm_kwargs: dict[str, Any], signature: Any, demos: list[Any], inputs: dict[str, Any]
    ) -> list[dict[str, Any]]:
        ask = self._ask_for_json if self._as_json else self._ask
        try:
            return [ask(lm_kwargs, signature, demos)]
        except UNUSABLE_REPLY:
            # Kept, an unusable reply would come back every time that the question is asked.
            self._sender.forget()
            raise

    def format(self, signature: Any, demos: list[Any], inputs: dict[str, Any]) -> Prompt:
        """Return the prompt of this call."""
        return self._prompt(signature, demos)

    def parse(self, signature: Any, completion: str) -> dict[str, Any]:
        """Return the checked outputs in a reply."""
        try:
            return self.output_format.parse(completion)
        except ValueError as problem:
            raise BadReplyError(signature, completion, str(problem)) from None

    def tokens_left(self, signature: Any, demos: list[Any]) -> int:
        """Return what is left of the window after this prompt and its reply; negative if they do not fit."""
        prompt_tokens = self._engine.prompt_tokens(self._prompt(signature, demos))
        return self._engine.window - prompt_tokens - self._tokens_kept_for_the_reply()

    def conversation(self, signature: Any, demos: list[Any], outputs: Mapping[str, Any]) -> tuple[Messages, str]:
        """Return the messages that this call would send, and the reply that would give these outputs."""
        demos, _ = self._demos_that_fit(signature, demos)
        reply = self.output_format.reply_of(outputs, as_json=self._as_json)
        return self.messages(signature, demos), reply

    def messages(self, signature: Any, demos: list[Any]) -> Messages:
        """Return this call's messages with all of these demonstrations, whether or not they fit the window."""
        return messages_of(self._prompt(signature, demos))

    def _demos_that_fit(self, signature: Any, demos: list[Any]) -> tuple[list[Any], int]:
        """Return as many demonstrations as fit the window, and the tokens that are then left."""
        tokens_left = self.tokens_left(signature, demos)
        while tokens_left < 0 and demos:
            demos = demos[1:]  # the least similar comes first
            tokens_left = self.tokens_left(signature, demos)
        if tokens_left < 0:
            raise WindowError(
                f"The prompt is about {-tokens_left:,} tokens too long for a window of {self._engine.window:,}. "
                "If the model takes more, say so with --context-window."
            )
        return demos, tokens_left

    def _prompt(self, signature: Any, demos: list[Any]) -> Prompt:
        """Build the prompt. Measuring one does not go through `format`, which DSPy reports to callbacks."""
        lists_options = self._as_json and self._constraint is not Constraint.OPTIONS
        return prompt_for(signature, self.output_format, demos, as_json=self._as_json, lists_options=lists_options)

    def _ask(self, config: dict[str, Any], signature: Any, demos: list[Any]) -> dict[str, Any]:
        """Send the prompt, with as many demonstrations as fit, and parse the reply."""
        demos, tokens_left = self._demos_that_fit(signature, demos)
        prompt = self.format(signature, demos, dict(self.output_format.inputs))
        options: dict[str, Any] = {}
        if not self.lm.kwargs.get("max_tokens") and not self.lm.kwargs.get("max_completion_tokens"):
            options["max_tokens"] = self._max_tokens(tokens_left)
        options.update(config)
        options.update(self._sample_options())
        options.update(self._constraint_options())

        self.exchange.messages = messages_of(prompt)
        response = self._sender.send(prompt, self._source, options)
        self.exchange.reply = text_of(response)
        self._check_prompt_was_read(prompt, response)
        reply = whole_text(response)
        outputs = self.parse(signature, reply)
        self.exchange.certainty = certainty_of(response, reply, self.output_format)
        return outputs

    def _ask_for_json(self, config: dict[str, Any], signature: Any, demos: list[Any]) -> dict[str, Any]:
        """Ask under a schema.

        A server that ignores it has the options spelled out, once. One that refuses it is asked for less.
        """
        choices = self.output_format.choices
        is_first_try = True
        while True:
            try:
                outputs = self._ask(config, signature, demos)
            except BadReplyError:
                if not is_first_try or self._constraint is Constraint.NONE or not choices:
                    raise
                self._constraint = Constraint.OPTIONS_LISTED_TOO
            except RefusedError:
                if self._constraint not in (Constraint.OPTIONS, Constraint.SHAPE):
                    raise
                self._constraint = self._weaker_constraint()
            else:
                # Where every output is a choice, the schema was so plain that the server must refuse any.
                if self._constraint is Constraint.NONE and len(choices) == len(self.output_format.outputs):
                    self._engine.quirks.refuses_schemas = True
                return outputs
            is_first_try = False

    def _first_constraint(self) -> Constraint:
        if self._engine.quirks.refuses_schemas:
            return Constraint.NONE
        schema_varies = any(output.rule and not output.is_lettered for output in self.output_format.choices)
        if schema_varies and self._sender.is_cached_behind_the_schema(self._source):
            return Constraint.SHAPE
        return Constraint.OPTIONS

    def _weaker_constraint(self) -> Constraint:
        has_options = any(output.options for output in self.output_format.outputs)
        if self._constraint is Constraint.OPTIONS and has_options:
            return Constraint.SHAPE
        return Constraint.NONE

    def _sample_options(self) -> dict[str, Any]:
        """Return what makes the request a further sample, if it is one. A model with no temperature samples anyway."""
        seed = CALL_OPTIONS.get().sample
        if not seed:
            return {}
        if self.lm.kwargs.get("temperature") is None:
            return {"seed": seed}
        return {"seed": seed, "temperature": SAMPLE_TEMPERATURE}

    def _constraint_options(self) -> dict[str, Any]:
        """Return the request's grammar or schema, if it has one."""
        if self._backend.supports_grammar:
            grammar = self.output_format.grammar()
            return {"grammar": grammar} if grammar else {}
        if not self._as_json or self._constraint is Constraint.NONE:
            return {}
        with_options = self._constraint is not Constraint.SHAPE
        return {"response_format": self.output_format.response_format(with_options=with_options)}

    def _tokens_kept_for_the_reply(self) -> int:
        """Return the part of the window that no prompt may take."""
        if self._engine.reply_tokens:
            return min(self._engine.reply_tokens, self._engine.window // 2)
        return min(self.output_format.max_tokens(self.reply_tokens), self._engine.window // 4)

    def _max_tokens(self, tokens_left: int) -> int:
        """Return the limit on the reply: the tokens kept for it, and some of those that the prompt left."""
        kept = self._tokens_kept_for_the_reply()
        if self._engine.reply_tokens:
            return min(self._engine.reply_tokens, kept + tokens_left)
        if self._backend.supports_grammar:
            return kept
        extra = TOKENS_FOR_THINKING if self._backend.reasons else TOKENS_FOR_A_WORDY_REPLY
        wanted = kept + min(tokens_left // 2, extra)
        return min(wanted, listing(self.lm.model).get("max_output_tokens") or wanted)

    def _check_prompt_was_read(self, prompt: Prompt, response: Response) -> None:
        """Refuse the reply to a prompt that the server cut. Its count of tokens is the only sign of that."""
        # Some servers leave cached tokens out of their count. Rules and padding are left out of ours.
        tokens_read = (response.usage.input_tokens or 0) + (response.usage.cache_read_tokens or 0)
        characters_sent = sum(len(word) + 1 for word in _WORD.findall("\n".join(texts_of(prompt))))
        most_characters_read = max(SHORTEST_PROMPT_A_SERVER_CUTS, tokens_read * CHARACTERS_NO_TOKENIZER_PACKS)
        if not tokens_read or characters_sent <= most_characters_read or not self._backend.is_self_hosted:
            return
        problem = (
            f"The server says that it read only {tokens_read:,} tokens of a longer prompt. Raise its window "
            "(for Ollama, num_ctx or OLLAMA_CONTEXT_LENGTH), or lower --context-window to match."
        )
        if tokens_read < FEWEST_TOKENS_A_SERVER_CUTS_TO:  # so the count itself may be wrong
            warn(problem)
            return
        self._sender.forget()
        raise WindowError(problem)
