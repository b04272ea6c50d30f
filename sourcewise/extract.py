"""Extracting the same fields from every file of a collection."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError, RunError
from sourcewise.core.outputs import OutputError, save_output, save_partial_output
from sourcewise.core.progress import notify, progress
from sourcewise.core.threads import as_finished
from sourcewise.lm.providers import threads_for, using
from sourcewise.programs.base import Program, with_model
from sourcewise.programs.extract import Extract, Extraction, Row, fields_of
from sourcewise.programs.extract.fields import FieldsLike
from sourcewise.programs.saved import load_program
from sourcewise.results.charts import draw_chart
from sourcewise.results.files import REPORT_SUFFIX, answer_file
from sourcewise.results.fonts import MissingFontError
from sourcewise.results.saving import FileName, check_answer_files
from sourcewise.results.series import NoChartError
from sourcewise.sources.documents.collection import Unreadable, open_collection
from sourcewise.sources.documents.document import Document
from sourcewise.sources.opening import SourceLike, listed_sources, paths_of

STOPPED = "The run stopped before this file."


def extract(
    source: SourceLike | Sequence[SourceLike],
    fields: FieldsLike,
    *,
    out: FileName | None = None,
    chart: FileName | None = None,
    program: str | PathLike[str] | Program = "extract",
    settings: Mapping[str, Any] | None = None,
    model: str | dspy.BaseLM | None = None,
    threads: int | None = None,
    ray: str | None = None,
    **reading: Any,
) -> Answer:
    """Return a table with a row for each file, and a column for each field, as in "fee:number=the monthly fee".

    The answer's `cells` have the passage behind each value, and `failed` the error of each file that was not read.
    `out` receives the table with its passages, and `chart` a picture of its numbers.
    If the run is stopped, or meets an outage, the rows so far go to `out`, or beside it if that holds more.
    An `OutputError` has the answer as its `result`.
    """
    wanted = fields_of(fields)
    conventions = {name: reading[name] for name in ("decimal", "date_order") if reading.get(name)}
    module, lm = with_model(_loaded(program, {**conventions, **(settings or {})}), model)
    if chart and not any(field.type == "number" for field in wanted):
        raise InputError("--chart draws the fields of the type number, and there is none. Write NAME:number=...")
    check_answer_files(out, chart, paths_of(listed_sources(source)), module, lm)

    files = open_collection(source, **reading)
    documents = [file for file in files if isinstance(file, Document)]
    if not documents:
        raise InputError(f"No file can be read. {_row_before_reading(files[0]).error}")
    rows = {file.name: _row_before_reading(file) for file in files}
    try:
        with using(lm, threads), progress("Extracting", len(documents)) as advance:
            if ray:
                from sourcewise.experiments.cluster import rows_on_cluster  # only now: it imports pandas

                finished = rows_on_cluster(ray, module, documents, wanted, lm)
            else:
                finished = as_finished(partial(module.row, fields=wanted), documents, threads_for(lm))
            for row in finished:
                rows[row.file] = row
                advance()
    except BaseException:
        table = Extraction(wanted, list(rows.values()))
        if out and table.files_read:
            _save_rows_so_far(table, _content(table, documents, lm, out), out)
        raise

    table = Extraction(wanted, list(rows.values()))
    if not table.files_read:
        raise RunError(f"Every file failed. {rows[documents[0].name].error}")
    answer = _answer(table, lm)
    if out:
        _save_table(table, _content(table, documents, lm, out), out, answer)
    if chart:
        _save_chart(table, chart, answer)
    return answer


def _loaded(program: str | PathLike[str] | Program, settings: dict[str, Any]) -> Program:
    loaded = load_program(program)
    if not isinstance(loaded, Extract):
        raise InputError(f"Fields are extracted by the extract program or a file compiled from it, not {loaded.name}.")
    return load_program(loaded, **settings)


def _row_before_reading(file: Document | Unreadable) -> Row:
    if isinstance(file, Unreadable):
        return Row(file.name, error=file.error)
    return Row(file.name, error=STOPPED)


def _answer(table: Extraction, lm: dspy.BaseLM) -> Answer:
    answer = table.to_answer()
    answer.question = f"For each file: {', '.join(field.name for field in table.fields)}"
    answer.model = lm.model
    return answer


def _content(table: Extraction, documents: list[Document], lm: dspy.BaseLM, out: FileName) -> str | bytes:
    """Return what `out` holds. A sheet has the passages beside the values, and a report under them."""
    answer = _answer(table, lm)
    if Path(out).suffix.lower() != REPORT_SUFFIX:
        answer.columns, answer.values = table.cited_table()
        answer.answer = table.coverage
        answer.evidence = []
    return answer_file(answer, documents, Path(out).suffix)


def _save_table(table: Extraction, content: str | bytes, out: FileName, answer: Answer) -> None:
    """Save a finished run's table. After an outage, it is as unfinished as that of a run that was stopped."""
    if not any(row.met_outage for row in table.rows):
        save_output(out, content, result=answer)
        notify(f"Saved {out}")
        return
    place = save_partial_output(out, content, table.files_read, result=answer)
    if place != Path(out).expanduser():
        raise OutputError(f"{table.coverage} So {out} is left as it was, and this run's rows are in {place}.", answer)
    notify(f"Saved {out}. Repeat the command to ask again for the files that failed.")


def _save_rows_so_far(table: Extraction, content: str | bytes, out: FileName) -> None:
    """Save a stopped run's table. This raises no error, since whatever stopped the run is the one to report."""
    try:
        notify(f"The rows so far are in {save_partial_output(out, content, table.files_read)}.")
    except OutputError as error:
        notify(str(error))


def _save_chart(table: Extraction, chart: FileName, answer: Answer) -> None:
    numbers = replace(table, fields=[field for field in table.fields if field.type == "number"])
    try:
        drawn = draw_chart(numbers.columns, numbers.values, Path(chart).suffix, answer.question, answer.caveat)
    except NoChartError as error:
        answer.warnings.append(f"{chart} was not written: {error}.")
        return
    except MissingFontError as error:
        raise OutputError(f"{chart} was not written: {error}.", answer) from None
    answer.warnings += [f"In {chart}, {omission}." for omission in drawn.omissions]
    save_output(chart, drawn.content, result=answer)
    notify(f"Saved {chart}")
