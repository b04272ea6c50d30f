"""Extracting the same fields from every file of a collection."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from sourcewise.ask import FileName, save_answer
from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError, RunError
from sourcewise.core.outputs import OutputError, check_output, check_replaceable, check_suffix, save_partial_output
from sourcewise.core.progress import notify, progress
from sourcewise.core.threads import as_finished
from sourcewise.experiments.cluster import rows_on_cluster
from sourcewise.lm.providers import threads_for, using
from sourcewise.programs.base import Program, with_model
from sourcewise.programs.extract import Extract, Extraction, Row, fields_of
from sourcewise.programs.extract.fields import FieldsLike
from sourcewise.programs.saved import load_program
from sourcewise.results.charts import CHART_SUFFIXES
from sourcewise.results.files import ANSWER_SUFFIXES, REPORT_SUFFIX, answer_file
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
    inputs = paths_of(listed_sources(source))
    for path, flag, suffixes in ((out, "--out", ANSWER_SUFFIXES), (chart, "--chart", CHART_SUFFIXES)):
        if path:
            check_output(path, inputs, programs=[module], models=[lm])
            check_suffix(path, suffixes, flag)
            check_replaceable(path, flag)

    files = open_collection(source, **reading)
    documents = [file for file in files if isinstance(file, Document)]
    if not documents:
        raise InputError(f"No file can be read. {_row_before_reading(files[0]).error}")
    rows = {file.name: _row_before_reading(file) for file in files}
    try:
        with using(lm, threads), progress("Extracting", len(documents)) as advance:
            if ray:
                finished = rows_on_cluster(ray, module, documents, wanted, lm)
            else:
                finished = as_finished(partial(module.row, fields=wanted), documents, threads_for(lm))
            for row in finished:
                rows[row.file] = row
                advance()
    except BaseException:
        _save_stopped_run(Extraction(wanted, list(rows.values())), documents, lm, out)
        raise

    table = Extraction(wanted, list(rows.values()))
    if len(table.failed) == len(table.rows):
        raise RunError(f"Every file failed. {rows[documents[0].name].error}")
    return _saved(table, documents, lm, out, chart)


def _loaded(program: str | PathLike[str] | Program, settings: dict[str, Any]) -> Program:
    loaded = load_program(program)
    if not isinstance(loaded, Extract):
        raise InputError(f"Fields are extracted by the extract program or a file compiled from it, not {loaded.name}.")
    return load_program(loaded, **settings)


def _row_before_reading(file: Document | Unreadable) -> Row:
    if isinstance(file, Unreadable):
        return Row(file.name, error=file.error)
    return Row(file.name, error=STOPPED)


def _saved(
    table: Extraction, documents: list[Document], lm: dspy.BaseLM, out: FileName | None, chart: FileName | None
) -> Answer:
    """Save the table and the chart, and return the answer. Each is tried even if the other fails."""
    answer = _answer(table, lm)
    failures = []
    try:
        if out and any(row.met_outage for row in table.rows):
            _save_after_an_outage(table, documents, lm, out)
        elif out:
            save_answer(_as_saved(table, lm, out), documents, out, None)
    except OutputError as error:
        failures.append(str(error))

    if chart:
        drawn = _answer(replace(table, fields=[field for field in table.fields if field.type == "number"]), lm)
        drawn.warnings = []
        try:
            save_answer(drawn, documents, None, chart)
        except OutputError as error:
            failures.append(str(error))
        answer.warnings += drawn.warnings
    if failures:
        raise OutputError("\n".join(failures), answer)
    return answer


def _answer(table: Extraction, lm: dspy.BaseLM) -> Answer:
    answer = table.to_answer()
    answer.question = f"For each file: {', '.join(field.name for field in table.fields)}"
    answer.model = lm.model
    return answer


def _as_saved(table: Extraction, lm: dspy.BaseLM, out: FileName) -> Answer:
    """Return the answer that `out` holds. A sheet has its passages beside the values, and a report under them."""
    answer = _answer(table, lm)
    if Path(out).suffix.lower() != REPORT_SUFFIX:
        answer.columns, answer.values = table.cited_table()
        answer.answer = table.coverage
        answer.evidence = []
    return answer


def _save_after_an_outage(table: Extraction, documents: list[Document], lm: dspy.BaseLM, out: FileName) -> None:
    place = _save_unfinished(table, documents, lm, out)
    if place != Path(out).expanduser():
        raise OutputError(f"{table.coverage} So {out} is left as it was, and this run's rows are in {place}.")
    notify(f"Saved {out}. Repeat the command to ask again for the files that failed.")


def _save_stopped_run(table: Extraction, documents: list[Document], lm: dspy.BaseLM, out: FileName | None) -> None:
    """Save the rows so far. This raises no error, since whatever stopped the run is the one to report."""
    if not out or len(table.failed) == len(table.rows):
        return
    try:
        notify(f"The rows so far are in {_save_unfinished(table, documents, lm, out)}.")
    except OutputError as error:
        notify(str(error))


def _save_unfinished(table: Extraction, documents: list[Document], lm: dspy.BaseLM, out: FileName) -> Path:
    content = answer_file(_as_saved(table, lm, out), documents, Path(out).suffix)
    return save_partial_output(out, content, len(table.rows) - len(table.failed))
