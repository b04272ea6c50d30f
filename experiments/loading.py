"""Loading a benchmark or a user's questions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from sourcewise.core.errors import InputError, look_up
from sourcewise.experiments.benchmarks import BENCHMARKS
from sourcewise.questions.files import load_question_file, load_records
from sourcewise.questions.question import Collection, Question
from sourcewise.questions.question_set import QuestionSet
from sourcewise.questions.splits import arrange, side_of
from sourcewise.sources.opening import listed_sources, open_source, paths_of

PathName: TypeAlias = str | PathLike[str]
Data: TypeAlias = QuestionSet | PathName | Iterable[Any]
BENCHMARK = re.compile(r"(?P<name>[A-Za-z][\w-]+):(?P<folder>.*)")
TRAINING_SIDE = "training_side"
COLUMNS = "columns"


def load_dataset(
    data: Data,
    *,
    source: PathName | Sequence[PathName] = (),
    resplit: bool = False,
    columns: Mapping[str, str] | None = None,
    fields: Sequence[str] = (),
    compiled: Any = None,
    training_side: str = "",
    **reading: Any,
) -> QuestionSet:
    """Load `NAME:FOLDER`; or files, a `Dataset` or a `DatasetDict` with `question` and `answer` columns.

    A file may also be a sheet of right cells for `extract`, whose columns `fields` describes.
    `columns` maps those names to your own. `source` serves the rows that name none, and `reading` overrules guesses
    about the sources, as in `open_source`. `resplit` divides a set that has only one split.
    If the program `compiled` was compiled on these questions, they are mapped and divided as they were then.
    `training_side` is that division alone.
    """
    provenance = getattr(compiled, "provenance", {})
    training_side = training_side or provenance.get(TRAINING_SIDE, "")
    if isinstance(data, QuestionSet):
        return _divided_again(data, training_side)
    sources = source_names(source)
    path = str(data) if isinstance(data, str | PathLike) else ""
    if not columns and path and Path(path).name == provenance.get("data"):
        columns = provenance.get(COLUMNS)
    benchmark = BENCHMARK.fullmatch(path)
    if benchmark and not Path(path).exists():
        name = benchmark["name"].lower()
        collection = _benchmark(name, Path(benchmark["folder"]).expanduser())
    else:
        name, collection = _own_questions(data, sources, columns or {}, fields)
        collection.open_source = partial(open_source, **reading)
    if not any(collection.splits.values()):
        raise InputError(f"{path or 'The data'} holds no questions.")

    splits, notes = arrange(collection, resplit=resplit, training_side=training_side)
    other_inputs = list(sources)
    if reading.get("names"):
        other_inputs.append(reading["names"])
    questions = QuestionSet.of(splits)
    questions.name = name
    questions.path = path
    questions.notes = [*collection.notes, *notes]
    questions.own_files = [file.absolute() for file in (*collection.files, *paths_of(other_inputs))]
    questions.metrics = collection.metrics
    questions.open_source = collection.open_source
    questions.options = {"source": sources, "resplit": resplit, "columns": columns, "fields": list(fields), **reading}
    if training_side:
        questions.options = {**questions.options, TRAINING_SIDE: training_side}
    return questions


def how_split(questions: QuestionSet) -> dict[str, Any]:
    """Return what a compiled program keeps, so that its questions can be loaded in the same way again."""
    kept: dict[str, Any] = {}
    if questions.options.get(COLUMNS):
        kept[COLUMNS] = dict(questions.options[COLUMNS])
    if questions.options.get("resplit") or questions.options.get(TRAINING_SIDE):
        rows = []
        for split in {"train", "val"} & questions.keys():
            rows += questions[split].to_list()
        kept[TRAINING_SIDE] = side_of(rows)
    return kept


def _divided_again(questions: QuestionSet, training_side: str) -> QuestionSet:
    """Return a set that was loaded undivided from a path, as it was divided for a compiled program."""
    is_undivided = "train" not in questions and TRAINING_SIDE not in questions.options
    if not (training_side and is_undivided and questions.path):
        return questions
    return load_dataset(questions.path, training_side=training_side, **questions.options)


def source_names(source: PathName | Sequence[PathName]) -> list[str]:
    """Return the path or URL of each source. An open source is refused, since a question set holds only text."""
    listed = listed_sources(source)
    if not _are_paths(listed):
        raise InputError("Name the questions' source by its path or URL.")
    return [str(name) for name in listed]


def _are_paths(values: Iterable[Any]) -> bool:
    return all(isinstance(value, str | PathLike) for value in values)


def _own_questions(
    data: Any, sources: list[str], columns: Mapping[str, str], fields: Sequence[str]
) -> tuple[str, Collection]:
    """Return the name and the questions of one file, of several files, or of records in memory."""
    if isinstance(data, str | PathLike):
        return Path(data).name, _own_file(Path(data).expanduser(), sources, columns, fields)
    if isinstance(data, list | tuple) and data and _are_paths(data):
        paths = [Path(name).expanduser() for name in data]
        files = [_own_file(path, sources, columns, fields) for path in paths]
        return " + ".join(path.name for path in paths), _joined(files)
    return "questions", load_records(data, sources, columns)


def _benchmark(name: str, folder: Path) -> Collection:
    load = look_up(BENCHMARKS, name, "benchmark")
    if not (folder.is_dir() or (folder.is_file() and name.startswith("quality"))):
        raise InputError(f"{folder} is not a folder. Name the one that holds {name}'s files, as {name}:FOLDER.")
    try:
        collection = load(folder)
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise InputError(f"{folder} is not in {name}'s official format ({type(error).__name__}: {error}).") from error
    for question in chain.from_iterable(collection.splits.values()):
        question.official = True
    return collection


def _own_file(path: Path, sources: Sequence[str], columns: Mapping[str, str], fields: Sequence[str]) -> Collection:
    if path.is_dir():
        raise InputError(
            f"{path} is a folder. For a benchmark write NAME:{path}, with one of: {', '.join(BENCHMARKS)}."
        )
    return replace(load_question_file(path, sources, columns, fields=fields), files=[path])


def _joined(files: list[Collection]) -> Collection:
    """Join several files' splits, under their roles. Ids are the files' own only while no two are the same."""
    splits: dict[str, list[Question]] = defaultdict(list)
    for file in files:
        roles = {name: role for role, name in file.roles.items()}
        for name, questions in file.splits.items():
            splits[roles.get(name, name)] += questions
    for name, questions in splits.items():
        ids = {question.id or str(position) for position, question in enumerate(questions)}
        if len(ids) < len(questions):
            splits[name] = [replace(question, id="") for question in questions]

    notes = [note for file in files for note in file.notes]
    paths = []
    for file in files:
        for path in file.files:
            paths.append(path)
            if set(file.splits) == {"test"} and "test" not in path.stem.lower():
                notes.append(
                    f"All of {path} is in the test split. To compile from it, give it a `split` column that says train."
                )
    return Collection(splits, {}, [], notes=notes, files=paths)
