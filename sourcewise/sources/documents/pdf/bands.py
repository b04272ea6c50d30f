"""Judging whether the two sides of a gutter are texts of their own, or the two halves of a table's rows."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from statistics import median

from sourcewise.core.text import count_words
from sourcewise.sources.documents.pdf.runs import (
    Line,
    Run,
    is_amount,
    is_bullet,
    is_figure,
    lines_of_runs,
    main_run,
    runs_in,
)

FEWEST_LINES_IN_A_COLUMN = 3
FEWEST_WORDS_IN_A_LINE_OF_PROSE = 3.5
FEWEST_WORDS_IN_A_LONG_RUN = 5.5
MOST_LINES_IN_A_CELL = 10
MOST_PAIRED_ENTRIES = 25
MOST = 0.65
"""The share of a side's lines that gives it their character."""
FULL_LINE = 0.75
"""Of a side's width."""
LARGEST_BASELINE_ERROR = 0.2
"""Of a line's height."""
_NUMBERED = re.compile(r"\W?\w{1,3}[.)\]] ")
_LABEL = re.compile(r"([^\W\d][^:]{1,30}):(?: |$)")


class Side:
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
        of_a_line = median(min(count_words(run.text) for run in line) for line in self.lines)
        of_a_run = median(count_words(run.text) for run in self.runs)
        return of_a_line >= FEWEST_WORDS_IN_A_LINE_OF_PROSE or of_a_run >= FEWEST_WORDS_IN_A_LONG_RUN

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
        return [
            run.width > FULL_LINE * width and count_words(run.text) > FEWEST_WORDS_IN_A_LINE_OF_PROSE for run in firsts
        ]

    @cached_property
    def is_prose(self) -> bool:
        """Whether it flows in lines that fill its width, which a table's labels do not."""
        return self.flows and sum(self._full_lines) > MOST * len(self.lines)

    @cached_property
    def has_a_paragraph(self) -> bool:
        """Whether several full lines run on into the next, whatever else it holds."""
        run_on = (len(line) == 1 and line[0].text[0].islower() for line in self.lines[1:])
        pairs = zip(self._full_lines, run_on, strict=False)
        return sum(is_full and runs_on for is_full, runs_on in pairs) >= FEWEST_LINES_IN_A_COLUMN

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
        return len(labels) >= max(2, MOST * len(self.lines))

    @cached_property
    def is_a_summary(self) -> bool:
        """Whether it is names beside their values from its first row on, with no header."""
        if is_figure(self.lines[0][0].text):
            return False  # its name is across the gutter, as that of an invoice's last item is
        pairs = [line for line in self.lines if len(line) == 2 and line[0].text[0].isalpha()]
        names = {name.text for name, _ in pairs}
        if len(names) < max(len(pairs), 2, MOST * len(self.lines)):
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


class Relation(Enum):
    """How the two sides of a gutter belong together."""

    APART = auto()
    ROWS = auto()
    UNKNOWN = auto()


@dataclass
class Band:
    """The lines from `start` up to `end`, parted at a gutter."""

    start: int
    end: int
    left: Side
    right: Side

    @classmethod
    def of(cls, lines: list[Line], start: int, end: int, gutter: float) -> "Band":
        runs = runs_in(lines[start:end])
        left = [run for run in runs if run.left < gutter]
        right = [run for run in runs if run.left >= gutter]
        return cls(start, end, Side(left), Side(right))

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

    def relation(self) -> Relation:
        """Say what the two sides are to each other."""
        if not self.has_two_sides:
            return Relation.UNKNOWN
        left = self.left
        right = self.right
        fewest_lines = min(len(left.lines), len(right.lines))
        if self.crossings == 1 and left.has_a_paragraph and right.has_a_paragraph:
            return Relation.APART
        if right.starts_with_figures or left.starts_with_figures:
            return Relation.APART if self.is_prose_beside_a_table and self.is_drawn_apart else Relation.ROWS
        if not _level_with(left.runs, right.runs):
            return Relation.UNKNOWN
        if left.is_running_text and right.is_running_text:
            if max(len(left.lines), len(right.lines)) < FEWEST_LINES_IN_A_COLUMN:
                return Relation.APART if self.is_drawn_apart and self.is_one_text else Relation.UNKNOWN
            if self._are_paired_entries():
                return Relation.ROWS
            is_unrelated = (left.flows and right.flows and not self.starts_in_step) or self.shared_baselines < 0.5
            is_apart = self.is_drawn_apart or is_unrelated
            return Relation.APART if is_apart else Relation.ROWS
        if fewest_lines > 1 and self._are_separate_blocks():
            return Relation.APART
        has_cells = left.is_a_table or right.is_a_table or any(is_amount(run.text) for run in right.runs)
        if self.is_drawn_apart and not has_cells:
            return Relation.UNKNOWN
        return Relation.ROWS

    def _are_paired_entries(self) -> bool:
        """Tell whether each line is an entry with one beside it, as in a table that is drawn column by column."""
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
