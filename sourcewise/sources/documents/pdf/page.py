"""One page of a PDF, as runs of words in their places."""

import re
from contextlib import closing
from enum import Enum, auto
from typing import Any

from sourcewise.core.text import count_words
from sourcewise.sources.documents.pdf.annotations import annotations_of
from sourcewise.sources.documents.pdf.doubts import STRUCK_IN_PART
from sourcewise.sources.documents.pdf.drawings import Drawings
from sourcewise.sources.documents.pdf.phrases import runs_of_words
from sourcewise.sources.documents.pdf.runs import Box, Rules, Run, Sheet, View, is_amount, lines_of_runs
from sourcewise.sources.documents.pdf.words import PageText

MOST_WORDS_IN_A_STAMP = 12
MOST_WORDS_IN_THE_MARGINS = 80
FEWEST_ROWS_OF_A_TABLE = 3
MARGIN_SHARE = 0.12
SHARE_OF_A_SMALL_SCAN = 0.4
SHARE_OF_A_FULL_SCAN = 0.65
FEWEST_PATHS_OF_DRAWN_TEXT = 100
_UNMAPPED = re.compile("[\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_UNMAPPED_WORD = re.compile(rf"(?:{_UNMAPPED.pattern}[^ \r\n]{{0,12}}?){{3,}}")


class Content(Enum):
    """How much of what a page shows is in its text."""

    TEXT = auto()
    PARTLY_UNMAPPED = auto()
    """Some of its fonts do not say which letters they show."""
    STAMPED_PICTURE = auto()
    """A picture fills it, with a few words over it: a scan with a stamp, or a cover."""
    PICTURE = auto()
    """It has no text that can be read."""


def read_page(pdf: Any, index: int) -> tuple[Sheet, Content]:
    """Read the page at `index` of an open PDF."""
    with closing(pdf[index]) as page:
        text = _upright_text(page)
        is_garbled = len(_UNMAPPED.findall(text.text)) > len(text.text) / 3
        sideways = _sideways_tables(text)
        if sideways:
            text = text.at_turns(text.turns() - sideways.keys(), text.view)
        words, aside = ([], "") if is_garbled else text.words()
        drawings = Drawings(page, text.view)
        values, strikes = annotations_of(pdf, page, text.view)
        is_struck_in_part = drawings.strike_out(words, strikes)
        boxes = drawings.tick_boxes(words)
        rules = drawings.rules()
        paper = Box(*text.view.upright(*page.get_bbox()))
        runs = runs_of_words([*words, *boxes, *values], rules)
        sheet = Sheet(runs, rules, paper.bottom, paper.top, pdf.get_page_label(index) or None, aside)
        sheet.sideways += sideways.values()
        if is_struck_in_part:
            sheet.doubts.append(STRUCK_IN_PART)

        if is_garbled:
            return sheet, Content.PICTURE
        if len(_UNMAPPED_WORD.findall(text.text)) > 1:
            return sheet, Content.PARTLY_UNMAPPED
        if sideways or not _is_a_stamp(words, paper):
            return sheet, Content.TEXT
        pictured = _share_in_pictures(page)
        if not words and (pictured or drawings.path_count >= FEWEST_PATHS_OF_DRAWN_TEXT):
            return sheet, Content.PICTURE
        # Under a running header, a picture is more likely to be a figure than a scan.
        least_share = SHARE_OF_A_SMALL_SCAN if len(words) <= MOST_WORDS_IN_A_STAMP else SHARE_OF_A_FULL_SCAN
        return sheet, Content.STAMPED_PICTURE if pictured > least_share else Content.TEXT


def _upright_text(page: Any) -> PageText:
    """Return a page's text, which lasts until the page is closed. PDFium reorders text that is not shown upright."""
    text = PageText(page.get_textpage())
    rotation = -90 * text.view.turns % 360
    if text.text.strip() and rotation != page.get_rotation():
        page.set_rotation(rotation)
        return PageText(page.get_textpage())
    return text


def _sideways_tables(text: PageText) -> dict[int, Sheet]:
    """Return the tables that are turned otherwise than most of the page, by their quarter turns."""
    tables: dict[int, Sheet] = {}
    if text.view.is_mirrored:
        return tables
    for turns in text.turns() - {text.view.turns}:
        words, aside = text.at_turns({turns}, View(turns)).words()
        runs = runs_of_words(words, Rules())
        rows = sum(any(is_amount(run.text) for run in line[1:]) for line in lines_of_runs(runs))
        if rows >= FEWEST_ROWS_OF_A_TABLE:
            tables[turns] = Sheet(runs, Rules(), 0, 0, aside=aside)
    return tables


def _is_a_stamp(words: list[Run], paper: Box) -> bool:
    """Tell whether this is no more text than a scan may bear, such as its number or a court's line across the top."""
    if len(words) > MOST_WORDS_IN_THE_MARGINS:
        return False
    margin = MARGIN_SHARE * paper.height
    body = [word.text for word in words if paper.bottom + margin < word.middle < paper.top - margin]
    return count_words(" ".join(body)) <= MOST_WORDS_IN_A_STAMP


def _share_in_pictures(page: Any) -> float:
    """Return how much of the page its pictures cover. A scanner may store a page as many strips."""
    from pypdfium2 import raw

    area = 0.0
    for picture in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]):
        bounds = picture.get_bounds()
        form = picture.container
        while form is not None:
            bounds = form.get_matrix().on_rect(*bounds)
            form = form.container
        box = Box(*bounds)
        area += box.width * box.height
    width, height = page.get_size()
    return float(area / max(width * height, 1))
