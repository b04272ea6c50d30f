"""Giving every question set a `train`, `val` and `test` split, and saying how."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.files import digest
from sourcewise.core.text import WARNING, clip, fold
from sourcewise.questions.question import Collection, Question

TEST_SHARE = 0.3
CARVED_VAL_SHARE = 0.1
MOST_CARVED_VAL = 200
FEWEST_TO_CARVE_VAL_FROM = 50
FEWEST_SOURCES_TO_SPLIT_BY = 4
DIGITS = 12


def arrange(
    collection: Collection, *, resplit: bool, training_side: str = ""
) -> tuple[dict[str, list[Question]], list[str]]:
    """Return the splits under their own names and their roles, and notes on what was done. No seed changes them.

    `training_side` is what `side_of` gave for an earlier division. A set of one split is divided so again, if it has
    questions on both sides.
    """
    own = {name: _numbered(questions) for name, questions in collection.splits.items() if questions}
    splits = dict(own)
    notes = []
    for role, name in collection.roles.items():
        if name in own:
            splits[role] = own[name]
            if role != name and len(own) > 1:
                notes.append(f"The {name} split serves as {role}.")

    remembered = _divided_as_before(own, training_side)
    if remembered:
        splits = remembered
        counts = f"{len(splits['train']):,} questions to train on, {len(splits['test']):,} to test"
        notes.append(f"The only split was divided as when the program was compiled: {counts}.")
    elif resplit and len(own) > 1:
        if "train" not in splits:
            raise InputError(f"--resplit is for a set with one split, and this one has {', '.join(own)}.")
        # No error, since an experiment's other sets may need the flag.
        notes.append("This set has training questions of its own, so it was not divided again.")
    elif resplit:
        (questions,) = own.values()
        train, test = _divide(questions, TEST_SHARE)
        if not train or not test:
            raise InputError("There are too few different questions to divide. Add more.")
        splits = {"train": train, "test": test}
        how = "by source" if _is_divided_by_source(questions) else "by question"
        notes.append(f"The only split was divided {how}: {len(train):,} questions to train on, {len(test):,} to test.")

    train = splits.get("train", [])
    if "val" not in splits and len(train) >= FEWEST_TO_CARVE_VAL_FROM:
        val_share = min(CARVED_VAL_SHARE, MOST_CARVED_VAL / len(train))
        splits["train"], splits["val"] = _divide(train, val_share)
        notes.append(f"{len(splits['val']):,} training questions are set aside as val.")
    notes += _overlap_warnings(splits.get("train", []), splits.get("test", []))
    return splits, notes


def side_of(rows: Sequence[dict[str, Any]]) -> str:
    """Return digests of these questions, by which they are known in a file that has been moved, sorted or added to."""
    return " ".join(sorted({_digest(row["question"], row["source"]) for row in rows}))


def _digest(question: str, sources: Sequence[str]) -> str:
    return digest([fold(question), [Path(source).name for source in sources]])[:DIGITS]


def _divided_as_before(own: dict[str, list[Question]], training_side: str) -> dict[str, list[Question]]:
    """Return `train` and `test`; or nothing, if the set has splits of its own or lies all on one side."""
    if len(own) > 1 or not training_side:
        return {}
    trained = set(training_side.split())
    splits: dict[str, list[Question]] = {"train": [], "test": []}
    (questions,) = own.values()
    for question in questions:
        side = "train" if _digest(question.question, question.source) in trained else "test"
        splits[side].append(question)
    return splits if all(splits.values()) else {}


def _numbered(questions: list[Question]) -> list[Question]:
    """Return the questions, with its position as the id of each that has none."""
    numbered = list(questions)
    for position, question in enumerate(questions):
        if not question.id:
            numbered[position] = replace(question, id=str(position))
    return numbered


def _identity(question: Question) -> tuple[str, ...]:
    return (fold(question.question), *question.source)


def _is_divided_by_source(questions: list[Question]) -> bool:
    return len({tuple(question.source) for question in questions}) >= FEWEST_SOURCES_TO_SPLIT_BY


def _divide(questions: list[Question], share: float) -> tuple[list[Question], list[Question]]:
    """Return the questions to keep, and about `share` of them to hold out.

    The repeats of a question stay on one side; and where there are enough sources, so do all of a source's.
    """
    by_source = _is_divided_by_source(questions)
    blocks = defaultdict(list)
    for position, question in enumerate(questions):
        key = tuple(question.source) if by_source else _identity(question)
        blocks[key].append(position)
    shuffled = random.Random(0).sample(list(blocks.values()), len(blocks))
    held_out: set[int] = set()
    for block in shuffled[1:]:  # the first is always kept, so that something is
        if len(held_out) < share * len(questions):
            held_out.update(block)
    kept = [question for position, question in enumerate(questions) if position not in held_out]
    return kept, [questions[position] for position in sorted(held_out)]


def _overlap_warnings(train: list[Question], test: list[Question]) -> list[str]:
    seen = {_identity(question) for question in train}
    repeated = [question.question for question in test if _identity(question) in seen]
    if not repeated:
        return []
    return [
        f"{WARNING} train and test overlap in {len(repeated):,} of {len(test):,} test questions, such as "
        f"{clip(repeated[0], 80)!r}. A compiled program's score on those says little."
    ]
