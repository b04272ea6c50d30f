"""The rows of an experiment: one for each run, and one for each program's runs under all its seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

from sourcewise.experiments.compare import Comparison, compare
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.charts import Result
from sourcewise.scoring.loop import Outcome


@dataclass(frozen=True, kw_only=True)
class Row:
    """One run of an experiment, with the runs on the same model that it is compared against."""

    name: str
    """The same for the rows that differ only in their seed."""
    data: str
    model: str
    program: str
    optimizer: str
    run: Run
    seed: int | None = None
    zero_shot: Run | None = None
    baseline: Run | None = None
    compile_calls: int = 0

    @cached_property
    def against(self) -> dict[str, Comparison | None]:
        """The run's comparison with `zero_shot` and with `baseline`, where it has them."""
        others = {"zero_shot": self.zero_shot, "baseline": self.baseline}
        return {name: compare(other, self.run, track=False) if other else None for name, other in others.items()}

    def to_dict(self) -> dict[str, Any]:
        """Return the row of the CSV file."""
        return {
            "data": self.data,
            "program": self.program,
            "optimizer": self.optimizer,
            "seed": self.seed,
            **self.score_columns(),
            "errors": self.run.errors,
            "tokens_per_question": self.run.tokens_per_question,
            "compile_calls": self.compile_calls,
            "cost": self.run.usage.to_dict()["cost"],
            "run_id": self.run.run_id,
            "model": self.model,
            "rater": self.run.parameters.get("rater"),
            "reading_tokens": self.run.reading.tokens,
            **self.other_measures(),
        }

    def score_columns(self) -> dict[str, Any]:
        """Return the score and the differences, with their intervals. A figure that an outage would falsify is None."""
        run = self.run
        columns: dict[str, Any] = {"n": run.n, "metric": run.metric, "score": None, "low": None, "high": None}
        if not run.unanswered:
            columns["score"] = run.score
            columns["low"], columns["high"] = run.interval
        for name, comparison in self.against.items():
            columns.update(_comparison_columns(f"vs_{name}", comparison))
        return columns

    def other_measures(self) -> dict[str, float]:
        """Return every metric but the main one, and what the answers' probabilities are worth."""
        if self.run.unanswered:
            return {}
        measures = {name: value for name, value in self.run.metrics.items() if name != self.run.metric}
        confidence = self.run.confidence
        if confidence:
            measures.update(confidence.measures())
        return measures


@dataclass(frozen=True)
class PooledRow:
    """The rows that differ only in their seed. Each figure is the mean of theirs."""

    rows: list[Row]

    @cached_property
    def mean(self) -> Row:
        """A row in which each question has its mean score over the seeds.

        So a question counts once in an interval, however many seeds answered it.
        """
        first = self.rows[0]
        if len(self.rows) == 1:
            return first
        by_question = defaultdict(list)
        for row in self.rows:
            for outcome in row.run.outcomes:
                by_question[outcome.id].append(outcome)
        outcomes = [_mean_outcome(answers, first.run.metric) for answers in by_question.values()]
        return replace(first, run=replace(first.run, name=first.name, outcomes=outcomes), seed=None)

    @property
    def spread(self) -> float | None:
        """The standard deviation of the seeds' scores, if there are several."""
        if len(self.rows) < 2 or self.mean.run.unanswered:
            return None
        return stdev(row.run.score for row in self.rows)

    def to_dict(self) -> dict[str, Any]:
        """Return the row of the CSV file."""
        first = self.rows[0]
        return {
            "data": first.data,
            "model": first.model,
            "program": first.program,
            "optimizer": first.optimizer,
            "seeds": len(self.rows),
            **self.mean.score_columns(),
            "spread": self.spread,
            "errors": self.errors,
            "tokens_per_question": self.tokens_per_question,
            "cost_per_question": self.cost_per_question,
            "reading_tokens": self.reading_tokens,
            "compile_calls": self.compile_calls,
            **self.other_measures(),
        }

    @property
    def errors(self) -> float:
        """How many questions failed."""
        return fmean(row.run.errors for row in self.rows)

    @property
    def tokens_per_question(self) -> float:
        """The tokens that a question took, once its documents were read."""
        return fmean(row.run.tokens_per_question for row in self.rows)

    @property
    def cost_per_question(self) -> float | None:
        """Their price in US dollars, or None if it is not known."""
        costs = [row.run.cost_per_question for row in self.rows]
        if None in costs:
            return None
        return fmean(cost or 0 for cost in costs)

    @property
    def reading_tokens(self) -> int:
        """The tokens that reading the documents took. This is the most of any seed, since seeds may share a memory."""
        return max(row.run.reading.tokens for row in self.rows)

    @property
    def compile_calls(self) -> float:
        """The calls that compiling made."""
        return fmean(row.compile_calls for row in self.rows)

    def other_measures(self) -> dict[str, float]:
        """Return every measure but the main metric."""
        if self.mean.run.unanswered:
            return {}
        values = defaultdict(list)
        for row in self.rows:
            for name, value in row.other_measures().items():
                values[name].append(value)
        return {name: fmean(of_seeds) for name, of_seeds in values.items()}

    def result(self) -> Result:
        """Return what a chart shows of it."""
        confidences = list(filter(None, [row.run.confidence for row in self.rows]))
        result = Result.of(self.mean.run)
        return result._replace(tokens=self.tokens_per_question, dollars=self.cost_per_question, confidences=confidences)


def pool_seeds(rows: Sequence[Row]) -> list[PooledRow]:
    """Return a row for each set of questions, model, program and optimizer."""
    pooled = defaultdict(list)
    for row in rows:
        pooled[row.data, row.model, row.program, row.optimizer].append(row)
    return [PooledRow(of_seeds) for of_seeds in pooled.values()]


def _mean_outcome(outcomes: Sequence[Outcome], metric: str) -> Outcome:
    """Return one question's outcome with its mean score. If it met an outage under any seed, so has this."""
    shown = max(outcomes, key=lambda outcome: outcome.met_outage)
    return replace(shown, scores={metric: fmean(outcome.scores[metric] for outcome in outcomes)})


def _comparison_columns(prefix: str, comparison: Comparison | None) -> dict[str, Any]:
    columns: dict[str, Any] = dict.fromkeys([prefix, f"{prefix}_low", f"{prefix}_high", f"{prefix}_verdict"])
    if comparison:
        columns[f"{prefix}_verdict"] = comparison.verdict
    if comparison and comparison.has_verdict:
        columns[prefix] = comparison.difference
        columns[f"{prefix}_low"], columns[f"{prefix}_high"] = comparison.interval
    return columns
