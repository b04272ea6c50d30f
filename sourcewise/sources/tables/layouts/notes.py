"""Telling the notes and page furniture around a table from its rows."""

import re
from collections.abc import Sequence

from sourcewise.sources.tables.grid import Line
from sourcewise.sources.tables.layouts.cells import is_placeholder, is_scale, is_sentence, is_value, value_kind
from sourcewise.sources.tables.layouts.footnotes import note_mark
from sourcewise.sources.tables.layouts.head import Head

SHORTEST_UNMARKED_NOTE = 40
LONGEST_SYMBOL = 3

_NOTE_WORDS = (
    r"(?:data )?sources?|(?:foot|general )?notes?|n\.?b\.?|(?:symbol )?legend|key|abbreviations|symbols|how to cite"
    r"|special values?|available flags|quelle|hinweise?|anmerkung(?:en)?|fu(?:ß|ss)noten?|fuente|notas?|fonte|bron"
    r"|注|资料来源|出典"
)
_LABELLED_NOTE = re.compile(
    rf"\(?(?:{_NOTE_WORDS})(?:\(s\))?(?: \w{{1,2}})?\s*(?:[:：]|[-–—.] |$)"
    r"|(?:report |data |last )?(?:generated|exported|printed|prepared|extracted|downloaded|updated)"
    r"(?::| (?:on|at|by|from)\b| \d)"
    r"|(?:[^\w\s]{1,3}|\(?(?:[a-z]|n[./]?a\.?)\)? ) ?=? ?(?:not av|not appl|represents zero|rounds to zero|less than)"
    r"|[-*= ]*end of (?:report|data|file|table|list|worksheet)|©|copyright\b|\(?\d+ (?:rows?|records?)\b|[-_=]{5,}$",
    re.IGNORECASE,
)
NOTE_OPENING = re.compile(
    r"[*†‡§#(\[¹²³©]|[a-z]$|1\W?(?: |$)|\D{2,20}[:：]|(?i:page |note |generated |exported |printed )"
)
"""A quick first test, for the rows that fill several cells and follow no blank row."""
_CAVEAT = re.compile(
    r"\b(?:confidential|unaudited|draft|provisional|preliminary|revised|rounded|estimate[sd]|(?:in|ex)clud\w+)\b|://",
    re.IGNORECASE,
)
_PROPERTY = re.compile(r":$|\b(?:rate|by|date|as (?:of|at)|currency|version|count|check|updated)\b", re.IGNORECASE)
_ENDS_IN_AN_ABBREVIATION = re.compile(r"\b[A-Z]\w{0,3}\.$")
_PAGE_WORDS = re.compile(
    r"[-–(, ]{0,4}\b(?:page \d+(?: ?(?:of|/) ?\d+)?"
    r"|continued(?: on next page| overleaf)?|cont(?:['’]?d|\.))(?!\w)[-–). ]*",
    re.IGNORECASE,
)


def is_page_number(line: Line) -> bool:
    """Tell whether a row only numbers a printed page, or says that the table goes on."""
    if not line.is_lone:
        return False
    rest = without_page_words(line.text)
    return rest != line.text and (not rest or is_value(rest))


def repeats_a_title(line: Line, head: Head) -> bool:
    """Tell whether a row is the table's title again, as a printed report has it on each page."""
    return any(
        without_page_words(line.text).casefold() == without_page_words(title.text).casefold() for title in head.titles
    )


def without_page_words(text: str) -> str:
    """Return a text without the words that only mark a printed page."""
    return _PAGE_WORDS.sub(" ", text).strip()


def is_certain_note(line: Line, head: Head, above: Sequence[Line] = ()) -> bool:
    """Tell whether a row calls itself a note, by a label or a footnote's mark. `above` is the text between the two."""
    if head.holds_figures(line):
        return False
    is_apart = any(row.gap for row in [*above, line])
    fits_a_table_of_text = not head.figure_columns and not line.is_lone and 2 * len(line.texts) > len(head.names)
    if fits_a_table_of_text and not is_apart:
        return False
    if _LABELLED_NOTE.match(line.texts[0]):
        if line.texts[0].isalpha():
            return line.is_lone and is_apart  # `Notes` may also be an item's name
        return not any(_LABELLED_NOTE.match(label) and not label.isalpha() for label in _labels_above(line, head))
    if not note_mark(line.text):
        return False
    if any(_LABELLED_NOTE.match(row.texts[0]) for row in above):
        return True
    if line.is_lone:
        return _is_a_marked_text(line, head)
    return not fits_a_table_of_text and _is_a_mark_and_its_text(line, head)


def is_note_between_rows(line: Line, head: Head) -> bool:
    """Tell whether a row is a note although more data follows, which calls for more proof."""
    if not line.is_lone and not head.figure_columns:
        return False
    if _LABELLED_NOTE.match(line.texts[0]):
        return is_certain_note(line, head) and not line.text.rstrip(":").isalpha()
    return is_certain_note(line, head) and _stands_out(line, head)


def _is_a_marked_text(line: Line, head: Head) -> bool:
    if any(note_mark(label) for label in _labels_above(line, head)):
        return _stands_out(line, head)  # among numbered rows, only a text unlike theirs shows a note
    if not line.text[0].isdigit() and not line.text[0].isalpha():
        return True
    # Notes count from 1, which tells them from `7 Eleven`.
    return note_mark(line.text) == "1" or line.text[0] in "²³" or is_sentence(line.text) or line.text[1] in ")/"


def _is_a_mark_and_its_text(line: Line, head: Head) -> bool:
    """Tell whether a row is a mark in a cell of its own and then its note, or a note that commas have split."""
    first, *rest = line.texts
    if note_mark(first):
        is_split = all(cell[0].islower() for cell in rest)
        return is_split and is_sentence(line.text) and not any(map(note_mark, _labels_above(line, head)))
    if len(rest) > 1:
        return False
    if any(note_mark(f"{label} text") for label in _labels_above(line, head)):
        return line.filled[1] in head.figure_columns and is_sentence(rest[0])
    if is_sentence(rest[0]) or (len(first) <= LONGEST_SYMBOL and not first.isalnum()):
        return True
    return line.filled[1] in head.figure_columns and not is_placeholder(rest[0])


def is_stated_property(line: Line, head: Head, *, after_total: bool) -> bool:
    """Tell whether a row is a label and its value, such as `FX rate used, 1.08`, rather than one of the table's."""
    if len(line.texts) != 2 or not _PROPERTY.search(line.texts[0]):
        return False
    if after_total:
        return True
    label, value = line.texts
    fits_its_column = value_kind(value) == head.values.get(line.filled[1])
    return label.endswith(":") and not fits_its_column


def first_note(ending: Sequence[Line], head: Head, *, after_total: bool) -> int:
    """Return where the notes start among a table's last rows, none of which is plainly data."""
    certain = next((at for at, line in enumerate(ending) if is_certain_note(line, head, ending[:at])), len(ending))
    for at, line in enumerate(ending[:certain]):
        is_apart = any(row.gap for row in ending[: at + 1])
        if is_apart and is_stated_property(line, head, after_total=after_total):
            return at
        is_an_empty_tables_caption = line.is_lone and at + 1 < len(ending) and head.repeats(ending[-1])
        if is_apart and is_an_empty_tables_caption:
            return at
        # A label over rows that only lack their figures is a section's.
        if is_value(line.text) or not all(row.is_lone for row in ending[at:certain]):
            continue
        heads_the_notes = at + 1 == certain < len(ending) and (
            line.text.endswith(":") or _LABELLED_NOTE.match(line.text)
        )
        if heads_the_notes or after_total or _stands_out(line, head) or (is_apart and _is_unlike_a_label(line, head)):
            return at
    return certain


def _stands_out(line: Line, head: Head) -> bool:
    """Tell whether a row is a sentence, unlike the cells above it."""
    labels = _labels_above(line, head)
    if not labels or not is_sentence(line.text) or line.text.endswith("?"):
        return False
    longest = max(map(len, labels))
    has_a_full_stop = line.text.endswith(".") and not _ENDS_IN_AN_ABBREVIATION.search(line.text)
    if has_a_full_stop and not any(label.endswith(".") for label in labels):
        return True
    return len(line.text) > max(2 * longest, SHORTEST_UNMARKED_NOTE) and not line.text.istitle()


def _is_unlike_a_label(line: Line, head: Head) -> bool:
    if ":" in line.text or line.filled[0] in head.values or is_scale(line.text) or _CAVEAT.search(line.text):
        return True
    most_words = max((len(label.split()) for label in _labels_above(line, head)), default=0)
    return len(line.text.split()) > max(most_words, 2)


def _labels_above(line: Line, head: Head) -> list[str]:
    """Return what the table's first rows of data hold in the column where this row starts."""
    rows = [row for row in head.body if row.number < line.number]
    if head.figure_columns:
        rows = [row for row in rows if head.holds_figures(row)]
    elif len(head.names) != 1:
        rows = [row for row in rows if not row.is_lone]
    return [row.cell(line.filled[0]) for row in rows]
