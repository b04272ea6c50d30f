"""An experiment's results, as a table and in MLflow."""

from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from sourcewise.core.outputs import OutputError, save_output, save_partial_output
from sourcewise.core.spreadsheets import csv_text
from sourcewise.core.text import as_markdown
from sourcewise.experiments.compare import Comparison, compare
from sourcewise.experiments.runs import COUNTED_MEASURES, Run
from sourcewise.experiments.tracking.charts import scores_chart, tokens_chart
from sourcewise.experiments.tracking.results import changed_questions
from sourcewise.experiments.tracking.tracked_run import TrackedRun

_NAMES = ("Program", "Optimizer", "Seed")
_SCORES = ("Score (95% interval)", "Against zero-shot", "Against the baseline")
_COSTS = ("Errors", "Tokens a question", "Calls to compile")
_READ_ONCE = "A document's reading counts in the tokens of the first row that needs it, and in no later row or run."
WARNINGS_FOR_A_ROW = 2
MARKDOWN_FILE = "results.md"
CSV_FILE = "results.csv"


@dataclass(frozen=True)
class Row:
    """One run of an experiment, with the runs that it is compared against."""

    data: str
    program: str
    optimizer: str
    run: Run
    seed: int | None = None
    zero_shot: Run | None = None
    baseline: Run | None = None
    compile_calls: int = 0

    def against(self) -> dict[str, Comparison | None]:
        """Compare the run with `zero_shot` and with `baseline`, where it has them."""
        others = {"zero_shot": self.zero_shot, "baseline": self.baseline}
        return {name: compare(other, self.run, track=False) if other else None for name, other in others.items()}

    def to_dict(self) -> dict[str, Any]:
        """Return the row of the CSV file. A figure that an outage would falsify is None."""
        run = self.run
        row: dict[str, Any] = {"data": self.data, "program": self.program, "optimizer": self.optimizer}
        row.update(seed=self.seed, n=run.n, metric=run.metric, score=None, low=None, high=None)
        if not run.unanswered:
            row["score"] = run.score
            row["low"], row["high"] = run.interval
        for name, comparison in self.against().items():
            row.update(_comparison_columns(f"vs_{name}", comparison))
        row.update(
            errors=run.errors,
            tokens_per_question=run.tokens_per_question,
            compile_calls=self.compile_calls,
            cost=run.usage.to_dict()["cost"],
            run_id=run.run_id,
            model=run.parameters.get("model"),
            rater=run.parameters.get("rater"),
        )
        return row | self.other_measures()

    def other_measures(self) -> dict[str, float]:
        """Return every metric but the main one."""
        if self.run.unanswered:
            return {}
        return {name: value for name, value in self.run.metrics.items() if name != self.run.metric}

    def cells(self) -> list[str]:
        """Return the row of the main Markdown table."""
        score = "no score"
        if not self.run.unanswered:
            low, high = self.run.interval
            score = f"{100 * self.run.score:.1f} ({100 * low:.1f} to {100 * high:.1f})"
        differences = [_difference(comparison) for comparison in self.against().values()]
        costs = [str(self.run.errors), f"{self.run.tokens_per_question:,.0f}", f"{self.compile_calls:,}"]
        return [*self._name_cells(), score, *differences, *costs]

    def measure_cells(self, names: list[str]) -> list[str]:
        """Return the row of the Markdown table of these other measures."""
        measures = self.other_measures()
        cells = self._name_cells()
        for name in names:
            if name not in measures:
                cells.append("")
            elif name in COUNTED_MEASURES:
                cells.append(f"{measures[name]:.2f}")
            else:
                cells.append(f"{100 * measures[name]:.1f}")
        return cells

    def _name_cells(self) -> list[str]:
        return [self.program, self.optimizer, "" if self.seed is None else str(self.seed)]


@dataclass
class Experiment:
    """The rows of an experiment, and notes on how it went."""

    run_id: str
    name: str
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {
            "run_id": self.run_id,
            "name": self.name,
            "rows": [row.to_dict() for row in self.rows],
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
            for comparison in filter(None, row.against().values()):
                said_already = [*comparison.a.notes, *comparison.b.notes, *outages]
                pair = f"{row.run.name} against {comparison.a.name}"
                doubts += [f"{pair}: {warning}" for warning in comparison.warnings if warning not in said_already]
            for warning, count in list(row.run.warnings.items())[:WARNINGS_FOR_A_ROW]:
                of_answers.append(f"{row.run.name}, {count} of {row.run.n}: {warning}")
        warnings = [*outages, *dict.fromkeys(doubts), *of_answers]
        if any("look_ups" in row.run.metrics for row in self.rows):
            warnings.append(_READ_ONCE)
        return warnings

    def markdown(self) -> str:
        """Return the tables of each set of questions, and then the notes and warnings."""
        lines = []
        for data, rows in self._by_data().items():
            lines += [as_markdown(_caption(data, rows[0].run)), ""]
            lines += _table([*_NAMES, *_SCORES, *_COSTS], [row.cells() for row in rows])
            measures = sorted({name for row in rows for name in row.other_measures()})
            if measures:
                lines += _table([*_NAMES, *measures], [row.measure_cells(measures) for row in rows])
        lines += [f"- {as_markdown(note)}" for note in [*self.notes, *self.warnings()]]
        return "\n".join(lines).rstrip() + "\n"

    def csv(self) -> str:
        """Return the table as CSV, with a column for each measure that any row has."""
        rows = [row.to_dict() for row in self.rows]
        names = list(dict.fromkeys(name for row in rows for name in row))
        cells = [[row.get(name) for name in names] for row in rows]
        return csv_text([names, *cells])

    def write(self, folder: Path) -> None:
        """Save the table. One with an outage in it replaces no complete one, and says so by an `OutputError`."""
        answered = sum(row.run.n for row in self.rows) - self.unanswered
        failures = []
        for name, text in ((MARKDOWN_FILE, self.markdown()), (CSV_FILE, self.csv())):
            if not self.unanswered:
                save_output(folder / name, text, result=self)
                continue
            place = save_partial_output(folder / name, text, answered, result=self)
            if place.name != name:
                failures.append(f"{folder / name} is left as it was. This table is incomplete, so it is in {place}.")
        if failures:
            raise OutputError("\n".join(failures), self)

    def log(self, tracked: TrackedRun) -> None:
        """Log a complete experiment's tables and charts in MLflow."""
        if not tracked.is_on:
            return
        tracked.log_file(MARKDOWN_FILE, self.markdown())
        tracked.log_file(CSV_FILE, self.csv())
        tracked.log_table("gained_and_lost.json", [change for row in self.rows for change in _changes(row)])
        tracked.log_table("faults.json", [fault for row in self.rows for fault in _faults(row.run)])
        by_data = self._by_data()
        for number, rows in enumerate(by_data.values(), 1):
            suffix = f"_{number}" if len(by_data) > 1 else ""
            runs = [row.run for row in rows]
            tracked.log_chart(f"scores{suffix}.png", scores_chart(runs))
            tracked.log_chart(f"score_against_tokens{suffix}.png", tokens_chart(runs))

    def _by_data(self) -> dict[str, list[Row]]:
        return {data: list(rows) for data, rows in groupby(self.rows, key=lambda row: row.data)}


def _comparison_columns(prefix: str, comparison: Comparison | None) -> dict[str, Any]:
    columns: dict[str, Any] = dict.fromkeys([prefix, f"{prefix}_low", f"{prefix}_high", f"{prefix}_verdict"])
    if comparison:
        columns[f"{prefix}_verdict"] = comparison.verdict
    if comparison and comparison.has_verdict:
        columns[prefix] = comparison.difference
        columns[f"{prefix}_low"], columns[f"{prefix}_high"] = comparison.interval
    return columns


def _difference(comparison: Comparison | None) -> str:
    """Return a cell such as `+12.0 (+3.1 to +20.9), better`."""
    if comparison is None:
        return ""
    if not comparison.has_verdict:
        return comparison.verdict
    low, high = comparison.interval
    figures = f"{100 * comparison.difference:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"
    if comparison.verdict == "no clear difference":
        return figures
    return f"{figures}, {comparison.verdict}"


def _caption(data: str, run: Run) -> str:
    caption = f"{data}: {run.metric}, in percent, on {run.questions_in_words}, with {run.parameters['model']}"
    if "rater" in run.parameters:
        caption += f", rated by {run.parameters['rater']}"
    return caption


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    return [*map(_line, [header, ["---"] * len(header), *rows]), ""]


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(map(as_markdown, cells))} |"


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
