"""A question set: a `datasets.DatasetDict` that knows how it is split, sampled and scored."""

import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from types import MappingProxyType
from typing import Any

import datasets
import dspy

from sourcewise.core.errors import InputError
from sourcewise.core.source import Source
from sourcewise.questions.question import Question
from sourcewise.sources.opening import open_source, paths_of

_TEXT = datasets.Value("string")
# Stated, so that `datasets` guesses no types: it would turn "2020-01-01" into a date.
FEATURES = datasets.Features(
    {
        "id": _TEXT,
        "question": _TEXT,
        "answer": datasets.List(_TEXT),
        "source": datasets.List(_TEXT),
        "choices": datasets.List(_TEXT),
        "sql": _TEXT,
        "plan": _TEXT,
        "group": _TEXT,
        "canonical": datasets.List(_TEXT),
        "alternatives": datasets.List(datasets.List(_TEXT)),
        "tags": datasets.List(_TEXT),
        "spans": datasets.List(datasets.List(datasets.Value("int64"))),
        "rows": datasets.List(datasets.List(_TEXT)),
        "ordered": datasets.Value("bool"),
        "official": datasets.Value("bool"),
    }
)


class QuestionSet(datasets.DatasetDict):
    """Splits by name. `notes` says how they were made, and `metrics` how they are scored, the main one first.

    With no `metrics`, those that suit the questions are used.
    """

    name: str = "questions"
    path: str = ""
    own_files: Sequence[Path] = ()
    """What it reads besides the sources that its questions name."""
    notes: Sequence[str] = ()
    metrics: Sequence[str] = ()
    options: Mapping[str, Any] = MappingProxyType({})
    """With `path`, what another machine needs to load the same set."""
    open_source: Callable[[str], Source] = staticmethod(open_source)

    @classmethod
    def of(cls, splits: Mapping[str, list[Question]]) -> "QuestionSet":
        rows = {name: [vars(question) for question in questions] for name, questions in splits.items() if questions}
        return cls({name: datasets.Dataset.from_list(listed, features=FEATURES) for name, listed in rows.items()})

    def files(self) -> list[Path]:
        """What the set reads, and so what no output may replace."""
        sources = {source for split in self.values() for sources in split["source"] for source in sources}
        return [*self.own_files, *paths_of(sorted(sources))]

    def examples(
        self,
        split: str = "test",
        *,
        limit: int | None = None,
        seed: int = 0,
        only: str | None = None,
        per_source: int | None = None,
    ) -> list[dspy.Example]:
        """A split as examples for any DSPy optimizer or evaluator, with their sources open.

        `limit` takes a seeded sample, and a smaller one is part of a larger. `only` keeps one source's questions,
        or those of several, joined by commas.
        `per_source` samples that many from each source that has enough, which spares reading many sources.
        """
        if split not in self:
            raise InputError(f"{self.name} has no {split!r} split. It has: {', '.join(self)}.")
        if limit is not None and limit < 1:
            raise InputError(f"--limit must be at least 1, and is {limit}.")
        rows = self[split].to_list()
        if only is not None:
            names = sorted({Path(source).stem for row in rows for source in row["source"]})
            wanted = [only, *map(str.strip, only.split(","))]
            rows = [row for row in rows if any(_is_named(each, name) for each in row["source"] for name in wanted)]
            if not rows:
                raise InputError(f"No {split} question is about {only!r}. Sources include: {', '.join(names[:20])}.")
        if per_source is not None:
            rows = _sample_by_source(rows, per_source, seed)[:limit]
        rows = _sample(rows, limit, seed)
        opened = {
            path: self.open_source(path) for path in dict.fromkeys(path for row in rows for path in row["source"])
        }
        return [_example(row, [opened[path] for path in row["source"]]) for row in rows]


def _is_named(source: str, name: str) -> bool:
    return name == Path(source).stem or Path(source).parts[-len(Path(name).parts) :] == Path(name).parts


def _sample(rows: list[dict[str, Any]], limit: int | None, seed: int) -> list[dict[str, Any]]:
    if limit is None or limit >= len(rows):
        return rows
    groups = defaultdict(list)
    for position in random.Random(seed).sample(range(len(rows)), len(rows)):
        groups[rows[position]["group"]].append(position)
    in_turn = [position for turn in zip_longest(*groups.values()) for position in turn if position is not None]
    return [rows[position] for position in sorted(in_turn[:limit])]


def _sample_by_source(rows: list[dict[str, Any]], size: int, seed: int) -> list[dict[str, Any]]:
    by_source, chance = defaultdict(list), random.Random(seed)
    for row in rows:
        by_source[tuple(row["source"])].append(row)
    groups = [group for group in by_source.values() if len(group) >= size > 0]
    if not groups:
        raise InputError(
            f"--per-source must be from 1 to {max(map(len, by_source.values()))}, the most that a source has."
        )
    return [row for group in chance.sample(groups, len(groups)) for row in chance.sample(group, size)]


def _example(row: dict[str, Any], sources: list[Source]) -> dspy.Example:
    example = dspy.Example(**{**row, "source": sources[0] if len(sources) == 1 else sources})
    return example.with_inputs("source", "question", *(["choices"] if row["choices"] else []))
