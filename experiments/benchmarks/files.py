"""Reading a benchmark's own files."""

from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.files import check_readable
from sourcewise.sources.documents.document import Document, Extracted
from sourcewise.sources.documents.html import html_text, looks_like_html
from sourcewise.sources.documents.reading import document_of
from sourcewise.sources.encoding import lines_of
from sourcewise.sources.json_records import json_values


def present(folder: Path, files: dict[str, str]) -> dict[str, Path]:
    """Return the splits whose files exist. At least one must."""
    found = {split: folder / name for split, name in files.items() if (folder / name).is_file()}
    if not found:
        raise InputError(
            f"{folder} is not in the benchmark's official layout: it has no {' or '.join(files.values())}."
        )
    return found


def roles(splits: Any, *, val: str, test: str) -> dict[str, str]:
    """Return which split serves as train, val and test. With no training file, the validation split trains."""
    if "train" in splits:
        return {"train": "train", "val": val, "test": test}
    return {"train": val, "test": test}


def read_json(path: Path) -> Any:
    """Read a file that holds one JSON value."""
    check_readable(path)
    _, value = next(json_values(path, "utf-8"))
    return value


def read_rows(path: Path, separator: str) -> list[list[str]]:
    """Read a delimited file. Benchmarks' delimited files use no quoting."""
    check_readable(path)
    return [line.rstrip("\r\n").split(separator) for line in lines_of(path, "utf-8") if line.strip("\r\n")]


def story(name: str, content: str) -> Document:
    """Return a document of the text or HTML that a benchmark holds."""
    if looks_like_html(content):
        content = html_text(content, name)
    return document_of(name, Extracted(content))
