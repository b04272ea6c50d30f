"""The passage behind each cell of a result that a plan took from documents."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.evidence import PassageEvidence
from sourcewise.results.tables import Table, result_of

Cells = dict[str, Mapping[str, Any]]
"""One file's entries in an answer's `cells`, by their fields."""


def cited_result(answer: Answer) -> Table:
    """Return the result. Where its rows are files, a further column has the passage behind each extracted one."""
    header, rows = result_of(answer)
    files: dict[str, Cells] = defaultdict(dict)
    for cell in answer.get("cells", ()):
        files[cell["file"]][cell["field"]] = cell
    cited = [name for name in header if any(name in cells for cells in files.values())]
    origins = _origins(header, rows, files, cited)
    if not any(origins):
        return header, rows

    cited_rows = []
    for row, cells in zip(rows, origins, strict=True):
        cited_rows.append([*row, *(_citation(cells, name) for name in cited)])
    return [*header, *(f"{name} passage" for name in cited)], cited_rows


def _origins(header: list[str], rows: list[list[Any]], files: dict[str, Cells], cited: Sequence[str]) -> list[Cells]:
    """Return, for each row, the cells of the only file that has all of its values; none if no one file does."""
    by_values: dict[tuple[Any, ...], list[Cells]] = defaultdict(list)
    compared = [name for name in header if name in cited or name == "file"]
    for file, cells in files.items():
        values = {name: cell["value"] for name, cell in cells.items()} | {"file": file}
        by_values[tuple(values.get(name) for name in compared)].append(cells)
    origins = []
    for row in rows:
        found = by_values[tuple(row[header.index(name)] for name in compared)]
        origins.append(found[0] if len(found) == 1 else {})
    return origins


def _citation(cells: Cells, field: str) -> str | None:
    passage = cells.get(field, {}).get("passage")
    if passage is None:
        return None
    return PassageEvidence(**{name: value for name, value in passage.items() if name != "kind"}).citation
