"""An answer in one cell of a sheet: values joined by `|`, rows on lines of their own, or JSON."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sourcewise.core.nesting import check_depth, parse_json
from sourcewise.core.spreadsheets import as_text
from sourcewise.core.text import well_formed
from sourcewise.scoring.examples import as_list, as_texts
from sourcewise.scoring.rankings import is_ranking
from sourcewise.scoring.tables import Table
from sourcewise.sources.sql.tabular import Tabular

Rows = list[list[str]]


def read_answer(cell: Any) -> tuple[list[str], Rows]:
    """Return the values in a cell or a JSON field; and their rows, if there are several of more than one value."""
    value = _parsed(cell)
    if not isinstance(value, str):
        return read_list(value), rows_in(as_list(check_depth(value)))
    lines = [well_formed(line).split("|") for line in value.splitlines() if line.strip()]
    widths = {len(line) for line in lines}
    if len(widths) == 1:
        rows = rows_in(lines)
        if rows:
            return read_list(rows), rows
    return read_list(value), []


def rows_in(values: Sequence[Any]) -> Rows:
    """Return the values as rows of text if they are several rows of more than one cell, and otherwise []."""
    table = Table.of(values)
    if not table.is_structured:
        return []
    return [[well_formed(cell) for cell in row] for row in table.rows]


def order_mark(source: Tabular, sql: str, rows: Sequence[Any]) -> bool | None:
    """Return a question's `ordered`: true where its query ranks several rows, and otherwise not set."""
    if len(rows) > 1 and is_ranking(source, sql):
        return True
    return None


def read_list(cell: Any) -> list[str]:
    """Return the items of a list, of a JSON list in a cell, or of text joined by `|`."""
    value = _parsed(cell)
    items = value.split("|") if isinstance(value, str) else as_texts(check_depth(value))
    return [well_formed(item).strip() for item in items if item.strip()]


def answer_cell(values: Sequence[str], rows: Rows) -> str:
    """Write an answer so that it reads back the same. JSON holds any value, and no sheet takes it for a formula."""
    if not rows:
        return list_cell(values)
    text = "\n".join(" | ".join(row) for row in rows).strip()
    if _is_plain(text):
        _, rows_read_back = read_answer(text)
        if rows_read_back == rows:
            return text
    return json.dumps(rows, ensure_ascii=False)


def list_cell(values: Sequence[str]) -> str:
    """Write a list so that it reads back the same."""
    text = "|".join(values)
    if not values or (_is_plain(text) and read_answer(text) == (list(values), [])):
        return text
    return json.dumps(list(values), ensure_ascii=False)


def _is_plain(text: str) -> bool:
    """Tell whether the text would be taken neither for JSON nor for a formula."""
    return not text.startswith("[") and as_text(text) == text


def _parsed(cell: Any) -> Any:
    """Return the list that a cell holds as JSON, or else the cell as it is."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        with suppress(json.JSONDecodeError):
            return parse_json(cell)
    return cell
