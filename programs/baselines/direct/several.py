"""`direct` on several kinds of source: each is written out as text."""

from dataclasses import replace
from itertools import islice

from sourcewise.core.sensitive import Placeholders
from sourcewise.core.source import Source
from sourcewise.lm.metering import warn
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
        triples = islice(source.triples(), MOST_LINES)
        blocks = [str(replace(each, tail=placeholders.hide(each.relation, each.tail))) for each in triples]
        is_cut = source.triple_count > MOST_LINES
    else:
        assert isinstance(source, Tabular)
        blocks = []
        is_cut = False
        for table in source.tables:
            rows = _first_rows(source, table)
            shown = placeholders.hide_rows(table.column_names, dict(enumerate(rows[:MOST_LINES], 1)))
            blocks += [table.name, *rows_text(table.column_names, shown).splitlines()]
            is_cut = is_cut or len(rows) > MOST_LINES
    if is_cut:
        warn(f"Only the first {MOST_LINES} rows or triples of {source.name} were written out for the model.")
    return document_of(source.name, Extracted("\n\n".join(blocks)))


def _first_rows(source: Tabular, table: Table) -> list[tuple[object, ...]]:
    if source.kind == "table":
        return list(source.rows(table, table.column_names, MOST_LINES + 1).values())  # with its totals
    return source.guard.fetch(f"{table.select_all(source.guard.dialect)} LIMIT {MOST_LINES + 1}").rows
