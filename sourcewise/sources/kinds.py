"""Telling what kind of source a file is."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal, TypeVar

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

T = TypeVar("T")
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
    """Return the engine whose database this is, by its content or, if it is damaged, by its suffix.

    No other may open it.
    """
    if is_duckdb(path):
        return "duckdb"
    if is_database(path):
        return "sqlite"
    return _ENGINE_BY_SUFFIX.get(path.suffix.lower())


def kind_of(path: Path, options: ReadOptions) -> str:
    """Return the kind of source that a file is, if it is no engine's own."""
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
    """Tell rows from prose, whose commas are uneven in number, with a space after each and sentences in between."""
    file = DelimitedFile.sniff(path, options, width=3)
    rows = _sample(replace(file, quoted=False))
    with suppress(InputError):
        rows = _sample(file)
    divided = [cells for cells in rows if len(cells) > 1]
    if len(divided) <= len(rows) / 2 or _is_true_of_most(_is_turn, rows):
        return False
    if file.separator in "\t|":
        return len(divided[0]) > 2 or not _is_prose(divided[0][1])
    if len(rows) == 1:  # a header has rows under it, so this is a sentence such as "The fee is $1,200."
        return False
    width = Counter(map(len, divided)).most_common(1)[0][0]
    usual_rows = [cells for cells in divided if len(cells) == width]
    full_rows = [cells for cells in divided if len(cells) >= width]
    is_even = len(usual_rows) >= 0.8 * len(divided) or (width > 2 and len(full_rows) >= 0.9 * len(rows))
    return is_even and not any(map(_is_prose, usual_rows[0]))


def _sample(file: DelimitedFile) -> list[list[str]]:
    return [cells for _, cells in islice(filled_rows(file), SAMPLE_ROWS)]


def _is_true_of_most(test: Callable[[T], bool], items: list[T]) -> bool:
    passing = [item for item in items if test(item)]
    return len(passing) > len(items) / 2


def _is_turn(cells: list[str]) -> bool:
    """Tell whether a row is a speaker's turn, or a line of a log, whose milliseconds follow a comma."""
    return bool(cells and (_SPEAKER.match(f"{cells[0]} ") or _LOGGED.match(",".join(cells))))


def _is_prose(cell: str) -> bool:
    return count_words(cell) > LONGEST_HEADER_WORDS or bool(_SENTENCE.search(cell))


def _holds_triples(path: Path, options: ReadOptions) -> bool:
    """Tell triples from a table of three columns, which starts with a header that is unlike the rows under it."""
    rows = _sample(DelimitedFile.sniff(path, options, width=3))
    triples = [cells for cells in rows if len(cells) == 3 and any(cells[1:])]
    if len(triples) <= len(rows) / 3 or len([cell for cell in rows[0] if cell]) > 3:
        return False
    first = triples[0]
    order = column_order(first)
    if order:
        return first[order[1]].lower() in _PLAINLY_TRIPLES
    head, relation, tail = first
    relations = [cells[1] for cells in triples]
    if not _may_be_a_relation(relation) or not _is_true_of_most(_may_be_a_relation, relations):
        return False
    if relation in relations[1:] or any({head, tail} & {cells[0], cells[2]} for cells in triples[1:]):
        return True  # what a header says does not recur
    has_a_table_suffix = path.suffix.lower() in (".csv", ".tsv")
    may_be_a_header = all(map(_is_name_like, first))
    if not has_a_table_suffix and not may_be_a_header:
        return True
    if has_a_table_suffix and may_be_a_header:
        return False
    return _is_a_relation_name(relation) and _is_true_of_most(_is_a_relation_name, relations)


def _is_a_relation_name(cell: str) -> bool:
    return bool(_RELATION_NAME.fullmatch(cell))


def _may_be_a_relation(cell: str) -> bool:
    return _is_a_relation_name(cell) or bool(_LOWER_CASE_WORDS.fullmatch(cell))


def _is_name_like(cell: str) -> bool:
    """Tell whether a cell could name a column, in a table whose second column is in lower case."""
    return bool(re.fullmatch(r"[^\W\dA-Z][\w .()-]*", cell))
