"""Runs, comparisons and estimates as text for people."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sourcewise.cli.printing import MOST_FAILURES_SHOWN, first_few, section, show, show_json, table, warning_section
from sourcewise.core.usage import Estimate, Usage

if TYPE_CHECKING:
    from sourcewise.experiments.compare import Comparison
    from sourcewise.experiments.runs import Run

WRONG_ANSWERS_SHOWN = 3
SHARES_SHOWN = (0.2, 0.5, 0.8, 1.0)


def show_run(run: "Run", *, as_json: bool) -> None:
    """Print a run's scores, cost and faults."""
    if as_json:
        show_json(run.to_dict())
    else:
        show(_run_lines(run))


def show_estimate(estimate: Estimate, *, escalates: bool, as_json: bool) -> None:
    """Print what a command would cost: each way, if the model is to choose between two."""
    on_a_part = estimate.on_a_part
    if as_json:
        other_way = {"on_a_part": on_a_part.to_dict()} if on_a_part else {}
        show_json({"dry_run": True, "usage": estimate.to_dict(), **other_way})
        return
    if on_a_part:
        print(f"Estimate: {_estimate_in_words(estimate)}, if the model finds that a question needs all of the text.")
        print(f"If it is about one part: {_estimate_in_words(on_a_part)}.")
    else:
        print(f"Estimate: {_estimate_in_words(estimate)}.")
    if escalates:
        print("That is the most: it counts every question for both models, and only doubtful ones are escalated.")
    print("Nothing was sent. This assumes an empty cache, and no reply that needs repair.")


def _estimate_in_words(usage: Usage) -> str:
    tokens = f"{usage.prompt_tokens:,} tokens in, {usage.completion_tokens:,} out"
    return f"{usage.calls:,} model calls, {tokens}, {usage.cost_in_words}"


def comparison_lines(comparison: "Comparison") -> list[str]:
    """Return the two runs side by side, and then the verdict."""
    header = ("", "run", "id", comparison.a.metric, "failed", "tokens a question", "seconds a question")
    rows: list[Sequence[Any]] = [header]
    for side, run in (("A", comparison.a), ("B", comparison.b)):
        tokens = f"{run.tokens_per_question:.0f}"
        seconds = f"{run.seconds_per_question:.1f}"
        rows.append((side, run.name, run.run_id[:8], run.score_in_words, run.errors, tokens, seconds))
    return [*table(rows), "", *str(comparison).splitlines()]


def _run_lines(run: "Run") -> list[str]:
    failed = [outcome for outcome in run.outcomes if outcome.error is not None and not outcome.met_outage]
    failures = [f"{outcome.id}: {outcome.error}" for outcome in failed]
    return [
        str(run),
        *_score_lines(run),
        *_cost_lines(run),
        f"Run id: {run.run_id}",
        *section("If only the surest answers are used", _confidence_lines(run)),
        *section("By the model that answered", _model_lines(run)),
        *section(f"{len(failed)} failed, and count as wrong", first_few(failures, MOST_FAILURES_SHOWN)),
        *section("Wrong answers, by the stage at fault", _fault_lines(run.faults)),
        *section("Some wrong answers (--out writes all)", _wrong_answer_lines(run)),
        *warning_section(run.warnings, run.n),
        *section("Notes", run.notes),
    ]


def _score_lines(run: "Run") -> list[str]:
    from sourcewise.experiments.runs import COUNTED_MEASURES

    if run.unanswered:
        return [run.outage_note]
    rows = []
    for name, value in run.metrics.items():
        rows.append((name, f"{value:.2f}" if name in COUNTED_MEASURES else f"{value:.1%}"))
    return [f"  {line}" for line in table(rows)]


def _cost_lines(run: "Run") -> list[str]:
    each = f"{run.seconds_per_question:.1f} s a question"
    if not run.reading.calls:
        return [f"Cost: {run.usage}; {each}"]
    return [f"Cost: {run.usage}; {each}, after reading", f"Of that, to read the documents once: {run.reading}"]


def _confidence_lines(run: "Run") -> list[str]:
    """Return the score and cost of the surest answers, for a few shares of the questions."""
    confidence = run.confidence
    if not confidence:
        return []
    rows: list[Sequence[Any]] = [("share", "questions", "probability from", run.metric, "tokens a question")]
    for part in confidence.shares:
        if part.share in SHARES_SHOWN:
            least = "none" if part.least_probability is None else f"{part.least_probability:.4f}"
            tokens = f"{part.tokens_per_question:,.0f}"
            rows.append((f"{part.share:.0%}", part.questions, least, f"{part.score:.1%}", tokens))
    lines = [*table(rows), f"Expected calibration error: {confidence.calibration_error:.3f}"]
    if confidence.without_probability:
        lines.append(f"With no probability, and so counted as the least sure: {confidence.without_probability:,}")
    return lines


def _model_lines(run: "Run") -> list[str]:
    """Return each model's questions, score and cost, if more than one gave answers."""
    parts = run.by_model()
    if len(parts) < 2 or run.unanswered:
        return []
    rows: list[Sequence[Any]] = [("model", "questions", run.metric, "tokens a question", "in all")]
    for model, part in parts.items():
        tokens = f"{part.tokens_per_question:,.0f}"
        rows.append((model, part.n, part.score_in_words, tokens, part.answering.cost_in_words))
    return table(rows)


def _fault_lines(faults: dict[str, int]) -> list[str]:
    """Return the count of each fault. A kind is left out if its stages account for all of it."""
    rows = []
    for kind, count in faults.items():
        by_stage = sum(own for name, own in faults.items() if name.startswith(f"{kind}/"))
        if by_stage != count:
            rows.append((kind, count))
    return table(rows)


def _wrong_answer_lines(run: "Run") -> list[str]:
    wrong = run.wrong_outcomes[:WRONG_ANSWERS_SHOWN]
    if not wrong:
        return []
    rows = [(outcome.question, _joined(outcome.answer), _joined(outcome.gold)) for outcome in wrong]
    return table([("question", "answer", "gold"), *rows])


def _joined(values: Any) -> str:
    if isinstance(values, str):
        return values
    return " | ".join(map(str, values))
