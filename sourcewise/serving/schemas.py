"""The JSON that callers send and get, as types. The OpenAPI document and the MCP tools' schemas are made from them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, RootModel

from sourcewise.core.answer import Status
from sourcewise.core.evidence import Evidence, PassageEvidence, RewrittenQueryEvidence
from sourcewise.core.source import Kind
from sourcewise.programs.extract.table import CellStatus, Value

Choices = Annotated[list[str] | None, Field(description="The options of a multiple-choice question.")]
EarlierTurns = Annotated[
    list[tuple[str, Any] | dict[str, Any]] | None,
    Field(description="For a follow-up: earlier answers, or pairs of a question and its answer, the oldest first."),
]


class Question(BaseModel, extra="forbid"):
    """One question of the sources."""

    question: str
    choices: Choices = None
    history: EarlierTurns = None


class Invocation(BaseModel, extra="forbid"):
    """One question, or several. MLflow's other forms of request are taken too."""

    inputs: Question | str | list[Question | str]


class EvidenceJson(RootModel[RewrittenQueryEvidence | Evidence]):
    """A passage, a query, some cells or a triple."""


class ReadingJson(BaseModel):
    """The result under one way to read a table."""

    flags: str = Field(description="The flags that choose this way at start-up.")
    options: dict[str, str]
    causes: list[str]
    answer: str
    values: list[Any]
    columns: list[str]


class UsageJson(BaseModel, extra="allow"):
    """What the model's calls took."""

    calls: int
    replayed_calls: int
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    seconds: float
    cost: float | Literal["unknown"] = Field(description="In US dollars.")


class FirstAttempt(BaseModel):
    """What the first model said, before a stronger one was asked."""

    model: str
    answer: str
    probability: float | None


class AnswerJson(BaseModel, extra="allow"):
    """An answer with its evidence. A program may add fields of its own."""

    status: Status = Field(description="If it is `ambiguous`, `values` are only candidates: see `readings`.")
    question: str = Field(description="The question as it was answered: for a follow-up, the whole one.")
    answer: str = Field(description="The answer as text, with its first values.")
    values: list[Any] = Field(description="Every value; a list for each row, if there are several columns.")
    columns: list[str]
    probability: float | None = Field(description="The chance that the answer is right, or null if unknown.")
    caveat: str = Field(description="What the model assumed, or why it found nothing.")
    warnings: list[str]
    evidence: list[EvidenceJson]
    readings: list[ReadingJson]
    steps: list[str]
    fallback: bool = Field(description="Whether the method gave way to a simpler one.")
    model: str
    escalated_from: FirstAttempt | None = Field(default=None, exclude_if=lambda attempt: attempt is None)
    usage: UsageJson


class CellJson(BaseModel):
    """One field of one file, with the passage behind it."""

    file: str
    field: str
    status: CellStatus = Field(description="Check the file if it is `ambiguous`, `unsupported` or `withheld`.")
    value: Value | None
    passage: PassageEvidence | None
    note: str


class ExtractionJson(BaseModel):
    """A table with a row for each file."""

    columns: list[str]
    values: list[list[Value | None]]
    cells: list[CellJson]
    failed: dict[str, str] = Field(description="Each file that was not read, and why.")
    caveat: str
    warnings: list[str]
    model: str
    usage: UsageJson


class SourceJson(BaseModel, extra="allow"):
    """A source. A document also has `words`, a table or database `tables`, and a graph `relations`."""

    name: str
    kind: Kind
    warnings: list[str]


class SourcesJson(BaseModel):
    """The sources that the server answers from."""

    sources: list[SourceJson]
    warnings: list[str] = []


class Failure(BaseModel):
    """A question that could not be answered."""

    status: Literal["failed"]
    question: str
    error: str


class Predictions(BaseModel):
    """An answer or a failure for each question, in their order."""

    predictions: list[AnswerJson | Failure]


class Refusal(BaseModel):
    """Why a request was not served."""

    error_code: str
    message: str
