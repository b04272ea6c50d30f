"""A query with slots, perhaps with a question that asks for it, and the one way to fill it in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

_SLOT = re.compile(r"(?P<space> ?)\{(?P<name>\w+)\}")
_AGGREGATE = re.compile(r"\b(?:count|sum|avg|min|max|abs)\(")


class Slot(NamedTuple):
    """What fills a slot: its words in a question, and its name, literal or keyword in a query."""

    words: str
    sql: str


class Filled(NamedTuple):
    """A template that has been filled in."""

    question: str
    sql: str


@dataclass(frozen=True)
class Template:
    """A query and its question, in which `{name}` is a slot. The slot `{where}` may be left empty."""

    sql: str
    question: str = ""

    def asked(self, question: str) -> Self:
        """Return the template with this question."""
        return replace(self, question=question)

    def given(self, **parts: str) -> Self:
        """Return the template with these slots of its query written out. A part may hold other slots."""
        return replace(self, sql=_substituted(self.sql, parts))

    def where(self, condition: str) -> Self:
        """Return the template for only the rows that meet the condition."""
        return self.given(where=f"WHERE {condition}")

    @cached_property
    def in_capitals(self) -> Self:
        """The template with `COUNT(` for `count(`, and likewise for the other aggregates."""
        return replace(self, sql=_AGGREGATE.sub(lambda found: found[0].upper(), self.sql))

    @cached_property
    def question_slots(self) -> frozenset[str]:
        """The names of the slots in its question."""
        return _slot_names(self.question)

    @cached_property
    def needed_slots(self) -> frozenset[str]:
        """The names of the slots without which it cannot be filled in."""
        return (self.question_slots | _slot_names(self.sql)) - {"where"}

    def fits(self, slots: Mapping[str, object]) -> bool:
        """Tell whether there is something for each slot that it needs."""
        return self.needed_slots <= slots.keys()

    def fill(self, slots: Mapping[str, Slot]) -> Filled:
        """Return the question in the slots' words, and the query in their SQL."""
        question = self.question.format(**{name: slots[name].words for name in self.question_slots})
        return Filled(question, self.query(**{name: slot.sql for name, slot in slots.items()}))

    def query(self, where: str = "", **parts: str) -> str:
        """Return the query alone, with this SQL in its slots."""
        return _substituted(self.sql, {"where": where, **parts})


def _slot_names(text: str) -> frozenset[str]:
    return frozenset(slot["name"] for slot in _SLOT.finditer(text))


def _substituted(sql: str, parts: Mapping[str, str]) -> str:
    """Put the parts in their slots, in one pass, so that braces in a user's value stay text."""

    def part_for(slot: re.Match[str]) -> str:
        part = parts.get(slot["name"])
        if part is None:
            return slot[0]
        if not part:  # an empty part leaves no space behind
            return ""
        return slot["space"] + part

    return _SLOT.sub(part_for, sql)
