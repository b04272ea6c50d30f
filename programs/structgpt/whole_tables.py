"""Reading a small table whole, as a second opinion on a doubtful query."""

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.source import SourceText
from sourcewise.lm.errors import passing_over_a_failed_call
from sourcewise.lm.tokens import estimate_tokens
from sourcewise.programs.paging import SubTable
from sourcewise.programs.voting import further_samples, sample_count
from sourcewise.scoring.denotation import meaning
from sourcewise.sources.sql.linearise import cell_text
from sourcewise.sources.tables.table_file import TableFile

MOST_ROWS = 60
MOST_TOKENS = 1200
"""A longer table takes longer to read than all the queries take to write."""


def whole_table(source: TableFile, question: str) -> SourceText | None:
    """Return all the rows as a prompt shows them, if the file is one small table that can be read in only one way."""
    table = source.tables[0]
    if len(source.tables) > 1 or (table.row_count or 0) > MOST_ROWS:
        return None
    columns = table.column_names
    if source.doubts_in(table.name, columns):
        return None
    rows = Placeholders(question).hide_rows(columns, source.rows(table, columns))
    text = SubTable(source, table, columns).text(rows)
    return text if estimate_tokens(text.text) <= MOST_TOKENS else None


def readings_of(stage: dspy.Module, source: TableFile, question: str) -> list[Answer]:
    """Have the stage answer from the whole table, about half as often as queries are written."""
    text = whole_table(source, question)
    if text is None:
        return []

    def read() -> Answer:
        return _as_cells(source, stage(table=text, question=question).answers or [])

    with passing_over_a_failed_call():
        return [answer for answer in (read(), *further_samples(read, sample_count() // 2)) if answer.values]
    return []


def _as_cells(source: TableFile, texts: list[str]) -> Answer:
    """Return the cells that say these texts, with their rows. A count or a sum is no cell, and is `unsupported`."""
    table = source.tables[0]
    rows = source.rows(table, table.column_names)
    # Any small number lies in some cell by chance, so only a text is taken for one.
    cells = {meaning(cell_text(cell)): cell for row in rows.values() for cell in row if isinstance(cell, str)}
    wanted = [meaning(text) for text in texts]
    if not all(isinstance(value, str) and value in cells for value in wanted):
        answer = Answer.of(texts)
        answer.unsupported = True
        return answer
    values = [cells[value] for value in wanted]
    support = {row_id: row for row_id, row in rows.items() if any(value in row for value in values)}
    evidence = SubTable(source, table, table.column_names).evidence(support)
    return Answer.of(values, evidence=evidence, steps=["Read the whole table, since the queries were in doubt"])
