"""Pictures of a study and of an experiment."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sourcewise.experiments.runs import Run
from sourcewise.optimizers.job import Trial

BLUE = "#1f6feb"
GREY = "#8b949e"


class _Point(NamedTuple):
    label: str
    tokens: float
    score: float
    colour: str


def pareto_chart(trials: Sequence[Trial]) -> Any:
    """Draw each trial's score against its tokens, with a line along the Pareto front."""
    figure, axes = _axes("Trials, and the Pareto front", "tokens a question", "validation score, %")
    front = sorted((trial.tokens, 100 * trial.score) for trial in trials if trial.is_on_front)
    tokens, scores = zip(*front, strict=True)
    axes.step(tokens, scores, where="post", color=BLUE)
    points = []
    for trial in trials:
        colour = BLUE if trial.is_on_front else GREY
        points.append(_Point(str(trial.number), trial.tokens, trial.score, colour))
    _plot(axes, points)
    return figure


def scores_chart(runs: Sequence[Run]) -> Any:
    """Draw a bar for each run's score, with its interval."""
    height = 1.4 + 0.35 * len(runs)
    figure, axes = _axes("Zero-shot (grey) and optimized (blue)", f"{runs[0].metric}, % with 95% interval", "", height)
    for position, run in enumerate(runs):
        low, high = run.interval
        spread = [[100 * max(run.score - low, 0)], [100 * max(high - run.score, 0)]]
        axes.barh(position, 100 * run.score, xerr=spread, color=_colour(run), capsize=3, height=0.6)
    axes.set_yticks(range(len(runs)), [run.name for run in runs], parse_math=False)
    axes.set(xlim=(0, 100), ylim=(len(runs) - 0.5, -0.5))
    return figure


def tokens_chart(runs: Sequence[Run]) -> Any:
    """Draw each run's score against its tokens."""
    figure, axes = _axes("Score against tokens", "tokens a question", f"{runs[0].metric}, %")
    _plot(axes, [_Point(run.name, run.tokens_per_question, run.score, _colour(run)) for run in runs])
    axes.margins(x=0.3, y=0.1)
    return figure


def _axes(title: str, x: str, y: str, height: float = 4.2) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, height), dpi=110, layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _plot(axes: Any, points: Sequence[_Point]) -> None:
    """Draw labelled points. Labels at one place are stacked, as when an optimizer has learned nothing."""
    labels: dict[tuple[float, float], list[str]] = {}
    for label, tokens, score, colour in points:
        axes.scatter(tokens, 100 * score, color=colour, zorder=3)
        labels.setdefault((tokens, 100 * score), []).append(label)
    for place, names in labels.items():
        axes.annotate("\n".join(names), place, xytext=(5, 4), textcoords="offset points", fontsize=8, parse_math=False)


def _colour(run: Run) -> str:
    is_zero_shot = run.parameters.get("optimizer", "zero-shot") == "zero-shot"
    return GREY if is_zero_shot else BLUE
