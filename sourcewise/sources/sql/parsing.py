"""Getting a query out of a model's reply, and the names out of a query."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import TypeVar

import sqlglot
from sqlglot import exp

from sourcewise.sources.sql.schema import Column, Table, in_sql
from sourcewise.sources.sql.tabular import Tabular

QueryType = TypeVar("QueryType", bound=exp.Query)

logging.getLogger("sqlglot").setLevel(logging.ERROR)
_FENCED = re.compile(r"```(?:[a-z]*\n|sql)?(.*?)(?:```|\Z)", re.DOTALL | re.IGNORECASE)
_WITH = r"WITH\s+(?:RECURSIVE\s+)?(?:\"[^\"]+\"|\S+)\s*(?:\([^)]*\)\s*)?AS"
_CHANGE = (
    r"INSERT\s+(?:INTO|OR)|UPDATE\s+\S+\s+SET|DELETE\s+FROM|ATTACH\s+(?:DATABASE|'\w*)|PRAGMA"
    r"|(?:DROP|CREATE|ALTER)\s+(?:\w+\s+)?(?:TABLE|VIEW|INDEX|TRIGGER|SCHEMA|DATABASE)"
)
_START = rf"(?:SELECT|{_WITH}|{_CHANGE})\b"
_COMMENT = r"--[^\n]*|/\*(?s:.*?)\*/"
# These are everyday words too, so in a sentence only a colon before one, or a FROM after it, makes it a query's.
_STARTS = (
    re.compile(rf"\A(?:\s|{_COMMENT})*+\(*+\s*{_START}", re.IGNORECASE),
    re.compile(rf"\b(?:SELECT(?=(?s:.*)\bFROM\b)|{_WITH}|{_CHANGE})\b"),
    re.compile(rf"(?:^|(?<=:)) *(?:select|{_WITH})\b", re.IGNORECASE | re.MULTILINE),
)
_MARKED = re.compile(rf"`({_START}[^`]+)`|\A<({_START}.+)>\Z", re.DOTALL | re.IGNORECASE)
_LEAD_IN = re.compile(r"(?:\A|(?<=[.!?\n]))[^.!?\n]{0,60}:[*\s]*\Z")
_SENTENCE = r"\n\s*\n(?=[A-Z][a-z]+:? [A-Za-z]+ )|\n\s*(?=\(?[A-Z][a-z]+:? [^\n]*[a-z][.!]\)?\s*$|\([A-Z][a-z]+: )"
_QUOTED_OR_END = re.compile(
    rf"""'(?:[^']|'')*'|"[^"]*"|{_COMMENT}|(;(?!\s*(?i:{_START})))|({_SENTENCE})""", re.MULTILINE
)
SHORTEST_REMARK_WORDS = 3
NULLS_ARE_PLACED = "nulls_are_placed"
"""In a parsed query's `meta`: whether it says NULLS FIRST, which the tree cannot tell from a dialect's default."""
_NULLS_FIRST = re.compile(r"\bNULLS\s+FIRST\b", re.IGNORECASE)


def query_and_prose(reply: str) -> tuple[str, str]:
    """Return the SQL in a reply, and the words around it. A second statement stays, for the guard to refuse."""
    block = _marked_query(reply)
    text = block[block.lastindex or 1] if block else reply
    start = _start_of_query(text)
    if start is None:
        is_garbled = block or re.search(r"\bFROM\b", text)
        if is_garbled:
            return text.strip(), ""
        return "", re.sub(r"(?i)\Anone\b\W+", "", reply.strip())
    end = start + _length_of_query(text[start:])
    query = text[start:end].strip()
    if block:
        return query, _remark(reply[: block.start()], reply[block.end() :])
    return query, _remark(text[:start], text[end + 1 :])


def _marked_query(reply: str) -> re.Match[str] | None:
    """Find a query in a fence; or else, unless the reply starts with one, in backticks or angle brackets."""
    for block in _FENCED.finditer(reply):
        if re.search(_START, block[1], re.IGNORECASE):
            return block
    if _STARTS[0].match(reply):
        return None
    return _MARKED.search(reply)


def _start_of_query(text: str) -> int | None:
    for pattern in _STARTS:
        found = pattern.search(text)
        if found:
            return found.start()
    return None


def _length_of_query(text: str) -> int:
    """Measure a query up to its last semicolon, or to a sentence that follows it."""
    for found in _QUOTED_OR_END.finditer(text):
        if found[1] or found[2]:
            return found.start()
    return len(text)


def _remark(before: str, after: str) -> str:
    """Join the words around a query, without a lead-in such as "Here is the query:"."""
    words = re.sub(_COMMENT, "", f"{_LEAD_IN.sub('', before)} {after}").split()
    if len(words) < SHORTEST_REMARK_WORDS:
        return ""
    return " ".join(words)


def query_in(reply: str) -> str:
    """Return the SQL in a reply, or the whole reply if it has none."""
    return query_and_prose(reply)[0] or reply.strip()


def parse(source: Tabular, sql: str) -> exp.Query | None:
    """Parse a single query. Return None for anything else."""
    try:
        trees = [tree for tree in sqlglot.parse(sql, source.guard.dialect) if tree]
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    if len(trees) != 1 or not isinstance(trees[0], exp.Query):
        return None
    trees[0].meta[NULLS_ARE_PLACED] = bool(_NULLS_FIRST.search(sql))
    return trees[0]


def query_of_view(source: Tabular, view: Table) -> exp.Query | None:
    """Parse the query that defines a view. Return None for a table, or if it cannot be parsed."""
    if not view.definition:
        return None
    try:
        return sqlglot.parse_one(view.definition, source.guard.dialect).find(exp.Query)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None


def to_sql(source: Tabular, query: exp.Expr) -> str:
    """Write a parsed query in the source's dialect."""
    if source.guard.dialect == "sqlite":
        query = query.transform(_keep_numeric)
    return query.sql(source.guard.dialect)


def _keep_numeric(node: exp.Expr) -> exp.Expr:
    """Keep the type NUMERIC, which leaves a whole number whole. The parser would write REAL."""
    if isinstance(node, exp.DataType) and node.is_type(exp.DType.DECIMAL):
        return exp.DataType(this=exp.DType.USERDEFINED, kind="NUMERIC")
    return node


def selected_by(query: exp.Expr, key: exp.Expr) -> exp.Expr:
    """Return what a key of ORDER BY or GROUP BY stands for, if it is an output's position or alias; else the key."""
    if not isinstance(query, exp.Select):
        return key
    if key.is_int and 0 < int(key.name) <= len(query.selects) and not query.is_star:
        return query.selects[int(key.name) - 1].unalias()
    if isinstance(key, exp.Column) and not key.table:
        return next((each.unalias() for each in query.selects if each.alias.lower() == key.name.lower()), key)
    return key


def sort_key(ordered: exp.Ordered) -> exp.Expr:
    """Return the expression that one term of an ORDER BY sorts by."""
    owner = ordered.parent.parent if ordered.parent else None
    return selected_by(owner, ordered.this) if owner else ordered.this


def on_its_own(select: QueryType) -> QueryType:
    """Return a copy of a SELECT that can run alone: with the common table expressions that it can see."""
    alone = select.copy()
    outer = select.root().args.get("with_")
    if outer is None or select is select.root():
        return alone
    own = select.find_ancestor(exp.CTE)
    visible = [each.copy() for each in takewhile(lambda each: each is not own, outer.expressions)]
    if visible:
        alone.set("with_", exp.With(expressions=[*visible, *alone.ctes], recursive=outer.args.get("recursive")))
    return alone


def identifier(source: Tabular, name: str) -> exp.Identifier:
    """Return a name as a node of a query, quoted only where that is needed."""
    return exp.Identifier(this=name, quoted=in_sql(name, source.guard.dialect) != name)


def table_named(source: Tabular, relation: exp.Table) -> Table | None:
    """Return the source's table that a query's relation names, if any."""
    return source.table(f"{relation.db}.{relation.name}") or source.table(relation.name)


def relations_of(select: exp.Select) -> list[exp.Expr]:
    """Return the tables and subqueries in a SELECT's own FROM clause."""
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
    return [clause.this for clause in clauses if clause]


def columns_of(select: exp.Select) -> list[exp.Column]:
    """Return the columns of a SELECT, without those of its subqueries."""
    return [column for column in select.find_all(exp.Column, bfs=False) if column.parent_select is select]


def tables_in_scope(source: Tabular, node: exp.Expr) -> Iterator[tuple[str, Table]]:
    """Yield each alias that `node` can see, with its table: the innermost SELECT's first."""
    select = node if isinstance(node, exp.Select) else node.parent_select
    while select:
        for relation in relations_of(select):
            table = table_named(source, relation) if isinstance(relation, exp.Table) else None
            if table:
                yield relation.alias_or_name, table
        select = select.parent_select


def table_of(source: Tabular, column: exp.Column) -> Table | None:
    """Return the table that a column refers to, if it has such a column."""
    for alias, table in tables_in_scope(source, column):
        if column.table.lower() in ("", alias.lower()) and table.column(column.name):
            return table
    return None


def stored_column(source: Tabular, reference: exp.Expr) -> tuple[Table, Column] | None:
    """Return the table and the column that an expression is, if it is a column of the source."""
    if not isinstance(reference, exp.Column):
        return None
    table = table_of(source, reference)
    if table is None:
        return None
    column = table.column(reference.name)
    assert column is not None
    return table, column


def names_used(source: Tabular, sql: str) -> dict[str, list[str]]:
    """Return the tables that a query reads, each with the columns that it names."""
    tree = parse(source, sql)
    if tree is None:
        return {}
    used: dict[str, list[str]] = {}
    for relation in tree.find_all(exp.Table):
        table = table_named(source, relation)
        if table:
            used[table.name] = []
    for reference in tree.find_all(exp.Column):
        stored = stored_column(source, reference)
        if stored:
            table, column = stored
            used[table.name].append(column.name)
    return used


def reads_only(source: Tabular, tables: Sequence[Table], sql: str) -> bool:
    """Tell whether every table and column that a query names is one of these tables', or the query's own alias."""
    tree = parse(source, sql)
    if tree is None:
        return False
    if any(table_named(source, relation) not in tables for relation in tree.find_all(exp.Table)):
        return False
    aliases = {"rowid", "*", *(alias.alias for alias in tree.find_all(exp.Alias))}
    return all(column.name in aliases or table_of(source, column) for column in tree.find_all(exp.Column))
