"""Finding how sure a model was of what it decided, apart from its thinking, labels, JSON and remarks."""

import json
import re
from contextlib import suppress
from os.path import commonprefix

from dspy.lm15 import Response

from sourcewise.core.certainty import Certainty
from sourcewise.lm.formatting.output_format import OutputFormat
from sourcewise.lm.formatting.outputs import Output

LOWEST_LOG_PROBABILITY = -30.0
"""Servers write -9999, or minus infinity, for a token that they give no chance."""
_FENCED = re.compile(r"```\w*\n(.+?)```", re.DOTALL)


def certainty_of(response: Response, reply: str, output_format: OutputFormat) -> Certainty:
    """Return the certainty of the tokens of the main output. `reply` is the response's text without its thinking."""
    tokens = response.logprobs or ()
    written = "".join(token.token for token in tokens)
    main = output_format.main
    start, end = _main_span(written, reply, output_format)
    end -= _forced_length(written[max(start, 0) : end], main)

    log_probabilities = []
    position = 0
    for token in tokens:
        token_end = position + len(token.token)
        # The token after the value counts too: with it, the model chose to write no more.
        if token_end > start and position <= end:
            log_probabilities.append(min(max(LOWEST_LOG_PROBABILITY, token.logprob), 0.0))
        position = token_end
    return Certainty.of_tokens(log_probabilities, is_prose=bool(main.prose_words), is_choice=bool(main.replies))


def _forced_length(value: str, output: Output) -> int:
    """Return how much of a choice follows the position at which it parts from the last other option.

    A grammar or a schema forces the rest of an option, however unlikely the model finds it.
    """
    chosen = value.strip('" \n')
    if output.max_items > 1 or chosen not in output.replies:
        return 0
    shared = [commonprefix([chosen, other]) for other in output.replies if other != chosen]  # noqa: RUF071
    return len(value) - value.index(chosen) - max(map(len, shared), default=0)


def _main_span(written: str, reply: str, output_format: OutputFormat) -> tuple[int, int]:
    """Return where the main output's value lies in the tokens' text, or else the span of all that text."""
    name = output_format.main.name
    reply_start = max(written.rfind(reply), 0)
    key = re.compile(rf'"{re.escape(name)}"\s*:\s*').search(written, reply_start)
    if key:
        with suppress(ValueError, RecursionError):
            _, end = json.JSONDecoder().raw_decode(written, key.end())
            return key.end(), end

    value_start, value_end = output_format.span_of(written[reply_start:], name)
    start = reply_start + value_start
    end = reply_start + value_end
    fenced = _FENCED.search(written, start, end)
    if fenced and not output_format.main.prose_words:
        return fenced.span(1)
    if start >= end:
        return -1, len(written)
    return start, end
