"""The stages that word a question whose answer code already knows, and that check the wording."""

from typing import Annotated

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.fields import DryRunReply, Hidden, OneOf, Prose

NO_READING = "none of these"
QUESTION_WORDS = 40
STYLES = ("use verbs in place of nouns", "use other words of the same meaning", "short and casual")


class NameRelation(dspy.Signature):
    """These facts of a knowledge graph each have a subject, the relation, and an object. Give plain nouns in lower
    case, so that "the ROLE of a subject" is its object. Do not repeat the names in the facts."""

    relation: str = dspy.InputField()
    facts: list[str] = dspy.InputField()
    subjects: Annotated[str, Prose(3)] = dspy.OutputField(desc="what kind of thing the subjects are, in the plural")
    role: Annotated[str, Prose(3), DryRunReply("{relation}")] = dspy.OutputField(
        desc="what an object is to its subject"
    )
    roles: Annotated[str, Prose(3)] = dspy.OutputField(desc="the plural of that")
    linked: Annotated[str, Prose(3)] = dspy.OutputField(desc='a participle that fits "a subject is ... its object"')


NAMING_EXAMPLES = (
    {
        "relation": "built_by",
        "facts": ["Titanic | built_by | Harland & Wolff", "Cutty Sark | built_by | Scott & Linton"],
        "subjects": "ships",
        "role": "builder",
        "roles": "builders",
        "linked": "built by",
    },
    {
        "relation": "flowsThrough",
        "facts": ["Danube | flowsThrough | Vienna", "Nile | flowsThrough | Cairo"],
        "subjects": "rivers",
        "role": "city",
        "roles": "cities",
        "linked": "flowing through",
    },
    {
        "relation": "has_born_date",
        "facts": ["Marie Curie | has_born_date | 1867", "Alan Turing | has_born_date | 1912"],
        "subjects": "people",
        "role": "birth year",
        "roles": "birth years",
        "linked": "born in",
    },
)


class WordQuestion(dspy.Signature):
    """Word the draft as a person would ask it, in the style given. It must ask for exactly the same: keep every step
    and condition, add none, and spell names and numbers as they are. Use the user's own terms where they apply. Reply
    with the question alone."""

    notes: str = dspy.InputField(default="")
    draft: str = dspy.InputField()
    style: str = dspy.InputField()
    question: Annotated[str, Prose(QUESTION_WORDS), DryRunReply("{draft}")] = dspy.OutputField()


WORDING_EXAMPLES = (
    {
        "draft": "What are the ships whose builder is Ann Reed?",
        "style": STYLES[0],
        "question": "Which ships did Ann Reed build?",
    },
    {
        "draft": "What are the flags of the ships that share captains with Argo?",
        "style": STYLES[1],
        "question": "What colours do the vessels with the same skipper as Argo fly?",
    },
    {
        "draft": "What is the launch year of the ships whose owner is Ann Reed?",
        "style": STYLES[2],
        "question": "when were Ann Reed's ships launched",
    },
    {
        "draft": "What are the builders of the ships that share owners with Argo?",
        "style": STYLES[0],
        "question": "Who built the ships owned by the owner of Argo?",
    },
    {
        "draft": "Which of the ships whose port is Leith has the greatest weight?",
        "style": STYLES[1],
        "question": "What is the heaviest vessel from Leith?",
    },
    {
        "draft": "How many voyage entries have a cost above 500?",
        "style": STYLES[2],
        "question": "how many voyages cost over 500",
    },
)


class AskBack(dspy.Signature):
    """Pick the reading that has exactly the meaning of the question. If the question asks for something else, or could
    just as well mean two of them, pick none."""

    notes: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    readings: list[str] = dspy.InputField()
    meant: Annotated[str, Hidden()] = dspy.InputField()
    reading: Annotated[str, OneOf("readings", listed=True), DryRunReply("{meant}")] = dspy.OutputField()


class AskOfPassage(dspy.Signature):
    """Write a question about the passage above to which this is the only answer, as the sentence says. Someone who has
    not seen the passage must understand it: name who or what it is about. Use the passage's language and your own
    words, and leave the answer out. Reply with the question alone."""

    passage: SourceText = dspy.InputField()
    sentence: str = dspy.InputField()
    answer: str = dspy.InputField()
    searched: Annotated[str, Hidden()] = dspy.InputField()
    question: Annotated[str, Prose(QUESTION_WORDS), DryRunReply("{searched}")] = dspy.OutputField()


class AnswerBack(dspy.Signature):
    """Answer the question from the passages above in as few words as will do. If they give no answer, or several
    different ones, reply none."""

    passages: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    meant: Annotated[str, Hidden()] = dspy.InputField()
    answer: Annotated[str, Prose(QUESTION_WORDS), DryRunReply("{meant}")] = dspy.OutputField()
