"""What extraction returns: a row of cells for each file."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any, Literal, TypeAlias

from sourcewise.core.answer import Answer
from sourcewise.core.evidence import PassageEvidence
from sourcewise.core.usage import Usage
from sourcewise.programs.extract.fields import DOUBTS_COLUMN, FILE_COLUMN, Field
from sourcewise.programs.texts import counted

MOST_WARNINGS = 20

Value: TypeAlias = str | int | float | bool
"""A date is text, as YYYY-MM-DD."""
CellStatus = Literal["stated", "inferred", "ambiguous", "unsupported", "withheld", "missing"]


@dataclass(frozen=True)
class Cell:
    """One field of one file.

    Its value is `stated` in its passage, `inferred` from it by the model, `ambiguous` there, or `unsupported` by any.
    It has no value if that is `missing` from the text, or `withheld` for the reason in its note.
    """

    status: CellStatus = "missing"
    value: Value | None = None
    passage: PassageEvidence | None = None
    note: str = ""
    """What a reader of the value alone would miss."""
    alternatives: tuple[Value, ...] = ()
    """The two values that it may have, if the text's date or figure can be read in two ways."""

    @property
    def is_settled(self) -> bool:
        """Whether it has a value with a passage, so that no more of the file need be read for it."""
        return self.value is not None and self.passage is not None

    @property
    def is_doubtful(self) -> bool:
        """Whether someone should look at the file."""
        return self.status in ("ambiguous", "unsupported", "withheld")


@dataclass(frozen=True)
class Row:
    """One file's cells, by their fields' names. A file that failed has an `error`, and no cells."""

    file: str
    cells: dict[str, Cell] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    """Doubts about how the file was read."""
    error: str = ""
    met_outage: bool = False
    """Whether it failed through no fault of the file's or the program's."""
    usage: Usage = field(default_factory=Usage)

    def cell(self, name: str) -> Cell:
        """Return a field's cell, which is empty if the file failed."""
        return self.cells.get(name, Cell())

    def doubts(self, *, with_notes: bool = False) -> list[str]:
        """Return all that may be wrong with the row. `with_notes` adds the notes of cells that are not doubtful."""
        if self.error:
            return [f"Not read. {self.error}"]
        noted = {name: cell for name, cell in self.cells.items() if cell.is_doubtful or (with_notes and cell.note)}
        return [*(f"{name}: {cell.note}" for name, cell in noted.items()), *self.warnings]


@dataclass(frozen=True)
class Extraction:
    """The fields that were asked for, and a row for each file."""

    fields: Sequence[Field]
    rows: Sequence[Row]

    @property
    def columns(self) -> list[str]:
        """`file`, and then each field's name."""
        return [FILE_COLUMN, *(field.name for field in self.fields)]

    @property
    def values(self) -> list[list[Any]]:
        """Each file's name and typed values, with None for an empty cell."""
        return [[row.file, *(row.cell(field.name).value for field in self.fields)] for row in self.rows]

    @property
    def failed(self) -> list[Row]:
        """The rows of the files that could not be read."""
        return [row for row in self.rows if row.error]

    @property
    def files_read(self) -> int:
        """How many files did not fail."""
        return len(self.rows) - len(self.failed)

    @property
    def coverage(self) -> str:
        """A sentence that says how many files were read."""
        files = counted(len(self.rows), "file")
        if self.failed:
            return f"Read {self.files_read:,} of {files}."
        return f"Read {files}."

    @property
    def warnings(self) -> list[str]:
        """The first doubts, each after its file's name. Files that failed come first."""
        doubts = []
        for row in sorted(self.rows, key=lambda row: not row.error):
            doubts += [f"{row.file}: {doubt}" for doubt in row.doubts()]
        return first_doubts(doubts)

    def cited_table(self) -> tuple[list[str], list[list[Any]]]:
        """Return a header and rows for a sheet: the values, then the passage behind each, and then any doubts."""
        header = [*self.columns, *(field.passage_column for field in self.fields), DOUBTS_COLUMN]
        table = []
        for row in self.rows:
            values: list[Value | date | None] = []
            passages = []
            for column in self.fields:
                cell = row.cell(column.name)
                is_date = column.type == "date" and cell.value is not None
                values.append(date.fromisoformat(str(cell.value)) if is_date else cell.value)
                passages.append(cell.passage.citation if cell.passage else None)
            table.append([row.file, *values, *passages, " ".join(row.doubts(with_notes=True)) or None])
        return header, table

    def to_answer(self) -> Answer:
        """Return the table as an answer, whose `cells` say what stands behind each value."""
        records = []
        evidence = []
        inferred = 0
        for row in self.rows:
            for name, cell in row.cells.items():
                records.append({"file": row.file, "field": name, **asdict(cell)})
                if cell.passage:
                    evidence.append(cell.passage)
                if cell.status == "inferred":
                    inferred += 1

        answer = Answer.of(self.values, columns=self.columns, evidence=dict.fromkeys(evidence), warnings=self.warnings)
        answer.caveat = self.coverage
        if inferred:
            answer.caveat += f" The model inferred {counted(inferred, 'value')} that the text does not give as such."
        answer.usage = sum((row.usage for row in self.rows), Usage())
        answer["cells"] = records
        answer["failed"] = {row.file: row.error for row in self.failed}
        return answer


def first_doubts(doubts: list[str]) -> list[str]:
    """Return as many doubts as an answer shows, and then how many more there are."""
    if len(doubts) > MOST_WARNINGS:
        return [*doubts[:MOST_WARNINGS], f"And {len(doubts) - MOST_WARNINGS:,} more doubts."]
    return doubts
