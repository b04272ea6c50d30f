"""A result in the terminal and in a file."""

import csv

import pytest
from python_calamine import CalamineWorkbook
from scripted import by_stage

import sourcewise

MANY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) SELECT i, i / 3.0 AS third FROM n"
BY_COUNTRY = "SELECT country, count(*) AS people, 1234.5678 AS mean FROM customers GROUP BY 1"


@pytest.fixture
def ask(cli, server, shop):
    def asking(sql, *flags):
        server.script = by_stage(WriteSql=sql)
        return cli("ask", shop, "-q", "What of $them$?", "--no-cache", *flags, *server.flags)

    return asking


def test_rows_are_a_rounded_table_and_json_keeps_the_digits(ask):
    assert ask(BY_COUNTRY).out.splitlines()[:3] == [
        "country  people      mean",
        "France        2  1,234.57",
        "Peru          1  1,234.57",
    ]
    assert ask(BY_COUNTRY, "--json").json["values"][0] == ["France", 2, 1234.5678]


def test_a_file_has_every_row_under_its_header(ask, tmp_path):
    assert "460 more rows" in ask(MANY, "--out", "all.csv").out
    with (tmp_path / "all.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert (rows[0], len(rows), rows[-1]) == (["i", "third"], 501, ["500", "166.666666666667"])


def test_text_stays_text_in_both_formats(ask, tmp_path):
    sql = "SELECT '=1+1' AS \"=a\", '00601' AS zip, -2 AS n, 1234567890123456789 AS id, NULL AS blank, 'x' AS x"
    assert ask(sql, "--out", "r.xlsx").status == ask(sql, "--out", "r.csv").status == 0
    rows = CalamineWorkbook.from_path(tmp_path / "r.xlsx").get_sheet_by_index(0).to_python()
    assert (rows[0][0], rows[1]) == ("=a", ["=1+1", "00601", -2, "1234567890123456789", "", "x"])
    assert "'=1+1,00601,-2," in (tmp_path / "r.csv").read_text()


def test_a_short_result_is_not_cut(ask):
    assert "long " * 30 in ask(f"SELECT 1, '{'long ' * 31}'").out.splitlines()[1]


def test_a_result_that_cannot_be_drawn_or_written_is_still_shown(ask, tmp_path):
    result = ask("SELECT name FROM customers", "--chart", "c.png")
    assert (result.out.splitlines()[0], "no column of numbers" in result.out) == ("Ada, Ben, Cy", True)
    assert "no result" in ask("none", "--out", "r.csv").out
    assert not [*tmp_path.glob("c.png"), *tmp_path.glob("r.csv")]


def test_a_bad_file_is_refused_before_any_call(ask, server, write, model):
    assert ask("SELECT 1", "--out", "r.pdf").refused(2, ".csv or .xlsx")
    assert ask("SELECT 1", "--chart", "r.csv").refused(2, ".png")
    with pytest.raises(sourcewise.InputError, match=r"t\.csv"):
        sourcewise.ask(write("t.csv", "a,b\n1,2\n"), "Well?", model=model, out="t.csv")
    assert not server.calls
