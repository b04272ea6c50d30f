"""What is printed around a page's text: running headers and footers, and the numbers of pages and lines."""

import re
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from sourcewise.core.text import count_words
from sourcewise.sources.documents.pdf.runs import Line, Run, Sheet, is_amount, lines_of_runs, runs_in

FEWEST_NUMBERED_LINES = 5
LINES_DOWN_A_PAGE = 15
YEARS = range(1800, 2100)
NEARBY_PAGES = 4
LINES_IN_A_MARGIN = 2
MARGIN_SHARE = 0.13
# Alone, at the start, or after "page" or a divider; but not the 7 of "Invoice 7" or "7. Payment".
_NUMBER = re.compile(r"(?i)(?:^|\b(?:page|p\.|seite|página|pagina) ?|[-–—|·•第] ?)(\d{1,4}|[ivx]{1,6})(?![a-z\d.,):])")
_REFERENCE = re.compile(r"\d{3}")


class _Sighting(NamedTuple):
    page: int
    run: Run
    number: str | None
    """The part of the run that may be the page's number."""


def drop_running_lines(sheets: list[Sheet]) -> None:
    """Remove headers, footers and page numbers. A page with no label takes its number from them."""
    for sightings in _alike_in_margins(sheets):
        pages = {sighting.page for sighting in sightings}
        is_counting = len({sighting.number for sighting in sightings}) > 1
        # What has a number of its own, such as an account's, may be printed nowhere else.
        is_kept_once = sightings[0].number is None and _REFERENCE.search(sightings[0].run.text)
        for page, run, number in sightings[1:] if is_kept_once else sightings:
            nearby = pages.intersection(range(page - NEARBY_PAGES, page + NEARBY_PAGES + 1))
            fewest = 2 if number == run.text or len(sheets) == 2 else 3
            if len(nearby) < fewest:
                continue
            sheet = sheets[page]
            sheet.runs = [other for other in sheet.runs if other is not run]
            if is_counting and not sheet.label:
                sheet.label = number


def _alike_in_margins(sheets: list[Sheet]) -> list[list[_Sighting]]:
    """Group the runs that stand at one height on several pages, and differ at most in the page's number."""
    alike: dict[tuple[object, ...], list[_Sighting]] = defaultdict(list)
    for page, sheet in enumerate(sheets):
        for run in _in_margins(sheet):
            place = round(run.top / 6)
            alike[run.text, place].append(_Sighting(page, run, None))
            for number in _NUMBER.finditer(run.text):
                # A page number keeps a fixed distance from the page's position in the file.
                offset = int(number[1]) - page if number[1].isdigit() else "roman"
                key = (run.text[: number.start(1)], run.text[number.end() :], offset, place)
                alike[key].append(_Sighting(page, run, number[1]))
    return list(alike.values())


def _in_margins(sheet: Sheet) -> list[Run]:
    """Return the runs of the outermost lines, where space sets them apart from a body."""
    lines = lines_of_runs(sheet.runs)
    outer = [*_set_apart(lines, sheet), *_set_apart(lines[::-1], sheet)]
    found = list(dict.fromkeys(runs_in(outer)))
    if len(found) < len(sheet.runs):
        return found
    # A page is never all margin: of lines that stand alone, only a bare number is one.
    return [run for run in found if count_words(run.text) < 2]


def _set_apart(lines: list[Line], sheet: Sheet) -> list[Line]:
    margin = MARGIN_SHARE * (sheet.top - sheet.bottom)
    depth = 0
    for count, (outer, inner) in enumerate(pairwise(lines[: LINES_IN_A_MARGIN + 1]), 1):
        edge = outer[0]
        if min(sheet.top - edge.top, edge.bottom - sheet.bottom) > margin or _are_rows(outer, inner):
            break
        space = abs(edge.top - inner[0].top)
        # A second line that is nearer to the body than to the first is a title.
        if space > max(1.9 * edge.height, abs(lines[0][0].top - edge.top)):
            depth = count
    return lines[:depth]


def _are_rows(outer: Line, inner: Line) -> bool:
    """Tell whether the outer line is a table's header or total, which is needed on every page that repeats it."""
    has_amounts = any(is_amount(run.text) and not run.text.isdecimal() for run in (*outer[1:], *inner[1:]))
    in_line = sum(any(run.overlap(other) > 0 for other in inner) for run in outer)
    is_near = abs(outer[0].top - inner[0].top) < 3 * outer[0].height
    has_cells = len(inner) > 1 and min(count_words(run.text) for run in inner) < 3
    return is_near and has_cells and in_line >= (2 if has_amounts else 3)


def without_line_numbers(runs: list[Run]) -> list[Run]:
    """Drop the numbers of lines. Unlike a table's or a list's, they count lines through which sentences run."""
    if sum(run.text.isdecimal() for run in runs) < FEWEST_NUMBERED_LINES:
        return runs
    lines = lines_of_runs(runs)
    edge = min((line[1].left for line in lines if len(line) > 1 and line[0].text.isdecimal()), default=0)
    in_margin = [line for line in lines if line[0].right <= edge]
    numbered = [line for line in in_margin if line[0].text.isdecimal() and len(line[0].text) < 6]
    if len(numbered) < max(FEWEST_NUMBERED_LINES, len(in_margin)):
        return runs
    steps = {int(lower[0].text) - int(upper[0].text) for upper, lower in pairwise(numbered)}
    if steps not in ({1}, {5}) or not _are_prose(numbered):
        return runs
    numbers = {line[0] for line in numbered}
    return [run for run in runs if run not in numbers]


def _are_prose(numbered: list[Line]) -> bool:
    texts = [line[1].text for line in numbered if len(line) > 1]
    run_on = sum(text[0].islower() and count_words(text) > 2 for text in texts)
    is_a_table = sum(len(line) > 2 for line in numbered) > len(texts) / 2
    is_a_list = len(numbered) < LINES_DOWN_A_PAGE and not any(text[0].isupper() for text in texts)
    return run_on >= len(texts) / 8 and not (is_a_table or is_a_list or int(numbered[0][0].text) in YEARS)
