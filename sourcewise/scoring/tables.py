"""Whether two answers have the same rows: the same values, paired in the same way, and in order where that counts."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sourcewise.scoring.cells import GoldCells, kind_of, value_of
from sourcewise.scoring.figures import Figure

Row = tuple[Any, ...]
EMPTY = ""


@dataclass(frozen=True)
class Table:
    """Rows of equal width. A plain list of values is a table of one column."""

    rows: list[Row]
    ranks: list[int] = field(default_factory=list)
    """Each row's place, where order counts. Rows that tie have the same."""

    @classmethod
    def of(cls, values: Sequence[Any], ranks: Sequence[int] = ()) -> "Table":
        """Make a table of texts from values or rows. Rows with nothing in them are left out."""
        rows = [_texts(value) for value in values]
        width = max(map(len, rows), default=0)
        kept = [at for at, row in enumerate(rows) if any(row)]
        padded = [rows[at] + (EMPTY,) * (width - len(rows[at])) for at in kept]
        return cls(padded, [ranks[at] for at in kept] if ranks else [])

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.rows[0]) if self.rows else 0

    @property
    def cells(self) -> list[Any]:
        """The cells that are not empty, row by row."""
        return [cell for row in self.rows for cell in row if cell != EMPTY]

    @property
    def is_structured(self) -> bool:
        """Whether it has pairings or an order for an answer to get wrong."""
        return len(self.rows) > 1 and (self.width > 1 or bool(self.ranks))

    def in_order(self) -> "Table":
        """Return the same table, whose rows count in the order in which they stand."""
        if self.ranks:
            return self
        return replace(self, ranks=list(range(len(self.rows))))

    def in_any_order(self) -> "Table":
        """Return the same table, whose order does not count."""
        return Table(self.rows)

    def distinct(self) -> "Table":
        """Return the table with only the first of rows that are the same."""
        first_places: dict[Row, int] = {}
        for at, row in enumerate(self.rows):
            first_places.setdefault(row, at)
        return Table(list(first_places), [self.ranks[at] for at in first_places.values()] if self.ranks else [])


def same_table(gold: Table, given: Table, *, counts_repeats: bool = False) -> bool:
    """Return whether `given` has the gold rows, with its columns in any order. Only the gold ranks count.

    Unless it `counts_repeats`, a row may stand once for several that are the same.
    """
    spelled = respelled(given, GoldCells(gold.cells))
    if spelled is None:
        return False
    if given.width == 1:
        gold = rows_by_kind(gold)
    bare = {value.value for value in map(value_of, given.cells) if isinstance(value, Figure) and not value.unit}
    wanted = _keyed(gold, bare)
    found = _keyed(spelled.in_any_order(), bare)
    if counts_repeats and len(wanted.cells) != len(found.cells):
        return False
    return _agree(wanted, found)


def is_told_in_turn(gold: Table, mentioned: list[str]) -> bool:
    """Return whether these mentions of the gold cells keep their pairs and order. Prose may turn a row around."""
    return same_table(gold, Table.of(mentioned)) or _stand_together(gold, mentioned, is_ordered=bool(gold.ranks))


def respelled(table: Table, gold: GoldCells) -> Table | None:
    """Return the table with each cell as the gold answer writes it, or None if one is no gold value."""
    spellings = {cell: gold.find(cell) for cell in set(table.cells)}
    if None in spellings.values():
        return None
    return replace(table, rows=[tuple(spellings.get(cell, EMPTY) for cell in row) for row in table.rows])


def same_rows(gold: list[Row], predicted: list[Row], *, ordered: bool) -> bool:
    """Return whether the two are equal bags of rows, or equal lists if `ordered`, in some order of the columns."""
    if not gold or len(gold) != len(predicted) or len(gold[0]) != len(predicted[0]):
        return not gold and not predicted
    wanted = list(zip(*gold, strict=True))
    given = list(zip(*predicted, strict=True))
    if ordered:
        return Counter(wanted) == Counter(given)

    def extends(placed: list[Row], rest: list[Row]) -> bool:
        """Whether some order of the remaining columns completes the match."""
        if Counter(zip(*placed, strict=True)) != Counter(zip(*wanted[: len(placed)], strict=True)):
            return False
        if not rest:
            return True
        distinct = {column: at for at, column in enumerate(rest)}
        return any(extends([*placed, column], rest[:at] + rest[at + 1 :]) for column, at in distinct.items())

    return extends([], given)


def _texts(value: Any) -> Row:
    if isinstance(value, list | tuple):
        return tuple(text for item in value for text in _texts(item))
    return (EMPTY if value is None else str(value).strip(),)


def rows_by_kind(table: Table) -> Table:
    """Return a list as rows, if its kinds of value repeat as in `Jane|21|Steve|18`."""
    kinds = [kind_of(cell) for cell in table.cells]
    if table.width != 1 or table.ranks or len(set(kinds)) < 2:
        return table
    for width in range(2, len(kinds) // 2 + 1):
        if len(kinds) % width == 0 and kinds[width:] == kinds[:-width]:
            return _layouts(table.cells, width)[0]
    return table


def _keyed(table: Table, bare: set[float]) -> Table:
    """Make equal values equal cells. Units tell two figures apart unless the answer has that number without one."""

    def key(cell: str) -> Hashable:
        value = value_of(cell)
        if isinstance(value, str):
            return value
        return value.value if value.value in bare else (value.value, value.unit)

    return replace(table, rows=[tuple(map(key, row)) for row in table.rows])


def _agree(gold: Table, given: Table) -> bool:
    """Return whether two tables of keys are the same, where either may be the other written out as a list."""
    if not gold.rows or not given.rows:
        return gold.rows == given.rows
    if len(gold.rows) == 1:
        gold = _as_a_list(gold)
    if len(given.rows) == 1:
        given = _as_a_list(given)
    if gold.width == given.width:
        return _same_ranked_rows(gold, given)
    if gold.width == 1:
        return _list_gives(gold, given.distinct()) or _list_gives(gold, given)
    if given.width == 1:
        return _is_listed(gold.distinct(), given) or _is_listed(gold, given)
    return False


def _as_a_list(table: Table) -> Table:
    return Table([(cell,) for cell in table.cells])


def _same_ranked_rows(gold: Table, given: Table) -> bool:
    if len(gold.rows) != len(given.rows):
        gold = gold.distinct()
        given = given.distinct()
    if len(gold.rows) != len(given.rows):
        return False
    ranks = gold.ranks or [0] * len(gold.rows)
    return same_rows(_with_ranks(gold.rows, ranks), _with_ranks(given.rows, ranks), ordered=False)


def _with_ranks(rows: list[Row], ranks: list[int]) -> list[Row]:
    return [tuple((rank, cell) for cell in row) for rank, row in zip(ranks, rows, strict=True)]


def _list_gives(gold: Table, given: Table) -> bool:
    """Return whether the gold answer, a plain list, is the given rows written out."""
    if not gold.ranks and _has_no_pairings(given):
        return set(gold.cells) == set(given.cells)
    if _has_gaps(given):
        return _stand_together(given, gold.cells, is_ordered=bool(gold.ranks))
    layouts = _layouts(gold.cells, given.width)
    return any(_same_ranked_rows(layout.in_order() if gold.ranks else layout, given) for layout in layouts)


def _is_listed(gold: Table, given: Table) -> bool:
    """Return whether the given answer, a plain list, is the gold rows written out."""
    if not gold.ranks and _has_no_pairings(gold):
        return set(gold.cells) == set(given.cells)
    if _has_gaps(gold):
        return _stand_together(gold, given.cells, is_ordered=bool(gold.ranks))
    return any(_same_ranked_rows(gold, layout) for layout in _layouts(given.cells, gold.width))


def _has_no_pairings(table: Table) -> bool:
    """Return whether at most one column varies, so that no cell could be paired wrongly."""
    return sum(len(set(column)) > 1 for column in zip(*table.rows, strict=True)) <= 1


def _has_gaps(table: Table) -> bool:
    return any(EMPTY in row for row in table.rows)


def _layouts(cells: list[Any], width: int) -> list[Table]:
    """Return the tables that a list is, if it was written row by row or column by column."""
    height, left_over = divmod(len(cells), width)
    if left_over:
        return []
    by_row = [tuple(cells[at * width : (at + 1) * width]) for at in range(height)]
    by_column = [tuple(cells[at::height]) for at in range(height)]
    return [Table(by_row), Table(by_column)]


def _stand_together(table: Table, cells: list[Any], *, is_ordered: bool) -> bool:
    """Return whether a list is the table's rows one after another. It lacks empty cells, so columns are lost."""
    rows = [frozenset(row) - {EMPTY} for row in table.rows]
    starts: dict[frozenset[Any], int] = {}
    for size in range(1, table.width + 1):
        for at in range(len(cells) - size + 1):
            starts.setdefault(frozenset(cells[at : at + size]), at)
    if Counter(cells) != Counter(table.cells) or not all(row in starts for row in rows):
        return False
    places = [starts[row] for row in rows]
    return not is_ordered or places == sorted(places)
