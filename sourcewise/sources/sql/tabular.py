"""The handle of a table file or a database: both are tables that answer SQL."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import lru_cache
from itertools import islice
from typing import Any, Literal

from pydantic import Field

from sourcewise.core.evidence import CellsEvidence, Evidence, QueryEvidence
from sourcewise.core.files import digest, rows_digest
from sourcewise.core.source import UNCHECKED, Source
from sourcewise.sources.sql.guard import MOST_ROWS, Guard, QueryError
from sourcewise.sources.sql.schema import Table, quoted

MOST_ROWS_HASHED = 1_000_000


class Tabular(Source, frozen=True, arbitrary_types_allowed=True):
    """The handle of some tables, and the guard through which they are queried."""

    kind: Literal["table", "database"]
    tables: tuple[Table, ...] = Field(exclude=True, repr=False)
    guard: Guard = Field(exclude=True, repr=False)
    caption: str = Field(default="", exclude=True, repr=False)
    revision: str = Field(default="", exclude=True, repr=False)
    """Differs between handles on other rows of one database, so that nothing cached for one serves the other."""

    def content_id(self) -> str:
        live = self.current()
        assert isinstance(live, Tabular)
        return _content_id(live)

    def table(self, name: str) -> Table | None:
        """Return the table of this name, in any case."""
        return next((table for table in self.tables if table.name.lower() == name.lower()), None)

    def is_sheet(self, table: Table) -> bool:
        """Tell whether the table was imported from a table file, so that its columns' types are ours."""
        return self.kind == "table"

    def rows(self, table: Table, columns: list[str], most: int = MOST_ROWS) -> dict[int, tuple[Any, ...]]:
        """Return an imported table's cells by row id. Ids count from 1, and no selection changes them."""
        query = f"SELECT _rowid_, {', '.join(map(quoted, columns))} FROM {table.in_sql()} LIMIT {most}"
        return {row[0]: row[1:] for row in self.guard.fetch(query).rows}

    def total_labels(self, table: Table, column: str) -> list[str]:
        """Return the labels that the table's totals have in this column. A query finds such a row only by naming it."""
        return []

    def doubts_about(self, sql: str) -> Sequence[object]:
        """Return the doubts about how to read the source that could change this query's result. A database has none."""
        return []

    def tables_used(self, evidence: Sequence[Evidence]) -> list[Table]:
        """Return the tables that this evidence names; all of them if none of it is from here."""
        texts = []
        for item in evidence:
            if isinstance(item, QueryEvidence) and item.source == self.name:
                texts.append(item.sql)
            elif isinstance(item, CellsEvidence) and item.source == self.name:
                texts.append(item.table)
        named = " ".join(texts).lower().replace('""', '"')
        if not named:
            return list(self.tables)
        return [table for table in self.tables if re.search(rf"(?<!\w){re.escape(table.name.lower())}(?!\w)", named)]

    def warnings_for(self, evidence: Sequence[Evidence]) -> list[str]:
        """Return the warnings that bear on an answer with this evidence: not those on a workbook's other sheets."""
        used = self.tables_used(evidence)
        unused = tuple(on_sheet(table.name, "") for table in self.tables if table not in used)
        return [warning for warning in self.warnings if not warning.startswith(unused)]

    def describe(self, *, dump: bool = False) -> dict[str, Any]:
        described = super().describe()
        described["tables"] = [self._describe_table(table, described["warnings"], dump=dump) for table in self.tables]
        return described

    def _describe_table(self, table: Table, warnings: list[str], *, dump: bool) -> dict[str, Any]:
        """Describe one table, and add to `warnings` what could not be shown of it."""
        count = table.row_count
        rows = []
        try:
            if count is None:
                count = self.guard.fetch(f"SELECT count(*) FROM {table.in_sql(self.guard.dialect)}").rows[0][0]
            if dump:
                rows = self.guard.fetch(f"{table.select_all(self.guard.dialect)} LIMIT {MOST_ROWS}").rows
        except QueryError as error:
            warnings.append(f"{table.name}: {error}")
        columns = [column.model_dump(exclude_defaults=True) for column in table.columns]
        described: dict[str, Any] = {
            "name": table.name,
            "row_count": count,
            "comment": table.comment,
            "columns": columns,
        }
        if dump:
            described["rows"] = [list(row) for row in rows]
            if count and len(rows) < count:
                warnings.append(f"{table.name}: {len(rows):,} of {count:,} rows are shown; --sql reaches all.")
        return described

    def __hash__(self) -> int:
        return hash(self.id)


@lru_cache(maxsize=4096)
def _content_id(source: Tabular) -> str:
    columns = [table.column_names for table in source.tables]
    with suppress(QueryError), closing(source.guard.scan(source.tables)) as rows:
        found = rows_digest(islice(rows, MOST_ROWS_HASHED))
        if next(rows, None) is None:
            return digest([columns, found])
    return UNCHECKED + digest([source.id, source.revision])


def on_sheet(name: str, warning: str) -> str:
    """Return a warning with the name of the sheet that it is about."""
    return f"Sheet {name!r}: {warning}"
