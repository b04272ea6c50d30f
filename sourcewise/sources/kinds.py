"""Telling what kind of source a file is."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal

from sourcewise.core.errors import InputError
from sourcewise.core.sqlite_files import is_database
from sourcewise.core.text import count_words
from sourcewise.sources.delimited import DelimitedFile
from sourcewise.sources.documents.plain import is_json_transcript
from sourcewise.sources.documents.reading import JSON_SUFFIXES, own_reader
from sourcewise.sources.graph.importing import has_graph_format
from sourcewise.sources.graph.triples import column_order, filled_rows
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.sql.duckdb_files import is_duckdb
from sourcewise.sources.sql.dumps.opening import is_dump
from sourcewise.sources.tables.readers import has_own_reader

Engine = Literal["duckdb", "sqlite"]

_ENGINE_BY_SUFFIX: dict[str, Engine] = {".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb"}
DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".psv", ".xls")
SAMPLE_ROWS = 200
LONGEST_HEADER_WORDS = 6
_SPEAKER = re.compile(r"[^\W\da-z][\w .'-]{0,30}: ")
_LOGGED = re.compile(r"[\[\d/ T-]*\d\d:\d\d:\d\d,\d{3}[ \]]")
_SENTENCE = re.compile(r"[a-z]{3}[.!?](?:\s|[\"”]|$)|。")
# directed_by, film.film.genre, dbo:writer, birthPlace, ACTED_IN, "born in": but not an address or a product's code.
_RELATION_NAME = re.compile(
    r"[A-Za-z]+([_:/#.]+[A-Za-z]+)+|[a-z]+([A-Z][a-z]+)+|[a-z ]+ (by|in|of|to|at|with|for|on|a)"
)
_LOWER_CASE_WORDS = re.compile(r"[^\W\dA-Z][^\WA-Z]*([ -][^\WA-Z]+)*")
_PLAINLY_TRIPLES = {"predicate", "relation", "relationship", "rel", "p", "r", "edge"}


def engine_of(path: Path) -> Engine | None:
    """The engine whose database this is: by its content or, if it is damaged, by its suffix. No other may open it."""
    if is_duckdb(path):
        return "duckdb"
    if is_database(path):
        return "sqlite"
    return _ENGINE_BY_SUFFIX.get(path.suffix.lower())


def kind_of(path: Path, options: ReadOptions) -> str:
    """The kind of a file that is no engine's own."""
    if is_dump(path):
        return "database"
    if has_graph_format(path):
        return "graph"
    if own_reader(path) or (path.suffix.lower() in JSON_SUFFIXES and is_json_transcript(path, options)):
        return "document"
    if has_own_reader(path) or options.header_row is not None:
        return "table"
    if options.names:
        return "graph"
    if path.suffix.lower() == ".sql" and not options.separator:  # its commas divide no cells
        return "document"
    is_delimited = path.suffix.lower() in DELIMITED_SUFFIXES or bool(options.separator)
    if not is_delimited and not _holds_rows(path, options):
        return "document"
    return "graph" if _holds_triples(path, options) else "table"


def _holds_rows(path: Path, options: ReadOptions) -> bool:
    """Prose has commas too, but an uneven number of them, with a space after each and sentences in between."""
    file = DelimitedFile.sniff(path, options, width=3)
    rows = [cells for _, cells in islice(filled_rows(replace(file, quoted=False)), SAMPLE_ROWS)]
    with suppress(InputError):
        rows = [cells for _, cells in islice(filled_rows(file), SAMPLE_ROWS)]
    divided = [cells for cells in rows if len(cells) > 1]
    if len(divided) <= len(rows) / 2 or sum(map(_is_turn, rows)) > len(rows) / 2:
        return False
    if file.separator in "\t|":
        return len(divided[0]) > 2 or not _is_prose(divided[0][1])
    width, count = Counter(map(len, divided)).most_common(1)[0]
    is_even = count >= 0.8 * len(divided) or sum(len(cells) >= width > 2 for cells in divided) >= 0.9 * len(rows)
    return is_even and not any(map(_is_prose, next(cells for cells in divided if len(cells) == width)))


def _is_turn(cells: list[str]) -> bool:
    """A speaker's turn, or a line of a log, whose milliseconds follow a comma."""
    return bool(cells and (_SPEAKER.match(f"{cells[0]} ") or _LOGGED.match(",".join(cells))))


def _is_prose(cell: str) -> bool:
    return count_words(cell) > LONGEST_HEADER_WORDS or bool(_SENTENCE.search(cell))


def _holds_triples(path: Path, options: ReadOptions) -> bool:
    """Three columns may be a table too. A table starts with a header, which is unlike the rows under it."""
    rows = [cells for _, cells in islice(filled_rows(DelimitedFile.sniff(path, options, width=3)), SAMPLE_ROWS)]
    triples = [cells for cells in rows if len(cells) == 3 and any(cells[1:])]
    if len(triples) <= len(rows) / 3 or sum(map(bool, rows[0])) > 3:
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
