"""The grammar that holds a local model to operations that can be done."""

from collections.abc import Mapping

from sourcewise.lm.grammars import one_of
from sourcewise.sources.graph.graph import Step
from sourcewise.sources.graph.measures import measure_of
from sourcewise.sources.graph.operations import ITSELF

_GRAMMAR = r"""root ::= "list" | (step " | "){0,3} (step | ending) | "none: " [^\n]+
step ::= keep | rank | ("follow " | "commonest ") attribute | ("and " | "or " | "without ") name
keep ::= "keep " (measure sign (number | name) | attribute (" = " | " != ") name)
scaling ::= ("multiply by " | "divide by ") number
ending ::= total (" | " (comparison | scaling))? | comparison | scaling | rows | test
rows ::= ("count by " | "show ") attribute | ("count by " | "commonest ") ("year(" | "month(") measure ")"
test ::= "any" | "includes " name | onward
onward ::= "follow " attribute " | " [^\n]+
total ::= "count" | ("sum " | "average ") measure
comparison ::= ("higher " | "lower " | "difference ") name
name ::= "\"" [^"\n]+ "\""
sign ::= " " ("<" | "<=" | ">" | ">=" | "=" | "!=") " "
rank ::= ("highest " | "lowest ") measure (" " [1-9] [0-9]?)?
number ::= "-"? [0-9]{1,15} ("." [0-9]{1,6} | "-" [0-9]{2} ("-" [0-9]{2})?)?
"""


def operation_grammar(node_label: str, examples: Mapping[Step, str]) -> str:
    """Write the grammar for nodes like the one with this label. `examples` has a label that each attribute leads to."""
    labels = {ITSELF: node_label}
    for step, label in examples.items():
        labels[str(step)] = label
    attributes = [str(step) for step in examples]
    # Only a number, a date or a count can be ranked or added up.
    ordered = [name for name, label in labels.items() if measure_of(label) is not None]
    measures = ordered + [f"count({name})" for name in attributes if name not in ordered]
    return f"{_GRAMMAR}measure ::= {one_of(measures or [ITSELF])}\nattribute ::= {one_of(attributes or [ITSELF])}"
