"""Trains the default model's adapter, and writes it into the package. Run again, it goes on where it stopped.

Usage: python scripts/adapter.py DATA_FOLDER

The first round is an ordinary `compile` on Spider. The second adds more databases, and WikiTableQuestions' tables.
Those make the model slow to join and to group, so a gentler third round is mostly on databases again.
"""

import random
import shutil
import sys
from collections import Counter, defaultdict
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import dspy
from adapter_lessons import date_examples, declining_lessons, reading_lessons, without_a_column

import sourcewise
from sourcewise.experiments.loading import load_dataset
from sourcewise.lm.backends.embedded import PLAIN_MODEL
from sourcewise.lm.context import scoring
from sourcewise.lm.providers import using
from sourcewise.local.lora import SHIPPED_FILE, Lora
from sourcewise.local.training import Lesson, train
from sourcewise.local.weights import Model
from sourcewise.optimizers.finetune.lessons import SQL_SIGNATURES, find_lessons
from sourcewise.optimizers.job import Job
from sourcewise.scoring.loop import source_key

FIRST_ROUND_QUESTIONS = 800
QUESTIONS = 14
"""The most on one database."""
SHARE_WITHOUT_A_COLUMN = 0.35
SHARE_TOLD_THE_DATE = 0.3
DATABASES = 60
TABLES_QUERIED = 200
TABLES_READ_WHOLE = 40
LAST_QUESTIONS = 28
LAST_DATABASES = 32
FEWEST_NEW_QUESTIONS = 9
LAST_TABLES_QUERIED = 24
LAST_TABLES_READ_WHOLE = 4
LAST_LEARNING_RATE = 2.5e-4
EARLIEST_TODAY = date(2021, 1, 1)
DAYS_OF_TODAY = 3000


def first_round(data: Path) -> Lora:
    """Return the adapter that a user gets by compiling the plain model on some of Spider's training questions."""
    compiled = sourcewise.compile(
        "structgpt", f"spider:{data / 'spider'}", optimizer="finetune", limit=FIRST_ROUND_QUESTIONS, model=PLAIN_MODEL
    )
    lora = compiled.stages()["database.write"].lora
    if lora is None:
        sys.exit("The first round did not help on validation questions, so there is no adapter to go on from.")
    return lora


def second_round_lessons(data: Path, scratch: Path) -> list[Lesson]:
    """Return the lessons on databases and on tables."""
    generator = random.Random(0)
    with using(sourcewise.connect(PLAIN_MODEL)), scoring():
        databases = by_source(f"spider:{data / 'spider-more'}")
        on_databases = [database_lessons(examples, scratch, generator, QUESTIONS) for examples in databases]
        tables = by_source(f"wtq:{data / 'wtq'}")
        queried = [labelled_lessons(examples, some_day(generator), generator) for examples in tables]
        read_whole = [reading_lessons(examples) for examples in tables]
    return [
        *cheapest(on_databases, DATABASES),
        *cheapest(queried, TABLES_QUERIED),
        *cheapest(read_whole, TABLES_READ_WHOLE),
    ]


def third_round_lessons(data: Path, scratch: Path, taught: list[Lesson]) -> list[Lesson]:
    """Return lessons on queries and questions that are not among those `taught`."""
    generator = random.Random(1)
    asked = {lesson.prompt[-1]["content"].rpartition("Question: ")[2] for lesson in taught}

    def new(examples: list[dspy.Example]) -> list[dspy.Example]:
        queries = {example.sql for example in examples if example.sql and example.question.strip() in asked}
        return [example for example in examples if example.question.strip() not in asked and example.sql not in queries]

    with using(sourcewise.connect(PLAIN_MODEL)), scoring():
        databases = [
            examples
            for examples in map(new, by_source(f"spider:{data / 'spider-more'}"))
            if len(examples) >= FEWEST_NEW_QUESTIONS
        ]
        on_databases = [database_lessons(examples, scratch, generator, LAST_QUESTIONS) for examples in databases]
        tables = [
            examples for examples in map(new, by_source(f"wtq:{data / 'wtq'}")) if len(examples) >= FEWEST_NEW_QUESTIONS
        ]
        queried = [labelled_lessons(examples, some_day(generator), generator) for examples in tables]
        read_whole = [reading_lessons(examples) for examples in tables]
    return [
        *cheapest(on_databases, LAST_DATABASES),
        *cheapest(queried, LAST_TABLES_QUERIED),
        *cheapest(read_whole, LAST_TABLES_READ_WHOLE),
    ]


def cheapest(by_source: list[list[Lesson]], sources: int) -> list[Lesson]:
    """Return the lessons of the sources that teach the most for their length, so that two cores can train on them."""

    def characters_a_lesson(lessons: list[Lesson]) -> float:
        return len(lessons[0].prompt[0]["content"]) / len(lessons)

    ranked = sorted(filter(None, by_source), key=characters_a_lesson)
    return [lesson for lessons in ranked[:sources] for lesson in lessons]


def database_lessons(examples: list[dspy.Example], scratch: Path, generator: random.Random, most: int) -> list[Lesson]:
    """Return the lessons on one database: queries that all differ, questions on its dates, and some to decline."""
    generator.shuffle(examples)
    distinct = list({example.sql: example for example in examples}.values())
    today = some_day(generator)
    lessons = []
    if generator.random() < SHARE_WITHOUT_A_COLUMN:
        distinct, unanswerable, column = without_a_column(distinct, scratch, generator)
        lessons += declining_lessons(unanswerable, column, today)
    chosen = distinct[:most] + date_examples(distinct[0], today, generator)
    return lessons + labelled_lessons(chosen, today, generator)


def labelled_lessons(examples: list[dspy.Example], today: date | None, generator: random.Random) -> list[Lesson]:
    """Return the lessons of the stages that write SQL. No model is asked."""
    program = sourcewise.load_program("structgpt", today=today)
    job = Job(examples, metric=lambda *_: 0.0, calls=0, seed=generator.randrange(2**32))
    lessons = find_lessons(program, job, trains=True).lessons
    return [lesson for lesson in lessons if lesson.signature in SQL_SIGNATURES]


def by_source(name: str) -> list[list[dspy.Example]]:
    """Return a benchmark's training questions, in a list for each source. Its validation questions are left out."""
    groups = defaultdict(list)
    for example in load_dataset(name).examples("train"):
        groups[tuple(source_key(example))].append(example)
    return list(groups.values())


def some_day(generator: random.Random) -> date | None:
    """Return a date to give as today's, or often none, as when a program is scored."""
    if generator.random() < SHARE_TOLD_THE_DATE:
        return EARLIEST_TODAY + timedelta(generator.randrange(DAYS_OF_TODAY))
    return None


def later_rounds(data: Path, start: Lora) -> Lora:
    """Return the finished adapter."""
    with TemporaryDirectory() as scratch:
        second = second_round_lessons(data, Path(scratch))
    with TemporaryDirectory() as scratch:
        third = third_round_lessons(data, Path(scratch), second)
    print(dict(Counter(lesson.place for lesson in second + third)))
    model = Model.named(PLAIN_MODEL.removeprefix("local/"))
    lora = train(model, second, start=start).lora
    return train(model, third, start=lora, learning_rate=LAST_LEARNING_RATE).lora


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    shutil.copyfile(later_rounds(folder, first_round(folder)).path, SHIPPED_FILE)
