"""Where a file's tables lie: their headers, bodies, titles and notes. The samples are model-written."""

import csv
import io
import re

import pytest
from conftest import CASES
from hypothesis import given
from hypothesis import strategies as st

import sourcewise
from sourcewise.core.errors import InputError


def tables_of(path, **options):
    """A file's tables as `inspect` describes them. It must have no warning."""
    described = sourcewise.open_source(path, kind="table", **options).describe(dump=True)
    assert described["warnings"] == []
    return described["tables"]


def names(table):
    return [column["name"] for column in table["columns"]]


def first_cells(table):
    return [row[0] for row in table["rows"]]


@pytest.fixture
def found(write):
    """The tables of a CSV file whose lines are parted by ` / `."""

    def read(text, **options):
        lines = re.split(r"(?<!\S)/(?!\S)", text)
        return tables_of(write("t.csv", "".join(f"{line.strip()}\n" for line in lines)), **options)

    return read


BUDGET = [["Rent", 100], ["Wages", 200]]
ACTUAL = [["Rent", 110], ["Wages", 190]]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("Plan / / Budget / item,n / Rent,100 / Wages,200 / / Actual / item,n / Rent,110 / Wages,190", "Budget Actual"),
        ("Budget, / item,n / Rent,100 / Wages,200 / Actual, / item,n / Rent,110 / Wages,190", "Budget Actual"),
        ("Budget,Q1 / Rent,100 / Wages,200 / / Actual,Q1 / Rent,110 / Wages,190", "Budget Actual"),
        ("Budget,Q1 / Rent,100 / Wages,200 / Actual,Q1 / Rent,110 / Wages,190", "Budget Actual"),
        ("2030 / item,n / Rent,100 / Wages,200 / / 2031 / item,n / Rent,110 / Wages,190", "2030 2031"),
        ("Site:,A / item,n / Rent,100 / Wages,200 / / Site:,B / item,n / Rent,110 / Wages,190", "Site_A Site_B"),
    ],
)
def test_stacked_tables_are_named_after_their_captions(found, text, labels):
    first, second = (f"t_{label}" for label in labels.split())
    assert {table["name"]: table["rows"] for table in found(text)} == {first: BUDGET, second: ACTUAL}


@pytest.mark.parametrize(
    ("second", "header", "count"),
    [
        ("/ name,age / Al,30 / Bo,40", ["name", "age"], 2),
        (", / planet,moons / Mars,2", ["planet", "moons"], 1),
        (
            "/ name,age,city,height / Al,30,Oslo,180 / Bo,40,Rome,170 / Cy,4,Rome,99",
            ["name", "age", "city", "height"],
            3,
        ),
        ("/ item,2030,2031 / Rent,5,6 / Wages,7,8", ["item", "2030", "2031"], 2),
        ("/ Code,Meaning / A,Apples / B,Beans", ["Code", "Meaning"], 2),
        ("Source: books / / Staff / name,Pay, / ,Base,Bonus / Al,5,6 / Bo,7,8", ["name", "Pay Base", "Pay Bonus"], 2),
    ],
)
def test_another_header_starts_another_table(found, second, header, count):
    above, below = found(f"item,amount / Rent,100 / Wages,200 / {second}")
    assert (above["name"], above["rows"]) == ("t", BUDGET)
    assert (names(below), below["row_count"]) == (header, count)


def test_stacked_tables_of_text(found):
    rooms, suppliers = tables_of(CASES / "xlsx-stacked-tables.xlsx")
    assert (names(rooms), first_cells(rooms)) == (["Room", "Keeper"], ["Attic", "Cellar"])
    assert (names(suppliers), first_cells(suppliers)) == (["Supplier", "Town"], ["Oakline", "Pipeco", "Wirex"])
    people, goods = found("Name,City / Al,Oslo / Bo,Rome / / Product,Supplier / Tea,Acme / Jam,Pipeco")
    assert (first_cells(people), first_cells(goods)) == (["Al", "Bo"], ["Tea", "Jam"])


def test_tables_side_by_side_over_another(found):
    tables = found(
        "Regions,,,Goods, / Region,n,,Item,n / North,5,,Tea,4 / South,6,,Jam,3 / ,,,Oil,9 / / "
        "Costs / Month,Rent,Wages,Power,Other / Jan,1,2,3,4 / Feb,1,2,3,5"
    )
    assert {table["name"]: table["row_count"] for table in tables} == {"t_Regions": 2, "t_Goods": 3, "t_Costs": 2}


def test_a_long_table_with_many_blanks_keeps_its_rows_and_its_notes(found):
    rows = " / ".join(f"item{number},{number if number % 2 else ''}" for number in range(3000))
    (table,) = found(f"name,n / {rows} / All of these figures are provisional.")
    assert (table["row_count"], table["comment"]) == (3000, "All of these figures are provisional.")


def test_a_header_that_may_be_a_row_is_a_warning(write):
    path = write("t.csv", "Boat,Skipper\nHeron,Ada\nTern,Bo\n\n\nHarbour,Berth\nHull,Outer\nRye,Inner\n")
    (warning,) = sourcewise.open_source(path).warnings
    assert "Line 6 was read as the header of another table" in warning
    assert tables_of(path, header_row=1)[0]["row_count"] == 5


@pytest.mark.parametrize(
    "text",
    [
        "name,n / Al,1 / Bo,2 / / name,n / Cy,3 / Di,4",
        "Sales / name,n / Al,1 / Bo,2 / Page 1 / / Sales (continued) / name,n / Cy,3 / Di,4 / Page 2",
        "Sales,,Page 1 of 2 / name,k,n / Al,x,1 / Bo,y,2 / / Sales,,Page 2 of 2 / name,k,n / Cy,x,3 / Di,y,4",
        "name,Pay, / ,Base,Bonus / Al,1,2 / Bo,3,4 / name,Pay, / ,Base,Bonus / Cy,5,6 / Di,7,8",
        "name,n / Al,1 / Bo,2 / Source: books / / name,n / Cy,3 / Di,4 / Source: books",
        "name,n / Al,1 / Bo,2 / / Cy,TBD / Di,4",
        "name,2031,2030 / Al,1,2 / Bo,3,4 / / Cy,2000,1950 / Di,5,6",
        "Name,City / Al,Oslo / Bo,Rome / / / Cy,Bern / Di,Riga",
        "name,n / / Al,1 / / Bo,2 / / Cy,3 / / Di,",
        "name,a,b / Al,, / Bo,, / Cy,1,2 / Di,3,4",
        "name,a,b / Al,DNF,DNS / Bo,1,2 / Cy,1,2 / Di,,",
        "name / Al / Bo / / Cy / Di / Source: staff list",
    ],
)
def test_page_breaks_and_blank_rows_divide_nothing(found, text):
    (table,) = found(text)
    assert first_cells(table) == ["Al", "Bo", "Cy", "Di"]


def test_a_statement_with_sections_is_one_table(found):
    (table,) = found(
        "ACME Ltd,, / (in thousands),, / ,, / ,2031,2030 / Assets,, / Cash,100,90 / Stock,2000,1950 / ,, / "
        "Liabilities,, / Loans,n/a,n/a / Payables,10,20 / ,, / See the accompanying notes to these statements.,,"
    )
    assert first_cells(table) == ["Assets", "Cash", "Stock", "Liabilities", "Loans", "Payables"]
    assert table["comment"] == "ACME Ltd / (in thousands) / See the accompanying notes to these statements."


def test_sections_that_list_the_same_rows_become_a_column(found):
    (table,) = found("item,n / Budget, / Rent,100 / Wages,200 / / Actual, / Rent,110 / Wages,190")
    assert names(table) == ["item", "n", "section"]
    assert table["rows"] == [
        ["Rent", 100, "Budget"],
        ["Wages", 200, "Budget"],
        ["Rent", 110, "Actual"],
        ["Wages", 190, "Actual"],
    ]


def test_a_report_of_many_small_tables_is_one_with_their_captions(found):
    (table,) = found(" / / ".join(f"Customer {number} / item,n / Tea,{number}" for number in range(30)))
    assert table["rows"] == [["Tea", number, f"Customer {number}"] for number in range(30)]


def test_too_many_tables_are_refused(found):
    with pytest.raises(InputError, match="than the limit of 200"):
        found(" / / ".join(f"item,amount {number} / Tea,5 / Jam,7" for number in range(201)))


@pytest.mark.parametrize(
    ("text", "data", "summary"),
    [
        (
            "year,n / 2030,5 / 2031,7 / / Latest 12 months,6 / % change,2",
            [2030, 2031],
            ["Latest 12 months", "% change"],
        ),
        ("region,n / North,5 / South,7 / Total,12 / / Headcount,3", ["North", "South"], ["Headcount"]),
    ],
)
def test_closing_figures_of_another_kind_are_a_table_of_their_own(found, text, data, summary):
    assert {table["name"]: first_cells(table) for table in found(text)} == {"t": data, "t_summary": summary}


def test_a_row_of_units_is_the_columns_unit():
    (table,) = tables_of(CASES / "csv-rows-under-header.csv")
    assert table["row_count"] == 10
    assert [column.get("unit") for column in table["columns"]] == [None, "Persons", "Persons"]
    assert tables_of(CASES / "csv-rows-under-header.csv", header_row=1)[0]["row_count"] == 10


@pytest.mark.parametrize(
    ("under", "field", "said"),
    [
        (",£m,£m", "unit", "£m"),
        (",tonnes,hours", "unit", "hours"),
        ("Unit,sacks,crates", "unit", "crates"),
        ("Who,How old are you?,How many pets have you?", "comment", "How many pets have you?"),
        ("CDID,ABMI,YBHA / Frequency,Annual,Annual", "comment", "CDID: YBHA; Frequency: Annual"),
        ("(1),(2),(3)", "comment", None),
        ("1,2,3", "comment", None),
    ],
)
def test_rows_that_describe_the_columns_are_not_data(found, under, field, said):
    (table,) = found(f"name,a,b / {under} / Al,5,6 / Bo,7,8")
    assert (names(table), table["rows"]) == (["name", "a", "b"], [["Al", 5, 6], ["Bo", 7, 8]])
    assert table["columns"][2].get(field) == said


def test_numbered_notes_are_the_tables_comment():
    (table,) = tables_of(CASES / "xlsx-notes-as-rows.xlsx")
    assert table["row_count"] == 8
    assert "4 Figures for this district were estimated" in table["comment"]


@pytest.mark.parametrize(
    "notes",
    [
        "1 Provisional / 2 Revised",
        "(a) Provisional,",
        "*,Provisional",
        "1,Provisional figures for the whole year.",
        "Note: these are rounded, and provisional",
        "All of these figures are provisional.",
        "/ Provisional",
        "Notes / 1. Provisional",
        "/ Footnotes: / " + " / ".join(f"{number},These figures are provisional." for number in range(1, 9)),
        "e,Estimate / p,Provisional / r,Revised",
        "---Not available. / NOTE: Provisional.",
        "/ Symbol legend: / ..,not available / / Footnotes: / 1,Provisional",
        " / ".join(f"{number} Provisional figures, to be revised." for number in range(1, 30)),
    ],
)
def test_notes_under_a_table_are_not_data(found, notes):
    (table,) = found(f"name,n / Al,5 / Bo,7 / {notes}")
    assert table["rows"] == [["Al", 5], ["Bo", 7]]
    assert "provisional" in table["comment"].lower()


@pytest.mark.parametrize(
    "last", ["Cy", "7 Eleven", "Source Foods Ltd", "Notes", "Note pads", "Smith and Sons Ltd.", "/ Zed", "Printed mugs"]
)
def test_a_last_row_that_only_lacks_its_figure_is_data(found, last):
    (table,) = found(f"shop,n / Acme,5 / Bolt,7 / {last},")
    assert table["rows"][2:] == [[last.removeprefix("/ "), None]]


def test_a_first_row_of_dates_describes_no_columns(found):
    (table,) = found('who,from,to / Al,"May 4, 2030","June 5, 2031" / Bo,"May 6, 2030","June 7, 2031"')
    assert first_cells(table) == ["Al", "Bo"]


def test_a_numbered_row_is_no_note(found):
    (table,) = found("id,task,hours / 1,Write the plan,5 / 2,Review it,6 / 3,Send the plan to all of the clients.,")
    assert first_cells(table) == [1, 2, 3]


def test_a_staggered_header_gives_every_level():
    (table,) = tables_of(CASES / "xlsx-staggered-header.xlsx")
    assert names(table)[2:] == [
        "All arrivals Raw",
        "All arrivals Adjusted",
        "Origin Nordics Raw",
        "Origin Iberia Raw",
        "Origin of which Spain Raw",
    ]
    assert (table["row_count"], table["comment"]) == (8, "1 Arrivals by month / thousands")


@pytest.mark.parametrize(
    "header",
    [
        "Area,Men,,Women, / ,Full,Part,Full,Part",
        ",Men,,Women, / Area,Full,Part,Full,Part",
        ",,Men,,Women / Area,Full,Part,Full,Part",
        ",Men,Men,Women,Women / ,Full,Part,Full,Part / Area,,,,",
        "Jobs by sex,,,, / ,,,,thousands / Area,Men,,Women, / ,,,, / ,Full,Part,Full,Part",
    ],
)
def test_a_group_names_each_of_its_columns(found, header):
    (table,) = found(f"{header} / North,1,2,3,4 / South,5,6,7,9")
    assert names(table) == ["Area", "Men Full", "Men Part", "Women Full", "Women Part"]
    assert first_cells(table) == ["North", "South"]


def test_a_centred_level_over_one_that_is_aligned_left(found):
    (table,) = found(
        ",,2030,,,,2031,, / ,M,,F,,M,,F, / Area,a,b,a,b,a,b,a,b / North,9,8,7,6,5,4,3,2 / South,1,1,2,2,3,3,4,4"
    )
    assert names(table)[1:] == [f"{year} {sex} {kind}" for year in (2030, 2031) for sex in "MF" for kind in "ab"]


def test_a_filings_header_of_three_rows(found):
    (table,) = found(
        ",Quarter,,Half, / ,to June,,to June, / ,2031,2030,2031,2030 / ,(unaudited),,, / Sales,9,8,7,6 / Tax,1,2,3,4"
    )
    assert names(table)[1:] == [f"{span} to June {year}" for span in ("Quarter", "Half") for year in (2031, 2030)]
    assert (table["row_count"], table["comment"]) == (2, "(unaudited)")


@pytest.mark.parametrize(
    ("cell", "note"),
    [
        ("Brindle (1)", "(1) Estimated."),
        ("Brindle*", "* Estimated."),
        ("Brindle¹", "1 Estimated."),
        ("Brindle1", "¹ Estimated."),
        ("Brindle 1)", "1) Estimated."),
        ("Brindle 1/", "1/ Estimated."),
        ("Brindle\\1\\", "\\1\\Estimated."),
        ("Brindle (e)", "e,Estimated."),
        ("Brindle(a)", "(a) Estimated."),
        ("Brindle [b]", "Notes: [b] Estimated."),
        ("Brindle 1", "/ Footnotes: / 1,Estimated."),
        ("Brindle [note 4]", "[note 4] Estimated."),
    ],
)
def test_a_mark_that_matches_a_note_is_no_part_of_a_value(found, cell, note):
    (table,) = found(f"county,fires / Ashby,41 / {cell},17 / {note}")
    assert table["rows"] == [["Ashby", 41], ["Brindle", 17]]
    assert table["comment"].endswith("Estimated. [Brindle]")


def test_what_only_looks_like_a_mark_stays(found):
    sites = ["Area 51", "Ward (1)", "Ward (2)", "Terminal 2", "Plan (b)", "CO2", "Hall of 90 m²"]
    rows = " / ".join(f"{site},5" for site in sites)
    (table,) = found(f"site,Floor m² (1) / {rows} / (1) Gross. / (2) Estimated.")
    assert first_cells(table) == sites
    assert table["columns"][1] == {"name": "Floor m²", "type": "integer", "comment": "Gross."}


def test_what_is_certain_is_shown_by_inspect_and_is_no_warning(cli, write, model, server):
    path = write("t.csv", "Sales in 2031\n\nname,n\nAl,5\nBo,7\n\nSource: our books\n\nitem,price\nTea,3\n")
    shown = cli("inspect", path).out
    assert "has a title, not read as data (line 1): 'Sales in 2031'" in shown
    assert "holds 2 tables" in shown
    server.script = lambda _: "SELECT sum(n) FROM t"
    answer = sourcewise.ask(path, "What is the sum of n?", model=model)
    assert (answer.answer, answer.warnings) == ("12", [])


LABELS = st.sampled_from(["Al", "Bo Lee", "Notes", "7 Eleven", "Sales", "Ward 2", "Source code", "A"])
FIGURES = st.sampled_from(["", "n/a", "TBD", "0", "7", "1950", "2000", "310"])


@given(st.lists(st.tuples(LABELS, FIGURES, FIGURES, st.sampled_from(["", "", "\n", "\n\n", "name,a,b\n"])), max_size=8))
def test_no_row_is_lost_to_blank_rows_and_page_breaks(write, rows):
    lines = [f"{before}{label},{a},{b}\n" for label, a, b, before in rows]
    path = write("any.csv", "".join(["name,a,b\nFirst,11,12\n", *lines, "Last,13,15\n"]))
    (table,) = sourcewise.open_source(path, kind="table", totals="keep").describe(dump=True)["tables"]
    assert first_cells(table) == ["First", *(row[0] for row in rows), "Last"]


@pytest.fixture
def real(shared):
    def read(name):
        path = shared.parent / "files" / name
        if not path.exists():
            pytest.skip("the real files are absent")
        return sourcewise.open_source(path, totals="keep").describe(dump=True)["tables"]

    return read


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("statcan-population.csv", [13]),
        ("nasa-gistemp.csv", [140]),
        ("world_bank.csv", [264]),
        ("cashflows.xlsx", [42]),
        ("fbi-crime.xlsx", [198]),
        ("xlsx_06_edge_cases_.xlsx", [3, 3, 3, 2]),
        ("ons-trade.xls", [42, 6] * 5),
        ("2023-half-year-analyses-by-segment.xlsx", [10, 10, 10, 9, 9, 9, 8]),
    ],
)
def test_a_real_file_has_its_rows_and_no_others(real, name, counts):
    assert [table["row_count"] for table in real(name)] == counts


def test_real_headers_and_labels_are_whole_and_unmarked(real):
    (crime,) = real("fbi-crime.xlsx")
    assert names(crime)[2:4] == ["Population", "Violent crime"]
    assert first_cells(crime).count("New York") == 3
    visits = real("ons-trade.xls")[0]
    assert all(level in names(visits)[4] for level in ("residence", "North America", "NSA"))
    later, earlier, *_ = real("2023-half-year-analyses-by-segment.xlsx")
    assert (later["name"][-4:], earlier["name"][-4:]) == ("2023", "2022")


def test_wikipedias_tables_lose_no_rows(shared, write):
    paths = sorted((shared / "wtq" / "csv").glob("*/*.csv"))
    if not paths:
        pytest.skip("WikiTableQuestions is absent")
    for path in paths[::10]:
        with path.open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file, escapechar="\\", doublequote=False)
        text = io.StringIO()
        csv.writer(text).writerows([header, *rows])
        (table,) = sourcewise.open_source(write("t.csv", text.getvalue()), kind="table", totals="keep").tables
        assert table.row_count == sum(any(map(str.strip, row)) and row != header for row in rows), path
