"""Sections that list the same rows again, as Budget and Actual do under one header.

Only its section tells such a row from its twin, so the sections' labels become a column.
"""

from dataclasses import replace
from itertools import islice

from sourcewise.sources.tables.layouts.blocks import MOST_LABELS, Block
from sourcewise.sources.tables.layouts.layout import Layout
from sourcewise.sources.tables.totals.labels import total_label_at

SECTION_COLUMN = "section"
ROWS_COMPARED = 1000
FEWEST_TWINS = 2


def with_sections(layout: Layout, block: Block) -> Layout:
    """Return the layout with a column for the labels of its sections, if they list the same rows."""
    head = block.head
    labels = {line.number: line.text.rstrip(":") for line in block.labels}
    if not 1 < len(labels) < MOST_LABELS or not head.figure_columns or head.body[0].number not in labels:
        return layout
    sections: list[list[tuple[str, ...]]] = []
    for number, cells in islice(layout.body(), ROWS_COMPARED):
        if number in labels:
            sections.append([])
        elif total_label_at(cells) is None:
            sections[-1].append(tuple(cells[: head.stub.stop]))
    if len(sections) < 2 or not all(sections) or not _list_the_same(sections[0], sections[1]):
        return layout
    return replace(
        layout, header=[*layout.header, SECTION_COLUMN], sections=labels, skipped=layout.skipped | set(labels)
    )


def _list_the_same(first: list[tuple[str, ...]], second: list[tuple[str, ...]]) -> bool:
    twins = set(first) & set(second)
    is_keyed = len(set(first)) == len(first)
    return is_keyed and len(twins) >= FEWEST_TWINS and 2 * len(twins) > max(len(first), len(second))


def as_sections(layout: Layout, blocks: list[Block], captions: list[str]) -> Layout:
    """Return the first block's layout, stretched over all the blocks, with a column for their captions."""
    skipped = set()
    end = blocks[0].head.first_body_row
    for block in blocks:
        skipped |= block.skipped
        skipped.update(range(end, block.head.first_body_row))
        end = block.last_row + 1
    return replace(
        layout,
        header=[*layout.header, SECTION_COLUMN],
        rows=range(blocks[0].head.first_body_row, end),
        skipped=skipped,
        sections={block.head.body[0].number: caption for block, caption in zip(blocks, captions, strict=True)},
    )
