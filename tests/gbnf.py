"""Checks a text against a GBNF grammar, by writing the grammar as a recursive pattern for the `regex` package.

The engines can only apply a grammar while a model writes, so neither can judge a text that is given.
"""

from functools import cache

import regex

_TOKEN = regex.compile(
    r"""(?P<head>[\w-]+)\ *::=
    | (?P<rule>[A-Za-z][\w-]*)
    | "(?P<string>(?:\\.|[^"\\])*)"
    | (?P<same>\[(?:\\.|[^\]\\])*\] | \{\d+,?\d*\} | [|)?*+])
    | (?P<opening>\()
    | (?P<space>\s+)
    | (?P<other>.)""",
    regex.VERBOSE,
)
_CHARACTER = regex.compile(r'(?P<escape>\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\[nrt"\\\[\]])|.', regex.DOTALL)


def allows(grammar, text):
    """Whether the whole text follows the grammar. Raises `ValueError` for a grammar that an engine would refuse."""
    return _compiled(grammar).fullmatch(text) is not None


@cache
def _compiled(grammar):
    rules = {}
    for token in _TOKEN.finditer(grammar):
        if token["head"]:
            if _group(token["head"]) in rules:
                raise ValueError(f"the rule {token['head']} is defined twice")
            body = rules[_group(token["head"])] = []
        elif token["other"] or not (rules or token["space"]):
            raise ValueError(f"unexpected {token[0]!r} in the grammar")
        elif not token["space"]:
            body.append(_pattern(token))
    definitions = "".join(f"(?P<{name}>{''.join(body)})" for name, body in rules.items())
    try:
        return regex.compile(f"(?(DEFINE){definitions})(?&root)")
    except regex.error as error:
        raise ValueError(f"the grammar is invalid: {error}") from None


def _pattern(token):
    if token["rule"]:
        return f"(?&{_group(token['rule'])})"
    if token["opening"]:
        return "(?:"
    if token["same"]:
        return token["same"]
    characters = _CHARACTER.sub(lambda found: found["escape"] or regex.escape(found[0]), token["string"])
    return f"(?:{characters})"


def _group(rule):
    return rule.replace("-", "_")
