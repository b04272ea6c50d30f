"""Reading RDF: Turtle, N-Triples, RDF/XML and JSON-LD."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

from sourcewise.core.errors import InputError
from sourcewise.core.text import clip, one_line
from sourcewise.sources.encoding import detect_encoding, lines_of
from sourcewise.sources.graph.content import BLANK, LITERAL, Content, Triple, is_machine_id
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
_XML_DECLARATION = re.compile(r"\A\s*<\?xml[^>]*\?>")
_SUFFIXES_OF_ANY_FORMAT = (".owl", ".rdf")
_BYTES_SNIFFED = 4096

_Rank = tuple[bool, int]
"""How good a label is, the least the best: whether it is in a language other than English, and its place in _NAMES."""
_NO_LABEL: _Rank = (True, len(_NAMES))


def is_rdf(path: Path) -> bool:
    """Return whether a file is RDF, by its name or its first bytes."""
    return _format(path) is not None


def read_rdf(path: Path, options: ReadOptions) -> Content:
    """Read an RDF file as a stream of triples."""
    content = Content()
    content.triples = _triples(path, options, content)
    return content


def _format(path: Path) -> str | None:
    """Return the name of the file's format. Its suffix decides, unless that is one used for several formats."""
    suffix = path.suffix.lower()
    sniffed = _sniffed_format(path)
    if sniffed and suffix in _SUFFIXES_OF_ANY_FORMAT:
        return sniffed
    return FORMATS.get(suffix, sniffed)


def _sniffed_format(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(_BYTES_SNIFFED)
    for name, sign in _SIGNS.items():
        if sign.search(start):
            return name
    return None


def _triples(path: Path, options: ReadOptions, content: Content) -> Iterator[Triple]:
    """Yield every triple, and note the nodes' names in `content`."""
    import pyoxigraph

    relations: dict[str, str] = {}
    label_ranks: dict[str, _Rank] = {}
    for quad in _parse(path, options, content):
        head = _key(quad.subject, content)
        predicate = quad.predicate.value
        tail = quad.object
        if predicate not in relations:
            relations[predicate] = _unique_name(_local_name(predicate), set(relations.values()))
        if isinstance(tail, pyoxigraph.Literal):
            _note_name(head, predicate, tail, label_ranks, content)
            yield head, relations[predicate], LITERAL + tail.value
        else:
            yield head, relations[predicate], _key(tail, content)
    # Classes are known by the plain name `type`, which another vocabulary, such as Dublin Core, may have taken first.
    numbered = relations.get(_RDF_TYPE, TYPE.relation)
    content.relation_names = {numbered: TYPE.relation, TYPE.relation: numbered}


def _note_name(node: str, predicate: str, literal: Any, label_ranks: dict[str, _Rank], content: Content) -> None:
    """If the predicate names the node, keep the literal as an alias, and as the label if it is the best so far."""
    role = _local_name(predicate).lower()
    is_job_title = role == "title" and "purl.org/dc" not in predicate
    if role not in _NAMES or is_job_title or not literal.value.strip():
        return
    content.aliases.append((node, literal.value))
    is_english = (literal.language or "en").startswith("en")
    rank = (not is_english, _NAMES.index(role))
    if role in _LABELS and rank < label_ranks.get(node, _NO_LABEL):
        content.labels[node] = literal.value
        label_ranks[node] = rank


def _parse(path: Path, options: ReadOptions, content: Content) -> Iterator[Any]:
    """Yield the file's statements as pyoxigraph's quads."""
    import pyoxigraph

    name = _format(path) or "TURTLE"
    rdf_format = getattr(pyoxigraph.RdfFormat, name)
    encoding = options.encoding or detect_encoding(path)[0]
    content.guesses["encoding"] = encoding
    with path.open("rb") as file:
        has_byte_order_mark = file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
        file.seek(0)
        data: BinaryIO | str = file
        if name == "JSON_LD":
            data = json.dumps([_without_remote_contexts(value, content) for _, value in json_values(path, encoding)])
        elif encoding != "utf-8" or has_byte_order_mark or name == "RDF_XML":
            data = _XML_DECLARATION.sub("", "".join(lines_of(path, encoding)))
            if name == "RDF_XML" and _NESTED_ENTITY.search(data):
                raise InputError(
                    f"{path} has XML entities that multiply, and could unpack to any size. Save it as Turtle."
                )
        try:
            yield from pyoxigraph.parse(data, rdf_format, base_iri="file:///", lenient=True)
        except (SyntaxError, ValueError) as error:
            cause = clip(one_line(getattr(error, "msg", str(error))), 200)
            raise InputError(f"{path} is not valid {rdf_format.name}: {cause}.") from None


def _without_remote_contexts(value: Any, content: Content, in_context: bool = False) -> Any:
    """Replace each JSON-LD context on the web, which is never fetched, with one that takes its terms as spelled."""
    if isinstance(value, list):
        return [_without_remote_contexts(item, content, in_context) for item in value]
    if isinstance(value, dict):
        return {key: _without_remote_contexts(item, content, key == "@context") for key, item in value.items()}
    if not (in_context and isinstance(value, str)):
        return value
    warning = f"The context {value} was not fetched; its terms were taken as spelled."
    if warning not in content.warnings:
        content.warnings.append(warning)
    vocabulary = f"{value.rstrip('/')}/" if "://" in value else "file:///"
    return {"@vocab": vocabulary, "id": "@id", "type": "@type"}


def _key(term: Any, content: Content) -> str:
    """Return a node's identity. Until a label turns up, the end of its address names it; a blank node has no name."""
    key = str(term)
    if hasattr(term, "value") and not key.startswith(BLANK):
        key = str(term.value)
    if key not in content.labels:
        local_name = _local_name(key)
        is_nameless = key.startswith(BLANK) or is_machine_id(local_name)
        content.labels[key] = None if is_nameless else local_name.replace("_", " ")
    return key


def _local_name(address: str) -> str:
    """Return the last part of an address, such as `label` of `http://www.w3.org/2000/01/rdf-schema#label`."""
    trimmed = address.rstrip("/#")
    separator = "[/#]" if "/" in trimmed else ":"
    return unquote(re.split(separator, trimmed)[-1]) or address


def _unique_name(local_name: str, taken: set[str]) -> str:
    """Return the name, numbered if it is taken. Two vocabularies may use one word for different things."""
    name = local_name
    number = 1
    while name in taken:
        number += 1
        name = f"{local_name}_{number}"
    return name
