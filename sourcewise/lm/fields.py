"""Rules that a signature attaches to a field with `Annotated`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OneOf:
    """The output is one of the values in the input field `candidates`; a list output is one or more of them.

    The candidates go to the server as a constraint. They appear in the prompt only if `listed`, or after a server has
    ignored the constraint: reading them can cost more than all the rest of the prompt.
    """

    candidates: str
    max_items: int | str | None = None
    """A number, or the input field that holds it."""
    listed: bool = False
    repeats: bool = False
    """Whether a list may hold a value as often as the candidates do."""


@dataclass(frozen=True)
class Shaped:
    """Free text follows this GBNF grammar, on servers that take one. Code must still check the reply.

    Each name in `terminals` is an input field, left out of the prompt, and a rule that matches any of its values.
    """

    grammar: str
    terminals: tuple[str, ...] = ()


@dataclass(frozen=True)
class ShapedBy:
    """Free text follows the GBNF grammar in this input field, which should be `Hidden`."""

    grammar: str


@dataclass(frozen=True)
class Prose:
    """Free text of about `words` words at most: a number, or the input field that holds it.

    On servers that take a grammar it is one paragraph, which ends with the sentence that passes that length. A small
    model would otherwise ramble on until its reply is cut, and a cut reply is lost.
    """

    words: int | str
    lines: bool = False
    """Whether it may have several lines, as a list or a table has."""


@dataclass(frozen=True)
class DryRunReply:
    """A reply of the usual form and length, which stands in for the model's in a dry run. No prompt shows it.

    It is a format string over the stage's inputs.
    """

    reply: str
    on_a_part: str | None = None
    """Where this output decides how much is read: the reply to a question that does not need all of the text."""
    follows_demos: bool = False
    """Whether a demonstration on the very same question gives the reply instead, as a compiled plan does."""


@dataclass(frozen=True)
class Hidden:
    """This input is left out of the prompt. It helps to choose demonstrations, or to shape the reply."""


@dataclass(frozen=True)
class Secondary:
    """This output is not asked of a small model, which does worse at the main one when it has two to give."""
