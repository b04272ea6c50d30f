"""Labelled questions from a source alone. Code draws each with its answer, and a model only words it."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, repeat
from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from sourcewise.core.errors import InputError, RunError
from sourcewise.core.outputs import check_output, check_untouched, save_output
from sourcewise.core.progress import progress
from sourcewise.core.source import Source
from sourcewise.lm.context import GLOSSARY, IS_REPEATABLE
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.providers import concurrently, resolve_model, using
from sourcewise.lm.tokens import is_small
from sourcewise.questions.drawing.drafts import Draft, in_turn
from sourcewise.questions.drawing.graph import graph_drafts
from sourcewise.questions.drawing.passages import passage_drafts
from sourcewise.questions.drawing.queries import query_drafts
from sourcewise.questions.drawing.wording import Wording
from sourcewise.questions.question import MODEL_WRITTEN, Question
from sourcewise.questions.question_set import QuestionSet
from sourcewise.questions.writing import check_question_file, row_of, text_of_rows
from sourcewise.signatures.conversation import A_GLOSSARY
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
    hold_out: bool = True,
    model: str | dspy.BaseLM | None = None,
    teacher: str | dspy.BaseLM | None = None,
    threads: int | None = None,
) -> QuestionSet:
    """Up to `count` model-written questions with their answers, which `out` receives as a CSV file.

    `teacher`, or else `model`, words them. With `hold_out`, a fifth are the test split. `notes` say how it went.
    """
    sources, lm = open_sources(source), resolve_model(teacher or model)
    count = max(USUAL_COUNTS[each.kind] for each in sources) if count is None else count
    if not 1 <= count <= MOST_QUESTIONS:
        raise InputError(f"--count must be from 1 to {MOST_QUESTIONS:,}, and is {count}.")
    files = paths_of([*listed_sources(source), *sources])
    if out:
        check_question_file(Path(out))
        check_output(out, files, models=[lm])
        check_untouched(out)
    with using(lm, threads), IS_REPEATABLE.set_to(True), GLOSSARY.set_to(glossary and A_GLOSSARY.format(glossary)):
        kept, tried = _draw(sources, count, random.Random(seed))

    names, by_name = ", ".join(map(storable_name, sources)), {each.name: each for each in sources}
    if not tried:
        raise InputError(f"No question can be drawn from {names}: it has too few facts with a short answer.")
    if not kept:
        raise RunError(
            f"None of {tried:,} wordings by {lm.model} led back to its answer. Name a stronger model with --teacher."
        )
    tested = set(random.Random(seed).sample(range(len(kept)), len(kept) // ONE_TEST_IN)) if hold_out else set()
    splits = {
        name: [each for at, each in enumerate(kept) if (at in tested) == (name == "test")] for name in ("train", "test")
    }
    drawn = QuestionSet.of({name: [replace(q, id=str(at)) for at, q in enumerate(own)] for name, own in splits.items()})
    drawn.name = f"drawn from {storable_name(sources[0])}"
    drawn.open_source, drawn.own_files = by_name.__getitem__, files
    drawn.notes = [
        f"Drew {len(kept):,} model-written questions from {names}, worded by {lm.model}. "
        f"{tried - len(kept):,} more were dropped, since they did not lead back to their answers.",
        *[LEFT_PLAIN] * (is_small(lm) and any(each.kind != "document" for each in sources)),
        *[f"That is fewer than {count:,}: no more could be drawn, or worded well."] * (len(kept) < count),
    ]
    if out:
        rows = []
        for name, own in splits.items():
            rows += [row_of(each, [by_name[each.source[0]]], Path(out).expanduser(), name) for each in own]
        save_output(out, text_of_rows(rows), result=drawn)
    return drawn


def _draw(sources: list[Source], count: int, chance: random.Random) -> tuple[list[Question], int]:
    """The questions that were kept, and how many were tried."""
    wording, kept, tried = Wording(), dict[tuple[str, str], Question](), 0
    drafts = in_turn(zip(repeat(each), DRAWERS[each.kind](each, wording, chance)) for each in sources)
    with progress("Wording questions", count) as advance:

        def worded(drawn: tuple[Source, Draft]) -> Question | None:
            source, draft = drawn
            try:
                text = draft.word()
            except UNUSABLE_REPLY:
                return None
            advance(bool(text))
            if not text:
                return None
            return Question(
                text,
                draft.answers,
                [source.name],
                sql=draft.sql,
                tags=[MODEL_WRITTEN],
                rows=draft.rows,
                ordered=draft.ordered,
            )

        while True:
            most = count * TRIES_FOR_A_QUESTION if kept else TRIES_BEFORE_GIVING_UP
            if not (batch := list(islice(drafts, max(min(count - len(kept), most - tried), 0)))):
                return list(kept.values()), tried
            tried += len(batch)
            for question in filter(None, concurrently(worded, batch)):
                kept.setdefault((question.source[0], question.question.casefold()), question)
