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
        return next((table for table in self.tables if table.name.lower() == name.lower()), None)

    def rows(self, table: Table, columns: list[str], most: int = MOST_ROWS) -> dict[int, tuple[Any, ...]]:
        """An imported table's cells by row id. Ids count from 1, and no selection changes them."""
        query = f"SELECT _rowid_, {', '.join(map(quoted, columns))} FROM {table.in_sql()} LIMIT {most}"
        return {row[0]: row[1:] for row in self.guard.fetch(query).rows}

    def total_labels(self, table: Table, column: str) -> list[str]:
        """The labels that the table's totals have in this column. A query finds such a row only by naming it."""
        return []

    def doubts_about(self, sql: str) -> Sequence[object]:
        """The doubts about how to read the source that could change this query's result. A database has none."""
        return []

    def tables_used(self, evidence: Sequence[Evidence]) -> list[Table]:
        """The tables that this evidence names; all of them if none of it is from here."""
        named = " ".join(
            (item.sql if isinstance(item, QueryEvidence) else item.table).lower().replace('""', '"')
            for item in evidence
            if isinstance(item, QueryEvidence | CellsEvidence) and item.source == self.name
        )
        patterns = (rf"(?<!\w){re.escape(table.name.lower())}(?!\w)" for table in self.tables)
        return [table for table, each in zip(self.tables, patterns, strict=True) if not named or re.search(each, named)]

    def warnings_for(self, evidence: Sequence[Evidence]) -> list[str]:
        """Those on a workbook's other sheets are left out."""
        used = self.tables_used(evidence)
        unused = tuple(on_sheet(table.name, "") for table in self.tables if table not in used)
        return [warning for warning in self.warnings if not warning.startswith(unused)]

    def describe(self, *, dump: bool = False) -> dict[str, Any]:
        described = {**super().describe(), "tables": []}
        for table in self.tables:
            name, count, rows = table.in_sql(self.guard.dialect), table.row_count, []
            try:
                if count is None:
                    count = self.guard.fetch(f"SELECT count(*) FROM {name}").rows[0][0]
                if dump:
                    rows = self.guard.fetch(f"{table.select_all(self.guard.dialect)} LIMIT {MOST_ROWS}").rows
            except QueryError as error:
                described["warnings"].append(f"{table.name}: {error}")
            if dump and len(rows) < (count or 0):
                described["warnings"].append(
                    f"{table.name}: {len(rows):,} of {count:,} rows are shown; --sql reaches all."
                )
            columns = [column.model_dump(exclude_defaults=True) for column in table.columns]
            content = {"rows": list(map(list, rows))} if dump else {}
            described["tables"].append(
                {"name": table.name, "row_count": count, "comment": table.comment, "columns": columns, **content}
            )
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
    return f"Sheet {name!r}: {warning}"
