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
WIDEST_STOP = 0.4
"""Of a line's height: a full stop or a comma after struck-out words is often spared."""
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

    def strike_out(self, words: list[Run], annotated: list[Run]) -> bool:
        """Mark the words that a line runs through, and say whether one runs through only part of a word."""
        by_height = sorted(words, key=lambda word: word.middle) if self.rules or annotated else []
        middles, is_partial = [word.middle for word in by_height], False
        for rule in (*self.rules, *annotated):
            start, end = (bisect_left(middles, rule.middle + by) for by in (-THICKEST_RULE, THICKEST_RULE))
            crossed = sorted((word for word in by_height[start:end] if _runs_through(rule, word)), key=lambda w: w.left)
            if rule.width >= sum(word.width + word.height for word in crossed):
                continue  # a line that goes on past the words is a chart's or a table's
            if any(word.width - _covered(rule, word) > word.height * WIDEST_STOP for word in crossed):
                is_partial = True
            elif not crossed[0].text.startswith(STRUCK):
                crossed[0].text = STRUCK + crossed[0].text
                crossed[-1].text += STRUCK
        return is_partial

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
    is_level = abs(rule.middle - word.middle) < word.height / 6
    return is_level and _covered(rule, word) > min(word.width, word.height) / 2


def _covered(rule: Run, word: Run) -> float:
    return min(rule.right, word.right) - max(rule.left, word.left)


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
