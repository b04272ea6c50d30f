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


def log_comparison(found: "Comparison") -> None:
    """Log a comparison as a run of its own. One with no verdict holds only the reason."""
    a = found.a
    b = found.b
    parameters = {"a": a.run_id, "b": b.run_id, "metric": a.metric, "verdict": found.verdict}
    parameters |= {"data": b.parameters["data"], "questions": b.questions_in_words}
    with TrackedRun("compare", f"{b.name} against {a.name}", parameters, enabled=True) as tracked:
        if not found.has_verdict:
            tracked.describe(f"**No verdict on {as_markdown(b.name)}.** {as_markdown(' '.join(found.warnings))}")
            return
        low, high = found.interval
        scores = {"score_a": a.score, "score_b": b.score, "wins": found.wins, "losses": found.losses}
        tracked.log_metrics({**scores, "difference": found.difference, "difference_low": low, "difference_high": high})
        if tracked.is_on:
            tracked.log_chart("scores.png", scores_chart([a, b]))
        tracked.log_table(CHANGES_FILE, changed_questions(a, b, ("A", "B")))
        links = " · ".join(tracked.log_part("links", _links, found) or ())
        # MLflow folds a description after two lines, so the scores, warnings and links come first.
        tracked.describe("\n\n".join([f"{_verdict(found)} {links}", *_details(found)]))


def front_page(client: Any, experiment: str) -> str:
    """The latest comparison; but two later runs on the same questions, side by side; or else the list of runs."""
    runs = client.search_runs([experiment], "attributes.status = 'FINISHED'", max_results=RUNS_SEARCHED)
    scored = [each for each in runs if each.data.tags.get("kind") == "eval" and "score" in each.data.metrics]
    for run in runs:
        if run.data.tags.get("kind") == "compare":
            return f"#/experiments/{experiment}/runs/{run.info.run_id}"
        if run in scored:
            same = (each for each in scored if each.data.params["data_hash"] == run.data.params["data_hash"])
            if other := next((each for each in same if each is not run), None):
                return _side_by_side(experiment, other.info.run_id, run.info.run_id)
    return f"#/experiments/{experiment}/runs"


def _side_by_side(experiment: str, a: str, b: str) -> str:
    return f"#/experiments/{experiment}/evaluation-runs?{urlencode({'selectedRunUuid': b, 'compareToRunUuid': a})}"


def _verdict(found: "Comparison") -> str:
    a, b = found.a, found.b
    return (
        f"**Verdict on {as_markdown(b.name)}: {found.verdict}**, with {b.score:.1%} against {a.score:.1%} for "
        f"{as_markdown(a.name)}, on {b.questions_in_words}. {as_markdown(' '.join(found.warnings))}"
    )


def _details(found: "Comparison") -> Iterator[str]:
    low, high = (100 * end for end in found.interval)
    yield (
        f"By {as_markdown(found.a.metric)}, that is {100 * found.difference:+.1f} points (95% interval {low:+.1f} to "
        f"{high:+.1f}). {as_markdown(' '.join(found.notes))}"
    )
    for side, run in (("A", found.a), ("B", found.b)):
        low, high = run.interval
        yield (
            f"{side} is {as_markdown(run.name)}: {low:.1%} to {high:.1%}, at {run.tokens_per_question:,.0f} tokens "
            f"and {run.seconds_per_question:.1f} seconds a question."
        )


def _links(target: Target, found: "Comparison") -> list[str]:
    from mlflow import MlflowException

    page, links = f"#/experiments/{target.experiment}", list[str]()
    if found.wins or found.losses:
        address = f"{page}/runs/{target.run_id}/artifacts/{CHANGES_FILE}"
        links.append(f"[The {found.wins} questions gained and {found.losses} lost]({address})")
    try:
        before, after = (linked_versions(target.client.get_run(run.run_id)) for run in (found.a, found.b))
    except MlflowException:  # they were tracked in another store
        return links
    address = _side_by_side(target.experiment, found.a.run_id, found.b.run_id)
    links.append(f"[All side by side]({address})")
    for name in sorted(name for name in before.keys() & after.keys() if before[name] != after[name]):
        change = f"{name.split('.', 2)[2]}, version {before[name]} to {after[name]}"
        links.append(f"[The prompt of {change}]({page}/prompts/{name}?promptVersion={after[name]})")
    return links
