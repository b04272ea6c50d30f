"""The stage that reads fields out of a document."""

from typing import Annotated, Literal

import dspy

from sourcewise.core.source import SourceText
from sourcewise.core.text import NUMBER_WORDS
from sourcewise.lm.fields import DryRunReply, Prose, Secondary, Shaped
from sourcewise.lm.grammars import one_of

WORDS_OF_A_TEXT = 40
Verdict = Literal["same", "different"]


class ExtractFields(dspy.Signature):
    """Give the value of each field that is asked for, from the text above, and nothing else. The text may hold other
    names, figures and dates, and values that were later changed. If it does not give a field's value, that is: none"""

    text: SourceText = dspy.InputField()
    excerpt: str = dspy.InputField(default="")
    field: str = dspy.InputField()
    value: str | None = dspy.OutputField()  # in a call, an output with each field's name takes its place


def _or_capitalised(words: list[str]) -> str:
    return one_of([*words, *(word.capitalize() for word in words)])


_CURRENCIES = one_of(["$", "€", "£", "¥", "₹", "US$", "USD", "EUR", "GBP", "CHF", "CAD", "AUD", "JPY"])
_MONTHS = one_of(["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"])
# A reply starts with its value and ends a few words later. A model that has begun "None" must be able to end it.
_NUMBER = rf"""root ::= "None" | start [^ \n]* (" " [^ \n]*){{0,4}}
start ::= ("-" | "(")? ({_CURRENCIES} " "?)? [0-9] | {_or_capitalised(list(NUMBER_WORDS))}"""
_DATE = rf"""root ::= "None" | ([0-9] | {_MONTHS}) [^ \n]* (" " [^ \n]*){{0,5}}"""
_BOOLEAN = f'root ::= "None" | {_or_capitalised(["yes", "no"])}'

OUTPUT_TYPES = {
    "text": Annotated[str | None, Prose(WORDS_OF_A_TEXT), DryRunReply("none")],
    "number": Annotated[str | None, Shaped(_NUMBER), DryRunReply("none")],
    "date": Annotated[str | None, Shaped(_DATE), DryRunReply("none")],
    "boolean": Annotated[str | None, Shaped(_BOOLEAN), DryRunReply("yes")],
}
CITATION_TYPE = Annotated[str, Secondary()]
THE_PASSAGE = "the number of the passage that shows it, as in #3"

# The excerpt of a call that follows demonstrations, whose last excerpt a model might otherwise read again.
THE_WHOLE_TEXT = "the whole text at the top"

# How a field is asked for. A capable model works the value out. A small one copies it, and code converts it.
TO_WORK_OUT = {
    "text": "{name}: {description} (as few of the text's words as will do, or none)",
    "number": "{name}: {description} (plain digits in the unit that is asked for, 5 for 5%, or none)",
    "date": "{name}: {description} (YYYY-MM-DD, or none)",
    "boolean": "{name}: {description} (yes, no, or none if the text does not say)",
}
TO_COPY = {
    "text": "{name}: {description}\nCopy only its name or words from the text. If the text does not say, reply: none",
    "number": "{name}: {description}\nCopy the figure, with its unit. If the text does not say, reply: none",
    "date": "{name}: {description}\nCopy the date from the text. If the text does not say, reply: none",
    "boolean": "{name}: {description}\nReply yes or no. If the text does not say, reply: none",
}

# Until it is shown otherwise, a small model answers in sentences, and takes any figure rather than none.
COPYING_EXAMPLES = tuple(
    {"excerpt": excerpt, "field": field, "value": value}
    for excerpt, field, value in (
        (
            "The Osprey, owned by Reed & Vane Ltd, sails from the port of Leith.",
            "port=the port that the ship sails from",
            "Leith",
        ),
        (
            "She took on 40 crates of tea, and paid $75 in harbour dues.",
            "wages:number=what the crew is paid",
            "none",
        ),
        (
            "Two cabins are kept for paying guests.",
            "passengers:boolean=whether the ship carries passengers",
            "yes",
        ),
        (
            "The voyage was planned for six weeks, and took nine weeks.",
            "duration:number=how long the voyage took",
            "nine weeks",
        ),
        (
            "The hull was painted in spring, and the sails are new.",
            "insured:boolean=whether the ship is insured",
            "none",
        ),
        (
            "Logged on 2 May 1998. She had left Leith on 28 April 1998.",
            "departure:date=the day on which the ship left",
            "28 April 1998",
        ),
    )
)


class TellIfGiven(dspy.Signature):
    """Say whether the text above gives this, in any form, or gives figures from which it can be worked out."""

    text: SourceText = dspy.InputField()
    wanted: str = dspy.InputField()
    is_given: bool = dspy.OutputField()


class CompareFields(dspy.Signature):
    """Two fields are to be copied from the same files. Say whether they ask for the same thing in other words, or for
    different things, which some file could give two values for."""

    first: str = dspy.InputField()
    second: str = dspy.InputField()
    verdict: Verdict = dspy.OutputField()


COMPARISON_EXAMPLES = tuple(
    {"first": first, "second": second, "verdict": verdict}
    for first, second, verdict in (
        ("ship (the name of the ship)", "vessel_name (the vessel that made the voyage)", "same"),
        ("dues (the harbour dues that were paid)", "first_dues (the dues that were first charged)", "different"),
        ("dues (the harbour dues that were paid)", "total_paid (the amount of the dues)", "same"),
        ("departure (the day on which the ship left)", "logged (the day on which the log was written)", "different"),
        ("port (the port that the ship sailed from)", "origin (where the voyage began)", "same"),
        ("insured (whether the ship is insured)", "cargo_insured (whether the cargo is insured)", "different"),
        ("sailing_date (when the ship sailed)", "departure (the day on which the ship left)", "same"),
    )
)


class CompareValues(dspy.Signature):
    """Two files gave these values for one column of a table. Say whether they are two ways to write the same thing, or
    are different things."""

    column: str = dspy.InputField()
    first: str = dspy.InputField()
    second: str = dspy.InputField()
    verdict: Verdict = dspy.OutputField()


SPELLING_EXAMPLES = tuple(
    {"column": column, "first": first, "second": second, "verdict": verdict}
    for column, first, second, verdict in (
        ("the port that the ship sailed from", "Leith", "Leith, Scotland", "same"),
        ("the country of the ship's flag", "Guinea", "Equatorial Guinea", "different"),
        ("the owner of the ship", "Reed & Vane", "Reed & Vane Ltd", "same"),
        ("the name of the ship", "Osprey", "Osprey II", "different"),
        ("the port that the ship sailed from", "Bergen", "the port of Bergen", "same"),
        ("the rank of the officer", "Mate", "Second Mate", "different"),
    )
)
