"""Putting a PDF page's text in reading order."""

from itertools import pairwise
from statistics import median

from sourcewise.core.text import count_words
from sourcewise.sources.documents.pdf.blocks import blocks_of
from sourcewise.sources.documents.pdf.columns import Column
from sourcewise.sources.documents.pdf.margins import without_line_numbers
from sourcewise.sources.documents.pdf.runs import Sheet
from sourcewise.sources.documents.pdf.tables import Printed, with_tables_written

FEWEST_WORDS_OF_A_SENTENCE = 4
WIDEST_PITCH = 1.3
"""Of the page's usual distance from line to line, within a paragraph."""
# These are in heights of a line.
WIDEST_LEADING = 2.5
SMALLEST_INDENT = 0.8


def page_texts(sheets: list[Sheet]) -> list[str]:
    """Return each page's blocks, one after another. A line ends as it is printed, and a blank line ends a paragraph."""
    texts = []
    columns: list[Column] = []
    for sheet in sheets:
        lines = []
        for block in blocks_of(without_line_numbers(sheet.runs), sheet.rules):
            lines += with_tables_written(block, sheet.rules, columns)
        # The page's last table may go on overleaf.
        columns = next((line.columns for line in reversed(lines) if line.columns), [])
        parts = [_paragraphs(lines), *page_texts(sheet.sideways), sheet.aside]
        texts.append("\n\n".join(filter(None, parts)))
    return texts


def _paragraphs(lines: list[Printed]) -> str:
    pitches = [upper.top - lower.top for upper, lower in pairwise(lines) if upper.top > lower.top and not upper.columns]
    usual_pitch = median(pitches) if pitches else 0
    parts = [line.text for line in lines[:1]]
    for upper, lower in pairwise(lines):
        parts.append("\n\n" if _starts_a_paragraph(upper, lower, usual_pitch) else "\n")
        parts.append(lower.text)
    return "".join(parts)


def _starts_a_paragraph(upper: Printed, lower: Printed, usual_pitch: float) -> bool:
    if upper.columns or lower.columns:
        return True
    goes_on = lower.text[0].islower()
    if lower.top >= upper.top:  # at the top of the next column
        return not goes_on and not (upper.text[-1].islower() and count_words(upper.text) >= FEWEST_WORDS_OF_A_SENTENCE)
    if upper.top - lower.top > min(WIDEST_PITCH * usual_pitch, WIDEST_LEADING * upper.height):
        return True
    return lower.left - upper.left > SMALLEST_INDENT * upper.height and not goes_on
