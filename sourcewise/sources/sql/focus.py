"""Which part of a schema a question's words point at, and what is left of the question without them."""

from collections.abc import Sequence

from sourcewise.core.text import STOPWORDS, WORD, name_words
from sourcewise.sources.sql.linearise import by_relevance
from sourcewise.sources.sql.schema import Table

MOST_TABLES_IN_FOCUS = 3


def schema_words(table: Table) -> set[str]:
    return set(name_words(" ".join([table.name, *table.column_names]))) - STOPWORDS


def tables_in_focus(tables: Sequence[Table], question: str) -> list[Table]:
    """The fewest tables that account for the question's words: a table must add a word that the others lack."""
    unexplained, ranked = set(name_words(question)), by_relevance(tables, question)
    chosen: list[Table] = []
    while len(chosen) < MOST_TABLES_IN_FOCUS:
        best = max(
            ranked,
            key=lambda table: len(unexplained & schema_words(table)) + len(unexplained & {*name_words(table.name)}),
        )
        if chosen and not unexplained & schema_words(best):
            break
        chosen.append(best)
        unexplained -= schema_words(best)
    return chosen


def pattern_of(question: str, tables: Sequence[Table]) -> str:
    """The question without its names and values. Questions of one pattern need queries of one form, in any database."""
    known = set().union(*map(schema_words, tables))
    pattern = ["join"] * 2 * (len(tables) > 1)
    for at, word in enumerate(WORD.findall(question)):
        is_value = word[0].isdigit() or (at > 0 and word[0].isupper() and word.lower() not in STOPWORDS)
        token = "value" if is_value else "thing" if known.issuperset(name_words(word)) else word.lower()
        if token != "".join(pattern[-1:]):
            pattern.append(token)
    return " ".join(pattern)
