"""PEARL's stages and seed actions, and the planner and actions of `mixed`."""

from typing import Annotated, Literal

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.fields import DryRunReply, Hidden, Prose, Secondary, Shaped, ShapedBy
from sourcewise.signatures.documents import THE_PASSAGES, WHETHER_INFERRED

# The library before any mining.
SEED_ACTIONS = (
    "FIND_FACTS(CTX, X) : Gather what the text tells about X.",
    "FIND_CAUSE(CTX, X) : Explain why X happens or is so.",
    "COMPARE(CTX, X, Y) : Say how X and Y are alike and how they differ.",
    "INFER(CTX, X, Y) : Work out X from the text and from the finding Y.",
    "QUOTE(CTX, X) : Copy the words of the text that concern X.",
    "SUMMARIZE(CTX) : Retell the whole text briefly.",
    "FIND_THEME(CTX) : State the point that the text makes.",
)
# The whole library in the paper's ablation with one free-form action.
SINGLE_ACTION = "DO(CTX, X) : Do as the instruction says, with regard to X."
CONCAT_ACTION = "CONCAT(A, B, ...) : Join earlier outputs."
# The actions of a plan across sources.
SOURCE_ACTIONS = (
    "ASK(SOURCE, QUESTION) : Put one simple question to one source. The output may be a table of any size. "
    "{step1} in the question stands for that step's output, if that is one value or a few.",
    "CALCULATE(EXPRESSION) : Compute or compare single outputs, with + - * / == != < >, sum, count, min, max, round. "
    "Thousands and millions are already multiplied out.",
)
# The actions on tables, in either kind of plan. A plan is offered `EACH` only with several documents.
EACH_ACTION = (
    "EACH(FIELD, ...) : Read every document, and give a table with a row for each: its file's name, and these fields. "
    "Use it to list, filter, count, rank or total across the files. A field is a plain value that a file gives, of "
    'the type text, number, date or boolean. As in EACH("ship:text=its name", "crates:number=how many it carried")'
)
QUERY_ACTION = (
    "QUERY(A, ..., QUESTION) : Answer a question in words from earlier outputs, as tables: join, filter, count, rank "
    'or total their rows. As in QUERY(step1, step2, "What are the cargo and the quota of each ship?")'
)

# The grammars of `ReadQuantity`'s outputs.
A_NUMBER = Shaped('root ::= "-"? [0-9]{1,18} ("." [0-9]{1,9})?')
A_UNIT = Shaped('root ::= "none" | [A-Z]{3} | [^\\n A-Z] [^\\n ]?')

# Wording that code fills in and gives to a stage as an input.
A_MENTION = "{name}, the only source that mentions: {words}"
A_FINDING = "{asked} -> {found}"
A_LONG_TABLE = "a table of {count} rows, with the columns {columns}"
AN_INVALID_PLAN = "{plan}\nError: {fault}"
A_TEXT_OUTPUT = "{name} says: {text}"
A_PLAN_TO_FOLLOW = "Follow this plan.\n{plan}"
SOME_FINDINGS = "These findings may help.\n{findings}\nNow give the answer, with no heading: {question}"

# The plans that a dry run executes, to estimate the calls.
A_PLAN_ON_A_TEXT = (
    "- LOOK(CTX) : Look.\n"
    "1. step1 = LOOK(CTX) : What is there?\n"
    "2. step2 = LOOK(CTX) : What is there?\n"
    "3. step3 = LOOK(CTX) : What is there?\n"
)
A_PLAN_ACROSS_SOURCES = '1. a = ASK({source}, "Which?")\n2. b = ASK({source}, "How many?")'
A_PLAN_ON_EACH_FILE = '1. a = EACH({fields})\n2. b = QUERY(a, "How many?")'
A_TYPICAL_PLAN = DryRunReply("{actions.typical_plan}", on_a_part="{actions.plan_on_a_part}", follows_demos=True)


class WritePlan(dspy.Signature):
    """Write a short plan that answers the question about a text, CTX, with the actions above. One step a line, like:
    1. step1 = FIND_FACTS(CTX, "the storm") : What does the storm do?
    2. step2 = INFER(CTX, "why the ship is late", step1) : Why is the ship late?
    An action takes CTX and then its arguments, each a quoted string or an earlier output. The answer is made of the
    outputs that no later step uses. If no action fits, first declare one on a line like:
    - NAME(CTX, X) : what it does"""

    actions: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    plans_that_failed: str = dspy.InputField()
    grammar: Annotated[str, Hidden()] = dspy.InputField()
    plan: Annotated[str, ShapedBy("grammar"), A_TYPICAL_PLAN] = dspy.OutputField()


# Until it is shown plans, a small model writes its guess where a step's question belongs.
PLAN_EXAMPLES = (
    {
        "question": "How does Ida feel about her brother?",
        "plan": '1. step1 = QUOTE(CTX, "Ida and her brother") : What does Ida say and do about her brother?\n'
        '2. step2 = INFER(CTX, "her feeling for him", step1) : What feeling does that show?',
    },
    {
        "question": "Why did the mayor resign?",
        "plan": '1. step1 = FIND_FACTS(CTX, "the resignation") : What happened just before the mayor resigned?\n'
        '2. step2 = FIND_CAUSE(CTX, "the mayor resigns") : What reason does the text give for it?',
    },
)


class WritePlanAcrossSources(dspy.Signature):
    """Write a plan that answers the question from the sources above. One step a line. Two plans, to show the form:
    1. step1 = ASK(document, "Which ship was late?")
    2. step2 = ASK(table, "What is the cargo of {step1}?")

    1. step1 = ASK(document, "How many ships sailed?")
    2. step2 = ASK(table, "How many ships are there?")
    3. step3 = CALCULATE("step1 == step2")"""

    actions: SourceText = dspy.InputField()
    worth_asking: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    plans_that_failed: str = dspy.InputField()
    sources: Annotated[list[str], Hidden()] = dspy.InputField()
    grammar: Annotated[str, Hidden()] = dspy.InputField()
    plan: Annotated[str, ShapedBy("grammar"), A_TYPICAL_PLAN] = dspy.OutputField()


class ReadQuantity(dspy.Signature):
    """Give the one amount that was found, so that code can calculate with it. Its scale and unit may stand in the notes
    on its source, as in "USD thousands"."""

    notes_on_the_source: str = dspy.InputField(default="")
    asked: str = dspy.InputField(default="")
    found: str = dspy.InputField()
    value: Annotated[str | None, A_NUMBER, DryRunReply("1")] = dspy.OutputField(
        desc="its digits, with only a decimal point; none if no amount, or more than one, is stated"
    )
    scale: Literal["one", "thousand", "million", "billion", "trillion"] = dspy.OutputField(default="one")
    unit: Annotated[str, A_UNIT] = dspy.OutputField(
        desc="a currency's code or a measure's symbol, such as USD or kg; none for a count or if not stated", default=""
    )


QUANTITY_EXAMPLES = tuple(
    {"notes_on_the_source": notes, "found": found, "value": value, "scale": scale, "unit": unit}
    for notes, found, value, scale, unit in (
        ("", "The repairs cost 12,400 pounds.", "12400", "one", "GBP"),
        ("", "In 1998 it sold for $3.5 million.", "3.5", "million", "USD"),
        ("SELECT sum(crates) FROM cargo", "8150", "8150", "one", "none"),
        ("", "The log does not say.", None, "one", "none"),
        ("fees: in thousands of yen; SELECT fee FROM fees", "61.2", "61.2", "thousand", "JPY"),
    )
)


class AnswerFromFindings(dspy.Signature):
    """Answer the question in a sentence or two, in its language, from the findings alone. Give the figures that the
    answer rests on, with their units, and calculate nothing yourself."""

    findings: list[str] = dspy.InputField()
    question: str = dspy.InputField()
    conclusion: Annotated[str, Prose(40)] = dspy.OutputField()


class ExecuteStep(dspy.Signature):
    """Carry out this action on the text above, which is CTX. Reply with the result alone, in a few sentences, and in
    the text's own words where they say it. If the text says nothing on it, reply: none"""

    text: SourceText = dspy.InputField()
    action: str = dspy.InputField()
    arguments: list[str] = dspy.InputField()
    instruction: str = dspy.InputField()
    most_words: Annotated[int, Hidden()] = dspy.InputField()
    result: Annotated[str | None, Prose("most_words")] = dspy.OutputField()
    cited: Annotated[str, Secondary()] = dspy.OutputField(desc=THE_PASSAGES, default="")
    inferred: Annotated[bool, Secondary()] = dspy.OutputField(desc=WHETHER_INFERRED, default=False)


class MineActions(dspy.Signature):
    """The actions above are the steps of plans that answer questions about a long text, CTX. Think what steps this
    question takes, and write one or two new actions for those that no action above does well. Each must serve many
    questions on other texts, so put X and Y in place of this one's names and details. Write one a line, and nothing
    else, as: NAME(CTX, X) : one sentence that says what to find or work out. If none is needed, reply: none"""

    actions: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    grammar: Annotated[str, Hidden()] = dspy.InputField()
    new_actions: Annotated[str, ShapedBy("grammar")] = dspy.OutputField()


class ReduceActions(dspy.Signature):
    """The actions above are the steps of plans that answer questions about a long text, CTX. Shorten the list: merge
    those that mean the same, and make narrow ones general, but keep each distinct kind of reasoning. Put the most
    widely useful first. Write one a line, and nothing else, as: NAME(CTX, X) : one sentence that says what to find or
    work out."""

    actions: SourceText = dspy.InputField()
    most_actions: str = dspy.InputField()
    grammar: Annotated[str, Hidden()] = dspy.InputField()
    reduced: Annotated[str, ShapedBy("grammar")] = dspy.OutputField()
