"""Dividing a page into blocks that are read one after another: columns, facing pages, an address beside a summary.

A page is divided only along a gutter, a strip of white that runs down between lines. A table has such strips too, so
there must be evidence that the two sides have nothing to do with each other. Without it, a line stays whole.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import groupby, pairwise
from statistics import median

from sourcewise.core.text import count_words
from sourcewise.sources.documents.pdf_runs import (
    Box,
    Line,
    Rules,
    Run,
    is_amount,
    is_bullet,
    is_figure,
    lines_of_runs,
    main_run,
    runs_in,
    space_between,
)

MOST_GUTTERS_TRIED = 40
DEEPEST_DIVISION = 12
FEWEST_LINES_IN_A_COLUMN = 3
FEWEST_WORDS_IN_A_LINE_OF_PROSE = 3.5
MOST_LINES_IN_A_CELL = 10
MOST_PAIRED_ENTRIES = 25
NARROWEST_BLOCK = 30
"""In points."""
# These are in heights of a line.
SPACE_BETWEEN_BANDS = 0.9
SPACE_BETWEEN_PARTS = 2.5
LARGEST_BASELINE_ERROR = 0.2
_NUMBERED = re.compile(r"\W?\w{1,3}[.)\]] ")
_LABEL = re.compile(r"([^\W\d][^:]{1,30}):(?: |$)")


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


class _Side:
    """The text on one side of a gutter."""

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs

    @cached_property
    def lines(self) -> list[Line]:
        return lines_of_runs(self.runs)

    @cached_property
    def is_running_text(self) -> bool:
        """Whether it is mostly prose or a list, as opposed to cells."""
        items = sum(len(line) == 1 and is_bullet(line[0].text[0]) and len(line[0].text) > 2 for line in self.lines)
        if items > len(self.lines) / 2:
            return True
        # A line is as wordy as its shortest run, since a long label has short cells beside it.
        words = [min(count_words(run.text) for run in line) for line in self.lines]
        return (
            max(median(words), median(count_words(run.text) for run in self.runs) - 2)
            >= FEWEST_WORDS_IN_A_LINE_OF_PROSE
        )

    @cached_property
    def flows(self) -> bool:
        """Whether its sentences run on from line to line, or it is a list."""
        starts = [line[0].text[0] for line in self.lines[1:]]
        run_on = sum(is_bullet(start) or (start.isalpha() and not start.isupper()) for start in starts)
        return self.is_running_text and len(self.lines) >= FEWEST_LINES_IN_A_COLUMN and run_on >= len(starts) / 3

    @cached_property
    def _full_lines(self) -> list[bool]:
        """Whether each line fills the side's width with words."""
        width = max(run.right for run in self.runs) - min(run.left for run in self.runs)
        firsts = (line[0] for line in self.lines)
        return [run.width > 0.75 * width and count_words(run.text) > FEWEST_WORDS_IN_A_LINE_OF_PROSE for run in firsts]

    @cached_property
    def is_prose(self) -> bool:
        """Whether it flows in lines that fill its width, which a table's labels do not."""
        return self.flows and sum(self._full_lines) > 0.65 * len(self.lines)

    @cached_property
    def has_a_paragraph(self) -> bool:
        """Whether several full lines run on into the next, whatever else it holds."""
        run_on = (len(line) == 1 and line[0].text[0].islower() for line in self.lines[1:])
        return sum(map(all, zip(self._full_lines, run_on, strict=False))) >= FEWEST_LINES_IN_A_COLUMN

    @property
    def capitalised(self) -> list[Run]:
        """The first run of each line that starts with a capital."""
        return [line[0] for line in self.lines if line[0].text[0].isupper()]

    @cached_property
    def is_a_table(self) -> bool:
        """Whether it is a table by itself: rows that have both a label and values."""
        rows = sum(len(line) > 1 and not is_figure(line[0].text) for line in self.lines)
        return rows >= max(2, len(self.lines) / 2) and not self.is_running_text

    @cached_property
    def is_labelled(self) -> bool:
        """Whether its lines name their own values, as in `Invoice date: 4 May`."""
        labels = set()
        for line in self.lines:
            label = _LABEL.match(line[0].text)
            if label and (len(line) > 1 or label.end() < len(line[0].text)):
                labels.add(label[1])
        return len(labels) >= max(2, 0.6 * len(self.lines))

    @cached_property
    def is_a_summary(self) -> bool:
        """Whether it is names beside their values from its first row on, with no header."""
        pairs = [line for line in self.lines if len(line) == 2 and line[0].text[0].isalpha()]
        names = {name.text for name, _ in pairs}
        if len(names) < max(len(pairs), 2, 0.7 * len(self.lines)):
            return False
        first = pairs[0][1].text
        return any(map(str.isdigit, first)) and (is_amount(first) or not is_figure(first))

    @cached_property
    def is_headed(self) -> bool:
        """Whether it is lines under a label, as an address is under `Bill to:`."""
        heads = [line[-1].text.endswith(":") for line in self.lines]
        return len(heads) > 1 and heads[0] and not heads[1] and all(len(line) == 1 for line in self.lines)

    @cached_property
    def starts_with_figures(self) -> bool:
        firsts = [line[0].text for line in self.lines]
        return sum(is_figure(text) or len(text) == 1 for text in firsts) >= len(firsts) / 2


class _Relation(Enum):
    APART = auto()
    ROWS = auto()
    UNKNOWN = auto()


@dataclass
class _Band:
    """The lines from `start` up to `end`, parted at a gutter."""

    start: int
    end: int
    left: _Side
    right: _Side

    @classmethod
    def of(cls, lines: list[Line], start: int, end: int, gutter: float) -> "_Band":
        runs = runs_in(lines[start:end])
        left = [run for run in runs if run.left < gutter]
        right = [run for run in runs if run.left >= gutter]
        return cls(start, end, _Side(left), _Side(right))

    @property
    def has_two_sides(self) -> bool:
        return bool(self.left.runs and self.right.runs)

    @property
    def gutter_width(self) -> float:
        return min(run.left for run in self.right.runs) - max(run.right for run in self.left.runs)

    @cached_property
    def crossings(self) -> int:
        """How often the drawing of the page passes from one side to the other."""
        on_the_left = set(self.left.runs)
        drawn = sorted([*self.left.runs, *self.right.runs], key=lambda run: run.order)
        return sum((first in on_the_left) != (second in on_the_left) for first, second in pairwise(drawn))

    @property
    def is_drawn_apart(self) -> bool:
        """Whether the page draws one side and then the other. Tall columns may come back for a note or a figure."""
        is_tall = min(len(self.left.lines), len(self.right.lines)) > MOST_LINES_IN_A_CELL
        return self.crossings <= (3 if is_tall else 1)

    @cached_property
    def shared_baselines(self) -> float:
        """The share of the lines that go on across the gutter, where there is text on both sides of it."""
        left = [main_run(line) for line in self.left.lines]
        right = [main_run(line) for line in self.right.lines]
        shorter, longer = sorted((_level_with(left, right), _level_with(right, left)), key=len)
        # Cells that are centred in their row share its middle.
        is_centred = abs(left[0].top + left[-1].bottom - right[0].top - right[-1].bottom) < left[0].height / 2
        if len(shorter) < 2 or is_centred:
            return 1
        return sum(_has_a_baseline_of(run, longer) for run in shorter) / len(shorter)

    @property
    def is_prose_beside_a_table(self) -> bool:
        return (self.left.is_prose and self.right.is_a_table) or (self.right.is_prose and self.left.is_a_table)

    @property
    def starts_in_step(self) -> bool:
        """Whether the sides' capitals start on the same lines, as the cells of rows do."""
        left = self.left.capitalised
        right = self.right.capitalised
        in_step = [run for run in left if _has_a_baseline_of(run, right)]
        # Two columns of prose may both start with a heading and a paragraph.
        opening = runs_in(self.left.lines[:2])
        is_repeated = any(run not in opening for run in in_step)
        return is_repeated and len(in_step) >= max(2, (len(left) + len(right) - len(in_step)) / 2)

    @property
    def is_one_text(self) -> bool:
        """Whether both sides are prose, and one starts in the middle of a sentence."""
        starts = [side.lines[0][0].text[0] for side in (self.left, self.right)]
        is_broken = any(map(str.islower, starts)) and len(self.right.lines) > 1 and len(self.left.lines) > 1
        return is_broken and self.left.is_running_text and self.right.is_running_text

    def relation(self) -> _Relation:
        """Say what the two sides are to each other."""
        if not self.has_two_sides:
            return _Relation.UNKNOWN
        left = self.left
        right = self.right
        fewest_lines = min(len(left.lines), len(right.lines))
        if self.crossings == 1 and left.has_a_paragraph and right.has_a_paragraph:
            return _Relation.APART
        if right.starts_with_figures or left.starts_with_figures:
            return _Relation.APART if self.is_prose_beside_a_table and self.is_drawn_apart else _Relation.ROWS
        if not _level_with(left.runs, right.runs):
            return _Relation.UNKNOWN
        if left.is_running_text and right.is_running_text:
            if max(len(left.lines), len(right.lines)) < FEWEST_LINES_IN_A_COLUMN:
                return _Relation.APART if self.is_drawn_apart and self.is_one_text else _Relation.UNKNOWN
            if self._are_paired_entries():
                return _Relation.ROWS
            is_unrelated = (left.flows and right.flows and not self.starts_in_step) or self.shared_baselines < 0.5
            is_apart = self.is_drawn_apart or is_unrelated
            return _Relation.APART if is_apart else _Relation.ROWS
        if fewest_lines > 1 and self._are_separate_blocks():
            return _Relation.APART
        has_cells = left.is_a_table or right.is_a_table or any(is_amount(run.text) for run in right.runs)
        if self.is_drawn_apart and not has_cells:
            return _Relation.UNKNOWN
        return _Relation.ROWS

    def _are_paired_entries(self) -> bool:
        """Whether each line is an entry of its own with one beside it, as in a table that is drawn column by column."""
        count = len(self.left.lines)
        if count != len(self.right.lines) or count > MOST_PAIRED_ENTRIES or self.shared_baselines < 1:
            return False
        is_a_list = any(_NUMBERED.match(line[0].text) for line in self.right.lines)
        return not (is_a_list or self.left.flows or self.right.flows or self.right.is_labelled)

    def _are_separate_blocks(self) -> bool:
        left = self.left
        right = self.right
        if (left.is_headed and right.is_headed) or (right.is_labelled and (left.is_labelled or not left.is_a_table)):
            return True
        if left.is_labelled and right.is_headed:
            return True
        if self.is_drawn_apart:
            return self.is_prose_beside_a_table or right.is_a_summary or self.shared_baselines <= 0.5
        return self.is_prose_beside_a_table and self.shared_baselines <= 0.5


def _level_with(runs: list[Run], others: list[Run]) -> list[Run]:
    """Return the runs that are neither above all the others nor below them all."""
    bottom = min(other.bottom for other in others)
    top = max(other.top for other in others)
    return [run for run in runs if bottom < run.top and run.bottom < top]


def _has_a_baseline_of(run: Run, others: list[Run]) -> bool:
    error = LARGEST_BASELINE_ERROR * run.height
    return any(abs(run.bottom - other.bottom) < error or abs(run.middle - other.middle) < error for other in others)


def _best_division(lines: list[Line], rules: Rules) -> _Band | None:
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
    starts = Counter(
        math.floor(run.left - 0.5) for run in runs_in(lines) if run.left > margin and not is_figure(run.text)
    )
    return [start for start, _ in starts.most_common(MOST_GUTTERS_TRIED)]


def _open_stretches(lines: list[Line], gutter: float) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each stretch of several lines that leave the gutter white."""
    start = 0
    for is_crossed, group in groupby(lines, lambda line: any(run.left < gutter < run.right for run in line)):
        end = start + len(list(group))
        if not is_crossed and end - start > 1:
            yield start, end
        start = end


def _divisions(lines: list[Line], start: int, end: int, gutter: float, rules: Rules) -> list[_Band]:
    """Return the parts of an open stretch whose sides are apart. A table may lie between them, across the gutter."""
    if not _Band.of(lines, start, end, gutter).has_two_sides:
        return []
    across = [rule for rule in rules.level if rule.left + NARROWEST_BLOCK < gutter < rule.right - NARROWEST_BLOCK]
    divisions = []
    for first, last in _cut(lines, start, end, across, math.inf):
        if _is_a_ruled_row(lines[first:last], gutter, across, rules):
            continue
        cuts = _cut(lines, first, last, [], SPACE_BETWEEN_BANDS)
        bands = [_Band.of(lines, upper, lower, gutter) for upper, lower in cuts]
        for group in _groups_apart(bands, _Band.of(lines, first, last, gutter)):
            kept = _without_strays(group, lines)
            divisions.append(_Band.of(lines, kept[0].start, kept[-1].end, gutter))
    return [band for band in divisions if band.has_two_sides and not _heads_a_table(band, lines[:end], gutter)]


def _heads_a_table(band: _Band, lines: list[Line], gutter: float) -> bool:
    """Whether a few lines are the names of the columns of figures just below them."""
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
    """Whether these lines lie between two of a table's rules."""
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


def _groups_apart(bands: list[_Band], whole: _Band) -> list[list[_Band]]:
    """Return each series of bands that holds no row of a table, and whose sides are known to be apart."""
    if not whole.has_two_sides:
        return []
    relations = [band.relation() for band in bands]
    has_values_across = any(
        relation is _Relation.ROWS and (band.right.starts_with_figures or band.right.is_a_table)
        for band, relation in zip(bands, relations, strict=True)
    )
    is_drawn_apart = whole.crossings == 1 or (whole.is_drawn_apart and not has_values_across)
    if is_drawn_apart and whole.relation() is _Relation.APART:
        return [bands]
    for index, (upper, lower) in enumerate(pairwise(bands)):
        if _are_rows_of_wrapped_cells(upper, lower):
            relations[index : index + 2] = [_Relation.ROWS, _Relation.ROWS]
    groups = []
    for is_rows, pairs in groupby(zip(bands, relations, strict=True), lambda pair: pair[1] is _Relation.ROWS):
        group, found = zip(*pairs, strict=True)
        if not is_rows and _Relation.APART in found:
            last = max(index for index, relation in enumerate(found) if relation is _Relation.APART)
            groups.append([*group[: last + 1], *_up_to_a_wide_space(group[last:])])
    return groups


def _up_to_a_wide_space(bands: Sequence[_Band]) -> list[_Band]:
    """Return the bands that follow the first, up to one that is set far below and is not just more of the left side."""
    following = []
    for upper, lower in pairwise(bands):
        foot = min(run.bottom for run in (*upper.left.runs, *upper.right.runs))
        first = max((*lower.left.runs, *lower.right.runs), key=lambda run: run.top)
        if lower.right.runs and foot - first.top > SPACE_BETWEEN_PARTS * first.height:
            break
        following.append(lower)
    return following


def _are_rows_of_wrapped_cells(upper: _Band, lower: _Band) -> bool:
    """Whether the page draws a few lines on the left and those beside them, before the next few in the same columns."""
    for band in (upper, lower):
        if not band.has_two_sides or band.end - band.start > MOST_LINES_IN_A_CELL or band.is_one_text:
            return False
        if band.right.is_labelled or band.right.is_headed:
            return False
    above = upper.right.lines[0][0]
    below = lower.right.lines[0][0]
    return (
        abs(above.left - below.left) < min(above.height, below.height) / 2
        and above.order < lower.left.lines[0][0].order
    )


def _without_strays(bands: list[_Band], lines: list[Line]) -> list[_Band]:
    """Leave out a header above the columns, a footer below them, and the heading of what follows them."""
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
