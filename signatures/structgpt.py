"""StructGPT's stages."""

from typing import Annotated

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.fields import OneOf, Shaped, Typically, Unspoken

A_TYPICAL_QUERY = Typically("SELECT count(*) AS matching_rows WHERE 1 = 1 AND 2 = 2 ORDER BY 1 DESC LIMIT 1")
A_QUERY = Shaped('root ::= "SELECT " [^;\\n]+ ";"?')
# A small model repeats its mistake when asked to repair it. This leaves it no way to: only real names, in a plain
# query whose joins code adds.
A_PLAIN_QUERY = Shaped(
    r"""root ::= "SELECT " "DISTINCT "? item (", " item){0,6} " FROM " tables where? group? order? limit? ";"?
item ::= "*" | value
value ::= columns | "COUNT(*)" | ("COUNT" | "SUM" | "AVG" | "MIN" | "MAX") "(" "DISTINCT "? columns ")"
where ::= " WHERE " test ((" AND " | " OR ") test){0,3}
test ::= columns (compare (constant | inner) | " NOT"? (" LIKE " constant | " IN " inner) | " IS " "NOT "? "NULL")
inner ::= "(SELECT " value " FROM " tables (" WHERE " columns compare constant)? ")"
compare ::= " " ("=" | "!=" | "<" | ">" | "<=" | ">=") " "
constant ::= "-"? [0-9]{1,15} ("." [0-9]{1,6})? | "'" ([^'\n] | "''"){0,80} "'"
group ::= " GROUP BY " columns (" HAVING " value compare constant)?
order ::= " ORDER BY " value (" ASC" | " DESC")?
limit ::= " LIMIT " [0-9]{1,4}""",
    terminals=("tables", "columns"),
)


class SelectPath(dspy.Signature):
    """Give the shortest chain of relations that leads from X to the answer. ~ follows a relation backwards."""

    relations: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    paths: list[str] = dspy.InputField()
    path: Annotated[str, OneOf("paths")] = dspy.OutputField()


class SelectRelations(dspy.Signature):
    """Give the next relation to follow on the way from X to the answer. ~ follows a relation backwards."""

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


class SelectConstraint(dspy.Signature):
    """Give the condition that the question puts on its answers, or none."""

    question: str = dspy.InputField()
    followed: str = dspy.InputField()
    conditions: list[str] = dspy.InputField()
    condition: Annotated[str, OneOf("conditions", listed=True)] = dspy.OutputField()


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
    answers: Annotated[list[str], OneOf("cells")] = dspy.OutputField()


class VerifyClaim(dspy.Signature):
    """Does the table show that the statement is true? Reply yes or no."""

    table: SourceText = dspy.InputField()
    excerpt: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    holds: bool = dspy.OutputField()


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
    pattern: Annotated[str, Unspoken()] = dspy.InputField(default="")
    excerpt: str = dspy.InputField(default="")
    stored_values: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    sql: Annotated[str, A_QUERY, A_TYPICAL_QUERY] = dspy.OutputField()


class SelectQuery(dspy.Signature):
    """Give the SQL query that answers the question, or none."""

    database: SourceText = dspy.InputField()
    queries: list[str] = dspy.InputField()
    question: str = dspy.InputField()
    query: Annotated[str, OneOf("queries", listed=True)] = dspy.OutputField()


class RepairSql(dspy.Signature):
    """The query failed. Write a simpler SQL query for the question, with only the tables and columns above."""

    database: SourceText = dspy.InputField()
    tables: list[str] = dspy.InputField()
    columns: list[str] = dspy.InputField()
    failures: list[str] = dspy.InputField()
    stored_values: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    sql: Annotated[str, A_PLAIN_QUERY, A_TYPICAL_QUERY] = dspy.OutputField()
