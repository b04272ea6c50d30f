"""A chart shows all of a result, or says what it leaves out."""

import math
from pathlib import Path

import pytest
from conftest import CASES
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import font_manager
from matplotlib.figure import Figure
from scripted import by_stage

from sourcewise.results.series import plot_of

REVENUE = {"North": [10, 20, 30], "_South": [7, 5, 3]}


def select(header, rows):
    names = ", ".join(f'column{at} AS "{name}"' for at, name in enumerate(header, start=1))
    values = ", ".join(f"({', '.join(map(repr, row))})" for row in rows)
    return f"SELECT {names} FROM (VALUES {values}), customers WHERE id = 1"


@pytest.fixture
def figures(monkeypatch):
    saved = []
    save = Figure.savefig

    def saving(figure, *arguments, **options):
        saved.append(figure)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", saving)
    return saved


@pytest.fixture
def draw(cli, server, shop):
    def drawing(sql, name="c.png"):
        server.script = by_stage(WriteSql=sql)
        return cli("ask", shop, "-q", "What of $them$?", "--chart", name, "--no-cache", *server.flags)

    return drawing


def texts(labels):
    return [label.get_text() for label in labels]


def shown(axes):
    """The values of each line, or of each colour of bars, by its name."""
    values = [list(line.get_ydata()) for line in axes.lines] or [list(bars.datavalues) for bars in axes.containers]
    measure = axes.get_ylabel() if axes.lines else axes.get_xlabel()
    return dict(zip(texts(axes.get_legend().texts) if axes.get_legend() else [measure], values, strict=True))


@pytest.mark.parametrize(
    "months",
    [
        ["2024-11", "2024-12", "2025-01"],
        ["2024-01-31", "2024-02-29", "2024-06-30"],
        [9, 10, 11],
        ["Feb", "Apr", "Jun"],
        ["Nov 2024", "Dec 2024", "Jan 2025"],
        ["Q3 2024", "Q4 2024", "Q1 2025"],
        ["2024-W09", "2024-W10", "2024-W11"],
    ],
)
def test_each_region_has_a_line_in_order_of_time(draw, figures, months):
    rows = [[months[at], region, REVENUE[region][at]] for at in (1, 0, 2) for region in REVENUE]
    assert "Warning" not in draw(select(["month", "region", "revenue"], rows)).out
    (axes,) = figures[0].axes
    assert (len(axes.lines), shown(axes)) == (2, REVENUE)
    assert texts(axes.get_xticklabels()) == list(map(str, months))


def test_the_order_of_the_columns_does_not_matter(draw, figures):
    rows = [[REVENUE[region][at], region, 2020 + at] for region in REVENUE for at in range(3)]
    draw(select(["revenue", "region", "year"], rows))
    assert shown(figures[0].axes[0]) == REVENUE


def test_a_count_among_the_names_is_drawn(draw, figures):
    rows = [[2020 + at, REVENUE[region][at], region, at + 0.5] for region in REVENUE for at in range(3)]
    draw(select(["year", "orders", "region", "share"], rows))
    assert shown(figures[0].axes[0]) == REVENUE


def test_midnights_are_shown_as_dates(draw, figures):
    days = ["2024-01-01", "2024-02-01", "2024-03-01"]
    draw(select(["month", "n"], [[f"{day} 00:00:00", 1] for day in days]))
    assert texts(figures[0].axes[0].get_xticklabels()) == days


def test_months_may_be_spelled_in_several_ways(draw, figures):
    years = {2023: ["Jun", "Jul", "Sep"], 2024: ["June", "July", "Sept."]}
    rows = [[year, month, at + 0.5] for year in years for at, month in enumerate(years[year])]
    draw(select(["year", "month", "visits"], rows))
    (axes,) = figures[0].axes
    assert (list(shown(axes)), texts(axes.get_xticklabels())) == (["2023", "2024"], years[2023])


def test_a_fiscal_year_keeps_its_start(draw, figures):
    draw(select(["month", "n"], [["Nov", 1], ["Dec", 2], ["Jan", 3]]))
    assert texts(figures[0].axes[0].get_xticklabels()) == ["Nov", "Dec", "Jan"]


def test_bars_are_grouped_and_each_measure_has_a_panel(draw, figures):
    rows = [
        [item, region, REVENUE[region][at], at + 0.5] for at, item in enumerate(["a", "b", "c"]) for region in REVENUE
    ]
    draw(select(["item", "region", "revenue", "share"], rows[:-1]))
    revenue, share = figures[0].axes
    assert shown(revenue) == {"North": [10, 20, 30], "_South": [7, 5]}
    assert (texts(revenue.get_yticklabels()), share.get_xlabel()) == (["a", "b", "c"], "share")


@pytest.mark.parametrize("labels", [["a", "b"], ["2024-01", "2024-02", "2024-03"]])
@pytest.mark.parametrize("growth", [1, 10])
def test_all_of_twelve_columns_are_drawn(draw, figures, labels, growth):
    columns = {f"c{at}": [(20 + at) * growth**at] * len(labels) for at in range(12)}
    draw(select(["label", *columns], zip(labels, *columns.values(), strict=True)))
    assert {name: values for axes in figures[0].axes for name, values in shown(axes).items()} == columns


def test_one_row_has_a_bar_for_each_column(draw, figures):
    draw("SELECT 2024 AS year, 5 AS paid, 700 AS due")
    (axes,) = figures[0].axes
    assert (texts(axes.get_yticklabels()), shown(axes)) == (["paid", "due"], {"2024": [5, 700]})


@pytest.mark.parametrize(
    ("columns", "drawn"),
    [("id AS a, name, 2.5 AS b", "b"), ("2020 AS a, id AS b, 7 AS c", "c"), ("name, id AS a, 90 AS b", "ab")],
)
def test_keys_label_the_rows_and_are_not_drawn(draw, figures, columns, drawn):
    draw(f"SELECT {columns} FROM customers")
    assert "".join(name for axes in figures[0].axes for name in shown(axes)) == drawn


@pytest.mark.parametrize(("name", "start"), [("c.png", b"\x89PNG"), ("c.svg", b"<?xml"), ("c.PDF", b"%PDF")])
def test_a_chart_has_the_format_of_its_name_and_is_drawn_again(draw, name, start):
    assert [f"Saved {name}" in draw(f"SELECT {number}", name).err for number in (7, 8)] == [True, True]
    assert Path(name).read_bytes().startswith(start)


def test_rows_are_left_out_only_past_what_a_picture_holds_and_never_silently(draw, figures, monkeypatch):
    monkeypatch.setattr("sourcewise.results.charts.MOST_BARS", 60)
    rows = [[f"n{at}", at] for at in range(61)]
    assert "Warning" not in draw(select(["name", "n"], rows[:60])).out
    assert "only the first 60 of 61" in draw(select(["name", "n"], rows)).out
    assert shown(figures[0].axes[0]) == {"n": list(range(60))}
    assert "only the first 60 of 61" in figures[1].get_suptitle()


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["2024-01", "2024-02", "2024-03", None]),
            st.sampled_from(["a", "b", "2020"]),
            st.floats(-9, 9) | st.none(),
            st.floats(-9000, 9000),
        ),
        min_size=1,
        max_size=9,
    )
)
def test_every_number_is_in_the_plot_once(rows):
    plot = plot_of(["month", "kind", "x", "y"], rows)
    drawn = [value for panel in plot.panels for series in panel.series for value in series.values.values()]
    numbers = [cell for row in rows for cell in row[2:] if cell is not None]
    assert sorted(value for value in drawn if not math.isnan(value)) == sorted(numbers)


@pytest.fixture
def installed(monkeypatch):
    """The system's font files, of which there are none at first."""
    files = []
    own = [font for font in font_manager.fontManager.ttflist if "mpl-data" in font.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: files)
    return files


def font_with(characters, path):
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "mark"])
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "mark"))
    builder.setupGlyf({name: TTGlyphPen(None).glyph() for name in (".notdef", "mark")})
    builder.setupHorizontalMetrics(dict.fromkeys([".notdef", "mark"], (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Trial Sans", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


def test_text_is_drawn_with_a_font_that_has_it_or_refused_with_the_font_to_install(
    cli, server, installed, figures, tmp_path
):
    source = CASES / "chart-glyphs.csv"
    server.script = by_stage(ChooseMethod="query", WriteSql="SELECT * FROM chart_glyphs")
    command = ("ask", source, "-q", "Sales?", "--chart", "c.png", "--out", "r.csv", *server.flags)
    result = cli(*command)
    assert result.refused(1, "c.png", "Noto Sans CJK")
    assert ("北京" in result.out, Path("r.csv").exists(), Path("c.png").exists()) == (True, True, False)

    installed.append(font_with(source.read_text(encoding="utf-8"), tmp_path / "trial.ttf"))
    assert cli(*command).status == 0
    label = figures[0].axes[0].get_yticklabels()[0]
    assert (label.get_text(), label.get_fontfamily()[-1]) == ("北京", "Trial Sans")


def test_the_font_to_install_suits_the_script(draw, installed):
    assert draw(select(["city", "n"], [["เชียงใหม่", 1], ["Köln", 2]])).refused(1, "Noto Sans Thai")
    assert draw(select(["city", "n"], [["Москва", 1], ["Αθήνα", 2]])).status == 0
