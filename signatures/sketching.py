"""The stages by which a small model finds the fields that a question on a collection needs."""

from typing import Annotated, Literal

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.fields import DryRunReply, Hidden, Shaped, ShapedBy
from sourcewise.signatures.extracting import A_WORD

# With one word for its table, it cannot hide a condition in that name, as in leeds_tenants.
# A grammar cannot say "up to FROM", so what it selects has no capital F.
A_SKETCH = Shaped(r'root ::= "SELECT " [^\n;F]+ "FROM " [a-z]+ (" " [^\n;]+)?')
WITH_NO_COLUMN = DryRunReply("SELECT count(*) FROM files")

# How a column is asked for. A small model's own descriptions add what the question never said.
OF_A_RECORD = "the {column} of the {record}"
WHERE_A_PARTY_IS = "the {column} in which the {party} is based"
WHETHER_IT_HAS = "whether the {record} has {column}"
WITH_CONDITIONS = "{question} (Only rows where {conditions}.)"
NO_FIELD_HOLDS = "{plan}\nThe files mention this, but none of those fields holds it: {texts}"
EACH_IS_ABOUT = "{files}\n\nEach file is about one {record}."


class NameRecord(dspy.Signature):
    """Each of the files above is about one thing of the same kind. Say in one word what kind of thing that is."""

    files: SourceText = dspy.InputField()
    common_words: str = dspy.InputField()
    grammar: Annotated[str, Hidden()] = dspy.InputField()
    record: Annotated[str, ShapedBy("grammar"), DryRunReply("file")] = dspy.OutputField()


class SketchQuery(dspy.Signature):
    """Imagine one table with a row for each of the files above, and a column for anything that a file states. Write the
    SQL query that answers the question, with names that say what the table and its columns hold. Name a person or an
    organization by the part that it plays, as buyer or seller."""

    files: SourceText = dspy.InputField()
    question: str = dspy.InputField()
    sketch: Annotated[str, A_SKETCH, WITH_NO_COLUMN] = dspy.OutputField()


class TypeColumns(dspy.Signature):
    """List the columns that the query uses, each with its type: text, number, date or boolean."""

    sketch: str = dspy.InputField()
    grammar: Annotated[str, Hidden()] = dspy.InputField()
    typed_columns: Annotated[str, ShapedBy("grammar")] = dspy.OutputField()


class NameRole(dspy.Signature):
    """Each of the files above is about another person or organization. Say in one word which part they play in it."""

    files: SourceText = dspy.InputField()
    record: str = dspy.InputField()
    role: Annotated[str, A_WORD, DryRunReply("party")] = dspy.OutputField()


ROLE_EXAMPLES = tuple(
    {"record": record, "role": role}
    for record, role in (
        ("lease", "tenant"),
        ("loan", "borrower"),
        ("referral", "patient"),
        ("invoice", "supplier"),
        ("payment", "recipient"),
    )
)


class ClassifyRecord(dspy.Signature):
    """Say what kind of thing the record is.
    deal: money, goods or rights that go from one party to another
    event: something that happens, is done or stands at some place"""

    record: str = dspy.InputField()
    kind: Literal["deal", "event"] = dspy.OutputField()


RECORD_EXAMPLES = tuple(
    {"record": record, "kind": kind}
    for record, kind in (("loan", "deal"), ("repair", "event"), ("fire", "event"), ("invoice", "deal"))
)

# Each is on another kind of file, since a small model copies the names that several examples share.
_EXAMPLES = (
    (
        "How many voyages took longer than 30 days?",
        "SELECT count(*) FROM voyages WHERE duration_days > 30",
        "duration_days number",
    ),
    (
        "Which Leeds companies pay a rent of over £900 a month?",
        "SELECT tenant FROM leases WHERE city = 'Leeds' AND monthly_rent > 900",
        "tenant text, city text, monthly_rent number",
    ),
    (
        "Among the loans that began in 1998, who borrowed the most?",
        "SELECT borrower FROM loans WHERE start_date LIKE '1998-%' ORDER BY amount DESC LIMIT 1",
        "borrower text, start_date date, amount number",
    ),
    (
        "What did the Hull repairs that needed a permit cost altogether?",
        "SELECT sum(cost) FROM repairs WHERE city = 'Hull' AND permit_required = 1",
        "cost number, city text, permit_required boolean",
    ),
    (
        "Whose referrals name no doctor?",
        "SELECT patient FROM referrals WHERE doctor IS NULL",
        "patient text, doctor text",
    ),
    (
        "Name the two organizations with the biggest invoices.",
        "SELECT supplier FROM invoices ORDER BY amount DESC LIMIT 2",
        "supplier text, amount number",
    ),
    (
        "Which Oslo organization's policy began first?",
        "SELECT policyholder FROM policies WHERE city = 'Oslo' ORDER BY start_date LIMIT 1",
        "policyholder text, city text, start_date date",
    ),
    (
        "How many Bergen orders were shipped in the last quarter of 2001?",
        "SELECT count(*) FROM orders WHERE city = 'Bergen' AND shipping_date BETWEEN '2001-10-01' AND '2001-12-31'",
        "city text, shipping_date date",
    ),
    (
        "Who won the third highest prize?",
        "SELECT winner FROM prizes ORDER BY amount DESC LIMIT 1 OFFSET 2",
        "winner text, amount number",
    ),
    (
        "Of those who must take a test, who has the earliest licence?",
        "SELECT licensee FROM licences WHERE test_required = 1 ORDER BY issue_date LIMIT 1",
        "licensee text, test_required boolean, issue_date date",
    ),
    (
        "Which country's authors wrote the fewest pages on average?",
        "SELECT country FROM papers GROUP BY country ORDER BY avg(page_count) LIMIT 1",
        "country text, page_count number",
    ),
)
SKETCH_EXAMPLES = tuple({"question": question, "sketch": sketch} for question, sketch, _ in _EXAMPLES)
TYPE_EXAMPLES = tuple({"sketch": sketch, "typed_columns": typed} for _, sketch, typed in _EXAMPLES)
