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
from sourcewise.questions.cells import cell_questions, is_header_of_cells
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
_COLUMNS_WITHOUT_LABELS = ("question", "source", "id", "choices")
_ALIASES = {"answers": "answer", "questions": "question", "sources": "source", "options": "choices"}
_UNIQUE_COLUMNS = ("question", "answer", "source", "split", "id")
_ROLES = {"dev": "val", "valid": "val", "validation": "val", "training": "train", "testing": "test"}

ColumnNamer = Callable[[str], str]
Record = tuple[str, dict[str, Any]]
"""Where a row stands, and its cells by column."""


def load_question_file(
    path: Path, sources: Sequence[str], columns: Mapping[str, str], *, labelled: bool = True, fields: Sequence[str] = ()
) -> Collection:
    """Read a table or a JSON file of questions; or, if they need no answers, a text file with one on each line.

    `sources` serve the rows that name none. `columns` says which of the user's columns serves as which of ours.
    A sheet of right cells gives a question for each cell, and `fields` describes its columns.
    """
    check_readable(path)
    if labelled:
        cells = _sheet_of_cells(path, sources, columns, fields)
        if cells:
            return cells
    name_of = column_names(columns)
    records: Iterable[Record]
    if path.suffix.lower() in JSON_SUFFIXES:
        records = ((place, _renamed(record, name_of)) for place, record in json_records(path))
    elif path.suffix.lower() in (".txt", ".md") and not labelled:
        records = _text_records(path)
    else:
        records = _table_records(path, name_of, labelled=labelled)
    return _collect(records, str(path), path.parent, sources, implied_split(path), labelled=labelled)


def load_records(data: Any, sources: Sequence[str], columns: Mapping[str, str]) -> Collection:
    """Read a `datasets.Dataset` or any list of mappings; or a `DatasetDict`, whose keys are the splits."""
    records = _dataset_records(data, column_names(columns))
    return _collect(records, "The questions", Path(), sources, "test", labelled=True)


def implied_split(path: Path) -> str:
    """Return the one split of a file with no `split` column: `train` if its name says so, else `test`."""
    return "train" if "train" in fold(path.stem).split() else "test"


def is_header(names: Sequence[str], *, labelled: bool) -> bool:
    """Tell whether these columns have a question and, if the questions are labelled, an answer or a query."""
    if "question" not in names:
        return False
    return not labelled or "answer" in names or "sql" in names


def column_names(columns: Mapping[str, str]) -> ColumnNamer:
    """Return a function that gives our name for a title in the user's header.

    `columns` says which of the user's columns serves as which of ours; any that bears our name then gives way.
    """
    for ours in columns:
        look_up(dict.fromkeys(COLUMNS), ours, "column")
    mapped = {fold(theirs): ours for ours, theirs in columns.items()}

    def name_of(title: str) -> str:
        folded = fold(title)
        if folded in mapped:
            return mapped[folded]
        usual = _ALIASES.get(folded, folded)
        if usual in columns:
            return f"other {usual}"
        return usual

    return name_of


def _sheet_of_cells(
    path: Path, sources: Sequence[str], columns: Mapping[str, str], fields: Sequence[str]
) -> Collection | None:
    """Read a sheet of right cells: a row for each file, and a column for each field. None for any other file."""
    if path.suffix.lower() in JSON_SUFFIXES or "question" in columns:
        return None
    for grid in read_grids(path, ReadOptions()):
        rows = ((f"{grid.row_word} {line}", cells) for line, cells in grid.rows() if _has_text(cells))
        for _, titles in islice(rows, MOST_TITLE_ROWS):
            if "question" in map(column_names(columns), titles):
                return None
            if is_header_of_cells(titles):
                splits = cell_questions(path, titles, list(rows), sources, fields)
                named = {split or implied_split(path): questions for split, questions in splits.items()}
                roles = _roles_of(list(named))
                unused = [split for split in named if split not in SPLITS and split not in roles.values()]
                notes = [_note_on_unused_split(split, len(named[split]), str(path)) for split in unused]
                return Collection(named, roles, ["accuracy"], notes=notes[:MOST_PROBLEMS_SHOWN])
    return None


def _collect(
    records: Iterable[Record], name: str, folder: Path, sources: Sequence[str], default_split: str, *, labelled: bool
) -> Collection:
    """Gather the records' questions into splits, or raise one error that lists what is wrong with the rows."""
    splits: dict[str, list[Question]] = defaultdict(list)
    place_of_id: dict[tuple[str, str], str] = {}
    first_place_of_split: dict[str, str] = {}
    columns_seen: set[str] = set()
    problems = []
    for place, record in records:
        columns_seen.update(record)
        cells = record
        if not labelled:
            cells = {column: record.get(column) for column in _COLUMNS_WITHOUT_LABELS}
        try:
            question = question_of(cells, folder, sources, labelled=labelled)
            split = _split_of(cells, default_split)
            identifier = question.id or str(len(splits[split]))
            first_use = place_of_id.setdefault((split, identifier), place)
            if first_use != place:
                raise ValueError(f"the id {identifier!r} is already used on {first_use}")
        except ValueError as problem:
            problems.append(f"{name}, {place}: {problem}.")
            continue
        splits[split].append(question)
        first_place_of_split.setdefault(split, place)
    if problems:
        shown = problems[:MOST_PROBLEMS_SHOWN]
        if len(problems) > len(shown):
            shown.append(f"And {len(problems) - len(shown)} more.")
        raise InputError("\n".join(shown))

    roles = _roles_of(list(splits))
    notes = []
    for split, questions in splits.items():
        if split not in SPLITS and split not in roles.values():
            notes.append(_note_on_unused_split(split, len(questions), f"{name}, {first_place_of_split[split]}"))
    if "split" not in columns_seen:
        for column in get_close_matches("split", columns_seen, 1, cutoff=0.75):
            notes.append(f"{name} has no `split` column, so it is one split. Did you mean --column split={column}?")
    return Collection(splits, roles, [], notes=notes[:MOST_PROBLEMS_SHOWN])


def _split_of(cells: dict[str, Any], default_split: str) -> str:
    split = text_in(cells, "split").lower()
    if "split" in cells and not split:
        raise ValueError("the split is empty")
    return split or default_split


def _roles_of(splits: list[str]) -> dict[str, str]:
    """Return which split serves as each role that none is named after. With no test split, val serves as that."""
    roles = {}
    for split in splits:
        role = _ROLES.get(split)
        if role and role not in splits:
            roles[role] = split
    filled = {*splits, *roles}
    if "test" not in filled and "val" in filled:
        roles["test"] = roles.pop("val", "val")
    return roles


def _note_on_unused_split(split: str, count: int, place: str) -> str:
    """Say that a split has none of the usual names. Any name is allowed, but a slip would drop its questions unseen."""
    questions = "its question is" if count == 1 else f"its {count:,} questions are"
    note = f"{place}: the split {split!r} is not train, val or test, so {questions} used only with --split."
    for meant in get_close_matches(split, SPLITS, 1):
        note += f" Did you mean {meant}?"
    return note


def _renamed(record: Mapping[str, Any], name_of: ColumnNamer) -> dict[str, Any]:
    return {name_of(name): value for name, value in record.items()}


def _dataset_records(data: Any, name_of: ColumnNamer) -> Iterator[Record]:
    rows_by_split = data if isinstance(data, Mapping) else {"": data}
    for split, rows in rows_by_split.items():
        for position, row in enumerate(rows):
            cells = _renamed(row, name_of)
            if split:
                cells["split"] = split
            yield f"{split} row {position}".strip(), cells


def _text_records(path: Path) -> Iterator[Record]:
    encoding = detect_encoding(path)[0]
    for number, line in enumerate(lines_of(path, encoding), 1):
        if line.strip():
            yield f"line {number}", {"question": line}


def _table_records(path: Path, name_of: ColumnNamer, *, labelled: bool) -> Iterator[Record]:
    """Yield the rows under the header. Cells stay text: an answer of 007 or 1,200 is what the user typed."""
    grid, header, rows = _find_header(path, name_of, labelled=labelled)
    for column in _UNIQUE_COLUMNS:
        if header.count(column) > 1:
            raise InputError(f"{path} has two `{column}` columns. Rename one.")
    for line, cells in rows:
        if header == ["question"]:  # with one column, nobody quotes a comma
            cells = [f"{grid.separator} ".join(cell for cell in cells if cell)]
        if _has_text(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line} has {len(cells)} fields and the header {len(header)}. "
                f"Put a value that holds {grid.separator!r} in quotes."
            )
        repeats_the_header = [name_of(cell) for cell in cells] == header
        if not repeats_the_header:
            yield f"{grid.row_word} {line}", dict(zip_longest(header, cells[: len(header)], fillvalue=""))


def _find_header(
    path: Path, name_of: ColumnNamer, *, labelled: bool
) -> tuple[Grid, list[str], Iterator[tuple[int, list[str]]]]:
    """Return the first sheet that has a header near its top, the header's names, and the numbered rows under it."""
    grids = read_grids(path, ReadOptions())
    for grid in grids:
        rows = ((line, cells) for line, cells in grid.rows() if _has_text(cells))
        for _, cells in islice(rows, MOST_TITLE_ROWS):
            header = [name_of(cell) for cell in cells]
            if is_header(header, labelled=labelled):
                return grid, header, rows

    wanted = "a column `question`"
    flags = "--column question=NAME"
    if labelled:
        wanted = "the columns `question` and `answer`"
        flags += " --column answer=NAME"
    raise InputError(
        f"{path} has no header row with {wanted}. It seems to have: {_likely_header(grids)}. "
        f"For other names, add {flags}."
    )


def _likely_header(grids: list[Grid]) -> str:
    """Return the widest of the sheets' first rows, for a message."""
    rows = []
    for grid in grids:
        for _, cells in islice(grid.rows(), MOST_TITLE_ROWS):
            rows.append([cell for cell in cells if cell.strip()])
    widest = max(rows, key=len, default=["nothing"])
    return clip(", ".join(widest), 200)


def _has_text(cells: list[str]) -> bool:
    return any(cell.strip() for cell in cells)
