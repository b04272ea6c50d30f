"""Drawing queries from a table or a database: each template in turn, kept if its answer is short and certain."""

import random
from collections.abc import Iterator
from functools import partial
from typing import Any

from sourcewise.core.sensitive import is_sensitive
from sourcewise.questions.answers import order_mark, rows_in
from sourcewise.questions.drawing.drafts import (
    MOST_ANSWERS,
    Draft,
    is_a_short_answer,
    nearest_rivals,
    round_robin,
    spells,
)
from sourcewise.questions.drawing.query_slots import DrawnSlots, SlotSampler
from sourcewise.questions.drawing.wording import Wording
from sourcewise.scoring.examples import as_texts
from sourcewise.scoring.rankings import is_ranking
from sourcewise.sources.sql.checks import is_tied
from sourcewise.sources.sql.guard import QueryError, Result
from sourcewise.sources.sql.parsing import names_used
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.templates.catalogue import DRAWN_QUESTIONS, SIDES
from sourcewise.sources.sql.templates.template import Filled, Template
from sourcewise.sources.sql.traps.running import run_without_traps

MOST_MISSES_IN_A_ROW = 30


def query_drafts(source: Tabular, wording: Wording, rng: random.Random) -> Iterator[Draft]:
    """Return drafts about a table or a database, from each template in turn until it gives nothing new."""
    sampler = SlotSampler(source, rng)
    seen_queries: set[str] = set()

    def drafts_of(template: Template) -> Iterator[Draft]:
        misses = 0
        while misses < MOST_MISSES_IN_A_ROW:
            misses += 1
            drawn = sampler.draw()
            slots = drawn.slots | rng.choice(SIDES)
            if not template.fits(slots):
                continue
            filled = template.fill(slots)
            if filled.sql in seen_queries:
                continue
            seen_queries.add(filled.sql)
            rows = _answer_rows(source, filled.sql)
            if rows:
                misses = 0
                word = partial(_worded, wording, source, template, drawn, filled)
                yield Draft(as_texts(rows), word, filled.sql, rows_in(rows), order_mark(source, filled.sql, rows))

    return round_robin([drafts_of(template) for template in DRAWN_QUESTIONS])


def _worded(wording: Wording, source: Tabular, template: Template, drawn: DrawnSlots, filled: Filled) -> str | None:
    """Return a wording that spells the query's values, and that no other template with the same slots would mean."""
    if wording.leaves_plain(filled.question):
        return filled.question
    rivals = nearest_rivals(filled.question, _all_questions(drawn))
    values = [drawn.slots[name].words for name in drawn.to_spell & template.question_slots]

    def spells_every_value(question: str) -> bool:
        return all(spells(question, value) for value in values)

    return wording.reworded(filled.question, rivals, spells_every_value, _column_notes(source, filled.sql))


def _all_questions(drawn: DrawnSlots) -> Iterator[str]:
    """Yield the question of every template that these slots can fill, on both sides."""
    slots_by_side = [drawn.slots | side for side in SIDES]
    for template in DRAWN_QUESTIONS:
        for slots in slots_by_side:
            if template.fits(slots):
                yield template.fill(slots).question


def _answer_rows(source: Tabular, sql: str) -> list[tuple[Any, ...]]:
    """Return the query's rows; none unless they are few, whole and public, and hang on no tie, trap or doubt."""
    # One row too many refuses a query as well as a million would.
    limited = sql if " LIMIT " in sql else f"{sql} LIMIT {MOST_ANSWERS + 1}"
    try:
        result = source.guard.run(limited)
        if not _is_short_and_whole(result) or _is_private(result) or not _is_beyond_doubt(source, sql, result):
            return []
        if is_ranking(source, sql):
            return result.rows
        return list(dict.fromkeys(result.rows))
    except QueryError:
        return []


def _is_short_and_whole(result: Result) -> bool:
    """Tell whether there are a few short values and no NULL. A count of 0 is what many a wrong query gives too."""
    if len(result.rows) > MOST_ANSWERS or any(None in row for row in result.rows):
        return False
    answers = as_texts(list(dict.fromkeys(result.rows)))
    return answers != ["0"] and is_a_short_answer(answers)


def _is_private(result: Result) -> bool:
    """Tell whether any cell is a secret. Columns are chosen by their first rows, and a later one may hold one."""
    for row in result.rows:
        if any(is_sensitive(column, cell) for column, cell in zip(result.columns, row, strict=True)):
            return True
    return False


def _is_beyond_doubt(source: Tabular, sql: str, result: Result) -> bool:
    """Tell whether a user who asked for this query would get this very result."""
    if source.doubts_about(sql) or is_tied(source, sql, len(result.rows)):
        return False
    return run_without_traps(source, sql).result.rows == result.rows


def _column_notes(source: Tabular, sql: str) -> str:
    """Return the comments and units of the columns that the query uses."""
    used = names_used(source, sql)
    notes = []
    for table in source.tables:
        for column in table.columns:
            comment = " ".join(part for part in (column.comment, column.unit) if part)
            if comment and column.name in used.get(table.name, ()):
                notes.append(f"{column.name}: {comment}")
    return "; ".join(notes)
