"""The stages that every program on documents shares: choosing what to read, answering, and quoting evidence."""

from typing import Annotated

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.fields import DryRunReply, Hidden, OneOf, Prose, Secondary

NOT_FOUND = "not found"
# What a demonstration cites, since its excerpt has no numbered passages.
THE_EXCERPT = "the excerpt"
# The descriptions of the outputs `cited` and `inferred`.
THE_PASSAGES = "the numbers of the few passages that show it, as in #3, #7"
WHETHER_INFERRED = "whether you calculated, translated or inferred it"
# What a dry run takes an answer to be, to estimate its tokens.
A_TYPICAL_ANSWER = (
    "The answer takes a sentence or two of plain words, and says what the text gives as the reason for it."
)

# The kinds of question among which `ChooseScope` chooses.
PART = "something particular: a fact, name, place, event, opinion, aim or reason"
WHOLE = "an overview of the whole text: its summary, outline, themes or main topics"
THROUGHOUT = "something gathered from all through the text: a full list, a count, or a change over time"


class ChooseScope(dspy.Signature):
    """Say what kind of answer the question about a long text asks for."""

    question: str = dspy.InputField()
    kinds: list[str] = dspy.InputField()
    asks_for: Annotated[str, OneOf("kinds", listed=True), DryRunReply(WHOLE, on_a_part=PART)] = dspy.OutputField()


class SearchAgain(dspy.Signature):
    """The passages above are from a longer text, and did not answer the question. Write one short search that may find
    what is missing, in words that the text would use, and with any name that these passages have taught you."""

    text: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    searched_already: list[str] = dspy.InputField()
    search: Annotated[str | None, Prose(12)] = dspy.OutputField(desc="the search, or none if no other could help")


class AnswerFromText(dspy.Signature):
    """Answer the question from the text above, in the length and form that it asks for: a name or a figure alone, a
    short explanation, a list or a table. If the text does not say, the answer is: not found"""

    text: SourceText = dspy.InputField()
    excerpt: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    notes: str = dspy.InputField(default="")
    most_words: Annotated[int, Hidden()] = dspy.InputField()
    answer: Annotated[str, Prose("most_words", lines=True), DryRunReply(A_TYPICAL_ANSWER)] = dspy.OutputField()
    found: Annotated[bool, Secondary()] = dspy.OutputField(
        desc="whether the text answers the question, or a part of it", default=True
    )
    cited: Annotated[str, Secondary()] = dspy.OutputField(desc=THE_PASSAGES, default="")
    inferred: Annotated[bool, Secondary()] = dspy.OutputField(desc=WHETHER_INFERRED, default=False)


# Until it is shown answers, a small model gives every form in turn, and goes on to questions of its own.
FORM_EXAMPLES = (
    {"excerpt": "Ann Reed had the helm all night.", "question": "Who steers the ship?", "answer": "Ann Reed"},
    {
        "excerpt": "We took 40 crates of tea and 12 of silk.",
        "question": "Make a table of the cargo.",
        "answer": "| Cargo | Crates |\n|---|---|\n| Tea | 40 |\n| Silk | 12 |",
    },
    {"excerpt": "The mate said nothing.", "question": "Where was the mate born?", "answer": NOT_FOUND},
    {
        "excerpt": "The bank had called in his loan. He could not pay, and so he fled.",
        "question": "Explain why Tom leaves.",
        "answer": "The bank has called in his loan. He cannot pay it, so he flees.",
    },
)


class AnswerBriefly(AnswerFromText):
    """Answer the question from the text above, in as few words as will do. If it does not say, reply: not found"""

    answer: Annotated[str, Prose("most_words")] = dspy.OutputField()


# A small model is brief only if it is both shown how, and reminded after the question.
BE_BRIEF = "Reply with a few words only, not a sentence."
BRIEF_EXAMPLES = tuple(
    {"excerpt": excerpt, "question": question, "notes": BE_BRIEF, "answer": answer}
    for excerpt, question, answer in (
        ("Ann Reed had the helm all night.", "Who steers the ship?", "Ann Reed"),
        ("He could not face his debts, and so he fled.", "Why does Tom leave?", "to escape his debts"),
        ("The mate said nothing.", "Where was the mate born?", NOT_FOUND),
        ("She took the letter and burned it.", "What does Ida do with the letter?", "burns it"),
    )
)


class AnswerInFull(AnswerFromText):
    """Answer the question from the text above, in whole sentences and with all the detail that bears on it. If
    it does not say, reply: not found"""

    answer: Annotated[str, Prose("most_words")] = dspy.OutputField()


class ChooseOption(dspy.Signature):
    """Give the option that answers the question, going by the text above."""

    text: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    notes: str = dspy.InputField(default="")
    options: list[str] = dspy.InputField()
    option: Annotated[str, OneOf("options", listed=True)] = dspy.OutputField()
    cited: Annotated[str, Secondary()] = dspy.OutputField(desc=THE_PASSAGES, default="")


# The kinds of reply among which `ClassifyReply` chooses.
GIVES_AN_ANSWER = "It gives an answer."
FINDS_NO_ANSWER = "It says that the text does not state or mention the answer."


class ClassifyReply(dspy.Signature):
    """Say what the reply to the question does."""

    question: str = dspy.InputField()
    reply: str = dspy.InputField()
    kinds: list[str] = dspy.InputField()
    kind: Annotated[str, OneOf("kinds", listed=True)] = dspy.OutputField()


class QuoteSupport(dspy.Signature):
    """Copy, word for word, the sentence of the text above that shows this answer to be right."""

    text: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    answer: str = dspy.InputField()
    most_words: Annotated[int, Hidden()] = dspy.InputField()
    quote: Annotated[str, Prose("most_words")] = dspy.OutputField()


class Reason(dspy.Signature):
    """Think step by step about what the text above says on this question. Give your reasoning, not yet the answer."""

    text: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    most_words: Annotated[int, Hidden()] = dspy.InputField()
    thoughts: Annotated[str, Prose("most_words")] = dspy.OutputField()
