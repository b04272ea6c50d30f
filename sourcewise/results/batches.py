"""The answers to many questions in one file: a row for each, with nothing cut."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass

from sourcewise.core.answer import Answer, in_words
from sourcewise.core.evidence import CellsEvidence, Evidence, PassageEvidence, QueryEvidence, RewrittenQueryEvidence
from sourcewise.core.spreadsheets import Rows, as_text, csv_text, workbook_bytes
from sourcewise.core.text import one_line
from sourcewise.results.tables import result_of
from sourcewise.scoring.loop import Outcome

HEADER = ("id", "question", "answer", "status", "evidence", "warnings", "error", "table")


@dataclass
class Entry:
    """One question of a batch. It has no `answer` if it failed."""

    outcome: Outcome
    answer: Answer | None


def batch_file(entries: Sequence[Entry], suffix: str) -> str | bytes:
    """Return the content of a file with this suffix.

    `table` holds an answer's values under their header, as CSV. In a workbook it names a sheet, if they are several.
    """
    is_workbook = suffix.lower() == ".xlsx"
    rows: list[Sequence[str]] = [HEADER]
    sheets: dict[str, Rows] = {"Result": rows}
    for number, entry in enumerate(entries, start=1):
        table = _table(entry.answer)
        if is_workbook and table and (len(table) > 2 or len(table[0]) > 1):
            name = f"Answer {number}"
            sheets[name] = table
            rows.append([*_cells(entry), f"See the sheet {name}"])
        else:
            rows.append([*_cells(entry), _as_lines(table)])
    return workbook_bytes(sheets) if is_workbook else csv_text(rows)


def whole_text(answer: Answer) -> str:
    """Return the answer's text, with every value where it would list only the first."""
    text: str = answer.answer
    for reading in answer.readings:
        whole = in_words(reading.values, most=None)
        text = text.replace(f"{reading.flags}: {in_words(reading.values)}", f"{reading.flags}: {whole}", 1)
    return text.replace(in_words(answer.values), in_words(answer.values, most=None), 1)


def _cells(entry: Entry) -> list[str]:
    outcome = entry.outcome
    answer = entry.answer
    if answer is None:
        return [outcome.id, outcome.question, "", "failed", "", "", outcome.error or ""]
    evidence = "\n".join(f"{item.source}: {_evidence_in_words(item)}" for item in answer.evidence)
    warnings = "\n".join(filter(None, [answer.caveat, *answer.warnings]))
    return [outcome.id, outcome.question, whole_text(answer), answer.status, evidence, warnings, ""]


def _table(answer: Answer | None) -> Rows:
    """Return the header and rows. One value with no header is all in the answer's text."""
    if answer is None:
        return []
    header, rows = result_of(answer)
    if answer.columns or len(rows) > 1 or len(header) > 1:
        return [header, *rows]
    return []


def _as_lines(table: Rows) -> str:
    """Return a table as CSV.

    People paste these lines into a sheet of their own, so here too no text may pass for a formula.
    """
    lines = io.StringIO()
    csv.writer(lines).writerows(map(as_text, row) for row in table)
    return lines.getvalue().removesuffix("\r\n")


def _evidence_in_words(item: Evidence) -> str:
    if isinstance(item, PassageEvidence):
        return _passage_in_words(item)
    if isinstance(item, RewrittenQueryEvidence):
        return f"{item.sql}\n  as written: {item.written}"
    if isinstance(item, QueryEvidence):
        return item.sql
    if isinstance(item, CellsEvidence):
        return f"rows {', '.join(map(str, item.row_ids))} of {item.table}"
    return str(item)


def _passage_in_words(passage: PassageEvidence) -> str:
    places = []
    if passage.attachment:
        places.append(f"attachment {passage.attachment}")
    if passage.page:
        places.append(f"{'slide' if passage.slide else 'page'} {passage.page}")
    if not places:
        return one_line(passage.text)
    return f"{one_line(passage.text)} ({', '.join(places)})"
