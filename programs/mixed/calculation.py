"""Arithmetic and comparison on earlier outputs. Python only parses the expression; nothing is ever passed to `eval`."""

import ast
import math
import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal, DecimalException
from itertools import pairwise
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
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}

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
    """Return the expression's tree, or raise `CalculationError` if it uses anything but these names and our syntax."""
    if len(expression) > LONGEST_EXPRESSION:
        raise CalculationError(f"it is longer than {LONGEST_EXPRESSION} characters")
    code = _GROUPED.sub(_without_thousands_commas, without_braces(expression)).strip()
    try:
        tree = ast.parse(code, mode="eval").body
    except (SyntaxError, ValueError, MemoryError):
        raise CalculationError(f"{clip(expression, 60)!r} is not an expression") from None

    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args]
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            allowed_names = FUNCTIONS if node in called else names
            if node.id not in allowed_names:
                raise CalculationError(f"{node.id} is neither an earlier output nor one of {', '.join(FUNCTIONS)}")
        elif not _is_allowed(node):
            raise CalculationError(f"{type(node).__name__} is not allowed in an expression")
    return tree


def calculate(
    expression: str, outputs: Mapping[str, list[Any]], measure: Measure, lists: Collection[str] = ()
) -> tuple[Any, list[str]]:
    """Return the expression's value, and notes on what was rounded.

    The value is a truth value, a `Quantity` or, if the expression is only a name, that output's value.
    `lists` names the outputs that hold a source's own values, and nothing that a query has counted.
    """
    calculation = _Calculation(outputs, measure, lists)
    try:
        result = calculation.single_item(check_expression(expression, outputs)).value
        if isinstance(result, Quantity) and not math.isfinite(result.amount):
            raise OverflowError
    except (DecimalException, OverflowError):
        raise CalculationError("it divides by zero, or its result is too large") from None
    return result, list(dict.fromkeys(calculation.notes))


def _without_thousands_commas(match: re.Match[str]) -> str:
    return match["arguments"] or match[0].replace(",", "")


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and bool(node.args)
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float | str)
    return isinstance(node, (*_OTHER_NODES, *_MATCHES, *_ARITHMETIC, *_ORDER))


@dataclass
class _Calculation:
    """Evaluates a tree that `check_expression` has allowed."""

    outputs: Mapping[str, list[Any]]
    measure: Measure
    lists: Collection[str]
    notes: list[str] = field(default_factory=list)

    def items(self, node: Any) -> list[_Item]:
        """Return a node's values. Only an output can have more than one."""
        if isinstance(node, ast.Name):
            return [_Item(value, node.id) for value in self.outputs[node.id]]
        if not isinstance(node, ast.Constant):
            return [_Item(self._compute(node))]
        if isinstance(node.value, str):
            return [_Item(node.value)]
        return [_Item(Quantity(Decimal(str(node.value))))]

    def single_item(self, node: ast.expr) -> _Item:
        """Return the value of a node that must have just one."""
        return _single(self.items(node))

    def _compute(self, node: Any) -> Quantity | bool:
        if isinstance(node, ast.BinOp):
            left = self._quantity(self.single_item(node.left))
            right = self._quantity(self.single_item(node.right))
            return _arithmetic(node.op, left, right)
        if isinstance(node, ast.UnaryOp):
            operand = self.single_item(node.operand)
            if isinstance(node.op, ast.Not):
                return not _truth(operand)
            return _arithmetic(ast.Sub(), Quantity(Decimal(0)), self._quantity(operand))
        if isinstance(node, ast.BoolOp):
            truths = (_truth(self.single_item(operand)) for operand in node.values)
            return all(truths) if isinstance(node.op, ast.And) else any(truths)
        if isinstance(node, ast.Compare):
            sides = [self.items(side) for side in (node.left, *node.comparators)]
            comparisons = zip(node.ops, pairwise(sides), strict=True)
            return all(self._compare(op, left, right) for op, (left, right) in comparisons)
        arguments = [item for argument in node.args for item in self.items(argument)]
        return self._call(node.func.id, arguments)

    def _call(self, function: str, items: list[_Item]) -> Quantity:
        if function == "count":
            return self._count(items)
        quantities = [self._quantity(item) for item in items]
        if not quantities:
            raise CalculationError(f"{function} is given nothing")
        if function == "abs":
            quantity = self._quantity(_single(items))
            return Quantity(abs(quantity.amount), quantity.unit, quantity.precision)
        if function == "round":
            decimals = int(quantities[1].amount) if len(quantities) > 1 else 0
            place = Decimal(1).scaleb(-decimals)
            return Quantity(quantities[0].amount.quantize(place, ROUND_HALF_UP), quantities[0].unit, place)

        unit = _common_unit(quantities)
        if function == "min":
            return min(quantities, key=lambda quantity: quantity.amount)
        if function == "max":
            return max(quantities, key=lambda quantity: quantity.amount)
        total = sum((quantity.amount for quantity in quantities), Decimal(0))
        return Quantity(total, unit, max(quantity.precision for quantity in quantities))

    def _count(self, items: list[_Item]) -> Quantity:
        """Count the items. A lone amount is taken as a count already made, unless a source stores it."""
        if len(items) == 1 and items[0].output in self.lists:
            if not isinstance(items[0].value, str):
                name = items[0].output
                raise CalculationError(f"{name} may be one item or a count; use it as it is, or QUERY how many it has")
        elif len(items) == 1:
            already_counted = self._quantity_or_none(items[0])
            if already_counted is not None:
                return already_counted
            if "," in str(items[0].value):
                raise CalculationError(f"{clip(items[0].value, 80)!r} is a phrase, whose items cannot be counted")
        return Quantity(Decimal(len(items)))

    def _quantity_or_none(self, item: _Item) -> Quantity | None:
        if isinstance(item.value, Quantity):
            return item.value
        if isinstance(item.value, bool):
            return Quantity(Decimal(item.value))
        return self.measure(item.value, item.output)

    def _quantity(self, item: _Item) -> Quantity:
        quantity = self._quantity_or_none(item)
        if quantity is None:
            raise CalculationError(f"{clip(str(item.value), 80)!r} does not state one amount")
        return quantity

    def _compare(self, op: ast.cmpop, left: list[_Item], right: list[_Item]) -> bool:
        """Compare two sides. For `==` and `in`, each side is a set of values."""
        if type(op) in _ORDER:
            return self._in_order(_ORDER[type(op)], _single(left), _single(right))
        if isinstance(op, ast.In):
            return self._is_subset(left, right)
        if isinstance(op, ast.NotIn):
            return not self._is_subset(left, right)
        are_equal = self._is_subset(left, right) and self._is_subset(right, left)
        return are_equal if isinstance(op, ast.Eq) else not are_equal

    def _in_order(self, holds: Callable[[Any, Any], Any], left: _Item, right: _Item) -> bool:
        """Compare two dates, or else two amounts."""
        left_date = _date(left.value)
        right_date = _date(right.value)
        if left_date and right_date:
            return bool(holds(left_date, right_date))
        first = self._quantity(left)
        second = self._quantity(right)
        _common_unit([first, second])
        return bool(holds(first.amount, second.amount))

    def _is_subset(self, items: list[_Item], others: list[_Item]) -> bool:
        return all(any(self._are_same(item, other) for other in others) for item in items)

    def _are_same(self, one: _Item, other: _Item) -> bool:
        """Tell whether two values are the same date, the same words or the same amount."""
        if _date(one.value) and _date(other.value):
            return _date(one.value) == _date(other.value)
        if isinstance(one.value, str) and isinstance(other.value, str):
            if fold(one.value) == fold(other.value):
                return True
            have_figures = digits_in(one.value) and digits_in(other.value)
            if not (have_figures and self._quantity_or_none(one) and self._quantity_or_none(other)):
                return _states(one.value, other.value) or _states(other.value, one.value)
        return self._are_same_amount(self._quantity(one), self._quantity(other))

    def _are_same_amount(self, first: Quantity, second: Quantity) -> bool:
        """Tell whether two amounts are equal at the coarser one's precision. Note it if that took rounding."""
        unit = _common_unit([first, second])
        difference = round(abs(first.amount - second.amount), DECIMALS_COMPARED)
        precision = max(first.precision, second.precision)
        if 2 * difference > precision:
            return False
        if difference:
            lower, higher = sorted([first, second], key=lambda quantity: quantity.amount)
            self.notes.append(
                f"{lower} and {higher} are equal when rounded to the nearest {Quantity(precision, unit)}."
            )
        return True


def _single(items: list[_Item]) -> _Item:
    if len(items) != 1:
        raise CalculationError(
            f"an output has {len(items):,} values where one is needed; use QUERY, or sum, count, min or max"
        )
    return items[0]


def _arithmetic(op: ast.operator, left: Quantity, right: Quantity) -> Quantity:
    """Return the result of one operation, with its unit and precision."""
    amount = _ARITHMETIC[type(op)](left.amount, right.amount)
    if isinstance(op, ast.Add | ast.Sub):
        return Quantity(amount, _common_unit([left, right]), max(left.precision, right.precision))

    # A ratio of two currencies would need an exchange rate.
    if _CURRENCY.fullmatch(left.unit) and _CURRENCY.fullmatch(right.unit):
        _common_unit([left, right])
    unit = left.unit or right.unit
    if left.unit and right.unit:
        unit = ""
    # An exact factor scales the precision with the amount.
    precision = Decimal(0)
    if left.precision and left.amount and not right.precision:
        precision = abs(left.precision * amount / left.amount)
    return Quantity(amount, unit, precision)


def _common_unit(quantities: Sequence[Quantity]) -> str:
    """Return the unit that those with one share, or raise `CalculationError`. EUR and euros are one unit."""
    units = sorted({quantity.unit for quantity in quantities if quantity.unit})
    if not units:
        return ""
    shortest = min(units, key=len)
    for unit in units:
        spells_it_out = _CURRENCY.fullmatch(shortest) and unit.upper().startswith(shortest)
        if unit != shortest and not spells_it_out:
            raise CalculationError(f"its amounts are in different units, {shortest} and {unit}")
    return shortest


def _truth(item: _Item) -> bool:
    value = item.value
    if isinstance(value, Quantity):
        return bool(value.amount)
    if not isinstance(value, str):
        return bool(value)
    if fold(value) not in _TRUTHS:
        raise CalculationError(f"{clip(value, 80)!r} is neither yes nor no")
    return _TRUTHS[fold(value)]


def _states(sentence: str, name: str) -> bool:
    """Tell whether the first is a sentence that states the second, a name. They then count as equal."""
    return _is_a_sentence(sentence) and not _is_a_sentence(name) and f" {fold(name)} " in f" {fold(sentence)} "


def _is_a_sentence(text: str) -> bool:
    return text.rstrip().endswith((".", "。")) and len(words(text)) > 2


def _date(value: Any) -> str | None:
    """Return the ISO date that the value can only be, if any. A month counts as its first day."""
    if not isinstance(value, str):
        return None
    text = value.strip(" .")
    text = re.sub(r"^(?=[A-Za-z]+ \d{4}$)", "1 ", text)
    text = re.sub(r"^(\d{4}-\d\d)$", r"\1-01", text)
    dates = set(read_date(text).values())
    return dates.pop() if len(dates) == 1 else None
