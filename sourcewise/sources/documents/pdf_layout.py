"""Putting a PDF page's text in reading order, and finding what is printed on every page."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import median

from sourcewise.core.text import count_words
from sourcewise.sources.documents.pdf_doubts import COLUMNS
from sourcewise.sources.documents.pdf_runs import Run, is_bullet, lines_of_runs
from sourcewise.sources.documents.pdf_tables import joined_lines, whole_rules, with_ruled_rows_joined

FEWEST_LINES_IN_A_COLUMN = 3
FEWEST_WORDS_IN_A_COLUMNS_LINE = 3.5
FEWEST_WORDS_OF_PROSE = 6
FEWEST_NUMBERED_LINES = 5
LINES_DOWN_A_PAGE = 15
YEARS = range(1800, 2100)
WIDEST_GUTTER = 40
NEARBY_PAGES = 4
LINES_IN_A_MARGIN = 2
MARGIN_SHARE = 0.13
# Alone, at the start, or after "page" or a divider; but not the 7 of "Invoice 7" or "7. Payment".
_NUMBER = re.compile(r"(?i)(?:^|\b(?:page|p\.|seite|página|pagina) ?|[-–—|·•第] ?)(\d{1,4}|[ivx]{1,6})(?![a-z\d.,):])")


@dataclass
class Sheet:
    """One page of the file."""

    runs: list[Run]
    rules: list[Run]
    bottom: float
    top: float
    label: str | None
    aside: str = ""
    """A stamp or a watermark."""
    doubts: list[str] = field(default_factory=list)


def page_text(sheet: Sheet) -> str:
    """Columns one after another. A line ends as it is printed, and a blank line ends a paragraph."""
    rules = whole_rules(sheet.rules)
    runs = _unnumbered(with_ruled_rows_joined(sheet.runs, rules, sheet.doubts))
    columns = list(map(lines_of_runs, _columns(runs, rules)))
    side_by_side = sum(sum(map(_is_prose, line)) > 1 for column in columns for line in column if line[1:])
    if side_by_side >= FEWEST_LINES_IN_A_COLUMN:
        sheet.doubts.append(COLUMNS)
    lines = [line for column in columns for line in joined_lines(column)]
    pitches = [upper.top - lower.top for upper, lower in pairwise(lines) if upper.top > lower.top]
    parts = [line.text for line in lines[:1]]
    usual = median(pitches) if pitches else 0
    for upper, lower in pairwise(lines):
        is_spaced = upper.top - lower.top > min(1.3 * usual, 2.5 * upper.height)
        is_indented = lower.top < upper.top and lower.left - upper.left > 0.8 * upper.height
        parts += ["\n\n" if is_spaced or (is_indented and not lower.text[0].islower()) else "\n", lower.text]
    return "\n\n".join(filter(None, ["".join(parts), sheet.aside]))


def _is_prose(run: Run) -> bool:
    return count_words(run.text) >= FEWEST_WORDS_OF_PROSE


def _unnumbered(runs: list[Run]) -> list[Run]:
    """Without the numbers of its lines. Unlike a table's or a list's, they count lines through which sentences run."""
    if sum(run.text.isdecimal() for run in runs) < FEWEST_NUMBERED_LINES:
        return runs
    lines = lines_of_runs(runs)
    edge = min((line[1].left for line in lines if line[1:] and line[0].text.isdecimal()), default=0)
    in_margin = [line for line in lines if line[0].right <= edge]
    numbered = [line for line in in_margin if line[0].text.isdecimal() and len(line[0].text) < 6]
    steps = {int(lower[0].text) - int(upper[0].text) for upper, lower in pairwise(numbered)}
    if len(numbered) < max(FEWEST_NUMBERED_LINES, len(in_margin)) or steps not in ({1}, {5}):
        return runs
    texts = [line[1].text for line in numbered if line[1:]]
    run_on = sum(text[0].islower() and count_words(text) > 2 for text in texts)
    is_a_table = sum(len(line) > 2 for line in numbered) > len(texts) / 2
    is_a_list = len(numbered) < LINES_DOWN_A_PAGE and not any(text[0].isupper() for text in texts)
    is_prose = run_on >= len(texts) / 8 and not (is_a_table or is_a_list or int(numbered[0][0].text) in YEARS)
    numbers = {id(line[0]) for line in numbered if is_prose}
    return [run for run in runs if id(run) not in numbers]


def drop_running_lines(sheets: list[Sheet]) -> None:
    """Remove headers, footers and page numbers. A page with no label takes its number from them."""
    seen: dict[tuple[object, ...], list[tuple[int, Run, str | None]]] = defaultdict(list)
    for at, sheet in enumerate(sheets):
        for run in _in_margins(sheet):
            place = round(run.top / 6)
            seen[run.text, place].append((at, run, None))
            for number in _NUMBER.finditer(run.text):
                # A page number keeps a fixed distance from the page's position in the file.
                offset = int(number[1]) - at if number[1].isdigit() else "roman"
                seen[run.text[: number.start(1)], run.text[number.end() :], offset, place].append((at, run, number[1]))
    for found in seen.values():
        pages = {at for at, _, _ in found}
        for at, run, printed in found:
            nearby = len(pages.intersection(range(at - NEARBY_PAGES, at + NEARBY_PAGES + 1)))
            if nearby >= (2 if printed == run.text or len(sheets) == 2 else 3):
                sheets[at].runs = [other for other in sheets[at].runs if other is not run]
                if len({other for _, _, other in found}) > 1:
                    sheets[at].label = sheets[at].label or printed


def _in_margins(sheet: Sheet) -> list[Run]:
    """The outermost lines, where space sets them apart from a body. A table's repeated header has none under it."""
    lines, found = lines_of_runs(sheet.runs), list[Run]()
    margin = MARGIN_SHARE * (sheet.top - sheet.bottom)
    for ordered in (lines, lines[::-1]):
        for depth, (outer, inner) in enumerate(pairwise(ordered[: LINES_IN_A_MARGIN + 1]), 1):
            edge = outer[0]
            if min(sheet.top - edge.top, edge.bottom - sheet.bottom) > margin:
                break
            if abs(edge.top - inner[0].top) > 1.9 * edge.height:
                found += [run for line in ordered[:depth] for run in line if not any(run is each for each in found)]
    # A page is never all margin: of lines that stand alone, only a bare number is one.
    return found if len(found) < len(sheet.runs) else [run for run in found if count_words(run.text) < 2]


def _columns(runs: list[Run], rules: list[Run]) -> list[list[Run]]:
    """A line that crosses the gutter, such as a title or a table's rule, ends the columns above it."""
    gutter = _gutter(runs)
    if gutter is None:
        return [runs]
    across = [
        rule.middle for rule in rules if rule.left < gutter - WIDEST_GUTTER and gutter + WIDEST_GUTTER < rule.right
    ]
    ordered = []
    for (is_crossing, _), lines in groupby(
        lines_of_runs(runs),
        lambda line: (any(run.left < gutter < run.right for run in line), sum(at > line[0].middle for at in across)),
    ):
        together = list(lines)
        for band in together if is_crossing else [[run for line in together for run in line]]:
            left, right = _sides(band, gutter)
            is_two = not is_crossing and _are_columns(left, right)
            ordered += [*_columns(left, rules), *_columns(right, rules)] if is_two else [band]
    return ordered


def _gutter(runs: list[Run]) -> float | None:
    """The place just left of a second column: where many lines start, and few pass through."""
    starts: dict[int, list[float]] = defaultdict(list)
    for run in runs:
        starts[round(run.left / 8)].append(run.left)
    places = [min(lefts) - 1 for lefts in starts.values() if len(lefts) >= FEWEST_LINES_IN_A_COLUMN - 1]
    places.sort(key=lambda place: sum(run.left < place < run.right for run in runs))
    return next((place for place in places if _are_columns(*_sides(runs, place))), None)


def _sides(runs: list[Run], gutter: float) -> tuple[list[Run], list[Run]]:
    return [run for run in runs if run.right <= gutter], [run for run in runs if run.left >= gutter]


def _are_columns(*sides: list[Run]) -> bool:
    """Both sides hold prose, or lists. Short runs side by side are a table, whose rows must stay whole."""
    return max(map(len, sides)) >= FEWEST_LINES_IN_A_COLUMN and all(side and _is_running_text(side) for side in sides)


def _is_running_text(side: list[Run]) -> bool:
    is_a_list = sum(is_bullet(run.text[0]) and len(run.text) > 2 for run in side) > len(side) / 2
    return is_a_list or median(count_words(run.text) for run in side) >= FEWEST_WORDS_IN_A_COLUMNS_LINE
