"""Giving every question set a `train`, `val` and `test` split, and saying how."""

import random
from collections import defaultdict
from dataclasses import replace

from sourcewise.core.errors import InputError
from sourcewise.core.text import clip, fold
from sourcewise.questions.question import Collection, Question

TEST_SHARE = 0.3
CARVED_VAL_SHARE = 0.1
MOST_CARVED_VAL = 200
FEWEST_TO_CARVE_VAL_FROM = 50
FEWEST_SOURCES_TO_SPLIT_BY = 4


def arrange(collection: Collection, *, resplit: bool) -> tuple[dict[str, list[Question]], list[str]]:
    """The splits under their roles and their own names, and notes on what was done. No seed changes them."""
    own = {name: _numbered(questions) for name, questions in collection.splits.items() if questions}
    roles = {role: name for role, name in collection.roles.items() if name in own}
    notes = [f"The {name} split serves as {role}." for role, name in roles.items() if role != name and len(own) > 1]
    splits = {**own, **{role: own[name] for role, name in roles.items()}}
    if resplit and len(own) > 1:
        if "train" not in splits:
            raise InputError(f"--resplit is for a set with one split, and this one has {', '.join(own)}.")
        # No error, since an experiment's other sets may need the flag.
        notes.append("This set has training questions of its own, so it was not divided again.")
    elif resplit:
        train, test, how = _divide(next(iter(own.values())), TEST_SHARE)
        if not train or not test:
            raise InputError("There are too few different questions to divide. Add more.")
        splits = {"train": train, "test": test}
        notes.append(f"The only split was divided {how}: {len(train):,} questions to train on, {len(test):,} to test.")
    train = splits.get("train", [])
    if "val" not in splits and len(train) >= FEWEST_TO_CARVE_VAL_FROM:
        splits["train"], splits["val"], _ = _divide(train, min(CARVED_VAL_SHARE, MOST_CARVED_VAL / len(train)))
        notes.append(f"{len(splits['val']):,} training questions are set aside as val.")
    return splits, notes + _overlap(splits.get("train", []), splits.get("test", []))


def _numbered(questions: list[Question]) -> list[Question]:
    return [question if question.id else replace(question, id=str(at)) for at, question in enumerate(questions)]


def _identity(question: Question) -> tuple[str, ...]:
    return (fold(question.question), *question.source)


def _divide(questions: list[Question], share: float) -> tuple[list[Question], list[Question], str]:
    """Hold out about `share`. Where there are enough sources, each stays on one side."""
    by_source = len({tuple(question.source) for question in questions}) >= FEWEST_SOURCES_TO_SPLIT_BY
    blocks = defaultdict(list)
    for at, question in enumerate(questions):
        blocks[tuple(question.source) if by_source else _identity(question)].append(at)
    held: set[int] = set()
    for block in random.Random(0).sample(list(blocks.values()), len(blocks))[1:]:
        if len(held) < share * len(questions):
            held.update(block)
    kept = [question for at, question in enumerate(questions) if at not in held]
    return kept, [questions[at] for at in sorted(held)], "by source" if by_source else "by question"


def _overlap(train: list[Question], test: list[Question]) -> list[str]:
    seen = set(map(_identity, train))
    repeated = [question.question for question in test if _identity(question) in seen]
    if not repeated:
        return []
    return [
        f"Warning: train and test overlap in {len(repeated):,} of {len(test):,} test questions, such as "
        f"{clip(repeated[0], 80)!r}. A compiled program's score on those says little."
    ]
