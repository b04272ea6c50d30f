"""A question set: a `datasets.DatasetDict` that knows how it is split, sampled and scored."""

import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import datasets
import dspy

from sourcewise.core.errors import InputError
from sourcewise.core.sequences import interleaved
from sourcewise.core.source import Source
from sourcewise.questions.question import Question
from sourcewise.sources.opening import open_source, paths_of

MOST_SOURCES_NAMED = 20
_Row = dict[str, Any]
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
        """Return a set of these splits, without any that is empty."""
        question_set = cls()
        for name, questions in splits.items():
            if questions:
                rows = [vars(question) for question in questions]
                question_set[name] = datasets.Dataset.from_list(rows, features=FEATURES)
        return question_set

    def files(self) -> list[Path]:
        """Return the files that the set reads, and so that no output may replace."""
        sources: set[str] = set()
        for split in self.values():
            for row_sources in split["source"]:
                sources.update(row_sources)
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
        """Return a split as examples for any DSPy optimizer or evaluator, with their sources open.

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
            rows = _rows_about(only, rows, split)
        if per_source is not None:
            rows = _sample_by_source(rows, per_source, seed)[:limit]
        rows = _sample(rows, limit, seed)
        opened = {path: self.open_source(path) for path in _sources_of(rows)}
        return [_example(row, [opened[path] for path in row["source"]]) for row in rows]


def _rows_about(only: str, rows: list[_Row], split: str) -> list[_Row]:
    """Return the rows about the source that `only` names, or about any of several that it joins by commas."""
    names = [only, *(name.strip() for name in only.split(","))]
    sources = _sources_of(rows)
    wanted = {source for source in sources if any(_is_named(source, name) for name in names)}
    if not wanted:
        stems = sorted({Path(source).stem for source in sources})[:MOST_SOURCES_NAMED]
        raise InputError(f"No {split} question is about {only!r}. Sources include: {', '.join(stems)}.")
    return [row for row in rows if wanted.intersection(row["source"])]


def _sources_of(rows: list[_Row]) -> list[str]:
    """Return each source that the rows name, once, in order."""
    return list(dict.fromkeys(source for row in rows for source in row["source"]))


def _is_named(source: str, name: str) -> bool:
    """Tell whether the name is the source's file name without its suffix, or the end of its path."""
    parts = Path(name).parts
    return name == Path(source).stem or Path(source).parts[-len(parts) :] == parts


def _sample(rows: list[_Row], limit: int | None, seed: int) -> list[_Row]:
    """Return a seeded sample of the rows in their own order, taken from each `group` in turn."""
    if limit is None or limit >= len(rows):
        return rows
    groups = defaultdict(list)
    for position in random.Random(seed).sample(range(len(rows)), len(rows)):
        groups[rows[position]["group"]].append(position)
    positions = interleaved(groups.values())
    return [rows[position] for position in sorted(positions[:limit])]


def _sample_by_source(rows: list[_Row], size: int, seed: int) -> list[_Row]:
    """Return `size` rows of each source that has as many, source after source in a seeded order."""
    by_source = defaultdict(list)
    for row in rows:
        by_source[tuple(row["source"])].append(row)
    most = max(len(group) for group in by_source.values())
    if not 1 <= size <= most:
        raise InputError(f"--per-source must be from 1 to {most}, the most that a source has.")
    groups = [group for group in by_source.values() if len(group) >= size]
    rng = random.Random(seed)
    sampled = []
    for group in rng.sample(groups, len(groups)):
        sampled += rng.sample(group, size)
    return sampled


def _example(row: _Row, sources: list[Source]) -> dspy.Example:
    example = dspy.Example(**row)
    example["source"] = sources[0] if len(sources) == 1 else sources
    inputs = ["source", "question"]
    if row["choices"]:
        inputs.append("choices")
    return example.with_inputs(*inputs)
