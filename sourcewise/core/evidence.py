"""Evidence: pieces of a source that code, not the model, put behind an answer."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from sourcewise.core.text import one_line


@dataclass(frozen=True)
class TripleEvidence:
    """An edge of a graph, in its stored direction."""

    source: str
    head: str
    relation: str
    tail: str
    kind: Literal["triple"] = field(default="triple", init=False)

    def __str__(self) -> str:
        return f"({self.head}, {self.relation}, {self.tail})"


@dataclass(frozen=True)
class QueryEvidence:
    """A query that ran, and its result."""

    source: str
    sql: str
    columns: list[str]
    rows: list[list[Any]]
    kind: Literal["query"] = field(default="query", init=False)
    secret_columns: list[int] = field(
        default_factory=list, kw_only=True, metadata={"exclude_if": lambda found: not found}
    )
    """The positions of the columns that are made from credentials or personal numbers, which no model is shown.

    `exclude_if` has pydantic leave an empty list out of the JSON, as `as_data` does.
    """

    @property
    def as_written(self) -> str:
        """The query before code removed any trap from it."""
        return self.sql


@dataclass(frozen=True)
class RewrittenQueryEvidence(QueryEvidence):
    """A query from which code removed a trap: `written` is what the model wrote, and `sql` what ran."""

    written: str

    @property
    def as_written(self) -> str:
        """The query as the model wrote it."""
        return self.written


@dataclass(frozen=True)
class CellsEvidence:
    """Part of a table. `row_ids` count the table's rows from 1."""

    source: str
    table: str
    columns: list[str]
    row_ids: list[int]
    rows: list[list[Any]]
    kind: Literal["cells"] = field(default="cells", init=False)


@dataclass(frozen=True)
class PassageEvidence:
    """A passage of a document: its own `text`, from `start` up to `end`. `page` counts pages or slides from 1."""

    source: str
    text: str
    start: int
    end: int
    page: int | None = None
    printed_page: str | None = None
    slide: int | None = None
    attachment: str | None = None
    """The file in a mail that the passage is from."""
    kind: Literal["passage"] = field(default="passage", init=False)

    @property
    def place_in_file(self) -> str:
        """Its attachment and page, if it has them, as in `attachment terms.pdf, page 4 (printed 2)`."""
        places = []
        if self.attachment:
            places.append(f"attachment {self.attachment}")
        if self.page:
            page = f"{'slide' if self.slide else 'page'} {self.page}"
            if self.printed_page not in (None, str(self.page)):
                page += f" (printed {self.printed_page})"
            places.append(page)
        return ", ".join(places)

    @property
    def citation(self) -> str:
        """The passage on one line, and then its place in its file."""
        if not self.place_in_file:
            return one_line(self.text)
        return f"{one_line(self.text)} ({self.place_in_file})"


Evidence: TypeAlias = TripleEvidence | QueryEvidence | CellsEvidence | PassageEvidence


def as_data(item: Evidence) -> dict[str, Any]:
    """Return a piece of evidence as JSON data. A query has `secret_columns` only if there are some."""
    data = asdict(item)
    if isinstance(item, QueryEvidence) and not item.secret_columns:
        del data["secret_columns"]
    return data
