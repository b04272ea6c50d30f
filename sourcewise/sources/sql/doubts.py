"""Signs that a query which runs does not answer its question. They rank queries, and some become warnings."""

import re

from sqlglot import exp

from sourcewise.core.stopwords import NUMBER_WORDS, STOPWORDS
from sourcewise.core.text import name_words, stems, words
from sourcewise.sources.sql.guard import Result
from sourcewise.sources.sql.parsing import names_used, parse, table_of
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import mentioned_values

FINDS_NOTHING = "finds nothing"


def doubts_about(source: Tabular, question: str, sql: str, result: Result) -> list[str]:
    tree = parse(source, sql)
    doubts = [FINDS_NOTHING] if result.is_empty or result.rows == [(0,)] else []
    if tree is None:
        return doubts
    doubts += mismatches(source, question, sql)
    doubts += [f"reads {name} for no clear reason" for name in sorted(_idle_tables(source, question, tree))]
    doubts += [f"returns {name} unasked" for name in _unasked_columns(question, tree)]
    return doubts + [f"does not use {name}" for name in sorted(_missed_columns(source, question, sql))]


def mismatches(source: Tabular, question: str, sql: str) -> list[str]:
    """The surer signs, which the user is told of: the query's values are not the question's, or it adds up text."""
    tree = parse(source, sql)
    if tree is None:
        return []
    doubts = [] if tree.find(exp.Table) else ["reads no table"]
    said = {*name_words(question), *(str(NUMBER_WORDS[word]) for word in words(question) if word in NUMBER_WORDS)}
    for literal in tree.find_all(exp.Literal):
        if isinstance(literal.parent, exp.Predicate) and not said & set(name_words(literal.name)):
            doubts.append(f"tests for {literal.name!r}, which the question does not mention")
    doubts += [f"does not use {number}" for number in re.findall(r"\b\d+\b", question) if number not in sql]
    tables = [table for name in names_used(source, sql) if (table := source.table(name))]
    for mention in mentioned_values(source, tables, question):
        is_named = mention.share == 1 and not mention.value.islower() and mention.value in question[1:]
        if is_named and mention.value.replace("'", "''").lower() not in sql.lower() and not mention.value.isdigit():
            doubts.append(f"does not use {mention.value!r}")
    for total in tree.find_all(exp.Sum, exp.Avg, exp.Min, exp.Max) if source.kind == "table" else ():
        table = table_of(source, total.this) if isinstance(total.this, exp.Column) else None
        if table and (column := table.column(total.this.name)) and column.type == "text":
            doubts.append(f"calculates with {column.name!r}, which holds text and not plain numbers")
    return list(dict.fromkeys(doubts))


def _idle_tables(source: Tabular, question: str, tree: exp.Query) -> set[str]:
    """Tables with which the question shares no word, in their names or in the columns that the query uses."""
    asked = stems(question)
    idle = {table.name for node in tree.find_all(exp.Table) if (table := source.table(node.name))}
    for column in tree.find_all(exp.Column):
        if not column.find_ancestor(exp.Join) and stems(column.name) & asked and (table := table_of(source, column)):
            idle.discard(table.name)
    return {name for name in idle if not stems(name) & asked} if len(source.tables) > 1 else set()


def _unasked_columns(question: str, tree: exp.Query) -> list[str]:
    """Ids are what a weak model adds; a name is often what "which" asks for without saying so."""
    asked = set(name_words(question))
    outputs = [output.unalias() for output in tree.selects]
    named = [(output.name, set(name_words(output.name))) for output in outputs if isinstance(output, exp.Column)]
    return [
        name
        for name, parts in named
        if ("id" in parts and "id" not in asked)
        or (parts and "name" not in parts and not stems(name) & stems(question))
    ]


def _missed_columns(source: Tabular, question: str, sql: str) -> set[str]:
    """Columns that the question names in full, when the query has none of their words."""
    used = names_used(source, sql)
    covered = set(name_words(" ".join(name for table, columns in used.items() for name in (table, *columns))))
    asked = set(name_words(question)) - STOPWORDS
    return {
        name.lower()
        for table in source.tables
        for name in table.column_names
        if (parts := set(name_words(name))) and parts <= asked and not parts & covered
    }
