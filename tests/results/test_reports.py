"""A report, and a workbook's second sheet, say what was asked and what stands behind the answer."""

import base64
import io
from datetime import date
from pathlib import Path

import openpyxl
import pytest
from pdfs import lines, write_pdf
from scripted import Reply, by_stage
from selectolax.lexbor import LexborHTMLParser

import sourcewise
from sourcewise.core.spreadsheets import workbook_bytes

BY_COUNTRY = "SELECT country, count(*) AS people FROM customers GROUP BY country"
MANY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) SELECT 'x' || i, i / 3.0 FROM n"


def texts(selector):
    return [node.text().strip() for node in LexborHTMLParser(Path("r.html").read_text()).css(selector)]


@pytest.fixture
def ask(cli, server):
    def asking(source, out="r.html", question="Who lives where?", **replies):
        server.script = by_stage(**replies)
        result = cli("ask", source, "-q", question, "--out", out, *server.flags)
        assert result.status == 0, result.err

    return asking


def test_a_report_has_the_question_result_caveat_chart_evidence_date_and_model(ask, shop):
    ask(shop, WriteSql={"sql": BY_COUNTRY, "caveat": "Of all time"})
    assert (texts("h2"), texts("td")) == (["Who lives where?"], ["France", "2", "Peru", "1"])
    assert (texts(".caveat"), texts("pre")) == (["Note: Of all time"], [BY_COUNTRY])
    assert texts("dd") == ["shop.db", "scripted", date.today().isoformat()]
    (chart,) = LexborHTMLParser(Path("r.html").read_text()).css("[src]")
    kind, _, picture = chart.attributes["src"].partition(",")
    assert (kind, b"France" in base64.b64decode(picture)) == ("data:image/svg+xml;base64", True)


def test_a_report_has_every_row_and_no_chart_of_hundreds_of_bars(ask, shop):
    ask(shop, WriteSql=MANY)
    assert (len(texts("tbody tr")), texts("img")) == (500, [])
    assert texts('td[title^="166.66666666"]') == ["166.67"]
    assert "it would have 500 bars" in texts(".no-chart")[0]


def test_a_report_and_a_workbook_name_the_font_that_their_chart_lacks(ask, shop, monkeypatch):
    monkeypatch.setattr("sourcewise.results.fonts._installed_fonts", list)
    cities = "SELECT '東京', 2 UNION ALL SELECT '大阪', 1"
    ask(shop, WriteSql=cities)
    ask(shop, "r.xlsx", WriteSql=cities)
    (note,) = texts(".no-chart")
    assert "Noto Sans CJK" in note
    assert dict(openpyxl.load_workbook("r.xlsx")["Note"].values)["chart"] == note


def test_a_passage_stands_in_its_context_with_its_page(ask, tmp_path):
    notice = "The notice period is 45 days."
    write_pdf(tmp_path / "lease.pdf", lines("The rent is due monthly."), lines(notice, "Pets are welcome."))
    ask("lease.pdf", question="What is the notice period?", AnswerFromText="45 days")
    assert (texts(".result"), texts("figcaption"), texts("mark")) == (["45 days"], ["lease.pdf, page 2"], [notice])
    assert texts("blockquote")[0].split() == f"The rent is due monthly. {notice} Pets are welcome.".split()


def test_a_report_shows_each_reading(ask, write):
    source = write("t.csv", "day,n\n01/03/2024,5\n02/03/2024,7\n")
    ask(source, WriteSql="SELECT sum(n) FROM t WHERE day >= '2024-02-01'")
    readings = dict(zip(texts(".reading code"), texts(".reading .result"), strict=True))
    assert readings == {"--date-order dmy": "12", "--date-order mdy": "7"}


def test_a_report_is_written_when_nothing_is_found(ask, shop):
    ask(shop, WriteSql="none")
    assert texts(".result")[0].startswith("Not found")


def test_a_batchs_report_has_each_question_and_names_a_failure(server, model, shop):
    server.script = lambda call: Reply("refused", status=400) if "Why" in call.question else "SELECT 7"
    sourcewise.ask_all(shop, ["How many?", "Why?", "How few?"], model=model, out="r.html")
    assert (texts("h2"), texts(".result")) == (["How many?", "Why?", "How few?"], ["7", "7"])
    assert "refused" in texts("article:nth-child(2) .error")[0]


def test_a_workbooks_second_sheet_has_the_same(ask, shop):
    ask(shop, "r.xlsx", "=Who lives where?", WriteSql={"sql": BY_COUNTRY, "caveat": "Of all time"})
    result, notes = openpyxl.load_workbook("r.xlsx")
    assert list(result.values) == [("country", "people"), ("France", 2), ("Peru", 1)]
    assert (notes.title, notes["B2"].data_type, len(notes._images)) == ("Note", "s", 1)
    assert dict(notes.values) == {
        "item": "note",
        "question": "=Who lives where?",
        "answer": "France, 2; Peru, 1",
        "caveat": "Of all time",
        "evidence": f"shop.db: {BY_COUNTRY}",
        "sources": "shop.db",
        "model": "scripted",
        "date": date.today().isoformat(),
    }


def test_a_batchs_workbook_says_where_it_comes_from(server, model, shop):
    server.script = by_stage(WriteSql=BY_COUNTRY)
    sourcewise.ask_all(shop, ["Who lives where?"], model=model, out="r.xlsx")
    workbook = openpyxl.load_workbook("r.xlsx")
    assert workbook.sheetnames == ["Result", "Note", "Answer 1"]
    assert dict(workbook["Note"].values)["model"] == "scripted"


def test_a_workbook_has_a_date_as_a_date_if_a_cell_can_hold_it():
    content = workbook_bytes({"Result": [["day"], [date(2024, 3, 1)], [date(1850, 3, 1)]]})
    sheet = openpyxl.load_workbook(io.BytesIO(content))["Result"]
    assert (sheet["A2"].value.date(), sheet["A3"].value) == (date(2024, 3, 1), "1850-03-01")
