"""A comparison in MLflow: its verdict and chart, with links to the questions and the prompts that changed."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from sourcewise.core.text import as_markdown
from sourcewise.experiments.markdown import markdown_link
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.changes import (
    changed_question_lists,
    column_names,
    file_link,
    file_page,
    find_run,
    log_prompts_page,
)
from sourcewise.experiments.tracking.charts import Result, charts_of
from sourcewise.experiments.tracking.results import changed_questions, log_results
from sourcewise.experiments.tracking.tracked_run import PARENT_TAG, Target, TrackedRun

if TYPE_CHECKING:
    from sourcewise.experiments.compare import Comparison

FRONT_PAGE = "comparison.md"
"""The dashboard opens on this file, since a run's own page has its description at the foot of a small screen."""
CHANGES_FILE = "gained_and_lost.json"
RUNS_SEARCHED = 50
QUESTIONS_LISTED_FOR_A_ROW = 20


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
            no_verdict = f"**No verdict on {as_markdown(b.name)}.** {as_markdown(reasons)}"
            tracked.describe(no_verdict)
            tracked.log_file(FRONT_PAGE, no_verdict)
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
            _log_pages(tracked, comparison)


def _log_pages(tracked: TrackedRun, comparison: "Comparison") -> None:
    """Log the charts, the questions and prompts that changed, and the description that leads to them."""
    a = comparison.a
    b = comparison.b
    for name, chart in charts_of([Result.of(a), Result.of(b)], a.metric).items():
        tracked.log_chart(name, chart)
    tracked.log_table(CHANGES_FILE, changed_questions(a, b, column_names(a, b)))
    links = [tracked.log_part("links", log_prompts_page, a, b), tracked.log_part("links", _side_by_side_link, a, b)]
    verdict = _verdict(comparison)
    details = list(_details(comparison))
    questions = changed_question_lists(tracked, a, b)
    tracked.log_file(FRONT_PAGE, "\n\n".join([verdict, " · ".join(filter(None, links)), *questions, "---", *details]))

    links.insert(0, tracked.log_part("links", _questions_link, comparison))
    # MLflow folds a description after five lines, so the verdict, its warnings and the links come first.
    tracked.describe("\n\n".join([f"{verdict} {' · '.join(filter(None, links))}", *details]))


def log_verdicts(
    tracked: TrackedRun, compiled: Sequence["Comparison"], others: Sequence["Comparison"], table: str
) -> None:
    """Log an experiment's front page: each verdict, a link to its `table`, and what compiling lost and gained."""
    paragraphs = [_verdict(comparison) for comparison in [*compiled, *others]]
    paragraphs.append(tracked.log_part("links", file_link, "The whole table", table) or "")
    for comparison in compiled:
        paragraphs.append(f"## {as_markdown(comparison.b.name)}")
        paragraphs += changed_question_lists(tracked, comparison.a, comparison.b, QUESTIONS_LISTED_FOR_A_ROW)
    tracked.log_file(FRONT_PAGE, "\n\n".join(paragraphs))


def front_page(client: Any, experiment: str) -> str:
    """Return the page that the dashboard opens on.

    That is the latest comparison or experiment, or two later runs on the same questions side by side, or else all runs.
    """
    runs = client.search_runs([experiment], "attributes.status = 'FINISHED'", max_results=RUNS_SEARCHED)
    scored = [run for run in runs if run.data.tags.get("kind") == "eval" and "score" in run.data.metrics]
    for run in runs:
        if run.data.tags.get("kind") == "compare":
            return _comparison_page(client, experiment, run.info.run_id)
        parent = run.data.tags.get(PARENT_TAG)
        if parent and _has_front_page(client, parent):  # an experiment starts before its runs, and so comes after them
            return file_page(experiment, parent, FRONT_PAGE)
        if run not in scored:
            continue
        for other in scored:
            if other is not run and other.data.params["data_hash"] == run.data.params["data_hash"]:
                return _side_by_side(experiment, other.info.run_id, run.info.run_id)
    return f"#/experiments/{experiment}/runs"


def _comparison_page(client: Any, experiment: str, run_id: str) -> str:
    """Return the address of a comparison's front page, or of its run if an earlier release logged it."""
    if _has_front_page(client, run_id):
        return file_page(experiment, run_id, FRONT_PAGE)
    return f"#/experiments/{experiment}/runs/{run_id}"


def _has_front_page(client: Any, run_id: str) -> bool:
    return any(file.path == FRONT_PAGE for file in client.list_artifacts(run_id))


def _questions_link(target: Target, comparison: "Comparison") -> str:
    text = f"The questions: {comparison.losses:,} lost and {comparison.wins:,} gained"
    return markdown_link(text, file_page(target.experiment, target.run_id, FRONT_PAGE))


def _side_by_side(experiment: str, a: str, b: str) -> str:
    return f"#/experiments/{experiment}/evaluation-runs?{urlencode({'selectedRunUuid': b, 'compareToRunUuid': a})}"


def _side_by_side_link(target: Target, a: Run, b: Run) -> str:
    """Return a link to all the questions of both runs; or nothing, if they were tracked in another store."""
    if not (find_run(target, a) and find_run(target, b)):
        return ""
    return markdown_link("All side by side", _side_by_side(target.experiment, a.run_id, b.run_id))


def _verdict(comparison: "Comparison") -> str:
    a = comparison.a
    b = comparison.b
    low, high = comparison.interval
    return (
        f"**Verdict on {as_markdown(b.name)}: {comparison.verdict}, {100 * comparison.difference:+.1f} points** "
        f"(95% interval {100 * low:+.1f} to {100 * high:+.1f}), with {b.score:.1%} against {a.score:.1%} for "
        f"{as_markdown(a.name)}, on {b.questions_in_words}. {as_markdown(' '.join(comparison.warnings))}"
    )


def _details(comparison: "Comparison") -> Iterator[str]:
    """Yield a paragraph on what the verdict covers, and one on each run."""
    yield as_markdown(" ".join([f"The metric is {comparison.a.metric}.", *comparison.notes]))
    for run in (comparison.a, comparison.b):
        low, high = run.interval
        yield (
            f"{as_markdown(run.name)}: {low:.1%} to {high:.1%}, at {run.tokens_per_question:,.0f} tokens "
            f"and {run.seconds_per_question:.1f} seconds a question."
        )
