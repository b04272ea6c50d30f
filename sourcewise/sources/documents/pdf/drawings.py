"""The lines drawn on a PDF page that bear on its text: a table's rules, strokes through words, and ticked boxes."""

import ctypes
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

from sourcewise.sources.documents.html import BOXES, STRUCK
from sourcewise.sources.documents.pdf.runs import Box, Rules, Run, View

MOST_PATHS = 6000
MOST_SEGMENTS = 20_000
"""Of all a page's paths. More are a map or a chart."""
MOST_MARKS = 300
DEEPEST_FORM = 4
# These are in points.
THICKEST_RULE = 4
SMALLEST_BOX = 5
LARGEST_BOX = 20
WIDEST_STOP = 0.4
"""Of a line's height: a full stop or a comma after struck-out words is often spared."""


class _Path(NamedTuple):
    box: Box
    handle: Any
    placement: Any
    """The matrix that puts the form which holds it on the page."""


class Drawings:
    """What is drawn on one page."""

    def __init__(self, page: Any, view: View) -> None:
        from pypdfium2 import PdfMatrix, raw

        self._raw = raw
        self._view = view
        self._segments_left = MOST_SEGMENTS
        self._level: list[Box] = []
        self._upright: list[Box] = []
        self._marks: list[_Path] = []
        self.path_count = 0
        objects = (raw.FPDFPage_GetObject(page.raw, index) for index in range(raw.FPDFPage_CountObjects(page.raw)))
        for path in islice(self._paths(objects, PdfMatrix(), 0), MOST_PATHS):
            self.path_count += 1
            if min(path.box.width, path.box.height) > 2 and max(path.box.width, path.box.height) < LARGEST_BOX:
                self._marks.append(path)
            if min(path.box.width, path.box.height) < THICKEST_RULE:
                if path.box.width > path.box.height or not self._is_white(path):
                    self._keep_if_a_rule(path.box)
            elif max(path.box.width, path.box.height) >= LARGEST_BOX:
                self._keep_rules_of(path)

    def rules(self) -> Rules:
        return Rules.joining(self._level, self._upright)

    def _paths(self, objects: Iterator[Any], placement: Any, depth: int) -> Iterator[_Path]:
        raw = self._raw
        edges = [ctypes.c_float() for _ in range(4)]
        for handle in objects:
            kind = raw.FPDFPageObj_GetType(handle)
            if kind == raw.FPDF_PAGEOBJ_PATH and raw.FPDFPageObj_GetBounds(handle, *edges):
                bounds = [edge.value for edge in edges]
                placed = placement.on_rect(*bounds) if depth else bounds
                yield _Path(Box(*self._view.upright(*placed)), handle, placement)
            elif kind == raw.FPDF_PAGEOBJ_FORM and depth < DEEPEST_FORM:
                count = raw.FPDFFormObj_CountObjects(handle)
                inner = (raw.FPDFFormObj_GetObject(handle, index) for index in range(count))
                yield from self._paths(inner, self._matrix(handle).multiply(placement), depth + 1)

    def _matrix(self, handle: Any) -> Any:
        from pypdfium2 import PdfMatrix

        matrix = self._raw.FS_MATRIX()
        self._raw.FPDFPageObj_GetMatrix(handle, matrix)
        return PdfMatrix.from_raw(matrix)

    def _is_white(self, path: _Path) -> bool:
        """Tell whether a path is filled with white, as the background of a single space may be."""
        red, green, blue, opacity = (ctypes.c_uint() for _ in range(4))
        self._raw.FPDFPageObj_GetFillColor(path.handle, red, green, blue, opacity)
        return red.value == green.value == blue.value == 255 and not self._is_stroked(path)

    def _is_stroked(self, path: _Path) -> bool:
        is_stroked = ctypes.c_int()
        self._raw.FPDFPath_GetDrawMode(path.handle, ctypes.c_int(), is_stroked)
        return bool(is_stroked.value)

    def _keep_if_a_rule(self, box: Box) -> None:
        if box.height < min(THICKEST_RULE, box.width):
            self._level.append(box)
        elif box.width < THICKEST_RULE < box.height:
            self._upright.append(box)

    def _keep_rules_of(self, path: _Path) -> None:
        """Keep the sides of a frame, or the lines of a grid that is drawn as one path. A shaded area has none."""
        is_stroked = self._is_stroked(path)
        if not is_stroked and self._raw.FPDFPath_CountSegments(path.handle) <= 5:
            return
        for outline in self._outlines(path):
            parts = pairwise(outline) if is_stroked else [outline]
            for points in parts:
                across, up = zip(*points, strict=True)
                self._keep_if_a_rule(Box(*self._view.upright(min(across), min(up), max(across), max(up))))

    def _outlines(self, path: _Path) -> list[list[tuple[float, float]]]:
        """Return the corners of each unbroken stretch of straight lines in a path."""
        raw = self._raw
        count = raw.FPDFPath_CountSegments(path.handle)
        if count > self._segments_left:
            return []
        self._segments_left -= count
        matrix = self._matrix(path.handle).multiply(path.placement)
        x = ctypes.c_float()
        y = ctypes.c_float()
        outlines: list[list[tuple[float, float]]] = []
        for index in range(count):
            segment = raw.FPDFPath_GetPathSegment(path.handle, index)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            if not outlines or raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
                outlines.append([])
            outlines[-1].append(matrix.on_point(x.value, y.value))
        return outlines

    def strike_out(self, words: list[Run], annotated: list[Box]) -> bool:
        """Mark the words that a line runs through, and say whether one runs through only part of a word."""
        strokes = [stroke for stroke in (*self._level, *annotated) if stroke.width > THICKEST_RULE]
        if not strokes:
            return False
        by_height = sorted(words, key=lambda word: word.middle)
        middles = [word.middle for word in by_height]
        is_partial = False
        for stroke in strokes:
            start = bisect_left(middles, stroke.middle - THICKEST_RULE)
            end = bisect_left(middles, stroke.middle + THICKEST_RULE)
            crossed = [word for word in by_height[start:end] if _runs_through(stroke, word)]
            crossed.sort(key=lambda word: word.left)
            if stroke.width >= sum(word.width + word.height for word in crossed):
                continue  # a line that goes on past the words is a chart's or a table's
            if any(word.width - stroke.overlap(word) > word.height * WIDEST_STOP for word in crossed):
                is_partial = True
            elif not crossed[0].text.startswith(STRUCK):
                crossed[0].text = STRUCK + crossed[0].text
                crossed[-1].text += STRUCK
        return is_partial

    def tick_boxes(self, words: list[Run]) -> list[Run]:
        """Return the drawn boxes that stand by words, as signs, if any of them is ticked."""
        if len(self._marks) > MOST_MARKS:
            return []
        signs: list[Run] = []
        for path in sorted(self._marks, key=lambda path: -path.box.width):
            box = path.box
            is_square = box.height > SMALLEST_BOX and abs(box.width - box.height) < 2
            if not is_square or self._slants(path) or any(_is_over(box, sign) for sign in signs):
                continue
            on_its_line = [word for word in words if word.shares_line_with(box)]
            label = max(on_its_line, key=box.overlap, default=None)
            if label and box.overlap(label) < box.width / 2:
                is_ticked = any(mark is not path and self._ticks(mark, box) for mark in self._marks)
                signs.append(Run(box.left, label.bottom, box.right, label.top, BOXES[is_ticked], label.order))
        return signs if any(sign.text == BOXES[True] for sign in signs) else []

    def _ticks(self, mark: _Path, box: Box) -> bool:
        """Tell whether the mark is a dot inside the box, or slanting strokes across it; but not its own filling."""
        is_a_dot = box.width / 4 < mark.box.width < 0.75 * box.width
        return _is_over(mark.box, box) and (is_a_dot or self._slants(mark))

    def _slants(self, path: _Path) -> bool:
        for outline in self._outlines(path):
            for (x0, y0), (x1, y1) in pairwise(outline):
                if min(abs(x1 - x0), abs(y1 - y0)) > 0.5:
                    return True
        return False


def _runs_through(stroke: Box, word: Run) -> bool:
    is_level = abs(stroke.middle - word.middle) < word.height / 6
    return is_level and stroke.overlap(word) > min(word.width, word.height) / 2


def _is_over(mark: Box, box: Box) -> bool:
    return abs(mark.middle - box.middle) + abs(mark.centre - box.centre) < box.height / 2
