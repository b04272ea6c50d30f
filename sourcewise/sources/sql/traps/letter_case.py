"""Joins of a database's text with a sheet's. A sheet ignores case, but SQLite goes by the column that comes first."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from sqlglot import exp

from sourcewise.sources.sql.guard import Guard, QueryError
from sourcewise.sources.sql.parsing import identifier
from sourcewise.sources.sql.schema import Table, quoted
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.tables.lineage import Origin, inline_ctes, origins, origins_in


def join_sheets_in_any_case(source: Tabular, query: exp.Query) -> bool:
    """Let 'North' in the database meet 'north' in a sheet, unless the database tells its values apart by case."""
    has_both = len({source.is_sheet(table) for table in source.tables}) > 1
    # A copy goes first, so that a query which needs no change keeps its common table expressions.
    return has_both and _ignore_case(source, query.copy()) and _ignore_case(source, query)


def _ignore_case(source: Tabular, query: exp.Query) -> bool:
    inline_ctes(query)
    changed = False
    for left, right in list(_compared_columns(query)):
        if _should_ignore_case(source, origins(source, left), origins(source, right)):
            left.replace(_in_any_case(left.copy()))
            changed = True
    for join in list(query.find_all(exp.Join)):
        select = join.parent_select or exp.Select()
        for name in join.args.get("using") or ():
            first = list(origins_in(source, select, "", name.name))[:1]
            joined = list(origins_in(source, select, join.this.alias_or_name, name.name))
            if _should_ignore_case(source, first, joined):
                _ignore_case_in_table(source, first[0])
                changed = True
    return changed


def _compared_columns(query: exp.Query) -> Iterator[tuple[exp.Column, exp.Column]]:
    """Yield the two columns of each `a = b`, `a <> b` and `a IN (SELECT b …)`."""
    for test in query.find_all(exp.EQ, exp.NEQ, exp.In):
        other = test.args.get("expression")
        listed = test.args.get("query")
        if listed and len(listed.selects) == 1:
            other = listed.selects[0].unalias()
        if isinstance(test.this, exp.Column) and isinstance(other, exp.Column):
            yield test.this, other


def _should_ignore_case(source: Tabular, left: Sequence[Origin], right: Sequence[Origin]) -> bool:
    if len(left) != 1 or len(right) != 1:
        return False
    stored = left[0]
    in_file = right[0]
    if source.is_sheet(stored.table) or not source.is_sheet(in_file.table):
        return False
    are_texts = _is_text(stored) and _is_text(in_file)
    return are_texts and not _case_may_matter(source.guard, source.revision, stored.table, stored.column)


def _is_text(origin: Origin) -> bool:
    column = origin.table.column(origin.column)
    return column is not None and column.type == "text"


@lru_cache(maxsize=1024)
def _case_may_matter(guard: Guard, revision: str, table: Table, column: str) -> bool:
    """Tell whether two of a column's values may differ only in case. `revision` is only part of the cache's key."""
    name = quoted(column)
    test = f"count(DISTINCT {name}) > count(DISTINCT {name} COLLATE NOCASE)"
    try:
        return bool(guard.fetch(f"SELECT {test} FROM {table.in_sql()}").rows[0][0])
    except QueryError:
        return True


def _in_any_case(column: exp.Expr) -> exp.Collate:
    return exp.Collate(this=column, expression=exp.var("NOCASE"))


def _ignore_case_in_table(source: Tabular, origin: Origin) -> None:
    """Give the column its collation in a subquery that stands for its table, since USING takes none."""
    outputs: list[exp.Expr] = []
    for name in origin.table.column_names:
        output: exp.Expr = exp.Column(this=identifier(source, name))
        if name == origin.column:
            output = _in_any_case(output).as_(identifier(source, name))
        outputs.append(output)
    rows = exp.select(*outputs).from_(exp.Table(this=identifier(source, origin.table.name)))
    origin.reference.replace(rows.subquery(identifier(source, origin.reference.alias_or_name)))
