"""The files that `ask` writes for one answer or for many: CSV, a workbook or a report. Nothing in them is cut."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from sourcewise.core.answer import Answer, in_words
from sourcewise.core.evidence import CellsEvidence, Evidence, PassageEvidence, QueryEvidence, RewrittenQueryEvidence
from sourcewise.core.source import Source
from sourcewise.core.spreadsheets import Notes, Rows, as_text, csv_text, workbook_bytes
from sourcewise.core.text import clip
from sourcewise.results.charts import illustration_of
from sourcewise.results.citations import cited_result
from sourcewise.results.markup import TEMPLATES, render
from sourcewise.results.tables import note_on, result_of
from sourcewise.scoring.loop import Outcome

REPORT_SUFFIX = ".html"
ANSWER_SUFFIXES = (".csv", ".xlsx", REPORT_SUFFIX)
HEADER = ("id", "question", "answer", "status", "evidence", "warnings", "error", "table", "probability", "model")
LONGEST_LIST_OF_SOURCES = 300


@dataclass
class Entry:
    """One question of a batch. It has no `answer` if it failed."""

    outcome: Outcome
    sources: Sequence[Source]
    answer: Answer | None


@dataclass
class _Section:
    """What a report says of one question: its `answer`, or else the `error` that it met."""

    question: str
    sources: Sequence[Source]
    answer: Answer | None
    error: str | None = None


def answer_file(answer: Answer, sources: Sequence[Source], suffix: str) -> str | bytes:
    """Return the content of one answer's file with this suffix. A CSV file holds only the result."""
    sections = [_Section(answer.question, sources, answer)]
    if suffix.lower() == REPORT_SUFFIX:
        return _report(sections)
    header, rows = cited_result(answer)
    if suffix.lower() != ".xlsx":
        return csv_text([header, *rows])
    chart = illustration_of(answer, ".png")
    facts = [
        ("question", answer.question),
        ("answer", answer.answer),
        ("caveat", note_on(answer)),
        ("probability", answer.probability),
        *(("warning", warning) for warning in [answer.doubt, *answer.warnings]),
        ("evidence", _all_evidence_in_words(answer)),
        *_origin(sections),
        ("chart", chart.note),
    ]
    return workbook_bytes({"Result": [header, *rows]}, Notes(facts, chart.picture))


def batch_file(entries: Sequence[Entry], suffix: str) -> str | bytes:
    """Return the content of a batch's file with this suffix: a report, or a row for each question.

    `table` holds an answer's values under their header, as CSV. In a workbook it names a sheet, if they are several.
    """
    sections = [_Section(entry.outcome.question, entry.sources, entry.answer, entry.outcome.error) for entry in entries]
    if suffix.lower() == REPORT_SUFFIX:
        return _report(sections)
    is_workbook = suffix.lower() == ".xlsx"
    rows: list[Sequence[Any]] = [HEADER]
    sheets: dict[str, Rows] = {"Result": rows}
    for number, entry in enumerate(entries, start=1):
        table = _table(entry.answer)
        if is_workbook and table and (len(table) > 2 or len(table[0]) > 1):
            name = f"Answer {number}"
            sheets[name] = table
            rows.append(_row(entry, f"See the sheet {name}"))
        else:
            rows.append(_row(entry, _as_lines(table)))
    if is_workbook:
        return workbook_bytes(sheets, Notes(_origin(sections)))
    return csv_text(rows)


def _report(sections: Sequence[_Section]) -> str:
    return render(TEMPLATES / "report.html", sections=sections, origin=_origin(sections))


def _origin(sections: Sequence[_Section]) -> list[tuple[str, str]]:
    """Return what the answers come from: the sources, the models, and today's date."""
    sources: list[str] = []
    models = []
    for section in sections:
        sources += [source.name for source in section.sources]
        if section.answer is not None:
            models.append(section.answer.model)
    return [
        ("sources", clip(", ".join(dict.fromkeys(sources)), LONGEST_LIST_OF_SOURCES)),
        ("model", ", ".join(dict.fromkeys(models))),
        ("date", date.today().isoformat()),
    ]


def _whole_text(answer: Answer) -> str:
    """Return the answer's text, with every value where it would list only the first."""
    text: str = answer.answer
    for reading in answer.readings:
        whole = in_words(reading.values, most=None)
        text = text.replace(f"{reading.flags}: {in_words(reading.values)}", f"{reading.flags}: {whole}", 1)
    return text.replace(in_words(answer.values), in_words(answer.values, most=None), 1)


def _row(entry: Entry, table: str) -> list[Any]:
    outcome = entry.outcome
    answer = entry.answer
    if answer is None:
        return [outcome.id, outcome.question, "", "failed", "", "", outcome.error or "", table, None, None]
    text = _whole_text(answer)
    evidence = _all_evidence_in_words(answer)
    warnings = "\n".join(filter(None, [answer.caveat, *answer.warnings]))
    cells = [text, answer.status, evidence, warnings, "", table, answer.probability, answer.model]
    return [outcome.id, outcome.question, *cells]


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


def _all_evidence_in_words(answer: Answer) -> str:
    return "\n".join(f"{item.source}: {_evidence_in_words(item)}" for item in answer.evidence)


def _evidence_in_words(item: Evidence) -> str:
    if isinstance(item, PassageEvidence):
        return item.citation
    if isinstance(item, RewrittenQueryEvidence):
        return f"{item.sql}\n  as written: {item.written}"
    if isinstance(item, QueryEvidence):
        return item.sql
    if isinstance(item, CellsEvidence):
        return f"rows {', '.join(map(str, item.row_ids))} of {item.table}"
    return str(item)
