"""Tables that are an outline, as a pivot table is: every row heads a group that it sums up, or belongs to one."""

from collections.abc import Sequence
from dataclasses import dataclass

from sourcewise.sources.tables.totals.labels import Label
from sourcewise.sources.tables.totals.sums import NO_NUMBERS, Line, added, compare

MOST_LEVELS = 4
MOST_MEMBERS = 60
WORTH_OF_A_THIRD_MEMBER = 0.5


@dataclass(frozen=True)
class Outline:
    """The rows that head a table's groups, and the evidence for them."""

    heads: dict[int, tuple[int, int]]
    """For the row id of each head, those of the first and last rows under it."""
    evidence: float
    end: int
    """The position after its last line."""


def find_outline(lines: Sequence[Line], steps: Sequence[float]) -> Outline | None:
    """Return the outline of two or more groups that these lines make, with its heads over or under their groups."""
    body = [line for line in lines if line.has_numbers]
    ends = [line for line in body[:1] + body[-1:] if line.label in (Label.UNMISTAKABLE, Label.BARE)]
    body = [line for line in body if not any(line is each for each in ends)]
    for ordered in (body, body[::-1]):
        parser = _Parser(ordered, steps)
        outline = parser.whole(ends)
        if outline and len(outline.heads) > 1:
            return outline
    return None


class _Parser:
    def __init__(self, lines: Sequence[Line], steps: Sequence[float]) -> None:
        self.lines = lines
        self.steps = steps
        self.groups: dict[tuple[int, int], Outline | None] = {}

    def whole(self, grand_totals: Sequence[Line]) -> Outline | None:
        """Return the outline of all the lines.

        A grand total that sums up the outermost heads adds its evidence to theirs.
        """
        heads: dict[int, tuple[int, int]] = {}
        evidence = 0.0
        spans = [NO_NUMBERS] * len(self.steps)
        at = 0
        while at < len(self.lines):
            group = self._group(at, MOST_LEVELS)
            if group is None:
                return None
            heads |= group.heads
            evidence += group.evidence
            spans = added(spans, self.lines[at].spans)
            at = group.end
        for line in grand_totals:
            agreement = compare(line, spans, self.steps)
            evidence += agreement.evidence if agreement else 0
        return Outline(heads, evidence, at)

    def _group(self, head: int, levels: int) -> Outline | None:
        """Return the group that a line heads: one of other groups if it can be, else one of plain rows."""
        if (head, levels) not in self.groups:
            nested = self._members(head, levels) if levels > 1 else None
            self.groups[head, levels] = nested or self._members(head, 1)
        return self.groups[head, levels]

    def _members(self, head: int, levels: int) -> Outline | None:
        line = self.lines[head]
        heads: dict[int, tuple[int, int]] = {}
        evidence = 0.0
        spans = [NO_NUMBERS] * len(self.steps)
        at = head + 1
        for _ in range(MOST_MEMBERS):
            if at == len(self.lines) or not _could_hold(line, self.lines[at]):
                return None
            spans = added(spans, self.lines[at].spans)
            inner = self._group(at, levels - 1) if levels > 1 else None
            if inner and inner.end > at + 2:
                heads |= inner.heads
                evidence += inner.evidence
                at = inner.end
            else:
                at += 1
            agreement = compare(line, spans, self.steps)
            if agreement and (agreement.is_exact or agreement.evidence > 1):
                first, last = sorted((self.lines[head + 1].first, self.lines[at - 1].first))
                evidence += agreement.evidence + (WORTH_OF_A_THIRD_MEMBER if agreement.addends > 2 else 0)
                return Outline({**heads, line.first: (first, last)}, evidence, at)
            if all(abs(span.sum) > 2 * abs(own.sum) for span, own in zip(spans, line.spans, strict=True) if own.size):
                return None
        return None


def _could_hold(head: Line, member: Line) -> bool:
    return any(own.size and abs(own.sum) >= abs(other.sum) for own, other in zip(head.spans, member.spans, strict=True))
