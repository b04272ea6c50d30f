"""HTML as the text that a browser shows, with a table's rows as lines of cells."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.text import one_line
from sourcewise.sources.documents.document import Extracted
from sourcewise.sources.documents.plain import read_text
from sourcewise.sources.options import ReadOptions

CELL_BORDER = " | "
_UNSEEN = (
    "head, script, style, template, noscript, svg, nav, rt, rp, [hidden], "
    "[style*='display:none'], [style*='display: none']"
)
_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        "address article aside blockquote caption dd details div dl dt fieldset figcaption figure footer form h1 h2 h3 "
        "h4 h5 h6 header hr li main ol p pre section summary table td th tr ul",
    )
)
_CHARSET = re.compile(r"""<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_START = re.compile(r"\s*(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*<(?:!doctype html|html|head|body)\b", re.I | re.DOTALL)


def looks_like_html(text: str) -> bool:
    return bool(_START.match(text))


def read_html(path: Path, options: ReadOptions) -> Extracted:
    read = read_text(path, options)
    # A declared charset is often stale, so it counts only where the encoding was a guess.
    if read.warnings and (declared := _CHARSET.search(read.text[:4096])):
        with suppress(InputError):
            read = read_text(path, replace(options, encoding=re.sub(r"(?i)^iso-8859-1$", "cp1252", declared[1])))
    try:
        return read._replace(text=html_text(read.text))
    except RecursionError:
        raise InputError(f"{path} nests its tables too deeply to be read. Save it as text.") from None


def html_text(html: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    tree = LexborHTMLParser(html)
    for node in reversed(tree.css(_UNSEEN)):
        node.decompose()
    return "\n\n".join(_blocks(tree.root))


def row_text(cells: list[str]) -> str:
    return CELL_BORDER.join(cells).strip() if any(cells) else ""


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
        elif node.tag == "tr" and len(cells := list(node.iter())) > 1 and not node.css_first("table"):
            blocks += [[row_text([one_line(" ".join(_blocks(cell))) for cell in cells])], []]
        else:
            edge = [None] if node.tag in _BLOCKS else []
            waiting += [*edge, *list(node.iter(include_text=True))[::-1], *edge]
    texts = ("\n".join(map(one_line, "".join(block).split("\n"))).strip() for block in blocks)
    return list(filter(None, texts))
