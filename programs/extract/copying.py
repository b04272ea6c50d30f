"""How a small model finds a value: it answers in a sentence, and then copies the value out of that sentence."""

import re
from contextlib import suppress
from dataclasses import dataclass

import dspy

from sourcewise.core.source import SourceText
from sourcewise.core.text import count_words
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.module import Module, stage_in
from sourcewise.lm.stage import Stage
from sourcewise.programs.extract.checking import Reply, checked_cell, passage_with_words
from sourcewise.programs.extract.demonstrations import complete_trace
from sourcewise.programs.extract.fields import Field
from sourcewise.programs.extract.stage import output_name
from sourcewise.programs.extract.table import Cell
from sourcewise.programs.extract.values import Conventions, dates_in, is_for_a_period, months_and_days_in
from sourcewise.programs.texts import Reading, source_text
from sourcewise.signatures.extracting import (
    IN_A_QUOTE,
    IN_A_SENTENCE,
    OF_BOTH_SIDES,
    OTHER_SIDE_EXAMPLES,
    WHAT_IS_SAID,
    YES_OR_NO_EXAMPLES,
    NameOtherSide,
    ReadYesOrNo,
    TellIfGiven,
    TellOfField,
)

MOST_WORDS_OF_A_BARE_VALUE = 4
FULL_STOPS = (".", "。")
NO_TEXT = SourceText(name="none", text="")
"""Without a file's text, all calls that copy from a sentence start alike, and their examples are read once."""
# A small model takes even its own report of silence for a no.
_REPORTS_SILENCE = re.compile(
    r"The \w+ does not (?:\w+ly )?(?:mention|specify|say|state|address|provide (?:\w+ ){0,2}(?:information|details))\b"
)


@dataclass(frozen=True)
class Request:
    """How a field is asked for."""

    words: str
    is_for_two: bool = False
    """Whether it asks for both sides of a deal, so that even a short reply is more than the value."""


class ValueCopier(Module):
    """Has a small model find one field's value in a reading."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self.name_other_side = Stage(NameOtherSide, f"{place}.name_other_side", examples=OTHER_SIDE_EXAMPLES)
        self.tell = Stage(TellOfField, f"{place}.tell")
        self.read_yes_or_no = Stage(ReadYesOrNo, f"{place}.read_yes_or_no", examples=YES_OR_NO_EXAMPLES)
        self.tell_if_given = Stage(TellIfGiven, f"{place}.tell_if_given")

    def forward(self, extract: dspy.Module, field: Field, reading: Reading, conventions: Conventions) -> Cell:
        """Return the field's cell. If the text does not bear the value out, the model gets a second try."""
        text = source_text(reading.documents, reading.text)
        description = field.description or field.name

        def attempt(request: Request) -> Cell:
            said, sentence, prediction = self._ask(extract, request, field, text)
            cited = []
            if field.type == "boolean":
                nearest = passage_with_words(f"{field.words} {sentence}", reading.passages, least_share=0)
                cited = [nearest] if nearest else []
            cell = checked_cell(Reply(said, cited, is_copied=True), field, reading.passages, conventions)
            if prediction is not None:
                complete_trace(prediction, field, cell, reading.documents[0])
            return cell

        first = attempt(self._first_request(extract, field))
        if first.status != "withheld" or first.alternatives:
            return first
        if not self._may_be_given(field, text):
            return Cell()
        # A monthly fee that it worked out must not give way to the yearly one that it can quote.
        if field.type == "boolean" or is_for_a_period(field):
            return first
        with suppress(*UNUSABLE_REPLY, WindowError):
            second = attempt(Request(IN_A_QUOTE.format(description=description)))
            if second.is_settled:
                return second
        return first

    def _first_request(self, extract: dspy.Module, field: Field) -> Request:
        name = field.name.replace("_", " ")
        description = field.description or field.name
        if field.type == "boolean":
            return Request(WHAT_IS_SAID.format(description=description))
        if field.type == "text" and description.startswith("the ") and not stage_in(extract).is_tuned():
            with suppress(*UNUSABLE_REPLY, WindowError):
                other_side = self.name_other_side(wanted=description).other_side
                if other_side and other_side.isalpha():
                    side = description if name in description else f"{description} (the {name})"
                    return Request(OF_BOTH_SIDES.format(other_side=other_side, side=side), is_for_two=True)
        return Request(IN_A_SENTENCE.format(name=name, description=description))

    def _ask(
        self, extract: dspy.Module, request: Request, field: Field, text: SourceText
    ) -> tuple[str | None, str, dspy.Prediction | None]:
        """Return the model's value, the sentence that it is from, and the prediction of `extract` if that gave it."""
        if stage_in(extract).is_tuned():  # it has learned to give the value at once
            prediction = extract(text=text, field=str(field))
            return prediction[output_name(field)], "", prediction

        sentence = self.tell(text=text, request=request.words).sentence
        if not sentence:
            return None, "", None
        is_bare = not sentence.endswith(FULL_STOPS) and count_words(sentence) <= MOST_WORDS_OF_A_BARE_VALUE
        if is_bare and not request.is_for_two:
            return sentence, "", None
        if field.type == "boolean":
            return self._yes_or_no(sentence, field.description or field.name), sentence, None
        prediction = extract(text=NO_TEXT, excerpt=sentence, field=str(field))
        value = prediction[output_name(field)]
        date = _the_only_date_in(sentence) if field.type == "date" else None
        if value and date and (dates_in(value) or (value in date and sentence.count(value) == 1)):
            value = date  # it now and then miscopies a digit, or leaves some out
        return value, sentence, prediction

    def _yes_or_no(self, sentence: str, description: str) -> str | None:
        if _REPORTS_SILENCE.match(sentence):
            return None
        verdict: str = self.read_yes_or_no(statement=sentence, question=description).verdict
        return verdict if verdict in ("yes", "no") else None

    def _may_be_given(self, field: Field, text: SourceText) -> bool:
        try:
            return bool(self.tell_if_given(text=text, wanted=field.description or field.name).is_given)
        except (*UNUSABLE_REPLY, WindowError):
            return True


def _the_only_date_in(sentence: str) -> str | None:
    dates = dates_in(sentence)
    if len(dates) != 1 or len(months_and_days_in(sentence)) > 1:
        return None
    return dates[0].written
