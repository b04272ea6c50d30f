"""Reading GraphML, as Gephi, yEd, NetworkX, Neo4j and TinkerPop write it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from sourcewise.core.errors import InputError
from sourcewise.core.text import clip, fold, one_line
from sourcewise.sources.graph.content import BLANK, LITERAL, Content, Triple
from sourcewise.sources.graph.graph import TYPE
from sourcewise.sources.options import ReadOptions

LARGEST_BYTES = 1 << 30
UNNAMED_RELATION = "linked_to"
IN_GROUP = "in_group"
DETAILS = "{relation}_details"
"""The relation from a node to the mediator that holds the properties of one of its edges."""

# Properties by their role, folded, and the most trusted first.
_NODE_NAMES = ("name", "label", "node label", "title")
_NODE_TYPES = ("labels", "labelv", "type")
_RELATIONS = ("relation", "relationship", "predicate", "label", "edge label", "labele", "interaction", "type", "name")
_GEPHI_COLOURS = {"r", "g", "b"}
_GEPHI_DRAWING = {*_GEPHI_COLOURS, "x", "y", "z", "size"}
_ROOT = re.compile(r"\s*(?:(?><\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)\s*)*<(?:\w+:)?graphml\b", re.DOTALL)

Properties = dict[str, str]


class Key(NamedTuple):
    """A declared property. `domain` is the kind of element that has it, or `all`."""

    name: str
    domain: str
    default: str


def is_graphml(path: Path) -> bool:
    """Return whether a file is GraphML, by its name or its root element."""
    with path.open("rb") as file:
        start = file.read(4096).decode("utf-8-sig", "replace")
    return path.suffix.lower() == ".graphml" or bool(_ROOT.match(start))


def read_graphml(path: Path, options: ReadOptions) -> Content:
    """Read a GraphML file as a stream of triples."""
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path} is past the limit of {LARGEST_BYTES >> 30} GB for GraphML. Save it as N-Triples.")
    content = Content()
    content.triples = _Reader(path, options.encoding, content).triples()
    return content


@dataclass
class _Reader:
    """Turns a stream of nodes and edges into triples, and then names the nodes in `content`."""

    path: Path
    encoding: str | None
    content: Content
    keys: dict[str, Key] = field(default_factory=dict)
    nodes: list[str] = field(default_factory=list)
    names: defaultdict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """For each property that may name nodes, its value at each node."""
    unit_weights: list[tuple[str, list[str], bool]] = field(default_factory=list)
    has_weights: bool = False
    mediators: int = 0

    def triples(self) -> Iterator[Triple]:
        """Yield every triple of the file."""
        connected = set[str]()
        for head, relation, tail in self._stated():
            connected.update((head, tail))
            yield head, relation, tail
        # A node exists only through its triples, so one with no edge or property gets its name as one.
        for node in self.nodes:
            if node not in connected:
                yield node, "name", LITERAL + (self.content.labels.get(node) or node)

    def _stated(self) -> Iterator[Triple]:
        for tag, element in _elements(self.path, self.encoding):
            if tag == "key":
                self._declare(element)
            elif tag == "node":
                yield from self._node(element)
            else:
                yield from self._edge(element)
        if self.has_weights:
            for relation, ends, is_directed in self.unit_weights:
                yield from self._details(relation, ends, {"weight": "1"}, is_directed=is_directed)
        yield from self._name_nodes()

    def _declare(self, key: Any) -> None:
        identifier = self._required(key, "id")
        default = one_line(key.findtext("{*}default") or "")
        self.keys[identifier] = Key(key.get("attr.name", identifier), key.get("for", "all"), default)

    def _node(self, element: Any) -> Iterator[Triple]:
        node = self._required(element, "id")
        self.nodes.append(node)
        for name, value in self._properties(element, "node").items():
            if fold(name) in _NODE_NAMES:
                self.names[name][node] = value
            elif fold(name) in _NODE_TYPES:
                yield from self._types(node, value)
            else:
                yield from _values(node, name, value)
        group = next(element.iterancestors("{*}node"), None)
        if group is not None:
            yield node, IN_GROUP, self._required(group, "id")

    def _types(self, node: str, value: str) -> Iterator[Triple]:
        """Yield a triple for each of a node's types. Neo4j writes several as `:Person:Actor`."""
        names = value.split(":")[1:] if value.startswith(":") else [value]
        for name in filter(None, names):
            key = f"type:{name}"
            self.content.labels[key] = name
            yield node, TYPE.relation, key

    def _edge(self, element: Any) -> Iterator[Triple]:
        properties = self._properties(element, "edge")
        naming = _by_trust(properties, _RELATIONS)
        relation = properties[naming[0]] if naming else UNNAMED_RELATION
        properties = {name: value for name, value in properties.items() if value != relation}
        properties.pop("Edge Id", None)

        ends = [self._required(endpoint, "node") for endpoint in element.iterfind("{*}endpoint")]
        if ends:
            yield from self._details(relation, ends, properties, is_directed=False)
            return
        head = self._required(element, "source")
        tail = self._required(element, "target")
        is_directed = _is_directed(element)
        yield head, relation, tail
        if not is_directed:
            yield tail, relation, head

        # Gephi gives every edge the weight 1, which is a fact only where some edge has another.
        if properties in ({"weight": "1"}, {"weight": "1.0"}):
            self.unit_weights.append((relation, [head, tail], is_directed))
        elif properties:
            self.has_weights = self.has_weights or "weight" in properties
            yield from self._details(relation, [head, tail], properties, is_directed=is_directed)

    def _details(
        self, relation: str, ends: list[str], properties: Properties, *, is_directed: bool
    ) -> Iterator[Triple]:
        """Yield an edge's properties as those of a mediator between its ends, since a triple has none."""
        self.mediators += 1
        mediator = f"{BLANK}edge{self.mediators}"
        if is_directed:
            yield ends[0], DETAILS.format(relation=relation), mediator
            yield mediator, "target", ends[1]
        else:
            for end in ends:
                yield end, DETAILS.format(relation=relation), mediator
                yield mediator, "between", end
        for name, value in properties.items():
            yield from _values(mediator, name, value)

    def _name_nodes(self) -> Iterator[Triple]:
        """Give each node its most trusted name. Its other names, and values that many nodes share, are properties."""
        labels = self.content.labels
        for name in _by_trust(self.names, _NODE_NAMES):
            values = self.names[name]
            tells_nodes_apart = 2 * len(set(values.values())) > len(values)
            for node, value in values.items():
                if tells_nodes_apart and node not in labels:
                    labels[node] = value
                elif labels.get(node) != value:
                    yield node, name, LITERAL + value

    def _properties(self, element: Any, domain: str) -> Properties:
        """Return the filled properties of a node or an edge, with their defaults and without Gephi's drawing."""
        found = {key.name: key.default for key in self.keys.values() if key.domain in (domain, "all")}
        for name in ("label", "labels"):  # Neo4j's own attributes
            if name in element.attrib:
                found[name] = element.get(name)
        for data in element.iterfind("{*}data"):
            identifier = self._required(data, "key")
            name = self.keys[identifier].name if identifier in self.keys else identifier
            drawn = _drawn_label(data)
            if drawn:
                found["label"] = drawn
            else:
                found[name] = one_line(data.text or "")
        drawing = _GEPHI_DRAWING if found.keys() >= _GEPHI_COLOURS else set()
        return {name: value for name, value in found.items() if value and name not in drawing}

    def _required(self, element: Any, attribute: str) -> str:
        value = element.get(attribute)
        if not value:
            raise InputError(
                f"{self.path}, line {element.sourceline}: <{_tag(element)}> has no {attribute}. Export the graph again."
            )
        return str(value)


def _elements(path: Path, encoding: str | None) -> Iterator[tuple[str, Any]]:
    """Yield each key, node and edge with its tag. It is dropped from memory once the next is asked for."""
    from lxml import etree

    tags = ("{*}key", "{*}node", "{*}edge", "{*}hyperedge")
    try:
        with path.open("rb") as file:
            events = etree.iterparse(file, tag=tags, encoding=encoding, resolve_entities=False, no_network=True)
            for count, (_, element) in enumerate(events):
                if count == 0:
                    _refuse_entities(path, element)
                parent = element.getparent()
                if parent is not None and _tag(parent) in ("graph", "graphml"):
                    yield _tag(element), element
                    element.clear()
                    while element.getprevious() is not None:
                        del parent[0]
    except (etree.XMLSyntaxError, LookupError) as error:
        cause = clip(one_line(str(error)), 200)
        raise InputError(f"{path} is not valid GraphML: {cause}. Export the graph again.") from None


def _refuse_entities(path: Path, element: Any) -> None:
    """Refuse a file that declares XML entities. They are never expanded, so a text would silently lose them."""
    declarations = element.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise InputError(f"{path} declares XML entities, which are not read. Export the graph without them.")


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _is_directed(edge: Any) -> bool:
    if "directed" in edge.attrib:
        return edge.get("directed") in ("true", "1")
    return bool(edge.getparent().get("edgedefault") != "undirected")


def _drawn_label(data: Any) -> str:
    """Return the first text that yEd draws on a node or an edge."""
    for label in data.iter("{*}NodeLabel", "{*}EdgeLabel", "{*}Label"):
        text = one_line(label.get("Text") or "".join(label.itertext()))
        if text:
            return text
    return ""


def _by_trust(names: Iterable[str], trusted: tuple[str, ...]) -> list[str]:
    """Return those of `names` that are in `trusted`, in its order."""
    return sorted((name for name in names if fold(name) in trusted), key=lambda name: trusted.index(fold(name)))


def _values(node: str, name: str, value: str) -> Iterator[Triple]:
    """Yield a triple for a property; or, where Neo4j has written a list of strings as JSON, one for each."""
    items = [value]
    if value.startswith('["'):
        with suppress(ValueError, RecursionError):
            items = json.loads(value)
    for item in items:
        yield node, name, LITERAL + str(item)
