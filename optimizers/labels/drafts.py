"""Queries drafted from the common forms of English question, among which `labels` looks for a training answer.

Many queries give a short answer by chance, so each form is tried only when the question is worded for it, and must
use the values that the question mentions.
"""

import re
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from sourcewise.core.text import stems
from sourcewise.sources.sql.schema import Table, in_sql, text_literal
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import mentioned_values

MOST_COLUMNS_TRIED = 12
MOST_MEASURES_GUESSED = 5
_CUES = {
    "count": r"how many|number of|total|count|how often",
    "sum": r"total|sum|combined|altogether|how many|how much",
    "total": r"total|sum|combined|altogether|overall",
    "time": r"latest|last|newest|earliest|first|oldest|youngest|recent\w*",
    "avg": r"average|mean",
    "high": r"most|highest|largest|biggest|greatest|longest|tallest|top|max\w*|latest|last|newest|best"
    r"|more|higher|larger|longer",
    "low": r"least|lowest|smallest|fewest|shortest|min\w*|earliest|first|oldest|best|less|fewer|lower|cheapest|fastest",
    "first": r"first|top",
    "last": r"last|bottom|final",
    "next": r"next|after|below|following",
    "previous": r"previous|before|above|prior|preceding",
    "difference": r"difference|how (many|much) (more|less|fewer|\w+er)",
    "same": r"same",
    "different": r"different|distinct|unique",
}
_COMPARISONS = {
    ">=": r"at least|or (more|higher|greater|above|later)|no less",
    "<=": r"at most|or (less|fewer|lower|below|earlier)|no more",
    ">": r"more|over|above|greater|higher|larger|longer|after",
    "<": r"less|fewer|under|below|lower|smaller|shorter|before",
}


@dataclass(frozen=True)
class _Test:
    column: str
    operator: str
    value: str

    def __str__(self) -> str:
        return f"{self.column} {self.operator} {self.value}"


class Drafts:
    def __init__(self, source: Tabular, table: Table, question: str, *, wants_number: bool) -> None:
        self.source, self.table, self.question = source, table, question
        self.name = table.in_sql(source.guard.dialect)
        self.cues = {name for name, cue in _CUES.items() if self._says(cue)}
        self.wants_number = wants_number
        asked = stems(question)
        ranked = sorted(table.columns, key=lambda column: -len(asked & stems(column.name)))[:MOST_COLUMNS_TRIED]
        spelled = {column: in_sql(column.name, source.guard.dialect) for column in ranked}
        self.columns = list(spelled.values())
        self.named = [spelled[column] for column in ranked if asked & stems(column.name)]
        self.numeric = [spelled[column] for column in ranked if column.is_number]
        self.measures = [name for name in self.numeric if name in self.named]
        dates = [spelled[column] for column in ranked if column.type == "date"]
        self.dates = [name for name in dates if name in self.named or "time" in self.cues]
        self.values = self._value_tests()

    def readings(self) -> Iterator[Iterator[str]]:
        """The queries for the measures that the question names; or, if it names none, for each in turn."""
        guesses = [] if self.measures else self.numeric[:MOST_MEASURES_GUESSED]
        for name in guesses:
            guessed = copy(self)
            guessed.measures = [name]
            yield guessed._queries()
        if not guesses:
            yield self._queries()

    @property
    def orderable(self) -> list[str]:
        return [*self.measures, *self.dates]

    @cached_property
    def tests(self) -> list[_Test]:
        return [*self.values, *self._number_tests()]

    def _queries(self) -> Iterator[str]:
        yield from self._about_two_rows()
        yield from self._about_neighbours()
        pairs = [(a, b) for a, b in combinations(self.tests, 2) if a.value != b.value and a.column != b.column]
        for tests in [*pairs[:4], *((test,) for test in self.tests), *([] if self.values else [()])]:
            rows = f"FROM {self.name}" + (f" WHERE {' AND '.join(map(str, tests))}" if tests else "")
            fixed = {test.column for test in tests if test.operator == "="}
            yield from self._about_rows(
                rows, [name for name in self.columns if name not in fixed], filtered=bool(tests)
            )

    def _about_rows(self, rows: str, columns: list[str], *, filtered: bool) -> Iterator[str]:
        if self.wants_number:
            if "different" in self.cues:
                yield from (f"SELECT COUNT(DISTINCT {name}) {rows}" for name in self.named)
            if "count" in self.cues:
                yield f"SELECT COUNT(*) {rows}"
        if filtered:
            yield from (
                f"SELECT {name} {rows}"
                for name in columns
                if not self.wants_number or name in self.named or "count" not in self.cues
            )
        for cue, function in (("sum", "SUM"), ("avg", "AVG"), ("high", "MAX"), ("low", "MIN")):
            if self.wants_number and cue in self.cues:
                yield from (f"SELECT {function}({name}) {rows}" for name in self.measures if name in columns)
        for cue, direction in (("first", ""), ("last", " ORDER BY rowid DESC")):
            if cue in self.cues and self.source.kind == "table":
                yield from (f"SELECT {name} {rows}{direction} LIMIT 1" for name in columns)
        for cue, direction in (("high", " DESC"), ("low", "")):
            if cue in self.cues:
                ranks = self._ranks(columns, counted=cue == "high")
                yield from (f"SELECT {name} {rows} {order}{direction} LIMIT 1" for name, order in ranks)

    def _ranks(self, columns: list[str], *, counted: bool) -> list[tuple[str, str]]:
        """Columns with ways to rank them. Among few names any way may win by chance, so the wording sets the order."""
        by_row = [(name, f"ORDER BY {key}") for key in self.orderable for name in columns]
        by_count = [(name, f"GROUP BY {name} ORDER BY COUNT(*)") for name in columns if counted]
        texts = [name for name in columns if name not in self.numeric and not self.wants_number]
        groups = [name for name in texts if name in self.named] or (texts if "total" in self.cues else [])
        by_sum = [(name, f"GROUP BY {name} ORDER BY SUM({key})") for key in self.measures for name in groups]
        if not set(self.measures) & set(self.named):
            return [*by_row, *by_count, *by_sum]
        is_totalled = "total" in self.cues and not any("total" in name.lower() for name in self.named)
        return by_sum if is_totalled and by_sum else [*by_row, *by_sum, *by_count]

    def _about_two_rows(self) -> Iterator[str]:
        for a, b in combinations(self.tests, 2):
            if (a.column, a.operator, b.operator) != (b.column, "=", "=") or a.value == b.value:
                continue
            both = f"FROM {self.name} WHERE {a.column} IN ({a.value}, {b.value})"
            for key in (name for name in self.orderable if name != a.column):
                if "difference" in self.cues:
                    yield f"SELECT MAX({key}) - MIN({key}) {both}"
                if "sum" in self.cues:
                    yield f"SELECT SUM({key}) {both}"
                for cue, direction in (("high", " DESC"), ("low", "")):
                    if cue in self.cues:
                        yield f"SELECT {a.column} {both} ORDER BY {key}{direction} LIMIT 1"

    def _about_neighbours(self) -> Iterator[str]:
        for test in self.values:
            if "same" in self.cues:
                for name in self.named:
                    alike = f"{name} = (SELECT {name} FROM {self.name} WHERE {test})"
                    yield f"SELECT {test.column} FROM {self.name} WHERE {alike} AND {test.column} != {test.value}"
            for cue, step in (("next", "+"), ("previous", "-")):
                if cue in self.cues and self.source.kind == "table":
                    beside = f"rowid = (SELECT rowid {step} 1 FROM {self.name} WHERE {test})"
                    yield from (f"SELECT {name} FROM {self.name} WHERE {beside}" for name in (test.column, *self.named))

    def _value_tests(self) -> list[_Test]:
        mentions = mentioned_values(self.source, [self.table], self.question, most=3)
        return [
            _Test(
                in_sql(each.column, self.source.guard.dialect), "=", text_literal(each.value, self.source.guard.dialect)
            )
            for each in mentions
        ]

    def _number_tests(self) -> list[_Test]:
        numbers = [found.replace(",", "") for found in re.findall(r"\b\d+(?:,\d{3})*(?:\.\d+)?\b", self.question)][:2]
        operators = [*(sign for sign, cue in _COMPARISONS.items() if self._says(cue)), "="]
        # A year needs no column's name beside it.
        return [
            _Test(name, operator, number)
            for number in numbers
            for name in (self.numeric[:3] if len(number) == 4 else self.measures[:2])
            for operator in operators[:2]
        ]

    def _says(self, cue: str) -> bool:
        return bool(re.search(rf"\b({cue})\b", self.question, re.IGNORECASE))
