"""Dates that a query treats as numbers or months, which SQLite and MySQL allow, and answer wrongly."""

import re

import sqlglot
from sqlglot import exp

from sourcewise.sources.sql.parsing import stored_column
from sourcewise.sources.sql.profiles import profiles_of
from sourcewise.sources.sql.samples import ISO_DAY
from sourcewise.sources.sql.schema import quoted
from sourcewise.sources.sql.tabular import Tabular

_NUMERIC_PARTS = ("%Y", "%m", "%d", "%H", "%M", "%S", "%w", "%W", "%j", "%s")
_DAYS_BETWEEN = {
    "sqlite": "(julianday(:later) - julianday(:earlier))",
    "mysql": "(TIMESTAMPDIFF(SECOND, :earlier, :later) / 86400)",
}
_A_YEAR_OR_MONTH = re.compile(r"[12]\d{3}(-[01]\d)?")
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between)


def compare_date_parts_as_numbers(source: Tabular, query: exp.Query) -> bool:
    """Make `strftime('%Y', day) = 2024` and `strftime('%m', day) = '2'` compare numbers. As written, no row passes."""
    if source.guard.dialect != "sqlite":
        return False
    changed = False
    for part in list(query.find_all(exp.TimeToStr)):
        test = part.parent
        if part.text("format") not in _NUMERIC_PARTS or not isinstance(test, _COMPARISONS):
            continue
        if any(each.is_number or _is_unpadded(each, part.text("format")) for each in test.iter_expressions()):
            part.replace(exp.cast(part, "INTEGER"))
            changed = True
    return changed


def _is_unpadded(value: exp.Expr, part: str) -> bool:
    return value.is_string and value.name.isdigit() and len(value.name) == 1 and part != "%w"


def match_days_to_their_period(source: Tabular, query: exp.Query) -> bool:
    """Make `day = '2024-02'` and `day = 2024` find the days of that month or year. As written, no row passes."""
    if source.guard.dialect != "sqlite":
        return False
    changed = False
    for test in list(query.find_all(exp.EQ)):
        day, period = test.left, test.right
        is_a_period = isinstance(period, exp.Literal) and _A_YEAR_OR_MONTH.fullmatch(period.name)
        if is_a_period and _is_a_date(source, day) and not _is_stored(source, day, period):
            test.replace(exp.Like(this=day, expression=exp.Literal.string(f"{period.name}-%")))
            changed = True
    return changed


def _is_stored(source: Tabular, node: exp.Expr, value: exp.Expr) -> bool:
    """Tell whether this is a column with that very value, as where only the year of some dates is known."""
    stored = stored_column(source, node)
    if stored is None:
        return False
    table, column = stored
    query = f"SELECT 1 FROM {quoted(table.name)} WHERE {quoted(column.name)} = {value.sql()} LIMIT 1"
    return bool(source.guard.run(query).rows)


def subtract_dates_in_days(source: Tabular, query: exp.Query) -> bool:
    """Make `shipped - ordered` give days, as on PostgreSQL. SQLite subtracts the years, and MySQL all the digits.

    The years of `CURRENT_DATE - born` may be just what is meant, so both sides must be stored or spelled dates.
    """
    dialect = source.guard.dialect
    if dialect not in _DAYS_BETWEEN:
        return False
    differences = [
        each for each in query.find_all(exp.Sub) if all(_is_a_date(source, x) for x in (each.left, each.right))
    ]
    for difference in differences:
        days = sqlglot.parse_one(_DAYS_BETWEEN[dialect], dialect)
        difference.replace(exp.replace_placeholders(days, later=difference.this, earlier=difference.expression))
    return bool(differences)


def add_days_to_dates(source: Tabular, query: exp.Query) -> bool:
    """Make `day > CURRENT_DATE - 30` go back 30 days, as on a server. SQLite subtracts 30 from the year."""
    if source.guard.dialect != "sqlite":
        return False
    changed = False
    for shift in list(query.find_all(exp.Add, exp.Sub)):
        test = shift.parent
        if not (isinstance(test, _COMPARISONS) and shift.expression.is_int):
            continue
        starts_at_a_date = isinstance(shift.this, exp.CurrentDate | exp.Date) or _is_a_date(source, shift.this)
        if starts_at_a_date and any(_is_a_date(source, each) for each in test.iter_expressions()):
            days = shift.expression.to_py() * (1 if isinstance(shift, exp.Add) else -1)
            shift.replace(exp.Anonymous(this="date", expressions=[shift.this, exp.Literal.string(f"{days:+} days")]))
            changed = True
    return changed


def _is_a_date(source: Tabular, node: exp.Expr) -> bool:
    """Tell whether this is an ISO date, a column of them, or the day, the first or the last of one."""
    node = node.unnest()
    if isinstance(node, exp.Min | exp.Max | exp.Date | exp.TsOrDsToDate):
        return _is_a_date(source, node.this)
    if node.is_string:
        return bool(ISO_DAY.match(node.name))
    stored = stored_column(source, node)
    if stored is None:
        return False
    table, column = stored
    profile = profiles_of(source, table, searches=False).get(column.name)
    return bool(profile and profile.is_a_date)
