"""The choices about a graph that are put to a small model in words, and the stage that picks one."""

from typing import Annotated

import dspy

from sourcewise.lm.fields import OneOf

# Paths and whole sets
FORWARDS = "the {relation} of {start}"
BACKWARDS = "the {kind} whose {relation} is {start}"
WITH_ITS_KIND = "{words} (a {kind})"
A_WHOLE_SET = "every {} in the graph"
ALL_THAT_HAVE = "everything that has a {} in the graph"
UNRELATED = "none: the question is about something else"

# Conditions
NO_CONDITION = "all of them, with no condition"
TESTS = {
    "number": {"<": "less than", "<=": "at most", ">": "more than", ">=": "at least", "=": "exactly"},
    "date": {"<": "before", "<=": "up to and including", ">": "after", ">=": "since", "=": "in"},
}
A_TEST = "{attribute} is {test} {value}"
A_MATCH = "its {attribute} is {value}"
IN_COMMON = "it is shared with {value}"

# What is asked of the things that are left
BY_COUNT = "count"
EXTREMES = {
    "number": {"highest": "greatest, longest or largest", "lowest": "least, shortest or smallest"},
    "date": {"highest": "latest, last or most recent", "lowest": "earliest, first or oldest"},
    BY_COUNT: {"highest": "most", "lowest": "fewest"},
}
AN_EXTREME = "the {kind} with the {extreme} {attribute}"
THE_COMMONEST = "the {attribute} who or that has the most {kind} entries"
TOTALS = {"sum": "the total of their {}", "average": "the average of their {}"}
AS_STORED = "the number that is stored there"
HOW_MANY = "how many entries there are"
THE_WINNER = "whichever of the two is {extreme}"
THE_DIFFERENCE = "the difference between the two"

# The decisions
WHAT_TO_READ = "Which of these must be looked at, to answer the question?"
WHAT_IS_ASKED = "Which of these does the question ask for?"
WHICH_CONDITION = "Which of these conditions does the question state?"
WHETHER_ITSELF = "{name} is itself one of the things in question. Is it to be included?"
WITHOUT_ITSELF = "no: the question is about the others, apart from {name}"
WITH_ITSELF = "yes: the question is about all of them, {name} too"


class Pick(dspy.Signature):
    """A question is to be answered from a knowledge graph, one decision at a time."""

    question: str = dspy.InputField()
    decision: str = dspy.InputField()
    options: list[str] = dspy.InputField()
    picked: Annotated[str, OneOf("options", listed=True)] = dspy.OutputField()
