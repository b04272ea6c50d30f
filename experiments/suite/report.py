"""An experiment's results, as files and in MLflow."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sourcewise.core.files import digest
from sourcewise.core.outputs import OutputError, save_output, save_partial_output
from sourcewise.core.spreadsheets import csv_text
from sourcewise.core.text import as_markdown
from sourcewise.experiments.runs import Run
from sourcewise.experiments.suite.rows import PooledRow, Row, pool_seeds
from sourcewise.experiments.suite.tables import tables_of
from sourcewise.experiments.tracking.charts import CHART_FILES, as_png, charts_of
from sourcewise.experiments.tracking.comparisons import CHANGES_FILE, log_verdicts
from sourcewise.experiments.tracking.results import changed_questions
from sourcewise.experiments.tracking.tracked_run import TrackedRun

WARNINGS_FOR_A_ROW = 2
MOST_BYTES_IN_A_NAME = 200
MARKDOWN_FILE = "results.md"
CSV_FILE = "results.csv"
POOLED_FILE = "results_pooled.csv"
_READ_ONCE = "Tokens to read are spent once, by the first row or run that needs a document. No other figure has them."
_POOLED = "A row with several seeds is their mean. Its spread is their standard deviation, which no interval includes."


@dataclass(frozen=True)
class Experiment:
    """The rows of an experiment, and notes on how it went."""

    run_id: str
    name: str
    rows: list[Row]
    notes: list[str]

    @cached_property
    def _pooled(self) -> list[PooledRow]:
        """The rows with their seeds pooled. They are kept, since each makes its comparisons only once."""
        return pool_seeds(self.rows)

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {
            "run_id": self.run_id,
            "name": self.name,
            "rows": [row.to_dict() for row in self.rows],
            "pooled": [row.to_dict() for row in self._pooled],
            "notes": self.notes,
            "warnings": self.warnings(),
        }

    @property
    def unanswered(self) -> int:
        """How many questions, over all rows, met an outage."""
        return sum(row.run.unanswered for row in self.rows)

    def warnings(self) -> list[str]:
        """Return the outages, the doubts about comparisons, and each row's commonest warnings.

        A row whose text was cut, or whose plans failed, is not quite the method that it names.
        """
        outages = [row.run.outage_note for row in self.rows if row.run.unanswered]
        doubts = []
        of_answers = []
        for row in self.rows:
            for comparison in filter(None, row.against.values()):
                said_already = [*comparison.a.notes, *comparison.b.notes, *outages]
                pair = f"{row.run.name} against {comparison.a.name}"
                doubts += [f"{pair}: {warning}" for warning in comparison.warnings if warning not in said_already]
            for warning, count in list(row.run.warnings.items())[:WARNINGS_FOR_A_ROW]:
                of_answers.append(f"{row.run.name}, {count} of {row.run.n}: {warning}")
        return [*outages, *dict.fromkeys(doubts), *of_answers]

    def markdown(self) -> str:
        """Return the tables of each set of questions, and then the notes and warnings."""
        paragraphs = []
        for data, rows in self._by_data().items():
            paragraphs += tables_of(data, rows)
        notes = [*self._footnotes(), *self.notes, *self.warnings()]
        paragraphs.append("\n".join(f"- {as_markdown(note)}" for note in notes))
        return "\n\n".join(paragraphs).rstrip() + "\n"

    def csv(self) -> str:
        """Return a line of CSV for each run."""
        return _csv_of(self.rows)

    def write(self, folder: Path) -> None:
        """Save the tables, each run's results by question, and the charts. After an outage, save only the table."""
        if self.unanswered:
            self._write_partial(folder)
            return
        for name, text in self._tables().items():
            save_output(folder / name, text, result=self)
        for row in self.rows:
            save_output(folder / file_name(row.run.name, ".jsonl"), row.run.json_lines(), result=self)
        for name, chart in self._charts():
            save_output(folder / name, as_png(chart), result=self)

    def log(self, tracked: TrackedRun) -> None:
        """Log a complete experiment's verdicts, tables and charts in MLflow."""
        if not tracked.is_on:
            return
        for name, text in self._tables().items():
            tracked.log_file(name, text)
        compiled = [row.against["zero_shot"] for row in self.rows]
        others = [row.against["baseline"] for row in self.rows if not row.zero_shot]
        log_verdicts(tracked, list(filter(None, compiled)), list(filter(None, others)), MARKDOWN_FILE)
        tracked.log_table(CHANGES_FILE, [change for row in self.rows for change in _changes(row)])
        tracked.log_table("faults.json", [fault for row in self.rows for fault in _faults(row.run)])
        for name, chart in self._charts():
            tracked.log_chart(name, chart)

    def _write_partial(self, folder: Path) -> None:
        """Save a table with an outage in it. It replaces no complete one, and says so by an `OutputError`."""
        answered = sum(row.run.n for row in self.rows) - self.unanswered
        failures = []
        for name, text in ((MARKDOWN_FILE, self.markdown()), (CSV_FILE, self.csv())):
            place = save_partial_output(folder / name, text, answered, result=self)
            if place.name != name:
                failures.append(f"{folder / name} is left as it was. This table is incomplete, so it is in {place}.")
        if failures:
            raise OutputError("\n".join(failures), self)

    def _tables(self) -> dict[str, str]:
        return {MARKDOWN_FILE: self.markdown(), CSV_FILE: self.csv(), POOLED_FILE: _csv_of(self._pooled)}

    def _charts(self) -> Iterator[tuple[str, Any]]:
        """Yield each set's charts, with their files' names."""
        sets = list(self._by_data().values())
        for number, rows in enumerate(sets, 1):
            charts = charts_of([row.result() for row in rows], rows[0].mean.run.metric)
            for name, chart in charts.items():
                yield _chart_file(name, number, len(sets)), chart

    def _footnotes(self) -> Iterator[str]:
        if any(len(row.rows) > 1 for row in self._pooled):
            yield _POOLED
        if any(row.run.reading.calls or "look_ups" in row.run.metrics for row in self.rows):
            yield _READ_ONCE

    def _by_data(self) -> dict[str, list[PooledRow]]:
        by_data = defaultdict(list)
        for row in self._pooled:
            by_data[row.rows[0].data].append(row)
        return by_data


def report_files(sets: int) -> list[str]:
    """Return the tables and charts that an experiment on so many sets of questions may write."""
    names = [MARKDOWN_FILE, CSV_FILE, POOLED_FILE]
    for number in range(1, sets + 1):
        names += [_chart_file(name, number, sets) for name in CHART_FILES]
    return names


def file_name(run_name: str, suffix: str) -> str:
    """Return the name of a run's file. A run may be named after long settings, which no file system would take."""
    stem = re.sub(r"[^\w.=,-]+", "_", run_name)
    if len(stem.encode()) > MOST_BYTES_IN_A_NAME:
        start = stem.encode()[: MOST_BYTES_IN_A_NAME // 2].decode(errors="ignore")
        stem = f"{start}-{digest(run_name)}"
    return stem + suffix


def _chart_file(name: str, number: int, sets: int) -> str:
    if sets == 1:
        return name
    return name.replace(".png", f"_{number}.png")


def _csv_of(rows: Sequence[Row | PooledRow]) -> str:
    """Return rows as CSV, with a column for each measure that any of them has."""
    records = [row.to_dict() for row in rows]
    names = list(dict.fromkeys(name for record in records for name in record))
    cells = [[record.get(name) for name in names] for record in records]
    return csv_text([names, *cells])


def _changes(row: Row) -> list[dict[str, Any]]:
    """Return the questions that compiling gained or lost."""
    if not row.zero_shot:
        return []
    changed = changed_questions(row.zero_shot, row.run, ("zero-shot", "optimized"))
    return [{"run": row.run.name, **question} for question in changed]


def _faults(run: Run) -> list[dict[str, Any]]:
    rows = []
    for name, count in run.faults.items():
        kind, _, stage = name.partition("/")
        rows.append({"run": run.name, "kind": kind, "stage": stage, "count": count})
    return rows
