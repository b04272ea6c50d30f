"""WikiTableQuestions."""

import re
from pathlib import Path

from sourcewise.core.source import Source
from sourcewise.experiments.benchmarks.files import present, read_rows
from sourcewise.questions.question import Collection, Question
from sourcewise.sources.tables.importing import open_rows

_ESCAPES = {"n": "\n", "p": "|", "\\": "\\"}


def load_wtq(folder: Path) -> Collection:
    """Load the questions, from the tagged files where those exist, since they have the answers' canonical forms."""
    split_files = present(folder, {"training": "data/training.tsv", "test": "data/pristine-unseen-tables.tsv"})
    splits = {}
    for split, path in split_files.items():
        tagged = folder / "tagged" / "data" / f"{path.stem}.tagged"
        header, *rows = read_rows(tagged if tagged.exists() else path, "\t")
        splits[split] = [_question(folder, dict(zip(header, row, strict=False))) for row in rows]
    files = [file for pattern in ("data/*.tsv", "tagged/data/*.tagged", "csv/*/*.tsv") for file in folder.glob(pattern)]
    return Collection(splits, {"train": "training"}, ["wtq_accuracy"], _open_table, files=files)


def _question(folder: Path, record: dict[str, str]) -> Question:
    return Question(
        _unescaped(record["utterance"]),
        _items(record["targetValue"]),
        [str(folder / record["context"])],
        id=record["id"],
        canonical=_items(record["targetCanon"]) if "targetCanon" in record else [],
    )


def _open_table(name: str) -> Source:
    """Open a table from its tab-separated form, which has plainer escapes than its CSV."""
    path = Path(name)
    rows = []
    for row in read_rows(path.with_suffix(".tsv"), "\t"):
        rows.append([" ".join(_unescaped(cell).split()) for cell in row])
    return open_rows(f"{path.parent.name}/{path.name}", rows)


def _items(text: str) -> list[str]:
    return [_unescaped(item) for item in text.split("|")]


def _unescaped(text: str) -> str:
    return re.sub(r"\\([np\\])", lambda escape: _ESCAPES[escape[1]], text)
