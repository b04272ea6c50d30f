"""Joining a page's words into runs: each is a line of a paragraph, or of one cell of a table."""

import math
import re
from bisect import bisect_left
from itertools import pairwise
from statistics import median_low

from sourcewise.sources.documents.html import BOXES
from sourcewise.sources.documents.pdf.directions import RIGHT_TO_LEFT, in_reading_order, is_right_to_left
from sourcewise.sources.documents.pdf.runs import (
    CURRENCY_SIGNS,
    Box,
    Line,
    Rules,
    Run,
    is_bullet,
    is_figure,
    joined,
    lines_of_runs,
    main_run,
    runs_in,
)

# These are in heights of a line.
WIDEST_USUAL_SPACE = 0.38
WIDEST_FIXED_WIDTH_SPACE = 0.8
WIDEST_SPACE = 1.0
WIDEST_JUSTIFIED_SPACE = 2.5
WIDEST_GAP_AFTER_A_MARKER = 3.5
SHORTEST_CELL_BORDER = 1.6
WIDEST_PITCH = 2.6
LARGEST_MISALIGNMENT = 0.1
# These are in widest plain spaces, and a little less than their names say.
TWO_SPACES = 1.35
THREE_SPACES = 1.8

NEARBY_LINES = 4
WORDS_AROUND_A_GAP = 3
_CURRENCY = re.compile(rf"\(?[A-Z]{{0,2}}[{CURRENCY_SIGNS}]\(?")
_CLOSING_SIGN = re.compile(rf"[%){CURRENCY_SIGNS}]{{1,2}}|\^?\*{{1,3}}")
_MARKER = re.compile(r"\(?(?:\d{1,3}(?:\.\d+)*|[a-zA-Z]|[ivxIVX]{1,5})[.)]|\[\d{1,3}\]")
_SEPARATOR = re.compile(r"\d[.,]\d")
_Nearby = tuple[list[Line], list[Line]]
"""The lines above a line and those below it, each from the nearest."""


def runs_of_words(words: list[Run], rules: Rules) -> list[Run]:
    """Return the runs that these words make. A right-to-left page is mirrored, with its rules, to read like others."""
    text = "".join(word.text for word in words)
    has_right_to_left = bool(RIGHT_TO_LEFT.search(text))
    is_mirrored = has_right_to_left and is_right_to_left(text)
    borders = _Borders(rules.upright)
    space = _widest_plain_space(words)
    lines = lines_of_runs(_levelled(_pieces(words, borders, space)))
    phrases = [_phrases(index, lines, borders, space) for index in range(len(lines))]
    if has_right_to_left:
        for run in runs_in(phrases):
            run.text = " ".join(in_reading_order(run.text.split(" "), is_mirrored))
    if is_mirrored:
        _mirror(phrases, rules)
        borders = _Borders(rules.upright)
    return [run for line in phrases for run in _with_markers_joined(line, phrases, borders)]


def _mirror(lines: list[Line], rules: Rules) -> None:
    for rule in (*rules.level, *rules.upright):
        rule.mirror()
    rules.upright.reverse()
    for line in lines:
        line.reverse()
        for run in line:
            run.mirror()


class _Borders:
    """A page's upright rules."""

    def __init__(self, rules: list[Box]) -> None:
        self._rules = sorted(rules, key=lambda rule: rule.centre)
        self._places = [rule.centre for rule in self._rules]

    def part(self, before: Run, after: Run) -> bool:
        """Tell whether a rule stands between two runs of a line."""
        start = bisect_left(self._places, before.right - 1)
        end = bisect_left(self._places, after.left + 1)
        return start < end and any(
            rule.bottom < after.middle < rule.top and rule.height > SHORTEST_CELL_BORDER * after.height
            for rule in self._rules[start:end]
        )


def _pieces(words: list[Run], borders: _Borders, widest_space: float) -> list[Run]:
    """Join the words that are drawn one after another with a plain space between them."""
    groups: list[list[Run]] = []
    for word in words:
        if groups and _follows(groups[-1][-1], word, widest_space) and not borders.part(groups[-1][-1], word):
            groups[-1].append(word)
        else:
            groups.append([word])
    pieces = [joined(group) for group in groups]
    for order, piece in enumerate(sorted(pieces, key=lambda piece: piece.order)):
        piece.order = order
    return pieces


def _levelled(pieces: list[Run]) -> list[Run]:
    """Give one height to pieces that follow closely on a line, so that no line of another column can come between."""
    chains: list[list[Run]] = []
    for piece in pieces:
        last = chains[-1][-1] if chains else None
        if last and last.shares_line_with(piece) and 0 < piece.left - last.right < 2 * min(last.height, piece.height):
            chains[-1].append(piece)
        else:
            chains.append([piece])
    for chain in chains:
        main = main_run(chain)
        for piece in chain:
            piece.bottom = main.bottom
            piece.top = main.top
    return pieces


def _widest_plain_space(words: list[Run]) -> float:
    """Return the widest gap that is just a space, in heights of a line. A typewriter's is twice a printer's."""
    letters = [word.width / len(word.text) / max(word.height, 1) for word in words[:300] if word.text.isalpha()]
    usual = median_low(letters) if letters else 0
    is_fixed_width = sum(abs(letter - usual) < usual / 100 for letter in letters) > max(2, 0.6 * len(letters))
    # Chinese and Japanese have one width too, but no spaces of it.
    if is_fixed_width and WIDEST_USUAL_SPACE < usual < WIDEST_FIXED_WIDTH_SPACE:
        return 1.1 * usual
    return WIDEST_USUAL_SPACE


def _follows(before: Run, word: Run, widest_space: float) -> bool:
    gap = word.left - before.right
    height = max(word.top - word.bottom, before.top - before.bottom)
    if not -height / 2 < gap < widest_space * height:
        return False
    if before.top != word.top and not before.shares_line_with(word):
        return False
    return word.text[0].isalpha() or not _are_two_figures(before, word)


def _ends_a_figure(piece: Run) -> bool:
    """Tell whether a figure ends here. A comma says that more follows, as in June 30, 2031."""
    return is_figure(piece.text) and not piece.text.endswith(",")


def _are_two_figures(before: Run, after: Run) -> bool:
    """Tell whether one amount ends and another starts. Groups of digits may be one number: 98 452, or 020 7946."""
    if _CURRENCY.match(after.text):
        return _ends_a_figure(before)
    return all(is_figure(run.text) and _SEPARATOR.search(run.text) for run in (before, after))


def _phrases(index: int, lines: list[Line], borders: _Borders, widest_space: float) -> Line:
    """Join the pieces of a line, except across the gaps between columns."""
    line = lines[index]
    if len(line) == 1:
        return line
    nearby = (
        _near(line, lines[max(index - NEARBY_LINES, 0) : index][::-1]),
        _near(line, lines[index + 1 :][:NEARBY_LINES]),
    )
    walls = [borders.part(before, after) for before, after in pairwise(line)]
    signs_lead = _currency_signs_lead(line)
    groups = [[line[0]]]
    for position, (before, after) in enumerate(pairwise(line), 1):
        gap = _gap(before, after)
        if walls[position - 1]:
            is_parted = True
        elif signs_lead and _CURRENCY.fullmatch(before.text):
            is_parted = gap > widest_space and not is_figure(after.text.partition(" ")[0])
        elif _CLOSING_SIGN.fullmatch(after.text) and not (signs_lead and _CURRENCY.fullmatch(after.text)):
            is_parted = gap > (WIDEST_SPACE if is_figure(before.text) else widest_space)
        elif _ends_a_figure(before) and (is_figure(after.text) or _CURRENCY.match(after.text)):
            is_parted = gap > widest_space or _part_figures(before, after, nearby)
        elif gap < WIDEST_SPACE and sum(walls) > 1:
            is_parted = False
        else:
            is_parted = gap > widest_space and _is_a_column_gap(line, position, nearby, widest_space)
        if is_parted:
            groups.append([])
        groups[-1].append(after)
    return [joined(group) for group in groups]


def _near(line: Line, others: list[Line]) -> list[Line]:
    """Return the first of the other lines, up to a wide space."""
    near = []
    for last, other in pairwise([line, *others]):
        if abs(last[0].middle - other[0].middle) > WIDEST_PITCH * line[0].height:
            break
        near.append(other)
    return near


def _gap(before: Run, after: Run) -> float:
    """Return the space between two pieces, in heights of a line."""
    return (after.left - before.right) / max(before.height, after.height, 1)


def _part_figures(before: Run, after: Run, nearby: _Nearby) -> bool:
    """Tell whether a plain space between two figures parts columns, as in a table that is set tight."""
    return _are_two_figures(before, after) and any(_lines_left_white(before, after, lines) > 0 for lines in nearby)


def _currency_signs_lead(line: Line) -> bool:
    """Tell whether the line's amounts are written $ 5, as opposed to 5 $."""
    if _CURRENCY.fullmatch(line[-1].text):
        return False
    for before, after in pairwise(line):
        if _CURRENCY.fullmatch(after.text):
            return not is_figure(before.text) or after.left - before.right > WIDEST_USUAL_SPACE * after.height
        if _CURRENCY.match(after.text):
            break
    return True


def _is_a_column_gap(line: Line, position: int, nearby: _Nearby, widest_space: float) -> bool:
    """Tell whether the gap before a piece parts columns. Unless it is very wide, the lines around it decide."""
    before = line[position - 1]
    after = line[position]
    gap = _gap(before, after)
    is_drawn_apart = abs(after.order - before.order) > 1
    if gap > (WIDEST_FIXED_WIDTH_SPACE if is_drawn_apart else WIDEST_JUSTIFIED_SPACE):
        return True
    is_a_sentence = _is_in_a_sentence(line, position)
    if is_a_sentence and _is_evenly_spaced(line, position):
        return False
    follow = _lines_aligned if is_a_sentence else _lines_left_white
    counts = [follow(before, after, lines) for lines in nearby]
    continued = sum(count for count in counts if count > 0)
    is_blocked = min(counts) < 0
    if not is_a_sentence:
        is_a_row = any(_gap(*pair) > WIDEST_SPACE for pair in pairwise(line)) and not _is_evenly_spaced(line, position)
        is_above_a_row = any(len(other) > 1 for other in nearby[1]) and counts[1] >= 0
        if is_a_row and continued and gap > TWO_SPACES * widest_space:
            return True
        if is_above_a_row and gap > THREE_SPACES * widest_space:
            return True
    if gap < WIDEST_SPACE:
        return continued >= (3 if is_blocked else 2) and not before.text.endswith(",")
    return not is_blocked or continued >= (2 if is_a_sentence else 1)


def _is_in_a_sentence(line: Line, position: int) -> bool:
    """Tell whether the words around a gap read as prose, whose spaces may be stretched to justify it."""
    following = line[position].text
    if is_figure(following) or (is_figure(line[position - 1].text) and not following[0].islower()):
        return False
    wide = [index for index in range(1, len(line)) if _gap(line[index - 1], line[index]) > WIDEST_JUSTIFIED_SPACE]
    start = max((index for index in wide if index < position), default=0)
    end = min((index for index in wide if index > position), default=len(line))
    before = " ".join(piece.text for piece in line[start:position]).split()[-WORDS_AROUND_A_GAP:]
    after = " ".join(piece.text for piece in line[position:end]).split()[:WORDS_AROUND_A_GAP]
    words = [*before, *after]
    is_in_capitals = len(line) > 2 * WORDS_AROUND_A_GAP and not wide and all(map(str.isupper, words))
    fewest_in_lower_case = 2 if following[0].islower() and len(words) > WORDS_AROUND_A_GAP else 3
    return is_in_capitals or sum(map(str.islower, words)) >= fewest_in_lower_case


def _is_evenly_spaced(line: Line, position: int) -> bool:
    """Tell whether the gap before a piece of one word is as wide as one beside it, as in a justified line."""
    if " " in line[position].text:
        return False
    gap = line[position].left - line[position - 1].right
    gaps = [after.left - before.right for before, after in pairwise(line[max(position - 2, 0) : position + 2])]
    return sum(abs(other - gap) < gap / 20 for other in gaps) > 1


def _lines_aligned(before: Run, after: Run, lines: list[Line]) -> int:
    """Count the lines in which a piece starts or ends just where this gap does. Return -1 if the first has none."""
    error = LARGEST_MISALIGNMENT * after.height
    count = 0
    for line in lines:
        if any(min(abs(piece.left - after.left), abs(piece.right - before.right)) < error for piece in line):
            count += 1
        elif any(piece.left < after.left and before.right < piece.right for piece in line):
            return count or -1
    return count


def _lines_left_white(before: Run, after: Run, lines: list[Line]) -> int:
    """Count the lines through which the gap between two pieces goes on. Return -1 if text is in the way at once."""
    left = before.right
    right = after.left
    narrowest = min((right - left) / 2, WIDEST_USUAL_SPACE * after.height)
    count = 0
    for line in lines:
        edges = [-math.inf, *(edge for piece in line for edge in (piece.left, piece.right)), math.inf]
        gaps = [(max(start, left), min(end, right)) for start, end in zip(edges[::2], edges[1::2], strict=True)]
        left, right = max(gaps, key=lambda gap: gap[1] - gap[0])
        if right - left < narrowest:
            return count or -1
        count += len(line) > 1 and line[0].left < left < line[-1].right + 2 * after.height
    return count


def _with_markers_joined(line: Line, lines: list[Line], borders: _Borders) -> Line:
    """Join a bullet, a box or a clause's number to the words after it."""
    runs = line[:1]
    for run in line[1:]:
        marker = runs[-1]
        previous = runs[-2] if len(runs) > 1 else None
        if _marks(marker, run, previous) and not borders.part(marker, run) and not _has_a_header(marker, run, lines):
            runs[-1] = joined([marker, run])
        else:
            runs.append(run)
    return runs


def _marks(marker: Run, item: Run, previous: Run | None) -> bool:
    if not _is_a_marker(marker.text) or not any(map(str.isalpha, item.text)):
        return False
    if _gap(marker, item) > WIDEST_GAP_AFTER_A_MARKER:
        return False
    if previous is None:
        return True
    if is_figure(marker.text):  # after a label, (12) is an amount
        is_drawn_with_the_item = item.order - marker.order == 1 and marker.order - previous.order != 1
        return is_drawn_with_the_item and len(item.text.split()) > WORDS_AROUND_A_GAP
    return _gap(previous, marker) > 2 * _gap(marker, item)


def _is_a_marker(text: str) -> bool:
    return is_bullet(text) or text in BOXES.values() or bool(_MARKER.fullmatch(text))


def _has_a_header(marker: Run, item: Run, lines: list[Line]) -> bool:
    """Tell whether the markers are a table's column, with a name of its own above them."""
    nearest_first = (line for line in reversed(lines) if line[0].middle > marker.top)
    for line in nearest_first:
        above = next((run for run in line if run.overlap(marker) > 0), None)
        if above and not _is_a_marker(above.text):
            return above.right < item.left and len(line) > 1 and not any(is_figure(run.text) for run in line)
    return False
