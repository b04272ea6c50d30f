"""Candidate queries for the common forms of English question, among which `labels` looks for a training answer.

Many queries give a short answer by chance, so each template is tried only when the question is worded for it, and must
use the values that the question mentions.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from sourcewise.core.text import stems
from sourcewise.sources.sql.schema import Table, in_sql, text_literal
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.templates import catalogue
from sourcewise.sources.sql.templates.template import Template
from sourcewise.sources.sql.values import mentioned_values

MOST_COLUMNS_TRIED = 12
MOST_MEASURES_GUESSED = 5
MOST_VALUES = 3
MOST_NUMBERS = 2
MOST_OPERATORS = 2
MOST_COLUMNS_FOR_A_YEAR = 3
MOST_COLUMNS_FOR_A_NUMBER = 2
MOST_PAIRS_OF_CONDITIONS = 4
YEAR_DIGITS = 4
_NUMBER = re.compile(r"\b\d+(?:,\d{3})*(?:\.\d+)?\b")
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
# What each cue puts in a template's slot
_AGGREGATES = {"sum": "SUM", "avg": "AVG", "high": "MAX", "low": "MIN"}
_DIRECTIONS = {"high": "DESC", "low": ""}
_ROW_OFFSETS = {"next": "+", "previous": "-"}


@dataclass(frozen=True)
class _Condition:
    """A test of a column against a value that the question mentions, each part written as SQL."""

    column: str
    operator: str
    value: str

    def __str__(self) -> str:
        return f"{self.column} {self.operator} {self.value}"


class CandidateQueries:
    """The queries on one table that a question may mean. Every list of columns holds their names as SQL."""

    def __init__(self, source: Tabular, table: Table, question: str, *, wants_number: bool) -> None:
        dialect = source.guard.dialect
        self._question = question
        self._wants_number = wants_number
        self._table = table.in_sql(dialect)
        self._has_row_order = source.kind == "table"
        self._cues = {cue for cue, pattern in _CUES.items() if self._says(pattern)}

        asked = stems(question)
        by_relevance = sorted(table.columns, key=lambda column: -len(asked & stems(column.name)))
        self._columns: list[str] = []
        self._named: list[str] = []
        self._numeric: list[str] = []
        self._dates: list[str] = []
        for column in by_relevance[:MOST_COLUMNS_TRIED]:
            name = in_sql(column.name, dialect)
            is_named = bool(asked & stems(column.name))
            self._columns.append(name)
            if is_named:
                self._named.append(name)
            if column.is_number:
                self._numeric.append(name)
            if column.type == "date" and (is_named or "time" in self._cues):
                self._dates.append(name)

        self._value_conditions = [
            _Condition(in_sql(mention.column, dialect), "=", text_literal(mention.value, dialect))
            for mention in mentioned_values(source, [table], question, most=MOST_VALUES)
        ]

    def readings(self) -> list[Iterator[str]]:
        """Return the queries for the measures that the question names; or, if it names none, for each in turn."""
        named_measures = [name for name in self._numeric if name in self._named]
        if named_measures or not self._numeric:
            return [self._queries(named_measures)]
        return [self._queries([guess]) for guess in self._numeric[:MOST_MEASURES_GUESSED]]

    def _queries(self, measures: list[str]) -> Iterator[str]:
        """Yield the candidates with these numeric columns as measures, the most specific first."""
        conditions = [*self._value_conditions, *self._number_conditions(measures)]
        yield from self._about_two_rows(conditions, measures)
        yield from self._about_related_rows()
        pairs = [
            [first, second]
            for first, second in combinations(conditions, 2)
            if first.value != second.value and first.column != second.column
        ]
        for pair in pairs[:MOST_PAIRS_OF_CONDITIONS]:
            yield from self._about_rows(pair, measures)
        for condition in conditions:
            yield from self._about_rows([condition], measures)
        if not self._value_conditions:
            yield from self._about_rows([], measures)

    def _about_two_rows(self, conditions: list[_Condition], measures: list[str]) -> Iterator[str]:
        """Yield queries that compare or add the rows of two values of one column."""
        equalities = [condition for condition in conditions if condition.operator == "="]
        for first, second in combinations(equalities, 2):
            if first.column != second.column or first.value == second.value:
                continue
            where = f"WHERE {first.column} IN ({first.value}, {second.value})"
            for amount in [*measures, *self._dates]:
                if amount == first.column:
                    continue
                if "difference" in self._cues:
                    yield self._query(catalogue.DIFFERENCE, where=where, amount=amount)
                if "sum" in self._cues:
                    yield self._query(catalogue.TOTAL, where=where, total="SUM", amount=amount)
                for direction in self._cued(_DIRECTIONS):
                    yield self._query(catalogue.TOP_ROW, where=where, name=first.column, amount=amount, top=direction)

    def _about_related_rows(self) -> Iterator[str]:
        """Yield queries for the rows that share a value with a mentioned row, or that stand next to it."""
        for row in self._value_conditions:
            if "same" in self._cues:
                for shared in self._named:
                    yield self._query(catalogue.SAME_AS, name=row.column, one=row.value, amount=shared)
            if self._has_row_order:
                for sign in self._cued(_ROW_OFFSETS):
                    for shown in [row.column, *self._named]:
                        yield self._query(catalogue.NEIGHBOUR, name=row.column, one=row.value, column=shown, sign=sign)

    def _about_rows(self, conditions: list[_Condition], measures: list[str]) -> Iterator[str]:
        """Yield queries that count, list, total or rank the rows that meet all the conditions."""
        where = ""
        if conditions:
            where = "WHERE " + " AND ".join(str(condition) for condition in conditions)
        fixed = {condition.column for condition in conditions if condition.operator == "="}
        columns = [name for name in self._columns if name not in fixed]
        asks_for_a_count = self._wants_number and "count" in self._cues

        if self._wants_number and "different" in self._cues:
            for name in self._named:
                yield self._query(catalogue.COUNT_DISTINCT, where=where, kind=name)
        if asks_for_a_count:
            yield self._query(catalogue.COUNT, where=where)
        if conditions:
            for name in columns:
                if name in self._named or not asks_for_a_count:
                    yield self._query(catalogue.LOOK_UP, where=where, name=name)
        if self._wants_number:
            for aggregate in self._cued(_AGGREGATES):
                for amount in measures:
                    if amount in columns:
                        yield self._query(catalogue.TOTAL, where=where, total=aggregate, amount=amount)
        if self._has_row_order:
            for cue, template in (("first", catalogue.FIRST_ROW), ("last", catalogue.LAST_ROW)):
                if cue in self._cues:
                    for name in columns:
                        yield self._query(template, where=where, name=name)
        for direction in self._cued(_DIRECTIONS):
            yield from self._rankings(where, columns, measures, direction)

    def _rankings(self, where: str, columns: list[str], measures: list[str], direction: str) -> list[str]:
        """Return queries for the top of each column: by one row's measure, by a group's total, or by its size.

        Among few names any of these may win by chance, so the question's wording sets their order.
        """
        by_row = []
        for amount in [*measures, *self._dates]:
            for name in columns:
                by_row.append(self._query(catalogue.TOP_ROW, where=where, name=name, amount=amount, top=direction))
        by_total = []
        for amount in measures:
            for kind in self._groupings(columns):
                by_total.append(self._query(catalogue.TOP_KIND, where=where, kind=kind, amount=amount, top=direction))
        by_count = []
        if direction == "DESC":
            for kind in columns:
                by_count.append(self._query(catalogue.COMMONEST_KIND, where=where, kind=kind, most=direction))

        if not set(measures) & set(self._named):
            return by_row + by_count + by_total
        asks_for_a_total = "total" in self._cues and not any("total" in name.lower() for name in self._named)
        if asks_for_a_total and by_total:
            return by_total
        return by_row + by_total + by_count

    def _groupings(self, columns: list[str]) -> list[str]:
        """Return the text columns to total by: those that the question names, or any if it asks for a total."""
        if self._wants_number:
            return []
        texts = [name for name in columns if name not in self._numeric]
        named = [name for name in texts if name in self._named]
        if not named and "total" in self._cues:
            return texts
        return named

    def _number_conditions(self, measures: list[str]) -> list[_Condition]:
        """Return tests of the measures against the numbers in the question."""
        operators = [operator for operator, pattern in _COMPARISONS.items() if self._says(pattern)]
        operators.append("=")
        conditions = []
        for written in _NUMBER.findall(self._question)[:MOST_NUMBERS]:
            number = written.replace(",", "")
            if len(number) == YEAR_DIGITS:  # a year needs no column's name beside it
                columns = self._numeric[:MOST_COLUMNS_FOR_A_YEAR]
            else:
                columns = measures[:MOST_COLUMNS_FOR_A_NUMBER]
            for column in columns:
                conditions += [_Condition(column, operator, number) for operator in operators[:MOST_OPERATORS]]
        return conditions

    def _query(self, template: Template, **parts: str) -> str:
        return template.in_capitals.query(table=self._table, **parts)

    def _cued(self, parts_by_cue: dict[str, str]) -> list[str]:
        """Return the parts whose cues the question has."""
        return [part for cue, part in parts_by_cue.items() if cue in self._cues]

    def _says(self, pattern: str) -> bool:
        return bool(re.search(rf"\b({pattern})\b", self._question, re.IGNORECASE))
