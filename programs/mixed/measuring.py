"""Having the model say which amount a step found, at what scale and in what unit."""

from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.core.text import clip, one_line
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.programs.mixed.quantities import Quantity
from sourcewise.programs.mixed.secret_outputs import secret_values
from sourcewise.programs.pearl.tables import notes_on_tables

LONGEST_NOTES = 600


class Amount(NamedTuple):
    """An amount as the model has read it, such as 3.5, million and USD."""

    number: Decimal
    scale: str
    unit: str


class QuantityReader:
    """Turns the values of earlier outputs into quantities, for one calculation."""

    def __init__(self, stage: dspy.Module, outputs: Mapping[str, Answer], sources: Sequence[Source]) -> None:
        self.stage = stage
        self.outputs = outputs
        self.sources = sources
        self._amounts: dict[tuple[str, str], Amount | None] = {}

    def measure(self, value: Any, output_name: str) -> Quantity | None:
        """Return the quantity that a value of this output states, or None if it states none.

        A source's own numbers keep their digits: the model gives only a scale and a unit, once for each output.
        """
        if isinstance(value, str):
            amount = self._read(value, output_name)
            if amount is None:
                return None
            return Quantity.stated(amount.number, amount.scale, amount.unit, value)

        output = self.outputs[output_name]
        # An output that answers no question was calculated by code, which knows its scale and unit.
        if not output.question:
            return Quantity(Decimal(str(value)), output.unit)

        numbers = [number for number in output.values if number and isinstance(number, int | float)]
        sample = Decimal(str(numbers[0] if numbers else value))
        if secret_values(output):  # any other number has the same scale and unit
            sample = Decimal(1)
        amount = self._read(f"{sample:f}", output_name)
        if amount is None:
            return None
        unit = amount.unit
        # With nothing but bare columns to go by, a unit is the model's guess.
        if not notes_on_tables(output, self.sources) and unit.casefold() not in self._notes(output).casefold():
            unit = ""
        return Quantity.stored(Decimal(str(value)), sample, amount.number, amount.scale, unit)

    def _read(self, found: str, output_name: str) -> Amount | None:
        key = (found, output_name)
        if key not in self._amounts:
            # A string that is written in the expression itself belongs to no output.
            self._amounts[key] = self._ask_model(found, self.outputs.get(output_name, Answer.of()))
        return self._amounts[key]

    def _ask_model(self, found: str, output: Answer) -> Amount | None:
        try:
            reply = self.stage(
                notes_on_the_source=self._notes(output), asked=output.question, found=clip(found, LONGEST_NOTES)
            )
            number = Decimal(reply.value)
        except (*UNUSABLE_REPLY, InvalidOperation, TypeError):
            return None
        if not number.is_finite():
            return None
        return Amount(number, reply.scale, reply.unit)

    def _notes(self, output: Answer) -> str:
        """Return what stands around a figure: its sentence; or what its tables say of themselves, and its query."""
        notes = [notes_on_tables(output, self.sources)]
        if output.evidence:
            first = output.evidence[0]
            notes.append(getattr(first, "sql", None) or getattr(first, "text", ""))
        notes.append(output.caveat)
        return "; ".join(clip(one_line(note), LONGEST_NOTES) for note in notes if note)
