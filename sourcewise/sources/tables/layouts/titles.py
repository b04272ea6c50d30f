"""Finding where the titles over a table end."""

import re
from collections import Counter
from collections.abc import Sequence

from sourcewise.sources.tables.grid import Line
from sourcewise.sources.tables.layouts.cells import has_figures, is_scale, is_sentence, is_value
from sourcewise.sources.tables.layouts.notes import without_page_words

MOST_TITLE_ROWS = 40
LONGEST_TITLE_BLOCK = 15
_PROPERTY = re.compile(
    r"(?:\w+ ){0,2}(?:title|report|source|dataset|table|author|by|updated|generated|exported|printed|created"
    r"|date|period|frequency|units?|measure|currency|version|filters?|company|account|department)(?: \w+)?",
    re.IGNORECASE,
)


def first_table_row(lines: Sequence[Line]) -> int:
    """Return the position of the first row that is about as wide as the table, and is no part of a title."""
    blocks = _blocks(lines)
    # A wider table further down must not make this one look like its title.
    end = next((block.stop for block in blocks if _is_a_table(lines[block.start : block.stop])), len(lines))
    lines = lines[:end]
    widths = Counter(len(line.texts) for line in lines if not (line.is_lone and is_sentence(line.text)))
    usual = max(widths, key=lambda width: (widths[width] * width, width), default=1)
    for block in blocks:
        if block.start >= min(end, MOST_TITLE_ROWS):
            break
        if _is_a_title_block(lines, block, usual):
            continue
        for at in block[:MOST_TITLE_ROWS]:
            if _is_table_row(lines[at], lines[at + 1 :], usual) and not _is_a_caption(lines[at : at + 3]):
                return at
    return 0


def _blocks(lines: Sequence[Line]) -> list[range]:
    """Return the positions of each run of rows between blank ones."""
    starts = [at for at, line in enumerate(lines) if line.gap or at == 0]
    return [range(start, stop) for start, stop in zip(starts, [*starts[1:], len(lines)], strict=True)]


def _is_a_table(block: Sequence[Line]) -> bool:
    """Tell whether a run of rows has a header and data of its own, rather than titles or properties."""
    rows = [line for line in block if not line.is_lone]
    if len(rows) < 2 or 2 * sum(map(_is_a_property, rows[1:])) >= len(rows) - 1:
        return False
    first, *others = rows
    if any(map(has_figures, others)):
        return len(others) > 1 or not has_figures(first)
    uncovered = [line for line in others if len(line.texts) > len(first.texts) + 1 or line.filled[0] > first.filled[-1]]
    return len(others) > 1 and 2 * len(uncovered) < len(rows)


def _is_a_property(line: Line) -> bool:
    return has_a_colon(line) or bool(_PROPERTY.fullmatch(line.texts[0]))


def has_a_colon(line: Line) -> bool:
    """Tell whether a row holds a label and then its value, as a form does."""
    return any(cell.endswith(":") for cell in line.texts[:-1])


def _is_a_title_block(lines: Sequence[Line], block: range, usual: int) -> bool:
    """Tell whether a run of rows is set apart from a header under it, by being narrower or a list of properties."""
    if len(block) > LONGEST_TITLE_BLOCK or block.stop >= len(lines) - 1:
        return False
    rows = lines[block.start : block.stop]
    following = next((line for line in lines[block.stop :] if not line.is_lone), lines[block.stop])
    if has_figures(following):
        return False
    if all(len(line.texts) < len(following.texts) for line in rows):
        return True
    is_labelled = all(line.is_lone or has_a_colon(line) for line in rows)
    is_properties = len(rows) > 1 and all(line.is_lone or _is_a_property(line) for line in rows)
    return (is_labelled or is_properties) and (usual > 1 or is_value(lines[block.stop + 1].text))


def _is_table_row(line: Line, below: Sequence[Line], usual: int) -> bool:
    width = len(line.texts)
    if width != usual and line.cells[0].startswith("# "):
        return False
    if width < usual and line.texts[0].endswith(":"):
        return False
    if width > usual / 2:
        return True
    # A report of one column of figures may name only that, as pandas does under an index that has no name.
    first_row = next((row for row in below if not row.is_lone), line)
    column = line.filled[0]
    return usual == 2 and column > first_row.filled[0] and is_value(first_row.cell(column)) and not is_scale(line.text)


def _is_a_caption(lines: Sequence[Line]) -> bool:
    """Tell whether the first of three rows is a caption of two cells, over a header and a row of data."""
    if len(lines) < 3 or len(lines[0].texts) != 2:
        return False
    line, header, data = lines
    if has_figures(header) or header.is_lone or header.texts[0].endswith(":"):
        return False
    label, value = line.texts
    if (label.endswith(":") and not value.endswith(":")) or not without_page_words(value):
        return True
    stands_at_both_ends = line.filled == [header.filled[0], header.filled[-1]] and len(header.texts) > 2
    return stands_at_both_ends and has_figures(data) and len(set(header.texts)) == len(header.texts)
