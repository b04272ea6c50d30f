"""HTML as the text that a browser shows, with a table's rows as lines of cells."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.text import one_line
from sourcewise.sources.documents.document import Extracted
from sourcewise.sources.documents.formulas import write_out_formulas
from sourcewise.sources.documents.html_hidden import remove_unseen
from sourcewise.sources.documents.list_numbers import list_number
from sourcewise.sources.documents.outline import BLOCK_BORDER, Block, assemble, table_block
from sourcewise.sources.documents.outline import CELL_BORDER as CELL_BORDER
from sourcewise.sources.documents.plain import read_text
from sourcewise.sources.encoding import as_browsers_read
from sourcewise.sources.options import ReadOptions

RAISED = "^"
"""Goes before a superscript, so that a footnote's mark does not join the number before it."""
STRUCK = "~~"
BOXES = {False: "☐", True: "☒"}
_UNREAD_INPUTS = ("hidden", "password", "submit", "reset", "button", "image", "file")
WIDEST_CELL = 50
DEEPEST = 20_000
DEEPEST_TABLES = 200
_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<script\b.*?(?:</script|\Z)|<(/?)([a-z][\w:-]*)", re.DOTALL)
# These have no content, or end where the next of their kind starts.
_NEVER_NESTED = frozenset(
    re.findall(r"\w+", "a area br col dd dt embed hr img input li link meta option p source td th tr track wbr")
)
_LIST_STYLES = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        "address article aside blockquote caption dd details div dl dt fieldset figcaption figure footer form h1 h2 h3 "
        "h4 h5 h6 header hr li main ol p pre section summary table td th tr ul",
    )
)
_HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
_CHARSET = re.compile(r"""<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_START = re.compile(r"\s*(?:<\?xml[^>]*>\s*|(?><!--.*?-->)\s*)*<(?:!doctype html|html|head|body)\b", re.I | re.DOTALL)


def looks_like_html(text: str) -> bool:
    """Tell whether a text starts as a web page does."""
    return bool(_START.match(text))


def read_html(path: Path, options: ReadOptions) -> Extracted:
    """Read a web page as text."""
    read = read_text(path, options)
    # A declared charset is often stale, so it counts only where the encoding was a guess.
    declared = _CHARSET.search(read.text[:4096])
    if read.minor_warnings and declared:
        with suppress(InputError):
            read = read_text(path, replace(options, encoding=as_browsers_read(declared[1])))
    text, _, labels = assemble(html_blocks(read.text, str(path)))
    return read._replace(text=text, labels=labels)


def html_text(html: str, name: str = "The page") -> str:
    """Return the text that a browser shows of some HTML. An error calls it `name`."""
    return BLOCK_BORDER.join(block.text for block in html_blocks(html, name))


def html_blocks(html: str, name: str) -> list[Block]:
    """Return the paragraphs, headings and tables that a browser shows of some HTML."""
    from selectolax.lexbor import LexborHTMLParser

    _check_nesting(html, name)
    tree = LexborHTMLParser(html)
    remove_unseen(tree)
    write_out_formulas(tree)
    _write_out_controls(tree)
    for node in tree.css("td > img[alt]:only-child"):  # such as a tick
        if not (node.parent and node.parent.text().strip()):
            node.insert_before(node.attributes["alt"] or "")
    for node in tree.css("sup"):
        node.insert_before(RAISED)
    for node in tree.css("s, strike"):
        node.insert_before(STRUCK)
        node.insert_after(STRUCK)
    for node in tree.css("pre br"):
        node.insert_before("\n")
    for listing in tree.css("ol"):
        _number_items(listing)
    return _blocks(tree.root)


def _number_items(listing: Any) -> None:
    items = [item for item in listing.iter() if item.tag == "li"]
    style = _LIST_STYLES.get(listing.attributes.get("type"), "decimal")
    is_reversed = "reversed" in listing.attributes
    number = _whole_number(listing, "start", len(items) if is_reversed else 1)
    for item in items:
        number = _whole_number(item, "value", number)
        first = next(filter(_has_words, item.traverse(include_text=True)), None)
        if first:
            first.insert_before(f"{list_number(number, style)}. ")
        number += -1 if is_reversed else 1


def _write_out_controls(tree: Any) -> None:
    """Write a form as it is filled in: the chosen options, what is typed, and each box's state."""
    for node in tree.css("select"):
        chosen = node.css("option[selected]")
        if not chosen and "multiple" not in node.attributes:
            chosen = node.css("option")[:1]
        node.replace_with(f" {', '.join(one_line(option.text()) for option in chosen)} ")
    for node in tree.css("input"):
        kind = (node.attributes.get("type") or "").lower()
        if kind in ("checkbox", "radio"):
            node.replace_with(f" {BOXES['checked' in node.attributes]} ")
        elif kind not in _UNREAD_INPUTS:
            node.replace_with(f" {node.attributes.get('value') or ''} ")


def row_text(cells: list[str]) -> str:
    """Return a table's row as one line, without its empty cells at the end."""
    while cells and not cells[-1]:
        cells = cells[:-1]
    return CELL_BORDER.join(cells).strip()


def _check_nesting(html: str, name: str) -> None:
    """Refuse a page that nests too deeply.

    The parser's time grows with the square of the depth, so that is estimated from the tags first.
    """
    stack: list[str] = []
    opened = Counter[str]()
    for found in _TAG.finditer(html.lower()):
        closes, tag = found.groups()
        if not tag:
            continue  # a comment or a script
        while tag in ("td", "th", "tr") and opened["table"] and stack[-1] != "table":  # a cell closes all within it
            opened[stack.pop()] -= 1
        while closes and opened[tag]:
            innermost = stack.pop()
            opened[innermost] -= 1
            if innermost == tag:
                break
        if not closes and tag not in _NEVER_NESTED:
            stack.append(tag)
            opened[tag] += 1
        if len(stack) > DEEPEST or opened["table"] > DEEPEST_TABLES:
            raise InputError(
                f"{name} is nested past the limit of {DEEPEST:,} elements, or {DEEPEST_TABLES} tables, inside one "
                "another. Save it as text or PDF."
            )


def _blocks(root: Any) -> list[Block]:
    """Return the paragraphs, headings and tables under a node.

    It keeps its own stack, as old pages nest thousands deep.
    """
    blocks: list[Block] = []
    pieces: list[str] = []

    def end_paragraph(heading_level: int = 0) -> None:
        lines = "".join(pieces).split("\n")
        blocks.append(Block("\n".join(map(one_line, lines)).strip(), heading_level))
        pieces.clear()

    # A number among the nodes stands for the edge of a block: the level of the heading that ends there, or 0.
    waiting = list(root.iter(include_text=True))[::-1]
    while waiting:
        node = waiting.pop()
        if isinstance(node, int):
            end_paragraph(node)
        elif node.tag == "-text":
            pieces.append(re.sub(r"\s+", " ", node.text_content or ""))
        elif node.tag == "br":
            pieces.append("\n")
        elif node.tag == "pre":
            end_paragraph()
            pieces.append(node.text())
            end_paragraph()
        elif node.tag == "table" and len(node.css("table")) == 1 and node.css_first("td + td, th + td, th + th"):
            end_paragraph()
            blocks.append(table_block(_rows(node)))
        else:
            if node.tag in _BLOCKS:
                end_paragraph()
                waiting.append(_HEADING_LEVELS.get(node.tag, 0))
            waiting += list(node.iter(include_text=True))[::-1]
    end_paragraph()
    return [block for block in blocks if block.text]


def _rows(table: Any) -> Iterator[str]:
    """Yield a table's caption and rows.

    A cell that spans rows is repeated in each, and one that spans columns leaves the others empty.
    """
    for caption in table.css("caption"):
        yield one_line(caption.text())
    spanning: dict[int, tuple[str, int]] = {}  # by column: a cell's text, and how many more rows it fills
    for row in table.css("tr"):
        cells = {column: text for column, (text, _) in spanning.items()}
        spanning = {column: (text, left - 1) for column, (text, left) in spanning.items() if left > 1}
        free_columns = (column for column in count() if column not in cells)
        for cell in row.iter():
            if cell.tag not in ("td", "th"):
                continue
            text = one_line(" ".join(block.text for block in _blocks(cell)))
            height = _whole_number(cell, "rowspan")
            width = min(_whole_number(cell, "colspan"), WIDEST_CELL) or 1
            for column in islice(free_columns, width):
                cells[column] = text
                if height > 1:
                    spanning[column] = (text, height - 1)
                text = ""
        yield row_text([cells.get(column, "") for column in range(max(cells, default=0) + 1)])


def _whole_number(node: Any, attribute: str, default: int = 1) -> int:
    value = (node.attributes.get(attribute) or "").strip()
    return int(value) if value.isdecimal() and len(value) < 10 else default


def _has_words(node: Any) -> bool:
    return bool(node.tag == "-text" and node.text_content.strip())
