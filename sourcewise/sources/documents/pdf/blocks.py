"""Dividing a page into blocks that are read one after another: columns, facing pages, an address beside a summary.

A page is divided only along a gutter, a strip of white that runs down between lines. A table has such strips too, so
there must be evidence that the two sides have nothing to do with each other. Without it, a line stays whole.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from sourcewise.sources.documents.pdf.bands import MOST_LINES_IN_A_CELL, Band, Relation
from sourcewise.sources.documents.pdf.runs import (
    Box,
    Line,
    Rules,
    Run,
    is_amount,
    is_figure,
    lines_of_runs,
    runs_in,
    space_between,
)

MOST_GUTTERS_TRIED = 40
DEEPEST_DIVISION = 12
NARROWEST_BLOCK = 30
"""In points."""
# These are in heights of a line.
SPACE_BETWEEN_BANDS = 0.9
SPACE_BETWEEN_PARTS = 2.5


def blocks_of(runs: list[Run], rules: Rules, depth: int = 0) -> list[list[Line]]:
    """Return the lines of each block, in reading order."""
    blocks = []
    lines = lines_of_runs(runs)
    while lines:
        division = _best_division(lines, rules) if depth < DEEPEST_DIVISION else None
        if division is None:
            blocks.append(lines)
            break
        above = runs_in(lines[: division.start])
        for part in (above, division.left.runs, division.right.runs):
            blocks += blocks_of(part, rules, depth + 1)
        lines = lines[division.end :]
    return blocks


def _best_division(lines: list[Line], rules: Rules) -> Band | None:
    """Return the tallest stretch of lines whose two sides are apart, at the widest gutter that parts it."""
    divisions = []
    tried = set()
    for gutter in _possible_gutters(lines):
        for start, end in _open_stretches(lines, gutter):
            on_the_left = sum(run.left < gutter for run in runs_in(lines[start:end]))
            if (start, end, on_the_left) not in tried:
                tried.add((start, end, on_the_left))
                divisions += _divisions(lines, start, end, gutter, rules)
    return max(divisions, key=lambda band: (band.end - band.start, band.gutter_width), default=None)


def _possible_gutters(lines: list[Line]) -> list[float]:
    """Return the places just left of where words start."""
    margin = min(line[0].left for line in lines) + NARROWEST_BLOCK
    words = (run for run in runs_in(lines) if run.left > margin and not is_figure(run.text))
    starts = Counter(math.floor(run.left - 0.5) for run in words)
    return [start for start, _ in starts.most_common(MOST_GUTTERS_TRIED)]


def _open_stretches(lines: list[Line], gutter: float) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each stretch of several lines that leave the gutter white."""
    start = 0
    for is_crossed, group in groupby(lines, lambda line: any(run.left < gutter < run.right for run in line)):
        end = start + len(list(group))
        if not is_crossed and end - start > 1:
            yield start, end
        start = end


def _divisions(lines: list[Line], start: int, end: int, gutter: float, rules: Rules) -> list[Band]:
    """Return the parts of an open stretch whose sides are apart. A table may lie between them, across the gutter."""
    if not Band.of(lines, start, end, gutter).has_two_sides:
        return []
    across = [rule for rule in rules.level if rule.left + NARROWEST_BLOCK < gutter < rule.right - NARROWEST_BLOCK]
    divisions = []
    for first, last in _cut(lines, start, end, across, math.inf):
        if _is_a_ruled_row(lines[first:last], gutter, across, rules):
            continue
        cuts = _cut(lines, first, last, [], SPACE_BETWEEN_BANDS)
        bands = [Band.of(lines, upper, lower, gutter) for upper, lower in cuts]
        for group in _groups_apart(bands, Band.of(lines, first, last, gutter)):
            kept = _without_strays(group, lines)
            divisions.append(Band.of(lines, kept[0].start, kept[-1].end, gutter))
    return [band for band in divisions if band.has_two_sides and not _heads_a_table(band, lines[:end], gutter)]


def _heads_a_table(band: Band, lines: list[Line], gutter: float) -> bool:
    """Tell whether a few lines are the names of the columns of figures just below them."""
    if band.end - band.start > MOST_LINES_IN_A_CELL:
        return False
    if any(side.is_labelled or side.is_headed or side.has_a_paragraph for side in (band.left, band.right)):
        return False
    for index in range(band.end, min(band.end + 3, len(lines))):
        line = lines[index]
        if space_between(lines[index - 1], line) > SPACE_BETWEEN_PARTS:
            return False
        if len(line) > 1:
            return line[0].left < gutter and any(is_amount(run.text) and run.left > gutter for run in line)
    return False


def _cut(lines: list[Line], start: int, end: int, rules: list[Box], space: float) -> list[tuple[int, int]]:
    """Cut a stretch of lines at each of these rules, and wherever there is so much white space."""
    cuts = [start]
    for index in range(start + 1, end):
        upper = lines[index - 1]
        lower = lines[index]
        is_ruled = any(lower[0].middle < rule.middle < upper[0].middle for rule in rules)
        if is_ruled or space_between(upper, lower) > space:
            cuts.append(index)
    return list(pairwise([*cuts, end]))


def _is_a_ruled_row(lines: list[Line], gutter: float, across: list[Box], rules: Rules) -> bool:
    """Tell whether these lines lie between two of a table's rules."""
    top = lines[0][0].middle
    bottom = lines[-1][0].middle
    above = [rule for rule in across if rule.middle > top]
    below = [rule for rule in across if rule.middle < bottom]
    if not above or not below:
        return False
    alike = [rule for rule in across if abs(rule.left - below[0].left) + abs(rule.right - below[0].right) < 6]
    if above[-1] not in alike or len(alike) < 3:
        return False
    if len(lines) <= MOST_LINES_IN_A_CELL:
        return True
    left = max((run.right for run in runs_in(lines) if run.left < gutter), default=gutter)
    return any(left < rule.centre < gutter + 1 and rule.bottom < bottom and top < rule.top for rule in rules.upright)


def _groups_apart(bands: list[Band], whole: Band) -> list[list[Band]]:
    """Return each series of bands that holds no row of a table, and whose sides are known to be apart."""
    if not whole.has_two_sides:
        return []
    relations = [band.relation() for band in bands]
    has_values_across = any(
        relation is Relation.ROWS and (band.right.starts_with_figures or band.right.is_a_table)
        for band, relation in zip(bands, relations, strict=True)
    )
    is_drawn_apart = whole.crossings == 1 or (whole.is_drawn_apart and not has_values_across)
    if is_drawn_apart and whole.relation() is Relation.APART:
        return [bands]
    for index, (upper, lower) in enumerate(pairwise(bands)):
        if _are_rows_of_wrapped_cells(upper, lower):
            relations[index : index + 2] = [Relation.ROWS, Relation.ROWS]
    groups = []
    for is_rows, pairs in groupby(zip(bands, relations, strict=True), lambda pair: pair[1] is Relation.ROWS):
        group, found = zip(*pairs, strict=True)
        if not is_rows and Relation.APART in found:
            last = max(index for index, relation in enumerate(found) if relation is Relation.APART)
            groups.append([*group[: last + 1], *_up_to_a_wide_space(group[last:])])
    return groups


def _up_to_a_wide_space(bands: Sequence[Band]) -> list[Band]:
    """Return the bands that follow the first, up to one that is set far below and is not just more of the left side."""
    following = []
    for upper, lower in pairwise(bands):
        foot = min(run.bottom for run in (*upper.left.runs, *upper.right.runs))
        first = max((*lower.left.runs, *lower.right.runs), key=lambda run: run.top)
        if lower.right.runs and foot - first.top > SPACE_BETWEEN_PARTS * first.height:
            break
        following.append(lower)
    return following


def _are_rows_of_wrapped_cells(upper: Band, lower: Band) -> bool:
    """Tell whether the page draws a few lines on the left, then those beside them, and only then the next few."""
    for band in (upper, lower):
        if not band.has_two_sides or band.end - band.start > MOST_LINES_IN_A_CELL or band.is_one_text:
            return False
        if band.right.is_labelled or band.right.is_headed:
            return False
    above = upper.right.lines[0][0]
    below = lower.right.lines[0][0]
    is_in_line = abs(above.left - below.left) < min(above.height, below.height) / 2
    return is_in_line and above.order < lower.left.lines[0][0].order


def _without_strays(bands: list[Band], lines: list[Line]) -> list[Band]:
    """Leave out a header above the columns, a footer below them, and the heading of what follows them."""
    while len(bands) > 1 and _ends_what_is_above(bands[0], lines):
        bands = bands[1:]
    first = bands[0]
    if len(bands) > 1 and first.end - first.start == 1:
        is_far = space_between(lines[first.start], lines[first.end]) > SPACE_BETWEEN_PARTS
        if is_far or not first.left.runs:
            bands = bands[1:]
    while len(bands) > 1 and bands[-1].end - bands[-1].start <= 2:
        last = bands[-1]
        space_above = space_between(lines[last.start - 1], lines[last.start])
        is_a_heading = last.end < len(lines) and space_between(lines[last.end - 1], lines[last.end]) < space_above
        if not is_a_heading and space_above < SPACE_BETWEEN_PARTS:
            break
        bands = bands[:-1]
    return bands


def _ends_what_is_above(band: Band, lines: list[Line]) -> bool:
    """Tell whether a band is only short lines that are nearer to the text above them than to the columns below."""
    if band.start == 0 or band.right.runs:
        return False
    space_above = space_between(lines[band.start - 1], lines[band.start])
    return space_above < space_between(lines[band.end - 1], lines[band.end])
