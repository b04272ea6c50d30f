"""Printing text for people. A source's text is printed as it is: never as markup, and without control characters."""

import json
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sourcewise.core.files import OutputError
from sourcewise.core.text import clip, one_line, printable

MOST_FAILURES_SHOWN = 10
WIDEST_CELL = 60


def show(lines: Iterable[str]) -> None:
    """Print lines, without any control characters."""
    print(printable("\n".join(lines)))


def show_json(data: dict[str, Any]) -> None:
    """Print one JSON object."""
    print(json.dumps(data, indent=2))


@contextmanager
def showing_an_unsaved_result(show_result: Callable[[Any], None]) -> Iterator[None]:
    """Show the result before the error, if the block cannot write its --out."""
    try:
        yield
    except OutputError as error:
        if error.result is not None:
            show_result(error.result)
        raise


def section(title: str, items: Iterable[Any]) -> list[str]:
    """Return the items indented under a title, or no lines if there are no items."""
    lines = [f"  {line}" for item in items for line in str(item).splitlines()]
    if not lines:
        return []
    return ["", f"{title}:", *lines]


def warning_section(warnings: Mapping[str, int], questions: int) -> list[str]:
    """Return each warning with how many of the questions had it, or no lines if there are none."""
    return section("Warnings", [f"{count} of {questions}: {warning}" for warning, count in warnings.items()])


def first_few(items: Sequence[Any], most: int) -> list[Any]:
    """Return the first items, and a line that counts the rest."""
    shown = list(items[:most])
    if len(items) > most:
        shown.append(f"and {len(items) - most:,} more; --json lists them")
    return shown


def table(
    rows: Sequence[Sequence[Any]], widest: int | None = WIDEST_CELL, right_aligned: Container[int] = ()
) -> list[str]:
    """Return rows as lines whose columns line up. Cells are cut to `widest` characters, unless that is None."""
    texts = [[_cell_text(cell, widest) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    lines = []
    for row in texts:
        padded = []
        for index, text in enumerate(row):
            if index in right_aligned:
                padded.append(text.rjust(widths[index]))
            else:
                padded.append(text.ljust(widths[index]))
        lines.append("  ".join(padded).rstrip())
    return lines


def _cell_text(cell: Any, widest: int | None) -> str:
    if cell is None:
        return ""
    text = one_line(str(cell))
    return clip(text, widest) if widest else text
