"""Signs that a query which ran gave a misleading result. They come from the data, never from a question's words."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlglot import exp

from sourcewise.sources.sql.guard import QueryError, Result
from sourcewise.sources.sql.parsing import parse, table_of, tables_in_scope
from sourcewise.sources.sql.repair.literals import misspelt_values
from sourcewise.sources.sql.tabular import Tabular


def warnings_about(source: Tabular, sql: str, result: Result) -> Iterator[str]:
    tree = parse(source, sql)
    if tree is None:
        return
    if not tree.find(exp.Table):
        yield "The query reads no table."
    for total in tree.find_all(exp.Sum, exp.Avg) if source.kind == "table" else ():
        table = table_of(source, total.this) if isinstance(total.this, exp.Column) else None
        if table and (column := table.column(total.this.name)) and column.type == "text":
            yield f"The query calculates with {column.name!r}, which holds text and not plain numbers."
        elif total.this.is_number and any(each.column(total.this.name) for _, each in tables_in_scope(source, total)):
            yield f"The query adds up the number {total.this.name}, and not the column of that name."
    yield from (said for said, is_padding in _near_misses(source, tree, result) if not is_padding)
    if _found_nothing(result) and _is_emptied_by_a_null(source, tree):
        yield "The query found nothing because its NOT IN list holds a NULL. Without that NULL, it finds rows."


def notes_about(source: Tabular, sql: str, result: Result) -> list[str]:
    """What may explain an empty result, but is too common in real data to warn of: values stored with padding."""
    tree = parse(source, sql)
    return [said for said, is_padding in _near_misses(source, tree, result) if is_padding] if tree else []


def is_tied(source: Tabular, sql: str, count: int) -> bool:
    """Whether a tie decides which rows a limit keeps, or the order of a sorted list."""
    tree: Any = parse(source, sql)
    if not (tree and tree.args.get("order")):
        return False
    ranked = tree.select(tree.args["order"].expressions[0].this.copy(), append=False).limit(count + 1)
    keys = [key for (key,) in source.guard.run(ranked.sql(source.guard.dialect)).rows]
    is_mixed = len({isinstance(key, str) for key in keys if key is not None}) > 1  # SQLite ranks "n/a" above any number
    is_open = (len(keys) <= count or keys[-1] == keys[-2]) if tree.args.get("limit") else len(set(keys)) < count
    return is_open or is_mixed or None in keys[:count]


def _near_misses(source: Tabular, tree: exp.Query, result: Result) -> Iterator[tuple[str, bool]]:
    for written, stored in misspelt_values(source, tree) if _found_nothing(result) else ():
        said = f"The query found nothing for {written.name!r}, which is stored as {stored.sql()}."
        yield said, written.name.strip() == stored.name.strip()


def _is_emptied_by_a_null(source: Tabular, tree: exp.Query) -> bool:
    without = tree.copy()
    for negation in list(without.find_all(exp.Not)):
        subquery = negation.this.args.get("query") if isinstance(negation.this, exp.In) else None
        if subquery and isinstance(listed := subquery.this, exp.Select):
            listed.where(listed.selects[0].unalias().is_(exp.null()).not_(), copy=False)
    with suppress(QueryError):
        return without != tree and not _found_nothing(source.guard.run(without.sql(source.guard.dialect)))
    return False


def _found_nothing(result: Result) -> bool:
    return result.is_empty or result.rows == [(0,)]
