"""What only a workbook knows: hidden sheets, formats, superscripts and merged cells. The samples are model-written."""

import zipfile

import openpyxl
import pytest
import xlsxwriter
from conftest import CASES, ROOT
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

import sourcewise

HEADER = ["region", "town", "zip", "fires"]
SITES = [["North", "Ashby", "02108", 41], ["North", "Brindle", "90210", 17]]
SECRET = "Quillfeather"


def only_table(path, **options):
    described = sourcewise.open_source(path, **options).describe(dump=True)
    assert described["warnings"] == []
    (table,) = described["tables"]
    return [column["name"] for column in table["columns"]], table["rows"]


def sites_xlsx(folder):
    """With shared strings, as Excel writes them."""
    with xlsxwriter.Workbook(folder / "sites.xlsx") as book:
        sheet = book.add_worksheet("Sites")
        sheet.write_row("B2", HEADER)
        sheet.merge_range("B3:B4", "North")
        sheet.write("C3", "Ashby")
        sheet.write_rich_string("C4", "Brindle", book.add_format({"font_script": 1}), "2")
        sheet.write_column("D3", [2108, 90210], book.add_format({"num_format": "00000"}))
        sheet.write_column("E3", [41, 17])
        sheet.set_row(3, options={"hidden": True})
        for name, hide in (("Salaries", "hide"), ("Keys", "very_hidden")):
            hidden = book.add_worksheet(name)
            hidden.write_row("A1", ["name", "pay"])
            hidden.write_row("A2", [SECRET, 98765])
            getattr(hidden, hide)()
    return folder / "sites.xlsx"


def sites_xls(_):
    return ROOT / "tests" / "sites.xls"


def sites_ods(folder):
    def text(content, attributes=""):
        return (
            f'<table:table-cell office:value-type="string" {attributes}><text:p>{content}</text:p></table:table-cell>'
        )

    def number(shown):
        value = f'office:value-type="float" office:value="{int(shown)}"'
        return f"<table:table-cell {value}><text:p>{shown}</text:p></table:table-cell>"

    def row(*cells, attributes=""):
        return f"<table:table-row {attributes}>{''.join(cells)}</table:table-row>"

    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    brindle = text('Brindle<text:span text:style-name="T1">2</text:span>')
    sites = [
        row(margin, attributes='table:number-rows-repeated="3"'),
        row(margin, *map(text, HEADER)),
        row(margin, text("North", 'table:number-rows-spanned="2"'), text("Ashby"), number("02108"), number("41")),
        row(
            margin,
            "<table:covered-table-cell/>",
            brindle,
            number("90210"),
            number("17"),
            attributes='table:visibility="filter"',
        ),
    ]
    secret = row(text("name"), text("pay")) + row(text(SECRET), number("98765"))
    prefixes = ("office", "style", "table", "text")
    namespaces = " ".join(f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in prefixes)
    content = f"""<office:document-content {namespaces}><office:automatic-styles>
        <style:style style:name="ta2" style:family="table"><style:table-properties table:display="false"/></style:style>
        <style:style style:name="T1" style:family="text"><style:text-properties style:text-position="super 58%"/>
        </style:style></office:automatic-styles><office:body><office:spreadsheet>
        <table:table table:name="Sites">{"".join(sites)}</table:table>
        <table:table table:name="Salaries" table:style-name="ta2">{secret}</table:table>
        <table:table table:name="Keys" table:style-name="ta2">{secret}</table:table>
        </office:spreadsheet></office:body></office:document-content>"""
    with zipfile.ZipFile(folder / "sites.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", content)
    return folder / "sites.ods"


@pytest.fixture(params=[sites_xlsx, sites_xls, sites_ods])
def sites(request, tmp_path):
    """One workbook in each format: a merge, a superscript, padded codes, a hidden row and two hidden sheets."""
    return request.param(tmp_path)


@pytest.fixture
def sheet(tmp_path):
    def save(rows, merged=(), formats=None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        for cell, number_format in (formats or {}).items():
            book.active[cell].number_format = number_format
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def raised(text):
    return TextBlock(InlineFont(vertAlign="superscript"), text)


def test_each_format_gives_the_cells_as_they_are_shown(sites):
    assert only_table(sites) == (HEADER, SITES)


def test_a_hidden_sheet_is_listed_and_read_only_by_name(cli, sites):
    shown = cli("inspect", sites, "--dump").out
    assert "'Salaries' is hidden" in shown
    assert "'Keys' is hidden" in shown
    assert "hidden rows (1), which were read" in shown
    assert SECRET not in shown
    assert only_table(sites, sheet="keys") == (["name", "pay"], [[SECRET, 98765]])


def test_a_hidden_sheet_reaches_no_prompt_nor_the_import(sites, model, server):
    prompts = []
    server.script = lambda prompt: prompts.append(str(prompt)) or "SELECT sum(fires) FROM Sites"
    answer = sourcewise.ask(sites, "How many fires were there?", model=model)
    assert (answer.answer, answer.warnings) == ("58", [])
    assert "Ashby" in str(prompts)
    assert SECRET not in str(prompts)
    assert "Salaries" not in str(prompts)
    assert SECRET.encode() not in sourcewise.open_source(sites).guard.path.read_bytes()


def test_an_answer_carries_only_its_own_sheets_warnings(tmp_path, model, server):
    book = openpyxl.Workbook()
    for name, last in (("Sales", 7), ("Costs", "=B2*2")):
        added = book.create_sheet(name)
        for row in (["item", "n"], ["Tea", 5], ["Jam", last]):
            added.append(row)
    book.save(tmp_path / "book.xlsx")
    for name, count in (("Sales", 0), ("Costs", 1)):
        server.script = lambda _, name=name: f"SELECT sum(n) FROM {name}"
        assert len(sourcewise.ask(tmp_path / "book.xlsx", f"The sum of {name}?", model=model).warnings) == count


@pytest.mark.parametrize(
    ("number_format", "value", "shown"),
    [
        ("00000", 2108, "02108"),
        (r"00000\-0000", 21081234, "02108-1234"),
        (r"[<=99999]00000;00000\-0000", 2108, "02108"),
        (r"[<=99999]00000;00000\-0000", 21081234, "02108-1234"),
        ('"INV-"0000', 42, "INV-0042"),
        ("000-00-0000", 1234567, "001-23-4567"),
        ("#,##0", 2108, 2108),
        ("00.00", 8, 8),
        ('"$"00', 8, 8),
        ('00" kg"', 8, 8),
    ],
)
def test_a_format_that_pads_a_number_makes_it_a_code(sheet, number_format, value, shown):
    path = sheet([["name", "code"], ["Al", value]], formats={"B2": number_format})
    assert only_table(path)[1] == [["Al", shown]]


def test_a_raised_mark_is_no_part_of_a_value():
    assert only_table(CASES / "xlsx-footnote-mark.xlsx")[1] == [
        ["Ashby", 41],
        ["Brindle", 17],
        ["Corley", 29],
        ["Dunmow", 8],
    ]


@pytest.mark.parametrize(
    ("runs", "value"),
    [
        (["New Town", raised("6, 7")], "New Town"),
        (["Sales ", raised("(a)"), " abroad"], "Sales abroad"),
        (["Rotterdam", raised("2")], "Rotterdam"),
        (["1200", raised("r")], 1200),
        ([raised("3"), " 1200"], 1200),
        (["Floor in m", raised("2")], "Floor in m²"),
        (["5 × 10", raised("6")], "5 × 10⁶"),
        (["1", raised("st"), " Avenue"], "1st Avenue"),
    ],
)
def test_a_superscript_is_a_mark_unless_it_is_a_power_or_a_word(sheet, runs, value):
    path = sheet([["key", CellRichText(["value", raised("1")])], ["a", CellRichText(runs)]])
    assert only_table(path) == (["key", "value"], [["a", value]])


def test_cells_merged_down_fill_their_rows_but_an_amount_counts_once(sheet):
    rows = [
        ["order", "buyer", "year", "tax rate", "freight", "item"],
        [17, "Al", 2031, 0.2, 9, "Tea"],
        [*[None] * 5, "Jam"],
    ]
    path = sheet(rows, [f"{column}2:{column}3" for column in "ABCDE"])
    assert only_table(path)[1] == [[17, "Al", 2031, 0.2, 9, "Tea"], [17, "Al", 2031, 0.2, None, "Jam"]]


def test_a_label_merged_across_and_down_fills_its_rows(sheet):
    path = sheet([["team", None, "n"], ["Reds", None, 5], [None, None, 7]], ["A1:B1", "A2:B3"])
    assert only_table(path) == (["team", "n"], [["Reds", 5], ["Reds", 7]])


def test_a_year_merged_over_a_currency_sign_names_the_figures(sheet):
    rows = [
        [None, "Year ended June"],
        ["Item", 2031, None, 2030],
        ["Sales", "$", 50, "$", 40],
        ["Tax", None, 5, None, 4],
    ]
    names, found = only_table(sheet(rows, ["B1:E1", "B2:C2", "D2:E2"]))
    sales = dict(zip(names, found[0], strict=True))
    assert (sales["Year ended June 2031"], sales["Year ended June 2030"]) == (50, 40)


def test_a_merged_caption_names_only_its_own_table(sheet):
    header = ["Item", "Q1", "Q2"]
    rows = [[None, "Budget"], header, ["Rent", 1, 2], [], [None, "Actual"], header, ["Rent", 5, 6]]
    tables = sourcewise.open_source(sheet(rows, ["B1:C1", "B5:C5"])).tables
    assert [table.column_names[1] for table in tables] == ["Budget Q1", "Actual Q1"]


def test_numbers_under_a_merged_group_name_their_columns(sheet):
    rows = [["Town", "Homes by age"], [None, 10, 20, 40], ["Ashby", 5, 6, 7], ["Corley", 8, 9, 3]]
    names, found = only_table(sheet(rows, ["A1:A2", "B1:D1"]))
    assert (names, found) == (["Town", "Homes by age 10", "Homes by age 20", "Homes by age 40"], rows[2:])
