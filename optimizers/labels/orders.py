"""The orders in which a question may rank a table's rows."""

from collections.abc import Iterator
from typing import NamedTuple

from sourcewise.optimizers.labels.columns import SLIGHT, UNUSUAL, Field, Part, guessed_measures
from sourcewise.optimizers.labels.wording import Wording, Words

DESCENDING = "DESC"
ASCENDING = ""
ROW_ORDER = Part("rowid", doubt=SLIGHT)


class Order(NamedTuple):
    """A measure, and the direction that puts the wanted row first."""

    amount: Part
    direction: Part


class Orders:
    """Finds the orders that a question's superlatives ask for, or its comparatives if it offers a choice."""

    def __init__(self, wording: Wording, *, is_choice: bool) -> None:
        self._cue = wording.cue
        if is_choice:
            self._high = wording.cue("high", "more")
            self._low = wording.cue("low", "less")
            self._before = wording.cue("before")
            self._after = wording.cue("after")
        else:
            self._high = wording.cue("high")
            self._low = wording.cue("low")
            self._before = frozenset()
            self._after = frozenset()

    def by_place(self) -> Iterator[Order]:
        """Yield the orders by a row's place in its file."""
        yield from _directions(ROW_ORDER, self._before | self._cue("first"), self._after | self._cue("last"))

    def by_value(self, fields: list[Field], *, may_guess: bool) -> Iterator[Order]:
        """Yield the orders by a time, a rank, or a measure that the question names or that is guessed."""
        guesses = guessed_measures(fields) if may_guess else []
        for field in fields:
            if field.is_date or field.holds_years:
                yield from self._by_time(field.amount or field.name)
            elif field.amount and field.is_rank:
                yield from self._by_rank(field.amount)
            elif field.amount and (field.is_named or field in guesses):
                yield from self._by_measure(field.amount)

    def _by_time(self, time: Part) -> Iterator[Order]:
        time = time._replace(doubt=min(time.doubt, UNUSUAL) + 2 * SLIGHT)
        yield from _directions(time, self._before | self._cue("early", "old"), self._after | self._cue("late", "young"))

    def _by_rank(self, rank: Part) -> Iterator[Order]:
        """Yield the orders by a column in which the "highest" is most often the lowest number."""
        yield from _directions(rank, self._cue("best"), self._cue("worst"))
        if rank.words:
            yield from _directions(rank, self._high - self._cue("quantity"), self._low - self._cue("quantity"))
            yield from _directions(_less_likely(rank), self._low, self._high)

    def _by_measure(self, amount: Part) -> Iterator[Order]:
        yield from _directions(amount, self._low | self._cue("worst", "young"), self._high | self._cue("best", "old"))
        if amount.words:  # the best time is the lowest
            yield from _directions(_less_likely(amount), self._cue("best"), self._cue("worst"))


def _less_likely(amount: Part) -> Part:
    return amount._replace(doubt=amount.doubt + SLIGHT)


def _directions(amount: Part, ascending: Words, descending: Words) -> Iterator[Order]:
    """Yield the measure with each direction for which the question has words."""
    if ascending:
        yield Order(amount, Part(ASCENDING, ascending))
    if descending:
        yield Order(amount, Part(DESCENDING, descending))
