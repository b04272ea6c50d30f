"""Having the model say which amount a step found, at what scale and in what unit."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.core.text import clip, one_line
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.programs.mixed.calculation import Measure
from sourcewise.programs.mixed.quantities import Quantity
from sourcewise.sources.sql.tabular import Tabular

LONGEST_NOTES = 600


def measuring(stage: dspy.Module, outputs: Mapping[str, Answer], sources: Sequence[Source]) -> Measure:
    """A source's own numbers keep their digits: the model gives only a scale and a unit, once for each output."""

    @cache
    def read(found: str, output: str) -> tuple[Decimal, str, str] | None:
        answer = outputs.get(output, Answer.of())
        with suppress(*UNUSABLE_REPLY, InvalidOperation, TypeError):
            inputs = {"notes_on_the_source": _notes(answer, sources), "asked": answer.get("question", "")}
            said = stage(**inputs, found=clip(found, LONGEST_NOTES))
            if (number := Decimal(said.value)).is_finite():
                return number, said.scale, said.unit
        return None

    def measure(value: Any, output: str) -> Quantity | None:
        if isinstance(value, str):
            return Quantity.stated(*said, value) if (said := read(value, output)) else None
        if "question" not in outputs[output]:  # code has calculated it
            return Quantity(Decimal(str(value)), outputs[output].get("unit", ""))
        sample = next((each for each in outputs[output].values if each and isinstance(each, int | float)), value)
        said = read(f"{Decimal(str(sample)):f}", output)
        if not said:
            return None
        number, scale, unit = said
        # With nothing but bare columns to go by, a unit is the model's guess.
        is_told = _described(outputs[output], sources) or unit.casefold() in _notes(outputs[output], sources).casefold()
        return Quantity.stored(Decimal(str(value)), Decimal(str(sample)), number, scale, unit if is_told else "")

    return measure


def _notes(answer: Answer, sources: Sequence[Source]) -> str:
    """What stands around a figure: its sentence; or what its tables say of themselves, and its query."""
    own = [getattr(item, "sql", None) or getattr(item, "text", "") for item in answer.evidence[:1]]
    parts = (_described(answer, sources), *own, answer.caveat)
    return "; ".join(clip(one_line(part), LONGEST_NOTES) for part in parts if part)


def _described(answer: Answer, sources: Sequence[Source]) -> str:
    """The titles, units and comments of the tables behind an answer."""
    notes = []
    for source in sources:
        if isinstance(source, Tabular) and any(item.source == source.name for item in answer.evidence):
            for table in source.tables_used(answer.evidence):
                notes += [(table.name, table.comment), *((one.name, one.unit or one.comment) for one in table.columns)]
    return "; ".join(f"{name}: {note}" for name, note in notes if note)
