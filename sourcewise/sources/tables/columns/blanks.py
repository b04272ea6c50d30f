"""Labels that are written once, on the first row of their group, and left blank on its other rows."""

import sqlite3
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise, takewhile
from typing import Any

from sourcewise.sources.sql.schema import Table, quoted

MOST_LEVELS = 4
ROWS_EXAMINED = 20_000
LEAST_SHARE_OF_BLANKS_TO_SUSPECT = 0.15
LEAST_SHARE_OF_BLANKS_TO_PROVE = 0.3


class Blanks(Enum):
    """What a column's blanks are."""

    EMPTY = auto()
    DOUBTFUL = auto()
    REPEATS = auto()


@dataclass
class _Group:
    """A label, and the rows down to the next one."""

    parents: tuple[Any, ...]
    label: Any
    members: list[Any] = field(default_factory=list)
    """The cells beside it, in the next column."""
    blanks: int = 0
    is_heading: bool = False
    """Whether the label has its row to itself."""


def label_columns(table: Table) -> list[str]:
    """Return the columns that could hold such labels, from the outermost. Each needs one further in."""
    return table.column_names[:-1][:MOST_LEVELS]


def judge_blanks(connection: sqlite3.Connection, table: Table, level: int) -> Blanks:
    """Judge the blanks in the column at this position, once those before it have been filled."""
    column = table.columns[level]
    if column.type == "real":
        return Blanks.EMPTY
    listed = ", ".join([*map(quoted, table.column_names[: level + MOST_LEVELS]), _is_a_member(table, level)])
    rows = connection.execute(f"SELECT {listed} FROM {quoted(table.name)} LIMIT {ROWS_EXAMINED}").fetchall()
    groups = _groups(rows, level)
    blanks = sum(group.blanks for group in groups)
    members = sum(len(group.members) for group in groups)
    if blanks < max(1, LEAST_SHARE_OF_BLANKS_TO_SUSPECT * members):
        return Blanks.EMPTY
    if blanks == 1 and rows[-1][level] is None and len(groups) > 1 and not _members_recur(groups):
        return Blanks.EMPTY
    # Whoever writes a label once does not write it again for the next row.
    names = [(group.parents, group.label) for group in groups]
    if any(name == following for name, following in pairwise(names)):
        return Blanks.EMPTY
    if 2 * len(set(names)) <= len(names) and not _members_recur(groups):
        return Blanks.EMPTY
    beside = table.columns[level + 1]
    if blanks < LEAST_SHARE_OF_BLANKS_TO_PROVE * members or len(groups) < 2 or beside.type == "real":
        return Blanks.DOUBTFUL
    if _members_recur(groups) or any(group.is_heading and group.blanks for group in groups):
        return Blanks.REPEATS
    are_all_groups = all(group.blanks for group in groups) and not beside.is_number
    return Blanks.REPEATS if are_all_groups and len(set(names)) == len(names) else Blanks.DOUBTFUL


def _is_a_member(table: Table, level: int) -> str:
    """Return SQL for whether a row has a label further in. One with none, such as a total, belongs to no group."""
    beside, *others = table.columns[level + 1 : level + MOST_LEVELS]
    inner = [beside, *takewhile(lambda column: not column.is_number, others)]
    return " OR ".join(f"{quoted(column.name)} IS NOT NULL" for column in inner)


def _groups(rows: list[tuple[Any, ...]], level: int) -> list[_Group]:
    """Return the groups that have members, as a total has not. There are none if rows come before the first label."""
    groups: list[_Group] = []
    for *cells, is_a_member in rows:
        label = cells[level]
        if label is not None:
            is_heading = all(cell is None for cell in cells[level + 1 :])
            groups.append(_Group(tuple(cells[:level]), label, is_heading=is_heading))
        if not is_a_member:
            continue
        if not groups:
            return []
        groups[-1].members.append(cells[level + 1])
        groups[-1].blanks += label is None
    return [group for group in groups if group.members]


def _members_recur(groups: list[_Group]) -> bool:
    """Tell whether most groups start alike, and none repeats its start: Q1 to Q4 under each year."""
    starts = Counter(group.members[0] for group in groups)
    if any(group.members.count(group.members[0]) > 1 for group in groups):
        return False
    ((_, count),) = starts.most_common(1)
    return count > 1 and 2 * count >= len(groups)


def runs_to_fill(connection: sqlite3.Connection, table: Table, column: str) -> list[tuple[int, int, int]]:
    """Return for each run of blanks the id of the row with its label, and those of its first and last rows."""
    level = table.column_names.index(column)
    outer = ", ".join(["NULL", *map(quoted, table.column_names[:level])])
    tests = f"{quoted(column)} IS NULL, {_is_a_member(table, level)}"
    runs: list[tuple[int, int, int]] = []
    source = None
    group = None
    for row, is_blank, is_a_member, *parents in connection.execute(
        f"SELECT _rowid_, {tests}, {outer} FROM {quoted(table.name)}"
    ):
        if not is_blank:
            source = row
            group = parents
        elif source is None or not is_a_member or parents != group:
            continue
        elif runs and runs[-1][0] == source and runs[-1][2] == row - 1:
            runs[-1] = (source, runs[-1][1], row)
        else:
            runs.append((source, row, row))
    return runs
