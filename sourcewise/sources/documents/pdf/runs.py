"""Pieces of a PDF page's text, with their places. Heights count upwards."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

MOST_RULES = 1500
"""On one page. More are a map or a drawing."""
SHORTEST_RULE = 4
"""In points."""
BULLETS = "•◦▪▫●○■□‣⁃"
CURRENCY_SIGNS = "$€£¥₹₩₪₽"
_FIGURE = re.compile(rf"(?:[A-Z]{{1,2}}(?=[{CURRENCY_SIGNS}]))?[\W_]*\d[\W\d]*")
_NIL = re.compile(rf"[{CURRENCY_SIGNS} ]*[-–—−.…]{{1,3}}[ %]*")
_YEAR = re.compile(r"(?:19|20)\d\d(?:[-–/]\d{2,4})?(?:\W{0,2}\d?\)?)")


@dataclass(slots=True, eq=False)
class Box:
    """A place on a page."""

    left: float
    bottom: float
    right: float
    top: float

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2

    def shares_line_with(self, other: "Box") -> bool:
        shared = min(self.top, other.top) - max(self.bottom, other.bottom)
        return 2 * shared > min(self.top - self.bottom, other.top - other.bottom)

    def overlap(self, other: "Box") -> float:
        """Return the width that the two have in common. If it is negative, it is the gap between them."""
        return min(self.right, other.right) - max(self.left, other.left)

    def mirror(self) -> None:
        """Exchange left and right, about the page's edge."""
        left = self.left
        self.left = -self.right
        self.right = -left


@dataclass(slots=True, eq=False)
class Run(Box):
    """A word, or words that stand together on one line."""

    text: str
    order: int = 0
    """Its place in the order in which the page is drawn."""


Line = list[Run]
"""Runs on one baseline, from left to right."""


@dataclass
class Rules:
    """The straight lines that are drawn on a page."""

    level: list[Box] = field(default_factory=list)
    """From the top down."""
    upright: list[Box] = field(default_factory=list)
    """From left to right."""

    @classmethod
    def joining(cls, level: list[Box], upright: list[Box]) -> "Rules":
        """Return whole rules for these strokes. Word draws a rule one cell at a time."""
        turned = _joined([_transposed(stroke) for stroke in upright])
        rules = cls(_joined(level), [_transposed(rule) for rule in reversed(turned)])
        return rules if len(rules.level) + len(rules.upright) <= MOST_RULES else cls()


def _transposed(box: Box) -> Box:
    return Box(box.bottom, box.left, box.top, box.right)


def _joined(strokes: list[Box]) -> list[Box]:
    """Join the level strokes that continue one another."""
    levels: list[list[Box]] = []
    for stroke in sorted(strokes, key=lambda stroke: -stroke.middle):
        if levels and levels[-1][0].middle - stroke.middle < 1.5:
            levels[-1].append(stroke)
        else:
            levels.append([stroke])
    rules: list[Box] = []
    for level in levels:
        level.sort(key=lambda stroke: stroke.left)
        rules.append(replace(level[0]))
        for stroke in level[1:]:
            if stroke.left - rules[-1].right < 2:
                rules[-1].right = max(rules[-1].right, stroke.right)
            else:
                rules.append(replace(stroke))
    return [rule for rule in rules if rule.width > SHORTEST_RULE]


@dataclass
class Sheet:
    """One page of the file, ready to be laid out."""

    runs: list[Run]
    rules: Rules
    bottom: float
    top: float
    label: str | None = None
    aside: str = ""
    """A stamp or a watermark."""
    sideways: list["Sheet"] = field(default_factory=list)
    """Tables that are printed on their side."""
    doubts: list[str] = field(default_factory=list)
    is_ocr: bool = False


class View(NamedTuple):
    """How a page must be held for its text to stand upright."""

    turns: int = 0
    """The quarter turns, clockwise, by which its text is turned."""
    is_mirrored: bool = False

    def upright(self, left: float, bottom: float, right: float, top: float) -> tuple[float, float, float, float]:
        """Return where a box lies once the page is held so."""
        box = (left, bottom, right, top)
        for _ in range(self.turns):
            box = (-box[3], box[0], -box[1], box[2])
        if self.is_mirrored:
            return box[0], -box[3], box[2], -box[1]
        return box


def lines_of_runs(runs: Iterable[Run]) -> list[Line]:
    """Return the runs by their baselines, from the top down."""
    lines: list[Line] = []
    for run in sorted(runs, key=lambda run: -run.top - run.bottom):
        # The last is asked too, so that a tall word does not gather the lines beside it.
        if lines and run.shares_line_with(lines[-1][0]) and run.shares_line_with(lines[-1][-1]):
            lines[-1].append(run)
        else:
            lines.append([run])
    for line in lines:
        line.sort(key=lambda run: run.left)
    return lines


def runs_in(lines: Iterable[Line]) -> list[Run]:
    """Return all the runs of these lines."""
    return [run for line in lines for run in line]


def main_run(runs: Sequence[Run]) -> Run:
    """Return the run whose height stands for the line's. A bullet's or a footnote mark's would not."""
    return max(runs, key=lambda run: len(run.text))


def joined(runs: Sequence[Run], text: str | None = None) -> Run:
    """Return runs of one line as one, by default with spaces between their texts."""
    if len(runs) == 1 and text is None:
        return runs[0]
    main = main_run(runs)
    left = min(run.left for run in runs)
    right = max(run.right for run in runs)
    text = text or " ".join(run.text for run in runs)
    return Run(left, main.bottom, right, main.top, text, main.order)


def space_between(upper: Line, lower: Line) -> float:
    """Return the white space between two lines, in heights of a line."""
    above = main_run(upper)
    below = main_run(lower)
    return (above.bottom - below.top) / max(min(above.height, below.height), 1)


def is_bullet(text: str) -> bool:
    """Word prints its bullets from a font of symbols, as private characters."""
    return len(text) == 1 and (text in BULLETS or "\ue000" <= text <= "\uf8ff")


def is_figure(text: str) -> bool:
    """Tell whether this is a number with its signs, a date in digits, or the dash that stands for none."""
    return bool(_FIGURE.fullmatch(text) or _NIL.fullmatch(text))


def is_amount(text: str) -> bool:
    """Tell whether this is a figure that would not head a column, as a year does."""
    return is_figure(text) and not _YEAR.fullmatch(text)
