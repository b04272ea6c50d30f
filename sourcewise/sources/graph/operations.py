"""Typed operations on the nodes that a walk has reached, and their notation: `keep date < 1967 | count`."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sourcewise.core.errors import RunError
from sourcewise.core.text import clip
from sourcewise.sources.graph.graph import Step

ITSELF = "value"
"""Stands for a node's own label, where an attribute could."""
JOINER = " | "
MOST_OPERATIONS = 8
NO_OPERATION = "list"
RANKING = ("highest", "lowest")
TOTALS = ("sum", "average")
COMPARING = ("higher", "lower", "difference")
COMBINING = ("and", "or", "without")
SCALING = ("multiply by", "divide by")
PERIODS = {"year": len("1967"), "month": len("1967-05")}
"""How much of an ISO date names each period."""
_FINAL_VERBS = {*TOTALS, *SCALING, *COMPARING, "show", "count", "count by", "any", "includes"}
_VERBS_OF_AN_ATTRIBUTE = ("follow", "commonest", "count by", "show")

_VALUE = r'(?P<value>"(?:[^"\\]|\\.)*"|[^|\n]+?)'
_MEASURE = r"(?:count\((?P<counted>ATTRIBUTE)\)|(?P<attribute>ATTRIBUTE))"
_SEPARATOR = r"[ .]*(?:[|\n]\s*|\Z)"
_FORMS = (
    rf"(?P<verb>keep) {_MEASURE} ?(?P<comparator><=|>=|!=|==|=|<|>) ?{_VALUE}",
    rf"(?P<verb>highest|lowest) {_MEASURE}(?: (?P<value>[1-9]\d{{0,5}}))?",
    rf"(?P<verb>sum|average) {_MEASURE}",
    r"(?P<verb>commonest|count by) (?P<period>year|month)\((?P<attribute>ATTRIBUTE)\)",
    r"(?P<verb>follow|commonest|count by|show) (?P<attribute>ATTRIBUTE)",
    rf"(?P<verb>includes|and|or|without|higher|lower|difference) {_VALUE}",
    r"(?P<verb>multiply by|divide by) (?P<value>\d{1,15}(?:\.\d{1,15})?)",
    r"(?P<verb>list|count|any)",
)
_NEEDS_NO_QUOTES = re.compile(r"[-\d.]*")


class OperationError(RunError):
    """An operation cannot be read, or cannot be done on these nodes."""


@dataclass(frozen=True)
class Operation:
    """One operation, such as `keep date < 1967`."""

    verb: str
    attribute: Step | None = None
    """None stands for the node itself."""
    counts: bool = False
    """Whether a node's measure is how many values of the attribute it has."""
    comparator: str = ""
    value: str = ""
    period: str = ""
    """`year` or `month`, if dates are grouped by that."""

    @property
    def measure(self) -> str:
        """What the operation reads of each node, as the notation writes it: `date`, `year(date)` or `count(~by)`."""
        name = str(self.attribute or ITSELF)
        if self.counts:
            return f"count({name})"
        if self.period:
            return f"{self.period}({name})"
        return name

    def __str__(self) -> str:
        parts = [self.verb]
        if self.attribute or self.period or self.verb in ("keep", *RANKING, *TOTALS):
            parts.append(self.measure)
        parts.append(self.comparator)
        if _NEEDS_NO_QUOTES.fullmatch(self.value):
            parts.append(self.value)
        else:
            parts.append(json.dumps(self.value, ensure_ascii=False))
        return " ".join(part for part in parts if part)


def written(operations: Iterable[Operation]) -> str:
    """Write operations in the notation that `parse_operations` reads."""
    return JOINER.join(map(str, operations)) or NO_OPERATION


def parse_operations(text: str, attributes: Mapping[str, Step]) -> list[Operation]:
    """Read the notation, or raise `OperationError`. Attributes are told by their names, which may hold any sign."""
    longest_first = sorted([*attributes, ITSELF], key=len, reverse=True)
    any_attribute = "|".join(map(re.escape, longest_first))
    forms = [re.compile(form.replace("ATTRIBUTE", any_attribute) + _SEPARATOR) for form in _FORMS]

    operations = []
    rest = text.strip().strip("`").strip()
    while rest:
        match = _first_match(forms, rest)
        if match["verb"] != NO_OPERATION:
            operations.append(_operation(match, attributes))
        rest = rest[match.end() :]
    _check_order(operations)
    _check_attributes(operations)
    return operations


def _first_match(forms: list[re.Pattern[str]], text: str) -> re.Match[str]:
    for form in forms:
        match = form.match(text)
        if match:
            return match
    raise OperationError(f"{clip(text, 60)!r} is not one of the operations, on one of the attributes.")


def _operation(match: re.Match[str], attributes: Mapping[str, Step]) -> Operation:
    parts = match.groupdict(default="")
    counted = parts.get("counted", "")
    return Operation(
        verb=parts["verb"],
        attribute=attributes.get(counted or parts.get("attribute", "")),
        counts=bool(counted),
        comparator=parts.get("comparator", "").replace("==", "="),
        value=_unquoted(parts.get("value", "")),
        period=parts.get("period", ""),
    )


def _unquoted(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        return re.sub(r"\\(.)", r"\1", value[1:-1])
    return value


def _check_order(operations: Sequence[Operation]) -> None:
    """Refuse an operation that comes after the nodes have become a result, unless it compares or scales a number."""
    if len(operations) > MOST_OPERATIONS:
        raise OperationError(f"There may be {MOST_OPERATIONS} operations at most.")
    for operation, following in pairwise(operations):
        may_be_compared = operation.verb in (*TOTALS, "count") and following.verb in COMPARING
        may_be_scaled = operation.verb in (*TOTALS, "count", "difference") and following.verb in SCALING
        is_final = operation.period or operation.verb in _FINAL_VERBS
        if is_final and not (may_be_compared or may_be_scaled):
            raise OperationError(f"`{following}` cannot come after `{operation}`.")


def _check_attributes(operations: Sequence[Operation]) -> None:
    for operation in operations:
        needs_attribute = operation.counts or operation.verb in _VERBS_OF_AN_ATTRIBUTE
        if needs_attribute and operation.attribute is None and not operation.period:
            raise OperationError(f"`{operation.verb}` needs an attribute other than {ITSELF}.")
