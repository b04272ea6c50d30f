"""The chain of optimizers that `compile` runs when none is named.

The table follows docs/results.md. A search or `finetune` takes hundreds of calls or many minutes, so none is in a chain
until a measurement there shows that it gains over the chain without it.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.sources.opening import open_sources

ANY: Collection[str] = ()
LABELLED = ("auto", "structgpt", "mixed", "retrieve", "readagent", "extract")
"""The programs that have a stage for `labels` to teach on every kind of source that they read."""
SEVERAL = "several kinds of source"
CHOICES = "multiple choice on documents"


class Default(NamedTuple):
    """The optimizers for some programs and questions, and one more that the user is told of."""

    programs: Collection[str]
    kinds: Collection[str]
    chain: str
    worth_trying: str = ""


DEFAULTS = (
    Default(["pearl"], ANY, "mine,refine"),
    Default(["mixed"], [SEVERAL], "labels,refine"),
    Default(["auto"], [SEVERAL], "labels", worth_trying="refine"),
    Default(["readagent"], ANY, "gist,labels"),
    # A choice takes no demonstrations, so only its instruction can be learned.
    Default([*LABELLED, "direct"], [CHOICES], "labels", worth_trying="gepa"),
    Default(["direct"], [CHOICES, "document"], "labels"),
    Default(LABELLED, ANY, "labels"),
    Default(ANY, ANY, "bootstrap"),
)
"""The first row that fits is used."""


def default_chain(program: Program, examples: Sequence[Any], *, has_teacher: bool) -> tuple[str, str]:
    """Return the chain for a program and its training questions, and a line that says what was chosen and for what."""
    kinds = {_kind_of(example) for example in examples}
    row = next(row for row in DEFAULTS if _fits(row, program.name, kinds))

    teacher = "a teacher" if has_teacher else "no teacher"
    about = f"{len(examples):,} questions ({', '.join(sorted(kinds))})"
    line = f"Chose --optimizer {row.chain} for {program.name}, with {about} and {teacher}."

    worth_trying = row.worth_trying
    if has_teacher and row.chain == "labels":
        line += " `labels` does not ask the teacher."
        worth_trying = worth_trying or "gepa"
    if worth_trying:
        line += f" To learn more, for more calls, try --optimizer {row.chain},{worth_trying}."
    return row.chain, line


def _kind_of(example: Any) -> str:
    sources = open_sources(example["source"])
    if needs_a_plan(sources):
        return SEVERAL
    if sources[0].kind == "document" and example.get("choices"):
        return CHOICES
    return sources[0].kind


def _fits(row: Default, program: str, kinds: set[str]) -> bool:
    """Tell whether the row is for this program and all these kinds. One question across sources calls for plans."""
    if SEVERAL in kinds:
        kinds = {SEVERAL}
    return (not row.programs or program in row.programs) and (not row.kinds or kinds <= set(row.kinds))
