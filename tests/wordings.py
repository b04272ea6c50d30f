"""A scripted model that words drawn questions faithfully."""

import re

from scripted import by_stage, field_of

ROLES = {"directed_by": "director", "release_year": "year", "starred": "actor"}


def naming(call):
    role = ROLES.get(field_of(call, "Relation"), field_of(call, "Relation"))
    return f"Subjects: films\nRole: {role}\nRoles: {role}s\nLinked: tied to"


def asking_back(call):
    """Picks the reading that the question repeats, or the fact of the relation that it names."""
    question = field_of(call, "Question")
    readings = re.findall(r"^\W*([A-Z])[.)] (.*)", call.question, re.MULTILINE)
    named = [f"| {name} |" for name, role in ROLES.items() if f"the {role} of" in question]
    fitting = (at for at, text in readings if question.endswith(text) or any(each in text for each in named))
    return next(fitting, readings[-1][0])


def faithful(**others):
    wording = {"WordQuestion": lambda call: f"Tell me: {field_of(call, 'Draft')}"}
    return by_stage(**{"NameRelation": naming, "AskBack": asking_back, **wording, **others})
