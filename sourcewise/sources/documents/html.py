"""HTML as the text that a browser shows, with a table's rows as lines of cells."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.text import one_line
from sourcewise.sources.documents.document import Extracted
from sourcewise.sources.documents.formulas import write_out_formulas
from sourcewise.sources.documents.plain import read_text
from sourcewise.sources.options import ReadOptions

CELL_BORDER = " | "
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
_UNSEEN = (
    "head, script, style, template, noscript, svg, nav, rt, rp, del, datalist, annotation, annotation-xml, "
    ".katex-html, [hidden], [style*='display:none'], [style*='display: none']"
)
_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        "address article aside blockquote caption dd details div dl dt fieldset figcaption figure footer form h1 h2 h3 "
        "h4 h5 h6 header hr li main ol p pre section summary table td th tr ul",
    )
)
_CHARSET = re.compile(r"""<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_START = re.compile(r"\s*(?:<\?xml[^>]*>\s*|(?><!--.*?-->)\s*)*<(?:!doctype html|html|head|body)\b", re.I | re.DOTALL)


def looks_like_html(text: str) -> bool:
    return bool(_START.match(text))


def read_html(path: Path, options: ReadOptions) -> Extracted:
    read = read_text(path, options)
    # A declared charset is often stale, so it counts only where the encoding was a guess.
    if read.warnings and (declared := _CHARSET.search(read.text[:4096])):
        with suppress(InputError):
            read = read_text(path, replace(options, encoding=re.sub(r"(?i)^iso-8859-1$", "cp1252", declared[1])))
    return read._replace(text=html_text(read.text, str(path)))


def html_text(html: str, name: str = "The page") -> str:
    from selectolax.lexbor import LexborHTMLParser

    _check_nesting(html, name)
    tree = LexborHTMLParser(html)
    for node in reversed(tree.css(_UNSEEN)):
        # A script would have shown a hidden page. MathML is hidden where a picture of it is shown instead.
        is_pictured = "style" in node.attributes and [each.tag for each in node.iter()] == ["math"]
        if node.tag not in ("html", "body") and not is_pictured:
            node.decompose()
    write_out_formulas(tree)
    _write_out_controls(tree)
    for node in tree.css("td > img[alt]:only-child"):  # such as a tick
        node.insert_before("" if node.parent and node.parent.text().strip() else node.attributes["alt"] or "")
    for node in tree.css("sup"):
        node.insert_before(RAISED)
    for node in tree.css("s, strike"):
        node.insert_before(STRUCK)
        node.insert_after(STRUCK)
    for node in tree.css("pre br"):
        node.insert_before("\n")
    for listing in tree.css("ol"):
        items = (item for item in listing.iter() if item.tag == "li")
        for number, item in enumerate(items, _whole_number(listing, "start")):
            if first := next((each for each in item.traverse(include_text=True) if _has_words(each)), None):
                first.insert_before(f"{_list_label(number, listing.attributes.get('type'))}. ")
    return "\n\n".join(_blocks(tree.root))


def _list_label(number: int, style: str | None) -> str:
    return chr(ord(style) + number - 1) if style in ("a", "A") and 0 < number <= len(ascii_lowercase) else str(number)


def _write_out_controls(tree: Any) -> None:
    """A form as it is filled in: the chosen options, what is typed, and each box's state."""
    for node in tree.css("select"):
        options = node.css("option[selected]") or ([] if "multiple" in node.attributes else node.css("option")[:1])
        node.replace_with(f" {', '.join(one_line(each.text()) for each in options)} ")
    for node in tree.css("input"):
        kind = (node.attributes.get("type") or "").lower()
        if kind in ("checkbox", "radio"):
            node.replace_with(f" {BOXES['checked' in node.attributes]} ")
        elif kind not in _UNREAD_INPUTS:
            node.replace_with(f" {node.attributes.get('value') or ''} ")


def row_text(cells: list[str]) -> str:
    while cells and not cells[-1]:
        cells = cells[:-1]
    return CELL_BORDER.join(cells).strip()


def _check_nesting(html: str, name: str) -> None:
    """The parser's time grows with the square of the depth, so that is estimated from the tags first."""
    stack: list[str] = []
    opened = Counter[str]()
    for closes, tag in (found.groups() for found in _TAG.finditer(html.lower()) if found[2]):
        while tag in ("td", "th", "tr") and opened["table"] and stack[-1] != "table":  # a cell closes all within it
            opened[stack.pop()] -= 1
        while closes and opened[tag]:
            opened[last := stack.pop()] -= 1
            if last == tag:
                break
        if not closes and tag not in _NEVER_NESTED:
            stack.append(tag)
            opened[tag] += 1
        if len(stack) > DEEPEST or opened["table"] > DEEPEST_TABLES:
            raise InputError(
                f"{name} is nested past the limit of {DEEPEST:,} elements, or {DEEPEST_TABLES} tables, inside one "
                "another. Save it as text or PDF."
            )


def _blocks(root: Any) -> list[str]:
    """It keeps its own stack: unclosed tags nest old pages thousands deep."""
    blocks: list[list[str]] = [[]]
    waiting = list(root.iter(include_text=True))[::-1]
    while waiting:
        node = waiting.pop()
        if node is None:
            blocks.append([])
        elif node.tag == "-text":
            blocks[-1].append(re.sub(r"\s+", " ", node.text_content or ""))
        elif node.tag == "br":
            blocks[-1].append("\n")
        elif node.tag == "pre":
            blocks += [[node.text()], []]
        elif node.tag == "table" and len(node.css("table")) == 1 and node.css_first("td + td, th + td, th + th"):
            blocks += [*([row] for row in _rows(node)), []]
        else:
            edge = [None] if node.tag in _BLOCKS else []
            waiting += [*edge, *list(node.iter(include_text=True))[::-1], *edge]
    texts = ("\n".join(map(one_line, "".join(block).split("\n"))).strip() for block in blocks)
    return list(filter(None, texts))


def _rows(table: Any) -> Iterator[str]:
    """A cell that spans rows is repeated in each, and one that spans columns leaves the others empty."""
    yield from (one_line(caption.text()) for caption in table.css("caption"))
    above: dict[int, tuple[str, int]] = {}
    for row in table.css("tr"):
        cells = {column: text for column, (text, _) in above.items()}
        above = {column: (text, left - 1) for column, (text, left) in above.items() if left > 1}
        free = (column for column in count() if column not in cells)
        for cell in (each for each in row.iter() if each.tag in ("td", "th")):
            text, height = one_line(" ".join(_blocks(cell))), _whole_number(cell, "rowspan")
            for column in islice(free, min(_whole_number(cell, "colspan"), WIDEST_CELL) or 1):
                cells[column], text = text, ""
                above |= {column: (cells[column], height - 1)} if height > 1 else {}
        yield row_text([cells.get(column, "") for column in range(max(cells, default=0) + 1)])


def _whole_number(node: Any, attribute: str) -> int:
    value = (node.attributes.get(attribute) or "").strip()
    return int(value) if value.isdecimal() and len(value) < 10 else 1


def _has_words(node: Any) -> bool:
    return bool(node.tag == "-text" and node.text_content.strip())
