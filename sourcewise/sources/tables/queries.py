"""Fitting a query to imported tables, whose columns may hold stray words or sort by their parts."""

from collections.abc import Iterator

from sqlglot import exp

from sourcewise.sources.sql.parsing import parse, sort_key, table_named, to_sql
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.tables.columns.cell_formats import CellFormat
from sourcewise.sources.tables.columns.ordering import BY_PARTS
from sourcewise.sources.tables.doubts import TableNotes
from sourcewise.sources.tables.lineage import Origin, inline_ctes, origins
from sourcewise.sources.tables.totals.named import add_named_totals

_ORDERING = (exp.Min, exp.Max, exp.Ordered, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
_ARITHMETIC = (exp.Sum, exp.Avg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Abs, exp.Round)
_PASSING_A_VALUE_ON = (exp.Paren, exp.Cast, exp.Distinct, exp.Coalesce, exp.Nullif)


def for_stored_tables(source: Tabular, notes: dict[str, TableNotes], sql: str) -> str:
    """Return the query to run. One that needs no change, or cannot be parsed, is returned as it is."""
    query = _parsed(source, sql)
    if query is None:
        return sql
    for output in query.selects:
        if not isinstance(output, exp.Column | exp.Alias | exp.Star):
            output.replace(output.as_(to_sql(source, output), quoted=True))
    is_changed = False
    for column, origin, use in list(_calculations(source, query)):
        cell_format = notes[origin.table.name].formats.get(origin.column)
        fitted = cell_format and _fitted(column, cell_format, use)
        if fitted:
            column.replace(fitted)
            is_changed = True
    is_changed |= add_named_totals(source, notes, query)
    return to_sql(source, query) if is_changed else sql


def columns_read(source: Tabular, sql: str) -> dict[str, list[str]]:
    """Return the tables that a query may read, each with the columns that it may. It errs on the side of more."""
    query = parse(source, sql)
    if query is None:
        return {table.name: table.column_names for table in source.tables}
    names = {each.name.lower() for each in query.find_all(exp.Identifier)}
    has_a_star = any(not isinstance(star.parent, exp.Count) for star in query.find_all(exp.Star))
    reads_all = has_a_star or any(join.method for join in query.find_all(exp.Join))
    tables = filter(None, (table_named(source, each) for each in query.find_all(exp.Table)))
    return {table.name: [name for name in table.column_names if reads_all or name.lower() in names] for table in tables}


def columns_calculated_with(source: Tabular, sql: str) -> set[tuple[str, str]]:
    """Return the table and name of each column that a query sorts, compares by size or does arithmetic on."""
    query = _parsed(source, sql)
    return {(origin.table.name, origin.column) for _, origin, _ in _calculations(source, query)} if query else set()


def unit_of_result(source: Tabular, notes: dict[str, TableNotes], sql: str) -> str:
    """Return the unit that was written in the cells, if the query gives one of them, or their sum, mean or extreme."""
    query = _parsed(source, sql)
    if query is None or len(query.selects) != 1:
        return ""
    value = query.selects[0].unalias()
    while isinstance(value, exp.Sum | exp.Avg | exp.Min | exp.Max | exp.Round):
        value = value.this
    found = origins(source, value) if isinstance(value, exp.Column) else []
    formats = [notes[origin.table.name].formats.get(origin.column) for origin in found]
    units = {cell_format.unit if cell_format else "" for cell_format in formats}
    return units.pop() if len(units) == 1 else ""


def _parsed(source: Tabular, sql: str) -> exp.Query | None:
    """Return the query with its common table expressions in place, and its sort keys spelled out."""
    query = parse(source, sql)
    if query is None:
        return None
    inline_ctes(query)
    for ordered in list(query.find_all(exp.Ordered)):
        key = sort_key(ordered)
        if isinstance(key, exp.Column) and key is not ordered.this and origins(source, key):
            ordered.set("this", key.copy())
    return query


def _calculations(source: Tabular, query: exp.Query) -> Iterator[tuple[exp.Column, Origin, exp.Expr]]:
    for column in query.find_all(exp.Column):
        use = _use_of(column)
        is_total = isinstance(use, exp.Anonymous) and use.name.lower() == "total"
        if use and (is_total or isinstance(use, _ORDERING + _ARITHMETIC)):
            for origin in origins(source, column)[:1]:
                yield column, origin, use


def _use_of(node: exp.Expr) -> exp.Expr | None:
    """Return the expression that takes the node's value."""
    parent = node.parent
    is_a_branch = node.arg_key in ("true", "false", "default", "ifs")
    if parent and (is_a_branch or isinstance(parent, _PASSING_A_VALUE_ON)):
        return _use_of(parent)
    return parent


def _fitted(column: exp.Column, cell_format: CellFormat, use: exp.Expr) -> exp.Expr | None:
    if cell_format.sorts_by_parts and isinstance(use, _ORDERING):
        return exp.Collate(this=column.copy(), expression=exp.var(BY_PARTS))
    if not cell_format.has_words:
        return None
    if isinstance(use, exp.Ordered):
        use.set("nulls_first", False)
    name = column.sql("sqlite")
    if cell_format.type == "date":
        value = f"CASE WHEN {name} GLOB '[0-9][0-9][0-9][0-9]-*' THEN {name} END"
    else:
        # The cast gives back the column's affinity, by which '5' compares as 5.
        value = f"CAST(CASE WHEN typeof({name}) <> 'text' THEN {name} END AS {cell_format.type})"
    return exp.maybe_parse(value, dialect="sqlite")
