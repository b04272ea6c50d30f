"""Loading a benchmark or a user's question file."""

import re
from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from sourcewise.core.errors import InputError, look_up
from sourcewise.experiments.benchmarks import BENCHMARKS
from sourcewise.experiments.question_files import load_question_file
from sourcewise.experiments.questions import QuestionSet
from sourcewise.experiments.splits import arrange
from sourcewise.sources.opening import open_source

PathName: TypeAlias = str | PathLike[str]
Data: TypeAlias = QuestionSet | PathName


def load_dataset(
    data: Data, *, source: PathName | Sequence[PathName] = (), resplit: bool = False, **reading: Any
) -> QuestionSet:
    """Load `NAME:FOLDER`, or a file with `question` and `answer` columns.

    `source` serves the rows that name none, and `reading` overrules guesses about the sources, as in `open_source`.
    `resplit` divides a set that has only one split.
    """
    if isinstance(data, QuestionSet):
        return data
    benchmark = re.fullmatch(r"([A-Za-z][\w-]+):(.*)", str(data))
    if benchmark and not Path(data).exists():
        name, folder = benchmark[1].lower(), Path(benchmark[2]).expanduser()
        load = look_up(BENCHMARKS, name, "benchmark")
        if not (folder.is_dir() or (folder.is_file() and name.startswith("quality"))):
            raise InputError(f"{folder} is not a folder. Name the one that holds {name}'s files, as {name}:FOLDER.")
        try:
            collection = load(folder)
        except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
            raise InputError(
                f"{folder} is not in {name}'s official format ({type(error).__name__}: {error})."
            ) from error
    else:
        path = Path(data).expanduser()
        if path.is_dir():
            raise InputError(
                f"{path} is a folder. For a benchmark write NAME:{path}, with one of: {', '.join(BENCHMARKS)}."
            )
        sources = [source] if isinstance(source, str | PathLike) else source
        name, collection = path.name, load_question_file(path, [str(each) for each in sources])
        collection.open_source = partial(open_source, **reading)
    if not any(collection.splits.values()):
        raise InputError(f"{data} holds no questions.")
    splits, notes = arrange(collection, resplit=resplit)
    questions = QuestionSet.of(splits)
    questions.name, questions.path, questions.notes = name, str(data), notes
    questions.metrics, questions.open_source = collection.metrics, collection.open_source
    return questions
