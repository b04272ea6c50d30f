"""An extraction as the table that a plan queries, with what is in doubt about its cells."""

from collections.abc import Sequence
from dataclasses import replace

from sourcewise.programs.extract import Extraction, Field
from sourcewise.programs.extract.fields import FILE_COLUMN
from sourcewise.programs.extract.units import in_another_unit
from sourcewise.programs.pearl.misreading import MISREAD_SHARES
from sourcewise.programs.pearl.tables import BOOLEAN, CellDoubt, OutputTable, type_of
from sourcewise.signatures.each_file import A_ROW_FOR_EACH_FILE, A_TRUTH_VALUE, THE_FILE
from sourcewise.sources.sql.schema import Column


def table_of_files(extraction: Extraction, *, file_last: bool, may_be_misread: bool) -> OutputTable:
    """Return the table to query. Worked examples name a row by its first text, and a question seldom means `file`."""
    columns = [Column(name=FILE_COLUMN, type="text", comment=THE_FILE)]
    for field in extraction.fields:
        columns.append(_column_of(field, [row.cell(field.name).value for row in extraction.rows]))
    rows = extraction.values
    if file_last:
        columns = [*columns[1:], columns[0]]
        rows = [[*cells, file] for file, *cells in rows]
    first_column = 0 if file_last else 1
    table = OutputTable(columns, rows, A_ROW_FOR_EACH_FILE, doubts=_doubts_about_cells(extraction, first_column))
    if not may_be_misread:
        return table
    shares = {column: MISREAD_SHARES[field.type] for column, field in enumerate(extraction.fields, first_column)}
    return replace(table, misread_shares=shares)


def _doubts_about_cells(extraction: Extraction, first_column: int) -> list[CellDoubt]:
    doubts = []
    for position, row in enumerate(extraction.rows):
        for column, field in enumerate(extraction.fields, first_column):
            cell = row.cell(field.name)
            if row.error:
                doubts.append(CellDoubt(position, column, f"{row.file}: Not read. {row.error}"))
            elif cell.is_doubtful:
                cause = f"{row.file}: {field.name}: {cell.note}"
                doubts.append(CellDoubt(position, column, cause, cell.status != "unsupported", cell.alternatives))
    for column, field in enumerate(extraction.fields, first_column):
        for position, note in in_another_unit(extraction, field).items():
            doubts.append(CellDoubt(position, column, f"{extraction.rows[position].file}: {field.name}: {note}"))
    return doubts


def _column_of(field: Field, cells: Sequence[object]) -> Column:
    if field.type == "boolean":
        comment = f"{field.description}; {A_TRUTH_VALUE}"
        return Column(name=field.name, type="integer", declared=BOOLEAN, comment=comment)
    if field.type == "number":
        return Column(name=field.name, type=type_of([0, *cells]), comment=field.description)
    return Column(name=field.name, type=field.type, comment=field.description)
