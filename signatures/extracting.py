"""The stage that reads fields out of a document."""

from typing import Annotated, Literal

import dspy

from sourcewise.core.source import SourceText
from sourcewise.core.text import NUMBER_WORDS
from sourcewise.lm.fields import DryRunReply, Prose, Secondary, Shaped
from sourcewise.lm.grammars import one_of
from sourcewise.sources.documents.numerals import ORDINALS

WORDS_OF_A_TEXT = 40
A_WORD = Shaped("root ::= [a-z]+")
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
_DAYS_IN_WORDS = _or_capitalised([*ORDINALS, "twenty", "thirty"])
_DATE = rf"""root ::= "None" | ([0-9] | {_MONTHS} | "the "? {_DAYS_IN_WORDS}) [^ \n]* (" " [^ \n]*){{0,5}}"""
_BOOLEAN = f'root ::= "None" | {_or_capitalised(["yes", "no"])}'

OUTPUT_TYPES = {
    "text": Annotated[str | None, Prose(WORDS_OF_A_TEXT), DryRunReply("none")],
    "number": Annotated[str | None, Shaped(_NUMBER), DryRunReply("none")],
    "date": Annotated[str | None, Shaped(_DATE), DryRunReply("none")],
    "boolean": Annotated[str | None, Shaped(_BOOLEAN), DryRunReply("none")],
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
    "text": "{name}: {description}\nCopy only its name or words from the excerpt. "
    "If the excerpt does not say, reply: none",
    "number": "{name}: {description}\nCopy the figure, with its unit. If the text does not say, reply: none",
    "date": "{name}: {description}\nCopy the date from the text. If the text does not say, reply: none",
    "boolean": "{name}: {description}\nReply yes or no. If the text does not say, reply: none",
}

# Until it is shown otherwise, a small model answers in sentences, and takes any figure rather than none.
# A call shows those of its field's type. Measure any change: one more has had it reply none to a plain statement.
COPYING_EXAMPLES = tuple(
    {"excerpt": excerpt, "field": field, "value": value}
    for excerpt, field, value in (
        (
            "The ship, the Osprey, sails from the port of Leith, Scotland.",
            "port=the port that the ship sails from",
            "Leith",
        ),
        (
            "The text does not name the ship's pilot, but says that it left from Hull.",
            "pilot=the pilot of the ship",
            "none",
        ),
        (
            "The Bank of Scotland is the lender, and Reed Brothers, Hull, is the borrower.",
            "lender=the lender of the loan",
            "Bank of Scotland",
        ),
        (
            "The owner is based in Oslo.",
            "town=the town in which the owner is based",
            "Oslo",
        ),
        (
            "The yard is the seller, and the Vane Shipping Company of Bergen is the buyer.",
            "buyer=the buyer of the ship",
            "Vane Shipping Company",
        ),
        (
            "The voyage was made by Captain Ole Brandt, of the Heron, who fell ill.",
            "captain=the captain of the ship",
            "Ole Brandt",
        ),
        (
            "The owner is the policyholder, and Ms. Ada Quill, a director of Northern Mutual, Oslo, is the insurer.",
            "insurer=the insurer of the cargo",
            "Northern Mutual",
        ),
        (
            "The port is the landlord, and Heron Salvage, Leith, is the tenant.",
            "tenant=the tenant of the berth",
            "Heron Salvage",
        ),
        (
            "The text does not give the crew's wages, but $75 was paid in harbour dues.",
            "wages:number=what the crew is paid",
            "none",
        ),
        (
            "The owner paid £2,400 in dues, in three parts of £800.",
            "dues:number=the dues of the voyage",
            "£2,400",
        ),
        (
            "The voyage was planned for six weeks, and took nine weeks.",
            "duration:number=how long the voyage took",
            "nine weeks",
        ),
        (
            "The ship left on Tuesday, April 28, 1998.",
            "departure:date=the day on which the ship left",
            "April 28, 1998",
        ),
        (
            "The day of arrival is not stated, but the log was signed on 2 May 1998.",
            "arrival:date=the day on which the ship arrived",
            "none",
        ),
        (
            "The repair was put off from 3 June 1998, and began on 9 July 1998.",
            "start:date=the start date of the repair",
            "9 July 1998",
        ),
        (
            "The text states that two cabins are kept for paying guests.",
            "passengers:boolean=whether the ship carries passengers",
            "yes",
        ),
        (
            "The text does not mention that the ship is insured.",
            "insured:boolean=whether the ship is insured",
            "none",
        ),
        (
            "The ship no longer needs to take on a pilot.",
            "pilot:boolean=whether the ship must take on a pilot",
            "no",
        ),
    )
)

# Asked for a bare value, a small model says none, or takes the first figure. In a sentence it gives the right one.
IN_A_SENTENCE = "Tell me the {name}: {description}. Answer in one short sentence."
# Asked for one side of a deal, it often names the other, or the person who signs.
OF_BOTH_SIDES = "Who is the {other_side}, and who is {side}? Answer in one short sentence."
# Asked for a yes or no, it takes silence for no.
WHAT_IS_SAID = "What does the text say about {description}? Answer in one short sentence."
IN_A_QUOTE = "Quote the sentence that gives {description}."
WORDS_OF_A_SENTENCE = 25


class TellOfField(dspy.Signature):
    """Answer each question from the text above."""

    text: SourceText = dspy.InputField()
    request: str = dspy.InputField()
    sentence: Annotated[str | None, Prose(WORDS_OF_A_SENTENCE), DryRunReply("The text gives that as it was asked.")] = (
        dspy.OutputField()
    )


class NameOtherSide(dspy.Signature):
    """If what is wanted is the name of one side of a deal, say in one word who the other side is.
    If not, reply: none"""

    wanted: str = dspy.InputField()
    other_side: Annotated[str | None, A_WORD, DryRunReply("none")] = dspy.OutputField()


OTHER_SIDE_EXAMPLES = tuple(
    {"wanted": wanted, "other_side": other_side}
    for wanted, other_side in (
        ("the borrower of the loan", "lender"),
        ("the port that the ship sails from", "none"),
        ("the city in which the tenant is based", "none"),
        ("the company that supplies the goods", "buyer"),
        ("the doctor who signed the referral", "none"),
        ("the holder of the licence", "licensor"),
        ("the location of the repair", "none"),
        ("the client of the engagement", "consultant"),
        ("the person who was hurt", "none"),
        ("the name of the insurer", "policyholder"),
        ("the kind of loan", "none"),
        ("the number of the buyer's order", "none"),
    )
)


class ReadYesOrNo(dspy.Signature):
    """Say how the statement answers the question."""

    statement: str = dspy.InputField()
    question: str = dspy.InputField()
    verdict: Literal["yes", "no", "not mentioned"] = dspy.OutputField()


YES_OR_NO_EXAMPLES = tuple(
    {"statement": statement, "question": question, "verdict": verdict}
    for statement, question, verdict in (
        ("The text states that two cabins are kept for paying guests.", "whether the ship carries passengers", "yes"),
        ("The text does not mention that the ship is insured.", "whether the ship is insured", "not mentioned"),
        ("The ship no longer needs to take on a pilot.", "whether the ship must take on a pilot", "no"),
        ("No permit is required for the voyage.", "permit required", "no"),
        (
            "The text states that the ship may not sail until the owner has lodged a sum with the port as security.",
            "deposit required",
            "yes",
        ),
        ("The text states that the customs office was never told of the cargo.", "customs informed", "no"),
        ("The text states that the ship carries 200 crates, half of them tea.", "cargo insured", "not mentioned"),
        ("The captain filed the report on 3 May, but no reply has come.", "report sent", "yes"),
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
