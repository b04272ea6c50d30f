"""Making a cell of a reply: its typed value, and the passage that bears that out."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sourcewise.core.text import STOPWORDS, clip, fold, name_words, one_line, words
from sourcewise.programs.extract.fields import Field
from sourcewise.programs.extract.table import Cell, Value
from sourcewise.programs.extract.values import (
    Conventions,
    NoValueError,
    dates_in,
    months_and_days_in,
    numbers_in,
    ungrouped,
    value_of,
)
from sourcewise.sources.documents.document import Passage
from sourcewise.sources.documents.splitting import paragraphs, pieces, sentences
from sourcewise.sources.documents.support import LONGEST_SENTENCE_WORDS, coverage, find_quote, supporting, terms

LONGEST_REPLY_SHOWN = 80
_NO_VALUE = {"not found", "not given", "not mentioned", "not provided", "not specified", "not stated", "unknown"}
_NEGATIONS = {"no", "non", "not", "never", "without"}
_YEAR = re.compile(r"\b(?:\d{4}|years?|annual\w*|each|every)\b")
_FOUR_DIGITS = re.compile(r"\b\d{4}\b")
_LOOKS_BACK = re.compile(r"\b(?:ago|decades?|years (?:back|before|earlier))\b|['’]\d\d\b", re.IGNORECASE)
_CAPITALISED = re.compile(r"\b[A-Z]\w+")


@dataclass(frozen=True)
class Reply:
    """What the model said of one field."""

    text: str | None
    cited: Sequence[Passage] = ()
    is_copied: bool = False
    """Whether the model was asked to copy, so that a value which is not in the text can only be made up."""

    @property
    def is_empty(self) -> bool:
        """Whether it says that the text has no value."""
        if self.text is None:
            return True
        return fold(self.text) in _NO_VALUE and not find_quote(self.cited, self.text)


def checked_cell(reply: Reply, field: Field, read: Sequence[Passage], conventions: Conventions) -> Cell:
    """Return the cell for a reply about the passages that were `read`."""
    if reply.text is None or reply.is_empty:
        return Cell()
    if field.type == "date" and not dates_in(reply.text):
        dated = _with_the_files_year(reply.text, field, read, conventions)
        if dated:
            return dated
    said = f"The model gave {clip(one_line(reply.text), LONGEST_REPLY_SHOWN)!r}"
    try:
        value = value_of(reply.text, field, conventions, is_copied=reply.is_copied)
    except NoValueError as problem:
        is_in_the_text = any(passage_stating(value, field, read) for value in problem.alternatives)
        alternatives = problem.alternatives if is_in_the_text else ()
        return Cell("withheld", note=f"{said}, which {problem}.", alternatives=alternatives)

    passage = None
    if field.type != "boolean":
        passage = passage_stating(value, field, reply.cited) or passage_stating(value, field, read)
    elif reply.cited:  # no words can prove a yes or no, so the model's own choice of passage stands
        passage = passage_about(field, reply.cited) or reply.cited[0]
    if passage and not (reply.is_copied and field.type == "text" and _adds_a_word(str(value), read)):
        cell = Cell("stated", value, passage.evidence())
        return _in_the_texts_order(cell, reply, conventions) if field.type == "date" else cell

    if reply.is_copied:
        redated = _without_a_made_up_year(reply.text, field, read, conventions) if field.type == "date" else None
        return redated or Cell("withheld", note=f"{said}, which the text does not bear out.")
    basis = reply.cited[0] if reply.cited else None
    if field.type == "boolean":
        basis = passage_about(field, read)
    if basis:
        return Cell("inferred", value, basis.evidence(), "The model inferred it from the passage.")
    if value is False:
        return Cell("inferred", value, note="The model inferred it from the text's silence.")
    return Cell("unsupported", value, note=f"{said}, which was not found in the text. Check it.")


def passage_stating(value: Value, field: Field, passages: Sequence[Passage]) -> Passage | None:
    """Return the sentence that holds a number, date or text. Of several, it is the one most about the field."""
    found = _sentence_that(lambda part: bool(wording_in(part, value, field)), field, passages)
    if found is None and field.type == "text":
        return passage_with_words(str(value), passages)
    return found


def _sentence_that(holds: Callable[[Passage], bool], field: Field, passages: Sequence[Passage]) -> Passage | None:
    # The full stop of an abbreviation can divide a name or a date between two sentences.
    for divide in (sentences, paragraphs):
        parts: list[Passage] = []
        for passage in passages:
            for part in divide(passage):
                parts += pieces(part, LONGEST_SENTENCE_WORDS)
        holding = list(filter(holds, parts))
        if holding:
            return max(holding, key=lambda part: len(terms(part.text) & terms(field.words)))
    return None


def passage_with_words(text: str, passages: Sequence[Passage], least_share: float = 1.0) -> Passage | None:
    """Return the best of the few sentences that between them hold this share of a text's uncommon words."""
    found = supporting(passages, "", text)
    if found and coverage(found, "", text) >= least_share:
        return found[0]
    return None


def passage_about(field: Field, passages: Sequence[Passage]) -> Passage | None:
    """Return the sentence that shares most with a field's name and description, if any shares a word."""
    return passage_with_words(field.words, passages, least_share=0)


def wording_in(passage: Passage, value: Value, field: Field) -> str | None:
    """Return how a passage writes a number, date or text, or None if it does not have it."""
    if field.type == "number":
        numbers = [*numbers_in(ungrouped(passage.text)), *numbers_in(passage.text)]
        return next((number.written for number in numbers if number.may_be(value, field)), None)
    if field.type == "date":
        return next((date.written for date in dates_in(passage.text) if value in date.days.values()), None)
    text = str(value)
    is_there = find_quote([passage], text) if fold(text) else text in passage.text  # a sign, such as €, has no words
    return text if is_there else None


def _adds_a_word(text: str, passages: Sequence[Passage]) -> bool:
    """Tell whether a text has a name or a negation that its sentences lack, though they have its words' stems."""
    if find_quote(passages, text):
        return False
    telling = {word for word in words(text) if word in _NEGATIONS}
    for name in _CAPITALISED.findall(text):
        telling.update(set(name_words(name)) - STOPWORDS)
    sentences_found = " ".join(sentence.text for sentence in supporting(passages, "", text))
    return not telling <= {*words(sentences_found), *name_words(sentences_found)}


def _with_the_files_year(reply: str, field: Field, read: Sequence[Passage], conventions: Conventions) -> Cell | None:
    """Return the cell for a day and month with no year, if the text has them and its other dates settle the year."""
    days = months_and_days_in(reply)
    if len(days) != 1:
        return None
    (month_and_day,) = days
    day = conventions.in_its_year(month_and_day)
    if day is None:
        return None
    passage = _sentence_that(lambda part: month_and_day in months_and_days_in(part.text), field, read)
    if passage is None:
        return None
    if set(_YEAR.findall(f"{reply} {passage.text}".lower())) - {day[:4]}:  # as in "1 April next year"
        return None
    return Cell("inferred", day, passage.evidence(), "Its year is taken from the file's other dates.")


def _without_a_made_up_year(reply: str, field: Field, read: Sequence[Passage], conventions: Conventions) -> Cell | None:
    """Return the cell for a whole date whose year the model has added, if the file's other dates settle the year."""
    year = _FOUR_DIGITS.search(reply)
    cell = _with_the_files_year(_FOUR_DIGITS.sub("", reply), field, read, conventions)
    if year is None or cell is None:
        return None
    # A made-up year is one from the model's training. A later one, or last year, it may have worked out.
    years_back = int(str(cell.value)[:4]) - int(year[0])
    is_made_up = years_back > 1 and year[0] not in conventions.text and not _LOOKS_BACK.search(conventions.text)
    return cell if years_back == 0 or is_made_up else None


def _in_the_texts_order(cell: Cell, reply: Reply, conventions: Conventions) -> Cell:
    """Return a date's cell, unless the model has put a date such as 03/04/2025 in an order of its own."""
    dates = dates_in(cell.passage.text if cell.passage else "")
    date = next(date for date in dates if cell.value in date.days.values())
    day = conventions.day_of(date)
    if day:
        return replace(cell, value=day)
    either = tuple(date.days.values())
    note = f"{date.written} may be {' or '.join(either)}. Say which with --set date_order=dmy or mdy."
    if reply.is_copied:
        return Cell("withheld", passage=cell.passage, note=note, alternatives=either)
    return replace(cell, status="ambiguous", note=note, alternatives=either)
