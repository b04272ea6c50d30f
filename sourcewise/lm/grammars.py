"""Pieces of GBNF, the form of grammar that both embedded engines take.

Free text is a starred class of characters, never a repeated rule that matches one character. OpenVINO would try
every token of the vocabulary against such a rule at each step, which takes longer than the model does.
"""

import json
import re
from collections.abc import Iterable
from itertools import groupby
from os.path import commonprefix
from typing import Any

WORDS_TO_END_A_SENTENCE = 34
MOST_WORDS = 300
DEEPEST_SCHEMA = 6
"""Below this depth a typed value may be any JSON, since a schema may refer to itself."""
# Of a range that crosses a multiple of 0x1000 and does not end at one, OpenVINO loses the part past the last multiple.
_SPACED = r"\u00a0-\u0dff\u10a0-\u177f\u1800-\u1fff\u2000-\u2e7f"
_UNSPACED = r"\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u2e80-\ucfff\ud000-\ud7ff\uf900-\uffef"
_RULE_NAME = re.compile(r'"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|([A-Za-z][\w-]*)')
_JSON_RULES = r"""value ::= object | array | string | number | boolean | null
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
array ::= "[" (value (", " value)*)? "]"
string ::= "\"" (piece " "){0,40} piece "\""
piece ::= [^"\\\n ]* ("\\" ["\\nt] [^"\\\n ]*)*
integer ::= "-"? ("0" | [1-9] [0-9]{0,17})
number ::= integer ("." [0-9]{1,12})?
boolean ::= "true" | "false"
null ::= "null"
"""


def literal(text: str) -> str:
    """Return `text` in GBNF. OpenVINO misreads a hex digit after an escape or an accent, so one starts a new string."""
    escaped = re.sub(r'["\\]', r"\\\g<0>", text)
    strings = []
    for piece in re.split(r"(?<=[^ -~])(?=[0-9A-Fa-f])", escaped):
        printable = re.sub(r"[\x00-\x1f]", lambda match: f"\\x{ord(match[0]):02x}", piece)
        strings.append(f'"{printable}"')
    if len(strings) == 1:
        return strings[0]
    return f"({' '.join(strings)})"


def one_of(texts: Iterable[str]) -> str:
    """Return an expression that matches just these texts, as a tree of their shared starts.

    Given a plain list with repeated parts, OpenVINO's grammar compiler merges states and lets other texts through.
    """
    ordered = sorted(set(texts))
    start = commonprefix(ordered)  # noqa: RUF071  (these are not paths)
    rests = [text[len(start) :] for text in ordered if text != start]
    if not rests:
        return literal(start)
    branches = [one_of(group) for _, group in groupby(rests, key=lambda rest: rest[0])]
    expression = f"({' | '.join(branches)})"
    if start in ordered:
        expression += "?"
    if start:
        expression = f"{literal(start)} {expression}"
    return expression


def choice(options: Iterable[str], max_items: int) -> str:
    """Return a grammar for one of these options, or for up to `max_items` of them, a line each."""
    root = "item"
    if max_items > 1:
        root += f' ("\\n" item){{0,{max_items - 1}}}'
    return f"root ::= {root}\nitem ::= {one_of(options)}"


def prose(words: int, *, lines: bool = False) -> str:
    """Return a grammar for a paragraph, or for `lines`, that ends with the sentence that passes this many words.

    Scripts without spaces count two characters as a word. Counting characters would take OpenVINO minutes.
    """
    space = '" "'
    marks = "[.!?。]"
    if lines:
        space = r"[ \n]"
        marks = r"[.!?。\n]"  # a table's rows have no full stop
    ending = f"last{{0,{WORDS_TO_END_A_SENTENCE}}} clause {marks}"
    return rf"""root ::= [^\n ] (word{{0,{words}}} run wide? | word{{{words}}} {ending})
word ::= run ({space} | wide run ({space} | wide))
last ::= clause (" " | wide)
run ::= [!-~{_SPACED}]*
clause ::= [\x22-\x2d\x2f-\x3e\x40-\x7e{_SPACED}]*
wide ::= [{_UNSPACED}]"""


def json_value(schema: dict[str, Any]) -> str:
    """Return a grammar for one line of JSON with this schema's keys and types. Its other limits are left to code."""

    def expression(node: dict[str, Any], depth: int) -> str:
        if depth == 0:
            return "value"
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        values = [node["const"]] if "const" in node else node.get("enum")
        if values:
            return f"({one_of(json.dumps(value, ensure_ascii=False) for value in values)})"
        alternatives = node.get("anyOf") or node.get("oneOf")
        if alternatives:
            return f"({' | '.join(expression(alternative, depth - 1) for alternative in alternatives)})"
        if "items" in node:
            item = expression(node["items"], depth - 1)
            return f'("[" ({item} (", " {item})*)? "]")'
        members = []
        for key, member in node.get("properties", {}).items():
            members.append(f"{literal(json.dumps(key) + ': ')} {expression(member, depth - 1)}")
        if members:
            return '("{" ' + ' ", " '.join(members) + ' "}")'
        return str(node.get("type", "value"))

    return f"root ::= {expression(schema, DEEPEST_SCHEMA)}\n{_JSON_RULES}"


def or_else(grammar: str, text: str) -> str:
    """Return a grammar that also matches `text`."""
    return f"root ::= {literal(text)} | root-or\n{renamed(grammar, 'or')}"


def renamed(grammar: str, suffix: str) -> str:
    """Return the grammar with `-suffix` after each rule's name, so that it can be part of another."""

    def rename(found: re.Match[str]) -> str:
        name = found[1]  # None for a string or a class of characters
        return f"{name}-{suffix}" if name else found[0]

    return _RULE_NAME.sub(rename, grammar)
