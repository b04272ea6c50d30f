"""Footnote marks: taking them off cells, and matching them to their notes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from sourcewise.core.text import one_line
from sourcewise.sources.tables.files.sheet_details import Run
from sourcewise.sources.tables.grid import Line, Marked
from sourcewise.sources.tables.layouts.cells import is_value

CELLS_NAMED = 8
MOST_MARKS = 6
LONGEST_MARK = 40

_RAISED_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_RAISE = str.maketrans("0123456789-−+", f"{_RAISED_DIGITS}⁻⁻⁺")
_SYMBOLS = r"[*†‡§¶]+"
_MARK = re.compile(rf"\d{{1,3}}|[a-zA-Z]|{_SYMBOLS}|#")
_ONE_MARK = r"(?:\d{1,2}|[a-zA-Z])"
_MARK_LIST = rf"{_ONE_MARK}(?:, ?{_ONE_MARK})*"
_RAISED_MARKS = re.compile(r"(?:[\s,;/()\[\]]|[Nn]ote|\d|(?<![a-zA-Z])[a-zA-Z](?![a-zA-Z])|[*†‡§¶#])+")
_NOTE_START = re.compile(
    rf"(?:(?i:(?:foot)?notes?):? )?(?:[(\[\\](?i:note )?({_ONE_MARK})[)\]\\]|({_SYMBOLS}|#|[{_RAISED_DIGITS}]+)"
    rf"|({_ONE_MARK})[)/:](?!\d)|(\d{{1,2}}|[a-z])\.? )\s*(?=\S)"
)
_LATER_NOTE = re.compile(rf"(?<=[.;]) (?=\({_ONE_MARK}\) |{_SYMBOLS}|[{_RAISED_DIGITS}])")
_NAMED_MARK = re.compile(r"\s*\[(?:foot)?notes? ?\d[\d, ]*\]$", re.IGNORECASE)
_TYPED_MARK = re.compile(
    rf"\s*(?:[(\[\\]{_MARK_LIST}[)\]\\]|{_SYMBOLS}"
    rf"|⁽?[{_RAISED_DIGITS}][{_RAISED_DIGITS}, ]*⁾?|(?<![\d(])\d{{1,2}}[)/])$"
)
_BARE_MARK = re.compile(r"(?:(?<=[a-zà-ÿ]{3})|(?<=\)))( ?)\d{1,2}(?:(?:, ?| )\d{1,2})*$")
_BASE_OF_A_POWER = re.compile(r"(?:(?<![^\W\d])(?:[kcdmµ]?m|ft|in|yd|mi|s|[Rrχx])|\D10)$")
_EXPONENT = re.compile(r"[23]|[-−]\d+")


class Unmarked(NamedTuple):
    """A cell's text, and the marks that were taken off it."""

    text: str
    marks: tuple[str, ...]

    @classmethod
    def of(cls, cell: str) -> "Unmarked":
        """Return a cell as it stands, with the raised marks that it may have had."""
        return cls(str(cell), cell.marks if isinstance(cell, Marked) else ())


def read_rich_text(runs: Sequence[Run]) -> str:
    """Return a cell's text without its raised footnote marks. A power, as in m², stays."""
    text = ""
    marks: list[str] = []
    whole = "".join(run.text for run in runs)
    for is_raised, group in groupby((run for run in runs if run.text), key=lambda run: run.is_raised):
        part = "".join(run.text for run in group)
        leads_a_text = not text.strip() and not is_value(whole.removeprefix(text + part).strip())
        if not is_raised:
            text += part
        elif leads_a_text or _is_power(text, part.strip()):
            text += part.translate(_RAISE)
        elif _RAISED_MARKS.fullmatch(part):
            marks += _marks_in(part)
            text = text.rstrip() + part[len(part.rstrip()) :]
        else:
            text += part
    marked = Marked(text.strip())
    marked.marks = tuple(marks)
    return marked


def _is_power(base: str, exponent: str) -> bool:
    if not _BASE_OF_A_POWER.search(base):
        return False
    return bool(_EXPONENT.fullmatch(exponent)) or (base.endswith("10") and exponent.isdigit())


def _marks_in(text: str) -> list[str]:
    return _MARK.findall(re.sub(r"(?i)(foot)?notes?", "", unicodedata.normalize("NFKC", text)))


def bears_a_certain_mark(cell: str) -> bool:
    """Tell whether a cell has a mark that is certain even without a note on its sheet."""
    return isinstance(cell, Marked) or bool(_ending(_NAMED_MARK, cell))


def note_mark(text: str) -> str:
    """Return the mark with which a note starts: `a` for `(a) Estimated`. It is empty if there is none."""
    start = _NOTE_START.match(text)
    return unicodedata.normalize("NFKC", "".join(filter(None, start.groups()))) if start else ""


class Footnotes:
    """The marked notes around a table. It takes their marks off cells, and remembers which cells bore them."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self.notes: dict[str, str] = {}
        self._marks_in_own_cells: set[str] = set()
        self._bearers: dict[str, dict[str, None]] = defaultdict(dict)
        for line in lines:
            for note in _LATER_NOTE.split(line.text):
                mark = note_mark(note)
                if mark:
                    self.notes.setdefault(mark, _NOTE_START.sub("", note, count=1))
            if not line.is_lone:
                self._marks_in_own_cells.add(line.texts[0])

    def unmarked(self, cells: Collection[str]) -> dict[str, Unmarked]:
        """Return the text and the marks of each cell that bears any, given all the cells of one row or column."""
        found = {}
        candidates = defaultdict(list)
        for cell in cells:
            if isinstance(cell, Marked):
                found[str(cell)] = Unmarked.of(cell)
                continue
            split = _split(cell)
            if split.marks:
                candidates[split.text].append((cell, split))
        for text, same_text in candidates.items():
            # `Ward 1` and `Ward 2` are two wards, whatever the notes are called.
            numberings = {split.marks for _, split in same_text if split.marks[0].isalnum()}
            is_series = len(numberings) > 1 and text not in cells
            for cell, split in same_text:
                if _ending(_NAMED_MARK, cell) or (not is_series and self._has_notes_for(cell, split)):
                    found[cell] = split
        return found

    def _has_notes_for(self, cell: str, split: Unmarked) -> bool:
        bare = _ending(_BARE_MARK, cell)
        if bare and bare[1]:
            # `Terminal 2` is far commoner than a mark after a space, unless the notes are exported as numbered rows.
            return self._marks_in_own_cells.issuperset(split.marks) and self.notes.keys() >= set(split.marks)
        return self.notes.keys() >= set(split.marks)

    def remember(self, split: Unmarked) -> None:
        for mark in split.marks:
            self._bearers[mark][one_line(split.text)] = None

    def with_bearers(self, note: str) -> str:
        """Add to a note the cells that bore its mark, which no longer show it."""
        bearers = list(self._bearers.get(note_mark(note), ()))
        if not bearers:
            return note
        if len(bearers) > CELLS_NAMED:
            bearers[CELLS_NAMED:] = [f"and {len(bearers) - CELLS_NAMED:,} more"]
        return f"{note} [{', '.join(bearers)}]"


def _split(cell: str) -> Unmarked:
    """Take off a cell's end all that looks like a mark."""
    text = cell
    marks: list[str] = []
    for _ in range(MOST_MARKS):
        ending = _ending(_NAMED_MARK, text) or _ending(_TYPED_MARK, text)
        if not ending and not marks:
            ending = _ending(_BARE_MARK, text)
        if not ending or ending.start() == 0:
            break
        rest = text[: ending.start()]
        if _is_power(rest, unicodedata.normalize("NFKC", ending[0])):
            break
        marks = [*_marks_in(ending[0]), *marks]
        text = rest
    return Unmarked(text, tuple(marks))


def _ending(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """Search only the end of a text, which may be very long."""
    return pattern.search(text, max(0, len(text) - LONGEST_MARK))
