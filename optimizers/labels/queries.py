"""Searching for a query that reproduces a training answer."""

from contextlib import suppress
from functools import cache
from itertools import islice

from sourcewise.optimizers.labels.drafts import Drafts
from sourcewise.scoring.denotation import meanings, same_values
from sourcewise.scoring.examples import as_texts
from sourcewise.sources.sql.checks import is_tied
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.linearise import by_relevance
from sourcewise.sources.sql.tabular import Tabular

MOST_TABLES_SEARCHED = 3
MOST_QUERIES_TRIED = 300


def find_query(source: Tabular, question: str, answers: list[str]) -> str | None:
    """None if the match may be luck: a tie decides it, or the question names no measure and several would do."""
    wanted = meanings(answers)
    wants_number = len(wanted) == 1 and not isinstance(next(iter(wanted)), str)

    @cache
    def reproduces(sql: str) -> bool:
        with suppress(QueryError):
            return same_values(answers, as_texts(source.guard.fetch(sql).rows[:1000]))
        return False

    for table in by_relevance(source.tables, question)[:MOST_TABLES_SEARCHED] if wanted else ():
        readings = Drafts(source, table, question, wants_number=wants_number).readings()
        firsts = (next(filter(reproduces, islice(each, MOST_QUERIES_TRIED)), None) for each in readings)
        if found := set(filter(None, firsts)):
            with suppress(QueryError):
                sql = found.pop()
                return None if found or is_tied(source, sql, 1) else sql
    return None
