"""What a chart of a table shows: which columns label the rows, which divide them into groups, and which are drawn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sourcewise.core.errors import RunError
from sourcewise.programs.extract.fields import FILE_COLUMN
from sourcewise.results.times import UNITS, plainly_written, time_positions

MOST_SERIES = 40
MOST_GROUPED_BARS = 20
MOST_UNLIKE_SIZES = 5
FEWEST_POINTS_OF_A_LINE = 3
LEAST_FILLED_GRID = 0.5
"""Rows that have fewer than this share of all pairs of a label and a group only happen to repeat a value."""

Key = tuple[Any, ...]


class NoChartError(RunError):
    """The result has nothing to draw."""


@dataclass
class Column:
    """One column of the table."""

    name: str
    cells: Sequence[Any]

    @property
    def types(self) -> set[type]:
        """The types of its cells that are not empty."""
        return {type(cell) for cell in self.cells if cell is not None}

    @property
    def is_numeric(self) -> bool:
        """Whether it holds nothing but numbers."""
        return self.types <= {int, float}


@dataclass
class Series:
    """One line, or one colour of bars. `values` are keyed by their place among the plot's labels."""

    name: str
    values: dict[int, float]

    @property
    def size(self) -> float:
        """The largest of its finite values, without its sign."""
        return max((abs(value) for value in self.values.values() if math.isfinite(value)), default=0)


@dataclass
class Panel:
    """Series that share a scale. `measure` names that scale, if one name fits."""

    measure: str
    series: list[Series]


@dataclass
class Plot:
    """What is drawn: lines if the labels have `times`, which are their places on the axis, and otherwise bars."""

    axis: str
    labels: list[str]
    panels: list[Panel]
    times: list[float] | None = None
    legend: str = ""


def plot_of(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> Plot:
    """Return the plot of a table, in which every cell is a label, a series' name or a value."""
    columns = [Column(name, plainly_written([row[at] for row in rows])) for at, name in enumerate(header)]
    naming, measures = _naming_and_measures([column for column in columns if column.types])
    if len(rows) == 1 and len(measures) > 1:
        values = {at: _number(column.cells[0]) for at, column in enumerate(measures)}
        subject = _label([column.cells[0] for column in naming])
        return Plot("", [column.name for column in measures], [Panel(subject, [Series(subject, values)])])
    if not naming and len(rows) > 1:
        naming = [Column("row", range(1, len(rows) + 1))]
    elif not naming:
        naming = [Column("", [""])]
    if _tell_apart(naming):
        plot = _lines(naming, measures) or _grouped_bars(naming, measures)
        if plot:
            return plot
    naming = _without_files(naming)
    return Plot(_names(naming), [_label(key) for key in _keys(naming)], _panels_of_columns(measures))


def _naming_and_measures(columns: list[Column]) -> tuple[list[Column], list[Column]]:
    """Divide the columns into those that name the rows and those that are drawn.

    Rows are named by their text and times, and by as many columns of whole numbers as tell them apart.
    """
    numeric = [at for at, column in enumerate(columns) if column.is_numeric]
    if not numeric:
        raise NoChartError("the result has no column of numbers")
    besides_times = [at for at in numeric if columns[at].name.lower() not in UNITS]
    if besides_times:
        numeric = besides_times
    naming = [at for at in range(len(columns)) if at not in numeric]
    while len(numeric) > 1 and columns[numeric[0]].types == {int}:
        is_told_apart = _tell_apart([columns[at] for at in naming]) if naming else len(columns[0].cells) == 1
        later_names = [columns[at] for at in naming if numeric[0] < at < numeric[-1]]
        if is_told_apart and not _is_key_of(columns[numeric[0]], later_names):
            break
        naming.append(numeric.pop(0))
    return [columns[at] for at in sorted(naming)], [columns[at] for at in numeric]


def _without_files(naming: list[Column]) -> list[Column]:
    """Leave out the column of file names, if another names each row by itself."""
    others = [column for column in naming if column.name != FILE_COLUMN]
    if any(None not in column.cells and _tell_apart([column]) for column in others):
        return others
    return naming


def _is_key_of(column: Column, names: list[Column]) -> bool:
    """Return whether the column has one value for each of the names, as an id that stands before them has."""
    return bool(names) and len(set(_keys([column, *names]))) == len(set(_keys(names)))


def _lines(naming: list[Column], measures: list[Column]) -> Plot | None:
    """Return a line for each group, along the column of times that has the most of them."""
    times = {at: time_positions(column.name, column.cells) for at, column in enumerate(naming)}
    timed = [at for at in times if times[at]]
    if not timed:
        return None
    axis = max(timed, key=lambda at: len(times[at]))
    others = [at for at in times if at != axis]
    grouping = others
    if _tell_apart([naming[axis]]):  # the other columns may only describe each time, as a weekday or a title does
        grouping = [at for at in others if at not in timed and _is_grouping(naming[at])]
    if not grouping and len(times[axis]) < FEWEST_POINTS_OF_A_LINE:
        return None
    if len(times[axis]) == 1 or (grouping and len(set(_keys([naming[at] for at in grouping]))) > MOST_SERIES):
        return None
    labelling = [naming[axis], *(naming[at] for at in others if at not in grouping)]
    plot = _pivoted(labelling, [naming[at] for at in grouping], measures)
    plot.times = [times[axis][key[0]] for key in dict.fromkeys(_keys(labelling))]
    return plot


def _is_grouping(column: Column) -> bool:
    return len(set(column.cells)) <= min(len(column.cells) / 2, MOST_SERIES)


def _grouped_bars(naming: list[Column], measures: list[Column]) -> Plot | None:
    """Return a colour for each value of one column, if the rows pair most of its values with most labels."""
    for at in reversed(range(len(naming))):
        labelling = naming[:at] + naming[at + 1 :]
        groups = len(set(naming[at].cells))
        labels = len(set(_keys(labelling)))
        rows = len(naming[at].cells)
        is_grid = 1 < labels < rows and groups < rows and rows >= LEAST_FILLED_GRID * labels * groups
        if is_grid and groups <= MOST_GROUPED_BARS:
            return _pivoted(labelling, [naming[at]], measures)
    return None


def _pivoted(labelling: list[Column], grouping: list[Column], measures: list[Column]) -> Plot:
    """Return a plot with a place for each label. With groups, each measure has a panel, and each group a series."""
    keys = _keys(labelling)
    places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    labels = [_label(key) for key in places]
    if not grouping:
        return Plot(_names(labelling), labels, _panels_of_columns(measures))
    panels = []
    for measure in measures:
        series: dict[Key, Series] = {}
        for key, group, cell in zip(keys, _keys(grouping), measure.cells, strict=True):
            series.setdefault(group, Series(_label(group), {})).values[places[key]] = _number(cell)
        panels.append(Panel(measure.name, list(series.values())))
    return Plot(_names(labelling), labels, panels, legend=_names(grouping))


def _panels_of_columns(measures: list[Column]) -> list[Panel]:
    """Put columns of like size in one panel. On one scale, a small column would vanish beside a large one."""
    panels: list[Panel] = []
    for column in measures:
        series = Series(column.name, {place: _number(cell) for place, cell in enumerate(column.cells)})
        for panel in panels:
            if _can_share_a_scale([*panel.series, series]):
                panel.series.append(series)
                panel.measure = ""  # no one name fits its scale now
                break
        else:
            panels.append(Panel(column.name, [series]))
    return panels


def _can_share_a_scale(group: list[Series]) -> bool:
    sizes = [series.size for series in group if series.size]
    return len(group) <= MOST_SERIES and max(sizes, default=0) <= MOST_UNLIKE_SIZES * min(sizes, default=0)


def _keys(columns: Sequence[Column]) -> list[Key]:
    return list(zip(*(column.cells for column in columns), strict=True))


def _tell_apart(columns: Sequence[Column]) -> bool:
    """Return whether no two rows are the same in these columns."""
    keys = _keys(columns)
    return len(set(keys)) == len(keys)


def _names(columns: Sequence[Column]) -> str:
    return ", ".join(column.name for column in columns)


def _label(cells: Sequence[Any]) -> str:
    return ", ".join("(empty)" if cell is None else str(cell) for cell in cells)


def _number(cell: float | None) -> float:
    return math.nan if cell is None else float(cell)
