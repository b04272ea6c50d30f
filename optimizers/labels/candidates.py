"""Candidate queries for the common forms of English question, among which `labels` looks for a training answer.

Many queries give a short answer by chance, so each form is tried only when the question is worded for it, and each
candidate has a score: how much of the question it accounts for, less the liberties that it takes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from sourcewise.optimizers.labels.columns import GUESSED, SLIGHT, UNUSUAL, Field, Part, fields_of, guessed_measures
from sourcewise.optimizers.labels.orders import ASCENDING, DESCENDING, ROW_ORDER, Order, Orders
from sourcewise.optimizers.labels.selections import Selection, Selections
from sourcewise.optimizers.labels.targets import Target
from sourcewise.optimizers.labels.wording import Number, Wording, Words
from sourcewise.sources.documents.numerals import ORDINALS
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.templates import catalogue
from sourcewise.sources.sql.templates.template import Template

_RANKINGS = (catalogue.TOP_ROW, catalogue.NTH_ROW, catalogue.TOP_KIND, catalogue.COMMONEST_KIND)


@dataclass(frozen=True)
class Candidate:
    """A template, what fills it, and how well that accounts for the question."""

    template: Template
    parts: dict[str, Part]
    words: Words
    score: float

    @property
    def sql(self) -> str:
        return self.template.in_capitals.query(**{slot: part.sql for slot, part in self.parts.items()})

    @property
    def is_ranking(self) -> bool:
        """Whether it keeps the top of an order in which there can be ties."""
        return self.template in _RANKINGS and self.parts.get("amount") != ROW_ORDER

    @property
    def guessed_measure(self) -> str:
        """The column that it measures by, if the question does not name it."""
        amount = self.parts.get("amount")
        return amount.sql if amount and amount.doubt >= GUESSED else ""


class CandidateQueries:
    """The queries on one table that a question may mean, and that could give an answer like the target."""

    def __init__(self, source: Tabular, table: Table, question: str, target: Target) -> None:
        self._wording = Wording(question)
        self._cue = self._wording.cue
        self._target = target
        self._table = Part(table.in_sql(source.guard.dialect))
        self._has_row_order = source.kind == "table"
        self._fields = fields_of(source, table, self._wording)
        self._selections = Selections(source, table, self._wording, self._fields, question)
        self._shown = [field for field in self._fields if target.may_be_in(field)]
        self._measures = [field.amount for field in self._fields if field.amount and field.is_named]
        self._guesses = [field.name for field in guessed_measures(self._fields)]
        self._labels = [field.amount for field in self._fields if field.holds_years or field.is_rank]
        self._quantities = [measure for measure in self._measures if measure not in self._labels]
        self._orders = self._cued_orders(is_choice=False)
        self._orders_in_a_choice = self._cued_orders(is_choice=True)

    def ranked(self) -> list[Candidate]:
        """Return the candidates, the best first."""
        candidates: list[Candidate] = []
        if self._cue("no_form"):
            return candidates
        for rows in self._selections:
            if self._target.is_one_of(self._wording.alternatives):
                candidates += self._which_way(rows)
                continue
            if self._target.is_yes_or_no and self._wording.asks_yes_or_no:
                candidates += self._whether(rows)
                continue
            if self._target.is_number:
                candidates += self._counts(rows)
            if self._target.is_number and rows.size:
                candidates += [*self._totals(rows), *self._differences(rows)]
            if rows.size:
                for field in self._shown:
                    candidates += self._cells(rows, field)
        needed = self._needed_words()
        complete = [candidate for candidate in candidates if needed <= candidate.words]
        return sorted(complete, key=lambda candidate: -candidate.score)

    def _needed_words(self) -> Words:
        """Return the words that no query may leave out. An answer that is easy to hit by luck needs more of them."""
        needed = self._wording.words & {"same", "average"}
        if self._target.is_common:
            compared = [number.words for number in self._wording.numbers if number.operator != "="]
            needed = needed.union(*compared, self._wording.words & {"difference"})
        if self._target.is_yes_or_no:
            needed |= self._cue("high", "low", "more", "less", "first", "last")
        return needed

    def _which_way(self, rows: Selection) -> Iterator[Candidate]:
        """Yield queries that answer with a word of the question: whether one row is above another, or a number."""
        greater, lesser = self._wording.alternatives
        said = self._cue("more", "less", "after", "before", "either")
        outcomes = {"greater": Part(f"'{greater}'"), "lesser": Part(f"'{lesser}'")}
        amounts = self._measures
        if greater in self._cue("after") and self._has_row_order:
            amounts = [*amounts, ROW_ORDER]
        for amount in amounts:
            bounds = []
            if rows.is_pair:
                first, second = rows.conditions
                bounds.append((first, Part(f"(SELECT {amount.sql} FROM {self._table.sql} WHERE {second.sql})")))
            elif len(rows.conditions) == rows.size == 1:
                bounds += [(rows.conditions[0], Part(str(number), number.words)) for number in self._unused(rows)]
            for test, bound in bounds:
                parts = {"amount": amount, "bound": bound, "test": Part(test.sql), **outcomes}
                yield self._query(catalogue.WHICH_WAY, rows, said, 0, **parts)

    def _whether(self, rows: Selection) -> Iterator[Candidate]:
        """Yield queries for whether any row meets the conditions, or as many as the question says."""
        if rows.conditions and not rows.is_choice:
            yield self._query(catalogue.WHETHER_COUNT, rows, threshold=Part("> 0"))
        for threshold in self._thresholds(rows):
            yield self._query(catalogue.WHETHER_COUNT, rows, self._wording.counted, threshold=threshold)

    def _counts(self, rows: Selection) -> Iterator[Candidate]:
        if not self._cue("count"):
            return
        counted = self._wording.counted
        said = self._cue("count") | counted
        if not any(quantity.words & counted for quantity in self._quantities):
            yield self._query(catalogue.COUNT, rows, said, SLIGHT)
        elif rows.size > 1 or any(test.words & counted or not test.picks_rows for test in rows.conditions):
            yield self._query(catalogue.COUNT, rows, said, UNUSUAL)
        for field in self._fields:
            if field.name.words & counted and field.repeats and not rows.fixes(field):
                distinct = said | self._cue("different")
                yield self._query(catalogue.COUNT_DISTINCT, rows, distinct, UNUSUAL + SLIGHT, kind=field.name)

    def _totals(self, rows: Selection) -> Iterator[Candidate]:
        """Yield the sums, averages and extremes of the measures that the question names, or else of any."""
        counted = self._wording.counted
        asked = self._cue("count") | counted
        summing = self._cue("sum", "count")
        for amount in self._measures or self._guesses:
            totals = [Part("AVG", self._cue("average"))]
            if amount not in self._labels and (amount.words & counted or not counted):
                totals.append(Part("SUM", summing))
            for total in totals:
                if total.words and rows.size > 1:
                    yield self._query(catalogue.TOTAL, rows, asked, 2 * SLIGHT, total=total, amount=amount)
        for amount, top in self._orders:
            if amount in self._measures and rows.size > 1:
                extreme = top._replace(sql="MAX" if top.sql == DESCENDING else "MIN")
                yield self._query(catalogue.TOTAL, rows, asked, total=extreme, amount=amount)
        if summing:
            for first, second in self._pairs_of_measures():
                said = summing | self._cue("either")
                yield self._query(catalogue.SUM_OF_COLUMNS, rows, said, UNUSUAL, amount=first, other_amount=second)

    def _differences(self, rows: Selection) -> Iterator[Candidate]:
        """Yield the differences between two rows, two counts, two columns, or a column's extremes."""
        if not self._cue("difference", "span"):
            return
        said = self._cue("difference", "span", "count")
        if rows.is_pair:
            said |= self._cue("more", "less", "after", "before")
            first, second = (Part(test.sql) for test in rows.conditions)
            counted = said | self._wording.counted
            yield self._query(catalogue.DIFFERENCE_OF_COUNTS, rows, counted, UNUSUAL, test=first, other_test=second)
        extremes = self._cue("high", "low", "first", "last", "best", "worst")
        for field in self._fields:
            if field.amount and rows.is_pair:
                yield self._query(catalogue.DIFFERENCE, rows, said, amount=field.amount)
            elif field.amount and rows.size > 1 and (field.holds_years or (field.is_named and extremes)):
                yield self._query(catalogue.DIFFERENCE, rows, said | extremes, UNUSUAL, amount=field.amount)
        if not rows.is_choice:
            template = catalogue.DIFFERENCE_OF_COLUMNS if rows.size == 1 else catalogue.DIFFERENCE_OF_TOTALS
            for first, second in self._pairs_of_measures():
                yield self._query(template, rows, said, amount=first, other_amount=second)

    def _cells(self, rows: Selection, field: Field) -> Iterator[Candidate]:
        """Yield the queries whose answer is among a column's cells."""
        yield from self._neighbours(rows, field)
        if rows.fixes(field):
            return
        if rows.conditions:
            yield self._query(catalogue.LOOK_UP, rows, self._cue("only"), name=self._as_answer(field))
        yield from self._top_rows(rows, field)
        if rows.size > 1 and field.repeats:
            yield from self._groups(rows, field)

    def _neighbours(self, rows: Selection, field: Field) -> Iterator[Candidate]:
        """Yield queries for a column's cell in the row just after or before."""
        if not self._has_row_order or rows.is_choice or not rows.conditions:
            return
        if self._cue("how_many") or not all(test.picks_rows for test in rows.conditions):
            return
        name = self._as_answer(field)
        if rows.fixes(field):  # the row next to a name is most often asked for by its name
            name = name._replace(doubt=0)
        for cue, sign, opposite in (("after", "+", "-"), ("before", "-", "+")):
            if self._cue(cue):
                yield self._query(catalogue.BESIDE, rows, column=name, sign=Part(sign, self._cue(cue)))
                # Some tables run from the latest to the earliest.
                yield self._query(catalogue.BESIDE, rows, column=name, sign=Part(opposite, self._cue(cue), GUESSED))

    def _top_rows(self, rows: Selection, field: Field) -> Iterator[Candidate]:
        """Yield queries for a column's cell in the first row of some order, or in a later one."""
        name = self._as_answer(field)
        orders = self._orders_in_a_choice if rows.is_choice else self._orders
        if rows.size == 1:
            orders = [order for order in orders if order.amount == ROW_ORDER]
        said = self._cue("count") - self._cue("sum")
        places = [word for word in sorted(self._wording.words - rows.where.words) if ORDINALS.get(word, 0) > 1]
        for amount, top in orders:
            yield self._query(catalogue.TOP_ROW, rows, said, SLIGHT, name=name, amount=amount, top=top)
        for place in places:
            skipped = Part(str(ORDINALS[place] - 1), frozenset([place]), UNUSUAL)
            in_file = [Order(ROW_ORDER, Part(ASCENDING))] if self._has_row_order else []
            for amount, top in orders or in_file:
                yield self._query(catalogue.NTH_ROW, rows, name=name, amount=amount, top=top, skipped=skipped)

    def _groups(self, rows: Selection, field: Field) -> Iterator[Candidate]:
        """Yield queries for a column's values by how many rows have them, or by those rows' total."""
        kind = self._as_answer(field)
        sides = {DESCENDING: self._cue("high", "best"), ASCENDING: self._cue("low")}
        if rows.is_choice:
            sides = {DESCENDING: self._cue("high", "more"), ASCENDING: self._cue("low", "less")}
        for direction, said in sides.items():
            if not said:
                continue
            top = Part(direction, said | self._cue("count"))
            yield self._query(catalogue.COMMONEST_KIND, rows, self._wording.counted, UNUSUAL, kind=kind, most=top)
            for amount in self._quantities:
                if not field.column.is_number:
                    parts = {"kind": kind, "amount": amount, "top": top}
                    yield self._query(catalogue.TOP_KIND, rows, self._cue("sum"), 3 * SLIGHT, **parts)
        if not rows.conditions:
            for threshold in self._thresholds(rows):
                yield self._query(catalogue.COMMON_KINDS, rows, doubt=UNUSUAL, kind=kind, threshold=threshold)

    def _cued_orders(self, *, is_choice: bool) -> list[Order]:
        """Return the orders to try. A measure is guessed only if the question names none to rank by."""
        finder = Orders(self._wording, is_choice=is_choice)
        shown = [field.amount for field in self._shown]
        names_one = any(quantity.doubt < UNUSUAL and quantity not in shown for quantity in self._quantities)
        orders = list(finder.by_place()) if self._has_row_order else []
        return [*orders, *finder.by_value(self._fields, may_guess=not names_one)]

    def _thresholds(self, rows: Selection) -> list[Part]:
        """Return the comparisons with each number that the rows' conditions do not use."""
        return [Part(f"{number.operator} {number}", number.words | self._cue("only")) for number in self._unused(rows)]

    def _unused(self, rows: Selection) -> list[Number]:
        return [number for number in self._wording.numbers if not number.words & rows.where.words]

    def _pairs_of_measures(self) -> Iterator[tuple[Part, Part]]:
        for first, second in combinations(self._quantities, 2):
            if first.words - second.words and second.words - first.words:
                yield first, second

    def _as_answer(self, field: Field) -> Part:
        """Return a column as what is asked for. Its cell may be a count, but only if the question names it."""
        if not (self._target.is_number and self._cue("count")):
            return field.name
        if not field.is_named and self._cue("how_many"):
            return field.name._replace(doubt=2 * GUESSED)
        return field.name._replace(words=field.name.words | self._cue("count") | self._wording.counted)

    def _query(
        self, template: Template, rows: Selection, said: Words = frozenset(), doubt: float = 0, **parts: Part
    ) -> Candidate:
        parts = {**parts, "table": self._table, "where": rows.where}
        said = said.union(*(part.words for part in parts.values()))
        doubt += sum(part.doubt for part in parts.values())
        return Candidate(template, parts, said, round(self._selections.weight(said) - doubt, 3))
