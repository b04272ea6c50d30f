"""Arithmetic and comparison on earlier outputs. Python only parses the expression; nothing is ever passed to `eval`."""

import ast
import math
import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal, DecimalException
from typing import Any

from sourcewise.core.errors import RunError
from sourcewise.core.text import clip, fold, words
from sourcewise.programs.mixed.quantities import Quantity, digits_in
from sourcewise.programs.pearl.plan import without_braces
from sourcewise.sources.tables.dates import read_date

LONGEST_EXPRESSION = 300
DECIMALS_COMPARED = 6
FUNCTIONS = ("count", "sum", "min", "max", "abs", "round")
# In max(step1,500) and max(100,200) the comma divides two arguments.
_GROUPED = re.compile(r"(?P<arguments>(?:max|min|sum)\([\d,]+\))|(?<![\w.])\d{1,3}(?:,\d{3})+\b")
_CURRENCY = re.compile(r"[A-Z]{3}")
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
}
_ORDER: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OTHER_NODES = (ast.BinOp, ast.UnaryOp, ast.USub, ast.Not, ast.BoolOp, ast.And, ast.Or, ast.Compare, ast.Load)
_MATCHES = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)

Measure = Callable[[Any, str], Quantity | None]
"""The quantity that a value states, given the name of the output that holds it; None if it states none."""


class CalculationError(RunError):
    """An expression is not allowed, or its values do not suit it."""


@dataclass(frozen=True)
class _Item:
    """One value, and the output that it is from. One that was computed is a `Quantity` or a truth value."""

    value: Any
    output: str = ""


def check_expression(expression: str, names: Collection[str]) -> ast.expr:
    if len(expression) > LONGEST_EXPRESSION:
        raise CalculationError(f"it is longer than {LONGEST_EXPRESSION} characters")
    try:
        tree = ast.parse(
            _GROUPED.sub(
                lambda found: found["arguments"] or found[0].replace(",", ""), without_braces(expression)
            ).strip(),
            mode="eval",
        ).body
    except (SyntaxError, ValueError, MemoryError):
        raise CalculationError(f"{clip(expression, 60)!r} is not an expression") from None
    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args]
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            if node.id not in (FUNCTIONS if node in called else names):
                raise CalculationError(f"{node.id} is neither an earlier output nor one of {', '.join(FUNCTIONS)}")
        elif not (
            (isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args)
            or (isinstance(node, ast.Constant) and isinstance(node.value, int | float | str))
            or isinstance(node, (*_OTHER_NODES, *_MATCHES, *_ARITHMETIC, *_ORDER))
        ):
            raise CalculationError(f"{type(node).__name__} is not allowed in an expression")
    return tree


def calculate(expression: str, outputs: Mapping[str, list[Any]], measure: Measure) -> tuple[Any, list[str]]:
    """A truth value, a `Quantity` or, if the expression is only a name, that output's value; and what was rounded."""
    calculation = _Calculation(outputs, measure)
    try:
        result = calculation.one(check_expression(expression, outputs)).value
        if isinstance(result, Quantity) and not math.isfinite(result.amount):
            raise OverflowError
    except (DecimalException, OverflowError):
        raise CalculationError("it divides by zero, or its result is too large") from None
    return result, list(dict.fromkeys(calculation.notes))


@dataclass
class _Calculation:
    outputs: Mapping[str, list[Any]]
    measure: Measure
    notes: list[str] = field(default_factory=list)

    def items(self, node: Any) -> list[_Item]:
        if isinstance(node, ast.Name):
            return [_Item(value, node.id) for value in self.outputs[node.id]]
        if isinstance(node, ast.Constant):
            return [_Item(node.value if isinstance(node.value, str) else Quantity(Decimal(str(node.value))))]
        return [_Item(self._computed(node))]

    def one(self, node: ast.expr) -> _Item:
        return _single(self.items(node))

    def _computed(self, node: Any) -> Quantity | bool:
        if isinstance(node, ast.BinOp):
            return _combined(node.op, self._quantity(self.one(node.left)), self._quantity(self.one(node.right)))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return not _truth(self.one(node.operand))
        if isinstance(node, ast.UnaryOp):
            return _combined(ast.Sub(), Quantity(Decimal(0)), self._quantity(self.one(node.operand)))
        if isinstance(node, ast.BoolOp):
            return (all if isinstance(node.op, ast.And) else any)(_truth(self.one(each)) for each in node.values)
        if isinstance(node, ast.Compare):
            sides = [self.items(each) for each in (node.left, *node.comparators)]
            return all(map(self._compare, node.ops, sides, sides[1:]))
        return self._call(node.func.id, [item for argument in node.args for item in self.items(argument)])

    def _call(self, function: str, items: list[_Item]) -> Quantity:
        if function == "count":
            return self._count(items)
        if not (found := list(map(self._quantity, items))):
            raise CalculationError(f"{function} is given nothing")
        first = found[0]
        if function == "abs":
            return Quantity(abs(self._quantity(_single(items)).amount), first.unit, first.precision)
        if function == "round":
            place = Decimal(1).scaleb(-int(found[1].amount) if found[1:] else 0)
            return Quantity(first.amount.quantize(place, ROUND_HALF_UP), first.unit, place)
        total = Quantity(
            sum((each.amount for each in found), Decimal(0)), _unit_of(found), max(each.precision for each in found)
        )
        return total if function == "sum" else {"min": min, "max": max}[function](found, key=lambda each: each.amount)

    def _count(self, items: list[_Item]) -> Quantity:
        """A lone amount is taken as a count already made."""
        if len(items) == 1 and (counted := self._measured(items[0])):
            return counted
        if len(items) == 1 and "," in str(items[0].value):
            raise CalculationError(f"{clip(items[0].value, 80)!r} is a phrase, whose items cannot be counted")
        return Quantity(Decimal(len(items)))

    def _measured(self, item: _Item) -> Quantity | None:
        if isinstance(item.value, bool):
            return Quantity(Decimal(item.value))
        return item.value if isinstance(item.value, Quantity) else self.measure(item.value, item.output)

    def _quantity(self, item: _Item) -> Quantity:
        if (quantity := self._measured(item)) is None:
            raise CalculationError(f"{clip(str(item.value), 80)!r} does not state one amount")
        return quantity

    def _compare(self, how: ast.cmpop, left: list[_Item], right: list[_Item]) -> bool:
        if type(how) in _ORDER:
            pair = [_single(left), _single(right)]
            if all(dates := [_date(each.value) for each in pair]):
                return bool(_ORDER[type(how)](*dates))
            _unit_of(quantities := list(map(self._quantity, pair)))
            return bool(_ORDER[type(how)](*(each.amount for each in quantities)))
        holds = all(any(self._same(one, other) for other in right) for one in left)
        if isinstance(how, ast.Eq | ast.NotEq):
            holds = holds and all(any(self._same(one, other) for other in left) for one in right)
        return holds == isinstance(how, ast.Eq | ast.In)

    def _same(self, one: _Item, other: _Item) -> bool:
        if _date(one.value) and _date(other.value):
            return _date(one.value) == _date(other.value)
        if isinstance(one.value, str) and isinstance(other.value, str):
            if fold(one.value) == fold(other.value):
                return True
            has_figures = digits_in(one.value) and digits_in(other.value)
            if not (has_figures and self._measured(one) and self._measured(other)):
                return _states(one.value, other.value) or _states(other.value, one.value)
        first, second = self._quantity(one), self._quantity(other)
        unit, gap = _unit_of([first, second]), round(abs(first.amount - second.amount), DECIMALS_COMPARED)
        coarser = max(first.precision, second.precision)
        if 0 < 2 * gap <= coarser:
            first, second = sorted([first, second], key=lambda each: each.amount)
            self.notes.append(f"{first} and {second} are equal when rounded to the nearest {Quantity(coarser, unit)}.")
        return 2 * gap <= coarser


def _single(items: list[_Item]) -> _Item:
    if len(items) != 1:
        raise CalculationError(f"an output has {len(items)} values where one is needed; use sum, count, min or max")
    return items[0]


def _combined(how: ast.operator, one: Quantity, other: Quantity) -> Quantity:
    amount = _ARITHMETIC[type(how)](one.amount, other.amount)
    if isinstance(how, ast.Add | ast.Sub):
        return Quantity(amount, _unit_of([one, other]), max(one.precision, other.precision))
    if all(_CURRENCY.fullmatch(each.unit) for each in (one, other)):
        _unit_of([one, other])
    rounded = one.precision if one.amount and not other.precision else Decimal(0)
    precision = abs(rounded * amount / one.amount) if rounded else Decimal(0)
    return Quantity(amount, "" if one.unit and other.unit else one.unit or other.unit, precision)


def _unit_of(quantities: Sequence[Quantity]) -> str:
    """The unit that those with one share. EUR and euros are one unit."""
    units = sorted({each.unit for each in quantities} - {""}, key=len)
    spelled_out = (each for each in units if _CURRENCY.fullmatch(units[0]) and each.upper().startswith(units[0]))
    if others := sorted(set(units[1:]).difference(spelled_out)):
        raise CalculationError(f"its amounts are in different units, {units[0]} and {others[0]}")
    return units[0] if units else ""


def _truth(item: _Item) -> bool:
    value = item.value
    if isinstance(value, str) and fold(value) not in ("yes", "no", "true", "false"):
        raise CalculationError(f"{clip(value, 80)!r} is neither yes nor no")
    return fold(value) in ("yes", "true") if isinstance(value, str) else bool(getattr(value, "amount", value))


def _states(sentence: str, name: str) -> bool:
    """A sentence equals the name that it states."""
    is_a_sentence = [text.rstrip().endswith((".", "。")) and len(words(text)) > 2 for text in (sentence, name)]
    return is_a_sentence == [True, False] and f" {fold(name)} " in f" {fold(sentence)} "


def _date(value: Any) -> str | None:
    """A month counts as its first day."""
    if not isinstance(value, str):
        return None
    text = re.sub(r"^(\d{4}-\d\d)$", r"\1-01", re.sub(r"^(?=[A-Za-z]+ \d{4}$)", "1 ", value.strip(" .")))
    dates = set(read_date(text).values())
    return dates.pop() if len(dates) == 1 else None
