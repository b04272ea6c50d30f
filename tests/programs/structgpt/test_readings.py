import pytest
import table_queries
from conftest import CASES
from scripted import by_field, field_of
from table_queries import csv_of, querying

import sourcewise
from sourcewise.sources.tables.importing import open_rows

query = table_queries.query

JOINED = "name,day,n / Ann,03/04/2021,1 / Bo,04/03/2021,2 / Cy,01/01/2021,4"
LATEST = "SELECT name FROM t ORDER BY day DESC LIMIT 1"
FIRMS = "firm,n / Shell,5 / BP,6 / Total,9"


@pytest.fixture
def joined(write):
    return write("t.csv", csv_of(JOINED))


@pytest.mark.parametrize(
    ("table", "sql", "by_flag"),
    [
        (JOINED, LATEST, {"--date-order dmy": "Ann", "--date-order mdy": "Bo"}),
        ("k;n / a;1.200 / b;3.450", "SELECT sum(n) FROM t", {"--decimal point": 4.65, "--decimal comma": 4650}),
        ("k;n / a;1,200 / b;3,450", "SELECT sum(n) FROM t", {"--decimal point": 4650, "--decimal comma": 4.65}),
        ("k,n / a,1.200 / b,950", "SELECT sum(n) FROM t", {"--decimal point": 951.2, "--decimal comma": 2150}),
        (
            "team,name,n / Red,Ann,1 / ,Bo,2 / Blue,Cy,4",
            "SELECT sum(n) FROM t WHERE team = 'Red'",
            {"--blanks keep": 1, "--blanks fill": 3},
        ),
        (
            "k,shipped / a,44269 / b,44300",
            "SELECT min(shipped) FROM t",
            {"--serials dates": "2021-03-14", "--serials numbers": 44269},
        ),
        (
            "k,day / a,15/06/35 / b,15/06/41",
            "SELECT count(*) FROM t WHERE day > '2000-01-01'",
            {"--century 2000": 2, "--century 1900": 0},
        ),
        (
            "k,v / a,1.1 / b,1.10 / c,1.2",
            "SELECT count(DISTINCT v) FROM t",
            {"--dotted versions": 3, "--dotted numbers": 2},
        ),
        (
            "k,t / a,12 / b,-999 / c,18",
            "SELECT avg(t) FROM t",
            {"--sentinels numbers": -323, "--sentinels missing": 15},
        ),
        (
            "firm;day;n / Shell;03/04/2021;5 / BP;04/03/2021;6 / Total;03/04/2021;9",
            "SELECT sum(n) FROM t WHERE day >= '2021-04-01'",
            {
                "--date-order dmy --totals keep": 14,
                "--date-order mdy --totals keep": 6,
                "--date-order dmy --totals drop": 5,
                "--date-order mdy --totals drop": 6,
            },
        ),
        (
            "day,part,n / 03/04/2021,A,1 / ,B,2 / 04/03/2021,A,4 / ,B,8",
            "SELECT sum(n) FROM t WHERE day = '2021-04-03'",
            {"--date-order dmy": 3, "--date-order mdy": 12},
        ),
    ],
)
def test_each_flag_gives_the_value_that_was_shown_for_it(query, table, sql, by_flag):
    assert query(table, sql) == by_flag
    for flags, value in by_flag.items():
        assert query(table, sql, *flags.split()) == value


@pytest.mark.parametrize(
    ("table", "sql", "values"),
    [
        (JOINED, "SELECT sum(n) FROM t WHERE day >= '2021-02-01'", 3),
        (JOINED, "SELECT name FROM t ORDER BY day LIMIT 1", "Cy"),
        (JOINED, "SELECT day, n FROM t GROUP BY day", [["01/01/2021", 4], ["04/03/2021", 2], ["03/04/2021", 1]]),
        ("k,day / a,01/01/2021 / b,01/02/2021 / c,01/12/2020", "SELECT max(day) FROM t", "01/02/2021"),
        ("k,day / a,01/01/2021 / b,01/02/2021 / c,01/12/2020", "SELECT k FROM t ORDER BY day DESC LIMIT 1", "b"),
        ("k;n / a;1.200 / b;3.450", "SELECT k FROM t ORDER BY n DESC LIMIT 1", "b"),
        ("region,item,n / North,A,10 / ,B,20 / South,A,5", "SELECT sum(n) FROM t WHERE region = 'North'", 30),
        ("kind,item,n / Fruit,Fig,1 / ,Pear,2 / Veg,Kale,4 / ,Leek,8", "SELECT sum(n) FROM t WHERE kind = 'Veg'", 12),
        (CASES / "xlsx-label-once.xlsx", "SELECT sum(Visits) FROM Data WHERE Year = 2031", 474),
        (
            "land,town,item,n / A,X,P,1 / ,,Q,2 / ,Y,P,4 / ,,Q,8 / B,X,P,16 / ,,Q,33",
            "SELECT sum(n) FROM t WHERE land = 'A' AND town = 'y'",
            12,
        ),
        ("team,name / Red,Ann / ,Bo / Red,Cy / Blue,Di", "SELECT count(*) FROM t WHERE team = 'Red'", 2),
        ("team,name / ,Ann / Red,Bo / ,Cy", "SELECT count(*) FROM t WHERE team = 'Red'", 1),
        ("item,n / Pens,2 / Ink,3 / ,5", "SELECT sum(n) FROM t WHERE item = 'Ink'", 3),
    ],
)
def test_readings_that_agree_or_are_settled_give_one_result(query, table, sql, values):
    assert query(table, sql) == values


def test_an_ambiguous_answer_in_python_in_json_and_in_the_terminal(cli, server, model, joined):
    server.script = querying(LATEST)
    answer = sourcewise.ask(joined, "Who joined last?", model=model, settings={"method": "sql"})
    assert (answer.status, answer.values, answer.warnings, len(server.calls)) == ("ambiguous", ["Ann", "Bo"], [], 1)
    assert [reading.options for reading in answer.readings] == [{"date_order": "dmy"}, {"date_order": "mdy"}]

    command = ("ask", joined, "-q", "Who joined last?", "--set", "method=sql", *server.flags)
    data = cli(*command, "--json").json
    assert [(each["flags"], each["values"]) for each in data["readings"]] == [
        ("--date-order dmy", ["Ann"]),
        ("--date-order mdy", ["Bo"]),
    ]
    for text in (answer.answer, cli(*command).out):
        assert "The column 'day' has dates such as '03/04/2021'" in text
        assert "With --date-order dmy: Ann\nWith --date-order mdy: Bo" in text
    assert cli(*command, "--date-order", "mdy", "--json").json["values"] == ["Bo"]


def test_an_answer_that_no_doubt_touches_has_no_warning(server, model, joined):
    server.script = querying("SELECT sum(n) FROM t WHERE day > '2021-02-01'")
    answer = sourcewise.ask(joined, "How many since February?", model=model)
    assert (answer.status, answer.values, answer.warnings, answer.readings) == ("answered", [3], [], [])


def test_a_row_that_only_one_reading_finds(server, model, joined):
    server.script = querying("SELECT name FROM t WHERE day = '2021-03-04' AND n = 1")
    answer = sourcewise.ask(joined, "Who joined on the 4th of March?", model=model)
    assert [reading.answer for reading in answer.readings] == ["Not found", "Ann"]


def test_inspect_names_each_doubt_and_shows_each_result(cli, joined):
    assert "Settle it with --date-order dmy or --date-order mdy." in cli("inspect", joined).out
    shown = cli("inspect", joined, "--sql", LATEST).out.split()
    assert shown[-10:] == ["With", "--date-order", "dmy:", "name", "Ann", "With", "--date-order", "mdy:", "name", "Bo"]


def test_several_files_keep_their_doubts_and_totals(cli, write, joined):
    firms = write("firms.csv", csv_of(FIRMS))
    sales = write("sales.csv", csv_of("name,sold / Ann,110 / Bo,220 / Total,330"))

    def run(sql):
        return cli("inspect", joined, firms, sales, "--sql", sql, "--json").json

    assert run("SELECT sum(sold), (SELECT sold FROM sales WHERE name = 'Total') FROM sales")["rows"] == [[330, 330]]
    readings = run("SELECT sold FROM sales JOIN t USING (name) ORDER BY day DESC LIMIT 1")["readings"]
    assert [(each["flags"], each["rows"]) for each in readings] == [
        ("--date-order dmy", [[110]]),
        ("--date-order mdy", [[220]]),
    ]


@pytest.mark.parametrize(
    ("least", "status", "values"), [(15, "ambiguous", ["true", "false"]), (10, "answered", ["true"])]
)
def test_a_claim_is_ambiguous_only_if_its_truth_is(server, model, write, least, status, values):
    def holds(call):
        return int(call.system.split("row 1: ")[1].split()[0]) > least

    server.script = querying("SELECT sum(n) FROM t", VerifyClaim=holds)
    answer = sourcewise.ask(write("t.csv", csv_of(FIRMS)), f"Over {least}", choices=["true", "false"], model=model)
    assert (answer.status, answer.values) == (status, values)


def quantity_found(call):
    return {"value": field_of(call, "Found"), "scale": "one", "unit": ""}


def latest_shown(call):
    rows = [line.split(": ", 1)[1].split(" | ") for line in call.system.splitlines() if line.startswith("row ")]
    return [max(rows, key=lambda row: row[1])[0]]


def test_reading_depends_on_the_cells_that_the_model_saw(server, model, joined):
    server.script = by_field(columns=["name", "day"], rows=["row 1", "row 2"], answers=latest_shown)
    answer = sourcewise.ask(joined, "Who joined last?", model=model, settings={"method": "read"})
    assert (answer.status, answer.values) == ("ambiguous", ["Ann", "Bo"])

    server.calls.clear()
    server.script = by_field(columns=["name", "n"], rows=["row 2"], answers=["2"])
    answer = sourcewise.ask(joined, "How many has Bo?", model=model, settings={"method": "read"})
    assert (answer.status, answer.values, len(server.calls)) == ("answered", [2], 3)


def test_reading_counts_under_each_reading(server, model, write):
    server.script = by_field(rows=["row 1", "row 2", "row 3"], answers=lambda call: call.options[-1:])
    answer = sourcewise.ask(write("t.csv", csv_of(FIRMS)), "How many firms?", model=model, settings={"method": "read"})
    assert {each.flags: each.values for each in answer.readings} == {"--totals keep": [3], "--totals drop": [2]}


def test_a_reply_that_fits_one_reading_only_stands_for_its_cells(server, model, write):
    server.script = by_field(rows=["row 1"], answers=["1.2"])
    path = write("t.csv", csv_of("k;n / a;1.200 / b;3.450"))
    assert sourcewise.ask(path, "What has a?", model=model, settings={"method": "read"}).values == [1.2, 1200]


@pytest.mark.parametrize(
    ("expression", "status", "values"), [("sold * 2", "ambiguous", [40, 22]), ("sold > 5", "answered", ["yes"])]
)
def test_a_plan_goes_on_under_each_reading(server, model, write, shop, expression, status, values):
    plan = f'1. sold = ASK(table, "What is the sum?")\n2. ans = CALCULATE("{expression}")'
    server.script = querying("SELECT sum(n) FROM t", WritePlanAcrossSources=plan, ReadQuantity=quantity_found)
    answer = sourcewise.ask([write("t.csv", csv_of(FIRMS)), shop], "Well?", program="mixed", model=model)
    assert (answer.status, answer.values) == (status, values)
    assert [call.stage for call in server.calls].count("WriteSql") == 1


def test_a_benchmarks_table_has_one_reading_as_its_cells_stand():
    rows = [["k", "day", "mass"], ["a", "03/04/2021", "9 kg"], ["", "04/03/2021", "8 kg"], ["Total", "", "17 kg"]]
    source = open_rows("benchmark", rows)
    assert source.doubts_about("SELECT * FROM t") == []
    assert source.guard.run("SELECT * FROM t").rows == [tuple(cell or None for cell in row) for row in rows[1:]]
