"""The stiff, exact wording that code gives a graph's path and operations, for a model to reword."""

# The first of each is the draft. The others vary a question that stands as code wrote it.
FORWARDS = ("the {role} of {start}",)
BACKWARDS = ("the {subjects} whose {role} is {start}", "the {subjects} {linked} {start}")
SHARING_AN_OBJECT = (
    "the {subjects} that share {roles} with {start}",
    "the {subjects} {linked} the {role} of {start}",
    "the {subjects} with the same {role} as {start}",
    "the {subjects} whose {roles} are also {start}'s",
)
SHARING_A_SUBJECT = (
    "the {roles} that share {subjects} with {start}",
    "the other {roles} of the {subjects} {linked} {start}",
)
ALL_OF_A_TYPE = "the {} entries"
ANY_SUBJECTS = "things"
ONE = "What is {}?"
SEVERAL = "What are {}?"
LINKED_TO_WHAT = "What is {start} {linked}?"
A_FACT = "{} | {} | {}"

# Questions with an operation
COUNT = "How many of {things} are there?"
EXTREME = "Which of {things} has the {extreme} {role}?"
TOTAL = "What is the {total} {role} of {things}?"
KEPT = "Which of {things} have their {role} {test} {value}?"
COUNT_KEPT = "How many of {things} have their {role} {test} {value}?"
COMMONEST = "Which {role} has the most of {things}?"
INCLUDES = "Is {value} one of {things}?"
EXCEEDS = "Is {things} {test} {value}?"
COMPARED = "Which has the {extreme} {role}, {start} or {value}?"

# The words for each sign or verb, by whether the attribute holds numbers or dates
TESTS = {"number": {"<": "below", ">": "above"}, "date": {"<": "before", ">": "after"}}
EXTREMES = {"number": {"highest": "greatest", "lowest": "least"}, "date": {"highest": "latest", "lowest": "earliest"}}
COMPARATIVES = {"number": {"higher": "greater", "lower": "lesser"}, "date": {"higher": "later", "lower": "earlier"}}
TOTALS = {"sum": "total", "average": "average"}
