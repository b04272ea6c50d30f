"""Finding the totals among an imported table's rows: in the table as a whole, and in each of its series."""

import json
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from sourcewise.core.text import name_words
from sourcewise.sources.sql.schema import Table, quoted
from sourcewise.sources.tables.columns.inference import is_named_as_a_code
from sourcewise.sources.tables.doubts import Total
from sourcewise.sources.tables.totals.adding_up import (
    ENOUGH_WITH_A_LABEL,
    MOST_ROWS_JUDGED_ONE_BY_ONE,
    WORTH_OF_A_SIGN,
    Finding,
    Verdict,
    judge,
)
from sourcewise.sources.tables.totals.labels import Label, is_a_top_line, kind_of_label, subject_of, total_labels_among
from sourcewise.sources.tables.totals.sums import NO_NUMBERS, Line, Span

MOST_KEYS = 8
MOST_MEASURES = 12
MOST_LABELLED_ROWS_JUDGED = 400
ROWS_JUDGED_AT_EACH_END = 5
ROWS_OF_A_GROUP = 30
SERIES_SAMPLED = 20
FEWEST_REPEATS_TO_PROVE = 3
FEWEST_REPEATS_TO_OVERRULE = 4
LEAST_SHARE_TO_EXTEND = 0.9
MOST_DECIMALS = 6
YEARS = range(1800, 2200)
_A_DIMENSION = re.compile(
    r"(.+ )?(region|area|country|state|province|county|district|city|town|geo|geography|year|quarter|month|week"
    r"|day|date|period|age|age group|sex|gender|sector|industry|category|department|rank)( name)?"
)
_COUNTRIES = re.compile(r"(country|entity|economy)( name| or area| or region| region)?")
_A_POSITION = re.compile(r"(.+ )?(year|yr|fy|quarter|month|week|rank|position|pos|line|jahr|ann[eé]e|año)|")


@dataclass(frozen=True)
class _Row:
    id: int
    keys: tuple[Any, ...]
    numbers: tuple[Any, ...]


def find_totals(
    connection: sqlite3.Connection, table: Table, labels: dict[str, set[str]]
) -> tuple[list[Total], list[Total]]:
    """Return the rows that are surely totals, and those that may be. `labels` has each column's cells that sound so."""
    finder = _Finder(connection, table, labels)
    if finder.measures and finder.row_count > 1:
        finder.judge_whole_table()
        for key in range(len(finder.keys)):
            finder.judge_series(key)
    return finder.totals(Verdict.TOTAL), finder.totals(Verdict.DOUBTFUL)


def stored_total_labels(connection: sqlite3.Connection, table: Table) -> dict[str, set[str]]:
    """Return the `labels` of `find_totals` for a table that is already imported."""
    labels = {}
    for name in table.column_names:
        query = f"SELECT {quoted(name)} FROM {quoted(table.name)} WHERE typeof({quoted(name)}) = 'text'"
        cells = {cell for (cell,) in connection.execute(query)}
        labels[name] = set(total_labels_among(cells))
    return labels


class _Finder:
    """Keys are the columns that say what a row is about, and measures the columns of numbers that could add up."""

    def __init__(self, connection: sqlite3.Connection, table: Table, labels: dict[str, set[str]]) -> None:
        self.connection = connection
        self.table = quoted(table.name)
        self.row_count = table.row_count or 0
        self.is_small = self.row_count <= MOST_ROWS_JUDGED_ONE_BY_ONE
        head = connection.execute(f"SELECT * FROM {self.table} LIMIT 100").fetchall()
        measures = [
            at
            for at, column in enumerate(table.columns)
            if column.is_number and not _is_a_position(column.name, [row[at] for row in head], is_first=at == 0)
        ]
        names = table.column_names
        self.measures = [names[at] for at in measures[:MOST_MEASURES]]
        self.steps = [_step(row[at] for row in head) for at in measures[:MOST_MEASURES]]
        keys = sorted({*range(len(names))}.difference(at for at in measures if not labels[names[at]]))[:MOST_KEYS]
        self.keys = [names[at] for at in keys]
        self.leading_keys = sum(at < measures[0] for at in keys) if measures else 0
        # A word after the numbers is a remark on its row, unless the numbers come first.
        self.labels: list[set[str]] = []
        for at in keys:
            is_a_remark = self.leading_keys and at > measures[-1]
            is_idle = is_a_remark or not labels[names[at]] or self._is_constant(names[at])
            self.labels.append(set() if is_idle else labels[names[at]])
        self.findings: dict[int, Finding] = {}
        self.label_columns: dict[int, set[int]] = defaultdict(set)
        self.in_series: set[int] = set()
        self.all_rows = self._select("1") if self.is_small else []

    def _is_constant(self, name: str) -> bool:
        """Tell whether a column has one value throughout.

        An extract in which every row's sex is Total holds no totals of its own rows.
        """
        column = quoted(name)
        return not self._ids(f"{column} IS NOT (SELECT {column} FROM {self.table} LIMIT 1) LIMIT 1", [])

    def totals(self, verdict: Verdict) -> list[Total]:
        totals = []
        for row, finding in sorted(self.findings.items()):
            if finding.verdict is verdict:
                labels = tuple(self.keys[key] for key in sorted(self.label_columns[row]) or self._naming_keys(row))
                is_scattered = row in self.in_series or not finding.is_checked
                totals.append(Total(row, finding.first, finding.last, labels, is_scattered))
        return totals

    def _naming_keys(self, row_id: int) -> list[int]:
        """Return the first key in which a total that does not sound like one differs from the rows around it."""
        rows = self._select("_rowid_ BETWEEN ? AND ?", [row_id - 1, row_id + 1])
        (own,) = (row for row in rows if row.id == row_id)
        for key, cell in enumerate(own.keys[: self.leading_keys]):
            if cell is not None and sum(row.keys[key] == cell for row in rows) == 1:
                return [key]
        return []

    def judge_whole_table(self) -> None:
        rows = self.all_rows or self._rows_worth_judging()
        lines = self._with_runs_between([self._line(rows, at, self._label_key(row)) for at, row in enumerate(rows)])
        findings = judge(lines, self.steps)
        repeats = Counter(cell for row in rows for cell in set(row.keys))
        by_key = defaultdict(list)
        for at, row in enumerate(rows):
            key = self._label_key(row)
            is_checked = row.id in findings and findings[row.id].is_checked
            # Where a source gives only totals for some years, they are all the data that there is.
            if key is None or is_checked or repeats[row.keys[key]] == 1 or self._stands_by_a_part(rows, at, key):
                by_key[key].append(row)
        for key, labelled in by_key.items():
            self._record(key, labelled, findings, is_in_series=False)
            if key is not None and not self.is_small:
                self._extend_to_unjudged_labels(key, labelled)

    def _stands_by_a_part(self, rows: list[_Row], at: int, key: int) -> bool:
        """Tell whether the row above or below differs from this one only in its label."""
        own = rows[at]
        others = (row for row in _neighbours(rows, at) if row.keys[key] != own.keys[key])
        return any(not self._has_own_details(own, [row], key) for row in others)

    def _extend_to_unjudged_labels(self, key: int, judged: list[_Row]) -> None:
        """Extend a verdict to the rows that were not judged.

        Where nearly all of the first labelled rows are totals, as with a subtotal for each customer, all are.
        """
        proven = _count((self.findings[row.id] for row in judged if row.id in self.findings), Verdict.TOTAL)
        if proven >= LEAST_SHARE_TO_EXTEND * max(len(judged), MOST_LABELLED_ROWS_JUDGED):
            for row_id in self._labelled_ids(key, self.row_count):
                if row_id not in self.findings or self.findings[row_id].verdict is not Verdict.TOTAL:
                    self.findings[row_id] = Finding(Verdict.TOTAL, 1, self.row_count)
                self.label_columns[row_id].add(key)

    def judge_series(self, key: int) -> None:
        """Judge each series along one key.

        In a long table, the parts of Total are the rows that differ from it in that one column.
        """
        if len(self.keys) < 2 or not (self.is_small or self.labels[key]):
            return
        rows = self.all_rows or self._select(f"_rowid_ <= {MOST_ROWS_JUDGED_ONE_BY_ONE}")
        others = [at for at in range(len(self.keys)) if at != key and not _goes_with(rows, at, key)]
        if not others:
            return
        series = defaultdict(list)
        for row in self.all_rows or self._sampled_series(key, others):
            series[tuple(row.keys[at] for at in others)].append(row)
        judged = []
        findings: dict[int, Finding] = {}
        for members in series.values():
            is_a_series = len({row.keys[key] for row in members}) == len(members)
            if is_a_series and len(members) > 1:
                judged += members
                findings |= judge(
                    [self._line(members, at, key, is_in_series=True) for at in range(len(members))], self.steps
                )
        self._record(key, judged, findings, is_in_series=True)

    def _record(self, key: int | None, rows: list[_Row], findings: dict[int, Finding], *, is_in_series: bool) -> None:
        """Keep the findings on these rows.

        Rows with the same label share the verdict on most of them: one may add up, or fail to, by chance.
        """
        by_label = defaultdict(list)
        for row in rows:
            by_label[None if key is None else row.keys[key]].append(row)
        for label, same in by_label.items():
            own = {row.id: findings[row.id] for row in same if row.id in findings}
            sounds_like_a_total = key is not None and label in self.labels[key]
            if len(same) > 1 and (is_in_series or sounds_like_a_total):
                own = self._by_majority(same, own)
            if is_in_series and 2 * len(own) <= max(len(same), 2):  # among many series, a few add up by chance
                own = {row: each for row, each in own.items() if each.is_checked and each.verdict is Verdict.TOTAL}
            if key is not None and not self.is_small and _count(own.values(), Verdict.TOTAL) == len(same) > 1:
                unjudged = self._ids(f"{quoted(self.keys[key])} = ? COLLATE BINARY", [label])
                own = dict.fromkeys(unjudged, Finding(Verdict.TOTAL, 1, self.row_count)) | own
            for row_id, finding in own.items():
                if row_id not in self.findings or finding.verdict > self.findings[row_id].verdict:
                    self.findings[row_id] = finding
                    if is_in_series:
                        self.in_series.add(row_id)
                if key is not None and finding.verdict is self.findings[row_id].verdict:
                    self.label_columns[row_id].add(key)

    def _by_majority(self, rows: list[_Row], findings: dict[int, Finding]) -> dict[int, Finding]:
        proven = _count(findings.values(), Verdict.TOTAL)
        adding_up = sum(finding.adds_up for finding in findings.values())
        if 2 * proven >= len(rows) or adding_up == len(rows) >= FEWEST_REPEATS_TO_PROVE:
            unproven = Finding(Verdict.TOTAL, 1, self.row_count)
            found = {row.id: findings.get(row.id, unproven) for row in rows}
            return {row: replace(each, verdict=Verdict.TOTAL) for row, each in found.items()}
        if len(rows) >= FEWEST_REPEATS_TO_OVERRULE and 2 * len(findings) < len(rows):
            return {}
        return findings

    def _label_key(self, row: _Row) -> int | None:
        return next((at for at, cell in enumerate(row.keys) if cell in self.labels[at]), None)

    def _line(self, rows: list[_Row], at: int, key: int | None, *, is_in_series: bool = False) -> Line:
        row = rows[at]
        spans = [_span(number, step) for number, step in zip(row.numbers, self.steps, strict=True)]
        line = Line(row.id, row.id, spans)
        neighbours = _neighbours(rows, at)
        if key is not None and row.keys[key] in self.labels[key]:
            line.label = self._kind_of_label(row.keys[key], key)
            line.has_own_details = not is_in_series and self._has_own_details(row, neighbours, key)
            if line.label is Label.NAMED:
                line.prior = self._prior(row.keys[key], rows[max(at - ROWS_OF_A_GROUP, 0) : at + 2])
        elif not is_in_series and self._lacks_a_label(row, neighbours):
            line.label = Label.BLANK
            if any(row.keys[: self.leading_keys]):
                line.prior = WORTH_OF_A_SIGN  # it names a group, and no member of it
        elif not is_in_series:
            line.has_own_details = _own_keys(row, neighbours) > 1
            line.is_a_top_line = any(is_a_top_line(cell) for cell in row.keys if isinstance(cell, str))
        return line

    def _kind_of_label(self, label: str, key: int) -> Label:
        """Return a label's kind in its column.

        Under the heading Region, neither All regions nor Total can be anything else.
        """
        kind = kind_of_label(label)
        heading = " ".join(name_words(self.keys[key]))
        if kind is Label.BARE and _A_DIMENSION.fullmatch(heading):
            return Label.UNMISTAKABLE
        if kind is Label.NAMED and " ".join(name_words(subject_of(label))) == heading:
            return Label.UNMISTAKABLE
        if kind is Label.WORLD:
            return Label.UNMISTAKABLE if _COUNTRIES.fullmatch(heading) else Label.ORDINARY
        return kind

    def _lacks_a_label(self, row: _Row, neighbours: list[_Row]) -> bool:
        last = self.leading_keys - 1
        if last < 0 or row.keys[last] is not None or self._has_own_details(row, neighbours, last):
            return False
        return any(other.keys[last] is not None for other in neighbours)

    def _has_own_details(self, row: _Row, neighbours: list[_Row], key: int) -> bool:
        return any(
            cell is not None and cell not in self.labels[at] and all(other.keys[at] != cell for other in neighbours)
            for at, cell in enumerate(row.keys)
            if at != key
        )

    def _prior(self, label: str, neighbours: list[_Row]) -> float:
        """North total beside North is a total, and Total costs is likely one. Total Recall may be none."""
        subject = subject_of(label)
        groups = {str(cell).casefold() for row in neighbours for cell in row.keys}
        if subject.casefold() in groups:
            return ENOUGH_WITH_A_LABEL
        is_a_phrase = label[:1].isupper() and (subject.islower() or label.endswith(":"))
        return WORTH_OF_A_SIGN if is_a_phrase or not label.lower().startswith(("total", "all ")) else 0

    def _select(self, condition: str, parameters: Sequence[Any] = ()) -> list[_Row]:
        listed = ", ".join(["_rowid_", *map(quoted, [*self.keys, *self.measures])])
        found = self.connection.execute(f"SELECT {listed} FROM {self.table} WHERE {condition}", parameters)
        split = 1 + len(self.keys)
        return [_Row(row[0], row[1:split], row[split:]) for row in found]

    def _ids(self, condition: str, parameters: Sequence[Any]) -> list[int]:
        return [
            row for (row,) in self.connection.execute(f"SELECT _rowid_ FROM {self.table} WHERE {condition}", parameters)
        ]

    def _labelled_ids(self, key: int, most: int) -> list[int]:
        if not self.labels[key]:
            return []
        condition = f"{quoted(self.keys[key])} IN (SELECT value FROM json_each(?)) LIMIT {most}"
        return self._ids(condition, [json.dumps(sorted(self.labels[key]))])

    def _rows_worth_judging(self) -> list[_Row]:
        """Return a large table's rows at each end, and the first with a label, each with its neighbours."""
        ids = {*range(1, ROWS_JUDGED_AT_EACH_END + 1), *range(self.row_count, 0, -1)[:ROWS_JUDGED_AT_EACH_END]}
        for key in range(len(self.keys)):
            for row in self._labelled_ids(key, MOST_LABELLED_ROWS_JUDGED):
                ids.update((row - 1, row))
        return self._select("_rowid_ IN (SELECT value FROM json_each(?)) ORDER BY _rowid_", [json.dumps(sorted(ids))])

    def _with_runs_between(self, lines: list[Line]) -> list[Line]:
        """Return the lines, and one for each run of rows that lies between two of them."""
        listed = ", ".join(f"total({name}), count({name}), min({name}), max({name})" for name in self._numbers())
        query = f"SELECT {listed} FROM {self.table} WHERE _rowid_ BETWEEN ? AND ?"
        whole = lines[:1]
        for line in lines[1:]:
            first = whole[-1].last + 1
            if first < line.first:
                found = self.connection.execute(query, [first, line.first - 1]).fetchone()
                figures = [found[at : at + 4] for at in range(0, len(found), 4)]
                spans = [
                    Span(total, size, lowest, highest, addends=size, divisor=1) if size else NO_NUMBERS
                    for total, size, lowest, highest in figures
                ]
                whole.append(Line(first, line.first - 1, spans))
            whole.append(line)
        return whole

    def _numbers(self) -> list[str]:
        return [f"CASE WHEN {name} < '' THEN {name} END" for name in map(quoted, self.measures)]  # text sorts last

    def _sampled_series(self, key: int, others: list[int]) -> list[_Row]:
        listed = " || '|' || ".join(f"quote({quoted(self.keys[at])})" for at in others)
        sample = f"SELECT {listed} FROM {self.table} WHERE _rowid_ IN (SELECT value FROM json_each(?))"
        condition = f"{listed} IN ({sample}) LIMIT {SERIES_SAMPLED * MOST_ROWS_JUDGED_ONE_BY_ONE}"
        return self._select(condition, [json.dumps(self._labelled_ids(key, SERIES_SAMPLED))])


def _neighbours(rows: list[_Row], at: int) -> list[_Row]:
    return rows[max(at - 1, 0) : at] + rows[at + 1 : at + 2]


def _own_keys(row: _Row, neighbours: list[_Row]) -> int:
    """Count the keys in which a row differs from both neighbours."""
    return sum(all(cell not in (None, other.keys[at]) for other in neighbours) for at, cell in enumerate(row.keys))


def _count(findings: Iterable[Finding], verdict: Verdict) -> int:
    return Counter(finding.verdict for finding in findings)[verdict]


def _is_a_position(name: str, cells: list[Any], *, is_first: bool) -> bool:
    """Tell whether a column of numbers holds years, ranks or ids, which nobody adds up."""
    numbers = [cell for cell in cells if isinstance(cell, int | float)]
    if not all(isinstance(number, int) for number in numbers):
        return False
    are_years = all(number in YEARS for number in numbers)
    if is_first:
        return are_years or numbers[:3] == [1, 2, 3] or _sounds_like_one(name)
    return _sounds_like_one(name) and (are_years or max(numbers) <= len(cells) or is_named_as_a_code(name))


def _sounds_like_one(name: str) -> bool:
    return is_named_as_a_code(name) or bool(_A_POSITION.fullmatch(" ".join(name_words(name))))


def _goes_with(rows: list[_Row], other: int, key: int) -> bool:
    """Tell whether one key says no more than another does, as a country's code and its name."""
    return len({(row.keys[key], row.keys[other]) for row in rows}) == len({row.keys[key] for row in rows})


def _step(cells: Iterable[Any]) -> float:
    """Return the last decimal place that a column uses."""
    fractional = (cell for cell in cells if isinstance(cell, float) and not cell.is_integer())
    decimals = max(
        (-int(Decimal(repr(cell)).as_tuple().exponent) for cell in fractional if abs(cell) < 1e16), default=0
    )
    return 10.0 ** -min(decimals, MOST_DECIMALS)


def _span(cell: Any, step: float) -> Span:
    if not isinstance(cell, int | float) or not abs(cell) < 1e100:
        return NO_NUMBERS
    return Span(cell, 1, cell, cell, int(cell != 0), round(cell / step))
