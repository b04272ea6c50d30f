"""Writing CSV that a spreadsheet opens as it was meant."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@＝]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d[\d,]*(\.\d+)?")


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    """Text that would be taken for a formula gets the apostrophe that marks it as text."""
    out = io.StringIO()
    csv.writer(out).writerows([_as_text(cell) for cell in row] for row in rows)
    text = out.getvalue()
    return text if text.isascii() else f"\ufeff{text}"  # without the mark, Excel assumes a local code page


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
