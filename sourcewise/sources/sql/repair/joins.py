"""Joining a query's tables along their foreign keys."""

from collections.abc import Collection

from sqlglot import exp

from sourcewise.core.text import stems
from sourcewise.sources.sql.parsing import columns_of, identifier, relations_of, table_of
from sourcewise.sources.sql.schema import Join, Table, join_path, with_implied_keys
from sourcewise.sources.sql.tabular import Tabular


def join_along_keys(
    source: Tabular, select: exp.Select, aliases: dict[str, Table], question: str, added: Collection[str]
) -> None:
    """Join the tables `added` to a sound FROM clause; write an unsound one anew. `aliases` follows the changes."""
    relations = relations_of(select)
    joins = select.args.get("joins") or []
    is_sound = all(each.alias_or_name in aliases for each in relations) and all(
        _is_sound(source, each) for each in joins
    )
    if not is_sound and any(_says_more_than_a_key(join, relations) for join in joins):
        return
    # Where two keys join the same tables, prefer the one that the query or the question names.
    hints = stems(f"{question} {select.sql()}")
    tables = [
        table.model_copy(
            update={"keys": sorted(table.keys, key=lambda key: -len(hints & stems(" ".join(key.columns))))}
        )
        for table in with_implied_keys(source.tables)
    ]
    wanted = list(added) if is_sound else _needed(select, aliases, question)
    present = {alias: table.name for alias, table in aliases.items() if is_sound and alias not in added}
    present = present or {wanted[0]: aliases[wanted[0]].name}
    root, new_joins = next(iter(present)), []
    for alias in wanted:
        path = join_path(tables, present.values(), aliases[alias].name)
        if path is None:
            return
        for join in path:
            near = next(name for name, table in present.items() if table == join.table)
            far = next((name for name in wanted if aliases[name].name == join.other), join.other)
            present[far] = join.other
            new_joins.append(exp.Join(this=_relation(source, join.other, far), on=_condition(source, join, near, far)))
    if not is_sound:
        select.set("from_", exp.From(this=_relation(source, present[root], root)))
        _merge_repeated_tables(source, select, aliases, present)
    select.set("joins", [*joins, *new_joins] if is_sound else new_joins)
    aliases.clear()
    aliases.update({alias: table for alias, name in present.items() if (table := source.table(name))})


def _is_sound(source: Tabular, join: exp.Join) -> bool:
    """Whether the join's columns exist and, if its tables have keys, are the two ends of one."""
    condition = join.args.get("on")
    if condition is None or not condition.find(exp.Column):
        return bool(join.args.get("using") or join.method)
    if not all(table_of(source, column) for column in condition.find_all(exp.Column)):
        return False
    if _says_more_than_a_key(join, relations_of(join.parent_select) if join.parent_select else []):
        return True
    pairs = [
        {
            (table.name, column.name.lower())
            for column in test.find_all(exp.Column)
            if (table := table_of(source, column))
        }
        for test in condition.find_all(exp.EQ)
    ]
    keys = [
        {(key.table, key.columns[0].lower()), (key.other, key.other_columns[0].lower())}
        for table in with_implied_keys(source.tables)
        for key in table.keys
    ]
    # Two columns that refer to the same key may be joined directly, without the table that they refer to.
    return not keys or any(
        len(pair) == 2 and any(a & b and pair <= a | b for a in keys for b in keys) for pair in pairs
    )


def _says_more_than_a_key(join: exp.Join, relations: list[exp.Expr]) -> bool:
    """An outer join, a filter or a table joined to itself would change its meaning if it were written anew."""
    is_repeated = sum(each.name.lower() == join.this.name.lower() for each in relations) > 1
    return bool(join.side or is_repeated or join.find(exp.Literal))


def _needed(select: exp.Select, aliases: dict[str, Table], question: str) -> list[str]:
    """The tables that supply a column, or whose rows are counted. Weak models join many more."""
    columns = [
        each for each in columns_of(select) if not isinstance(each.find_ancestor(exp.Join, exp.Select), exp.Join)
    ]
    used = set()
    for column in columns:
        holders = (alias for alias, table in aliases.items() if table.column(column.name) or column.is_star)
        used.add(next((alias for alias in holders if column.table.lower() in ("", alias.lower())), None))
    counts_rows, asked = select.find(exp.Star, exp.Count), stems(question)
    needed = [alias for alias, table in aliases.items() if alias in used or (counts_rows and stems(table.name) & asked)]
    return needed or list(aliases)[:1]


def _merge_repeated_tables(source: Tabular, select: exp.Select, old: dict[str, Table], new: dict[str, str]) -> None:
    by_table = {name: alias for alias, name in new.items()}
    renamed = {alias.lower(): by_table[table.name] for alias, table in old.items() if table.name in by_table}
    for column in columns_of(select):
        if column.table.lower() in renamed:
            column.set("table", identifier(source, renamed[column.table.lower()]))


def _relation(source: Tabular, name: str, alias: str) -> exp.Table:
    table = source.table(name)
    schema = identifier(source, table.schema_name) if table and table.schema_name else None
    named = exp.TableAlias(this=identifier(source, alias)) if alias != name else None
    return exp.Table(this=identifier(source, name), db=schema, alias=named)


def _condition(source: Tabular, join: Join, near: str, far: str) -> exp.Expr:
    def column(alias: str, name: str) -> exp.Column:
        return exp.Column(this=identifier(source, name), table=identifier(source, alias))

    pairs = zip(join.columns, join.other_columns, strict=True)
    return exp.and_(*(column(near, mine).eq(column(far, theirs)) for mine, theirs in pairs))
