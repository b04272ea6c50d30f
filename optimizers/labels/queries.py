"""Searching for a query that reproduces a training answer."""

from contextlib import suppress
from itertools import islice

from sourcewise.optimizers.labels.drafts import Drafts
from sourcewise.scoring.denotation import meanings, same_values
from sourcewise.scoring.examples import as_texts
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.linearise import by_relevance
from sourcewise.sources.sql.tabular import Tabular

MOST_TABLES_SEARCHED = 3
MOST_QUERIES_TRIED = 300


def find_query(source: Tabular, question: str, answers: list[str]) -> str | None:
    wanted = meanings(answers)
    wants_number = len(wanted) == 1 and not isinstance(next(iter(wanted)), str)
    for table in by_relevance(source.tables, question)[:MOST_TABLES_SEARCHED] if wanted else ():
        for sql in islice(Drafts(source, table, question, wants_number=wants_number).queries(), MOST_QUERIES_TRIED):
            with suppress(QueryError):
                if same_values(answers, as_texts(source.guard.fetch(sql).rows[:1000])):
                    return sql
    return None
