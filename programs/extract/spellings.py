"""Giving one spelling to a value that files write in several, so that a query filters and groups them as one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from sourcewise.core.text import words
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.module import Module
from sourcewise.lm.stage import Stage
from sourcewise.programs.extract.fields import Field
from sourcewise.programs.extract.table import Extraction
from sourcewise.signatures.extracting import SPELLING_EXAMPLES, CompareValues

MOST_WORDS_IN_A_NAME = 8
MOST_SPELLINGS = 6
"""Words that more values share, as "Invoice" does, are a kind of thing, and no name."""

Spellings = dict[str, dict[str, str]]
"""For each field's name, the text to put in place of each other spelling."""


class SpellingMatcher(Module):
    """Finds the texts of a column that name one thing, as "Leith" and "Leith, Scotland" do.

    Code pairs each text with those that add words before or after it, and the model judges each pair.
    """

    def __init__(self, place: str = "document.extract") -> None:
        super().__init__()
        self.compare = Stage(CompareValues, f"{place}.compare_values", examples=SPELLING_EXAMPLES)

    def forward(self, extraction: Extraction) -> Spellings:
        """Return, for each field of text, the shortest spelling in place of each of the others."""
        spellings: Spellings = {}
        for field in extraction.fields:
            if field.type == "text":
                cells = {row.cell(field.name).value for row in extraction.rows}
                spellings[field.name] = self._shortest(field, [cell for cell in cells if isinstance(cell, str)])
        return spellings

    def _shortest(self, field: Field, texts: Iterable[str]) -> dict[str, str]:
        in_place_of: dict[str, str] = {}
        for short, longer in _longer_forms(texts).items():
            if short in in_place_of or len(longer) >= MOST_SPELLINGS:
                continue
            same = [text for text in longer if text not in in_place_of and self._are_same(field, short, text)]
            # "Portland" may be "Portland, Maine" or "Portland, Oregon", and then it is not known to be either.
            if same and all(self._are_same(field, same[0], text) for text in same[1:]):
                in_place_of.update(dict.fromkeys(same, short))
        return in_place_of

    def _are_same(self, field: Field, first: str, second: str) -> bool:
        if _numbers_in(first) and _numbers_in(first) != _numbers_in(second):  # as in PO 12 and PO 12-1
            return False
        try:
            verdict: str = self.compare(column=field.description or field.name, first=first, second=second).verdict
        except (*UNUSABLE_REPLY, WindowError):
            return False
        return verdict == "same"


def respelled(extraction: Extraction, spellings: Spellings) -> Extraction:
    """Return the extraction with these spellings in its cells."""
    rows = []
    for row in extraction.rows:
        cells = dict(row.cells)
        for name, cell in row.cells.items():
            if cell.value in spellings.get(name, {}):
                cells[name] = replace(cell, value=spellings[name][str(cell.value)])
        rows.append(replace(row, cells=cells))
    return replace(extraction, rows=rows)


def _numbers_in(text: str) -> list[str]:
    return [word for word in words(text) if word.isdigit()]


def _longer_forms(texts: Iterable[str]) -> dict[str, list[str]]:
    """Return, shortest first, each text with the longer ones that start or end with its words, or have only those."""
    by_words: dict[tuple[str, ...], str] = {}
    longer = defaultdict(list)
    for text in sorted(texts, key=lambda text: (len(words(text)), len(text), text)):
        own = tuple(words(text))
        if len(own) > MOST_WORDS_IN_A_NAME:
            break
        for size in range(1, len(own) + 1):
            for part in dict.fromkeys([own[:size], own[-size:]]):
                if part in by_words:
                    longer[by_words[part]].append(text)
        by_words.setdefault(own, text)
    return {text: longer[text] for text in by_words.values() if text in longer}
