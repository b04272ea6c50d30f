"""Dividing whole numbers, which SQLite and PostgreSQL do by dropping the fraction."""

from sqlglot import exp

from sourcewise.sources.sql.parsing import selected_by
from sourcewise.sources.sql.tabular import Tabular

_DIALECTS = ("sqlite", "postgres")
_DATE_PARTS = (exp.TimeToStr, exp.Extract)
_ARITHMETIC = (exp.Paren, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg)
_TAKES_WHOLE_NUMBERS = (exp.Limit, exp.Offset, exp.Substring, exp.Mod, exp.WindowSpec, exp.Left, exp.Right)


def divide_exactly(source: Tabular, query: exp.Query) -> bool:
    """Make each division keep its fraction, except where the query shows that it wants a whole number."""
    if source.guard.dialect not in _DIALECTS:
        return False
    divisions = [each for each in query.find_all(exp.Div) if not _has_a_fraction(each) and not _wants_floor(each)]
    for division in divisions:
        division.set("this", exp.Mul(this=division.this, expression=exp.Literal.number("1.0")))
    return bool(divisions)


def _has_a_fraction(node: exp.Expr) -> bool:
    """Tell whether an expression is plainly no whole number already."""
    if isinstance(node, exp.Literal):
        return node.is_number and not node.is_int
    if isinstance(node, exp.Cast):
        return node.is_type(exp.DType.FLOAT, exp.DType.DOUBLE)
    if isinstance(node, _ARITHMETIC):
        return any(map(_has_a_fraction, node.iter_expressions()))
    return isinstance(node, exp.Avg)


def _wants_floor(division: exp.Div) -> bool:
    """Recognise the idioms that rely on a dropped fraction: decades, quarters, bins, medians, hours and minutes."""
    user = _user_of(division)
    if isinstance(user, exp.Cast) and user.is_type(*exp.DataType.INTEGER_TYPES):
        return True
    if isinstance(_user_of(division, _ARITHMETIC), _TAKES_WHOLE_NUMBERS):
        return True
    if _rounds_to_a_multiple(division) or _rounds_up(division) or _has_its_remainder(division):
        return True
    if not division.expression.unnest().is_int:
        return False
    if division.this.find(*_DATE_PARTS) or _numbers_from_one(division) or _is_a_group_key(division):
        return True
    if isinstance(user, exp.Between):
        return division.find(exp.Column) not in list(user.this.find_all(exp.Column))
    return isinstance(user, exp.EQ | exp.NEQ | exp.In) or _labels_a_row(division)


def _user_of(node: exp.Expr, through: tuple[type[exp.Expr], ...] = (exp.Paren,)) -> exp.Expr | None:
    """Return the nearest expression around a node that is not one of `through`."""
    user = node.parent
    while isinstance(user, through):
        user = user.parent
    return user


def _rounds_to_a_multiple(division: exp.Div) -> bool:
    """As in `year / 10 * 10` and `(age / 10 + 1) * 10`."""
    user = _user_of(division, (exp.Paren, exp.Add, exp.Sub))
    if not isinstance(user, exp.Mul):
        return False
    return division.expression.unnest() in (user.this.unnest(), user.expression.unnest())


def _rounds_up(division: exp.Div) -> bool:
    """As in `(n + 11) / 12` and `(n + size - 1) / size`."""
    dividend = division.this.unnest()
    divisor = division.expression.unnest()
    if isinstance(dividend, exp.Add) and divisor.is_int and dividend.expression.is_int:
        return int(dividend.expression.name) == int(divisor.name) - 1
    if isinstance(dividend, exp.Sub) and dividend.expression.name == "1" and isinstance(dividend.this, exp.Add):
        return bool(dividend.this.expression == divisor)
    return False


def _has_its_remainder(division: exp.Div) -> bool:
    """As in `minutes / 60, minutes % 60`."""
    dividend = division.this.unnest()
    if isinstance(dividend, exp.Mod):
        return True
    remainders = division.root().find_all(exp.Mod)
    return any(each.expression == division.expression and each.this.unnest() == dividend for each in remainders)


def _numbers_from_one(division: exp.Div) -> bool:
    """As in `(month - 1) / 3 + 1`."""
    user = _user_of(division)
    return isinstance(user, exp.Add) and "1" in (user.this.name, user.expression.name)


def _labels_a_row(division: exp.Div) -> bool:
    """As in `year / 10 || '0s'`; a total that is given its unit, as in `sum(g) / 1000 || ' kg'`, is no label."""
    return isinstance(_user_of(division), exp.DPipe) and not division.find(exp.AggFunc)


def _is_a_group_key(division: exp.Div) -> bool:
    """Tell whether rows are grouped by it, under its own text, its alias or its position."""
    select = division.parent_select
    group = select.args.get("group") if select else None
    if not (select and group):
        return False
    keys = (selected_by(select, key) for key in group.expressions)
    return any(division in list(key.find_all(exp.Div)) for key in keys)
