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
from sourcewise.questions.splits import arrange
from sourcewise.sources.opening import listed_sources, open_source, paths_of

PathName: TypeAlias = str | PathLike[str]
Data: TypeAlias = QuestionSet | PathName | Iterable[Any]
BENCHMARK = re.compile(r"([A-Za-z][\w-]+):(.*)")


def load_dataset(
    data: Data,
    *,
    source: PathName | Sequence[PathName] = (),
    resplit: bool = False,
    columns: Mapping[str, str] | None = None,
    **reading: Any,
) -> QuestionSet:
    """Load `NAME:FOLDER`; or files, a `Dataset` or a `DatasetDict` with `question` and `answer` columns.

    `columns` maps those names to your own. `source` serves the rows that name none, and `reading` overrules guesses
    about the sources, as in `open_source`. `resplit` divides a set that has only one split.
    """
    if isinstance(data, QuestionSet):
        return data
    sources, path = source_names(source), ""
    if isinstance(data, list | tuple) and data and all(isinstance(each, str | PathLike) for each in data):
        paths = [Path(each).expanduser() for each in data]
        name = " + ".join(each.name for each in paths)
        collection = _joined([_own_file(each, sources, columns or {}) for each in paths])
        collection.open_source = partial(open_source, **reading)
    elif not isinstance(data, str | PathLike):
        name, collection = "questions", load_records(data, sources, columns or {})
        collection.open_source = partial(open_source, **reading)
    elif (benchmark := BENCHMARK.fullmatch(path := str(data))) and not Path(path).exists():
        name, collection = benchmark[1].lower(), _benchmark(benchmark[1].lower(), Path(benchmark[2]).expanduser())
    else:
        name, collection = Path(path).name, _own_file(Path(path).expanduser(), sources, columns or {})
        collection.open_source = partial(open_source, **reading)
    if not any(collection.splits.values()):
        raise InputError(f"{path or 'The data'} holds no questions.")
    splits, notes = arrange(collection, resplit=resplit)
    questions = QuestionSet.of(splits)
    questions.name, questions.path, questions.notes = name, path, [*collection.notes, *notes]
    others = [*sources, *filter(None, [reading.get("names")])]
    questions.own_files = [each.absolute() for each in (*collection.files, *paths_of(others))]
    questions.metrics, questions.open_source = collection.metrics, collection.open_source
    questions.options = {"source": sources, "resplit": resplit, "columns": columns, **reading}
    return questions


def source_names(source: PathName | Sequence[PathName]) -> list[str]:
    listed = listed_sources(source)
    if not all(isinstance(each, str | PathLike) for each in listed):
        raise InputError("Name the questions' source by its path or URL.")
    return list(map(str, listed))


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


def _own_file(path: Path, sources: Sequence[str], columns: Mapping[str, str]) -> Collection:
    if path.is_dir():
        raise InputError(
            f"{path} is a folder. For a benchmark write NAME:{path}, with one of: {', '.join(BENCHMARKS)}."
        )
    return replace(load_question_file(path, sources, columns), files=[path])


def _joined(files: list[Collection]) -> Collection:
    """Each file's splits under their roles. Ids are the files' own only while no two are the same."""
    splits = defaultdict[str, list[Question]](list)
    for file in files:
        roles = {name: role for role, name in file.roles.items()}
        for name, questions in file.splits.items():
            splits[roles.get(name, name)] += questions
    for name, questions in splits.items():
        if len({each.id or str(at) for at, each in enumerate(questions)}) < len(questions):
            splits[name] = [replace(each, id="") for each in questions]
    notes, paths = [note for file in files for note in file.notes], [path for file in files for path in file.files]
    notes += [
        f"All of {path} is in the test split. To compile from it, give it a `split` column that says train."
        for file in files
        for path in file.files
        if set(file.splits) == {"test"} and "test" not in path.stem.lower()
    ]
    return Collection(splits, {}, [], notes=notes, files=paths)
