"""Naming the tables that are stacked in one grid, such as `plan_Budget` and `plan_Actual`."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from sourcewise.core.text import one_line
from sourcewise.sources.tables.layouts.blocks import Block
from sourcewise.sources.tables.layouts.cells import is_scale
from sourcewise.sources.tables.layouts.layout import Layout

MOST_WORDS_IN_A_NAME = 6
_NO_CAPTION = re.compile(r"(source|notes?|units?)\b", re.IGNORECASE)


class Placed(NamedTuple):
    """A table's layout, with the block in which it was found."""

    layout: Layout
    block: Block


def name_stacked(tables: list[Placed]) -> None:
    """Add to each table's name its caption, or else the first column name that it alone has."""
    main = [table for table in tables if not table.block.is_summary]
    if len(main) > 1:
        layouts = [table.layout for table in main]
        for layout, label in zip(layouts, _labels(main), strict=True):
            layout.name = "_".join([layout.name, *re.findall(r"\w+", label)[:MOST_WORDS_IN_A_NAME]])
    for above, table in pairwise(tables):
        if table.block.is_summary:
            table.layout.name = f"{above.layout.name}_summary"


def _labels(tables: list[Placed]) -> list[str]:
    captions = captions_of([table.block for table in tables])
    headers = [table.layout.header for table in tables]
    counts = Counter(name for header in headers for name in set(header))
    labels = []
    for caption, header in zip(captions, headers, strict=True):
        own_names = (name for name in header if name and counts[name] == 1)
        labels.append(caption or next(own_names, ""))
    # Where the others were only added under it, the first is the sheet's own table, and keeps its name.
    if not all(captions) and not _differ_only_in_their_corners(headers):
        labels[0] = ""
    return labels


def _differ_only_in_their_corners(headers: list[list[str]]) -> bool:
    """Tell whether the headers are alike but for their first cells, which then serve as captions."""
    corners = {header[0] for header in headers}
    return len(corners) == len(headers) and all(header[1:] == headers[0][1:] for header in headers)


def captions_of(blocks: list[Block]) -> list[str]:
    """Return for each table the nearest title that not all of the others have, or nothing."""
    titles = [_title_texts(block) for block in blocks]
    counts = Counter(text for texts in titles for text in set(texts))
    captions = []
    for texts in titles:
        own = [text for text in texts if counts[text] < len(blocks)]
        captions.append(own[-1] if own else "")
    return captions


def _title_texts(block: Block) -> list[str]:
    texts = []
    for line in block.head.titles:
        text = one_line(" ".join(cell for cell in line.texts if not is_scale(cell)))
        if text and not _NO_CAPTION.match(text):
            texts.append(text)
    return texts
