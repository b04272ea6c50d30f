"""The stiff, exact wording that code gives a graph's path and operations, for a model to reword."""

FORWARDS = "the {role} of {start}"
BACKWARDS = "the {subjects} whose {role} is {start}"
SHARING_AN_OBJECT = "the {subjects} that share {roles} with {start}"
SHARING_A_SUBJECT = "the {roles} that share {subjects} with {start}"
ALL_OF_A_TYPE = "the {} entries"
ANY_SUBJECTS = "things"
ONE, SEVERAL = "What is {}?", "What are {}?"
A_FACT = "{} | {} | {}"

COUNT = "What is the number of {things}?"
EXTREME = "Which of {things} has the {extreme} {role}?"
TOTAL = "What is the {total} {role} of {things}?"
KEPT = "Which of {things} have their {role} {test} {value}?"
COUNT_KEPT = "How many of {things} have their {role} {test} {value}?"
COMMONEST = "Which {role} has the most of {things}?"
INCLUDES = "Is {value} one of {things}?"
EXCEEDS = "Is {things} {test} {value}?"
COMPARED = "Which has the {extreme} {role}, {start} or {value}?"

TESTS = {"number": {"<": "below", ">": "above"}, "date": {"<": "before", ">": "after"}}
EXTREMES = {"number": {"highest": "greatest", "lowest": "least"}, "date": {"highest": "latest", "lowest": "earliest"}}
COMPARATIVES = {"number": {"higher": "greater", "lower": "lesser"}, "date": {"higher": "later", "lower": "earlier"}}
TOTALS = {"sum": "total", "average": "average"}
