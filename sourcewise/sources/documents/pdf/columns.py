"""Finding a table's columns, and the column of each cell.

Two runs on one line are in different columns, and runs that stand above one another are in the same. A run that stands
above two columns spans them, and is put in the first.
"""

from dataclasses import dataclass, field
from itertools import pairwise

from sourcewise.sources.documents.pdf.runs import Box, Line, Rules, Run, is_amount, is_figure, joined

MOST_HEADER_LINES = 8
LEAST_OVERLAP = 0.3
"""Of the narrower of a run and a column, for the run to be in the column."""
LONGEST_MARK = 3
LARGEST_SHIFT = 3
"""In points."""


@dataclass(slots=True, eq=False)
class Column(Box):
    """The place of one of a table's columns."""

    lines: set[int] = field(default_factory=set)
    """The lines of the table in which it has a cell."""
    has_words: bool = False

    def add(self, other: "Column") -> None:
        self.left = min(self.left, other.left)
        self.right = max(self.right, other.right)
        self.bottom = min(self.bottom, other.bottom)
        self.top = max(self.top, other.top)
        self.lines |= other.lines
        self.has_words |= other.has_words


def header_length(lines: list[Line]) -> int:
    """Count the lines above the first amount. In a table of words, only the first line of several cells is known."""
    for index, line in enumerate(lines[: MOST_HEADER_LINES + 1]):
        if any(is_amount(run.text) for run in line):
            return index
    return next((index + 1 for index, line in enumerate(lines) if len(line) > 1), 0)


def columns_of(lines: list[Line], rules: Rules) -> list[Column]:
    """Return the columns, from left to right."""
    header = header_length(lines)
    fullest = max(range(header), key=lambda index: (len(lines[index]), index), default=None)
    cells: list[Column] = []
    titles: list[Column] = []
    for index, line in enumerate(lines):
        may_span = len(line) == 1 or (index < header and index != fullest)
        for run in line:
            has_words = len(run.text) > LONGEST_MARK and not is_amount(run.text)
            cell = Column(run.left, run.bottom, run.right, run.top, {index}, has_words)
            (titles if may_span else cells).append(cell)
    columns: list[Column] = []
    # The narrowest come first, since a run that spans columns would merge them.
    for cell in sorted(cells, key=lambda cell: cell.width):
        _add_cell(cell, columns)
    for title in sorted(titles, key=lambda title: title.width):
        met = [column for column in columns if column.overlap(title) > 0]
        if not met:
            columns.append(title)
        elif len(met) == 1:
            met[0].lines |= title.lines
    columns.sort(key=lambda column: column.centre)
    return _with_halves_joined(columns, header, rules)


def _add_cell(cell: Column, columns: list[Column]) -> None:
    met = [column for column in columns if column.left < cell.right and cell.left < column.right]
    free = [column for column in met if column.lines.isdisjoint(cell.lines)]
    if not free:
        columns.append(cell)
        return
    if len(met) > 1 and len(set().union(*(column.lines for column in met))) < sum(len(each.lines) for each in met):
        return  # they share a line, so the cell spans them
    free[0].add(cell)
    for column in free[1:]:
        free[0].add(column)
        columns.remove(column)


def _with_halves_joined(columns: list[Column], header: int, rules: Rules) -> list[Column]:
    """Join the neighbours that are one column, such as a centred header and the short figures to its right."""
    while True:
        halves = [pair for pair in pairwise(columns) if _are_halves(*pair, header, rules)]
        # Labels often have no header, so a name to their right heads a column of its own, even an empty one.
        if halves and halves[0][0] is columns[0] and columns[0].has_words and max(columns[1].lines) < header:
            del halves[0]
        if not halves:
            return columns
        left, right = min(halves, key=lambda pair: _distance(pair[0], pair[1], header))
        left.add(right)
        columns.remove(right)


def _are_halves(left: Column, right: Column, header: int, rules: Rules) -> bool:
    if not left.lines.isdisjoint(right.lines):
        return False
    is_a_header = min(max(left.lines), max(right.lines)) < header
    if not (is_a_header or (left.has_words and right.has_words)):
        return False
    bottom = min(left.bottom, right.bottom)
    top = max(left.top, right.top)
    between = (rule for rule in rules.upright if left.centre < rule.centre < right.centre)
    return not any(min(rule.top, top) - max(rule.bottom, bottom) > (top - bottom) / 2 for rule in between)


def _distance(left: Column, right: Column, header: int) -> float:
    """Return how far apart two halves are. A header is more often to the left of its figures than to the right."""
    gap = right.left - left.right
    heads_figures = max(left.lines) < header and not right.has_words
    return gap / 3 if heads_figures else gap


def are_among(columns: list[Column], others: list[Column]) -> bool:
    """Tell whether each column stands just where one of the others does, as when a table goes on overleaf."""
    matched = set()
    for column in columns:
        for other in others:
            errors = (column.left - other.left, column.centre - other.centre, column.right - other.right)
            is_within = other.left - LARGEST_SHIFT < column.left and column.right < other.right + LARGEST_SHIFT
            if is_within or min(map(abs, errors)) < LARGEST_SHIFT:
                matched.add(other)
                break
    return len(matched) == len(columns) and others[0] in matched


def cells_of(lines: list[Line], columns: list[Column], rules: Rules) -> list[dict[int, Run]]:
    """Return each line's runs by the numbers of their columns. Runs that share a column share a cell."""
    header = header_length(lines)
    placed: list[dict[int, Run]] = []
    for index in reversed(range(len(lines))):
        line = lines[index]
        numbers = _column_numbers(line, columns)
        if index < header - 1 and len(line) < len(columns):
            numbers = _group_starts(line, placed[-1]) or numbers
            numbers = [
                _start_of_span(run, line, columns, rules, number) for run, number in zip(line, numbers, strict=True)
            ]
        cells: dict[int, Run] = {}
        for number, run in zip(numbers, line, strict=True):
            number = max(number, max(cells, default=0))
            cells[number] = joined([cells[number], run]) if number in cells else run
        placed.append(cells)
    return placed[::-1]


def _column_numbers(line: Line, columns: list[Column]) -> list[int]:
    if len(line) == len(columns):
        return list(range(len(columns)))
    numbers: list[int] = []
    for run in line:
        first_free = numbers[-1] + 1 if numbers else 0
        overlaps = {number: column.overlap(run) for number, column in enumerate(columns)}
        met = [
            number
            for number in range(first_free, len(columns))
            if overlaps[number] > LEAST_OVERLAP * min(run.width, columns[number].width)
        ]
        if met and is_figure(run.text):
            numbers.append(max(met, key=overlaps.__getitem__))
        elif met:
            numbers.append(met[0])
        else:
            numbers.append(max(overlaps, key=overlaps.__getitem__))
    return numbers


def _group_starts(line: Line, below: dict[int, Run]) -> list[int] | None:
    """Return the first column of each group, if these runs are centred over equal groups of the headers below."""
    numbers = [number for number in below if number > 0]
    size, left_over = divmod(len(numbers), len(line))
    if len({run.text for run in line}) < 2 or size < 2 or left_over:
        return None
    starts = []
    for index, run in enumerate(line):
        group = numbers[index * size : (index + 1) * size]
        left = below[group[0]].left
        right = below[group[-1]].right
        if abs(run.centre - (left + right) / 2) > (right - left) / 4:
            return None
        starts.append(group[0])
    return starts


def _start_of_span(run: Run, line: Line, columns: list[Column], rules: Rules, number: int) -> int:
    """Return the first of the columns that rules give to this header alone, or else `number`."""
    for span in (_underline(run, rules), _walls(run, rules)):
        if span is None or any(other is not run and other.overlap(span) > 0 for other in line):
            continue
        under = [index for index, column in enumerate(columns) if span.left < column.centre < span.right]
        if under and under[0] > 0 and abs(span.centre - run.centre) < 1.5 * run.height:
            return under[0]
    return number


def _underline(run: Run, rules: Rules) -> Box | None:
    beneath = (rule for rule in rules.level if run.bottom - run.height < rule.middle < run.middle)
    return next((rule for rule in beneath if rule.left < run.centre < rule.right), None)


def _walls(run: Run, rules: Rules) -> Box | None:
    """Return the space between the upright rules on either side of a run."""
    places = [rule.centre for rule in rules.upright if rule.bottom < run.middle < rule.top]
    for left, right in pairwise(places):
        if left < run.centre < right:
            return Box(left, run.bottom, right, run.top)
    return None
