"""Steps' outputs as the tables of a database, which lasts for one query."""

import sqlite3
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sourcewise.core.answer import Answer, in_words
from sourcewise.core.evidence import CellsEvidence, QueryEvidence
from sourcewise.core.sensitive import is_sensitive, secrets_of
from sourcewise.core.source import Source
from sourcewise.core.text import clip, one_line
from sourcewise.programs.extract.table import first_doubts
from sourcewise.programs.queries import result_of, values_of
from sourcewise.sources.sql.guard import Result
from sourcewise.sources.sql.parsing import parse, stored_column
from sourcewise.sources.sql.schema import Column, Table, quoted
from sourcewise.sources.sql.secrets import stored_secrets
from sourcewise.sources.sql.sqlite import SqliteGuard
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.tables.importing import unique_names

LONGEST_QUESTION_IN_A_COMMENT = 150
BOOLEAN = "boolean"
"""The declared type of a column of truth values, which SQLite keeps as 1 and 0."""
CELLS_LOOKED_UP = 5
NOT_KNOWN = "Not known: the result depends on what could not be read."
SQLITE_INTEGERS = range(-(2**63), 2**63)
_AFFINITIES = {"integer": "INTEGER", "real": "REAL", "date": "TEXT", "text": "TEXT"}


@dataclass(frozen=True)
class CellDoubt:
    """A cell that may not hold what its file says, by its position in a table."""

    row: int
    column: int
    cause: str
    """The file, and what went wrong."""
    is_unknown: bool = True
    """Whether no result may rest on it. If not, the model's value stands, and is only worth checking."""
    alternatives: tuple[Any, ...] = ()
    """The two values that it may have, if it was read but can be taken in two ways."""


@dataclass(frozen=True)
class OutputTable:
    """A step's output as a later query sees it."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    comment: str = ""
    keeps_case: bool = False
    """Whether texts that differ only in case are different values, as they are in a database."""
    doubts: Sequence[CellDoubt] = ()
    misread_shares: Mapping[int, float] = field(default_factory=dict)
    """For each column that a small model has extracted, by its position, the share of cells that may be wrong."""


class TableAnswer(Answer):
    """An output that brings its own table, which says more than its values do."""

    table: OutputTable = OutputTable((), ())


class DoubtedAnswer(Answer):
    """A query's result that shows some cells which are in doubt."""

    doubts: Sequence[CellDoubt] = ()

    @classmethod
    def made_from(cls, answer: Answer, doubts: Sequence[CellDoubt]) -> "DoubtedAnswer":
        """Return the answer with these doubts about its values."""
        doubted = cls(**answer)
        doubted.certainty = answer.certainty
        doubted.doubts = doubts
        return doubted


class NotKnown(Answer):
    """An output that depends on cells which could not be read. It has no values, and no later step can use it."""

    @classmethod
    def for_lack_of(cls, doubts: Sequence[CellDoubt], remark: str, attempt: Answer) -> Answer:
        """Build one that names the cells, ends with the remark, and keeps the attempt's evidence and warnings."""
        text = "\n".join([NOT_KNOWN, *causes_of(doubts), remark]).strip()
        return cls.of(status="ambiguous", text=text, evidence=attempt.evidence, warnings=attempt.warnings)


def doubts_in(output: Answer) -> Sequence[CellDoubt]:
    """Return the doubts about an output's cells."""
    if isinstance(output, TableAnswer):
        return output.table.doubts
    if isinstance(output, DoubtedAnswer):
        return output.doubts
    return ()


def causes_of(doubts: Sequence[CellDoubt]) -> list[str]:
    """Return the first causes of these doubts, each once."""
    return first_doubts(list(dict.fromkeys(doubt.cause for doubt in doubts)))


def table_of(output: Answer, sources: Sequence[Source]) -> OutputTable:
    """Return an output as a table. Its comment says what was asked, and gives the units of the tables behind it."""
    if isinstance(output, TableAnswer):
        return output.table
    rows = result_of(output).rows
    width = max(map(len, rows), default=len(output.columns))
    behind = _tabular_behind(output, sources)
    columns = []
    for position, cells in enumerate(_cells_by_column(rows, width)):
        name = output.columns[position] if len(output.columns) == width else _name_in_evidence(cells, output)
        if _hides_secrets(name, cells, output, behind):
            name = f"the_{name}_secret"  # the name is what keeps a column's values out of a prompt
        columns.append(Column(name=name, type=type_of(cells), unit=output.unit))

    asked = clip(one_line(output.question), LONGEST_QUESTION_IN_A_COMMENT)
    comment = " ".join(part for part in (asked, notes_on_tables(output, sources), output.caveat) if part)
    keeps_case = any(source.kind == "database" for source in behind)
    return OutputTable(columns, rows, comment, keeps_case, doubts_in(output))


def type_of(cells: Sequence[Any]) -> str:
    """Return the type of column that keeps these cells as they are. SQLite lets a column of numbers hold texts too."""
    numbers = [cell for cell in cells if isinstance(cell, int | float)]
    if not numbers or any(map(_is_too_long_for_sqlite, numbers)):
        return "text"
    if any(isinstance(number, float) for number in numbers):
        return "real"
    return "integer"


def notes_on_tables(output: Answer, sources: Sequence[Source]) -> str:
    """Return the titles, units and comments of the tables behind an output."""
    notes = []
    for source in _tabular_behind(output, sources):
        for table in source.tables_used(output.evidence):
            notes.append((table.name, table.comment))
            notes += [(column.name, column.unit or column.comment) for column in table.columns]
    return "; ".join(f"{name}: {note}" for name, note in notes if note)


@contextmanager
def as_database(tables: Mapping[str, OutputTable], seconds: float | None, caption: str = "") -> Iterator[Tabular]:
    """Yield a database of these tables, under the guard that any SQLite file has. It is deleted afterwards."""
    names = unique_names(tables, "step")
    cased = _texts_told_apart_by_case(list(tables.values()))
    with TemporaryDirectory(prefix="sourcewise-") as folder:
        path = Path(folder) / "outputs.db"
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("PRAGMA synchronous = OFF")
            stored = [_store(connection, *named, cased) for named in zip(names, tables.values(), strict=True)]
        guard = SqliteGuard(path, seconds)
        yield Tabular(
            name=", ".join(names),
            kind="database",
            id=uuid.uuid4().hex,
            tables=tuple(stored),
            guard=guard,
            caption=caption,
        )


def with_truth_values(answer: Answer, database: Tabular) -> Answer:
    """Return a query's answer with true and false again in the columns of them that it selects as they are."""
    positions = _boolean_positions(answer, database)
    if not positions or not answer.values:
        return answer
    rows = []
    for row in result_of(answer).rows:
        cells = list(row)
        for position in positions:
            if cells[position] in (0, 1):
                cells[position] = bool(cells[position])
        rows.append(tuple(cells))
    values = values_of(Result(answer.columns, rows))
    text = answer.answer.replace(in_words(answer.values), in_words(values), 1)
    converted: Answer = answer.copy(values=values, answer=text)
    return converted


def _boolean_positions(answer: Answer, database: Tabular) -> list[int]:
    """Return the places of a result's columns that are stored truth values. A sum of those is a number."""
    queries = [item for item in answer.evidence if isinstance(item, QueryEvidence) and item.columns == answer.columns]
    query = parse(database, queries[0].sql) if queries else None
    if query is None:
        return []
    if query.is_star:
        booleans = {column.name for table in database.tables for column in table.columns if column.declared == BOOLEAN}
        return [position for position, name in enumerate(answer.columns) if name in booleans]
    positions = []
    for position, selected in enumerate(query.selects):
        stored = stored_column(database, selected.unalias())
        if stored and stored[1].declared == BOOLEAN:
            positions.append(position)
    return positions


def _store(connection: sqlite3.Connection, name: str, table: OutputTable, cased: set[str]) -> Table:
    """Write one table. Its texts match in any case, as a sheet's do, unless a column holds one of the `cased`."""
    names = unique_names((column.name for column in table.columns), "value")
    cells_by_column = _cells_by_column(table.rows, len(names))
    columns = []
    definitions = []
    for column_name, column, cells in zip(names, table.columns, cells_by_column, strict=True):
        columns.append(column.model_copy(update={"name": column_name}))
        collation = "NOCASE" if cased.isdisjoint(map(str.lower, _texts(cells))) else "BINARY"
        definitions.append(f"{quoted(column_name)} {_AFFINITIES[column.type]} COLLATE {collation}")
    connection.execute(f"CREATE TABLE {quoted(name)} ({', '.join(definitions)})")

    storable = [map(_storable, cells) for cells in cells_by_column]
    marks = ", ".join("?" * len(names))
    connection.executemany(f"INSERT INTO {quoted(name)} VALUES ({marks})", zip(*storable, strict=True))
    return Table(name=name, columns=tuple(columns), row_count=len(table.rows), comment=table.comment)


def _texts_told_apart_by_case(tables: Sequence[OutputTable]) -> set[str]:
    """Return, in lower case, the texts that one column of a database has in two spellings, as its keys may."""
    cased: set[str] = set()
    for table in tables:
        if table.keeps_case:
            for cells in _cells_by_column(table.rows, len(table.columns)):
                spellings = Counter(text.lower() for text in _texts(cells))
                cased.update(text for text, count in spellings.items() if count > 1)
    return cased


def _cells_by_column(rows: Sequence[Sequence[Any]], width: int) -> list[list[Any]]:
    """Return each column's cells. A row that is too short ends in empty ones."""
    columns = []
    for position in range(width):
        columns.append([row[position] if position < len(row) else None for row in rows])
    return columns


def _name_in_evidence(cells: Sequence[Any], output: Answer) -> str:
    """Return the name of the column that these cells were read from. It also tells whether they are secrets."""
    for item in output.evidence:
        if isinstance(item, CellsEvidence):
            for name, stored in zip(item.columns, _cells_by_column(item.rows, len(item.columns)), strict=True):
                if set(cells) <= set(stored):
                    return name
    return "value"


def _hides_secrets(name: str, cells: Sequence[Any], output: Answer, sources: Sequence[Tabular]) -> bool:
    """Tell whether a query has given a harmless name to a column of credentials or personal numbers."""
    sample = [str(cell) for cell in cells if cell is not None][:CELLS_LOOKED_UP]
    unnoticed = [text for text in sample if not is_sensitive(name, text)]
    return bool(secrets_of(output).intersection(unnoticed) or stored_secrets(sources, unnoticed))


def _tabular_behind(output: Answer, sources: Sequence[Source]) -> list[Tabular]:
    cited = {item.source for item in output.evidence}
    return [source for source in sources if isinstance(source, Tabular) and source.name in cited]


def _texts(cells: Sequence[Any]) -> set[str]:
    return {cell for cell in cells if isinstance(cell, str)}


def _storable(cell: Any) -> Any:
    return str(cell) if _is_too_long_for_sqlite(cell) else cell


def _is_too_long_for_sqlite(cell: Any) -> bool:
    return isinstance(cell, int) and cell not in SQLITE_INTEGERS
