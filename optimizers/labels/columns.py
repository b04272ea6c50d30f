"""The parts from which a query is put together, and a table's columns as a question may mean them."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from sourcewise.optimizers.labels.wording import Wording, Words
from sourcewise.sources.sql.schema import Column, Table, in_sql
from sourcewise.sources.sql.tabular import Tabular

MOST_COLUMNS_TRIED = 24
MOST_MEASURES_GUESSED = 5
MOST_ROWS_READ = 1000
LEAST_SHARE_OF_NUMBERS = 0.6
SHORTEST_PROSE = 40
YEARS = range(1000, 2100)

# How much each liberty counts against a query. A word of the question that it leaves out counts from 1 to 3.
SLIGHT = 0.1
UNUSUAL = 0.5
GUESSED = 1.0

_LEADING_NUMBER = re.compile(r"[-+]?\d+")
_THOUSANDS = re.compile(r"\d{1,3},\d{3}")
_RANK = re.compile(r"\b(rank\w*|pos|position|place|placing|finish|seed|peak|standing|pick)\b", re.IGNORECASE)


class Part(NamedTuple):
    """A piece of SQL, the question's words that it accounts for, and the doubt that it is meant."""

    sql: str
    words: Words = frozenset()
    doubt: float = 0


@dataclass(frozen=True)
class Field:
    """A column, its first cells, and how a question names it."""

    column: Column
    name: Part
    cells: list[Any]
    dialect: str

    @property
    def is_named(self) -> bool:
        return bool(self.name.words)

    @cached_property
    def texts(self) -> list[str]:
        """The cells that are not empty, as text."""
        return [str(cell) for cell in self.cells if cell is not None]

    @cached_property
    def numbers(self) -> list[int]:
        """The whole number with which each cell starts; none unless most cells start with one."""
        if self.is_date:
            return []
        starts = [_LEADING_NUMBER.match(text) for text in self.texts]
        numbers = [int(start[0]) for start in starts if start]
        return numbers if len(numbers) >= LEAST_SHARE_OF_NUMBERS * len(starts) else []

    @cached_property
    def amount(self) -> Part | None:
        """The column as a number, if it holds any. Only SQLite reads the number at the start of a text."""
        if self.column.is_number:
            return self.name
        if not self.numbers or self.dialect != "sqlite":
            return None
        text = self.name.sql
        if any(map(_THOUSANDS.match, self.texts)):
            text = f"REPLACE({text}, ',', '')"
        return Part(f"CAST({text} AS REAL)", self.name.words, self.name.doubt + 2 * SLIGHT)

    @property
    def is_date(self) -> bool:
        return self.column.type == "date"

    @cached_property
    def holds_years(self) -> bool:
        return bool(self.numbers) and all(number in YEARS for number in self.numbers)

    @cached_property
    def is_rank(self) -> bool:
        """Whether its best value is its lowest."""
        return bool(self.numbers and _RANK.search(self.column.name))

    @cached_property
    def is_prose(self) -> bool:
        """Whether its cells are so long that they hold a question's word by chance."""
        return sum(map(len, self.texts)) > SHORTEST_PROSE * len(self.texts)

    @cached_property
    def repeats(self) -> bool:
        """Whether some value may be in several rows."""
        return len(set(self.texts)) < len(self.texts) or not self.is_whole

    @property
    def is_whole(self) -> bool:
        """Whether `cells` has every row."""
        return len(self.cells) < MOST_ROWS_READ


def fields_of(source: Tabular, table: Table, wording: Wording) -> list[Field]:
    """Return the table's columns, those that the question names best first."""
    dialect = source.guard.dialect
    readable = [column for column in table.columns if column.type != "blob"]
    # In "gold medals", the second word only completes the first, and hints at no other column.
    completing = wording.following(wording.naming(" ".join(table.column_names)))
    names = {column: _name(column, wording, completing, dialect) for column in readable}
    columns = sorted(names, key=lambda column: names[column].doubt)[:MOST_COLUMNS_TRIED]
    listed = ", ".join(names[column].sql for column in columns)
    rows = source.guard.fetch(f"SELECT {listed} FROM {table.in_sql(dialect)} LIMIT {MOST_ROWS_READ}").rows
    return [Field(column, names[column], [row[at] for row in rows], dialect) for at, column in enumerate(columns)]


def guessed_measures(fields: list[Field]) -> list[Field]:
    """Return the first columns of numbers that the question does not name."""
    return [field for field in fields if field.column.is_number and not field.is_named][:MOST_MEASURES_GUESSED]


def _name(column: Column, wording: Wording, completing: Words, dialect: str) -> Part:
    said = wording.naming(column.name)
    hints = wording.hinting_at(column.name) - completing
    doubt = GUESSED
    if said:
        doubt = UNUSUAL * (1 - wording.share_said(column.name))
    elif hints:
        doubt = UNUSUAL
    return Part(in_sql(column.name, dialect), said | hints, doubt)
