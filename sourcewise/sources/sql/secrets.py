"""Recognising a secret that has become plain text, by the column in which a source stores it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from sourcewise.core.sensitive import SHORTEST_SECRET, is_named_as_sensitive
from sourcewise.core.source import Source
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.schema import cast_to_text, text_literal
from sourcewise.sources.sql.tabular import Tabular

MOST_TEXTS_LOOKED_UP = 300


def stored_secrets(sources: Iterable[Source], texts: Iterable[str]) -> set[str]:
    """Return those of the texts that a table holds in a column of credentials or personal numbers."""
    wanted = [text for text in dict.fromkeys(texts) if len(text) >= SHORTEST_SECRET][:MOST_TEXTS_LOOKED_UP]
    found: set[str] = set()
    for source in sources:
        if wanted and isinstance(source, Tabular):
            found.update(_stored_in(source, wanted))
    return found


def stored_secrets_among(source: Tabular, rows: Iterable[Sequence[Any]]) -> set[str]:
    """Return those of a result's cells that the source stores as secrets. A view may have given them another name."""
    cells = list(dict.fromkeys(str(cell) for row in rows for cell in row))
    found: set[str] = set()
    for start in range(0, len(cells), MOST_TEXTS_LOOKED_UP):
        found |= stored_secrets([source], cells[start : start + MOST_TEXTS_LOOKED_UP])
    return found


def _stored_in(source: Tabular, texts: Collection[str]) -> Iterator[str]:
    dialect = source.guard.dialect
    for table in source.tables:
        for name in table.column_names:
            suspects = [text_literal(text, dialect) for text in texts if is_named_as_sensitive(name, text)]
            if not suspects:
                continue
            cell = cast_to_text(name, dialect)
            sql = f"SELECT DISTINCT {cell} FROM {table.in_sql(dialect)} WHERE {cell} IN ({', '.join(suspects)})"
            with suppress(QueryError):
                yield from (text for (text,) in source.guard.fetch(sql).rows)
