"""Pictures of a study, of a comparison and of an experiment."""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sourcewise.core.text import clip
from sourcewise.experiments.confidence import Confidence
from sourcewise.experiments.runs import Run
from sourcewise.optimizers.job import Trial

BLUE = "#1f6feb"
GREY = "#8b949e"
LONGEST_NAME = 70
INCHES_FOR_A_BAR = 0.35
INCHES_FOR_A_LEGEND_LINE = 0.2
SCORES_FILE = "scores.png"
TOKENS_FILE = "score_against_tokens.png"
PRICE_FILE = "score_against_price.png"
SHARE_FILE = "score_against_share_answered.png"
CHART_FILES = (SCORES_FILE, TOKENS_FILE, PRICE_FILE, SHARE_FILE)


class Result(NamedTuple):
    """What a chart shows of a run, or of one program's runs under several seeds. Costs are for one question."""

    name: str
    score: float
    interval: tuple[float, float]
    tokens: float
    dollars: float | None
    is_zero_shot: bool
    confidences: list[Confidence]

    @classmethod
    def of(cls, run: Run) -> "Result":
        """Return the figures of one run."""
        is_zero_shot = run.parameters.get("optimizer", "zero-shot") == "zero-shot"
        confidences = list(filter(None, [run.confidence]))
        costs = (run.tokens_per_question, run.cost_per_question)
        return cls(run.name, run.score, run.interval, *costs, is_zero_shot, confidences)

    @property
    def colour(self) -> str:
        """Grey for a program as it was written, and blue for a compiled one."""
        return GREY if self.is_zero_shot else BLUE

    @property
    def error_bar(self) -> list[list[float]]:
        """How far the interval reaches below and above the score, in points."""
        low, high = self.interval
        return [[100 * max(self.score - low, 0)], [100 * max(high - self.score, 0)]]


def charts_of(results: Sequence[Result], metric: str) -> dict[str, Any]:
    """Return each chart that these results have the figures for, by its file's name."""
    charts = {SCORES_FILE: _scores_chart(results, metric)}
    if any(result.tokens for result in results):
        charts[TOKENS_FILE] = _cost_chart(results, metric, "tokens a question", lambda result: result.tokens)
    prices = [result.dollars for result in results]
    if any(prices) and None not in prices:
        unit = "US dollars for 1,000 questions"
        charts[PRICE_FILE] = _cost_chart(results, metric, unit, lambda result: 1000 * (result.dollars or 0))
    if any(result.confidences for result in results):
        charts[SHARE_FILE] = share_chart(results, metric)
    return charts


def as_png(figure: Any) -> bytes:
    """Return a chart as a file's content."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=200)
    return picture.getvalue()


def frontier(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Return the pairs of cost and score that no other beats on one while it equals them on the other, by cost."""
    best: list[tuple[float, float]] = []
    for cost, score in sorted(points, key=lambda point: (point[0], -point[1])):
        if not best or score > best[-1][1]:
            best.append((cost, score))
    return best


def pareto_chart(trials: Sequence[Trial]) -> Any:
    """Draw each trial's score against its tokens, with a line along the Pareto front."""
    figure, axes = _axes("Trials, and the Pareto front", "tokens a question", "validation score, %")
    points = [(trial.tokens, 100 * trial.score) for trial in trials]
    for trial, point in zip(trials, points, strict=True):
        axes.scatter(*point, color=BLUE if trial.is_on_front else GREY, zorder=3)
    _draw_frontier(axes, points, [trial.number for trial in trials])
    return figure


def share_chart(results: Sequence[Result], metric: str) -> Any:
    """Draw the score of the surest answers against their share of the questions, with a line for each run."""
    sure = [result for result in results if result.confidences]
    height = 4.2 + INCHES_FOR_A_LEGEND_LINE * len(sure)
    figure, axes = _axes("Score against the share answered", "surest answers, % of questions", f"{metric}, %", height)
    lines = []
    for position, result in enumerate(sure):
        for confidence in result.confidences:
            shares = [100 * part.share for part in confidence.shares]
            scores = [100 * part.score for part in confidence.shares]
            (line,) = axes.plot(shares, scores, color=f"C{position}", marker=".", clip_on=False)
        lines.append(line)
    axes.set(xlim=(0, 100), ylim=(0, 104))
    _add_legend(figure, lines, [result.name for result in sure])
    return figure


def _scores_chart(results: Sequence[Result], metric: str) -> Any:
    """Draw a bar for each score, with its interval."""
    height = 1.4 + INCHES_FOR_A_BAR * len(results)
    figure, axes = _axes("Zero-shot (grey) and optimized (blue)", f"{metric}, % with 95% interval", "", height)
    for position, result in enumerate(results):
        axes.barh(position, 100 * result.score, xerr=result.error_bar, color=result.colour, capsize=3, height=0.6)
    names = [clip(result.name, LONGEST_NAME) for result in results]
    axes.set_yticks(range(len(results)), names, parse_math=False, fontsize=8)
    axes.set(xlim=(0, 100), ylim=(len(results) - 0.5, -0.5))
    return figure


def _cost_chart(results: Sequence[Result], metric: str, unit: str, cost_of: Callable[[Result], float]) -> Any:
    """Draw each score and its interval against its cost, with a line along the best score for each cost."""
    height = 4.2 + INCHES_FOR_A_LEGEND_LINE * len(results)
    figure, axes = _axes("Score against cost, and the frontier", unit, f"{metric}, % with 95% interval", height)
    points = [(cost_of(result), 100 * result.score) for result in results]
    marks = []
    for result, point in zip(results, points, strict=True):
        drawn = axes.errorbar(*point, yerr=result.error_bar, fmt="o", color=result.colour, capsize=3, elinewidth=1)
        marks.append(drawn.lines[0])
    _draw_frontier(axes, points, range(1, len(results) + 1))
    axes.set_xlim(0, 1.1 * max(cost for cost, _ in points))
    _add_legend(figure, marks, [f"{number}. {result.name}" for number, result in enumerate(results, 1)])
    return figure


def _axes(title: str, x: str, y: str, height: float = 4.2) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, height), dpi=110, layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _draw_frontier(axes: Any, points: Sequence[tuple[float, float]], numbers: Sequence[int]) -> None:
    """Join the best points, and number them all. Several share a place when an optimizer has learned nothing."""
    costs, scores = zip(*frontier(points), strict=True)
    axes.step(costs, scores, where="post", color=BLUE, linestyle="--", linewidth=1)
    labels = defaultdict(list)
    for point, number in zip(points, numbers, strict=True):
        labels[point].append(str(number))
    for point, together in labels.items():
        axes.annotate(", ".join(together), point, xytext=(5, 4), textcoords="offset points", fontsize=8)


def _add_legend(figure: Any, marks: Sequence[Any], names: Sequence[str]) -> None:
    """Name the results under the chart, where long names cannot cover each other."""
    labels = [clip(name, LONGEST_NAME) for name in names]
    legend = figure.legend(marks, labels, loc="outside lower left", frameon=False, fontsize=8)
    for text in legend.get_texts():
        text.set_parse_math(False)
