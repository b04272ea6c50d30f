"""The conditions on a table's rows that a question may mean."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

from sourcewise.core.text import STOPWORDS, words
from sourcewise.optimizers.labels.columns import GUESSED, SLIGHT, UNUSUAL, YEARS, Field, Part
from sourcewise.optimizers.labels.wording import Number, Wording, Words
from sourcewise.sources.sql.profiles import hidden_columns
from sourcewise.sources.sql.schema import Table, text_literal
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.values import mentioned_values
from sourcewise.sources.tables.dates import MONTH_NUMBERS

MOST_NUMBERS = 4
MOST_WORDS_IN_A_PHRASE = 6
SHORTEST_PHRASE = 3
SHORTEST_ROOT = 5

_TOKEN = re.compile(r"\w+(?:[-–/.:']\w\w+|[-–/.:]\w)*")
_DAY = re.compile(
    rf"\b(?:(?P<early_day>\d\d?)\w{{0,2}} (?:of )?)?(?P<month>{'|'.join(MONTH_NUMBERS)})\b"
    r"(?: (?P<day>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? (?:of )?(?P<year>\d{4}))?"
)
_RANGE = re.compile(
    r"\b(?:(?:between|from) (?:the years )?|(?=\d{4} ?(?:to|through|-) ?\d{4}))(\d+) ?(?:and|to|through|-) ?(\d+)\b"
)
_DECADE = re.compile(r"\b(\d{3})0'?s\b")
# By the letter with which a column of results starts: how a question asks for the outcome, and how a cell says it.
_OUTCOMES = {
    "W": (re.compile(r"\b(wins?|won|winning|victor\w+|beat)\b"), re.compile(r"(W|Won|Win|Winner)\b")),
    "L": (re.compile(r"\b(loss|losses|lost|lose|losing)\b"), re.compile(r"(L|Lost|Loss)\b")),
    "D": (re.compile(r"\b(draws?|drawn|drew|tie[sd]?)\b"), re.compile(r"(D|Draw|Drawn|Drew)\b")),
    "T": (re.compile(r"\b(draws?|tie[sd]?)\b"), re.compile(r"(T|Tie|Tied)( |$)")),
}
_OPPOSITES = {"=": "!=", "LIKE": "NOT LIKE"}
_MIRRORED = {">": "<", "<": ">", ">=": "<=", "<=": ">="}


@dataclass(frozen=True)
class Condition:
    """A test of a row, each part written as SQL, and the question's words that it accounts for."""

    subject: str
    operator: str
    value: str
    said: Words
    """The words that give its value, which no other condition may use."""
    words: Words
    doubt: float

    @property
    def sql(self) -> str:
        return f"{self.subject} {self.operator} {self.value}"

    @property
    def picks_rows(self) -> bool:
        """Whether it names rows, with which others can be compared."""
        return self.operator in _OPPOSITES and bool(self.said)


def _test(subject: Part, operator: str, value: str, said: Words, doubt: float = 0) -> Condition:
    return Condition(subject.sql, operator, value, said, said | subject.words, SLIGHT + subject.doubt + doubt)


def _known(name: Part) -> Part:
    """Return a column that its value points to, so that the question need not name it."""
    return name._replace(doubt=name.doubt * SLIGHT)


def _day_as_text(field: Field, month: str, day: str, said: Words) -> Iterator[Condition]:
    for spelled in (f"{month} {day}", f"{day} {month}"):
        if spelled in field.texts:
            yield _test(_known(field.name), "=", text_literal(spelled), said, SLIGHT)
        elif any(re.search(rf"\b{spelled}\b", text) for text in field.texts):
            yield _test(_known(field.name), "LIKE", text_literal(f"%{spelled.lower()}%"), said, UNUSUAL + SLIGHT)


def _roots(phrase: str) -> list[str]:
    """Return a phrase without the ending of a plural, or of a people's name: "russians" may mean Russia."""
    roots = []
    if phrase.endswith("s") and len(phrase) > SHORTEST_PHRASE:
        phrase = phrase[:-1]
        roots.append(phrase)
    for ending in ("n", "ian", "ese"):
        if phrase.endswith(("an", "ese")) and len(phrase) - len(ending) >= SHORTEST_ROOT:
            roots.append(phrase.removesuffix(ending))
    return roots


class Conditions:
    """Finds the conditions on one table. They hold only the question's own words, and the values that it mentions."""

    def __init__(self, source: Tabular, table: Table, wording: Wording, fields: list[Field], question: str) -> None:
        self._wording = wording
        self._fields = fields
        self._hidden = hidden_columns(source, table)
        self._dialect = source.guard.dialect
        self._table = table.in_sql(self._dialect)
        self._has_row_order = source.kind == "table"
        self._mentions = mentioned_values(source, [table], question)
        self._measures = [field.amount for field in fields if field.amount and field.is_named]

    def stated(self) -> list[Condition]:
        """Return the tests against a value that the question gives."""
        conditions = [*self._stored_values(), *self._phrases(), *self._outcomes(), *self._dates(), *self._ranges()]
        for number in self._wording.numbers[:MOST_NUMBERS]:
            conditions += self._against_number(number)
        return conditions

    def derived(self, anchors: list[Condition]) -> list[Condition]:
        """Return the tests that exclude the anchors' rows, and those that need no value."""
        conditions = [*self._empty_or_not(), *self._between_columns()]
        for anchor in anchors:
            excluding = self._wording.cue("other") - anchor.said
            if excluding:
                subject = Part(anchor.subject, anchor.words, anchor.doubt - SLIGHT)
                conditions.append(_test(subject, _OPPOSITES[anchor.operator], anchor.value, anchor.said | excluding))
        return conditions

    def _stored_values(self) -> Iterator[Condition]:
        for mention in self._mentions:
            for field in self._fields:
                if field.column.name == mention.column:
                    literal = text_literal(mention.value, self._dialect)
                    yield _test(_known(field.name), "=", literal, self._wording.quoting(mention.value))

    def _phrases(self) -> Iterator[Condition]:
        """Yield a partial match for each longest run of the question's words that a column's cells hold."""
        names = frozenset().union(*(self._wording.naming(field.column.name) for field in self._fields))
        taken = names | self._wording.cue("high", "low", "more", "less", "sum", "same")
        phrases = [(phrase, said) for phrase, said in self._runs_of_words() if not said <= taken]
        for field in self._fields:
            if field.column.type != "text" or field.column.name in self._hidden:
                continue
            cells = "\n".join(field.texts).lower()
            used: set[str] = set()
            for phrase, said in phrases:
                if phrase not in cells or said <= used:
                    continue
                ending = "" if len(phrase) >= SHORTEST_ROOT else r"s?\b"
                if re.search(rf"\b{re.escape(phrase)}{ending}", cells):
                    used |= said
                    pattern = text_literal(f"%{phrase}%", self._dialect)
                    is_chance = field.is_prose and len(said) == 1
                    yield _test(_known(field.name), "LIKE", pattern, said, UNUSUAL + GUESSED if is_chance else UNUSUAL)

    def _runs_of_words(self) -> list[tuple[str, Words]]:
        """Return the passages that may be part of a value, the longest first, with and without their endings."""
        text = self._wording.text
        tokens = list(_TOKEN.finditer(text))
        idle = STOPWORDS | self._wording.cue("count")
        runs = []
        for length in range(MOST_WORDS_IN_A_PHRASE, 0, -1):
            for first, last in zip(tokens, tokens[length - 1 :], strict=False):
                phrase = text[first.start() : last.end()]
                if first[0] in idle or last[0] in idle or len(phrase) < SHORTEST_PHRASE:
                    continue
                said = self._wording.quoting(phrase)
                runs.append((phrase, said))
                runs += [(root, said) for root in _roots(phrase)]
        return runs

    def _outcomes(self) -> Iterator[Condition]:
        for letter, (asked, stored) in _OUTCOMES.items():
            said = self._wording.saying(asked)
            for field in self._fields:
                if said and any(map(stored.match, field.texts)):
                    yield _test(_known(field.name), "LIKE", f"'{letter}%'", said, 2 * SLIGHT)

    def _dates(self) -> Iterator[Condition]:
        """Yield tests against the days and months that the question names."""
        for found in _DAY.finditer(self._wording.text):
            said = frozenset(words(found[0]))
            day = found["day"] or found["early_day"]
            parts = {"%Y": found["year"], "%m": str(MONTH_NUMBERS[found["month"]]), "%d": day}
            given = {code: part.zfill(2) for code, part in parts.items() if part}
            literal = text_literal("-".join(given.values()))
            for field in self._fields:
                if field.is_date:
                    subject = _known(field.name)
                    if len(given) < len(parts):
                        subject = self._date_part(field, "-".join(given))
                    yield _test(subject, "=", literal, said)
                    for cue, operator in (("after", ">"), ("before", "<")):
                        if self._wording.cue(cue):
                            yield _test(subject, operator, literal, said | self._wording.cue(cue), UNUSUAL)
                elif day:
                    yield from _day_as_text(field, found["month"].title(), day, said)

    def _date_part(self, field: Field, codes: str) -> Part:
        return _known(field.name)._replace(sql=f"strftime('{codes}', {field.name.sql})")

    def _ranges(self) -> Iterator[Condition]:
        text = self._wording.text
        ranges = [(found[0], found[1], found[2]) for found in _RANGE.finditer(text)]
        ranges += [(found[0], f"{found[1]}0", f"{found[1]}9") for found in _DECADE.finditer(text)]
        for passage, low, high in ranges:
            said = frozenset(words(passage))
            for field in self._fields:
                if field.is_date and int(low) in YEARS:
                    yield _test(self._date_part(field, "%Y"), "BETWEEN", f"'{low}' AND '{high}'", said)
                elif field.amount and (field.is_named or field.holds_years):
                    yield _test(_known(field.amount), "BETWEEN", f"{low} AND {high}", said)

    def _against_number(self, number: Number) -> Iterator[Condition]:
        is_year = number.value in YEARS
        may_be_idle = number.is_spelled and number.operator == "="  # as in "which one", or "the first time"
        doubt = UNUSUAL if may_be_idle else 0
        has_its_column = any(measure.words & number.neighbours for measure in self._measures)
        is_top = "top" in number.words
        if is_top and self._has_row_order:
            yield _test(Part("rowid"), "<=", str(number), number.words, UNUSUAL)
        for field in self._fields:
            if field.is_date and is_year:
                yield _test(self._date_part(field, "%Y"), number.operator, f"'{number}'", number.words)
            if not field.amount or (field.holds_years and not is_year):
                continue
            if may_be_idle and not (field.column.is_number or field.is_rank):
                continue
            if field.holds_years or field.name.words & number.neighbours or (field.is_rank and is_top):
                subject = _known(field.amount)
            elif has_its_column and not field.is_named:
                continue
            elif field.is_named or field.is_rank:
                subject = field.amount._replace(doubt=UNUSUAL)
            elif number.operator == "=" and not number.is_spelled and field.column.is_number:
                subject = field.amount
            else:
                continue
            yield _test(subject, number.operator, str(number), number.words, doubt)
            if field.is_rank and number.operator in _MIRRORED and not is_top:
                yield _test(subject, _MIRRORED[number.operator], str(number), number.words, SLIGHT)

    def _empty_or_not(self) -> Iterator[Condition]:
        """Yield tests for a missing value or a zero. Only a denial asks for one, so their opposites explain no word."""
        denial = self._wording.cue("none")
        for field in self._fields:
            if not field.is_named:
                continue
            for nothing, value, absent, present in ((None, "NULL", "IS", "IS NOT"), (0, "0", "=", ">")):
                if nothing not in field.cells:
                    continue
                if denial:
                    yield _test(field.name, absent, value, denial)
                else:
                    yield _test(field.name._replace(words=frozenset()), present, value, frozenset(), UNUSUAL)

    def _between_columns(self) -> Iterator[Condition]:
        for pair in combinations(self._measures, 2):
            first, second = sorted(pair, key=lambda measure: min(map(self._wording.text.find, measure.words)))
            if first.words <= second.words or second.words <= first.words:
                continue
            for cue, operator in (("more", ">"), ("less", "<"), ("same", "=")):
                if self._wording.cue(cue):
                    test = _test(first, operator, second.sql, frozenset(), UNUSUAL + second.doubt)
                    yield replace(test, words=test.words | second.words | self._wording.cue(cue))

    def relative_to(self, anchor: Condition) -> Iterator[Condition]:
        """Yield the comparisons with the anchor's row: by a column's value, or by its place in the table."""

        def compared(subject: Part, operator: str, cue: str, doubt: float = 0) -> Iterator[Condition]:
            if self._wording.cue(cue) and anchor.subject not in subject.sql and anchor.said - self._wording.cue_words:
                value = f"(SELECT {subject.sql} FROM {self._table} WHERE {anchor.sql})"
                test = _test(subject, operator, value, anchor.said, anchor.doubt + doubt)
                test = replace(test, words=test.words | anchor.words | self._wording.cue(cue))
                if operator == "=":
                    others = f"{value} AND {anchor.subject} {_OPPOSITES[anchor.operator]} {anchor.value}"
                    test = replace(test, value=others, words=test.words | self._wording.cue("other"))
                yield test

        if self._has_row_order:
            yield from compared(Part("rowid"), ">", "after", 2 * SLIGHT)
            yield from compared(Part("rowid"), "<", "before", 2 * SLIGHT)
        for field in self._fields:
            if field.is_named or field.repeats:
                yield from compared(field.name, "=", "same")
            amount = field.name if field.is_date else field.amount
            if amount and (field.is_named or field.is_date or field.holds_years):
                yield from compared(amount, ">", "more")
                yield from compared(amount, "<", "less")
                if field.is_rank:
                    yield from compared(amount, "<", "more", SLIGHT)
                    yield from compared(amount, ">", "less", SLIGHT)
