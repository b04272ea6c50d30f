"""Reading a user's own questions. Every row is checked before any call is paid for."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError, look_up
from sourcewise.core.files import check_readable
from sourcewise.core.text import clip, fold
from sourcewise.questions.question import Collection, Question
from sourcewise.questions.rows import question_of, text_in
from sourcewise.sources.documents.reading import JSON_SUFFIXES
from sourcewise.sources.encoding import detect_encoding, lines_of
from sourcewise.sources.json_records import json_records
from sourcewise.sources.options import ReadOptions
from sourcewise.sources.tables.grid import Grid
from sourcewise.sources.tables.readers import read_grids

MOST_PROBLEMS_SHOWN = 10
MOST_TITLE_ROWS = 20
COLUMNS = ("question", "answer", "ordered", "source", "id", "choices", "sql", "plan", "split", "origin")
SPLITS = ("train", "val", "test")
_ASKED = ("question", "source", "id", "choices")
_ALIASES = {"answers": "answer", "questions": "question", "sources": "source", "options": "choices"}
_ROLES = {"dev": "val", "valid": "val", "validation": "val", "training": "train", "testing": "test"}

Record = tuple[str, dict[str, Any]]
"""Where a row stands, and its cells by column."""


def load_question_file(
    path: Path, sources: Sequence[str], columns: Mapping[str, str], *, labelled: bool = True
) -> Collection:
    check_readable(path)
    name_of = column_names(columns)
    records: Iterable[Record]
    if path.suffix.lower() in JSON_SUFFIXES:
        records = ((place, _renamed(record, name_of)) for place, record in json_records(path))
    elif path.suffix.lower() in (".txt", ".md") and not labelled:
        lines = enumerate(lines_of(path, detect_encoding(path)[0]), 1)
        records = ((f"line {number}", {"question": line}) for number, line in lines if line.strip())
    else:
        records = _grid_rows(path, name_of, labelled=labelled)
    return _collect(records, str(path), path.parent, sources, implied_split(path), labelled=labelled)


def implied_split(path: Path) -> str:
    """Without a `split` column a file is one split: `train` if its name says so, else `test`."""
    return "train" if "train" in fold(path.stem).split() else "test"


def load_records(data: Any, sources: Sequence[str], columns: Mapping[str, str]) -> Collection:
    """A `datasets.Dataset` or any list of mappings; or a `DatasetDict`, whose keys are the splits."""
    name_of = column_names(columns)
    parts = data.items() if isinstance(data, Mapping) else [("", data)]
    records = (
        (f"{split} row {at}".strip(), {**_renamed(row, name_of), **({"split": split} if split else {})})
        for split, rows in parts
        for at, row in enumerate(rows)
    )
    return _collect(records, "The questions", Path(), sources, "test", labelled=True)


def _collect(
    records: Iterable[Record], name: str, folder: Path, sources: Sequence[str], default_split: str, *, labelled: bool
) -> Collection:
    splits: dict[str, list[Question]] = defaultdict(list)
    places: dict[tuple[str, str], str] = {}
    first_places: dict[str, str] = {}
    problems, headers = [], set[str]()
    for place, cells in records:
        headers.update(cells)
        try:
            cells = cells if labelled else {**{key: cells.get(key) for key in _ASKED}, "answer": None}
            question = question_of(cells, folder, sources, labelled=labelled)
            if "split" in cells and not text_in(cells, "split"):
                raise ValueError("the split is empty")
            split = text_in(cells, "split").lower() or default_split
            identifier = question.id or str(len(splits[split]))
            if (first := places.setdefault((split, identifier), place)) != place:
                raise ValueError(f"the id {identifier!r} is already used on {first}")
            splits[split].append(question)
            first_places.setdefault(split, place)
        except ValueError as problem:
            problems.append(f"{name}, {place}: {problem}.")
    if problems:
        more = [f"And {len(problems) - MOST_PROBLEMS_SHOWN} more."] if len(problems) > MOST_PROBLEMS_SHOWN else []
        raise InputError("\n".join([*problems[:MOST_PROBLEMS_SHOWN], *more]))
    roles = {_ROLES[name]: name for name in splits if name in _ROLES and _ROLES[name] not in splits}
    if "test" not in {*splits, *roles} and ("val" in roles or "val" in splits):
        roles["test"] = roles.pop("val", "val")
    unused = [each for each in splits if each not in (*SPLITS, *roles.values())]
    notes = [_unused_split(each, len(splits[each]), f"{name}, {first_places[each]}") for each in unused]
    if "split" not in headers:
        near = get_close_matches("split", headers, 1, cutoff=0.75)
        notes += [
            f"{name} has no `split` column, so it is one split. Did you mean --column split={each}?" for each in near
        ]
    return Collection(splits, roles, [], notes=notes[:MOST_PROBLEMS_SHOWN])


def _unused_split(split: str, count: int, place: str) -> str:
    """A split of any name is allowed, but a slip in one would drop its questions unseen."""
    meant = "".join(f" Did you mean {each}?" for each in get_close_matches(split, SPLITS, 1))
    questions = "its question is" if count == 1 else f"its {count:,} questions are"
    return f"{place}: the split {split!r} is not train, val or test, so {questions} used only with --split.{meant}"


def column_names(columns: Mapping[str, str]) -> Callable[[str], str]:
    """`columns` says which of the user's columns serves as which of ours; any that bears our name then gives way."""
    for ours in columns:
        look_up(dict.fromkeys(COLUMNS), ours, "column")
    mapped = {fold(theirs): ours for ours, theirs in columns.items()}

    def name_of(header: str) -> str:
        usual = _ALIASES.get(fold(header), fold(header))
        return mapped.get(fold(header), f"other {usual}" if usual in columns else usual)

    return name_of


def _renamed(record: Mapping[str, Any], name_of: Callable[[str], str]) -> dict[str, Any]:
    return {name_of(name): value for name, value in record.items()}


def _grid_rows(path: Path, name_of: Callable[[str], str], *, labelled: bool) -> Iterator[Record]:
    """Cells stay text, unlike a table's: an answer of 007 or 1,200 is what the user typed."""
    grids = read_grids(path, ReadOptions())
    for grid in grids:
        rows = ((line, cells) for line, cells in grid.rows() if any(map(str.strip, cells)))
        headers = ([name_of(cell) for cell in cells] for _, cells in islice(rows, MOST_TITLE_ROWS))
        if header := next(
            (names for names in headers if "question" in names and (not labelled or {"answer", "sql"} & set(names))),
            None,
        ):
            break
    else:
        wanted = "the columns `question` and `answer`" if labelled else "a column `question`"
        raise InputError(
            f"{path} has no header row with {wanted}. It seems to have: {_likely_header(grids)}. "
            f"For other names, add --column question=NAME{' --column answer=NAME' * labelled}."
        )
    if repeated := [name for name in ("question", "answer", "source", "split", "id") if header.count(name) > 1]:
        raise InputError(f"{path} has two `{repeated[0]}` columns. Rename one.")
    for line, cells in rows:
        if header == ["question"]:  # with one column, nobody quotes a comma
            cells = [f"{grid.separator} ".join(filter(None, cells))]
        if any(map(str.strip, cells[len(header) :])):
            raise InputError(
                f"{path}, line {line} has {len(cells)} fields and the header {len(header)}. "
                f"Put a value that holds {grid.separator!r} in quotes."
            )
        if [name_of(cell) for cell in cells] != header:
            yield f"{grid.row_word} {line}", dict(zip_longest(header, cells[: len(header)], fillvalue=""))


def _likely_header(grids: list[Grid]) -> str:
    rows = [list(filter(str.strip, cells)) for grid in grids for _, cells in islice(grid.rows(), MOST_TITLE_ROWS)]
    widest = max(rows or [["nothing"]], key=len)
    return clip(", ".join(widest), 200)
