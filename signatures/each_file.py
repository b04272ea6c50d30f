"""The stages for a question on all of a collection: telling that it is one, and naming what to take from each file."""

from typing import Annotated, Literal

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.fields import DryRunReply, Shaped

A_COLLECTION = "{count} files, such as {names}. The first begins: {opening}"
FileAim = Literal["fact", "explain", "filter", "count", "rank", "total", "each"]
AIMS_AT_A_PART = ("fact", "explain")
"""The aims that need no table with a row for each file."""

# What the stage that writes SQL is told of that table.
A_ROW_FOR_EACH_FILE = "One row for each file. NULL where a file does not say."
THE_FILE = "its name, which tells the rows of a list apart"
A_TRUTH_VALUE = "1 for yes, 0 for no"

FIELD_RULES = r"""field ::= [a-z] [a-z0-9_]* ":" ("text" | "number" | "date" | "boolean") "=" description
description ::= [^"\\\n{} ] (term " "){0,20} term
term ::= [^"\\\n{} ]*
"""
MOST_FIELDS_IN_A_GRAMMAR = 8
# A model may end its list with a new line. Were that to demand another field, it would name as many as it may.
A_LIST_OF_FIELDS = Shaped(
    f'root ::= field ("\\n" field){{0,{MOST_FIELDS_IN_A_GRAMMAR - 1}}} ("\\n" | "\\n\\n")?\n{FIELD_RULES}'
)
TYPICAL_FIELDS = ("party:text=the name of the party", "amount:number=the amount due", "start:date=the day it starts")
"""What a dry run extracts, to estimate the calls."""
A_TYPICAL_LIST = DryRunReply("\n".join(TYPICAL_FIELDS), follows_demos=True)


class ChooseFileAim(dspy.Signature):
    """Say what the question asks of the files above.
    fact: something that one file states, or a few that the question names
    explain: a reason, an opinion, a comparison in prose, or a summary of the whole
    filter: which of the files meet a condition
    count: how many of the files do
    rank: which file has the most, least, first or last of something
    total: a sum, an average or another figure over the files
    each: the same things from every file, as a list or a table"""

    files: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    aim: Annotated[FileAim, DryRunReply("each", on_a_part="fact", follows_demos=True)] = dspy.OutputField()


AIM_EXAMPLES = tuple(
    {"question": question, "aim": aim}
    for question, aim in (
        ("Which ships sailed from Leith?", "filter"),
        ("How many crates did the Osprey carry?", "fact"),
        ("How many voyages took longer than 30 days?", "count"),
        ("Why was the Heron late?", "explain"),
        ("Who was the captain of the earliest voyage?", "rank"),
        ("What did the insured ships pay in dues altogether?", "total"),
        ("List the captain and the cargo of every ship.", "each"),
        ("Who owns the Curlew?", "fact"),
        ("What is the longest voyage, in days?", "rank"),
        ("Who has sailed without a pilot?", "filter"),
        ("Who paid the highest dues?", "rank"),
        ("Must the Heron take on a pilot?", "fact"),
        ("How many ships must take on a pilot?", "count"),
        ("Who from Bergen paid more than $50?", "filter"),
        ("When did the earliest voyage from Leith begin?", "rank"),
        ("When did the voyage for Reed & Vane begin?", "fact"),
        ("At which port was the most recent repair?", "rank"),
        ("Does Northern Mutual have to lodge a deposit?", "fact"),
        ("Who has to lodge a deposit for a voyage that ends in 1998?", "filter"),
        ("Name the owners of ships with 100 to 200 crates.", "filter"),
    )
)


class NameFields(dspy.Signature):
    """Name the fewest fields to copy from each of the files above, so that one SQL query on a table of them answers
    the question. The table already has each file's name, and a cell is empty where a file does not say. Ask for plain
    values: the query does all comparing, counting and arithmetic. So that the files' values can be compared, name any
    unit of measure or time, and ask for the currency too if it may differ. Write one field a line, as name:type=what to
    find, with the type text, number, date or boolean."""

    files: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    plans_that_failed: str = dspy.InputField(default="")
    needed_fields: Annotated[str, A_LIST_OF_FIELDS, A_TYPICAL_LIST] = dspy.OutputField()


FIELD_EXAMPLES = tuple(
    {"question": question, "needed_fields": "\n".join(fields)}
    for question, *fields in (
        ("How many voyages took longer than 30 days?", "duration_days:number=how long the voyage took, in days"),
        (
            "Which ships sailed from Leith?",
            "ship:text=the name of the ship",
            "port:text=the port that the ship sailed from",
        ),
        (
            "What did the insured ships pay in dues altogether?",
            "insured:boolean=whether the ship is insured",
            "dues:number=the harbour dues that were paid",
        ),
        (
            "Which captain carried the most crates in 1998?",
            "captain:text=the name of the captain",
            "crates:number=the number of crates carried",
            "departure_date:date=the day on which the ship left",
        ),
        ("How many logs name no pilot?", "pilot:text=the name of the pilot"),
    )
)
