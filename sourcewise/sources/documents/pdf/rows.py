"""Joining the lines of a table into rows, where its cells wrap.

Each line is a row unless there is evidence that it goes on from the one above. No evidence is enough to put one amount
under another in a cell, or to join lines across a rule.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby, pairwise

from sourcewise.sources.documents.pdf.columns import Column
from sourcewise.sources.documents.pdf.runs import Box, Rules, Run, is_amount, is_bullet, is_figure

MOST_LINES_IN_A_ROW = 30
FEWEST_ROWS_OF_A_PATTERN = 3
# These are in heights of a line.
WIDEST_LEADING = 1.6
LARGEST_STAGGER = 0.75


@dataclass(eq=False)
class Row:
    """One row of a table, which may take several lines."""

    cells: dict[int, list[Run]]
    """The lines of each cell that is not empty, by the number of its column."""

    @property
    def runs(self) -> list[Run]:
        return [run for cell in self.cells.values() for run in cell]

    @property
    def top(self) -> float:
        """The middle of its first line."""
        return max(cell[0].middle for cell in self.cells.values())

    @property
    def bottom(self) -> float:
        """The middle of its last line."""
        return min(cell[-1].middle for cell in self.cells.values())

    @property
    def has_amounts(self) -> bool:
        return any(is_amount(run.text) for run in self.runs)

    def add(self, other: "Row") -> None:
        for number, cell in other.cells.items():
            self.cells.setdefault(number, []).extend(cell)


def rows_of(lines: list[dict[int, Run]], columns: list[Column], rules: Rules) -> list[Row]:
    """Return the rows that a table's lines make."""
    rows = [Row({number: [run] for number, run in line.items()}) for line in lines]
    table = _Table(rows, columns, rules)
    rows = table.with_merged_cells_repeated(rows)
    rows = table.joined_as_drawn(rows)
    rows = table.joined_where(rows, _is_staggered)
    rows = table.joined_where(rows, table.runs_on)
    return table.joined_between_rules(rows)


class _Table:
    def __init__(self, rows: list[Row], columns: list[Column], rules: Rules) -> None:
        self._columns = columns
        self._uprights = rules.upright
        reach = 4 * rows[0].runs[0].height
        self._rules = [
            rule
            for rule in rules.level
            if rows[-1].bottom - reach < rule.middle < rows[0].top + reach
            and any(_covers(rule, column) for column in columns)
            and not _underlines_words(rule, rows)
        ]

    def _rules_between(self, upper: Row, lower: Row) -> list[Box]:
        top = upper.bottom
        bottom = lower.top
        return [rule for rule in self._rules if bottom < rule.middle < top]

    def _may_join(self, upper: Row, lower: Row) -> bool:
        shared = upper.cells.keys() & lower.cells.keys()
        if any(_is_stacked(upper.cells[number], lower.cells[number]) for number in shared):
            return False
        if len(upper.cells) == 1 and upper.runs[-1].text.endswith(":"):
            return False  # it heads the rows below
        filled = [self._columns[number] for number in lower.cells]
        return not any(_covers(rule, column) for rule in self._rules_between(upper, lower) for column in filled)

    def joined_where(self, rows: list[Row], goes_on: Callable[[Row, Row], bool]) -> list[Row]:
        """Join each row to the one above, if it goes on from it and nothing forbids that."""
        joined = rows[:1]
        for row in rows[1:]:
            if goes_on(joined[-1], row) and self._may_join(joined[-1], row):
                joined[-1].add(row)
            else:
                joined.append(row)
        return joined

    def _joined(self, rows: list[Row]) -> list[Row]:
        return self.joined_where(rows, lambda upper, lower: True)

    def _is_one_row(self, rows: list[Row]) -> bool:
        """Tell whether nothing forbids joining all of these."""
        if len(rows) > MOST_LINES_IN_A_ROW:
            return False
        return all(self._may_join(upper, lower) for index, upper in enumerate(rows) for lower in rows[index + 1 :])

    def joined_as_drawn(self, rows: list[Row]) -> list[Row]:
        """Join lines whose drawing is interwoven: most programs finish a cell before they start the next."""
        groups = _drawn_together(rows)
        # A table that is drawn column by column is one such group, or has another for its header.
        is_drawn_by_rows = (
            sum(len(group[0].cells) > 1 or len(group) > 1 for group in groups) >= FEWEST_ROWS_OF_A_PATTERN
        )
        joined = []
        for group in groups:
            is_a_header = group is not groups[-1] and not any(row.has_amounts for row in group) and rows[-1].has_amounts
            is_wrapped = is_drawn_by_rows or is_a_header or not _are_plainly_rows(group)
            joined += self._joined(group) if is_wrapped and self._is_one_row(group) else group
        return joined

    def runs_on(self, upper: Row, lower: Row) -> bool:
        """Tell whether the lower row's words go on from cells that had no room for them."""
        shared = sorted(upper.cells.keys() & lower.cells.keys())
        if not shared:
            return False
        first = upper.cells[shared[0]]
        continued = lower.cells[shared[0]][0]
        is_in_lower_case = continued.text[0].islower() and not first[0].text[0].islower()
        # The last cell of a row is drawn last, so its last lines are not interwoven with the others'.
        ends_a_wrapped_cell = len(first) > 1 and lower.cells.keys() == {max(upper.cells)} and shared[0] > 0
        if not (is_in_lower_case or ends_a_wrapped_cell):
            return False
        if first[-1].middle - continued.middle > WIDEST_LEADING * continued.height:
            return False
        # A label may take two lines before its figures, but a row that has cells of its own is not continued by others.
        if len(shared) < len(lower.cells) and len(upper.cells) > 1:
            return False
        return all(self._is_full(upper.cells[number][-1], lower.cells[number][0], number) for number in shared)

    def _is_full(self, line: Run, following: Run, number: int) -> bool:
        """Tell whether the next word would not have fitted on this line of a cell."""
        if " " not in line.text or line.text.endswith(":"):
            return False
        first_word = following.text.partition(" ")[0]
        needed = following.width * (len(first_word) + 1) / len(following.text)
        return line.width + needed + 2 * line.height > self._columns[number].width

    def joined_between_rules(self, rows: list[Row]) -> list[Row]:
        """Join what lies between two rules, in a table that has a rule under every row."""
        across = [rule.middle for rule in self._rules if all(_covers(rule, column) for column in self._columns)]
        bands = []
        enclosed = []
        for above, group in groupby(rows, lambda row: sum(height > row.top for height in across)):
            bands.append(list(group))
            if 0 < above < len(across):
                enclosed.append(bands[-1])
        wrapped = [band for band in enclosed if self._is_one_row(band) and not _are_plainly_rows(band)]
        is_ruled_throughout = sum(map(len, wrapped)) > 2 / 3 * sum(map(len, enclosed))
        if len(wrapped) < FEWEST_ROWS_OF_A_PATTERN or not is_ruled_throughout:
            return rows
        joined = []
        for band in bands:
            joined += self.joined_where(band, self._keeps_to_its_columns) if band in wrapped else band
        return joined

    def _keeps_to_its_columns(self, upper: Row, lower: Row) -> bool:
        """Tell whether neither row holds a title across columns."""
        spans = (sum(_covers(run, column) for column in self._columns) for run in (*upper.runs, *lower.runs))
        return max(spans) <= 1

    def with_merged_cells_repeated(self, rows: list[Row]) -> list[Row]:
        """Give each row of a grid the text of a cell that is merged down through it."""
        of_the_grid = [rule for rule in self._rules if self._ends_at_a_wall(rule)]
        for number, column in enumerate(self._columns):
            borders = [rule.middle for rule in self._rules if _covers(rule, column)]
            inner = [rule for rule in of_the_grid if not _covers(rule, column)]
            if not inner:
                continue
            for top, bottom in pairwise(borders):
                heights = [rule.middle for rule in inner if bottom + 2 < rule.middle < top - 2]
                if not heights:
                    continue
                inside = [row for row in rows if row.cells and bottom < row.top < top]
                if inside and inside[0] is not rows[0]:
                    _repeat_cell(number, inside, heights)
        return [row for row in rows if row.cells]

    def _ends_at_a_wall(self, rule: Box) -> bool:
        walls = [wall.centre for wall in self._uprights if wall.bottom + 2 < rule.middle < wall.top - 2]
        return all(any(abs(wall - end) < 3 for wall in walls) for end in (rule.left, rule.right))


def _covers(rule: Box, column: Column) -> bool:
    return rule.left < column.centre < rule.right


def _underlines_words(rule: Box, rows: list[Row]) -> bool:
    for row in rows:
        for cell in row.cells.values():
            run = cell[0]
            if run.bottom - 1 < rule.middle < run.middle and run.left - 1 < rule.left and rule.right < run.right + 1:
                return not is_figure(run.text)
    return False


def _is_stacked(upper: list[Run], lower: list[Run]) -> bool:
    """Tell whether joining would put an amount under another. Figures do not wrap."""
    texts = (upper[-1].text, lower[0].text)
    return all(map(is_figure, texts)) and any(map(is_amount, texts))


def _is_staggered(upper: Row, lower: Row) -> bool:
    """Tell whether the lines stand half a line apart, as where figures are centred beside a label of two lines."""
    return upper.bottom - lower.top < LARGEST_STAGGER * min(run.height for run in lower.runs) and not any(
        cell[-1].middle == upper.bottom and number in lower.cells for number, cell in upper.cells.items()
    )


def _are_plainly_rows(rows: list[Row]) -> bool:
    """Tell whether several of these have cells of their own, none of which reads as the rest of the cell above."""
    starts: dict[int, str] = {}
    own_rows = 0
    for row in rows:
        firsts = {number: cell[0].text[0] for number, cell in row.cells.items()}
        goes_on = any(first.islower() and not starts.get(number, first).islower() for number, first in firsts.items())
        has_items = any(is_bullet(first) for first in firsts.values())
        if len(row.cells) > 1 and not (starts and (goes_on or has_items)):
            own_rows += 1
        starts = firsts | starts
    return own_rows > 1


def _drawn_together(rows: list[Row]) -> list[list[Row]]:
    """Group the neighbouring rows of which the lower is begun before the upper is finished."""
    groups: list[list[Row]] = []
    spans: list[tuple[int, int]] = []
    for row in rows:
        group = [row]
        first = min(run.order for run in row.runs)
        last = max(run.order for run in row.runs)
        # Cells at the foot of their row are drawn before and after all the lines of a taller one.
        while spans and first < spans[-1][1] and spans[-1][0] < last:
            earlier_first, earlier_last = spans.pop()
            first = min(first, earlier_first)
            last = max(last, earlier_last)
            group = groups.pop() + group
        groups.append(group)
        spans.append((first, last))
    return groups


def _repeat_cell(number: int, rows: list[Row], heights: list[float]) -> None:
    """Put the one text that these rows have in a column into each of the parts that rules make of them."""
    text = [run for row in rows for run in row.cells.get(number, [])]
    others = [row for row in rows if row.cells.keys() - {number}]
    parts = [list(part) for _, part in groupby(others, lambda row: sum(height > row.top for height in heights))]
    is_one_text = all(upper.middle - lower.middle < WIDEST_LEADING * upper.height for upper, lower in pairwise(text))
    has_a_label_each = len(text) >= len(parts) and not any(run.text[0].islower() for run in text[1:])
    if not text or len(parts) < 2 or not is_one_text or has_a_label_each:
        return
    if number > 0 and any(is_amount(run.text) for run in text):
        return  # repeated, it would be counted twice
    words = " ".join(run.text for run in text)
    for row in rows:
        row.cells.pop(number, None)
    for part in parts:
        beside = part[0].runs[0]
        part[0].cells[number] = [Run(text[0].left, beside.bottom, text[0].right, beside.top, words, beside.order)]
