"""Labelled questions from a source alone. Code draws each with its answer, and a model only words it."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from sourcewise.core.errors import InputError, RunError
from sourcewise.core.outputs import check_output, check_untouched, save_output
from sourcewise.core.progress import progress
from sourcewise.core.source import Source
from sourcewise.lm.context import STAGE_SETTINGS, ProfileSetting, scoring
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.providers import concurrently, resolve_model, using
from sourcewise.programs.base import glossary_text
from sourcewise.programs.profile import profile_of, using_profile
from sourcewise.questions.drawing.drafts import Draft, round_robin
from sourcewise.questions.drawing.graph import graph_drafts
from sourcewise.questions.drawing.passages import passage_drafts
from sourcewise.questions.drawing.queries import query_drafts
from sourcewise.questions.drawing.wording import Wording
from sourcewise.questions.question import MODEL_WRITTEN, Question
from sourcewise.questions.question_set import QuestionSet
from sourcewise.questions.writing import check_question_file, row_of, text_of_rows
from sourcewise.sources.opening import SourceLike, listed_sources, open_sources, paths_of, storable_name

DRAWERS: dict[str, Callable[[Any, Wording, random.Random], Iterator[Draft]]] = {
    "graph": graph_drafts,
    "table": query_drafts,
    "database": query_drafts,
    "document": passage_drafts,
}
USUAL_COUNTS = {"graph": 400, "table": 40, "database": 240, "document": 30}
MOST_QUESTIONS = 5000
TRIES_FOR_A_QUESTION = 3
TRIES_BEFORE_GIVING_UP = 24
ONE_TEST_IN = 5
LEFT_PLAIN = (
    "A small model rewords few questions on a graph, table or database, so most have code's stiff but exact wording. "
    "A stronger --teacher rewords them all."
)


def draw_questions(
    source: SourceLike | Sequence[SourceLike],
    *,
    count: int | None = None,
    out: str | PathLike[str] | None = None,
    seed: int = 0,
    glossary: str = "",
    profile: ProfileSetting = "auto",
    hold_out: bool = True,
    model: str | dspy.BaseLM | None = None,
    teacher: str | dspy.BaseLM | None = None,
    threads: int | None = None,
) -> QuestionSet:
    """Return up to `count` model-written questions with their answers, which `out` receives as a CSV file.

    `teacher`, or else `model`, words them. `glossary` and `profile` are as in a program's settings.
    With `hold_out`, a fifth are the test split. The set's `notes` say how it went.
    """
    sources = open_sources(source)
    lm = resolve_model(teacher or model)
    if count is None:
        count = max(USUAL_COUNTS[opened.kind] for opened in sources)
    if not 1 <= count <= MOST_QUESTIONS:
        raise InputError(f"--count must be from 1 to {MOST_QUESTIONS:,}, and is {count}.")
    files = paths_of([*listed_sources(source), *sources])
    if out:
        check_question_file(Path(out))
        check_output(out, files, models=[lm])
        check_untouched(out)

    with using(lm, threads), scoring(), using_profile(profile), STAGE_SETTINGS.update(glossary=glossary_text(glossary)):
        questions, tried = _draw(sources, count, random.Random(seed))
        notes = _notes(sources, lm, wanted=count, tried=tried, kept=len(questions))
    if not tried:
        raise InputError(f"No question can be drawn from {_names(sources)}: it has too few facts with a short answer.")
    if not questions:
        raise RunError(
            f"None of {tried:,} wordings by {lm.model} led back to its answer. Name a stronger model with --teacher."
        )

    splits = _split(questions, seed, hold_out=hold_out)
    sources_by_name = {opened.name: opened for opened in sources}
    drawn = QuestionSet.of(splits)
    drawn.name = f"drawn from {storable_name(sources[0])}"
    drawn.open_source = sources_by_name.__getitem__
    drawn.own_files = files
    drawn.notes = notes
    if out:
        save_output(out, _as_csv(splits, sources_by_name, Path(out).expanduser()), result=drawn)
    return drawn


def _draw(sources: list[Source], count: int, rng: random.Random) -> tuple[list[Question], int]:
    """Word drafts from the sources in turn. Return the questions that were kept, and how many drafts were tried."""
    wording = Wording()
    drafts = round_robin([_drafts_of(source, wording, rng) for source in sources])
    kept: dict[tuple[str, str], Question] = {}
    tried = 0
    with progress("Wording questions", count) as advance:

        def word(drawn: tuple[Source, Draft]) -> Question | None:
            question = _worded(*drawn)
            if question:
                advance()
            return question

        while True:
            most_tries = count * TRIES_FOR_A_QUESTION if kept else TRIES_BEFORE_GIVING_UP
            batch_size = max(min(count - len(kept), most_tries - tried), 0)
            batch = list(islice(drafts, batch_size))
            if not batch:
                return list(kept.values()), tried
            tried += len(batch)
            for question in concurrently(word, batch):
                if question:
                    kept.setdefault((question.source[0], question.question.casefold()), question)


def _drafts_of(source: Source, wording: Wording, rng: random.Random) -> Iterator[tuple[Source, Draft]]:
    """Return the source's drafts, each with the source."""
    return ((source, draft) for draft in DRAWERS[source.kind](source, wording, rng))


def _worded(source: Source, draft: Draft) -> Question | None:
    """Return the draft as a question, or None if the model found no wording that leads back to its answer."""
    try:
        text = draft.word()
    except UNUSABLE_REPLY:
        return None
    if not text:
        return None
    return Question(
        text, draft.answers, [source.name], sql=draft.sql, tags=[MODEL_WRITTEN], rows=draft.rows, ordered=draft.ordered
    )


def _split(questions: list[Question], seed: int, *, hold_out: bool) -> dict[str, list[Question]]:
    """Divide the questions into `train` and `test`, and number those of each."""
    held_out: set[int] = set()
    if hold_out:
        held_out = set(random.Random(seed).sample(range(len(questions)), len(questions) // ONE_TEST_IN))
    splits: dict[str, list[Question]] = {"train": [], "test": []}
    for position, question in enumerate(questions):
        split = splits["test" if position in held_out else "train"]
        split.append(replace(question, id=str(len(split))))
    return splits


def _notes(sources: list[Source], lm: dspy.BaseLM, *, wanted: int, tried: int, kept: int) -> list[str]:
    notes = [
        f"Drew {kept:,} model-written questions from {_names(sources)}, worded by {lm.model}. "
        f"{tried - kept:,} more were dropped, since they did not lead back to their answers."
    ]
    if profile_of().leaves_drafts_plain and any(source.kind != "document" for source in sources):
        notes.append(LEFT_PLAIN)
    if kept < wanted:
        notes.append(f"That is fewer than {wanted:,}: no more could be drawn, or worded well.")
    return notes


def _names(sources: list[Source]) -> str:
    return ", ".join(storable_name(source) for source in sources)


def _as_csv(splits: dict[str, list[Question]], sources_by_name: dict[str, Source], file: Path) -> str:
    rows = []
    for split, questions in splits.items():
        for question in questions:
            source = sources_by_name[question.source[0]]
            rows.append(row_of(question, [source], file, split))
    return text_of_rows(rows)
