"""Mending a query that does not run, from what the schema says: near-miss names, and columns on the wrong table."""

import re
from dataclasses import dataclass

from rapidfuzz import fuzz
from sqlglot import exp

from sourcewise.core.text import name_words, stems
from sourcewise.sources.sql.parsing import columns_of, identifier, parse, relations_of, table_of
from sourcewise.sources.sql.repair.aggregates import mend_aggregates
from sourcewise.sources.sql.repair.joins import join_along_keys
from sourcewise.sources.sql.repair.literals import move_values, respell_values
from sourcewise.sources.sql.schema import Table, join_path, with_implied_keys
from sourcewise.sources.sql.tabular import Tabular

LEAST_LIKENESS = 0.7
SHORTEST_MISSPELT_NAME = 5
BONUS_FOR_THE_NAMED_TABLE = 0.2
BONUS_FOR_A_JOINED_TABLE = 0.15
COST_OF_A_JOIN = 0.03
BONUS_FOR_A_WORD_OF_THE_QUESTION = 0.02


def mend(source: Tabular, sql: str, question: str) -> str:
    """The query with whatever names, joins and values could be mended. It may still not run."""
    sql = _with_names_quoted(source, sql)
    tree = parse(source, sql)
    if tree is None or _is_translated(sql, tree.sql(source.guard.dialect)):
        return sql
    namesakes = {table.bare_name.lower() for table in source.tables if table.bare_name}
    if any(each.name.lower() in namesakes for each in tree.find_all(exp.Table)):
        return sql  # which schema's table is meant is for the model to say
    moved = move_values(source, _mend_names(source, sql, question), question)
    return respell_values(source, _mend_names(source, moved, question))


def _is_translated(sql: str, rewritten: str) -> bool:
    """Whether merely writing the query out again brings in a function, whose meaning may not be the model's."""
    return not set(re.findall(r"(\w+)\(", rewritten.upper())) <= set(re.findall(r"(\w+)\s*\(", sql.upper()))


def _mend_names(source: Tabular, sql: str, question: str) -> str:
    tree = parse(source, sql)
    if tree is None:
        return sql
    defined = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    for select in list(tree.find_all(exp.Select)):
        relations = relations_of(select)
        # What a subquery or a CTE holds is not in the schema, so its columns cannot be judged.
        if relations and all(isinstance(each, exp.Table) and each.name.lower() not in defined for each in relations):
            _Scope(source, select, question).mend()
    for select in list(tree.find_all(exp.Select)):
        mend_aggregates(select)
    return tree.sql(source.guard.dialect)


def likeness(written: str, name: str, table_name: str = "") -> float:
    """How surely `written` means `name`, from 0 to 1. `singer_name` also means `name` in the table `singer`."""
    mine, theirs, context = (name_words(each) for each in (written, name, table_name))
    if "".join(mine) == "".join(theirs):
        return 1.0
    if re.findall(r"\d+", written) not in ([], re.findall(r"\d+", name)):
        return 0.0  # another number is another month or year
    if mine and {*mine} - {*context} == {*theirs} - {*context} and {*mine} & {*theirs}:
        return 0.95
    if mine and theirs and ({*mine} - {*context} or {*mine}) <= {*theirs}:
        return 0.75
    if theirs and {*theirs} <= {*mine}:
        return 0.72
    ratio = fuzz.ratio("".join(mine), "".join(theirs)) / 100
    # One letter is too much of a short name: "wage" is not "age".
    return 0.9 * ratio if min(len(written), len(name)) >= SHORTEST_MISSPELT_NAME else 0.0


def _with_names_quoted(source: Tabular, sql: str) -> str:
    """Quote names with spaces or keywords in them, which keep a query from even being parsed."""
    spelled = {
        name.lower(): identifier(source, name).sql(source.guard.dialect)
        for table in source.tables
        for name in (table.name, *table.column_names)
        if not name.isdigit() and name.lower() in sql.lower()
    }
    needy = sorted((name for name, written in spelled.items() if written.lower() != name), key=len, reverse=True)
    if not needy or (parse(source, sql) and not any(" " in name for name in needy)):
        return sql
    bare = "|".join(
        re.escape(name) for name in needy if name not in ("from", "select", "where", "on", "as", "in", "by")
    )
    pattern = rf"""'(?:[^']|'')*'|"[^"]*"|`[^`]*`|(?<!\w)({bare or "$^"})(?!\w|\s+by\b|\s*\()"""
    return re.sub(pattern, lambda match: spelled.get((match[1] or "").lower(), match[0]), sql, flags=re.IGNORECASE)


@dataclass
class _Scope:
    """One SELECT over tables of the schema."""

    source: Tabular
    select: exp.Select
    question: str

    def mend(self) -> None:
        self.tables = with_implied_keys(self.source.tables)
        self.aliases = self._mend_tables()
        written = dict(self.aliases)
        for column in columns_of(self.select):
            if not isinstance(column.find_ancestor(exp.Join, exp.Select), exp.Join):
                self._mend_column(column)
            else:
                self._mend_spelling(column)
        if self.aliases:
            join_along_keys(self.source, self.select, self.aliases, self.question, added=self.aliases.keys() - written)
        if len(self.aliases) > 1:
            self._qualify_ambiguous_columns()

    def _mend_tables(self) -> dict[str, Table]:
        """The tables by alias. One that resembles none is left out, and its columns are looked for elsewhere."""
        aliases = {}
        for relation in relations_of(self.select):
            table = max(self.source.tables, key=lambda table: likeness(relation.name, table.name))
            table = self.source.table(relation.name) or table
            if len(self.source.tables) == 1 or likeness(relation.name, table.name) >= LEAST_LIKENESS:
                if not relation.alias:
                    for column in self.select.find_all(exp.Column):
                        if column.table.lower() == relation.name.lower():
                            column.set("table", identifier(self.source, table.name))
                relation.set("this", identifier(self.source, table.name))
                relation.set("db", table.schema_name and identifier(self.source, table.schema_name))
                aliases[relation.alias_or_name] = table
        return aliases

    def _mend_column(self, column: exp.Column) -> None:
        outputs = {each.alias.lower() for each in self.select.expressions if each.alias}
        is_output = not column.table and column.name.lower() in outputs and not column.find_ancestor(exp.Alias)
        if column.is_star or is_output or column.name.lower() in ("rowid", "_rowid_"):
            return
        if (table := table_of(self.source, column)) and (known := table.column(column.name)):
            column.set("this", identifier(self.source, known.name))
            return
        could_be_text = not column.table and isinstance(column.parent, exp.Predicate) and column.arg_key != "this"
        found = self._closest(column)
        if could_be_text and (found is None or column.this.args.get("quoted")):
            column.replace(exp.Literal.string(column.name))
        elif found:
            table, name = found
            aliases = [alias for alias, joined in self.aliases.items() if joined is table]
            alias = min(aliases, key=lambda alias: alias.lower() != column.table.lower(), default=table.name)
            self.aliases[alias] = table
            column.set("this", identifier(self.source, name))
            column.set("table", identifier(self.source, alias) if column.table or len(self.aliases) > 1 else None)

    def _mend_spelling(self, column: exp.Column) -> None:
        """In a join's condition a name is only respelled; anything worse is left to the foreign keys."""
        for alias, table in self.aliases.items():
            alike = [name for name in table.column_names if likeness(column.name, name) == 1]
            if alike and alias.lower() == column.table.lower():
                column.set("this", identifier(self.source, alike[0]))

    def _closest(self, column: exp.Column) -> tuple[Table, str] | None:
        named = next((table for alias, table in self.aliases.items() if alias.lower() == column.table.lower()), None)
        named = named or self.source.table(column.table)
        joined, asked = [table.name for table in self.aliases.values()], stems(self.question)
        best, best_score = None, 0.0
        for table in self.source.tables:
            alike = {name: likeness(column.name, name, table.name) for name in table.column_names}
            # If the question asks for the tax amount, a column that is just `amount` is another thing.
            meant = set(name_words(column.name)).intersection(name_words(self.question)) - {*name_words(table.name)}
            alike = {
                name: score
                for name, score in alike.items()
                if score >= LEAST_LIKENESS
                and not ({*name_words(name)} < {*name_words(column.name)} and meant - {*name_words(name)})
            }
            path = join_path(self.tables, joined or [table.name], table.name) if alike else None
            if path is None:
                continue
            nearness = -COST_OF_A_JOIN * len(path) if path else BONUS_FOR_A_JOINED_TABLE
            for name, score in alike.items():
                score += BONUS_FOR_THE_NAMED_TABLE if table is named else nearness
                score += BONUS_FOR_A_WORD_OF_THE_QUESTION * len(asked & stems(f"{table.name} {name}"))
                if score > best_score:
                    best, best_score = (table, name), score
        return best

    def _qualify_ambiguous_columns(self) -> None:
        for column in columns_of(self.select):
            holders = [alias for alias, table in self.aliases.items() if table.column(column.name)]
            if not column.table and len(holders) > 1:
                column.set("table", identifier(self.source, holders[0]))
