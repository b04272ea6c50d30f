"""Lists, rows and rankings as people type them: `Ada, Ben`, `Jane: 21; Steve: 18`, `1. Ada 2. Ben` or `Ada > Ben`."""

import re
from collections.abc import Iterator

from sourcewise.scoring.figures import figure_of
from sourcewise.scoring.tables import Table

_COMMA = r",(?!\d{3}\b)|(?<!\d),"
"""One that does not group thousands."""
_BETWEEN_ITEMS = [re.compile(mark) for mark in (r"\n", ";", r"[,;]?\s+(?=\d+[.)]\s)", _COMMA)]
_BETWEEN_RANKS = re.compile(r"\s(?:>|->|→)\s")
_BETWEEN_CELLS = re.compile(rf"{_COMMA}|:\s|\s[-–—=]\s|[\t|]")
_NUMBERED = re.compile(r"(?P<rank>\d+)[.)]\s+(?P<item>.+)", re.DOTALL)
_ASIDE = re.compile(r"(.+?) \(([^()]+)\)")


def listings(table: Table) -> Iterator[Table]:
    """Yield the other tables that a list of texts may spell. Which is meant shows only beside another answer."""
    if table.width != 1:
        yield from _numbered_rows(table)
        return
    if len(table.rows) > 1:
        yield from _ranked_and_divided(table)
        return
    (text,) = table.cells
    if figure_of(text):
        return
    yield from (row for row in _divided(table) if row.width == 2)
    ranking = Table.of(_BETWEEN_RANKS.split(text))
    if len(ranking.rows) > 1:
        yield ranking.in_order()
        yield from _divided(ranking.in_order())
    for mark in _BETWEEN_ITEMS:
        items = Table.of(mark.split(text))
        if len(items.rows) > 1 and not _is_cut_across_rows(mark, text):
            yield items
            yield from _ranked_and_divided(items)


def _numbered_rows(table: Table) -> Iterator[Table]:
    """Yield the ranking that rows such as `1. Jane | 21` are."""
    numbered = list(filter(None, (_NUMBERED.fullmatch(row[0]) for row in table.rows)))
    if len(numbered) == len(table.rows) > 1 and len({match["item"] for match in numbered}) > 1:
        rows = [(match["item"], *row[1:]) for match, row in zip(numbered, table.rows, strict=True)]
        yield Table.of(rows, [int(match["rank"]) for match in numbered])


def _is_cut_across_rows(mark: re.Pattern[str], text: str) -> bool:
    """Return whether this mark is a comma in a text that a stronger mark divides first."""
    return mark.pattern == _COMMA and (";" in text.rstrip(";") or "\n" in text)


def _ranked_and_divided(items: Table) -> Iterator[Table]:
    ranking = _ranking(items.cells)
    if ranking:
        yield ranking
    yield from _divided(ranking or items)


def _ranking(items: list[str]) -> Table | None:
    """Return the items without their numbers, if all have one. Two with the same number tie."""
    numbered = list(filter(None, map(_NUMBERED.fullmatch, items)))
    if len(numbered) < len(items):
        return None
    if len({match["item"] for match in numbered}) == 1:  # in "1. May|2. May", the numbers belong to the values
        return None
    numbered.sort(key=lambda match: int(match["rank"]))
    return Table.of([match["item"] for match in numbered], [int(match["rank"]) for match in numbered])


def _divided(items: Table) -> Iterator[Table]:
    """Yield the items as rows of cells. If their widths differ, they are no rows, but one longer list."""
    rows = [_BETWEEN_CELLS.split(item) for item in items.cells]
    widths = set(map(len, rows))
    if len(widths) > 1 and not items.ranks:
        yield Table.of([cell for row in rows for cell in row])
    elif widths != {1} and len(widths) == 1:
        yield Table.of(rows, items.ranks)
    labelled = list(filter(None, map(_label_and_value, items.cells)))
    if len(labelled) == len(items.cells):
        yield Table.of(labelled, items.ranks)


def _label_and_value(item: str) -> list[str] | None:
    """Return the two cells of "Jane 21", "Jane (21)" or "Smith, Jane: 21"."""
    aside = _ASIDE.fullmatch(item)
    if aside:
        return list(aside.groups())
    label, _, last = item.rpartition(" ")
    label = label.rstrip(",:-–—= ")
    if label and figure_of(last) and not figure_of(item):
        return [label, last]
    return None
