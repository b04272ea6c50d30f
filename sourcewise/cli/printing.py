"""Results as text for people. A source's text is printed as it is: never as markup, and without control characters."""

import json
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sourcewise.core.text import clip, one_line, printable

MOST_FAILURES_SHOWN = 10
WRONG_ANSWERS_SHOWN = 3
WIDEST_CELL = 60


def show(lines: Iterable[str]) -> None:
    print(printable("\n".join(lines)))


def show_json(data: dict[str, Any]) -> None:
    print(json.dumps(data, indent=2))


@contextmanager
def showing_an_unsaved_result(show_result: Callable[[Any], None]) -> Iterator[None]:
    """If the block cannot write its --out, the result is shown before the error."""
    from sourcewise.core.outputs import OutputError

    try:
        yield
    except OutputError as error:
        if error.result is not None:
            show_result(error.result)
        raise


def show_run(run: Any, *, as_json: bool) -> None:
    if as_json:
        show_json(run.to_dict())
    else:
        show(run_lines(run))


def show_estimate(usage: Any, *, as_json: bool) -> None:
    if as_json:
        show_json({"dry_run": True, "usage": usage.to_dict()})
        return
    print(
        f"Estimate: {usage.calls:,} model calls, {usage.prompt_tokens:,} tokens in, {usage.completion_tokens:,} out, "
        f"{usage.cost_in_words}.\nNothing was sent. This assumes an empty cache, and no reply that needs repair."
    )


def section(title: str, items: Iterable[Any]) -> list[str]:
    lines = [f"  {line}" for item in items for line in str(item).splitlines()]
    return ["", f"{title}:", *lines] if lines else []


def first_few(items: Sequence[Any], most: int) -> list[Any]:
    more = [f"and {len(items) - most:,} more; --json lists them"] if len(items) > most else []
    return [*items[:most], *more]


def table(
    rows: Sequence[Sequence[Any]], widest: int | None = WIDEST_CELL, to_the_right: Container[int] = ()
) -> list[str]:
    texts = [[one_line("" if cell is None else str(cell)) for cell in row] for row in rows]
    cells = [[clip(text, widest or len(text)) for text in row] for row in texts]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    padded = (
        [(str.rjust if at in to_the_right else str.ljust)(cell, widths[at]) for at, cell in enumerate(row)]
        for row in cells
    )
    return ["  ".join(row).rstrip() for row in padded]


def run_lines(run: Any) -> list[str]:
    failed = [outcome for outcome in run.outcomes if outcome.error is not None and not outcome.met_outage]
    failures = [f"{outcome.id}: {outcome.error}" for outcome in failed]
    if run.unanswered:
        scores = [run.outage_note]
    else:
        scores = [f"  {line}" for line in table([(name, _figure(name, value)) for name, value in run.metrics.items()])]
    return [
        str(run),
        *scores,
        f"Cost: {run.usage}; {run.seconds_per_question:.1f} s a question",
        f"Run id: {run.run_id}",
        *section(f"{len(failed)} failed, and count as wrong", first_few(failures, MOST_FAILURES_SHOWN)),
        *section(
            "Wrong answers, by the stage at fault",
            table([each for each in run.faults.items() if not _is_a_total(each[0], run)]),
        ),
        *section("Some wrong answers (--out writes all)", _wrong_answers(run)),
        *section("Warnings", (f"{count} of {run.n}: {warning}" for warning, count in run.warnings.items())),
        *section("Notes", run.notes),
    ]


def _wrong_answers(run: Any) -> list[str]:
    wrong = [each for each in run.outcomes if each.error is None and not each.scores[run.metric]]
    rows = [(each.question, _joined(each.answer), _joined(each.gold)) for each in wrong[:WRONG_ANSWERS_SHOWN]]
    return table([("question", "answer", "gold"), *rows]) if rows else []


def _joined(values: Any) -> str:
    return values if isinstance(values, str) else " | ".join(map(str, values))


def _is_a_total(kind: str, run: Any) -> bool:
    return bool(sum(count for name, count in run.faults.items() if name.startswith(f"{kind}/")) == run.faults[kind])


def _figure(name: str, value: float) -> str:
    return f"{value:.2f}" if name == "look_ups" else f"{value:.1%}"


def comparison_lines(comparison: Any) -> list[str]:
    rows: list[Sequence[Any]] = [
        ("", "run", "id", comparison.a.metric, "failed", "tokens a question", "seconds a question")
    ]
    for side, run in (("A", comparison.a), ("B", comparison.b)):
        tokens = run.tokens_per_question
        seconds = f"{run.seconds_per_question:.1f}"
        rows.append((side, run.name, run.run_id[:8], run.score_in_words, run.errors, f"{tokens:.0f}", seconds))
    if not comparison.has_verdict:
        return [*table(rows), "", "No verdict.", *comparison.warnings]
    low, high = (100 * end for end in comparison.interval)
    return [
        *table(rows),
        "",
        f"B - A: {100 * comparison.difference:+.1f} points (95% interval {low:+.1f} to {high:+.1f}); "
        f"B wins {comparison.wins} and loses {comparison.losses} of {comparison.b.questions_in_words}.",
        f"Verdict: {comparison.verdict}",
        *comparison.warnings,
        *comparison.notes,
    ]
