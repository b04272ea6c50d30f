"""A comparison in MLflow: its verdict and chart, with links to the questions and the prompts that changed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from sourcewise.core.text import as_markdown
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.charts import scores_chart
from sourcewise.experiments.tracking.prompts import linked_versions
from sourcewise.experiments.tracking.results import changed_questions, log_results
from sourcewise.experiments.tracking.tracked_run import Target, TrackedRun

if TYPE_CHECKING:
    from sourcewise.experiments.compare import Comparison

CHANGES_FILE = "gained_and_lost.json"
RUNS_SEARCHED = 50


def log_scores(tracked: TrackedRun, run: Run) -> None:
    """Log a run's results. One that met an outage has no score yet, and says so instead."""
    tracked.log_metrics({"unanswered": run.unanswered})
    if run.unanswered:
        tracked.describe(as_markdown(run.outage_note))
    else:
        tracked.describe(as_markdown(str(run)))
        log_results(tracked, run)


def log_comparison(comparison: "Comparison") -> None:
    """Log a comparison as a run of its own. One with no verdict holds only the reason."""
    a = comparison.a
    b = comparison.b
    parameters = {"a": a.run_id, "b": b.run_id, "metric": a.metric, "verdict": comparison.verdict}
    parameters |= {"data": b.parameters["data"], "questions": b.questions_in_words}
    with TrackedRun("compare", f"{b.name} against {a.name}", parameters, enabled=True) as tracked:
        if not comparison.has_verdict:
            reasons = " ".join(comparison.warnings)
            tracked.describe(f"**No verdict on {as_markdown(b.name)}.** {as_markdown(reasons)}")
            return
        low, high = comparison.interval
        tracked.log_metrics(
            {
                "score_a": a.score,
                "score_b": b.score,
                "wins": comparison.wins,
                "losses": comparison.losses,
                "difference": comparison.difference,
                "difference_low": low,
                "difference_high": high,
            }
        )
        if tracked.is_on:
            tracked.log_chart("scores.png", scores_chart([a, b]))
        tracked.log_table(CHANGES_FILE, changed_questions(a, b, ("A", "B")))
        links = " · ".join(tracked.log_part("links", _links, comparison) or ())
        # MLflow folds a description after two lines, so the scores, warnings and links come first.
        tracked.describe("\n\n".join([f"{_verdict(comparison)} {links}", *_details(comparison)]))


def front_page(client: Any, experiment: str) -> str:
    """Return the page that the dashboard opens on.

    That is the latest comparison, or two later runs on the same questions side by side, or else the list of runs.
    """
    runs = client.search_runs([experiment], "attributes.status = 'FINISHED'", max_results=RUNS_SEARCHED)
    scored = [run for run in runs if run.data.tags.get("kind") == "eval" and "score" in run.data.metrics]
    for run in runs:
        if run.data.tags.get("kind") == "compare":
            return f"#/experiments/{experiment}/runs/{run.info.run_id}"
        if run not in scored:
            continue
        for other in scored:
            if other is not run and other.data.params["data_hash"] == run.data.params["data_hash"]:
                return _side_by_side(experiment, other.info.run_id, run.info.run_id)
    return f"#/experiments/{experiment}/runs"


def _side_by_side(experiment: str, a: str, b: str) -> str:
    return f"#/experiments/{experiment}/evaluation-runs?{urlencode({'selectedRunUuid': b, 'compareToRunUuid': a})}"


def _verdict(comparison: "Comparison") -> str:
    a = comparison.a
    b = comparison.b
    return (
        f"**Verdict on {as_markdown(b.name)}: {comparison.verdict}**, with {b.score:.1%} against {a.score:.1%} for "
        f"{as_markdown(a.name)}, on {b.questions_in_words}. {as_markdown(' '.join(comparison.warnings))}"
    )


def _details(comparison: "Comparison") -> Iterator[str]:
    """Yield a paragraph on the difference, and one on each run."""
    low, high = comparison.interval
    yield (
        f"By {as_markdown(comparison.a.metric)}, that is {100 * comparison.difference:+.1f} points "
        f"(95% interval {100 * low:+.1f} to {100 * high:+.1f}). {as_markdown(' '.join(comparison.notes))}"
    )
    for side, run in (("A", comparison.a), ("B", comparison.b)):
        low, high = run.interval
        yield (
            f"{side} is {as_markdown(run.name)}: {low:.1%} to {high:.1%}, at {run.tokens_per_question:,.0f} tokens "
            f"and {run.seconds_per_question:.1f} seconds a question."
        )


def _links(target: Target, comparison: "Comparison") -> list[str]:
    """Return Markdown links to the questions that changed, the runs side by side, and the prompts that differ."""
    from mlflow import MlflowException

    page = f"#/experiments/{target.experiment}"
    links = []
    if comparison.wins or comparison.losses:
        address = f"{page}/runs/{target.run_id}/artifacts/{CHANGES_FILE}"
        links.append(f"[The {comparison.wins} questions gained and {comparison.losses} lost]({address})")
    try:
        before = linked_versions(target.client.get_run(comparison.a.run_id))
        after = linked_versions(target.client.get_run(comparison.b.run_id))
    except MlflowException:  # they were tracked in another store
        return links
    address = _side_by_side(target.experiment, comparison.a.run_id, comparison.b.run_id)
    links.append(f"[All side by side]({address})")
    changed = [name for name in before.keys() & after.keys() if before[name] != after[name]]
    for name in sorted(changed):
        _package, _program, stage = name.split(".", 2)
        change = f"{stage}, version {before[name]} to {after[name]}"
        links.append(f"[The prompt of {change}]({page}/prompts/{name}?promptVersion={after[name]})")
    return links
