"""`direct` on several kinds of source: each is written out as text."""

from itertools import islice

from sourcewise.core.sensitive import Placeholders
from sourcewise.core.source import Source
from sourcewise.lm.metering import warn
from sourcewise.programs.baselines.direct.graph import triple_line
from sourcewise.sources.documents.document import Document, Extracted
from sourcewise.sources.documents.reading import document_of
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.sql.linearise import rows_text
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular

MOST_LINES = 500


def as_document(source: Source, placeholders: Placeholders) -> Document:
    """Write a source out as text, with stand-ins for its credentials and personal numbers."""
    if isinstance(source, Document):
        return source
    if isinstance(source, Graph):
        lines = _graph_lines(source, placeholders)
    else:
        assert isinstance(source, Tabular)
        lines = _table_lines(source, placeholders)
    return document_of(source.name, Extracted("\n\n".join(lines)))


def _graph_lines(graph: Graph, placeholders: Placeholders) -> list[str]:
    if graph.triple_count > MOST_LINES:
        _warn_of_cut(graph)
    return [triple_line(triple, placeholders) for triple in islice(graph.triples(), MOST_LINES)]


def _table_lines(source: Tabular, placeholders: Placeholders) -> list[str]:
    lines = []
    is_cut = False
    for table in source.tables:
        rows = _first_rows(source, table, MOST_LINES + 1)
        is_cut = is_cut or len(rows) > MOST_LINES
        shown = placeholders.hide_rows(table.column_names, dict(enumerate(rows[:MOST_LINES], 1)))
        lines.append(table.name)
        lines += rows_text(table.column_names, shown).splitlines()
    if is_cut:
        _warn_of_cut(source)
    return lines


def _first_rows(source: Tabular, table: Table, count: int) -> list[tuple[object, ...]]:
    if source.kind == "table":
        return list(source.rows(table, table.column_names, count).values())  # with its totals
    return source.guard.fetch(f"{table.select_all(source.guard.dialect)} LIMIT {count}").rows


def _warn_of_cut(source: Source) -> None:
    warn(f"Only the first {MOST_LINES} rows or triples of {source.name} were written out for the model.")
