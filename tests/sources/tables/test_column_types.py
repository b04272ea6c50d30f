import pytest
import table_queries
from conftest import CASES
from hypothesis import given
from hypothesis import strategies as st
from table_queries import csv_of, querying

import sourcewise

query = table_queries.query


def column(cells, name="value", separator=","):
    return " / ".join([f"key{separator}{name}", *(f'r{at}{separator}"{cell}"' for at, cell in enumerate(cells))])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,200", "3"], [1200, 3]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["1 234,5", "−2"], [1234.5, -2]),
        (["1'000", "1,00,000"], [1000, 100000]),
        (["１２００．５", "3"], [1200.5, 3]),
        (["1,5", "1.5"], [1.5, 1.5]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["$1,200.50", "$9.50"], [1200.5, 9.5]),
        (["5", "n/a", "", "1e3"], [5, None, None, 1000]),
        (["5", "TBD", "***", "..", "x", "[c]", ":", "#DIV/0!", "6"], [5, *[None] * 7, 6]),
        (["5", "07", "12", "100"], [5, 7, 12, 100]),
        (["120*", "45†", "17¹", "12 (a)", "9[3]", "~30", "8 p", "1"], [120, 45, 17, 12, 9, 30, 8, 1]),
        (["101.5 p", "11.5 bp", ": c", "6.5 e"], [101.5, 11.5, None, 6.5]),
        (["9 kg", "10kg", "120 KG", "0"], [9, 10, 120, 0]),
        (["500 g", "2 kg", "1.5 kg"], [0.5, 2, 1.5]),
        (["1 night", "12 nights"], [1, 12]),
        (["$1.2M", "$300K", "$950"], [1_200_000, 300_000, 950]),
        (["1.2M", "300k", "950"], [1_200_000, 300_000, 950]),
        (["01.02.2024", "03.04.2024"], ["2024-02-01", "2024-04-03"]),
        (["3/14/2021 2:05 PM", "3/4/2021"], ["2021-03-14 14:05:00", "2021-03-04"]),
        (["2031-05-01T00:00:00.000Z", "2031-05-02T00:00:00Z"], ["2031-05-01", "2031-05-02"]),
        (["2031-05-01 00:00:00", "2031-05-02 09:30:00"], ["2031-05-01 00:00:00", "2031-05-02 09:30:00"]),
        (["2031-05-01T23:30:00.25+02:00", "2031-05-02T01:00+02:00"], ["2031-05-01 23:30:00.25", "2031-05-02 01:00:00"]),
        (["2031-05-01T23:30:00-05:00", "2031-05-02T01:00:00Z"], ["2031-05-02 04:30:00", "2031-05-02 01:00:00"]),
        (["20/01/28", "15/06/31", "20/01/35"], ["2028-01-20", "2031-06-15", "2035-01-20"]),
        (["20/01/28", "15/06/45", "20/01/62", "20/01/88"], ["1928-01-20", "1945-06-15", "1962-01-20", "1988-01-20"]),
        (["20/01/98", "15/06/04"], ["1998-01-20", "2004-06-15"]),
        (["20/01/1921", "15/06/24"], ["1921-01-20", "1924-06-15"]),
    ],
)
def test_values_are_read_as_people_mean_them(query, cells, values):
    assert query(column(cells), "SELECT value FROM t", "--header-row", 1) == values


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("value", ["00601", "10001"]),
        ("value", ["01", "02", "12"]),
        ("value", ["007", "12", "345"]),
        ("store_id", ["5", "07", "12"]),
        ("value", ["600.101", "600.110", "050.102"]),
        ("room", ["224", "225", "224B"]),
        ("value", ["12E3", "45E2"]),
        ("value", ["12345678901234567890", "1"]),
        ("value", ["+4930123456", "+4940123456"]),
        ("value", ["12A", "12B", "14L"]),
        ("value", ["1(a)", "1(b)", "2(a)"]),
        ("value", ["1980s", "1990s"]),
        ("value", ["3 apples", "4 pears"]),
        ("value", ["3 Main", "4 Main"]),
        ("value", ["NA", "US", "x", "TBD"]),
        ("version", ["1.1", "1.10"]),
        ("Python version", ["3.9", "3.10"]),
    ],
)
def test_codes_and_words_stay_as_they_are(query, name, cells):
    assert query(column(cells, name), f'SELECT "{name}" FROM t', "--header-row", 1) == cells


@pytest.mark.parametrize(
    ("table", "sql", "values"),
    [
        (column(["10", "20", "30", "TBD", "40"]), "SELECT avg(value) FROM t", 25),
        (CASES / "csv-missing-marker.csv", 'SELECT max(Rain) FROM "csv-missing-marker"', 80.4),
        (CASES / "csv-epoch-time.csv", """SELECT count(*) FROM "csv-epoch-time" WHERE created_at LIKE '2024-05%'""", 2),
        (column(["1715560000000", "1718324800500"], "ts"), "SELECT date(max(ts)) FROM t", "2024-06-14"),
        (column(["1715560000", "1718324800"], "revenue"), "SELECT max(revenue) FROM t", 1718324800),
        (
            column(["2031-05-01T23:30-05:00", "2031-05-02T03:00+02:00"]),
            "SELECT key FROM t ORDER BY value DESC",
            ["r0", "r1"],
        ),
        (column(["1.1", "1.10", "1.9"], "version"), "SELECT count(DISTINCT version), max(version) FROM t", [3, "1.10"]),
        (column(["1.2.10", "1.2.9", "1.10.0"]), "SELECT key FROM t WHERE value > '1.2.9' ORDER BY value", ["r0", "r2"]),
        (column(["1.1", "1.10"], "price"), "SELECT count(DISTINCT price), sum(price) FROM t", [1, 2.2]),
        (column(["9:30", "10:15"]), "SELECT max(value) FROM t", "10:15"),
        (column(["15/06/31", "15/06/35"], "expiry"), "SELECT min(expiry) FROM t", "2031-06-15"),
        (column(["15/06/31", "15/06/35"], "born"), "SELECT min(born) FROM t", "1931-06-15"),
        (column(["03/04/2021", "05/06/2021"], "day (mm/dd/yyyy)"), "SELECT * FROM t LIMIT 1", ["r0", "2021-03-04"]),
        (
            column([f"01/{month:02}/{year}" for year in (2030, 2031) for month in range(1, 13)]),
            "SELECT count(*) FROM t WHERE value >= '2031-07-01'",
            6,
        ),
        ("stadt;einwohner / A;1.200 / B;950 / C;12.500", "SELECT sum(einwohner) FROM t", 14650),
        ("town\tpeople / A\t3,400 / B\t75", "SELECT sum(people) FROM t", 3475),
        ("a;b;c / x;1.125;2,5 / y;3.375;1,5", "SELECT sum(b) FROM t", 4500),
        (column(["44269", "44300"], "Order date"), 'SELECT min("Order date") FROM t', "2021-03-14"),
        (column(["44269", "44300"], "Balance at date"), 'SELECT min("Balance at date") FROM t', 44269),
        (column(["44269", "44300"], "Day"), "SELECT min(Day) FROM t", "2021-03-14"),
        (column(["44269", "44300"], "date_id"), "SELECT min(date_id) FROM t", 44269),
        (column(["-999", "-450", "20"]), "SELECT min(value) FROM t", -999),
        (
            CASES / "date-with-time.csv",
            """SELECT sum(amount) FROM "date-with-time" WHERE shipped BETWEEN '2031-03-01' AND '2031-03-31'""",
            70,
        ),
    ],
)
def test_a_plain_query_gives_the_right_value(query, table, sql, values):
    assert query(table, sql) == values


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ("SELECT avg(score), max(score), min(score + 1) FROM t", [20, 30, 11]),
        ("SELECT name FROM t ORDER BY score DESC LIMIT 1", "Cy"),
        ("SELECT name, score AS s FROM t ORDER BY s LIMIT 1", ["Ann", 10]),
        ("SELECT count(*) FROM t WHERE score > '15'", 2),
        ("SELECT avg(s) FROM (SELECT score AS s FROM t)", 20),
        ("SELECT score FROM t WHERE name = 'Bo'", "absent"),
        ("SELECT name FROM t WHERE score = 'absent'", "Bo"),
    ],
)
def test_a_word_among_numbers_is_kept_and_never_calculated_with(query, sql, values):
    assert query("name,score / Ann,10 / Bo,absent / Cy,30 / Di,20", sql) == values


@pytest.mark.parametrize(
    ("cells", "phrase"),
    [(["$5", "€5"], "mixes the units"), (["0.12", "15%"], "mixes the units"), (["1", "2", "<5"], "'<5'")],
)
def test_only_a_query_that_calculates_with_an_uneven_column_is_warned(cli, write, cells, phrase):
    path = write("t.csv", csv_of(column(cells)))
    assert phrase in cli("inspect", path, "--sql", "SELECT sum(value) FROM t").err
    assert cli("inspect", path, "--sql", "SELECT value FROM t").err == ""


def test_what_a_type_leaves_out_is_shown_by_inspect(cli, write):
    shown = cli("inspect", write("t.csv", csv_of(column(["10*", "TBD", "07", "120"])))).out
    assert all(trace in shown for trace in ("'10*'", "'TBD'", "'07'"))
    assert "Warnings" not in shown


def test_an_answer_keeps_the_unit_of_its_cells(server, model, write):
    server.script = querying("SELECT max(value) FROM t")
    answer = sourcewise.ask(write("t.csv", csv_of(column(["9 kg", "10 kg", "120 kg"]))), "The heaviest?", model=model)
    assert (answer.answer, answer.values, answer.warnings) == ("120 kg", [120], [])


@given(st.lists(st.integers(-(10**11), 10**11), min_size=2, max_size=2), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_survives_any_locale(query, cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    values = query(column(cells, separator=";"), "SELECT value FROM t", "--sentinels", "numbers", "--totals", "keep")
    assert values == [amount / 100 for amount in cents]


PIECES = ["1", "07", "999", "-", ".", ",", "/", " ", ":", "kg", "M", "*", "$", "%", "Z", "2031", "Total", "x", "e", "²"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), min_size=1, max_size=6))
def test_any_column_opens_and_answers_under_every_reading(cli, write, cells):
    path = write("t.csv", csv_of(column(cells, "shipped", ";").replace(" / r", "\nr")))
    sql = "SELECT max(shipped), count(*) FROM t"
    assert cli("inspect", path, "--header-row", 1, "--kind", "table", "--separator", ";", "--sql", sql).status == 0
