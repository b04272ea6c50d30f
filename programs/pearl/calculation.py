"""Arithmetic and comparison on earlier outputs. Python only parses the expression; nothing is ever passed to `eval`."""

import ast
import operator
import re
from collections.abc import Callable, Collection, Mapping
from decimal import ROUND_HALF_UP, Decimal, DecimalException
from typing import Any

from sourcewise.core.errors import RunError
from sourcewise.core.text import clip, fold, words
from sourcewise.programs.pearl.plan import without_braces
from sourcewise.sources.tables.dates import read_date
from sourcewise.sources.tables.figures import FIGURE, figure_in

LONGEST_EXPRESSION = 300
DECIMALS_COMPARED = 6
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_DENIAL = re.compile(r"\b(not|no|unknown)\b|n't", re.IGNORECASE)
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


class CalculationError(RunError):
    """An expression is not allowed, or its values do not suit it."""


def _rounded(number: Decimal, places: Decimal = Decimal(0)) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-int(places)), ROUND_HALF_UP)


def _count(values: list[Any]) -> Decimal:
    """A lone number is taken as a count already made."""
    if len(values) == 1 and (not isinstance(values[0], str) or _is_an_amount(values[0])):
        return number_in(values[0])
    if len(values) == 1 and re.search(r", | and ", values[0]):
        raise CalculationError(f"{clip(values[0], 80)!r} is a phrase, whose items cannot be counted")
    return Decimal(len(values))


FUNCTIONS: dict[str, Callable[[list[Any]], Any]] = {
    "count": _count,
    "sum": lambda values: sum(map(number_in, values)),
    "min": lambda values: min(map(number_in, values)),
    "max": lambda values: max(map(number_in, values)),
    "abs": lambda values: abs(number_in(_single(values))),
    "round": lambda values: _rounded(*map(number_in, values[:2])),
}


def check_expression(expression: str, names: Collection[str]) -> ast.expr:
    if len(expression) > LONGEST_EXPRESSION:
        raise CalculationError(f"it is longer than {LONGEST_EXPRESSION} characters")
    try:
        tree = ast.parse(_THOUSANDS.sub("", without_braces(expression)).strip(), mode="eval").body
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


def calculate(expression: str, outputs: Mapping[str, list[Any]]) -> Any:
    """A truth value, a number or, if the expression is only a name, that output's value."""
    try:
        result = _single(_values(check_expression(expression, outputs), outputs))
        if not isinstance(result, Decimal):
            return result
        return int(result) if result == result.to_integral_value() else float(result)
    except (DecimalException, OverflowError):
        raise CalculationError("it divides by zero, or its result is too large") from None


def number_in(value: Any) -> Decimal:
    if not isinstance(value, str):
        return Decimal(str(int(value) if isinstance(value, bool) else value))
    if (number := figure_in(value)) is None or _DENIAL.search(value):
        raise CalculationError(f"{clip(value, 80)!r} does not hold exactly one number")
    return number


def _single(values: list[Any]) -> Any:
    if len(values) != 1:
        raise CalculationError(f"an output has {len(values)} values where one is needed; use sum, count, min or max")
    return values[0]


def _values(node: Any, outputs: Mapping[str, list[Any]]) -> list[Any]:
    def one(inner: ast.expr) -> Any:
        return _single(_values(inner, outputs))

    if isinstance(node, ast.Name):
        return outputs[node.id]
    if isinstance(node, ast.Constant):
        return [node.value]
    if isinstance(node, ast.BinOp):
        return [_ARITHMETIC[type(node.op)](number_in(one(node.left)), number_in(one(node.right)))]
    if isinstance(node, ast.UnaryOp):
        return [not _truth(one(node.operand)) if isinstance(node.op, ast.Not) else -number_in(one(node.operand))]
    if isinstance(node, ast.BoolOp):
        return [(all if isinstance(node.op, ast.And) else any)(_truth(one(each)) for each in node.values)]
    if isinstance(node, ast.Compare):
        sides = [_values(each, outputs) for each in (node.left, *node.comparators)]
        return [all(map(_compare, node.ops, sides, sides[1:]))]
    return [FUNCTIONS[node.func.id]([value for argument in node.args for value in _values(argument, outputs)])]


def _truth(value: Any) -> bool:
    if isinstance(value, str) and fold(value) not in ("yes", "no", "true", "false"):
        raise CalculationError(f"{clip(value, 80)!r} is neither yes nor no")
    return fold(value) in ("yes", "true") if isinstance(value, str) else bool(value)


def _compare(how: ast.cmpop, left: list[Any], right: list[Any]) -> bool:
    if type(how) in _ORDER:
        pair = [_single(left), _single(right)]
        dates = list(map(_date, pair))
        return bool(_ORDER[type(how)](*(dates if all(dates) else map(number_in, pair))))
    holds = all(any(_same(one, other) for other in right) for one in left)
    if isinstance(how, ast.Eq | ast.NotEq):
        holds = holds and all(any(_same(one, other) for other in left) for one in right)
    return holds == isinstance(how, ast.Eq | ast.In)


def _same(one: Any, other: Any) -> bool:
    """A sentence equals the name or the amount that it states."""
    if _date(one) and _date(other):
        return _date(one) == _date(other)
    if isinstance(one, str) and isinstance(other, str):
        short, long = sorted((fold(one), fold(other)), key=len)
        if short == long or (
            _is_a_sentence(one) != _is_a_sentence(other) and f" {short} " in f" {long} " and not _is_an_amount(short)
        ):
            return True
        if not (_is_an_amount(one) and _is_an_amount(other)):
            return False
    return round(number_in(one), DECIMALS_COMPARED) == round(number_in(other), DECIMALS_COMPARED)


def _is_a_sentence(text: str) -> bool:
    return text.rstrip().endswith(".") and len(words(text)) > 2


def _is_an_amount(text: str) -> bool:
    """As in "500 euros", but not "12 Main Street", "3 March" or "2021-03"."""
    rest = FIGURE.sub("", text).strip()
    is_plain = _is_a_sentence(text) or (rest == rest.lower() and len(words(rest)) <= 2) or rest.isupper()
    return figure_in(text) is not None and is_plain and not re.search(r"\d[-/:]\d", text)


def _date(value: Any) -> str | None:
    """A month counts as its first day."""
    if not isinstance(value, str):
        return None
    text = re.sub(r"^(\d{4}-\d\d)$", r"\1-01", re.sub(r"^(?=[A-Za-z]+ \d{4}$)", "1 ", value.strip(" .")))
    dates = set(read_date(text).values())
    return dates.pop() if len(dates) == 1 else None
