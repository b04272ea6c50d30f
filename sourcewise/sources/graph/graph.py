"""A graph's handle, and its look-ups."""

import json
import threading
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from sourcewise.core.evidence import TripleEvidence
from sourcewise.core.files import rows_digest
from sourcewise.core.source import Source
from sourcewise.core.sqlite_files import connect

BACKWARDS = "~"
JOINER = " > "
ENTITY, VALUE, MEDIATOR = range(3)
REMEMBERED_LOOK_UPS = 200_000


class Step(NamedTuple):
    """A relation, followed from head to tail or backwards. One that leads to mediators goes on by `then` at once."""

    relation: str
    backwards: bool = False
    then: "Step | None" = None

    def __str__(self) -> str:
        return f"{BACKWARDS * self.backwards}{self.relation}{f'{JOINER}{self.then}' if self.then else ''}"

    @property
    def first(self) -> "Step":
        return Step(self.relation, self.backwards)

    @property
    def last(self) -> "Step":
        return self.then or self

    @property
    def reverse(self) -> "Step":
        return Step(self.relation, not self.backwards)


TYPE = Step("type")
"""RDF's relation from a node to its class."""


class Name(NamedTuple):
    folded: str
    node: int
    name: str


class Node(NamedTuple):
    label: str
    kind: int
    key: str | None
    """Its address or id, if it has one apart from its label."""


class Index:
    """The queries behind a graph. Walks revisit the same nodes, so answers are remembered."""

    def __init__(self, database: Path) -> None:
        self._connection = connect(database)
        self._lock = threading.Lock()
        self.relations: list[str] = [name for (name,) in self.query("SELECT name FROM relations ORDER BY id")]
        self._relation_ids = {name: position for position, name in enumerate(self.relations)}
        self.steps_at = lru_cache(REMEMBERED_LOOK_UPS)(self._steps_at)
        self.neighbours = lru_cache(REMEMBERED_LOOK_UPS)(self._neighbours)
        self.node = lru_cache(REMEMBERED_LOOK_UPS)(self._node)

    def query(self, sql: str, *values: Any) -> list[Any]:
        with self._lock:
            return self._connection.execute(sql, values).fetchall()

    def named(self, folded: Iterable[str]) -> list[Name]:
        sql = "SELECT folded, node, name FROM json_each(?) AS wanted CROSS JOIN names ON folded = wanted.value"
        return [Name(*row) for row in self.query(sql, json.dumps(sorted(set(folded))))]

    def keyed(self, key: str) -> list[int]:
        return [node for (node,) in self.query("SELECT id FROM nodes WHERE key = ?", key)]

    @cached_property
    def content_id(self) -> str:
        sql = (
            "SELECT a.label, relations.name, b.label FROM edges JOIN relations ON relations.id = relation "
            "JOIN nodes AS a ON a.id = head JOIN nodes AS b ON b.id = tail"
        )
        with self._lock:
            return rows_digest(self._connection.execute(sql))

    def label(self, node: int) -> str:
        return self.node(node).label

    def _steps_at(self, node: int) -> tuple[Step, ...]:
        return tuple(
            Step(self.relations[relation], end == "tail")
            for end in ("head", "tail")
            for (relation,) in self.query(f"SELECT DISTINCT relation FROM edges WHERE {end} = ?", node)
        )

    def _neighbours(self, node: int, step: Step) -> tuple[int, ...]:
        near, far = ("tail", "head") if step.backwards else ("head", "tail")
        sql = f"SELECT {far} FROM edges WHERE {near} = ? AND relation = ?"
        return tuple(other for (other,) in self.query(sql, node, self._relation_ids.get(step.relation)))

    def _node(self, node: int) -> Node:
        return Node(*self.query("SELECT label, kind, key FROM nodes WHERE id = ?", node)[0])


@lru_cache(maxsize=16)
def _index(database: Path) -> Index:
    return Index(database)


class Graph(Source, frozen=True):
    kind: Literal["graph"] = "graph"
    database: Path = Field(exclude=True, repr=False)
    triple_count: int
    has_mediators: bool = Field(repr=False)

    @property
    def index(self) -> Index:
        return _index(self.database)

    def content_id(self) -> str:
        return self.index.content_id

    def evidence(self, node: int, step: Step, other: int) -> TripleEvidence:
        """The edge that `step` follows from `node` to `other`, in its stored direction."""
        head, tail = (other, node) if step.backwards else (node, other)
        return TripleEvidence(self.name, self.index.label(head), step.relation, self.index.label(tail))

    def triples(self) -> Iterator[TripleEvidence]:
        for head, relation, tail in self.index.query("SELECT * FROM edges"):
            yield self.evidence(head, Step(self.index.relations[relation]), tail)

    def describe(self, *, dump: bool = False) -> dict[str, Any]:
        described = {**super().describe(), "triple_count": self.triple_count, "relations": self.index.relations}
        if dump:
            described["triples"] = [[triple.head, triple.relation, triple.tail] for triple in self.triples()]
        return described
