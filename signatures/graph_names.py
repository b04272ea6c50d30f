"""The stage that decides whether a name in a graph is the one that a question means."""

from typing import Annotated

import dspy

from sourcewise.lm.fields import OneOf

A_REFUSAL = "none"


class MatchName(dspy.Signature):
    """A knowledge graph lacks the name as the question writes it, and has a similar one. Give the graph's name if the
    question refers to that very thing: it may misspell, shorten or inflect the name, or go on with another word. Give
    none if the question means a different thing, however alike the names are."""

    question: str = dspy.InputField()
    name_in_question: str = dspy.InputField()
    name_in_graph: str = dspy.InputField()
    options: list[str] = dspy.InputField()
    meant: Annotated[str, OneOf("options")] = dspy.OutputField()


# Until it is shown both outcomes, a small model accepts whatever it is offered.
NAME_EXAMPLES = tuple(
    {"question": question, "name_in_question": written, "name_in_graph": stored, "meant": meant}
    for question, written, stored, meant in (
        ("Which rivers cross Slovenia?", "Slovenia", "Slovakia", A_REFUSAL),
        ("What did Charles Dikens write?", "Charles Dikens", "Charles Dickens", "Charles Dickens"),
        ("Where was Einstein born?", "Einstein", "Albert Einstein", "Albert Einstein"),
        ("Who made Toy Story 2?", "Toy Story 2", "Toy Story", A_REFUSAL),
        ("Which Bach CD is the longest?", "Bach CD", "Bach", "Bach"),
        ("Who governs West Virginia?", "West Virginia", "Virginia", A_REFUSAL),
    )
)
