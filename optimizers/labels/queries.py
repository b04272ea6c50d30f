"""Searching for a query that reproduces a training answer."""

from functools import cache
from itertools import islice

from sourcewise.optimizers.labels.candidates import CandidateQueries
from sourcewise.scoring.denotation import meanings, same_values
from sourcewise.scoring.examples import as_texts
from sourcewise.sources.sql.checks import is_tied
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.linearise import by_relevance
from sourcewise.sources.sql.tabular import Tabular

MOST_TABLES_SEARCHED = 3
MOST_QUERIES_TRIED = 300
MOST_ROWS_COMPARED = 1000


def find_query(source: Tabular, question: str, answers: list[str]) -> str | None:
    """Return a query that gives the answers, or None if there is none or the match may be luck.

    It may be luck if a tie decides it, or if the question names no measure and several would do.
    """
    wanted = meanings(answers)
    if not wanted:
        return None
    wants_number = len(wanted) == 1 and not any(isinstance(value, str) for value in wanted)

    @cache
    def reproduces(sql: str) -> bool:
        try:
            rows = source.guard.fetch(sql).rows
        except QueryError:
            return False
        return same_values(answers, as_texts(rows[:MOST_ROWS_COMPARED]))

    for table in by_relevance(source.tables, question)[:MOST_TABLES_SEARCHED]:
        matches = set()
        for queries in CandidateQueries(source, table, question, wants_number=wants_number).readings():
            for sql in islice(queries, MOST_QUERIES_TRIED):
                if reproduces(sql):
                    matches.add(sql)
                    break
        if not matches:
            continue
        if len(matches) > 1:
            return None
        (sql,) = matches
        try:
            return None if is_tied(source, sql, 1) else sql
        except QueryError:
            continue
    return None
