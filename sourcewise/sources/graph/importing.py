"""Building a graph's database: nodes, names, and edges indexed in both directions."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sqlite_utils import Database

from sourcewise.core.errors import InputError
from sourcewise.core.text import fold
from sourcewise.sources.delimited import DelimitedFile
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.triples import read_triples
from sourcewise.sources.imports import Notes, imported
from sourcewise.sources.options import ReadOptions

_SCHEMA = """
CREATE TABLE nodes (id INTEGER PRIMARY KEY, label TEXT);
CREATE TABLE names (folded TEXT, node INTEGER, name TEXT);
CREATE TABLE relations (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE edges (head INTEGER, relation INTEGER, tail INTEGER, PRIMARY KEY (head, relation, tail)) WITHOUT ROWID;
CREATE TEMP TABLE arriving (head INTEGER, relation INTEGER, tail INTEGER);
"""
# Sorting once is several times quicker than keeping the indexes in order during the import.
_INDEXES = """
INSERT OR IGNORE INTO edges SELECT * FROM arriving ORDER BY 1, 2, 3;
CREATE INDEX edges_backwards ON edges (tail, relation, head);
CREATE INDEX names_folded ON names (folded);
ANALYZE main;
"""
_QUALIFIED = re.compile(r"(.+?)[\s_]*\([^()]+\)")


def open_graph(path: Path, options: ReadOptions) -> Graph:
    database, notes = imported(path, "graph", options, lambda db: _import_delimited(db, path, options))
    return Graph(name=path.name, id=database.stem, database=database, **notes)


def _import_delimited(db: Database, path: Path, options: ReadOptions) -> Notes:
    file = DelimitedFile.sniff(path, options, width=3)
    warnings = file.warnings
    count = _store(db, read_triples(file, warnings))
    if not count:
        raise InputError(f"{path} holds no triples. Write one a line, as head|relation|tail.")
    return {"triple_count": count, "warnings": warnings, "guesses": file.guesses}


def _store(db: Database, triples: Iterable[tuple[str, str, str]]) -> int:
    nodes: dict[str, int] = {}
    relations: dict[str, int] = {}
    numbered = (
        (
            nodes.setdefault(head, len(nodes)),
            relations.setdefault(name, len(relations)),
            nodes.setdefault(tail, len(nodes)),
        )
        for head, name, tail in triples
    )
    db.conn.executescript(_SCHEMA)
    db.conn.executemany("INSERT INTO arriving VALUES (?, ?, ?)", numbered)
    db.conn.executemany("INSERT INTO relations VALUES (?, ?)", enumerate(relations))
    db.conn.executemany("INSERT INTO nodes VALUES (?, ?)", enumerate(nodes))
    db.conn.executemany("INSERT INTO names VALUES (?, ?, ?)", _names(nodes))
    db.conn.executescript(_INDEXES)
    return db.table("edges").count


def _names(nodes: dict[str, int]) -> Iterator[tuple[str, int, str]]:
    for label, node in nodes.items():
        yield fold(label) or label, node, label
        if label.endswith(")") and (qualified := _QUALIFIED.fullmatch(label)):
            yield fold(qualified[1]), node, qualified[1]
