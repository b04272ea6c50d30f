"""Telling what kind of source a file is."""

import re
from itertools import islice
from pathlib import Path

from sourcewise.sources.delimited import DelimitedFile
from sourcewise.sources.graph.rdf import is_rdf
from sourcewise.sources.graph.triples import column_order, filled_rows
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.readers import has_own_reader

SQLITE_START = b"SQLite format 3\0"
SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
SAMPLE_ROWS = 200
# directed_by, film.film.genre, dbo:writer, birthPlace, ACTED_IN, "born in": but not an address or a product's code.
_RELATION_NAME = re.compile(
    r"[A-Za-z]+([_:/#.]+[A-Za-z]+)+|[a-z]+([A-Z][a-z]+)+|[a-z ]+ (by|in|of|to|at|with|for|on|a)"
)
_LOWER_CASE_WORDS = re.compile(r"[^\W\dA-Z][^\WA-Z]*([ -][^\WA-Z]+)*")
_PLAINLY_TRIPLES = {"predicate", "relation", "relationship", "rel", "p", "r", "edge"}


def kind_of(path: Path, options: ReadOptions) -> str:
    with path.open("rb") as file:
        if file.read(len(SQLITE_START)) == SQLITE_START or path.suffix.lower() in SQLITE_SUFFIXES:
            return "database"
    if is_rdf(path):
        return "graph"
    if has_own_reader(path) or options.header_row is not None:
        return "table"
    return "graph" if options.names or _holds_triples(path, options) else "table"


def _holds_triples(path: Path, options: ReadOptions) -> bool:
    """Three columns may be a table too. A table starts with a header, which is unlike the rows under it."""
    rows = [cells for _, cells in islice(filled_rows(DelimitedFile.sniff(path, options, width=3)), SAMPLE_ROWS)]
    triples = [cells for cells in rows if len(cells) == 3]
    if len(triples) <= len(rows) / 3:
        return False
    if order := column_order(triples[0]):
        return triples[0][order[1]].lower() in _PLAINLY_TRIPLES
    (head, first, tail), relations = triples[0], [cells[1] for cells in triples]
    named = [bool(_RELATION_NAME.fullmatch(name)) for name in relations]
    worded = [
        is_named or bool(_LOWER_CASE_WORDS.fullmatch(name)) for is_named, name in zip(named, relations, strict=True)
    ]
    if not worded[0] or sum(worded) <= len(worded) / 2:
        return False
    recurs = first in relations[1:] or any({head, tail} & {cells[0], cells[2]} for cells in triples[1:])
    if recurs or (path.suffix.lower() not in (".csv", ".tsv") and not all(map(_is_name_like, triples[0]))):
        return True
    is_header = all(map(_is_name_like, triples[0])) and path.suffix.lower() in (".csv", ".tsv")
    return named[0] and sum(named) > len(named) / 2 and not is_header


def _is_name_like(cell: str) -> bool:
    """As the columns of a table with a lower-case second column would be named."""
    return bool(re.fullmatch(r"[^\W\dA-Z][\w .()-]*", cell))
