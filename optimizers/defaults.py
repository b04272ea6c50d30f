"""The chain of optimizers that `compile` runs when none is named.

The table follows docs/results.md: change a row when a measurement says so. `finetune` is in none, since it needs an
extra and many minutes.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.questions.question import MODEL_WRITTEN
from sourcewise.sources.opening import open_sources

FEWEST_QUESTIONS_TO_SEARCH = 30
"""With fewer, a search could hardly tell a gain from noise."""

ANY: Collection[str] = ()
LABELLED = ("auto", "structgpt", "mixed", "retrieve", "readagent", "extract")
"""The programs that have a stage for `labels` to teach on every kind of source that they read."""
SEVERAL = "several kinds of source"
CHOICES = "multiple choice on documents"


class Default(NamedTuple):
    """The optimizers for some programs and questions. With enough questions, a search for instructions follows."""

    programs: Collection[str]
    kinds: Collection[str]
    chain: str
    search_alone: str = ""
    search_with_a_teacher: str = ""


DEFAULTS = (
    Default(["pearl"], ANY, "mine,refine"),
    Default(["auto", "mixed"], [SEVERAL], "labels,refine"),
    Default(["readagent"], ANY, "gist,labels", search_with_a_teacher="gepa"),
    # A choice takes no demonstrations, so only its instruction can be learned.
    Default([*LABELLED, "direct"], [CHOICES], "labels", search_alone="mipro", search_with_a_teacher="gepa"),
    Default([*LABELLED, "direct"], ["document"], "labels", search_with_a_teacher="gepa"),
    Default(LABELLED, ["graph"], "labels"),
    Default(LABELLED, ANY, "labels", search_with_a_teacher="gepa"),
    Default(ANY, ANY, "bootstrap", search_with_a_teacher="gepa"),
)
"""The first row that fits is used."""


def default_chain(program: Program, examples: Sequence[Any], *, has_teacher: bool) -> tuple[str, str]:
    """Return the chain for a program and its training questions, and a line that says what was chosen and for what."""
    kinds = {_kind_of(example) for example in examples}
    row = next(row for row in DEFAULTS if _fits(row, program.name, kinds))

    chain = row.chain
    search = row.search_with_a_teacher if has_teacher else row.search_alone
    # An instruction that suits drawn questions says little of those that people ask.
    asked_by_people = [example for example in examples if MODEL_WRITTEN not in example.get("tags", ())]
    if search and len(asked_by_people) >= FEWEST_QUESTIONS_TO_SEARCH:
        chain = f"{chain},{search}"

    teacher = "a teacher" if has_teacher else "no teacher"
    about = f"{len(examples):,} questions ({', '.join(sorted(kinds))})"
    return chain, f"Chose --optimizer {chain} for {program.name}, with {about} and {teacher}."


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
