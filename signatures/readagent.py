"""ReadAgent's stages, the proposer that rewrites its gisting prompt, and the raters behind its LR-1 and LR-2."""

from typing import Annotated

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.fields import Hidden, OneOf, Prose

# The choice by which a look-up opens no page, or no more.
NO_PAGE = "none"
# A line of the input `a_search_found`.
A_HIT = "{page}: {sentence}"


class ChoosePause(dspy.Signature):
    """Each numbered line opens a paragraph. Give the number of the one where a new scene or topic begins."""

    text: SourceText = dspy.InputField()
    openings: list[str] = dspy.InputField()
    numbers: list[str] = dspy.InputField()
    pause: Annotated[str, OneOf("numbers")] = dspy.OutputField()


class Gist(dspy.Signature):
    """Summarize the passage above in a few plain sentences, keeping its order, names and numbers."""

    text: SourceText = dspy.InputField()
    excerpt: str = dspy.InputField(default="")
    keep_what_helps_with: str = dspy.InputField()
    most_words: int = dspy.InputField()
    gist: Annotated[str, Prose("most_words")] = dspy.OutputField()


class ShortenPage(Gist):
    """Rewrite the passage above more briefly. Keep its voice and its order, and drop only what matters least."""


class StartsSection(dspy.Signature):
    """Does the second page start a new chapter or section? Reply yes or no."""

    end_of_first_page: str = dspy.InputField()
    start_of_second_page: str = dspy.InputField()
    starts: bool = dspy.OutputField()


class LookUpPages(dspy.Signature):
    """The pages above are shortened. Name those to read in full to answer the question, as few as will do and the
    likeliest first."""

    memory: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    a_search_found: list[str] = dspy.InputField(default=[])
    most_pages: int = dspy.InputField()
    candidates: list[str] = dspy.InputField()
    pages: Annotated[list[str], OneOf("candidates", max_items="most_pages")] = dspy.OutputField()


class LookUpNextPage(dspy.Signature):
    """Name the next shortened page to read in full to answer the question, or none if you can answer it now."""

    memory: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    a_search_found: list[str] = dspy.InputField(default=[])
    already_read: str = dspy.InputField()
    candidates: list[str] = dspy.InputField()
    page: Annotated[str, OneOf("candidates")] = dspy.OutputField()


class ProposeGisting(dspy.Signature):
    """This instruction for shortening pages lost facts that readers asked about. Write a better one for any page."""

    instruction: str = dspy.InputField()
    questions_left_unanswered: list[str] = dspy.InputField()
    most_words: Annotated[int, Hidden()] = dspy.InputField()
    better_instruction: Annotated[str, Prose("most_words")] = dspy.OutputField()


class RateStrictly(dspy.Signature):
    """Does the answer say the same as the reference? Reply yes or no."""

    question: str = dspy.InputField()
    reference: str = dspy.InputField()
    answer: str = dspy.InputField()
    agrees: bool = dspy.OutputField()


class RatePermissively(dspy.Signature):
    """Does the answer hold what the reference says? Reply yes, partial if it holds only some of it, or no."""

    question: str = dspy.InputField()
    reference: str = dspy.InputField()
    answer: str = dspy.InputField()
    verdicts: list[str] = dspy.InputField()
    verdict: Annotated[str, OneOf("verdicts")] = dspy.OutputField()
