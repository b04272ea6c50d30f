"""Mending a query that does not run, from what the schema says: near-miss names, and columns on the wrong table."""

import re

from sqlglot import exp

from sourcewise.core.text import name_words, stems
from sourcewise.sources.sql.parsing import columns_of, identifier, parse, relations_of, stored_column
from sourcewise.sources.sql.repair.aggregates import mend_aggregates
from sourcewise.sources.sql.repair.joins import is_in_a_join, join_along_keys
from sourcewise.sources.sql.repair.literals import move_values, respell_values
from sourcewise.sources.sql.schema import Table, join_path, with_implied_keys
from sourcewise.sources.sql.tabular import Tabular

LIKENESS_BUT_FOR_THE_TABLE = 0.95
MOST_LIKENESS_OF_A_MISSPELLING = 0.9
LIKENESS_WITH_WORDS_MISSING = 0.75
LIKENESS_WITH_WORDS_ADDED = 0.72
LEAST_LIKENESS = 0.7
SHORTEST_MISSPELT_NAME = 5
BONUS_FOR_THE_NAMED_TABLE = 0.2
BONUS_FOR_A_JOINED_TABLE = 0.15
COST_OF_A_JOIN = 0.03
BONUS_FOR_A_WORD_OF_THE_QUESTION = 0.02
_NEVER_QUOTED = ("from", "select", "where", "on", "as", "in", "by")


def mend(source: Tabular, sql: str, question: str) -> str:
    """Return the query with whatever names, joins and values could be mended. It may still not run."""
    sql = _with_names_quoted(source, sql)
    tree = parse(source, sql)
    if tree is None or _is_translated(sql, tree.sql(source.guard.dialect)):
        return sql
    namesakes = {table.bare_name.lower() for table in source.tables if table.bare_name}
    if any(each.name.lower() in namesakes for each in tree.find_all(exp.Table)):
        return sql  # which schema's table is meant is for the model to say
    sql = _mend_names(source, sql, question)
    sql = move_values(source, sql, question)
    sql = _mend_names(source, sql, question)  # a moved value may need a join
    return respell_values(source, sql)


def _is_translated(sql: str, rewritten: str) -> bool:
    """Tell whether merely writing the query out again brings in a function, whose meaning may not be the model's."""
    own_functions = set(re.findall(r"(\w+)\s*\(", sql.upper()))
    return not own_functions.issuperset(re.findall(r"(\w+)\(", rewritten.upper()))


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
    """Return how surely `written` means `name`, from 0 to 1. `singer_name` also means `name` in the table `singer`."""
    written_letters = "".join(name_words(written))
    real_letters = "".join(name_words(name))
    if written_letters == real_letters:
        return 1.0
    numbers = re.findall(r"\d+", written)
    if numbers and numbers != re.findall(r"\d+", name):
        return 0.0  # another number is another month or year
    written_words = set(name_words(written))
    real_words = set(name_words(name))
    table_words = set(name_words(table_name))
    own_words = written_words - table_words
    if written_words & real_words and own_words == real_words - table_words:
        return LIKENESS_BUT_FOR_THE_TABLE
    if written_words and (own_words or written_words) <= real_words:
        return LIKENESS_WITH_WORDS_MISSING
    if real_words and real_words <= written_words:
        return LIKENESS_WITH_WORDS_ADDED
    if min(len(written), len(name)) < SHORTEST_MISSPELT_NAME:
        return 0.0  # one letter is too much of a short name: "wage" is not "age"

    from rapidfuzz import fuzz

    return MOST_LIKENESS_OF_A_MISSPELLING * (fuzz.ratio(written_letters, real_letters) / 100)


def _with_names_quoted(source: Tabular, sql: str) -> str:
    """Quote names with spaces or keywords in them, which keep a query from even being parsed."""
    spelled = {}
    for table in source.tables:
        for name in (table.name, *table.column_names):
            if not name.isdigit() and name.lower() in sql.lower():
                spelled[name.lower()] = identifier(source, name).sql(source.guard.dialect)
    needing_quotes = [name for name, written in spelled.items() if written.lower() != name]
    if not needing_quotes:
        return sql
    if parse(source, sql) and not any(" " in name for name in needing_quotes):
        return sql
    longest_first = sorted(needing_quotes, key=len, reverse=True)
    bare = "|".join(re.escape(name) for name in longest_first if name not in _NEVER_QUOTED)
    # Whatever is in quotes already is matched too, so that it is skipped.
    pattern = rf"""'(?:[^']|'')*'|"[^"]*"|`[^`]*`|(?<!\w)({bare or "$^"})(?!\w|\s+by\b|\s*\()"""

    def with_quotes(found: re.Match[str]) -> str:
        name = found[1] or ""
        return spelled.get(name.lower(), found[0])

    return re.sub(pattern, with_quotes, sql, flags=re.IGNORECASE)


class _Scope:
    """One SELECT over tables of the schema."""

    def __init__(self, source: Tabular, select: exp.Select, question: str) -> None:
        self.source = source
        self.select = select
        self.question = question
        self.tables = with_implied_keys(source.tables)
        self.aliases: dict[str, Table] = {}

    def mend(self) -> None:
        """Mend its tables, then its columns, and then join the tables that those turn out to need."""
        self.aliases = self._mend_tables()
        written = dict(self.aliases)
        for column in columns_of(self.select):
            if is_in_a_join(column):
                self._mend_spelling(column)
            else:
                self._mend_column(column)
        if self.aliases:
            join_along_keys(self.source, self.select, self.aliases, self.question, added=self.aliases.keys() - written)
        if len(self.aliases) > 1:
            self._qualify_ambiguous_columns()

    def _mend_tables(self) -> dict[str, Table]:
        """Mend the tables' names, and return them by alias.

        One that resembles none is left out, and its columns are looked for elsewhere.
        """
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
        stored = stored_column(self.source, column)
        if stored:
            _, known = stored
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
        """Respell a name in a join's condition. Anything worse is left to the foreign keys."""
        for alias, table in self.aliases.items():
            alike = [name for name in table.column_names if likeness(column.name, name) == 1]
            if alike and alias.lower() == column.table.lower():
                column.set("this", identifier(self.source, alike[0]))

    def _closest(self, column: exp.Column) -> tuple[Table, str] | None:
        """Return the table and the name of the column that was likeliest meant, of those that can be joined."""
        named = next((table for alias, table in self.aliases.items() if alias.lower() == column.table.lower()), None)
        named = named or self.source.table(column.table)
        joined = [table.name for table in self.aliases.values()]
        asked = stems(self.question)
        best = None
        best_score = 0.0
        for table in self.source.tables:
            alike = self._alike(column.name, table)
            if not alike:
                continue
            path = join_path(self.tables, joined or [table.name], table.name)
            if path is None:
                continue
            if table is named:
                bonus = BONUS_FOR_THE_NAMED_TABLE
            elif path:
                bonus = -COST_OF_A_JOIN * len(path)
            else:
                bonus = BONUS_FOR_A_JOINED_TABLE
            for name, score in alike.items():
                score += bonus
                score += BONUS_FOR_A_WORD_OF_THE_QUESTION * len(asked & stems(f"{table.name} {name}"))
                if score > best_score:
                    best = (table, name)
                    best_score = score
        return best

    def _alike(self, written: str, table: Table) -> dict[str, float]:
        """Return the columns of a table that a written name may mean, each with its likeness."""
        written_words = set(name_words(written))
        asked_words = written_words.intersection(name_words(self.question)).difference(name_words(table.name))
        alike = {}
        for name in table.column_names:
            score = likeness(written, name, table.name)
            words = set(name_words(name))
            # If the question asks for the tax amount, a column that is just `amount` is another thing.
            lacks_an_asked_word = words < written_words and not asked_words <= words
            if score >= LEAST_LIKENESS and not lacks_an_asked_word:
                alike[name] = score
        return alike

    def _qualify_ambiguous_columns(self) -> None:
        for column in columns_of(self.select):
            holders = [alias for alias, table in self.aliases.items() if table.column(column.name)]
            if not column.table and len(holders) > 1:
                column.set("table", identifier(self.source, holders[0]))
