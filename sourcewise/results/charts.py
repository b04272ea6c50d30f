"""A picture of a result: lines over time, or else bars."""

import math
import re
import warnings
from pathlib import Path
from typing import Any

from sourcewise.core.errors import RunError
from sourcewise.core.files import replacing
from sourcewise.core.text import clip, one_line, printable

CHART_SUFFIXES = (".png", ".svg", ".pdf")
MOST_BARS = 40
MOST_SERIES = 8
MOST_UNLIKE_SIZES = 5
MOST_TICKS = 10
_TIME = re.compile(r"[12]\d{3}(-\d\d.*|[- ]?Q[1-4])?")

Series = list[tuple[str, list[float]]]


class NoChartError(RunError):
    """The result has nothing to draw."""


def draw_chart(path: Path, header: list[str], rows: list[list[Any]], title: str, note: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    labels, series = _series(header, rows)
    is_timeline = len(labels) > 2 and all(map(_TIME.fullmatch, labels))
    sizes = [max((abs(each) for each in values if not math.isnan(each)), default=0) for _, values in series]
    panels = [[each] for each in series] if max(sizes) > MOST_UNLIKE_SIZES * min(sizes) else [series]
    # A user's text is never TeX, and a glyph that the font lacks is no reason to print anything.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings(action="ignore"):
        bars = min(len(labels), MOST_BARS) * max(len(panels[0]) / 2, 1)
        figure = Figure(figsize=(8, (3.5 if is_timeline else 1.6 + 0.28 * bars) * len(panels)), layout="constrained")
        for axes, own in zip(figure.subplots(len(panels), squeeze=False).flat, panels, strict=True):
            (_lines if is_timeline else _bars)(axes, labels, own)
            axes.spines[["top", "right"]].set_visible(False)
            if len(own) > 1:
                axes.legend()
            else:
                (axes.set_ylabel if is_timeline else axes.set_xlabel)(own[0][0])
        cut = f"\n(the first {MOST_BARS} of {len(labels):,} rows)" * (not is_timeline and len(labels) > MOST_BARS)
        figure.suptitle(_text(title, 90) + cut, fontsize=11)
        figure.supxlabel(_text(note, 130), fontsize=8)
        with replacing(path) as scratch:
            figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=110)


def _series(header: list[str], rows: list[list[Any]]) -> tuple[list[str], Series]:
    """Rows are labelled by their text, and by the first columns of whole numbers that it takes to tell them apart."""
    columns = list(zip(*rows, strict=True))
    kinds = [{type(cell) for cell in cells} - {type(None)} for cells in columns]
    if not (numeric := [at for at, own in enumerate(kinds) if own and own <= {int, float}]):
        raise NoChartError("the result has no column of numbers")
    naming = [at for at in range(len(header)) if at not in numeric]
    while numeric[1:] and kinds[numeric[0]] == {int}:
        is_told_apart = len({tuple(row[at] for at in naming) for row in rows}) == len(rows)
        if is_told_apart and not numeric[0] < max(naming, default=0) < numeric[-1]:
            break
        naming = sorted([*naming, numeric.pop(0)])
    labels = [_text(" ".join(str(row[at]) for at in naming), 40) for row in rows]
    values = [[math.nan if cell is None else cell for cell in columns[at]] for at in numeric[:MOST_SERIES]]
    return labels, [(_text(header[at], 40), own) for at, own in zip(numeric, values, strict=False)]


def _text(text: str, longest: int) -> str:
    return clip(one_line(printable(text)), longest)


def _lines(axes: Any, labels: list[str], series: Series) -> None:
    order = sorted(range(len(labels)), key=labels.__getitem__)
    for name, values in series:
        axes.plot([values[at] for at in order], marker="o" if len(labels) <= MOST_BARS else None, label=name)
    ticks = range(0, len(order), -(-len(order) // MOST_TICKS))
    axes.set_xticks(ticks, [labels[order[at]] for at in ticks], rotation=30, horizontalalignment="right")


def _bars(axes: Any, labels: list[str], series: Series) -> None:
    places, thickness = range(min(len(labels), MOST_BARS)), 0.8 / len(series)
    for number, (name, values) in enumerate(series):
        shift = (number - (len(series) - 1) / 2) * thickness
        axes.barh([at + shift for at in places], values[:MOST_BARS], height=thickness, label=name)
    axes.set_yticks(places, labels[:MOST_BARS])
    axes.invert_yaxis()
