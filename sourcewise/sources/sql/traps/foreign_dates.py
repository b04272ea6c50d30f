"""Translating the date functions of PostgreSQL, MySQL and SQL Server for SQLite, which lacks or misreads them."""

import re

import sqlglot
from sqlglot import exp

from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.parsing import parse, stored_column, to_sql
from sourcewise.sources.sql.profiles import profiles_of
from sourcewise.sources.sql.tabular import Tabular

_MAY_BE_FOREIGN = re.compile(
    r"date|time|extract|interval|to_char|now|(?:year|quarter|month|day|hour|minute)\s*\(", re.I
)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")

_PARTS = {
    "YEAR": "CAST(strftime('%Y', :date) AS INTEGER)",
    "QUARTER": "((CAST(strftime('%m', :date) AS INTEGER) + 2) / 3)",
    "MONTH": "CAST(strftime('%m', :date) AS INTEGER)",
    "DAY": "CAST(strftime('%d', :date) AS INTEGER)",
    "DOW": "CAST(strftime('%w', :date) AS INTEGER)",
    "DOY": "CAST(strftime('%j', :date) AS INTEGER)",
    "HOUR": "CAST(strftime('%H', :date) AS INTEGER)",
    "MINUTE": "CAST(strftime('%M', :date) AS INTEGER)",
}
_PART_FUNCTIONS: dict[type[exp.Expr], str] = {
    exp.Year: "YEAR",
    exp.Quarter: "QUARTER",
    exp.Month: "MONTH",
    exp.Day: "DAY",
    exp.DayOfMonth: "DAY",
    exp.Hour: "HOUR",
    exp.Minute: "MINUTE",
}
_STARTS = {
    "YEAR": "date(:date, 'start of year')",
    "QUARTER": "date(:date, 'start of month', '-' || ((strftime('%m', :date) - 1) % 3) || ' months')",
    "MONTH": "date(:date, 'start of month')",
    "WEEK": "date(:date, '-6 days', 'weekday 1')",
    "DAY": "date(:date)",
}
_MIDNIGHT_AS_A_DAY = "replace(datetime(:date), ' 00:00:00', '')"
"""As text, '2024-02-01 00:00:00' would sort after '2024-02-01', which is the same instant."""
_CASTS = {
    exp.DType.DATE: "date(:date)",
    exp.DType.TIME: "time(:date)",
    exp.DType.DATETIME: _MIDNIGHT_AS_A_DAY,
    exp.DType.TIMESTAMP: _MIDNIGHT_AS_A_DAY,
    exp.DType.TIMESTAMPTZ: _MIDNIGHT_AS_A_DAY,
}
_NOW = {"NOW": "datetime('now', 'localtime')", "GETDATE": "datetime('now', 'localtime')"}
_TODAY = {"CURDATE": "date('now', 'localtime')", "TODAY": "date('now', 'localtime')"}
_UNITS = {"YEAR": (12, "months"), "QUARTER": (3, "months"), "MONTH": (1, "months"), "WEEK": (7, "days")}
_UNITS |= {"DAY": (1, "days"), "HOUR": (1, "hours"), "MINUTE": (1, "minutes"), "SECOND": (1, "seconds")}
_MYSQL_FORMAT = {"%Y": "%Y", "%m": "%m", "%d": "%d", "%H": "%H", "%i": "%M", "%s": "%S", "%S": "%S"}
_POSTGRES_FORMAT = {"YYYY": "%Y", "MM": "%m", "DD": "%d", "HH24": "%H", "MI": "%M", "SS": "%S"}
_FOREIGN = (exp.Extract, exp.DateTrunc, exp.ToChar, exp.DateDiff, exp.TimestampDiff, exp.Interval, exp.DateAdd)


def translate_dates(source: Tabular, sql: str) -> str | None:
    """Return the query in SQLite's own date functions. None if it needs no translation, or has none that is sure."""
    if source.guard.dialect != "sqlite" or not _MAY_BE_FOREIGN.search(sql):
        return None
    query = parse(source, sql)
    if query is None:
        return None
    changed = False
    for node in reversed(list(query.walk())):  # inner expressions first
        translation = _translation(source, node)
        if translation is not None:
            node.replace(translation)
            changed = True
    if not changed or query.find(*_FOREIGN):
        return None
    return to_sql(source, query)


def _translation(source: Tabular, node: exp.Expr) -> exp.Expr | None:
    if isinstance(node, exp.Cast):
        return _filled(source, _CASTS.get(node.to.this), node.this)
    if isinstance(node, exp.Extract):
        return _part(source, node.name, node.expression)
    if type(node) in _PART_FUNCTIONS:
        return _filled(source, _PARTS[_PART_FUNCTIONS[type(node)]], node.this)
    if isinstance(node, exp.DateTrunc):
        return _filled(source, _STARTS.get(node.text("unit").upper()), node.this)
    if isinstance(node, exp.ToChar):
        return _filled(source, _formatting(node.text("format"), _POSTGRES_FORMAT), node.this)
    if isinstance(node, exp.Add | exp.DateAdd | exp.Sub | exp.DateSub) and isinstance(node.expression, exp.Interval):
        sign = 1 if isinstance(node, exp.Add | exp.DateAdd) else -1
        return _filled(source, _shifting(node.expression, sign), node.this)
    if isinstance(node, exp.DateDiff) and not node.args.get("unit"):
        days = [_filled(source, "julianday(date(:date))", side) for side in (node.this, node.expression)]
        return exp.cast(exp.Sub(this=days[0], expression=days[1]), "INTEGER")
    if isinstance(node, exp.Anonymous):
        return _function_translation(source, node.name.upper(), node.expressions)
    return None


def _function_translation(source: Tabular, name: str, arguments: list[exp.Expr]) -> exp.Expr | None:
    if not arguments:
        return _filled(source, (_NOW | _TODAY).get(name), exp.Null())
    if len(arguments) == 2 and name in ("DATE_PART", "DATEPART"):
        return _part(source, arguments[0].name, arguments[1])
    if len(arguments) == 2 and name == "DATE_FORMAT":
        return _filled(source, _formatting(arguments[1].name, _MYSQL_FORMAT), arguments[0])
    return None


def _part(source: Tabular, name: str, value: exp.Expr) -> exp.Expr | None:
    """Return a part of a date, or the whole days from one date to another."""
    span = value.unnest()
    if not isinstance(span, exp.Sub):
        return _filled(source, _PARTS.get(name.upper()), value)
    if name.upper() != "DAY" or span.expression.is_number:
        return None
    days = [_filled(source, "julianday(:date)", side) for side in (span.this, span.expression)]
    return exp.cast(exp.Sub(this=days[0], expression=days[1]), "INTEGER")


def _formatting(written: str, codes: dict[str, str]) -> str | None:
    """Return the template for a format, unless it has a code that SQLite lacks."""
    parts = re.findall(r"%?\w+|.", written)
    if not parts or not all(part in codes or part in "-/:. " for part in parts):
        return None
    return f"strftime('{''.join(codes.get(part, part) for part in parts)}', :date)"


def _shifting(interval: exp.Interval, sign: int) -> str | None:
    """Return the template that moves a date by an interval of a whole number of units."""
    unit = _UNITS.get(interval.text("unit").upper().removesuffix("S"))
    amount = interval.this.sql().strip("'")
    if unit is None or not re.fullmatch(r"-?\d+", amount):
        return None
    size, name = unit
    count = sign * size * int(amount)
    moved = f"datetime(:date, '{count:+} {name}')"
    if name == "months":  # SQLite runs on into the next month, where a server stops at the month's last day
        last_day = f"date(:date, 'start of month', '{count + 1:+} months', '-1 day') || ' ' || time(:date)"
        moved = f"min({moved}, {last_day})"
    return f"replace({moved}, ' 00:00:00', '')"


def _filled(source: Tabular, template: str | None, date: exp.Expr) -> exp.Expr | None:
    if template is None:
        return None
    _check_is_iso(source, date)
    (parsed,) = sqlglot.parse_one(f"SELECT {template}", "sqlite").expressions
    return exp.replace_placeholders(parsed, date=date.copy())


def _check_is_iso(source: Tabular, date: exp.Expr) -> None:
    """Refuse a value that SQLite's functions would take for NULL or for another day, so that the model hears why."""
    example = None
    if isinstance(date, exp.Literal):
        example = date.name
    stored = stored_column(source, date)
    if stored:
        table, column = stored
        profile = profiles_of(source, table, searches=False).get(column.name)
        example = profile.values[0] if profile else None
    if example is not None and example != "now" and not _ISO_TIME.match(str(example)):
        raise QueryError(f"The query takes {date.name} for a date, but SQLite reads only dates like '2024-01-31'.")
