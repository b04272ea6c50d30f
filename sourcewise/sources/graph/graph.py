"""A graph's handle, and its look-ups."""

import json
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from sourcewise.core.evidence import TripleEvidence
from sourcewise.core.files import rows_digest
from sourcewise.core.source import Source
from sourcewise.core.sqlite_files import connect
from sourcewise.core.text import words

BACKWARDS = "~"
JOINER = " > "
ENTITY, VALUE, MEDIATOR = range(3)
"""The kinds of node: a named thing, a plain value such as a date, and a nameless node that ties facts together."""
REMEMBERED_LOOK_UPS = 200_000
REMEMBERED_HIERARCHIES = 1000
RELATION_ID = "(SELECT id FROM relations WHERE name = ?)"
"""SQL for the id of a relation whose name is a parameter."""


class Step(NamedTuple):
    """A relation, followed from head to tail or backwards."""

    relation: str
    backwards: bool = False
    second: "Step | None" = None
    """If the relation leads to mediators, the step that goes on from them within the same hop."""

    def __str__(self) -> str:
        text = BACKWARDS + self.relation if self.backwards else self.relation
        if self.second:
            return f"{text}{JOINER}{self.second}"
        return text

    @property
    def first(self) -> "Step":
        """The step without what follows its mediators."""
        return Step(self.relation, self.backwards)

    @property
    def last(self) -> "Step":
        """The part of the step that reaches its ends."""
        return self.second or self

    @property
    def reverse(self) -> "Step":
        """The first relation, followed the other way."""
        return Step(self.relation, not self.backwards)


TYPE = Step("type")
"""RDF's relation from a node to its class."""


Edge = tuple[int, Step, int]
"""The node that a step leaves, the step, and the node that it reaches."""


class Name(NamedTuple):
    """A label or an alias of a node, with the folded form by which it is looked up."""

    folded: str
    node: int
    name: str


class Node(NamedTuple):
    """What is stored of a node."""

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
        self.has_types = TYPE.relation in self.relations
        self._relation_ids = {name: position for position, name in enumerate(self.relations)}
        self._subclass_steps = [Step(name) for name in self.relations if "".join(words(name)).endswith("subclassof")]
        self.steps_at = lru_cache(REMEMBERED_LOOK_UPS)(self._steps_at)
        self.neighbours = lru_cache(REMEMBERED_LOOK_UPS)(self._neighbours)
        self.node = lru_cache(REMEMBERED_LOOK_UPS)(self._node)
        self.subclasses = lru_cache(REMEMBERED_HIERARCHIES)(self._subclasses)

    def query(self, sql: str, *values: Any) -> list[Any]:
        """Return the rows of a query on the graph's database. Any thread may call this."""
        with self._lock:
            return self._connection.execute(sql, values).fetchall()

    def all_steps(self) -> list[Step]:
        """Return each relation forwards and backwards."""
        return [Step(relation, backwards) for relation in self.relations for backwards in (False, True)]

    def named(self, folded: Iterable[str]) -> list[Name]:
        """Return the names that have any of these folded forms."""
        sql = "SELECT folded, node, name FROM json_each(?) AS wanted CROSS JOIN names ON folded = wanted.value"
        return [Name(*row) for row in self.query(sql, json.dumps(sorted(set(folded))))]

    def keyed(self, key: str) -> list[int]:
        """Return the nodes with this address or id."""
        return [node for (node,) in self.query("SELECT id FROM nodes WHERE key = ?", key)]

    @cached_property
    def content_id(self) -> str:
        """A digest of the triples, whatever file they came from."""
        sql = (
            "SELECT a.label, relations.name, b.label FROM edges JOIN relations ON relations.id = relation "
            "JOIN nodes AS a ON a.id = head JOIN nodes AS b ON b.id = tail"
        )
        with self._lock:
            return rows_digest(self._connection.execute(sql))

    def label(self, node: int) -> str:
        """Return the name or value by which a node is shown."""
        return self.node(node).label

    def superclasses(self, node: int) -> list[int]:
        """Return the classes that this one is a subclass of, at any remove, the nearest first."""
        return list(self._reachable(node, self._subclass_steps))

    def stated_edges(self, node: int, step: Step, other: int) -> list[Edge]:
        """Return the stored edges behind a step: its own, or the chain from a member through its subclass."""
        if step != TYPE.reverse or not self.subclasses(node):
            return [(node, step, other)]
        types = self._stored_neighbours(other, TYPE)
        if node in types:
            return [(node, step, other)]
        below = self.subclasses(node)
        subclass = next(stated for stated in types if stated in below)
        chain = [(subclass, step, other)]
        while subclass != node:
            chain.append(below[subclass])
            subclass = below[subclass][0]
        return chain[::-1]

    def _subclasses(self, node: int) -> dict[int, Edge]:
        """Return the subclasses of a class at any remove, each with the edge that reaches it."""
        return self._reachable(node, [step.reverse for step in self._subclass_steps])

    def _reachable(self, start: int, steps: list[Step]) -> dict[int, Edge]:
        """Return the nodes that any chain of these steps leads to, the nearest first, each with its last edge."""
        reached: dict[int, Edge] = {}
        waiting = deque([start])
        while waiting:
            node = waiting.popleft()
            for step in steps:
                for other in self._stored_neighbours(node, step):
                    if other != start and other not in reached:
                        reached[other] = (node, step, other)
                        waiting.append(other)
        return reached

    def _steps_at(self, node: int) -> tuple[Step, ...]:
        """Return the steps that leave a node. A class leads to members even if only its subclasses have any."""
        steps = []
        for end in ("head", "tail"):
            for (relation,) in self.query(f"SELECT DISTINCT relation FROM edges WHERE {end} = ?", node):
                steps.append(Step(self.relations[relation], backwards=end == "tail"))
        has_subclasses = any(step.reverse in steps for step in self._subclass_steps)
        if has_subclasses and TYPE.reverse not in steps and self.neighbours(node, TYPE.reverse):
            steps.append(TYPE.reverse)
        return tuple(steps)

    def _neighbours(self, node: int, step: Step) -> tuple[int, ...]:
        """Return the nodes that a step reaches. The members of a class include those of its subclasses, each once."""
        if step != TYPE.reverse or not self._subclass_steps:
            return self._stored_neighbours(node, step)
        members = list(self._stored_neighbours(node, step))
        for subclass in self.subclasses(node):
            members += self._stored_neighbours(subclass, step)
        return tuple(dict.fromkeys(members))

    def _stored_neighbours(self, node: int, step: Step) -> tuple[int, ...]:
        if step.backwards:
            sql = "SELECT head FROM edges WHERE tail = ? AND relation = ?"
        else:
            sql = "SELECT tail FROM edges WHERE head = ? AND relation = ?"
        return tuple(other for (other,) in self.query(sql, node, self._relation_ids.get(step.relation)))

    def _node(self, node: int) -> Node:
        return Node(*self.query("SELECT label, kind, key FROM nodes WHERE id = ?", node)[0])


@lru_cache(maxsize=16)
def _index(database: Path) -> Index:
    return Index(database)


class Graph(Source, frozen=True):
    """A knowledge graph that has been imported into a database of its own."""

    kind: Literal["graph"] = "graph"
    database: Path = Field(exclude=True, repr=False)
    triple_count: int
    has_mediators: bool = Field(repr=False)

    @property
    def index(self) -> Index:
        """The look-ups, which all handles on one database share."""
        return _index(self.database)

    def content_id(self) -> str:
        """Return a digest of the triples."""
        return self.index.content_id

    def evidence_for(self, edges: Iterable[Edge]) -> list[TripleEvidence]:
        """Return every stored triple that these edges rest on."""
        triples = []
        for edge in edges:
            for node, step, other in self.index.stated_edges(*edge):
                head, tail = (other, node) if step.backwards else (node, other)
                triples.append(TripleEvidence(self.name, self.index.label(head), step.relation, self.index.label(tail)))
        return triples

    def triples(self) -> Iterator[TripleEvidence]:
        """Yield every triple of the graph."""
        for head, relation, tail in self.index.query("SELECT * FROM edges"):
            yield from self.evidence_for([(head, Step(self.index.relations[relation]), tail)])

    def describe(self, *, dump: bool = False) -> dict[str, Any]:
        """Return what `inspect` shows: the size and the relations, and with `dump` every triple."""
        described = {**super().describe(), "triple_count": self.triple_count, "relations": self.index.relations}
        if dump:
            described["triples"] = [[triple.head, triple.relation, triple.tail] for triple in self.triples()]
        return described
