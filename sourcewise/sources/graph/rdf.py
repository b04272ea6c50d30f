"""Reading RDF: Turtle, N-Triples, RDF/XML and JSON-LD."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sourcewise.core.errors import InputError
from sourcewise.core.text import clip, one_line
from sourcewise.sources.encoding import detect_encoding, lines_of
from sourcewise.sources.graph.content import LITERAL, Content, is_machine_id
from sourcewise.sources.graph.graph import TYPE
from sourcewise.sources.json_records import json_values
from sourcewise.sources.options import ReadOptions

FORMATS = {
    ".ttl": "TURTLE",
    ".n3": "TURTLE",
    ".nt": "N_TRIPLES",
    ".nq": "N_QUADS",
    ".trig": "TRIG",
    ".rdf": "RDF_XML",
    ".owl": "RDF_XML",
    ".jsonld": "JSON_LD",
}
_SIGNS = {
    "RDF_XML": re.compile(rb"\A\W*(?:<\?xml.*?)?<(?:\w+:)?RDF\b", re.DOTALL),
    "JSON_LD": re.compile(rb'\A\W*[\[{].*?"@(?:context|graph|id)"\s*:', re.DOTALL),
    "TURTLE": re.compile(rb"^\W*(?:@?prefix\s+[\w-]*:\s*<|<\w+:[^\s>]*>\s+<\w+:[^\s>]*>\s.*\.\s*$)", re.I | re.M),
}
# The properties that name a node, the most trusted first; the rest are aliases.
_LABELS = ("preflabel", "label", "name", "type.object.name", "title")
_NAMES = (*_LABELS, "altlabel", "alternatename", "alias", "common.topic.alias", "nick", "hiddenlabel")
_RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
_NESTED_ENTITY = re.compile(r"""<!ENTITY\s+\S+\s+(["'])(?:(?!\1).)*?&\w+;(?:(?!\1).)*?&\w+;""", re.DOTALL)


def is_rdf(path: Path) -> bool:
    return _format(path) is not None


def read_rdf(path: Path, options: ReadOptions) -> Content:
    content = Content()
    content.triples = _triples(path, options, content)
    return content


def _format(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(4096)
    seen = next((name for name, sign in _SIGNS.items() if sign.search(start)), None)
    return seen if seen and path.suffix.lower() in (".owl", ".rdf") else FORMATS.get(path.suffix.lower(), seen)


def _triples(path: Path, options: ReadOptions, content: Content) -> Iterator[tuple[str, str, str]]:
    import pyoxigraph

    relations: dict[str, str] = {}
    ranks: dict[str, tuple[bool, int]] = {}
    for quad in _parse(path, options, content):
        head, value = _key(quad.subject, content), quad.object
        relation = relations.get(quad.predicate.value) or _name_relation(quad.predicate.value, relations)
        if not isinstance(value, pyoxigraph.Literal):
            yield head, relation, _key(value, content)
            continue
        role = _local_name(quad.predicate.value).lower()
        is_job_title = role == "title" and "purl.org/dc" not in quad.predicate.value
        if role in _NAMES and not is_job_title and value.value.strip():
            content.aliases.append((head, value.value))
            rank = (not (value.language or "en").startswith("en"), _NAMES.index(role))
            if role in _LABELS and rank < ranks.get(head, (True, len(_NAMES))):
                content.labels[head], ranks[head] = value.value, rank
        yield head, relation, LITERAL + value.value
    # Classes are known by the plain name `type`, which another vocabulary, such as Dublin Core, may have taken first.
    numbered = relations.get(_RDF_TYPE, TYPE.relation)
    content.relation_names = {numbered: TYPE.relation, TYPE.relation: numbered}


def _parse(path: Path, options: ReadOptions, content: Content) -> Iterator[Any]:
    import pyoxigraph

    name = _format(path) or "TURTLE"
    encoding = options.encoding or detect_encoding(path)[0]
    content.guesses["encoding"] = encoding
    with path.open("rb") as file:
        start = file.read(1 << 20)
        file.seek(0)
        data: Any = file
        if name == "JSON_LD":
            data = json.dumps([_without_remote_contexts(value, content) for _, value in json_values(path, encoding)])
        elif encoding != "utf-8" or start.startswith(b"\xef\xbb\xbf") or name == "RDF_XML":
            data = re.sub(r"\A\s*<\?xml[^>]*\?>", "", "".join(lines_of(path, encoding)))
            if name == "RDF_XML" and _NESTED_ENTITY.search(data):
                raise InputError(
                    f"{path} has XML entities that multiply, and could unpack to any size. Save it as Turtle."
                )
        try:
            yield from pyoxigraph.parse(data, getattr(pyoxigraph.RdfFormat, name), base_iri="file:///", lenient=True)
        except (SyntaxError, ValueError) as error:
            said = clip(one_line(getattr(error, "msg", str(error))), 200)
            raise InputError(f"{path} is not valid {getattr(pyoxigraph.RdfFormat, name).name}: {said}.") from None


def _without_remote_contexts(value: Any, content: Content, in_context: bool = False) -> Any:
    """A JSON-LD context on the web is never fetched. Its terms are taken as they are spelled."""
    if isinstance(value, list):
        return [_without_remote_contexts(item, content, in_context) for item in value]
    if isinstance(value, dict):
        return {key: _without_remote_contexts(item, content, key == "@context") for key, item in value.items()}
    if not (in_context and isinstance(value, str)):
        return value
    if (warning := f"The context {value} was not fetched; its terms were taken as spelled.") not in content.warnings:
        content.warnings.append(warning)
    return {"@vocab": f"{value.rstrip('/')}/" if "://" in value else "file:///", "id": "@id", "type": "@type"}


def _key(term: Any, content: Content) -> str:
    """A node's identity. Until a label turns up, the end of its address names it; a blank node has no name."""
    key = str(term) if not hasattr(term, "value") or str(term).startswith("_:") else str(term.value)
    if key not in content.labels:
        local = _local_name(key)
        content.labels[key] = None if key.startswith("_:") or is_machine_id(local) else local.replace("_", " ")
    return key


def _local_name(address: str) -> str:
    trimmed = address.rstrip("/#")
    return unquote(re.split("[/#]" if "/" in trimmed else ":", trimmed)[-1]) or address


def _name_relation(address: str, relations: dict[str, str]) -> str:
    """Two vocabularies may use one word for different things, so a later one is numbered."""
    local, taken = _local_name(address), set(relations.values())
    relations[address] = next(
        name for n in range(1, len(taken) + 2) if (name := local + f"_{n}" * (n > 1)) not in taken
    )
    return relations[address]
