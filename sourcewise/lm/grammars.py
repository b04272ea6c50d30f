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
_SPACED = r"\u00a0-\u0dff\u10a0-\u177f\u1800-\u2e7f"
_UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7ff\uf900-\uffef"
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
    """`text` in GBNF. OpenVINO takes hex digits after an escape or an accent for part of it, so they start anew."""
    pieces = re.split(r"(?<=[^ -~])(?=[0-9A-Fa-f])", re.sub(r'["\\]', r"\\\g<0>", text))
    strings = ['"' + re.sub(r"[\x00-\x1f]", lambda match: f"\\x{ord(match[0]):02x}", each) + '"' for each in pieces]
    return f"({' '.join(strings)})" if strings[1:] else strings[0]


def one_of(texts: Iterable[str]) -> str:
    """An expression that matches just these texts, as a tree of their shared starts.

    Given a plain list with repeated parts, OpenVINO's grammar compiler merges states and lets other texts through.
    """
    ordered = sorted(set(texts))
    start = commonprefix(ordered)  # noqa: RUF071  (these are not paths)
    if not (rests := [text[len(start) :] for text in ordered if text != start]):
        return literal(start)
    branches = " | ".join(one_of(group) for _, group in groupby(rests, key=lambda rest: rest[0]))
    return f"{literal(start) if start else ''} ({branches}){'?' * (start in ordered)}".lstrip()


def prose(words: int, *, lines: bool = False) -> str:
    """A grammar for one paragraph, or for `lines`, that ends with the sentence or line that passes this many words.

    Scripts without spaces count two characters as a word. Counting characters would take OpenVINO minutes.
    """
    space, marks = (r"[ \n]", r"[.!?。\n]") if lines else ('" "', "[.!?。]")  # a table's rows have no full stop
    ending = f"last{{0,{WORDS_TO_END_A_SENTENCE}}} clause {marks}"
    return rf"""root ::= [^\n ] (word{{0,{words}}} run wide? | word{{{words}}} {ending})
word ::= run ({space} | wide run ({space} | wide))
last ::= clause (" " | wide)
run ::= [!-~{_SPACED}]*
clause ::= [\x22-\x2d\x2f-\x3e\x40-\x7e{_SPACED}]*
wide ::= [{_UNSPACED}]"""


def json_value(schema: dict[str, Any]) -> str:
    """A grammar for one line of JSON with this schema's keys and types. Its other limits are left to code."""

    def expression(node: dict[str, Any], depth: int) -> str:
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        if depth == 0:
            return "value"
        if values := node.get("enum", [node["const"]] if "const" in node else []):
            return f"({one_of(json.dumps(each, ensure_ascii=False) for each in values)})"
        if alternatives := node.get("anyOf", node.get("oneOf")):
            return f"({' | '.join(expression(each, depth - 1) for each in alternatives)})"
        if "items" in node:
            item = expression(node["items"], depth - 1)
            return f'("[" ({item} (", " {item})*)? "]")'
        if members := node.get("properties"):
            pairs = (
                f"{literal(f'{json.dumps(key)}: ')} {expression(each, depth - 1)}" for key, each in members.items()
            )
            return '("{" ' + ' ", " '.join(pairs) + ' "}")'
        return str(node.get("type", "value"))

    return f"root ::= {expression(schema, depth=6)}\n{_JSON_RULES}"


def or_else(grammar: str, text: str) -> str:
    """A grammar that also matches `text`."""
    return f"root ::= {literal(text)} | root-or\n{renamed(grammar, 'or')}"


def renamed(grammar: str, suffix: str) -> str:
    """The grammar with `-suffix` after each rule's name, so that it can be part of another."""
    return _RULE_NAME.sub(lambda found: f"{found[1]}-{suffix}" if found[1] else found[0], grammar)
