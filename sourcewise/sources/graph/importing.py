"""Building a graph's database: nodes, names, and edges indexed in both directions."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from sourcewise.core.errors import InputError
from sourcewise.core.text import fold
from sourcewise.sources.graph.content import BLANK, LITERAL, Content, Triple, is_machine_id
from sourcewise.sources.graph.graph import ENTITY, MEDIATOR, VALUE, Graph
from sourcewise.sources.graph.graphml import is_graphml, read_graphml
from sourcewise.sources.graph.rdf import is_rdf, read_rdf
from sourcewise.sources.graph.triples import read_delimited
from sourcewise.sources.imports import Notes, imported
from sourcewise.sources.options import ReadOptions

LONGEST_NAME = 200
_SCHEMA = """
CREATE TABLE nodes (id INTEGER PRIMARY KEY, label TEXT, kind INTEGER, key TEXT);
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
CREATE INDEX nodes_key ON nodes (key) WHERE key IS NOT NULL;
ANALYZE main;
"""
_QUALIFIED = re.compile(r"(.+?)[\s_]*\([^()]+\)")


def has_graph_format(path: Path) -> bool:
    """Return whether the file is in a format that holds only graphs."""
    return is_graphml(path) or is_rdf(path)


def open_graph(path: Path, options: ReadOptions) -> Graph:
    """Return the graph in a file, which is imported the first time that it is opened."""
    database, notes = imported(path, "graph", options, lambda db: _store(db, path, _read(path, options)))
    return Graph(name=path.name, id=database.stem, database=database, **notes)


def _read(path: Path, options: ReadOptions) -> Content:
    if is_graphml(path):
        return read_graphml(path, options)
    if is_rdf(path):
        return read_rdf(path, options)
    return read_delimited(path, options)


def _store(db: sqlite3.Connection, path: Path, content: Content) -> Notes:
    """Fill the database, and return the fields of its `Graph`."""
    nodes: dict[str, int] = {}
    relations: dict[str, int] = {}
    db.executescript(_SCHEMA)
    db.executemany("INSERT INTO arriving VALUES (?, ?, ?)", _numbered(content.triples, nodes, relations))
    if not nodes:
        raise InputError(f"{path} holds no triples.")
    names = (content.relation_names.get(name, name) for name in relations)
    db.executemany("INSERT INTO relations VALUES (?, ?)", enumerate(names))
    db.executemany("INSERT INTO nodes VALUES (?, ?, ?, ?)", _nodes(nodes, content))
    db.executemany("INSERT INTO names VALUES (?, ?, ?)", _names(nodes, content))
    db.executescript(_INDEXES)
    (triple_count,) = db.execute("SELECT count(*) FROM edges").fetchone()
    mediator = db.execute("SELECT 1 FROM nodes WHERE kind = ?", [MEDIATOR]).fetchone()
    return {
        "triple_count": triple_count,
        "has_mediators": mediator is not None,
        "warnings": content.warnings,
        "guesses": content.guesses,
    }


def _numbered(
    triples: Iterable[Triple], nodes: dict[str, int], relations: dict[str, int]
) -> Iterator[tuple[int, int, int]]:
    """Yield each triple as three ids. New nodes and relations are added to `nodes` and `relations`."""
    for head, relation, tail in triples:
        head_id = nodes.setdefault(head, len(nodes))
        relation_id = relations.setdefault(relation, len(relations))
        tail_id = nodes.setdefault(tail, len(nodes))
        yield head_id, relation_id, tail_id


def _nodes(nodes: dict[str, int], content: Content) -> Iterator[tuple[int, str, int, str | None]]:
    """Yield the rows of the table `nodes`: id, label, kind and key."""
    blanks = 0
    for key, node in nodes.items():
        label = content.labels.get(key)
        if key.startswith(LITERAL):
            yield node, key.removeprefix(LITERAL), VALUE, None
        elif label:
            yield node, label, ENTITY, key
        elif key.startswith(BLANK):
            blanks += 1
            yield node, f"{BLANK}{blanks}", MEDIATOR, None  # the parser's own ids are random
        elif key in content.labels or (content.labels and is_machine_id(key)):
            yield node, key.rpartition("/")[2], MEDIATOR, key
        else:
            yield node, key, ENTITY, None


def _names(nodes: dict[str, int], content: Content) -> Iterator[tuple[str, int, str]]:
    """Yield the rows of the table `names`. "Heat (film)" is also found as "Heat"."""
    for node, name in _aliases_and_labels(nodes, content):
        if not 0 < len(name) <= LONGEST_NAME:
            continue
        yield fold(name) or name, node, name
        if name.endswith(")"):
            qualified = _QUALIFIED.fullmatch(name)
            if qualified:
                yield fold(qualified[1]), node, qualified[1]


def _aliases_and_labels(nodes: dict[str, int], content: Content) -> Iterator[tuple[int, str]]:
    aliases = dict.fromkeys((nodes[key], name) for key, name in content.aliases if key in nodes)
    yield from aliases
    # A value that is some entity's name stands for that entity.
    taken = {name for _, name in aliases}
    for node, label, kind, _ in _nodes(nodes, content):
        has_own_name = kind == ENTITY or (kind == VALUE and label not in taken)
        if has_own_name and (node, label) not in aliases:
            yield node, label
