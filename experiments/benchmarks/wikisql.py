"""WikiSQL. It stores no answers, so each gold query is run here, as its authors do: comparing text without case."""

import operator
import re
from pathlib import Path
from typing import Any

from sourcewise.core.source import Source
from sourcewise.experiments.benchmarks.files import present, roles
from sourcewise.questions.question import Collection, Question
from sourcewise.sources.json_records import json_records
from sourcewise.sources.tables.importing import open_rows

_AGGREGATES = ("", "max", "min", "count", "sum", "avg")
_COMPARISONS = (operator.eq, operator.gt, operator.lt)
_NUMBER = re.compile(r"[-+]?(?:\d*\.\d+|\d+)")


def load_wikisql(folder: Path) -> Collection:
    """Load the questions, with the answers that their gold queries give."""
    if (folder / "data").is_dir():
        folder = folder / "data"
    splits = {}
    tables = {}
    files = []
    for split, path in present(folder, {split: f"{split}.jsonl" for split in ("train", "dev", "test")}).items():
        table_file = present(folder, {split: f"{split}.tables.jsonl"})[split]
        files += [path, table_file]
        tables.update({table["id"]: table for _, table in json_records(table_file, "utf-8")})
        splits[split] = [
            Question(record["question"], _answers(record["sql"], tables[record["table_id"]]), [record["table_id"]])
            for _, record in json_records(path, "utf-8")
        ]

    def open_table(name: str) -> Source:
        rows = [tables[name]["header"], *tables[name]["rows"]]
        return open_rows(name, [list(map(str, row)) for row in rows])

    return Collection(splits, roles(splits, val="dev", test="test"), ["accuracy"], open_table, files=files)


def _answers(query: dict[str, Any], table: dict[str, Any]) -> list[str]:
    """Run a gold query, which selects one column under some conditions, and may aggregate it."""
    column = query["sel"]
    cells = [row[column] for row in table["rows"] if _meets(query["conds"], table, row)]
    aggregate = _AGGREGATES[query["agg"]]
    if aggregate == "count":
        return [str(len(cells))]
    if not aggregate or not cells:
        return [str(cell) for cell in cells]
    if aggregate == "max":
        return [str(max(cells, key=lambda cell: _typed(table, column, cell)))]
    if aggregate == "min":
        return [str(min(cells, key=lambda cell: _typed(table, column, cell)))]
    result = sum(_number(cell) for cell in cells)
    if aggregate == "avg":
        result /= len(cells)
    return [f"{result:.15g}"]


def _meets(conditions: list[list[Any]], table: dict[str, Any], row: list[Any]) -> bool:
    for column, comparison, value in conditions:
        compare = _COMPARISONS[comparison]
        if not compare(_typed(table, column, row[column]), _typed(table, column, value)):
            return False
    return True


def _typed(table: dict[str, Any], column: int, value: Any) -> Any:
    return _number(value) if table["types"][column] == "real" else str(value).lower()


def _number(value: Any) -> float:
    if not isinstance(value, str):
        return float(value)
    found = _NUMBER.search(value.replace(",", ""))
    return float(found[0]) if found else 0.0
