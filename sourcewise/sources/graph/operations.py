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
RANKING, TOTALS, COMPARING = ("highest", "lowest"), ("sum", "average"), ("higher", "lower", "difference")
COMBINING, SCALING = ("and", "or", "without"), ("multiply by", "divide by")
PERIODS = {"year": len("1967"), "month": len("1967-05")}
"""How much of an ISO date names each period."""
_VALUE = r'(?P<value>"(?:[^"\\]|\\.)*"|[^|\n]+?)'
_MEASURE = r"(?:(?P<counts>count\()(?P<counted>ATTRIBUTE)\)|(?P<attribute>ATTRIBUTE))"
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
_ENDING = {*TOTALS, *SCALING, "show", "count", "count by", "any", "includes"}


class OperationError(RunError):
    """An operation cannot be read, or cannot be done on these nodes."""


@dataclass(frozen=True)
class Operation:
    """`attribute` is None for the node itself. With `counts`, a node's measure is how many of that it has.

    With a `period`, dates are grouped by their year or month.
    """

    verb: str
    attribute: Step | None = None
    counts: bool = False
    comparator: str = ""
    value: str = ""
    period: str = ""

    @property
    def measure(self) -> str:
        name, function = str(self.attribute or ITSELF), "count" if self.counts else self.period
        return f"{function}({name})" if function else name

    def __str__(self) -> str:
        has_one = self.attribute or self.period or self.verb in ("keep", *RANKING, *TOTALS)
        is_bare = re.fullmatch(r"[-\d.]*", self.value)
        value = self.value if is_bare else json.dumps(self.value, ensure_ascii=False)
        return " ".join(filter(None, [self.verb, self.measure if has_one else "", self.comparator, value]))


def written(operations: Iterable[Operation]) -> str:
    return JOINER.join(map(str, operations)) or "list"


def parse_operations(text: str, attributes: Mapping[str, Step]) -> list[Operation]:
    """Attributes are told by their names, which may hold any character. Raises `OperationError`."""
    known = "|".join(map(re.escape, sorted([*attributes, ITSELF], key=len, reverse=True)))
    forms = [re.compile(rf"{form.replace('ATTRIBUTE', known)}[ .]*(?:[|\n]\s*|\Z)") for form in _FORMS]
    rest, operations = text.strip().strip("`").strip(), list[Operation]()
    while rest:
        found = next(filter(None, (form.match(rest) for form in forms)), None)
        if found is None:
            raise OperationError(f"{clip(rest, 60)!r} is not one of the operations, on one of the attributes.")
        parts, rest = found.groupdict(), rest[found.end() :]
        attribute = attributes.get(parts.get("counted") or parts.get("attribute") or "")
        comparator, value = (parts.get("comparator") or "").replace("==", "="), _unquoted(parts.get("value") or "")
        if parts["verb"] != "list":
            counts, period = bool(parts.get("counts")), parts.get("period") or ""
            operations.append(Operation(parts["verb"], attribute, counts, comparator, value, period))
    _check_order(operations)
    return operations


def _unquoted(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        return re.sub(r"\\(.)", r"\1", value[1:-1])
    return value


def _check_order(operations: Sequence[Operation]) -> None:
    if len(operations) > MOST_OPERATIONS:
        raise OperationError(f"There may be {MOST_OPERATIONS} operations at most.")
    for operation, following in pairwise(operations):
        may_be_compared = operation.verb in (*TOTALS, "count") and following.verb in COMPARING
        may_be_scaled = operation.verb in (*TOTALS, "count", "difference") and following.verb in SCALING
        is_an_ending = operation.period or operation.verb in (*_ENDING, *COMPARING)
        if is_an_ending and not (may_be_compared or may_be_scaled):
            raise OperationError(f"`{following}` cannot come after `{operation}`.")
    for operation in operations:
        needs_one = operation.counts or operation.verb in ("follow", "commonest", "count by", "show")
        if needs_one and operation.attribute is None and not operation.period:
            raise OperationError(f"`{operation.verb}` needs an attribute other than {ITSELF}.")
