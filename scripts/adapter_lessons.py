"""Lessons for the default model's adapter that no benchmark's labels give: declining, dates, and reading a table."""

import random
import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import dspy

import sourcewise
from sourcewise.core.text import name_words, stems
from sourcewise.local.training import Lesson
from sourcewise.optimizers.finetune.lessons import Tutor, tutored
from sourcewise.programs.structgpt.whole_tables import whole_table
from sourcewise.sources.opening import open_sources
from sourcewise.sources.sql.parsing import names_used
from sourcewise.sources.sql.profiles import profiles_of
from sourcewise.sources.sql.schema import in_sql, quoted

MOST_DECLINED = 2
QUESTIONS_ON_DATES = 2
LONGEST_TABLE_READ = 1300
"""In characters."""


def without_a_column(
    examples: list[dspy.Example], scratch: Path, generator: random.Random
) -> tuple[list[dspy.Example], list[dspy.Example], str]:
    """Drop a column from a copy of the database. Return the questions that still have an answer, those that have
    none, and the column's name. It is one that questions name, and that no other column could stand for."""
    source = examples[0].source
    users = defaultdict(list)
    for example in examples:
        for table, columns in names_used(source, example.sql).items():
            for column in dict.fromkeys(columns):
                users[table, column].append(example)

    every_name = [name for table in source.tables for name in table.column_names]
    for table, column in generator.sample(list(users), len(users)):
        is_unique = sum(bool(stems(column) & stems(name)) for name in every_name) == 1
        naming = [example for example in users[table, column] if stems(column) <= stems(example.question)]
        if not (is_unique and naming):
            continue
        copy = Path(shutil.copy(source.paths[0], scratch))
        copy.chmod(0o600)
        try:
            with closing(sqlite3.connect(copy)) as connection:
                connection.execute(f"ALTER TABLE {quoted(table)} DROP COLUMN {quoted(column)}")
        except sqlite3.OperationalError:  # it is a key
            continue
        (reduced,) = open_sources(copy)
        answerable = [example.copy(source=reduced) for example in examples if example not in users[table, column]]
        unanswerable = [example.copy(source=reduced) for example in naming[:MOST_DECLINED]]
        return _with_inputs(answerable), _with_inputs(unanswerable), column
    return examples, [], ""


def declining_lessons(examples: list[dspy.Example], column: str, today: date | None) -> list[Lesson]:
    """Return lessons in writing no query, and saying which column is missing."""
    program = sourcewise.load_program("structgpt", today=today)
    caveat = f"The tables do not hold the {' '.join(name_words(column))}."
    lessons = []
    for example in examples:
        tutor = Tutor({"database.write": [{"question": example.question, "sql": None, "caveat": caveat}]}, trains=True)
        tutored(program, example, tutor)
        lessons += tutor.labelled
    return lessons


def date_examples(like: dspy.Example, today: date | None, generator: random.Random) -> list[dspy.Example]:
    """Return questions on a column of dates, if the database has one. Spider's own hardly ever ask for a period."""
    dated = []
    for table in like.source.tables:
        profiles = profiles_of(like.source, table)
        dated += [(table, name, profile) for name, profile in profiles.items() if profile.is_a_date]
    if not dated:
        return []
    table, column, profile = generator.choice(dated)
    things = " ".join(name_words(table.name))
    words = " ".join(name_words(column))
    name = in_sql(column, "sqlite")

    questions = [
        (
            f"How many {things} are there in each month, by {words}?",
            f"SELECT strftime('%Y-%m', {name}), COUNT(*) FROM {table.in_sql()} GROUP BY 1",
        ),
        (
            f"Which year has the most {things}, going by {words}?",
            f"SELECT strftime('%Y', {name}) FROM {table.in_sql()} GROUP BY 1 ORDER BY COUNT(*) DESC LIMIT 1",
        ),
    ]
    for period, start, end in _periods(date.fromisoformat(profile.values[0][:10]), today):
        sql = f"SELECT COUNT(*) FROM {table.in_sql()} WHERE {name} >= '{start}' AND {name} < '{end}'"
        questions.append((f"How many {things} have their {words} {period}?", sql))
    chosen = generator.sample(questions, QUESTIONS_ON_DATES)
    return _with_inputs([like.copy(question=question, sql=sql) for question, sql in chosen])


def reading_lessons(examples: list[dspy.Example]) -> list[Lesson]:
    """Return lessons in answering from the whole table, if that is short."""
    stage = sourcewise.load_program("structgpt").table.answer_freely
    lessons = []
    for example in examples:
        table = whole_table(example.source, example.question)
        if table and len(table.text) <= LONGEST_TABLE_READ:
            lessons.append(stage.lesson({"answers": example.answer}, table=table, question=example.question)[0])
    return lessons


def _periods(day: date, today: date | None) -> list[tuple[str, date, date]]:
    """Return periods in words, each with its first day and the day after its last: around `day`, or before `today`."""
    if today is None:
        month = day.replace(day=1)
        quarter = day.replace(month=(day.month - 1) // 3 * 3 + 1, day=1)
        return [
            (f"in {day:%B %Y}", month, _months_after(month, 1)),
            (f"in {day.year}", date(day.year, 1, 1), date(day.year + 1, 1, 1)),
            (f"in Q{quarter.month // 3 + 1} {day.year}", quarter, _months_after(quarter, 3)),
        ]
    month = today.replace(day=1)
    year = date(today.year, 1, 1)
    return [
        ("last month", _months_after(month, -1), month),
        ("this month", month, _months_after(month, 1)),
        ("last year", _months_after(year, -12), year),
        ("this year", year, _months_after(year, 12)),
        ("yesterday", today - timedelta(1), today),
    ]


def _months_after(first_day: date, months: int) -> date:
    years, month = divmod(first_day.month - 1 + months, 12)
    return date(first_day.year + years, month + 1, 1)


def _with_inputs(examples: list[dspy.Example]) -> list[dspy.Example]:
    return [example.with_inputs("source", "question") for example in examples]
