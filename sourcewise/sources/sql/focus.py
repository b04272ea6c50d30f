"""Which part of a schema a question's words point at, and what is left of the question without them."""

from collections.abc import Sequence

from sourcewise.core.text import STOPWORDS, WORD, name_words
from sourcewise.sources.sql.linearise import by_relevance
from sourcewise.sources.sql.schema import Table

MOST_TABLES_IN_FOCUS = 3


def schema_words(table: Table) -> set[str]:
    """Return the uncommon words of a table's name and of its columns' names."""
    return set(name_words(" ".join([table.name, *table.column_names]))) - STOPWORDS


def tables_in_focus(tables: Sequence[Table], question: str) -> list[Table]:
    """Return the fewest tables that account for the question's words: each must add a word that the others lack."""
    unexplained = set(name_words(question))
    ranked = by_relevance(tables, question)

    def words_explained(table: Table) -> int:
        """A word of the table's own name counts twice."""
        return len(unexplained & schema_words(table)) + len(unexplained.intersection(name_words(table.name)))

    chosen: list[Table] = []
    while len(chosen) < MOST_TABLES_IN_FOCUS:
        best = max(ranked, key=words_explained)
        if chosen and not unexplained & schema_words(best):
            break
        chosen.append(best)
        unexplained -= schema_words(best)
    return chosen


def pattern_of(question: str, tables: Sequence[Table]) -> str:
    """Return the question without its names and values.

    Questions of one pattern need queries of one form, in any database.
    """
    known: set[str] = set()
    for table in tables:
        known |= schema_words(table)
    pattern = ["join", "join"] if len(tables) > 1 else []
    for position, word in enumerate(WORD.findall(question)):
        is_a_name = position > 0 and word[0].isupper() and word.lower() not in STOPWORDS
        if word[0].isdigit() or is_a_name:
            token = "value"
        elif known.issuperset(name_words(word)):
            token = "thing"
        else:
            token = word.lower()
        if not pattern or token != pattern[-1]:
            pattern.append(token)
    return " ".join(pattern)
