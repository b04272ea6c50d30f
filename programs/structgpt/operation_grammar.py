"""The grammar that holds a local model to operations that can be done."""

import re
from collections.abc import Mapping, Sequence

from sourcewise.lm.grammars import one_of
from sourcewise.sources.graph.graph import Step
from sourcewise.sources.graph.measures import measure_of
from sourcewise.sources.graph.operations import ITSELF

_ANY = r"""root ::= "list" | (step " | "){0,3} (step | ending) | "none: " [^\n]{3,120}
step ::= keep | rank | ("follow " | "commonest ") attribute | ("and " | "or ") name
keep ::= "keep " (measure sign (number | name) | attribute (" = " | " != ") name)
ending ::= total (" | " comparison)? | comparison | "count by " attribute | "any" | "includes " name | onward
onward ::= "follow " attribute " | " [^\n]{3,80}
total ::= "count" | ("sum " | "average ") measure
comparison ::= ("higher " | "lower " | "difference ") name
name ::= "\"" [^"\n]{1,80} "\""
"""
_COMMON = r"""sign ::= " " ("<" | "<=" | ">" | ">=" | "=" | "!=") " "
rank ::= ("highest " | "lowest ") measure (" " [1-9] [0-9]?)?
number ::= "-"? [0-9]{1,15} ("." [0-9]{1,6} | "-" [0-9]{2} ("-" [0-9]{2})?)?
"""


def any_operations(own: str, examples: Mapping[Step, str]) -> str:
    """`own` is the label of one node, and `examples` has a label that each attribute leads to."""
    return f"{_ANY}{_COMMON}{_terminals(own, examples)}"


def operations_toward(aim: str, own: str, examples: Mapping[Step, str], names: Sequence[str]) -> str:
    """For a small model: only what serves the aim that it chose, with no name that the question lacks."""
    numbers = [name for name in names if re.fullmatch(r"\d+", name)]
    quoted = [f'"{name}"' for name in names if name not in numbers and '"' not in name]
    named = f"({one_of(quoted)})" if quoted else ""
    ordered = _ordered(own, examples)
    amount = f"({one_of(ordered)})" if ordered else ""
    tests = [f'"keep " {amount} sign number'] * bool(numbers and amount)
    tests += [f'"keep " attribute " = " {named}', f'"and " {named}'] * bool(named and examples)
    test = f"({' | '.join(tests)})" if tests else ""
    maybe = f'({test} " | ")?' if test else ""
    first = maybe.removesuffix("?") if numbers else maybe
    ways = {
        "count": [f'{first} "count"'],
        "filter": [f'{test} (" | " {test})? " | count"?'] * bool(test),
        "superlative": [f'{maybe} (rank (" | follow " attribute)? | "commonest " attribute)'],
        "sum or average": [f'{first} ("sum " | "average ") {amount}'] * bool(amount),
        "yes or no": [f'"includes " {named}'] * bool(named) + [f'{first} "any"'],
        "comparison": [f'("higher " | "lower " | "difference ") {named}'] * bool(named),
    }.get(aim, [])
    return f"root ::= {' | '.join([one_of(['list']), *ways])}\n{_COMMON}{_terminals(own, examples)}"


def _ordered(own: str, examples: Mapping[Step, str]) -> list[str]:
    labels = {ITSELF: own, **{str(step): label for step, label in examples.items()}}
    return [name for name, label in labels.items() if measure_of(label) is not None]


def _terminals(own: str, examples: Mapping[Step, str]) -> str:
    """Only a number, a date or a count can be ranked or added up."""
    ordered = _ordered(own, examples)
    counted = [f"count({step})" for step in examples if str(step) not in ordered]
    measures, attributes = [*ordered, *counted] or [ITSELF], list(map(str, examples)) or [ITSELF]
    return f"measure ::= {one_of(measures)}\nattribute ::= {one_of(attributes)}"
