"""Rules that a signature attaches to an output field with `Annotated`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OneOf:
    """The output is one of the values in the input field `candidates`; a list output is one or more of them.

    The candidates go to the server as a constraint. They appear in the prompt only if `listed`, or after a server has
    ignored the constraint: reading them can cost more than all the rest of the prompt.
    """

    candidates: str
    max_items: int | None = None
    listed: bool = False
