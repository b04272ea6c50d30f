"""StructGPT's stages: those for graphs, then tables, then databases. A class's docstring is its prompt."""

from typing import Annotated, Literal

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.fields import DryRunReply, Hidden, OneOf, Prose, Secondary, Shaped, ShapedBy

# What a dry run replies for a query, and the grammar that holds a local model to one
A_TYPICAL_QUERY = DryRunReply("SELECT count(*) AS matching_rows WHERE 1 = 1 AND 2 = 2 ORDER BY 1 DESC LIMIT 1")
A_QUERY = Shaped(
    r"""root ::= ("SELECT" | "WITH") "\n"? line ("\n" line)* ";"?
line ::= ([^;\n'"] | quoted) [^;\n'"]* (quoted [^;\n'"]*)*
quoted ::= "'" [^'\n]* "'" | "\"" [^"\n]* "\"" """
)

# Descriptions of output fields
THE_QUERY = "the query, or none if the tables do not hold what is asked"
THE_CAVEAT = "why there is no query, what you had to assume, or the unit of a scaled amount; otherwise leave this out"
THE_NEXT_STEP = (
    "only if the answer is an explanation that no one query gives, such as why a figure moved: your query is then a "
    "first look, and this says what you will look at once you see its result; otherwise leave this out"
)
AN_ASSUMPTION = "what you had to assume, such as a unit; otherwise leave this out"
WHY_NO_PATH = "if no chain fits, the path is none and this says why; otherwise leave this out"
THE_AIM = "the kind of question; look up if all that is reached is the answer"
CAVEAT_WORDS = 20

Aim = Literal["look up", "count", "filter", "superlative", "sum or average", "yes or no", "comparison"]
"""The type of a question on a graph. Stages give it in the output `aim` or `then`."""

# Wording that code puts into inputs
AN_EXAMPLE = "e.g. {}"
A_SPAN = "from {} to {}"
ROW_ORDER = "rowid numbers the rows as the file orders them, from 1"
A_TYPED_RELATION = "{} (from {} to {})"
REACHED = "{origin} > {path} = {sample}"
EVERYTHING = "everything"
NONE = "none"
NOT_FOUND = "not found"
NOTHING_FOLLOWED = "nothing yet"


# Graphs


class SelectPath(dspy.Signature):
    """Give the shortest chain of relations that leads from X to the answer. ~ follows a relation backwards."""

    relations: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    paths: list[str] = dspy.InputField()
    path: Annotated[str, OneOf("paths")] = dspy.OutputField()
    then: Annotated[Aim, Secondary()] = dspy.OutputField(desc=THE_AIM, default="look up")
    caveat: Annotated[str, Secondary()] = dspy.OutputField(desc=WHY_NO_PATH, default="")


class SelectRelations(dspy.Signature):
    """Give the next relation to follow on the way from X to the answer, or none. ~ follows a relation backwards."""

    relations: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    followed: str = dspy.InputField()
    candidates: list[str] = dspy.InputField()
    chosen: Annotated[list[str], OneOf("candidates", max_items=2)] = dspy.OutputField()


class JudgeSufficiency(dspy.Signature):
    """Have the relations followed from X reached what the question asks for? Reply yes or no."""

    triples: str = dspy.InputField()
    question: str = dspy.InputField()
    followed: str = dspy.InputField()
    suffices: bool = dspy.OutputField()


class SelectAnswers(dspy.Signature):
    """List every entity in these triples that answers the question."""

    triples: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    entities: list[str] = dspy.InputField()
    answers: Annotated[list[str], OneOf("entities")] = dspy.OutputField()


class ChooseAim(dspy.Signature):
    """Classify the question. look up: a plain who, what, which or when question, however long. count: how many.
    filter: it has a condition on a number or a date. superlative: the most, first, last, longest or the like. sum or
    average. yes or no: it can be answered with yes or no. comparison: of two named things."""

    question: str = dspy.InputField()
    aims: list[str] = dspy.InputField()
    aim: Annotated[str, OneOf("aims")] = dspy.OutputField()


AIM_EXAMPLES = tuple(
    {"question": question, "aim": aim}
    for question, aim in (
        ("Who built X?", "look up"),
        ("How many ships does X own?", "count"),
        ("which ships have the same owner as X", "look up"),
        ("Which is the oldest ship of X?", "superlative"),
        ("Did X build the Argo?", "yes or no"),
        ("the builder of X also built ships in which ports", "look up"),
        ("Which ships of X were built before 1900?", "filter"),
        ("What is the average weight of the ships of X?", "sum or average"),
        ("what are the flags of the ships that share a captain with X", "look up"),
        ("Which is heavier, X or the Argo?", "comparison"),
        ("Who built the most ships of X?", "superlative"),
        ("What was the first ship built by X?", "superlative"),
        ("Is X heavier than 50 tons?", "yes or no"),
        ("What is the shortest mast on X?", "superlative"),
        ("what is the launch date of X", "look up"),
        ("Which is the latest voyage of X?", "superlative"),
        ("Was John Smith an X?", "yes or no"),
        ("Is X shorter than 20 metres?", "yes or no"),
        ("who sailed together with X", "look up"),
    )
)


class SelectSet(dspy.Signature):
    """Give the set of things in the graph that the question asks about as a whole, to count, rank or list them. A
    relation stands for all that it leads to, and ~relation for all that have it. Give none if the question is about one
    particular thing, or about something that the graph lacks."""

    relations: SourceText = dspy.InputField()
    types: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    sets: list[str] = dspy.InputField()
    chosen_set: Annotated[str, OneOf("sets")] = dspy.OutputField()
    then: Annotated[Aim, Secondary()] = dspy.OutputField(desc=THE_AIM, default="")


class WriteOperations(dspy.Signature):
    """Some things were reached in the graph. Write the operations that turn them into the answer, joined by |.
    list: they are the answer already, such as a stored amount
    keep A < V: those whose attribute A is <, <=, >, >=, = or != V, which is a number, a date or a "name"
    highest A, lowest A: the one with the greatest or latest A, or the least or earliest; highest A 3 gives three
    follow A: their A. show A: each of them with its A
    commonest A: the A that most of them have. count by A: how many have each A. Dates: year(A), month(A)
    count: how many they are. sum A, average A. multiply by N, divide by N: to change a number's unit
    any: yes if there is one. includes "name": yes if that is among them
    and "name", or "name", without "name": with those that the same relations reach from that name
    higher "name", lower "name": which of the two is that, by the same relations from that name
    difference "name": how far apart the two are, with no sign. These three may follow count, sum or average
    none: R, if the attributes do not hold what is asked, with the reason R
    For A you may write count(A), the number of A that each has, or value, the thing itself.

    How many ships of the fleet were built before 1900? keep built < 1900 | count
    Which ship is the heaviest? highest weight
    Who built the oldest ship? lowest built | follow builder
    Which builder has the most ships? highest count(~builder) if builders were reached, commonest builder if ships
    Is the Argo in the fleet? includes "Argo"
    Is the Argo over 50 tons? keep value > 50 | any
    Is the Argo heavier than the Nina? keep value > "Nina" | any
    Which is heavier, the Argo or the Nina? higher "Nina\""""

    relations: SourceText = dspy.InputField()
    reached: str = dspy.InputField()
    attributes: str = dspy.InputField()
    question: str = dspy.InputField()
    failed: str = dspy.InputField(default="")
    grammar: Annotated[str, Hidden()] = dspy.InputField(default="")
    operations: Annotated[str, ShapedBy("grammar"), DryRunReply("count")] = dspy.OutputField()
    caveat: Annotated[str, Secondary()] = dspy.OutputField(desc=AN_ASSUMPTION, default="")


class SelectConstraint(dspy.Signature):
    """Give the condition that the question puts on its answers, or none."""

    question: str = dspy.InputField()
    followed: str = dspy.InputField()
    conditions: list[str] = dspy.InputField()
    condition: Annotated[str, OneOf("conditions", listed=True)] = dspy.OutputField()


# Tables


class ChooseMethod(dspy.Signature):
    """Say how to answer from the table above. query: SQL can filter, count, add up, rank or compare its values. read:
    the cells have to be read and understood one by one."""

    table: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    method: Literal["query", "read"] = dspy.OutputField()


class SelectColumns(dspy.Signature):
    """List the columns needed for the question: those that it mentions, and the one that holds the answer."""

    table: SourceText = dspy.InputField()
    excerpt: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    candidates: list[str] = dspy.InputField()
    columns: Annotated[list[str], OneOf("candidates", max_items=6)] = dspy.OutputField()


class SelectRows(dspy.Signature):
    """List the rows needed for the question."""

    table: SourceText = dspy.InputField()
    excerpt: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    candidates: list[str] = dspy.InputField()
    rows: Annotated[list[str], OneOf("candidates")] = dspy.OutputField()


class AnswerFromCells(dspy.Signature):
    """Answer the question with the value from the table, and nothing else."""

    table: SourceText = dspy.InputField()
    excerpt: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    cells: list[str] = dspy.InputField()
    answers: Annotated[list[str], OneOf("cells", repeats=True)] = dspy.OutputField()


class AnswerFromRows(dspy.Signature):
    """Answer the question from the rows above. Give only the answer, and list several one a line."""

    table: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    answers: list[str] | None = dspy.OutputField()


class VerifyClaim(dspy.Signature):
    """Does the table show that the statement is true? Reply yes or no."""

    table: SourceText = dspy.InputField()
    excerpt: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    holds: bool = dspy.OutputField()


# Databases


class SelectTables(dspy.Signature):
    """List the tables needed for the question."""

    database: SourceText = dspy.InputField()
    excerpt: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    candidates: list[str] = dspy.InputField()
    tables: Annotated[list[str], OneOf("candidates", max_items=5)] = dspy.OutputField()


class WriteSql(dspy.Signature):
    """Write the simplest SQL query that answers the question from the tables above."""

    database: SourceText = dspy.InputField()
    pattern: Annotated[str, Hidden()] = dspy.InputField(default="")
    excerpt: str = dspy.InputField(default="")
    stored_values: str = dspy.InputField(default="")
    today: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    sql: Annotated[str | None, A_QUERY, A_TYPICAL_QUERY] = dspy.OutputField(desc=THE_QUERY)
    caveat: Annotated[str, Prose(CAVEAT_WORDS)] = dspy.OutputField(desc=THE_CAVEAT, default="")
    next_step: Annotated[str, Secondary(), Prose(CAVEAT_WORDS)] = dspy.OutputField(desc=THE_NEXT_STEP, default="")


class ReviewSql(dspy.Signature):
    """The query runs, but a check of the data found something. If the question means just that, repeat the query.
    Otherwise write a correct SQL query for the question."""

    database: SourceText = dspy.InputField()
    stored_values: str = dspy.InputField(default="")
    today: str = dspy.InputField(default="")
    query: str = dspy.InputField()
    findings: list[str] = dspy.InputField()
    question: str = dspy.InputField()
    sql: Annotated[str | None, A_QUERY, A_TYPICAL_QUERY] = dspy.OutputField(desc=THE_QUERY)
    caveat: Annotated[str, Prose(CAVEAT_WORDS)] = dspy.OutputField(desc=THE_CAVEAT, default="")


class RepairSql(dspy.Signature):
    """The query failed. Write a correct SQL query for the question, with only the tables and columns above."""

    database: SourceText = dspy.InputField()
    failures: list[str] = dspy.InputField()
    stored_values: str = dspy.InputField(default="")
    today: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    sql: Annotated[str | None, A_QUERY, A_TYPICAL_QUERY] = dspy.OutputField(desc=THE_QUERY)
    caveat: Annotated[str, Prose(CAVEAT_WORDS)] = dspy.OutputField(desc=THE_CAVEAT, default="")
