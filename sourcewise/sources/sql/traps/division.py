"""Dividing whole numbers, which SQLite and PostgreSQL do by dropping the fraction."""

import re

from sqlglot import exp

from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.parsing import selected_by, stored_column
from sourcewise.sources.sql.schema import quoted
from sourcewise.sources.sql.tabular import Tabular

ROWS_SAMPLED = 100

_DIALECTS = ("sqlite", "postgres")
_SECONDS_SINCE_1970 = ("%s", "EPOCH")
_YEAR_IN_YYYYMMDD = "10000"
_DATE_AS_A_NUMBER = re.compile(r"(1[89]|2[01])\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_ARITHMETIC = (exp.Paren, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg)
_TAKES_WHOLE_NUMBERS = (exp.Limit, exp.Offset, exp.Substring, exp.Mod, exp.WindowSpec, exp.Left, exp.Right)


def divide_exactly(source: Tabular, query: exp.Query) -> bool:
    """Make each division keep its fraction, except where the query shows that it wants a whole number."""
    if source.guard.dialect not in _DIALECTS:
        return False
    whole = [each for each in query.find_all(exp.Div) if not _has_a_fraction(each)]
    multiples = [each for each in whole if _rounds_to_a_multiple(each)]  # as in `m / 60, m - m / 60 * 60`
    divisions = [each for each in whole if each not in multiples and not _wants_floor(each)]
    divisions = [each for each in divisions if not _counts_whole_years(source, each)]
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
    if _rounds_up(division) or _has_its_remainder(division):
        return True
    if not division.expression.unnest().is_int:
        return False
    if _is_a_date_part(division.this) or _numbers_from_one(division) or _is_a_group_key(division):
        return True
    if _lists_distinct_bins(division):
        return True
    if isinstance(user, exp.Between):
        return division.find(exp.Column) not in list(user.this.find_all(exp.Column))
    return isinstance(user, exp.EQ | exp.NEQ | exp.In) or _labels_a_row(division)


def _counts_whole_years(source: Tabular, division: exp.Div) -> bool:
    """Recognise a year or an age from dates that are stored as numbers, as in `(20240315 - born) / 10000`."""
    return division.expression.unnest().name == _YEAR_IN_YYYYMMDD and _is_a_date_as_a_number(source, division.this)


def _is_a_date_as_a_number(source: Tabular, node: exp.Expr) -> bool:
    """Tell whether this is a date in the form YYYYMMDD, or the difference of two."""
    if isinstance(node, exp.Paren | exp.Cast | exp.Min | exp.Max):
        return _is_a_date_as_a_number(source, node.this)
    if isinstance(node, exp.Sub):
        return any(_is_a_date_as_a_number(source, side) for side in (node.this, node.expression))
    if isinstance(node, exp.Literal):
        return bool(_DATE_AS_A_NUMBER.fullmatch(node.name))
    return isinstance(node, exp.Column) and _holds_dates_as_numbers(source, node)


def _holds_dates_as_numbers(source: Tabular, reference: exp.Column) -> bool:
    stored = stored_column(source, reference)
    if stored is None:
        return False
    table, column = stored
    name = quoted(column.name, source.guard.dialect)
    sample = f"SELECT {name} FROM {table.in_sql(source.guard.dialect)} WHERE {name} IS NOT NULL LIMIT {ROWS_SAMPLED}"
    try:
        rows = source.guard.fetch(sample).rows
    except QueryError:
        return False
    return bool(rows) and all(_DATE_AS_A_NUMBER.fullmatch(str(cell)) for (cell,) in rows)


def _is_a_date_part(node: exp.Expr) -> bool:
    """Tell whether this is worked out from a year, a month or the like; a total that only tests one is not."""
    if isinstance(node, exp.TimeToStr):
        return node.text("format") not in _SECONDS_SINCE_1970
    if isinstance(node, exp.Extract):
        return node.name.upper() not in _SECONDS_SINCE_1970
    if isinstance(node, (*_ARITHMETIC, exp.Cast, exp.Min, exp.Max)):
        return any(map(_is_a_date_part, node.iter_expressions()))
    return False


def _user_of(node: exp.Expr, through: tuple[type[exp.Expr], ...] = (exp.Paren,)) -> exp.Expr | None:
    """Return the nearest expression around a node that is not one of `through`."""
    user = node.parent
    while isinstance(user, through):
        user = user.parent
    return user


def _rounds_to_a_multiple(division: exp.Div) -> bool:
    """Recognise `year / 10 * 10` and `(age / 10 + 1) * 10`."""
    user = _user_of(division, (exp.Paren, exp.Add, exp.Sub))
    if not isinstance(user, exp.Mul):
        return False
    return division.expression.unnest() in (user.this.unnest(), user.expression.unnest())


def _rounds_up(division: exp.Div) -> bool:
    """Recognise `(n + 11) / 12` and `(n + size - 1) / size`."""
    dividend = division.this.unnest()
    divisor = division.expression.unnest()
    if isinstance(dividend, exp.Add) and divisor.is_int and dividend.expression.is_int:
        return int(dividend.expression.name) == int(divisor.name) - 1
    if isinstance(dividend, exp.Sub) and dividend.expression.name == "1" and isinstance(dividend.this, exp.Add):
        return bool(dividend.this.expression == divisor)
    return False


def _has_its_remainder(division: exp.Div) -> bool:
    """Recognise `minutes / 60, minutes % 60`."""
    dividend = division.this.unnest()
    if isinstance(dividend, exp.Mod):
        return True
    remainders = division.root().find_all(exp.Mod)
    return any(each.expression == division.expression and each.this.unnest() == dividend for each in remainders)


def _numbers_from_one(division: exp.Div) -> bool:
    """Recognise `(month - 1) / 3 + 1` and `year / 100 + 1`, but not `price * (1 + percent / 100)`."""
    user = _user_of(division)
    if not (isinstance(user, exp.Add) and "1" in (user.this.name, user.expression.name)):
        return False
    is_a_factor = user.this.is_int or isinstance(_user_of(user), exp.Mul | exp.Div | exp.Pow | exp.Ln)
    return isinstance(division.this.unnest(), exp.Sub) or not is_a_factor


def _labels_a_row(division: exp.Div) -> bool:
    """Recognise `year / 10 || '0s'`. A total with its unit, as in `sum(g) / 1000 || ' kg'`, is no label."""
    return isinstance(_user_of(division), exp.DPipe) and not division.find(exp.AggFunc)


def _lists_distinct_bins(division: exp.Div) -> bool:
    """Recognise `SELECT DISTINCT year / 10`, which groups rows. In `DISTINCT name, g / 1000` it only converts."""
    select = _user_of(division, (*_ARITHMETIC, exp.Alias))
    if not isinstance(select, exp.Select) or not select.args.get("distinct") or division.find(exp.AggFunc):
        return False
    return len(select.selects) == 1 or division.expression.unnest().name == "10"


def _is_a_group_key(division: exp.Div) -> bool:
    """Tell whether rows are grouped by it, under its own text, its alias or its position, here or in an outer query."""
    user = _user_of(division, _ARITHMETIC)
    if isinstance(user, exp.Distinct):
        return isinstance(user.parent, exp.Count)
    alias = user.alias.lower() if isinstance(user, exp.Alias) and not division.find(exp.AggFunc) else None
    for group in division.root().find_all(exp.Group):
        for written in group.expressions:
            key = selected_by(group.parent or group, written)
            if division in list(key.find_all(exp.Div)):
                return True
            if any(column.name.lower() == alias for column in key.find_all(exp.Column)):
                return True
    return False
