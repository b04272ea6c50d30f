"""A sheet of right cells as questions: one for each field of each file, which the `extract` program answers."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from sourcewise.core.errors import InputError
from sourcewise.core.spreadsheets import without_apostrophe
from sourcewise.core.text import fold
from sourcewise.programs.extract.fields import DOUBTS_COLUMN, FILE_COLUMN, TYPES, Field, fields_of
from sourcewise.programs.extract.values import Conventions, NoValueError, value_of
from sourcewise.questions.question import Question

SPLIT_COLUMN = "split"
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")


def is_header_of_cells(titles: Sequence[str]) -> bool:
    """Tell whether these columns are those of a sheet of right cells."""
    return FILE_COLUMN in map(fold, titles)


def cell_questions(
    path: Path,
    titles: Sequence[str],
    rows: Sequence[tuple[str, list[str]]],
    sources: Sequence[str],
    fields: Sequence[str],
) -> dict[str, list[Question]]:
    """Return a question for each cell of the rows, by the split that its row names. Each row comes with its place.

    A file is looked for beside the sheet, and in the folders among `sources`.
    """
    columns = _columns_of(path, titles, fields)
    folders = [Path(source).expanduser() for source in sources] + [path.parent]
    conventions = Conventions(" | ".join(cell for _, cells in rows for cell in cells))
    splits = defaultdict(list)
    places: dict[Path, str] = {}
    for place, cells in rows:
        texts = [without_apostrophe(cell.strip()) for cell in cells]
        named = dict(zip_longest(map(fold, titles), texts[: len(titles)], fillvalue=""))
        try:
            if any(texts[len(titles) :]):
                raise ValueError("it has more cells than the header. Put a value that holds the separator in quotes")
            file = _file_named(named[FILE_COLUMN], folders)
            if places.setdefault(file, place) != place:
                raise ValueError(f"{file.name} already has {places[file]}")
            if named.get(SPLIT_COLUMN) == "":
                raise ValueError("the split is empty")
            for title, field in columns.items():
                answer = _right_answer(named[title], field, conventions)
                identifier = f"{named[FILE_COLUMN]}: {field.name}"
                question = Question(str(field), answer, [str(file)], id=identifier, group=field.name)
                splits[named.get(SPLIT_COLUMN, "").lower()].append(question)
        except ValueError as problem:
            raise InputError(f"{path}, {place}: {problem}.") from None
    return splits


def _columns_of(path: Path, titles: Sequence[str], given: Sequence[str]) -> dict[str, Field]:
    """Return the field of each column that has one, by its folded title. Any `given` fields overrule the titles."""
    titles = [title for title in titles if fold(title) not in ("", FILE_COLUMN, SPLIT_COLUMN, DOUBTS_COLUMN)]
    if given:
        title_of = {fold(title.partition("=")[0].partition(":")[0]): fold(title) for title in titles}
        fields = fields_of(given)
        for field in fields:
            if fold(field.name) not in title_of:
                raise InputError(f"{path} has no column {field.name}. It has: {', '.join(titles)}.")
        return {title_of[fold(field.name)]: field for field in fields}

    described = [title for title in titles if "=" in title or title.partition(":")[2].strip().lower() in TYPES]
    if not described:
        raise InputError(
            f"{path} has a column `file` and no `question`, so it is taken for a sheet of right cells. Describe its "
            "columns with --field, or title each NAME[:TYPE]=DESCRIPTION. For questions, add --column question=NAME."
        )
    return dict(zip(map(fold, described), fields_of(described), strict=True))


def _file_named(name: str, folders: Sequence[Path]) -> Path:
    if not name:
        raise ValueError("the file is missing")
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    raise ValueError(f"the file {name} is not beside the sheet. Name its folder with --source")


def _right_answer(text: str, field: Field, conventions: Conventions) -> list[str]:
    """Return a cell as a gold answer. An empty one says that the file does not give the field."""
    if not text:
        return []
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise ValueError(f"{field.name} is {text}, a spreadsheet's error. Write the value, or empty the cell")
    if field.type == "text":
        return [text]
    try:
        return [str(value_of(text, field, conventions))]
    except NoValueError:
        raise ValueError(
            f"{field.name} is {text!r}, which is not one {field.type}. "
            "Write a number in plain digits, a date as YYYY-MM-DD, and a boolean as yes or no"
        ) from None
