"""WikiSQL. It stores no answers, so each gold query is run here, as its authors do: comparing text without case."""

import re
from pathlib import Path
from typing import Any

from sourcewise.core.source import Source
from sourcewise.experiments.benchmarks.files import present, roles
from sourcewise.questions.question import Collection, Question
from sourcewise.sources.json_records import json_records
from sourcewise.sources.tables.importing import open_rows

_NUMBER = re.compile(r"[-+]?(?:\d*\.\d+|\d+)")


def load_wikisql(folder: Path) -> Collection:
    folder = folder / "data" if (folder / "data").is_dir() else folder
    splits, tables, files = {}, {}, []
    for split, path in present(folder, {split: f"{split}.jsonl" for split in ("train", "dev", "test")}).items():
        table_file = present(folder, {split: f"{split}.tables.jsonl"})[split]
        files += [path, table_file]
        tables.update({table["id"]: table for _, table in json_records(table_file, "utf-8")})
        splits[split] = [
            Question(record["question"], _answers(record["sql"], tables[record["table_id"]]), [record["table_id"]])
            for _, record in json_records(path, "utf-8")
        ]

    def open_table(name: str) -> Source:
        return open_rows(name, [[str(cell) for cell in row] for row in (tables[name]["header"], *tables[name]["rows"])])

    return Collection(splits, roles(splits, val="dev", test="test"), ["accuracy"], open_table, files=files)


def _answers(query: dict[str, Any], table: dict[str, Any]) -> list[str]:
    cells = [row[query["sel"]] for row in table["rows"] if all(_holds(table, row, *each) for each in query["conds"])]
    aggregate = ("", "max", "min", "count", "sum", "avg")[query["agg"]]
    if aggregate == "count":
        return [str(len(cells))]
    if not aggregate or not cells:
        return [str(cell) for cell in cells]
    if aggregate in ("max", "min"):
        return [str((max if aggregate == "max" else min)(cells, key=lambda cell: _typed(table, query["sel"], cell)))]
    return [f"{sum(map(_number, cells)) / (len(cells) if aggregate == 'avg' else 1):.15g}"]


def _holds(table: dict[str, Any], row: list[Any], column: int, operator: int, value: Any) -> bool:
    cell, wanted = _typed(table, column, row[column]), _typed(table, column, value)
    return bool((cell == wanted, cell > wanted, cell < wanted)[operator])


def _typed(table: dict[str, Any], column: int, value: Any) -> Any:
    return _number(value) if table["types"][column] == "real" else str(value).lower()


def _number(value: Any) -> float:
    if not isinstance(value, str):
        return float(value)
    found = _NUMBER.search(value.replace(",", ""))
    return float(found[0]) if found else 0.0
