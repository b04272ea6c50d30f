"""Pictures of a study and of an experiment."""

from collections.abc import Sequence
from typing import Any

from sourcewise.experiments.runs import Run
from sourcewise.optimizers.job import Trial

COMPILED, PLAIN = "#1f6feb", "#8b949e"


def pareto_chart(trials: Sequence[Trial]) -> Any:
    figure, axes = _axes("Trials, and the Pareto front", "tokens a question", "validation score, %")
    front = sorted((trial.tokens, 100 * trial.score) for trial in trials if trial.is_on_front)
    axes.step(*zip(*front, strict=True), where="post", color=COMPILED)
    points = [(str(each.number), each.tokens, each.score, COMPILED if each.is_on_front else PLAIN) for each in trials]
    _plot(axes, points)
    return figure


def scores_chart(runs: Sequence[Run]) -> Any:
    height = 1.4 + 0.35 * len(runs)
    figure, axes = _axes("Zero-shot (grey) and optimized (blue)", f"{runs[0].metric}, % with 95% interval", "", height)
    for at, run in enumerate(runs):
        low, high = run.interval
        spread = [[100 * max(run.score - low, 0)], [100 * max(high - run.score, 0)]]
        axes.barh(at, 100 * run.score, xerr=spread, color=_colour(run), capsize=3, height=0.6)
    axes.set_yticks(range(len(runs)), [run.name for run in runs], parse_math=False)
    axes.set(xlim=(0, 100), ylim=(len(runs) - 0.5, -0.5))
    return figure


def tokens_chart(runs: Sequence[Run]) -> Any:
    figure, axes = _axes("Score against tokens", "tokens a question", f"{runs[0].metric}, %")
    _plot(axes, [(run.name, run.tokens_per_question, run.score, _colour(run)) for run in runs])
    axes.margins(x=0.3, y=0.1)
    return figure


def _axes(title: str, x: str, y: str, height: float = 4.2) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, height), dpi=110, layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _plot(axes: Any, points: Sequence[tuple[str, float, float, str]]) -> None:
    """An optimizer that learns nothing lands on the zero-shot run, so labels at one place are stacked."""
    labels: dict[tuple[float, float], list[str]] = {}
    for label, tokens, score, colour in points:
        axes.scatter(tokens, 100 * score, color=colour, zorder=3)
        labels.setdefault((tokens, 100 * score), []).append(label)
    for place, names in labels.items():
        axes.annotate("\n".join(names), place, xytext=(5, 4), textcoords="offset points", fontsize=8, parse_math=False)


def _colour(run: Run) -> str:
    return PLAIN if run.parameters.get("optimizer", "zero-shot") == "zero-shot" else COMPILED
