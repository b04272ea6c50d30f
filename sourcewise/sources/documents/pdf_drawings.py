"""The lines drawn on a PDF page that bear on its text: a table's rules, strokes through words, and ticked boxes."""

import ctypes
from bisect import bisect_left
from itertools import islice, pairwise
from typing import Any

from sourcewise.sources.documents.html import STRUCK
from sourcewise.sources.documents.pdf_runs import Run, upright

MOST_PATHS = 3000
MOST_MARKS = 300
THICKEST_RULE = 4
SHORTEST_FRAME = 60
SMALLEST_BOX, LARGEST_BOX = 5, 20


class Drawings:
    def __init__(self, page: Any, turns: int) -> None:
        from pypdfium2 import raw

        paths = islice(page.get_objects(filter=[raw.FPDF_PAGEOBJ_PATH], max_depth=1), MOST_PATHS)
        drawn = [(Run("", *upright(path.get_bounds(), turns)), path) for path in paths]
        self.rules = [box for box, _ in drawn if box.height < THICKEST_RULE < box.width]
        uprights = (box for box, path in drawn if box.width < THICKEST_RULE < box.height or _is_a_frame(box, path))
        self._uprights = sorted((edge, box.bottom, box.top) for box in uprights for edge in (box.left, box.right))
        small = [
            (box, path)
            for box, path in drawn
            if 2 < min(box.width, box.height) <= max(box.width, box.height) < LARGEST_BOX
        ]
        self._marks = small if len(small) <= MOST_MARKS else []  # more are a chart

    def rules_off(self, word: Run, since: float) -> bool:
        """Whether an upright rule stands between a place on the line and the word."""
        if not self._uprights:
            return False
        slack = word.height / 2
        start, end = (bisect_left(self._uprights, (edge,)) for edge in (since - slack, word.left + slack))
        return any(bottom < word.middle < top for _, bottom, top in self._uprights[start:end])

    def strike_out(self, words: list[Run], annotated: list[Run]) -> None:
        """Mark the words that a line runs through. One that goes on past them is a chart's or a table's."""
        by_height = sorted(words, key=lambda word: word.middle) if self.rules or annotated else []
        middles = [word.middle for word in by_height]
        for rule in (*self.rules, *annotated):
            near = by_height[
                bisect_left(middles, rule.middle - THICKEST_RULE) : bisect_left(middles, rule.middle + THICKEST_RULE)
            ]
            struck = sorted((word for word in near if _runs_through(rule, word)), key=lambda word: word.left)
            is_theirs = struck and rule.width < sum(word.width + word.height for word in struck)
            if is_theirs and not struck[0].text.startswith(STRUCK):
                struck[0].text = STRUCK + struck[0].text
                struck[-1].text += STRUCK

    def has_a_ticked_box_beside(self, words: list[Run]) -> bool:
        boxes = (box for box, _ in self._marks if box.height > SMALLEST_BOX and abs(box.width - box.height) < 2)
        return any(
            any(mark is not box and _ticks(mark, path, box) for mark, path in self._marks)
            and any(
                word.shares_line_with(box) and max(word.left - box.right, box.left - word.right) < LARGEST_BOX
                for word in words
            )
            for box in boxes
        )


def _is_a_frame(box: Run, path: Any) -> bool:
    """A rectangle that is too tall to be a word's highlight."""
    from pypdfium2 import raw

    return box.height > SHORTEST_FRAME and raw.FPDFPath_CountSegments(path) in (4, 5) and not _slants(path)


def _runs_through(rule: Run, word: Run) -> bool:
    covered = min(rule.right, word.right) - max(rule.left, word.left)
    return abs(rule.middle - word.middle) < word.height / 6 and covered > word.width / 2


def _ticks(mark: Run, path: Any, box: Run) -> bool:
    """A dot inside the box, or slanting strokes across it; but not its own filling."""
    is_over = abs(mark.middle - box.middle) + abs(mark.left + mark.right - box.left - box.right) / 2 < box.height / 2
    return is_over and (box.width / 4 < mark.width < 0.75 * box.width or _slants(path))


def _slants(path: Any) -> bool:
    from pypdfium2 import raw

    points, x, y = [], ctypes.c_float(), ctypes.c_float()
    for segment in (raw.FPDFPath_GetPathSegment(path, at) for at in range(min(raw.FPDFPath_CountSegments(path), 20))):
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        points.append((x.value, y.value, raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO))
    return any(is_line and min(abs(x1 - x0), abs(y1 - y0)) > 0.5 for (x0, y0, _), (x1, y1, is_line) in pairwise(points))
