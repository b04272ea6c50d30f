"""`direct` on several kinds of source: each is written out as text."""

from itertools import islice

from sourcewise.core.source import Source
from sourcewise.lm.metering import warn
from sourcewise.sources.documents.document import Document, Extracted
from sourcewise.sources.documents.reading import document_of
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.sql.linearise import rows_text
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular

MOST_LINES = 500


def as_document(source: Source) -> Document:
    if isinstance(source, Document):
        return source
    if isinstance(source, Graph):
        blocks, is_cut = list(map(str, islice(source.triples(), MOST_LINES))), source.triple_count > MOST_LINES
    else:
        assert isinstance(source, Tabular)
        rows = {table.name: _first_rows(source, table) for table in source.tables}
        blocks = [
            line
            for table in source.tables
            for line in (
                table.name,
                *rows_text(table.column_names, dict(enumerate(rows[table.name][:MOST_LINES], 1))).splitlines(),
            )
        ]
        is_cut = any(len(each) > MOST_LINES for each in rows.values())
    if is_cut:
        warn(f"Only the first {MOST_LINES} rows or triples of {source.name} were written out for the model.")
    return document_of(source.name, Extracted("\n\n".join(blocks)))


def _first_rows(source: Tabular, table: Table) -> list[tuple[object, ...]]:
    return source.guard.fetch(f"SELECT * FROM {table.in_sql(source.guard.dialect)} LIMIT {MOST_LINES + 1}").rows
