"""Joining a query's tables along their foreign keys."""

from collections.abc import Collection
from itertools import product

from sqlglot import exp

from sourcewise.core.text import stems
from sourcewise.sources.sql.parsing import columns_of, identifier, relations_of, table_of
from sourcewise.sources.sql.schema import Join, Table, join_path, with_implied_keys
from sourcewise.sources.sql.tabular import Tabular

Columns = set[tuple[str, str]]
"""Columns, each as its table's name and its own in lower case."""


def join_along_keys(
    source: Tabular, select: exp.Select, aliases: dict[str, Table], question: str, added: Collection[str]
) -> None:
    """Join the tables `added` to a sound FROM clause; write an unsound one anew. `aliases` follows the changes."""
    relations = relations_of(select)
    joins = select.args.get("joins") or []
    are_tables_known = all(relation.alias_or_name in aliases for relation in relations)
    is_sound = are_tables_known and all(_is_sound(source, join) for join in joins)
    if is_sound:
        wanted = list(added)
        present = {alias: table.name for alias, table in aliases.items() if alias not in added}
    elif any(_says_more_than_a_key(join, relations) for join in joins):
        return
    else:
        wanted = _needed(select, aliases, question)
        present = {}
    if not present:
        present[wanted[0]] = aliases[wanted[0]].name
    first_alias = next(iter(present))

    tables = _with_named_keys_first(source, stems(f"{question} {select.sql()}"))
    new_joins = []
    for alias in wanted:
        path = join_path(tables, present.values(), aliases[alias].name)
        if path is None:
            return
        for join in path:
            near = next(name for name, table in present.items() if table == join.table)
            far = next((name for name in wanted if aliases[name].name == join.other), join.other)
            present[far] = join.other
            new_joins.append(exp.Join(this=_relation(source, join.other, far), on=_condition(source, join, near, far)))

    if is_sound:
        select.set("joins", [*joins, *new_joins])
    else:
        select.set("from_", exp.From(this=_relation(source, present[first_alias], first_alias)))
        _merge_repeated_tables(source, select, aliases, present)
        select.set("joins", new_joins)
    aliases.clear()
    for alias, name in present.items():
        table = source.table(name)
        if table:
            aliases[alias] = table


def _with_named_keys_first(source: Tabular, hints: set[str]) -> list[Table]:
    """Return the source's tables. Where two keys join the same ones, that which the `hints` name comes first."""
    tables = []
    for table in with_implied_keys(source.tables):
        keys = sorted(table.keys, key=lambda key: len(hints & stems(" ".join(key.columns))), reverse=True)
        tables.append(table.model_copy(update={"keys": keys}))
    return tables


def _is_sound(source: Tabular, join: exp.Join) -> bool:
    """Tell whether the join's columns exist and, if its tables have keys, are the two ends of one."""
    condition = join.args.get("on")
    if condition is None or not condition.find(exp.Column):
        return bool(join.args.get("using") or join.method)
    if not all(table_of(source, column) for column in condition.find_all(exp.Column)):
        return False
    if _says_more_than_a_key(join, relations_of(join.parent_select) if join.parent_select else []):
        return True
    keys = []
    for table in with_implied_keys(source.tables):
        for key in table.keys:
            keys.append({(key.table, key.columns[0].lower()), (key.other, key.other_columns[0].lower())})
    if not keys:
        return True
    return any(_follows_a_key(_columns_tested(source, test), keys) for test in condition.find_all(exp.EQ))


def _columns_tested(source: Tabular, test: exp.EQ) -> Columns:
    tested = set()
    for column in test.find_all(exp.Column):
        table = table_of(source, column)
        if table:
            tested.add((table.name, column.name.lower()))
    return tested


def _follows_a_key(tested: Columns, keys: list[Columns]) -> bool:
    """Tell whether two columns are the ends of a key, or both refer to one: they need not join what they refer to."""
    if len(tested) != 2:
        return False
    return any(first & second and tested <= first | second for first, second in product(keys, repeat=2))


def _says_more_than_a_key(join: exp.Join, relations: list[exp.Expr]) -> bool:
    """Recognise an outer join, a filter or a table joined to itself, whose meaning would change if written anew."""
    names = [relation.name.lower() for relation in relations]
    is_repeated = names.count(join.this.name.lower()) > 1
    return bool(join.side or is_repeated or join.find(exp.Literal))


def _needed(select: exp.Select, aliases: dict[str, Table], question: str) -> list[str]:
    """Return the tables that supply a column, or whose rows are counted. Weak models join many more."""
    used = set()
    for column in columns_of(select):
        if is_in_a_join(column):
            continue
        for alias, table in aliases.items():
            if column.table.lower() in ("", alias.lower()) and (column.is_star or table.column(column.name)):
                used.add(alias)
                break
    if select.find(exp.Star, exp.Count):
        asked = stems(question)
        used.update(alias for alias, table in aliases.items() if stems(table.name) & asked)
    return [alias for alias in aliases if alias in used] or list(aliases)[:1]


def is_in_a_join(column: exp.Column) -> bool:
    """Tell whether a column stands in the condition of one of its SELECT's joins."""
    return isinstance(column.find_ancestor(exp.Join, exp.Select), exp.Join)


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
