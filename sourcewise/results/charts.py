"""A picture of a result: lines over time, or else bars."""

import io
import math
import textwrap
import threading
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.core.text import clip, one_line, printable
from sourcewise.results.fonts import MissingFontError, families_for
from sourcewise.results.series import MOST_SERIES, NoChartError, Panel, Plot, plot_of
from sourcewise.results.tables import table_of

CHART_SUFFIXES = (".png", ".svg", ".pdf")
MOST_BARS = 500
MOST_BARS_AT_A_GLANCE = 60
TOO_MANY_BARS = "No chart is drawn, since it would have {bars:,} bars. Ask for {most} numbers or fewer to get one."
MOST_PANELS = 24
TICKS_PER_INCH = 1.5
MOST_MARKED_POINTS = 40
LONGEST_LABEL = 120
LONGEST_TICK = 40
LONGEST_CAPTION = 300
TITLE_COLUMNS = 80
NOTE_COLUMNS = 120
LINE_STYLES = ("solid", "dashed")
DOTS_PER_INCH = 110
# In inches:
WIDTH = 8
ILLUSTRATION_WIDTH = 3.8  # its text can still be read on a phone
CHARACTER_WIDTH = 0.08
MARGINS = 1.0
LINES_HEIGHT = 3.5
LABEL_HEIGHT = 0.28
BAR_HEIGHT = 0.17
TEXT_HEIGHT = 0.2

_drawing = threading.Lock()
"""Matplotlib's settings are global, and a server draws on several threads."""


@dataclass
class Chart:
    """The content of a picture's file. `omissions` say what of the result it does not show."""

    content: bytes
    omissions: list[str]


@dataclass
class Illustration:
    """A `picture` to stand beside a result, or else a `note` on why there is none, if a reader would expect one."""

    picture: bytes | None = None
    note: str = ""


def draw_chart(header: Sequence[str], rows: Sequence[Sequence[Any]], suffix: str, title: str, note: str) -> Chart:
    """Draw a table in the format of this suffix. What does not fit is named in the picture too."""
    return _draw(plot_of(header, rows), suffix, title, note, WIDTH)


def illustration_of(answer: Answer, suffix: str) -> Illustration:
    """Illustrate an answer that has several rows, with their labels and numbers."""
    header, rows = table_of(answer)
    if answer.readings or len(header) < 2 or len(rows) < 2:
        return Illustration()
    try:
        plot = plot_of(header, rows)
        bars = sum(len(series.values) for panel in plot.panels for series in panel.series)
        if not plot.times and bars > MOST_BARS_AT_A_GLANCE:
            return Illustration(note=TOO_MANY_BARS.format(bars=bars, most=MOST_BARS_AT_A_GLANCE))
        return Illustration(_draw(plot, suffix, title="", note="", width=ILLUSTRATION_WIDTH).content)
    except NoChartError:
        return Illustration()
    except MissingFontError as error:
        return Illustration(note=f"No chart is drawn, since {error}.")


def _draw(plot: Plot, suffix: str, title: str, note: str, width: float) -> Chart:
    import matplotlib

    omissions = _cut_to_fit(plot)
    heading = _caption(title, TITLE_COLUMNS)
    for omission in omissions:
        heading += f"\n({omission})"
    footer = _caption(note, NOTE_COLUMNS)
    settings = {
        "agg.path.chunksize": 10_000,  # a longer line overflows the renderer
        "text.parse_math": False,  # a user's text is never TeX
        "text.usetex": False,
        "font.family": families_for(heading + footer + _text_of(plot)),
    }
    content = io.BytesIO()
    with _drawing, matplotlib.rc_context(settings), warnings.catch_warnings(action="ignore"):
        figure = _figure(plot, width, lines_of_text=len(f"{heading}\n{footer}".splitlines()))
        figure.suptitle(heading, fontsize=11)
        figure.supxlabel(footer, fontsize=8)
        figure.savefig(content, format=suffix.lower().removeprefix("."), dpi=DOTS_PER_INCH)
    return Chart(content.getvalue(), omissions)


def _cut_to_fit(plot: Plot) -> list[str]:
    """Drop what no picture can hold, and say what that is."""
    omissions = []
    if len(plot.panels) > MOST_PANELS:
        omissions.append(f"only the first {MOST_PANELS} of {len(plot.panels):,} panels are drawn")
        del plot.panels[MOST_PANELS:]
    all_series = [series for panel in plot.panels for series in panel.series]
    most_labels = max(MOST_BARS // len(all_series), 1)
    if not plot.times and len(plot.labels) > most_labels:
        omissions.append(f"only the first {most_labels:,} of {len(plot.labels):,} labels are drawn")
        del plot.labels[most_labels:]
    for series in all_series:
        series.values = {place: value for place, value in series.values.items() if place < len(plot.labels)}
    if any(math.isinf(value) for series in all_series for value in series.values.values()):
        omissions.append("infinite values are not drawn")
    return omissions


def _text_of(plot: Plot) -> str:
    texts = [plot.axis, plot.legend, *plot.labels]
    for panel in plot.panels:
        texts += [panel.measure, *(series.name for series in panel.series)]
    return "".join(map(_label, texts))


def _figure(plot: Plot, width: float, lines_of_text: int) -> Any:
    from matplotlib.figure import Figure

    heights = [_height(plot, panel) for panel in plot.panels]
    height = sum(heights) + MARGINS * len(heights) + TEXT_HEIGHT * lines_of_text
    figure = Figure(figsize=(width + _width_of_names(plot), height), layout="constrained")
    all_axes = figure.subplots(len(heights), squeeze=False, height_ratios=heights).flat
    for axes, panel in zip(all_axes, plot.panels, strict=True):
        drawn = _lines(axes, plot, plot.times, panel, width) if plot.times else _bars(axes, plot, panel)
        axes.spines[["top", "right"]].set_visible(False)
        if plot.legend or len(panel.series) > 1:
            axes.legend(
                drawn,
                [_label(series.name) for series in panel.series],
                title=_label(plot.legend),
                loc="upper left",
                bbox_to_anchor=(1, 1),
                fontsize=8,
                frameon=False,
            )
    return figure


def _width_of_names(plot: Plot) -> float:
    """Return the width of the labels at the left and the names at the right, which take none from the data."""
    characters = max(len(_label(series.name)) for panel in plot.panels for series in panel.series)
    if not plot.times:
        characters += max(len(_label(label)) for label in plot.labels)
    return CHARACTER_WIDTH * characters


def _height(plot: Plot, panel: Panel) -> float:
    legend = TEXT_HEIGHT * len(panel.series)
    if plot.times:
        return max(LINES_HEIGHT, legend)
    height_of_a_label = max(LABEL_HEIGHT, BAR_HEIGHT * len(panel.series))
    return max(len(plot.labels) * height_of_a_label, legend, 2 * LABEL_HEIGHT)


def _lines(axes: Any, plot: Plot, times: list[float], panel: Panel, width: float) -> list[Any]:
    """Draw a panel's series as lines, and return them for the legend."""
    drawn = []
    for number, series in enumerate(panel.series):
        places = sorted(series.values, key=times.__getitem__)
        values = [series.values[place] for place in places]
        # A point between two gaps shows only by its marker.
        is_marked = len(places) <= MOST_MARKED_POINTS or not all(map(math.isfinite, values))
        drawn += axes.plot(
            [times[place] for place in places],
            values,
            color=_colour(number),
            linestyle=LINE_STYLES[number * len(LINE_STYLES) // MOST_SERIES],
            marker="o" if is_marked else None,
            markersize=4,
        )
    ticks = _spread_out(times, width)
    labels = [clip(_label(plot.labels[place]), LONGEST_TICK) for place in ticks]
    axes.set_xticks([times[place] for place in ticks], labels, rotation=30, horizontalalignment="right")
    axes.set(xlabel=_label(plot.axis), ylabel=_label(panel.measure))
    axes.yaxis.set_major_formatter(lambda value, _: _number(value))
    return drawn


def _spread_out(times: list[float], width: float) -> list[int]:
    """Return the places of as many times as can be labelled side by side."""
    least_gap = (max(times) - min(times)) / (TICKS_PER_INCH * width + 1)
    ticks: list[int] = []
    for place in sorted(range(len(times)), key=times.__getitem__):
        if not ticks or times[place] - times[ticks[-1]] >= least_gap:
            ticks.append(place)
    return ticks


def _bars(axes: Any, plot: Plot, panel: Panel) -> list[Any]:
    """Draw a panel's series as horizontal bars, and return them for the legend."""
    drawn = []
    thickness = 0.8 / len(panel.series)
    for number, series in enumerate(panel.series):
        shift = (number - (len(panel.series) - 1) / 2) * thickness
        values = {place: value for place, value in series.values.items() if math.isfinite(value)}
        bars = axes.barh(
            [place + shift for place in values],
            list(values.values()),
            height=thickness,
            color=_colour(number),
            hatch="///" if number >= MOST_SERIES / 2 else None,
        )
        for text in axes.bar_label(bars, [_number(value, digits=6) for value in values.values()], padding=2, size=8):
            text.set_in_layout(False)  # the margin has room for them, and measuring each is slow
        drawn.append(bars)
    axes.set_yticks(range(len(plot.labels)), map(_label, plot.labels))
    axes.set(xlabel=_label(panel.measure), ylabel=_label(plot.axis), ylim=(len(plot.labels) - 0.5, -0.5))
    axes.margins(x=0.25)
    axes.set_xticks([])  # each bar has its value
    axes.spines["bottom"].set_visible(False)
    return drawn


def _colour(number: int) -> Any:
    """Return the colour of a series: one of ten strong ones, and then of ten pale ones."""
    from matplotlib import colormaps

    is_pale, hue = divmod(number % 20, 10)
    return colormaps["tab20"](2 * hue + is_pale)


def _number(value: float, digits: int = 12) -> str:
    """Write a number with so many digits, but all of its whole part."""
    whole_digits = len(f"{abs(value):.0f}")
    return f"{value:,.{min(max(digits, whole_digits), 15)}g}"


def _label(text: str) -> str:
    """Return a text on one line. A long one loses its middle, since labels often differ only at the end."""
    text = one_line(printable(text))
    if len(text) <= LONGEST_LABEL:
        return text
    return f"{text[: LONGEST_LABEL // 2]}…{text[-LONGEST_LABEL // 2 :]}"


def _caption(text: str, width: int) -> str:
    if any(unicodedata.east_asian_width(character) == "W" for character in text):
        width //= 2
    return textwrap.fill(clip(one_line(printable(text)), LONGEST_CAPTION), width)
