"""An experiment's results, as a table and in MLflow."""

from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from sourcewise.core.outputs import OutputError, save_output, save_partial_output
from sourcewise.core.spreadsheets import csv_text
from sourcewise.core.text import as_markdown
from sourcewise.experiments.compare import Comparison, compare
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.charts import scores_chart, tokens_chart
from sourcewise.experiments.tracking.results import changed_questions
from sourcewise.experiments.tracking.tracked_run import TrackedRun

_HEADER = ("Program", "Optimizer", "Seed", "Score (95% interval)", "Against zero-shot", "Against the baseline")
_COSTS = ("Errors", "Tokens a question", "Calls to compile")
_READ_ONCE = "A document's reading counts in the tokens of the first row that needs it, and in no later row or run."
WARNINGS_FOR_A_ROW = 2
MARKDOWN_FILE, CSV_FILE = "results.md", "results.csv"


@dataclass(frozen=True)
class Row:
    data: str
    program: str
    optimizer: str
    seed: int | None
    run: Run
    zero_shot: Run | None
    baseline: Run | None
    compile_calls: int

    def against(self) -> dict[str, Comparison | None]:
        others = {"zero_shot": self.zero_shot, "baseline": self.baseline}
        return {name: compare(other, self.run, track=False) if other else None for name, other in others.items()}

    def to_dict(self) -> dict[str, Any]:
        """The row of the CSV file. A figure that an outage would falsify is None."""
        run = self.run
        row = {name: getattr(self, name) for name in ("data", "program", "optimizer", "seed")}
        row |= {"n": run.n, "metric": run.metric}
        figures = (None, None, None) if run.unanswered else (run.score, *run.interval)
        row |= zip(("score", "low", "high"), figures, strict=True)
        for name, found in self.against().items():
            figures = (found.difference, *found.interval) if found and found.has_verdict else (None, None, None)
            row |= zip((f"vs_{name}", f"vs_{name}_low", f"vs_{name}_high"), figures, strict=True)
            row[f"vs_{name}_verdict"] = found.verdict if found else None
        row |= {
            "errors": run.errors,
            "tokens_per_question": run.tokens_per_question,
            "compile_calls": self.compile_calls,
        }
        models = {name: run.parameters.get(name) for name in ("model", "rater")}
        return {**row, "cost": run.usage.to_dict()["cost"], "run_id": run.run_id, **models, **self.other_measures()}

    def other_measures(self) -> dict[str, float]:
        if self.run.unanswered:
            return {}
        return {name: value for name, value in self.run.metrics.items() if name != self.run.metric}

    def measure_cells(self, names: list[str]) -> list[str]:
        found = self.other_measures()
        shown = {name: f"{value:.2f}" if name == "look_ups" else f"{100 * value:.1f}" for name, value in found.items()}
        return [*self.cells()[:3], *(shown.get(name, "") for name in names)]

    def cells(self) -> list[str]:
        low, high = self.run.interval
        score = f"{100 * self.run.score:.1f} ({100 * low:.1f} to {100 * high:.1f})"
        if self.run.unanswered:
            score = "no score"
        costs = [str(self.run.errors), f"{self.run.tokens_per_question:,.0f}", f"{self.compile_calls:,}"]
        seed = "" if self.seed is None else str(self.seed)
        return [self.program, self.optimizer, seed, score, *map(_difference, self.against().values()), *costs]


@dataclass
class Experiment:
    run_id: str
    name: str
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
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
        """A row whose text was cut, or whose plans failed, is not quite the method that it names."""
        found = [
            f"{row.run.name}, {count} of {row.run.n}: {warning}"
            for row in self.rows
            for warning, count in list(row.run.warnings.items())[:WARNINGS_FOR_A_ROW]
        ]
        outages = [row.run.outage_note for row in self.rows if row.run.unanswered]
        doubts = (
            f"{row.run.name} against {compared.a.name}: {warning}"
            for row in self.rows
            for compared in filter(None, row.against().values())
            for warning in compared.warnings
            if warning not in (*compared.a.notes, *compared.b.notes, *outages)
        )
        warnings = [*outages, *dict.fromkeys(doubts), *found]
        if any("look_ups" in row.run.metrics for row in self.rows):
            warnings.append(_READ_ONCE)
        return warnings

    def markdown(self) -> str:
        lines = []
        for data, rows in self._by_data().items():
            first = rows[0].run
            models = ", rated by ".join(
                first.parameters[name] for name in ("model", "rater") if name in first.parameters
            )
            lines += [
                as_markdown(f"{data}: {first.metric}, in percent, on {first.questions_in_words}, with {models}"),
                "",
            ]
            lines += _table([*_HEADER, *_COSTS], [row.cells() for row in rows])
            if names := sorted({name for row in rows for name in row.other_measures()}):
                lines += _table([*_HEADER[:3], *names], [row.measure_cells(names) for row in rows])
        return (
            "\n".join([*lines, *(f"- {as_markdown(note)}" for note in [*self.notes, *self.warnings()])]).rstrip() + "\n"
        )

    def csv(self) -> str:
        rows = [row.to_dict() for row in self.rows]
        names = list(dict.fromkeys(name for row in rows for name in row))
        return csv_text([names, *([row.get(name) for name in names] for row in rows)])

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
        if not tracked.is_on:
            return
        tracked.describe(self.markdown())
        if self.unanswered:  # the rest is logged when the experiment is continued
            return
        tracked.log_file(MARKDOWN_FILE, self.markdown())
        tracked.log_file(CSV_FILE, self.csv())
        tracked.log_table("gained_and_lost.json", [change for row in self.rows for change in _changes(row)])
        faults = [
            (row.run.name, *name.partition("/")[::2], n) for row in self.rows for name, n in row.run.faults.items()
        ]
        tracked.log_table(
            "faults.json", [dict(zip(("run", "kind", "stage", "count"), each, strict=True)) for each in faults]
        )
        for at, rows in enumerate(self._by_data().values(), 1):
            suffix = f"_{at}" if len(self._by_data()) > 1 else ""
            tracked.log_chart(f"scores{suffix}.png", scores_chart([row.run for row in rows]))
            tracked.log_chart(f"score_against_tokens{suffix}.png", tokens_chart([row.run for row in rows]))

    def _by_data(self) -> dict[str, list[Row]]:
        return {data: list(rows) for data, rows in groupby(self.rows, key=lambda row: row.data)}


def _difference(found: Comparison | None) -> str:
    if found is None:
        return ""
    if not found.has_verdict:
        return found.verdict
    low, high = found.interval
    verdict = "" if found.verdict == "no clear difference" else f", {found.verdict}"
    return f"{100 * found.difference:+.1f} ({100 * low:+.1f} to {100 * high:+.1f}){verdict}"


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    return [*map(_line, [header, ["---"] * len(header), *rows]), ""]


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(map(as_markdown, cells))} |"


def _changes(row: Row) -> list[dict[str, Any]]:
    changed = changed_questions(row.zero_shot, row.run, ("zero-shot", "optimized")) if row.zero_shot else []
    return [{"run": row.run.name, **each} for each in changed]
