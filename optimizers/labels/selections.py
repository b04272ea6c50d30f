"""The sets of rows that a question may be about, and how much each of its words counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations

from sourcewise.core.text import STOPWORDS
from sourcewise.optimizers.labels.columns import SLIGHT, Field, Part
from sourcewise.optimizers.labels.conditions import Condition, Conditions
from sourcewise.optimizers.labels.wording import Wording, Words
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular

MOST_CONDITIONS = 24
MOST_ANCHORS = 6
MOST_COMBINATIONS = 24
MOST_ROWS_COMPARED_WITH = 3

# What it costs a query to leave out a word such as "many", a column's name, part of a cell, an operation, or a value.
UNTELLING_WEIGHT = 0.3
NAME_WEIGHT = 1.0
PHRASE_WEIGHT = 1.5
CUE_WEIGHT = 2.0
VALUE_WEIGHT = 3.0

_SHARED_WORDS = STOPWORDS - {"no", "not", "other"}


@dataclass(frozen=True)
class Selection:
    """A WHERE clause or none, the conditions in it, and how many rows it keeps."""

    where: Part
    conditions: tuple[Condition, ...]
    size: int
    is_choice: bool = False
    """Whether it keeps the rows that meet any of its conditions."""

    @property
    def is_pair(self) -> bool:
        """Whether it is a choice of two."""
        return self.is_choice and len(self.conditions) == 2

    def fixes(self, field: Field) -> bool:
        """Tell whether the rows were picked by their value in this column, which then tells nothing."""
        tests = [test for test in self.conditions if test.picks_rows and test.subject == field.name.sql]
        return bool(tests) and not self.is_choice


class Selections:
    """Finds the likeliest sets of rows of one table."""

    def __init__(self, source: Tabular, table: Table, wording: Wording, fields: list[Field], question: str) -> None:
        self._source = source
        self._table = table.in_sql(source.guard.dialect)
        self._wording = wording
        self._size = cache(self._count)
        finder = Conditions(source, table, wording, fields, question)
        stated = [test for test in finder.stated() if self._is_telling(test)]
        self._weights = _weights(wording, fields, stated)
        stated.sort(key=self._rank)
        self._anchors = [test for test in stated if test.picks_rows][:MOST_ANCHORS]
        conditions = [*stated, *finder.derived(self._anchors)]
        for anchor in self._anchors:
            if self._size(f"WHERE {anchor.sql}") <= MOST_ROWS_COMPARED_WITH:
                conditions += finder.relative_to(anchor)
        self._conditions = sorted(conditions, key=self._rank)[:MOST_CONDITIONS]

    def weight(self, words: Words) -> float:
        """Return how much of the question these words are."""
        return sum(self._weights.get(word, 0) for word in words)

    def __iter__(self) -> Iterator[Selection]:
        yield self._all_of(())
        for condition in self._conditions:
            yield self._all_of((condition,))
        groups = [*combinations(self._conditions, 2), *combinations(self._anchors, 3)]
        compatible = [group for group in groups if _go_together(group)]
        for group in sorted(compatible, key=lambda tests: self._rank(*tests))[:MOST_COMBINATIONS]:
            yield self._all_of(group)
        for group in [*combinations(self._anchors, 2), *combinations(self._anchors, 3)]:
            if _are_alternatives(group):
                yield self._any_of(group)

    def _is_telling(self, test: Condition) -> bool:
        """Tell whether a condition that names rows finds any, and a partial match does not find them all."""
        if not test.picks_rows:
            return True
        size = self._size(f"WHERE {test.sql}")
        return size > 0 and (test.operator == "=" or size < self._size(""))

    def _rank(self, *tests: Condition) -> float:
        return sum(test.doubt for test in tests) - self.weight(_words_of(tests))

    def _in_order(self, tests: tuple[Condition, ...]) -> tuple[Condition, ...]:
        """Return the conditions as the question orders them."""
        text = self._wording.text
        return tuple(sorted(tests, key=lambda test: min(map(text.find, test.said - STOPWORDS), default=len(text))))

    def _all_of(self, tests: tuple[Condition, ...]) -> Selection:
        tests = self._in_order(tests)
        where = "WHERE " + " AND ".join(test.sql for test in tests) if tests else ""
        return Selection(Part(where, _words_of(tests), sum(test.doubt for test in tests)), tests, self._size(where))

    def _any_of(self, tests: tuple[Condition, ...]) -> Selection:
        tests = self._in_order(tests)
        where = "WHERE " + " OR ".join(test.sql for test in tests)
        if tests[0].operator == "=":
            where = f"WHERE {tests[0].subject} IN ({', '.join(test.value for test in tests)})"
        said = _words_of(tests) | self._wording.cue("either")
        part = Part(where, said, SLIGHT + sum(test.doubt for test in tests))
        return Selection(part, tests, self._size(where), is_choice=True)

    def _count(self, where: str) -> int:
        try:
            return int(self._source.guard.fetch(f"SELECT COUNT(*) FROM {self._table} {where}").rows[0][0])
        except QueryError:
            return 0


def _words_of(tests: tuple[Condition, ...]) -> Words:
    return frozenset().union(*(test.words for test in tests))


def _go_together(tests: tuple[Condition, ...]) -> bool:
    """Tell whether each condition has words of its own, and no two pick rows by the same column."""
    for first, second in combinations(tests, 2):
        if (first.said & second.said) - _SHARED_WORDS or first.said == second.said:
            return False
        if first.subject == second.subject and (first.picks_rows or second.picks_rows):
            return False
    return True


def _are_alternatives(tests: tuple[Condition, ...]) -> bool:
    """Tell whether the conditions test one column in one way, each for words of its own."""
    for first, second in combinations(tests, 2):
        if first.subject != second.subject or first.operator != second.operator:
            return False
        if first.said <= second.said or second.said <= first.said:
            return False
    return True


def _weights(wording: Wording, fields: list[Field], stated: list[Condition]) -> dict[str, float]:
    """Return how much each word counts. The words of one value share its weight."""
    names = frozenset().union(*(field.name.words for field in fields)) - STOPWORDS
    weights = dict.fromkeys(names, NAME_WEIGHT)
    for test in stated:
        telling = test.said - STOPWORDS or test.said
        whole = PHRASE_WEIGHT if test.operator == "LIKE" else VALUE_WEIGHT
        for word in telling - names:
            weights[word] = max(weights.get(word, 0), whole / len(telling), NAME_WEIGHT)
    weights.update(dict.fromkeys(wording.cue_words, CUE_WEIGHT))
    weights.update(dict.fromkeys(wording.cue("count", "only"), UNTELLING_WEIGHT))
    return weights
