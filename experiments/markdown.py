"""Blocks of Markdown, for an experiment's table and the dashboard's pages."""

import re
from collections.abc import Sequence

from sourcewise.core.text import as_markdown, printable

LINE_BREAK = "  \n"


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a table. The header is plain text, and the cells are Markdown."""
    lines = [list(map(as_markdown, header)), ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def markdown_link(text: str, address: str) -> str:
    """Return a link that shows plain text."""
    label = as_markdown(text).replace("]", r"\]")
    return f"[{label}]({address})"


def markdown_lines(text: str) -> str:
    """Return Markdown that shows a text with its line breaks, and loads or links to nothing."""
    return LINE_BREAK.join(map(as_markdown, text.splitlines()))


def code_span(line: str) -> str:
    """Return Markdown that shows a line as it is, even if that holds backticks. Unlike a block, it wraps."""
    longest_run = max(map(len, re.findall("`+", line)), default=0)
    fence = "`" * (longest_run + 1)
    return f"{fence} {printable(line)} {fence}"
