"""Blocks of Markdown, for an experiment's table and the dashboard's pages."""

import re
from collections.abc import Sequence

from sourcewise.core.text import as_markdown, printable

SHORTEST_FENCE = 3


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a table. The header is plain text, and the cells are Markdown."""
    lines = [list(map(as_markdown, header)), ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def markdown_link(text: str, address: str) -> str:
    """Return a link that shows plain text."""
    label = as_markdown(text).replace("]", r"\]")
    return f"[{label}]({address})"


def code_block(text: str, language: str) -> str:
    """Return a block that shows the text as it is, even if that holds a fence of its own."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(longest_run + 1, SHORTEST_FENCE)
    return f"{fence}{language}\n{printable(text)}\n{fence}"
