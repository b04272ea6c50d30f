import csv
import datetime
import gzip
import io
import json
import zipfile
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest
from conftest import CASES, ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

import sourcewise

CLEAN = "name,city,amount,day\nZoë,Köln,1200.5,2021-03-14\nAl,Oslo,9,2021-04-03\nBo,Rome,-30,2021-12-01\n"
ROWS = [["Zoë", "Köln", 1200.5, "2021-03-14"], ["Al", "Oslo", 9, "2021-04-03"], ["Bo", "Rome", -30, "2021-12-01"]]
NAMES = ["name", "city", "amount", "day"]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]


def read(path, **options):
    """The only table's column names and rows, and the source's warnings as one text."""
    described = sourcewise.open_source(path, **options).describe(dump=True)
    (table,) = described["tables"]
    return [column["name"] for column in table["columns"]], table["rows"], " ".join(described["warnings"])


@pytest.fixture
def workbook(tmp_path):
    def save(sheets, merged=()):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", CLEAN),
        ("t.csv", CLEAN.encode("cp1252")),
        ("t.csv", CLEAN.encode("utf-8-sig")),
        ("t.csv", CLEAN.encode("utf-16")),
        ("t.csv", CLEAN.replace("\n", "\r")),
        ("t.csv", CLEAN.replace(",", " , ")),
        ("t.csv", CLEAN.replace("\n", ",,\r\n")),
        ("t.csv", "sep=;\n" + CLEAN.replace(",", ";").replace("1200.5", "1.200,50 €")),
        ("t.tsv", CLEAN.replace(",", "\t").replace("1200.5", "$1,200.50").replace("-30", "(30)")),
        ("t.csv", f"```csv\n{CLEAN}```\n"),
        ("t.csv", CLEAN.replace("ë", "e\u0308")),
        ("t.xls", CLEAN.replace(",", "\t")),
        ("t.csv", "Sales report,,,\nPrinted:,today,,\n\n" + CLEAN),
        ("t.csv", CLEAN.replace("\nAl", "\n\n,,,\nname,city,amount,day\nAl")),
        ("t.csv", CLEAN + "Total,,1179.5,\n\nSource: our own books\n"),
        ("t.csv", CLEAN.replace("2021-03-14", "14/03/2021").replace("2021-04-03", "03/04/2021")),
        ("t.csv", CLEAN.replace("2021-03-14", '"March 14, 2021"').replace("2021-04-03", "3 Apr 2021")),
        ("t.json", json.dumps(RECORDS, indent=2)),
        ("t.json", json.dumps({"result": {"rows": RECORDS}})),
        ("t.json", json.dumps([NAMES, *ROWS])),
        ("t.json", json.dumps({name: [record[name] for record in RECORDS] for name in NAMES})),
        ("t.json", json.dumps({"columns": NAMES, "data": RECORDS})),
        ("t.json", json.dumps({"columns": NAMES, "data": ROWS})),
        ("t.jsonl", "\n".join(map(json.dumps, RECORDS))),
    ],
)
def test_a_messy_file_gives_the_clean_files_table(write, name, content):
    assert read(write(name, content))[:2] == (NAMES, ROWS)


def test_the_encoding_is_shown_and_can_be_overruled(cli, write):
    path = write("t.csv", "name;city\nZoë;Köln\n".encode("cp1252"))
    assert "--encoding 'cp1252'" in cli("inspect", path).out
    assert read(path)[1] == [["Zoë", "Köln"]]
    assert read(path, encoding="cp1251")[1] == [["Zoл", "Kцln"]]


def test_repeated_and_empty_headers_lose_no_column(write):
    assert read(write("t.csv", ",name,Name,name_2\n1,a,b,c\n2,d,e,f\n"))[0] == ["column_1", "name", "Name_3", "name_2"]


def test_a_table_without_a_header_keeps_its_first_row(write):
    names, rows, warnings = read(write("t.csv", "Al,5\nBo,7\n"))
    assert (names, rows, "--header-row" in warnings) == (["column_1", "column_2"], [["Al", 5], ["Bo", 7]], True)
    assert read(write("t.csv", "country,2019,2020\nPeru,5,7\n"))[0] == ["country", "2019", "2020"]


def test_a_workbook_as_people_make_them(cli, workbook):
    sales = [
        ["Sales 2021"],
        [],
        ["Region", "Figures"],
        [None, "Amount", "Doubled"],
        ["North", 10, "=B5*2"],
        ["South", 20, 40],
    ]
    path = workbook(
        {"Cover": [["Annual report"], ["Confidential"]], "Sales": [*sales, ["Total", 30, "=SUM(C5:C6)"]]}, ["B3:C3"]
    )
    names, rows, warnings = read(path)
    assert (names, rows) == (["Region", "Figures Amount", "Figures Doubled"], [["North", 10, None], ["South", 20, 40]])
    assert "C5, C7 has no stored value" in warnings
    assert cli("inspect", path, "--sql", 'SELECT sum("Figures Amount") FROM Sales', "--json").json["rows"] == [[30]]


def test_sheets_are_tables_with_typed_cells(cli, workbook):
    people = [
        ["team", "name", "joined", "zip"],
        ["A", "Al", datetime.date(2021, 3, 4), "00601"],
        [None, "Bo", None, "00602"],
    ]
    path = workbook({"Rates": [["code", "rate"], ["x", 1.125]], "People": people}, ["A2:A3"])
    (source,) = cli("inspect", path, "--dump", "--json").json["sources"]
    assert {table["name"]: table["rows"] for table in source["tables"]} == {
        "Rates": [["x", 1.125]],
        "People": [["A", "Al", "2021-03-04", "00601"], ["A", "Bo", None, "00602"]],
    }
    assert cli("inspect", path, "--sheet", "Nope").refused(2, "Rates, People")


def test_an_open_document_sheet_is_read(tmp_path):
    cell = '<table:table-cell office:value-type="{}" office:value="5"><text:p>{}</text:p></table:table-cell>'.format
    rows = [cell("string", "name") + cell("string", "n"), cell("string", "Al") + cell("float", 5)]
    body = "".join(
        f"<table:table-row>{row}</table:table-row>".replace('"string" office:value="5"', '"string"') for row in rows
    )
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content><table:table table:name="S">{body}</table:table></office:document-content>',
        )
    assert read(tmp_path / "t.ods")[:2] == (["name", "n"], [["Al", 5]])


def test_workbooks_past_the_limits_are_refused_before_they_are_loaded(cli, workbook, monkeypatch):
    path = workbook({"S": [["a", "b"], [1, 2]]})
    book = openpyxl.load_workbook(path)
    book["S"]["XFD1000000"] = "stray"
    book.save(path)
    assert cli("inspect", path).refused(2, "XFD1000000", "limit")
    monkeypatch.setattr("sourcewise.sources.tables.files.workbook_checks.LARGEST_UNPACKED_BYTES", 1000)
    assert cli("inspect", path).refused(2, "unpacks to")


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("t.csv", "name,amount\nAl,1,200\nBo,5\n", "line 2 has 3 fields"),
        ("t.csv", 'name,amount\n"Al,1\nBo,5\n', "line 2: a quotation mark"),
        ("t.xlsx", b"PK\x03\x04 half a file", "damaged"),
        ("t.json", '[{"a": 1},', "not valid JSON"),
        ("t.json", "[]", "empty"),
        ("t.db", "not a database at all", "SQLite"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(cli, write, name, content, phrase):
    assert cli("inspect", write(name, content)).refused(2, name, phrase)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("split,question,answer\ntrain,Who?,Al\n", "table"),
        ("id,first_name,age\n1,Al,5\n", "table"),
        ("Name,Colour,Size\nHat,red,5\nCap,red,6\n", "table"),
        ("name,status,size\nHat,in_stock,5\nCap,sold_out,6\n", "table"),
        ("Name,status,Amount\nAnn,paid,1\nBob,open,2\n", "table"),
        ("Name,Role,City\nAnn,team_lead,Rome\nBob,dev_ops,Oslo\n", "table"),
        ("source,type,target\nweb,click,home\n", "table"),
        ("Heat,directed_by,Michael Mann\n", "graph"),
        ("Al,knows,Bo\nBo,likes,Cy\n", "graph"),
        ("subject,predicate,object\nAl,KNOWS,Bo\n", "graph"),
    ],
)
def test_three_columns_are_told_apart_as_table_or_graph(write, content, kind):
    assert sourcewise.open_source(write("t.csv", content)).kind == kind


TEXTS = st.text("abÉ名 ,;|\t\n'\"=", max_size=8).map(lambda text: f"x{text}y")


@given(
    st.lists(st.tuples(TEXTS, st.integers(-(10**17), 10**17), TEXTS, st.dates().map(str)), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_table_survives_being_saved_and_read(write, rows, separator, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([NAMES, *rows])
    assert read(write("any.csv", text.getvalue().encode(encoding)))[:2] == (NAMES, list(map(list, rows)))


def test_a_row_of_units_joins_the_header(write):
    assert read(write("t.csv", "name,mass,price\n,kg,$\nAl,5,7\nBo,6,8\n"))[:2] == (
        ["name", "mass kg", "price $"],
        [["Al", 5, 7], ["Bo", 6, 8]],
    )


def test_an_old_binary_workbook_is_read():
    assert read(ROOT / "tests" / "sales.xls")[:2] == (
        ["name", "zip", "amount"],
        [["Zoë", "00601", 10], ["Al", "00602", 20.5]],
    )


SALES = [["region", "amount"], ["North", 100], ["South", 250], ["East", 70]]


@pytest.mark.parametrize(
    "footer",
    [[["Total", 420], [], ["FX rate used", 1.08], ["VAT is excluded"]], [[], ["Source: Finance", "2025-01-09"]]],
)
def test_notes_that_hold_figures_are_not_data(workbook, footer):
    (table,) = sourcewise.open_source(workbook({"S": [*SALES, *footer]})).describe(dump=True)["tables"]
    assert table["rows"] == SALES[1:]
    assert footer[-1][0] in table["comment"]


def test_a_section_after_a_total_is_data_if_it_has_its_own(workbook):
    _, rows, _ = read(workbook({"S": [*SALES, ["Total", 420], [], ["West", 5], ["Isles", 6], ["Total", 11]]}))
    assert rows == [*SALES[1:], ["West", 5], ["Isles", 6]]


@pytest.mark.parametrize(
    ("second", "is_mixed"), [("#,##0 [$€-407]", True), ("[$$-409]0.00", False), ("[$-409]0", False)]
)
def test_currencies_that_only_formats_show_are_reported(workbook, second, is_mixed):
    book = openpyxl.load_workbook(path := workbook({"S": SALES}))
    book.active["B2"].number_format, book.active["B3"].number_format = '"$"#,##0', second
    book.save(path)
    assert ("Column B is formatted in several currencies ($, €)" in read(path)[2]) == is_mixed


@pytest.mark.parametrize(
    ("name", "names", "count"),
    [
        ("csv-two-row-header.csv", ["Clinic", "Beds", "Contact Name", "Contact Town"], 3),
        ("xlsx-tall-header.xlsx", ["Branch", "Manager", "Status"], 2),
        (
            "xlsx-year-over-last-column.xlsx",
            ["In thousands", *(f"Half-year {year} {what}" for year in (2031, 2030) for what in ("Sales", "Costs"))],
            3,
        ),
    ],
)
def test_a_known_hard_header_is_read_right(name, names, count):
    found, rows, warnings = read(CASES / name)
    assert (found, len(rows), warnings) == (names, count, "")


def test_headers_of_several_rows(write, workbook):
    grouped = write("t.csv", "Ship,Port,,Crew\n,From,To,\nHeron,Hull,Oslo,9\nTern,Leith,Bergen,4\n")
    assert read(grouped)[0] == ["Ship", "Port From", "Port To", "Crew"]
    tall = workbook({"s": [["Ship", "Flag"], [], [], ["Heron", "Malta"], ["Tern", "Chad"]]}, ["A1:A3", "B1:B3"])
    assert read(tall) == (["Ship", "Flag"], [["Heron", "Malta"], ["Tern", "Chad"]], "")
    years = [
        [None, None, "FY24", None, "FY25"],
        ["Ship", "In", "Out", "In", "Out"],
        ["Heron", 1, 2, 3, 4],
        ["Tern", 5, 7, 9, 2],
    ]
    assert read(workbook({"s": years}))[0] == ["Ship", "FY24 In", "FY24 Out", "FY25 In", "FY25 Out"]


def test_tables_side_by_side_are_two(write):
    own = write("t.csv", "Ship,Crew,,Port,Fee\nHeron,9,,Hull,20\nTern,4,,Oslo,35\n,,,Leith,2\n,,,Rye,3\n")
    for path, sums in ((CASES / "xlsx-side-by-side.xlsx", [60, 12]), (own, [13, 60])):
        described = sourcewise.open_source(path).describe(dump=True)
        assert [sum(row[1] for row in table["rows"]) for table in described["tables"]] == sums
        assert "side by side" in described["remarks"][0]
        assert not described["warnings"]
    assert len(read(write("t.csv", "Ship,Q1,,Q2\nHeron,9,,20\nTern,4,,35\n"))[1]) == 2


def test_parquet_and_gzip_give_the_plain_files_table(write, tmp_path):
    for name in ("parquet.parquet", "gzip.csv.gz"):
        assert read(CASES / name) == (["item", "units"], [["Bolt", 12], ["Nut", 7]], "")
    frame = pd.DataFrame(RECORDS)
    frame.assign(day=pd.to_datetime(frame["day"])).to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet") == (NAMES, ROWS, "")
    assert read(write("t.tsv.gz", gzip.compress(CLEAN.replace(",", "\t").encode("utf-16")))) == (NAMES, ROWS, "")


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-12], "damaged"),
        ("t.csv.gz", gzip.compress(b"0" * (40 << 20)), "past the limit"),
        ("t.parquet", b"PAR1\0\0 and no more", "damaged"),
        ("t.sav", b"$FL2\0\0\0", "an SPSS file (.sav), which is not read. Export"),
        ("t.zip", b"PK\x05\x06" + bytes(18), "Unpack it"),
        ("scan", b"\x89PNG\r\n\x1a\n" + bytes(40), "a damaged picture"),
        ("photo", b"GIF89a" + bytes(40), "a picture (GIF)"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_another_format_is_refused_by_its_name(cli, write, name, content, phrase):
    assert cli("inspect", write(name, content)).refused(2, name, phrase)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(
            (text, "cp1252")
            for text in ("Zoë", "Müller", "São Paulo", "£5", "12 €", "it’s", "Peña", "Århus", "Besançon", "25°", "Café")
        ),
        ("Москва и Нижний Новгород лежат на реках", "cp1251"),
        ("東京と大阪は日本の大きな都市です", "cp932"),
    ],
)
def test_a_small_file_in_a_code_page_reads_right(write, text, encoding):
    assert read(write("t.csv", f"name,n\n{text},1\nOslo,2\n".encode(encoding)))[1][0][0] == text


def test_a_spacer_column_and_a_total_do_not_divide_a_table(write):
    ledger = "Date,Ref,,Payee,Amount\n2031-01-02,a,,Ann,8\n2031-01-03,b,,Bo,10\n,,,Total,18\n"
    assert read(write("t.csv", ledger))[0] == ["Date", "Ref", "Payee", "Amount"]


def test_parquet_keeps_exact_numbers_and_a_named_index(tmp_path):
    columns = {"id": [Decimal(10**17 + 1), Decimal(10**17 + 2)], "price": pd.array([19.99, 5.5], "float32")}
    pd.DataFrame(columns, pd.RangeIndex(2021, 2023, name="year")).to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet") == (
        ["year", "id", "price"],
        [[2021, 10**17 + 1, 19.99], [2022, 10**17 + 2, 5.5]],
        "",
    )


def test_a_late_accent_decides_the_encoding(write, monkeypatch):
    monkeypatch.setattr("sourcewise.sources.encoding.SAMPLE_BYTES", 200)
    assert read(write("t.csv", ("name,n\n" + "Oslo,2\n" * 90 + "Müller,1\n").encode("cp1252")))[1][-1] == ["Müller", 1]


@pytest.mark.parametrize("dash", ["-", "–"])
def test_a_row_of_units_may_have_dashes(write, dash):
    table = write("t.csv", f"order,amount\n{dash},$\n1,10\n2,20\n")
    assert read(table)[:2] == (["order", "amount $"], [[1, 10], [2, 20]])


def test_a_dash_that_is_no_unit_names_its_column(write):
    table = write("t.csv", "Team,Home,,Away,\n,+,-,+,-\nA,1,2,3,4\nB,5,6,7,8\n")
    assert read(table)[0] == ["Team", "Home +", "Home -", "Away +", "Away -"]


def test_long_quoted_cells_do_not_decide_the_separator(write):
    listing = "\n".join(["a | b"] * 70)
    rows = "".join(f'r{number},"{listing}",{number}\n' for number in range(4))
    assert read(write("t.csv", f"key,text,n\n{rows}"), kind="table")[0] == ["key", "text", "n"]


RAGGED_CELLS = st.sampled_from(
    ["", "", "Al", "name", "age", "Total", "-", "1", "200", "2021", "kg", "Note: new", "(1)"]
)


@settings(max_examples=150)
@given(st.lists(st.lists(RAGGED_CELLS, min_size=1, max_size=5), min_size=1, max_size=7), st.booleans())
def test_ragged_rows_in_any_place_are_read_or_refused_by_name(write, rows, has_header):
    lines = [",".join(row) for row in rows]
    if has_header:
        lines.insert(0, "name,amount")
    path = write("ragged.csv", "\n".join(lines) + "\n")
    try:
        assert sourcewise.open_source(path, kind="table").tables
    except sourcewise.InputError as error:
        assert "ragged.csv" in str(error)
