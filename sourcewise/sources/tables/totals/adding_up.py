"""Judging which rows of a sequence are totals, from their labels and from how unlikely their arithmetic is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import reduce

from sourcewise.sources.tables.totals.labels import Label
from sourcewise.sources.tables.totals.outlines import find_outline
from sourcewise.sources.tables.totals.sums import (
    LARGEST_ROUNDING_SHARE,
    NO_NUMBERS,
    Line,
    Span,
    added,
    compare,
    subtracted,
)

MOST_ROWS_JUDGED_ONE_BY_ONE = 2000
MOST_PARTS_TRIED = 200
MOST_PARTS_TRIED_IN_A_LONG_TABLE = 60
MOST_PARTS_OF_AN_ORDINARY_ROW = 60
MOST_ROWS_SEARCHED_FOR_ORDINARY_TOTALS = 500

ENOUGH_TO_SUSPECT = 1.0
ENOUGH_WITH_A_LABEL = 2.2
ENOUGH_TO_SUSPECT_AN_ORDINARY_ROW = 1.3
ENOUGH_TO_SUSPECT_AN_ORDINARY_ROW_OF_TWO_PARTS = 3.0
ENOUGH_WITHOUT_A_LABEL = 5.0
ENOUGH_FOR_AN_OUTLINE = 4.0
LEAST_SHARE_LISTED = 0.3
MOST_PERIODS_OF_A_STATEMENT = 3
WORTH_OF_A_SIGN = 0.5
"""What a third part adds to the evidence, and what a start in mid-section takes from it."""


class Verdict(IntEnum):
    """Whether a row is a total. A later member overrules an earlier one."""

    ROW = 0
    DOUBTFUL = 1
    TOTAL = 2


@dataclass(frozen=True)
class Finding:
    """The verdict on a row, and the ids of the rows between which its parts lie."""

    verdict: Verdict
    first: int
    last: int
    is_checked: bool = False
    """Whether arithmetic shows that the rows from `first` to `last` are its parts."""
    adds_up: bool = False
    """Exactly."""


@dataclass(frozen=True)
class _Match:
    evidence: float
    size: int
    """How many lines at the top of the stack are the parts."""
    addends: int
    columns: int
    is_exact: bool
    spans: list[Span] = field(repr=False)


def judge(lines: Sequence[Line], steps: Sequence[float]) -> dict[int, Finding]:
    """Return the findings on these lines, by row id. `steps` holds the last decimal place of each column."""
    # A row such as "of which Spain" is counted in another, so like a total it is kept out of sums.
    shares = [line.first for line in lines[1:] if line.label is Label.OF_WHICH and line.has_numbers]
    findings = {row: Finding(Verdict.TOTAL, row, row, is_checked=True) for row in shares}
    lines = [line for line in lines if line.first not in findings]
    left = list(lines)
    # Totals under their parts, then over them, and then those under parts that had totals over them.
    for direction in (1, -1, 1):
        found = _Pass(left[::direction], steps).run()
        findings |= {row: each for row, each in found.items() if each.verdict > _verdict(findings, row)}
        before = len(left)
        left = [line for line in left if _verdict(findings, line.first) < Verdict.TOTAL]
        if direction == -1 and len(left) == before:
            break
    _doubt_a_lone_ordinary_subtotal(lines, findings)
    if len(lines) <= MOST_ROWS_SEARCHED_FOR_ORDINARY_TOTALS:
        _add_outline(lines, steps, findings)
    # A row that an exact total of everything needs as a part is a row, whatever it is called.
    whole = [each for each in findings.values() if each.adds_up and each.verdict is Verdict.TOTAL]
    for at, line in enumerate(lines):
        is_a_part = any(each.first <= lines[0].first and line.last <= each.last for each in whole[-1:])
        if line.label in (Label.BARE, Label.UNMISTAKABLE) and line.first not in findings and not is_a_part:
            findings[line.first] = Finding(_verdict_without_arithmetic(lines, at), lines[0].first, lines[-1].last)
    _add_closing_statistics(lines, findings)
    if not findings:
        _add_total_among_its_parts(lines, steps, findings)
    return {row: finding for row, finding in findings.items() if finding.verdict is not Verdict.ROW}


def _doubt_a_lone_ordinary_subtotal(lines: Sequence[Line], findings: dict[int, Finding]) -> None:
    """Doubt an ordinary row that equals a few of its neighbours, in a table that has no other total."""
    totals = [line for line in lines if _verdict(findings, line.first) is Verdict.TOTAL]
    if len(totals) != 1 or totals[0].label is not Label.ORDINARY:
        return
    total = totals[0]
    finding = findings[total.first]
    others = [line for line in lines if line is not total and line.has_numbers]
    if any(line.first < finding.first or line.last > finding.last for line in others):
        findings[total.first] = replace(finding, verdict=Verdict.DOUBTFUL)


def _add_outline(lines: Sequence[Line], steps: Sequence[float], findings: dict[int, Finding]) -> None:
    """Small sums prove little one by one, but much if together they account for every row."""
    outline = find_outline(lines, steps)
    if outline is None or outline.evidence < ENOUGH_WITH_A_LABEL:
        return
    for row, finding in findings.items():
        is_inside = lines[0].first < row < lines[-1].first
        is_a_head = row in outline.heads and (row < finding.first) == (row < outline.heads[row][0])
        if finding.verdict is Verdict.TOTAL and is_inside and not is_a_head:
            return  # a proven total contradicts it
    # A ledger adds up too, where each payment settles the invoices before it.
    is_like_a_ledger = any(line.has_own_details or line.is_a_top_line for line in lines if line.first in outline.heads)
    verdict = Verdict.TOTAL if outline.evidence >= ENOUGH_FOR_AN_OUTLINE and not is_like_a_ledger else Verdict.DOUBTFUL
    for row, (first, last) in outline.heads.items():
        if verdict > _verdict(findings, row):
            findings[row] = Finding(verdict, first, last, is_checked=True)


def _add_total_among_its_parts(lines: Sequence[Line], steps: Sequence[float], findings: dict[int, Finding]) -> None:
    """Sorting by name puts the sum of all other rows anywhere."""
    largest = max(lines, key=lambda line: sum(span.sum for span in line.spans))
    if largest.first != largest.last or largest.label is Label.MEAN:
        return
    others = reduce(added, (line.spans for line in lines if line is not largest), [NO_NUMBERS] * len(steps))
    found = compare(replace(largest, label=Label.ORDINARY), others, steps)
    if found and found.addends > 2 and found.evidence >= ENOUGH_TO_SUSPECT_AN_ORDINARY_ROW_OF_TWO_PARTS:
        is_proven = found.columns > 1 and found.evidence >= ENOUGH_WITHOUT_A_LABEL and not largest.is_a_top_line
        verdict = Verdict.TOTAL if is_proven else Verdict.DOUBTFUL
        findings[largest.first] = Finding(verdict, lines[0].first, lines[-1].last, is_checked=True)


def _verdict(findings: dict[int, Finding], row: int) -> Verdict:
    return findings[row].verdict if row in findings else Verdict.ROW


def _verdict_without_arithmetic(lines: Sequence[Line], at: int) -> Verdict:
    line = lines[at]
    if line.label is Label.UNMISTAKABLE or not (line.has_numbers or line.has_own_details):
        return Verdict.TOTAL
    if not line.has_own_details:
        return Verdict.DOUBTFUL
    is_largest = all(
        span.highest <= own.highest
        for other in lines
        for span, own in zip(other.spans, line.spans, strict=True)
        if own.size
    )
    return Verdict.DOUBTFUL if at in (0, len(lines) - 1) and is_largest else Verdict.ROW


def _add_closing_statistics(lines: Sequence[Line], findings: dict[int, Finding]) -> None:
    """Take rows such as Median and Max for summaries, where they close a table together with a proven one."""
    closing = []
    for line in reversed(lines):
        if line.label not in (Label.MEAN, Label.STATISTIC) and _verdict(findings, line.first) < Verdict.TOTAL:
            break
        closing.append(line)
    if len(closing) < len(lines) and any(_verdict(findings, line.first) is Verdict.TOTAL for line in closing):
        for line in closing:
            if _verdict(findings, line.first) < Verdict.TOTAL:
                findings[line.first] = Finding(Verdict.TOTAL, lines[0].first, lines[-1].last)


class _Pass:
    """Walks the lines in one direction. A total takes the place of its parts on a stack, so that totals can nest."""

    def __init__(self, lines: Sequence[Line], steps: Sequence[float]) -> None:
        self.lines = lines
        self.steps = steps
        self.stack: list[Line] = []
        self.is_searched = len(lines) <= MOST_ROWS_SEARCHED_FOR_ORDINARY_TOTALS
        self.labelled = sum(line.label in (Label.UNMISTAKABLE, Label.BARE, Label.NAMED) for line in lines)

    def run(self) -> dict[int, Finding]:
        findings = {}
        for line in self.lines:
            is_last = line is self.lines[-1]
            match = self._best_match(line, is_last=is_last)
            verdict = self._verdict(line, match, is_last=is_last) if match else self._suspicion(line, is_last=is_last)
            if verdict is Verdict.ROW:
                self.stack.append(line)
                continue
            parts = self.stack[-match.size :] if match else self.stack
            first = min(parts[0].first, parts[-1].first)
            last = max(parts[0].last, parts[-1].last)
            findings[line.first] = Finding(verdict, first, last, bool(match), adds_up=bool(match and match.is_exact))
            if verdict is Verdict.DOUBTFUL or not match:
                self.stack.append(line)
            elif line.label is not Label.MEAN:
                spans = [_standing_for(own, span) for own, span in zip(line.spans, match.spans, strict=True)]
                self.stack[-match.size :] = [replace(line, first=first, last=last, spans=spans, is_total=True)]
        return findings

    def _best_match(self, line: Line, *, is_last: bool) -> _Match | None:
        if line.first != line.last or line.label is Label.STATISTIC or not line.has_numbers:
            return None
        best = None
        for size, spans in self._candidates(line, is_last=is_last):
            match = self._match(line, size, spans, is_last=is_last)
            if match and (best is None or match.evidence > best.evidence):
                best = match
        return best

    def _candidates(self, line: Line, *, is_last: bool) -> Iterator[tuple[int, list[Span]]]:
        """Yield each number of lines that could be the parts, with their numbers."""
        if line.label is Label.ORDINARY:
            sizes = self._sizes_for_an_ordinary_row(line) if self.is_searched else set()
        else:
            most = MOST_PARTS_TRIED if self.is_searched else MOST_PARTS_TRIED_IN_A_LONG_TABLE
            sizes = set(range(1, min(len(self.stack), most) + 1))
        may_close_all = is_last or (line.label is not Label.ORDINARY and len(self.lines) <= MOST_ROWS_JUDGED_ONE_BY_ONE)
        if self.stack and may_close_all:
            sizes.add(len(self.stack))
        spans = [NO_NUMBERS] * len(self.steps)
        for size in range(1, max(sizes, default=0) + 1):
            farthest = self.stack[-size]
            if line.label is Label.RESULT and size in sizes and farthest.first < line.first:
                yield size, subtracted(farthest.spans, spans)
            spans = added(spans, farthest.spans)
            if size in sizes:
                yield size, spans

    def _sizes_for_an_ordinary_row(self, line: Line) -> set[int]:
        """Return how many parts an ordinary row may have.

        Most rows are no totals, so only their largest number is tried at first.
        """
        column = max(range(len(self.steps)), key=lambda at: abs(line.spans[at].sum))
        sizes = set()
        total = 0.0
        for size, part in enumerate(reversed(self.stack[-MOST_PARTS_OF_AN_ORDINARY_ROW:]), 1):
            total += part.spans[column].sum
            if size > 1 and abs(total - line.spans[column].sum) <= self.steps[column] * size:
                sizes.add(size)
        return sizes

    def _match(self, line: Line, size: int, spans: list[Span], *, is_last: bool) -> _Match | None:
        found = compare(line, spans, self.steps)
        if found is None:
            return None
        evidence = found.evidence + self._signs(line, size, found.addends, is_last=is_last)
        return _Match(evidence, size, found.addends, found.columns, found.is_exact, spans)

    def _signs(self, line: Line, size: int, addends: int, *, is_last: bool) -> float:
        """Return the evidence in a line's place and label."""
        is_whole = size == len(self.stack)
        if line.label is Label.ORDINARY:
            tries = len(self.lines) * min(len(self.lines), MOST_PARTS_OF_AN_ORDINARY_ROW)
            return 0 if is_last and is_whole else -math.log10(tries)
        starts_a_section = is_whole or self.stack[-size - 1].is_total or not self.stack[-size - 1].has_numbers
        signs = line.prior
        if addends > 2:
            signs += WORTH_OF_A_SIGN
        elif addends < 2:
            signs -= ENOUGH_TO_SUSPECT
        if not starts_a_section:
            signs -= WORTH_OF_A_SIGN
        if line.label is Label.NAMED and line.prior <= 0 and self.labelled == 1 and not is_last:
            signs -= ENOUGH_TO_SUSPECT  # a lone total seldom stands in the middle
        if line.has_own_details:
            signs -= ENOUGH_TO_SUSPECT
        return signs

    def _verdict(self, line: Line, match: _Match, *, is_last: bool) -> Verdict:
        enough = ENOUGH_WITH_A_LABEL
        suspect = ENOUGH_TO_SUSPECT
        if line.label is Label.UNMISTAKABLE:
            return Verdict.TOTAL
        if line.label is Label.BARE:
            is_plain = match.addends > 1 and (is_last or match.is_exact or match.evidence >= suspect)
            is_plain |= match.is_exact and match.size < len(self.stack) and self.stack[-match.size - 1].is_total
            return Verdict.TOTAL if is_plain or match.evidence >= enough else Verdict.DOUBTFUL
        if line.label is Label.RESULT:
            is_under_its_parts = self.stack[-1].first < line.first
            is_proven = match.evidence >= (suspect if match.is_exact else enough)
            return Verdict.TOTAL if is_under_its_parts and match.addends > 1 and is_proven else Verdict.ROW
        if line.label is Label.MEAN and match.addends > 2:
            enough = suspect
        elif line.label is Label.ORDINARY:
            # In one column, a payment equals its invoices. Of three rows, another may be the difference.
            is_confirmed = match.columns > (1 if match.addends > 2 else MOST_PERIODS_OF_A_STATEMENT)
            enough = ENOUGH_WITHOUT_A_LABEL if is_confirmed and not line.is_a_top_line else math.inf
            is_likely = is_last and match.addends > 2
            suspect = ENOUGH_TO_SUSPECT_AN_ORDINARY_ROW if is_likely else ENOUGH_TO_SUSPECT_AN_ORDINARY_ROW_OF_TWO_PARTS
        if match.evidence >= enough:
            return Verdict.TOTAL
        return Verdict.DOUBTFUL if match.evidence >= suspect else Verdict.ROW

    def _suspicion(self, line: Line, *, is_last: bool) -> Verdict:
        """Judge a line that does not add up.

        A named total that does not add up may still be one of more rows than the table lists.
        """
        if line.label is not Label.NAMED or line.has_own_details or len(self.stack) < 2:
            return Verdict.ROW
        if not (is_last or self.labelled > 1) or line.prior <= 0:
            return Verdict.ROW
        section = self.stack[-MOST_PARTS_TRIED:]
        while len(section) > 2 and any(each.is_total for each in section[:-2]):
            section = section[1:]
        for at, own in enumerate(line.spans):
            numbers = [each.spans[at].sum for each in section if each.spans[at].size]
            share = sum(numbers) / own.sum if own.sum else 0
            if len(numbers) > 1 and LEAST_SHARE_LISTED <= share <= 1 + LARGEST_ROUNDING_SHARE:
                return Verdict.DOUBTFUL
        return Verdict.ROW


def _standing_for(own: Span, parts: Span) -> Span:
    """Return a total as a part of a larger one: its own number, and the range and count of the rows under it."""
    if not own.size:
        return parts
    return parts._replace(sum=own.sum, addends=own.addends, divisor=own.divisor, size=max(parts.size, 1))
