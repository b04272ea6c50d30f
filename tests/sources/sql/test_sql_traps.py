"""A plain query gets the one meaning that it can sensibly have, and a query that was right stays as it is."""

from datetime import date, timedelta

import pytest
from conftest import CASES
from hypothesis import given
from hypothesis import strategies as st
from scripted import by_stage

import sourcewise

SCHOOL = """
CREATE TABLE pupils (id INTEGER PRIMARY KEY, name TEXT, score INT, born INT, minutes INT, fee REAL, tutor INT);
INSERT INTO pupils VALUES
    (1, 'Ada', 90, 1991, 135, 12.5, 3), (2, 'Ben', 90, 1999, 45, NULL, NULL),
    (3, 'Cy', 70, 2003, 60, 7, NULL), (4, 'Di', 51, 2004, 200, 9, 1);
CREATE TABLE loans (pupil INT REFERENCES pupils, lent TEXT, back TEXT, fine INT, shelf TEXT, due TEXT);
INSERT INTO loans VALUES
    (1, '2023-12-30', '2024-01-04', 2, 'North ', '01/02/2024'), (1, '2024-02-01', '2024-02-03', '', 'South ', NULL),
    (2, '2024-03-31 10:30:00', NULL, 5, 'North ', NULL), (NULL, '2024-05-02', NULL, 1, 'South ', NULL);
"""


@pytest.fixture
def school(database):
    return database(SCHOOL, "school.db")


@pytest.fixture
def ask(server, model):
    def with_query(source, sql, second=None, **options):
        server.calls.clear()
        server.script = by_stage(WriteSql=sql, ReviewSql=second or sql, RepairSql=second or sql, ChooseMethod="query")
        return sourcewise.ask(source, "Which?", model=model, **options)

    return with_query


def stages(server):
    return [call.stage for call in server.calls if call.stage != "ChooseMethod"]


@pytest.mark.parametrize(
    ("name", "sql", "values"),
    [
        ("sql-integer-division.csv", 'SELECT sum(missed)/sum(booked)*100 FROM "sql-integer-division"', [12.5]),
        (
            "sql-foreign-dates.csv",
            "SELECT count(*) FROM \"sql-foreign-dates\" WHERE CAST(day AS DATE) >= '2024-02-01'",
            [2],
        ),
        ("sql-foreign-dates.csv", 'SELECT max(EXTRACT(YEAR FROM day)) FROM "sql-foreign-dates"', [2024]),
    ],
)
def test_the_known_cases(ask, name, sql, values):
    table = sourcewise.open_source(CASES / name).tables[0]
    answer = ask(CASES / name, sql.replace(f'"{name.removesuffix(".csv")}"', table.in_sql()))
    assert (answer.values, answer.warnings) == (values, [])


TRAPS = [
    ("SELECT minutes / 60 FROM pupils WHERE id = 1", [2.25]),
    ("SELECT 100 * count(fee) / count(*) / 2 FROM pupils", [37.5]),
    ("SELECT round(sum(score) / count(*), 1) FROM pupils", [75.3]),
    ("SELECT name FROM pupils ORDER BY score / minutes, id LIMIT 1", ["Di"]),
    ("SELECT name FROM pupils WHERE score / minutes > 0.5 AND id < 2", ["Ada"]),
    ("SELECT name FROM pupils ORDER BY fee LIMIT 1", ["Cy"]),
    ("SELECT name, fee AS paid FROM pupils ORDER BY paid LIMIT 1", [["Cy", 7]]),
    ("SELECT name FROM (SELECT name, rank() OVER (ORDER BY fee) AS place FROM pupils) WHERE place = 1", ["Cy"]),
    ("SELECT fine FROM loans ORDER BY fine DESC LIMIT 1", [5]),
    ("SELECT name FROM pupils ORDER BY score DESC LIMIT 1", ["Ada", "Ben"]),
    ("SELECT shelf, count(*) FROM loans GROUP BY 1 ORDER BY 2 LIMIT 1", [["North ", 2], ["South ", 2]]),
    ("SELECT name FROM pupils ORDER BY score LIMIT 3", ["Di", "Cy", "Ada", "Ben"]),
    ("SELECT name FROM pupils WHERE id = (SELECT id FROM pupils ORDER BY score DESC LIMIT 1)", ["Ada", "Ben"]),
    ("WITH best AS (SELECT * FROM pupils ORDER BY score DESC LIMIT 1) SELECT name FROM best", ["Ada", "Ben"]),
    ("SELECT count(*) FROM pupils WHERE id NOT IN (SELECT pupil FROM loans)", [2]),
    ("SELECT name FROM pupils WHERE NOT id IN (SELECT pupil FROM loans UNION SELECT tutor FROM pupils)", ["Di"]),
    ("SELECT count(*) FROM pupils WHERE id NOT IN (1, NULL)", [3]),
    ("WITH lent AS (SELECT pupil FROM loans) SELECT count(*) FROM pupils WHERE id NOT IN (SELECT * FROM lent)", [2]),
    ("SELECT count(*) FROM pupils WHERE id NOT IN (SELECT t.* FROM (SELECT tutor + 0 FROM pupils) t)", [2]),
    ("SELECT DISTINCT name, minutes / 60 FROM pupils WHERE id = 1", [["Ada", 2.25]]),
    ("SELECT (25000 - born) / 10000 FROM pupils WHERE id = 1", [2.3009]),
    ("SELECT count(*) FROM loans WHERE strftime('%Y', lent) = 2024", [3]),
    ("SELECT count(*) FROM loans WHERE strftime('%m', lent) IN ('2', '3')", [2]),
    ("SELECT max(back - lent) FROM loans", [5]),
    ("SELECT count(*) FROM loans WHERE CAST(lent AS DATE) = '2024-03-31'", [1]),
    ("SELECT count(*) FROM loans WHERE lent >= CAST('2024-02-01' AS TIMESTAMP)", [3]),
    ("SELECT count(*) FROM loans WHERE shelf = 'North'", [2]),
    ("SELECT fee * (1 + score / 100) FROM pupils WHERE id = 1", [23.75]),
    ("SELECT CAST(count(fee) AS NUMERIC) / count(*) FROM pupils", [0.75]),
    ("SELECT (SELECT count(fee) FROM pupils) / (SELECT count(*) FROM pupils)", [0.75]),
    ("SELECT sum(CASE WHEN strftime('%Y', lent) = '2024' THEN 1 END) / 12 FROM loans", [0.25]),
    ("SELECT max(strftime('%s', back) - strftime('%s', lent)) / 864000 FROM loans", [0.5]),
    ("SELECT count(*) FROM loans WHERE lent > date('2024-04-01') - 30", [2]),
    ("SELECT name, score - 60 AS gap FROM pupils ORDER BY abs(gap) DESC LIMIT 1", [["Ada", 30], ["Ben", 30]]),
    ("SELECT name, score FROM pupils UNION SELECT 'Ed', 1 ORDER BY 2 DESC LIMIT 1", [["Ada", 90], ["Ben", 90]]),
    ("SELECT * FROM (SELECT name FROM pupils ORDER BY score DESC LIMIT 1) UNION SELECT 'Ed'", ["Ada", "Ben", "Ed"]),
    (
        "WITH best AS (SELECT * FROM pupils ORDER BY score DESC LIMIT 1) "
        "SELECT name, count(*) FROM best JOIN loans ON pupil = id GROUP BY name",
        [["Ada", 2], ["Ben", 1]],
    ),
    ("SELECT name FROM pupils LEFT JOIN loans ON pupil = id GROUP BY id ORDER BY sum(fine) LIMIT 1", ["Cy", "Di"]),
]


@pytest.mark.parametrize("program", ["structgpt", "direct"])
@pytest.mark.parametrize(("sql", "values"), TRAPS)
def test_a_trap_is_removed_in_one_call_and_both_queries_are_shown(ask, server, school, sql, values, program):
    answer = ask(school, sql, program=program)
    assert (answer.values, answer.warnings, stages(server)) == (values, [], ["WriteSql"])
    (evidence,) = answer.to_dict()["evidence"]
    assert evidence["written"] == sql != evidence["sql"]
    assert f"The query as written: {sql}" in answer.steps
    assert sourcewise.open_source(school).guard.run(evidence["sql"]).rows == [tuple(row) for row in evidence["rows"]]


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ("SELECT born / 10 * 10 FROM pupils WHERE id = 1", [1990]),
        ("SELECT (born / 10 + 1) * 10 FROM pupils WHERE id = 1", [2000]),
        ("SELECT born / 10 AS decade, count(*) FROM pupils GROUP BY decade", [[199, 2], [200, 2]]),
        ("SELECT (born / 10) || '0s' FROM pupils WHERE id = 1", ["1990s"]),
        ("SELECT count(*) FROM pupils WHERE born / 10 = 199", [2]),
        ("SELECT minutes / 60, minutes % 60 FROM pupils WHERE id = 1", [[2, 15]]),
        ("SELECT CAST(minutes / 60 AS INTEGER) FROM pupils WHERE id = 1", [2]),
        ("SELECT (minutes + 59) / 60 FROM pupils WHERE id = 1", [3]),
        ("SELECT (born - 1) / 100 + 1 FROM pupils WHERE id = 1", [20]),
        ("SELECT (strftime('%m', min(lent)) + 1) / 3 FROM loans", [4]),
        ("SELECT score FROM pupils ORDER BY score LIMIT 1 OFFSET (SELECT (count(*) - 1) / 2 FROM pupils)", [70]),
        ("SELECT minutes / 60 FROM pupils WHERE id = 3", [1]),
        ("SELECT name FROM pupils ORDER BY fee NULLS FIRST LIMIT 1", ["Ben"]),
        ("SELECT score FROM pupils ORDER BY score DESC LIMIT 1", [90]),
        ("SELECT name FROM pupils ORDER BY score DESC, born LIMIT 1", ["Ada"]),
        ("SELECT name FROM pupils ORDER BY tutor DESC LIMIT 3", ["Ada", "Di", "Ben"]),
        ("SELECT count(*) FROM pupils WHERE score = (SELECT score FROM pupils ORDER BY 1 DESC LIMIT 1)", [2]),
        ("SELECT count(*) FROM loans WHERE strftime('%Y', lent) = '2024'", [3]),
        ("SELECT max(born) - min(born) FROM pupils", [13]),
        ("SELECT sum(fine) FROM loans JOIN pupils ON pupils.id = loans.pupil", [7]),
        ("SELECT count(*) FROM loans WHERE CAST(lent AS DATE) IS NOT NULL", [4]),
        ("SELECT born / 100 + 1 FROM pupils WHERE id = 1", [20]),
        ("SELECT minutes / 60, minutes - minutes / 60 * 60 FROM pupils WHERE id = 1", [[2, 15]]),
        ("WITH d AS (SELECT born / 10 AS decade FROM pupils) SELECT decade * 10 FROM d GROUP BY 1", [1990, 2000]),
        ("SELECT count(DISTINCT born / 10) FROM pupils", [2]),
        ("SELECT DISTINCT born / 10 FROM pupils", [199, 200]),
        ("SELECT DISTINCT born / 100 AS century FROM pupils ORDER BY century", [19, 20]),
        ("SELECT name, coalesce(fee, 0) FROM pupils ORDER BY fee LIMIT 1", [["Ben", 0]]),
        ("SELECT sum(score) FROM (SELECT * FROM pupils ORDER BY score LIMIT 3)", [211]),
        (
            "WITH best AS (SELECT * FROM pupils ORDER BY score DESC LIMIT 1) "
            "SELECT best.score - p.score FROM pupils p, best WHERE p.id > 2",
            [20, 39],
        ),
    ],
)
def test_a_query_that_is_right_runs_as_it_was_written(ask, server, school, sql, values):
    answer = ask(school, sql)
    assert (answer.values, answer.warnings, stages(server)) == (values, [], ["WriteSql"])
    assert (answer.evidence[0].sql, answer.steps[-1]) == (sql, "Ran the query")


@pytest.mark.parametrize(
    ("expression", "value"),
    [("(20240315 - born) / 10000", 33), ("(hired - born) / 10000", 29), ("born / 10000", 1990), ("pay / 10000", 4.5)],
)
def test_dates_that_are_stored_as_numbers_give_whole_years(ask, database, expression, value):
    staff = database("CREATE TABLE t (born INT, hired INT, pay INT); INSERT INTO t VALUES (19900720, 20200101, 45000);")
    assert ask(staff, f"SELECT {expression} FROM t").values == [value]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("EXTRACT(QUARTER FROM lent)", 1),
        ("YEAR(lent) * 100 + MONTH(lent)", 202403),
        ("DATE_PART('hour', lent)", 10),
        ("lent::date", "2024-03-31"),
        ("DATE_TRUNC('month', lent)", "2024-03-01"),
        ("DATE_TRUNC('quarter', lent)", "2024-01-01"),
        ("DATE_FORMAT(lent, '%Y-%m %H:%i')", "2024-03 10:30"),
        ("TO_CHAR(lent, 'YYYY/MM')", "2024/03"),
        ("lent - INTERVAL '1 month'", "2024-02-29 10:30:00"),
        ("DATE_ADD(DATE '2024-02-27', INTERVAL 1 WEEK)", "2024-03-05"),
        ("DATEDIFF(lent, '2024-03-01')", 30),
        ("CAST(lent AS DATE) - DATE '2024-03-01'", 30),
        ("lent < NOW()", 1),
        ("EXTRACT(DAY FROM lent - DATE '2024-03-01')", 30),
    ],
)
def test_another_dialects_dates_run_in_one_call(ask, server, school, expression, value):
    answer = ask(school, f"SELECT {expression} FROM loans WHERE pupil = 2")
    assert (answer.values, answer.warnings, stages(server)) == ([value], [], ["WriteSql"])
    assert any(expression in step for step in answer.steps)


@given(st.dates(date(1990, 1, 1), date(2040, 1, 1)), st.integers(-400, 400))
def test_translated_dates_agree_with_the_calendar(ask, school, day, days):
    sql = f"SELECT DATE '{day}' + INTERVAL '{days} days', DATE_TRUNC('week', DATE '{day}') FROM pupils LIMIT 1"
    monday = day - timedelta(day.weekday())
    assert ask(school, sql).values == [[str(day + timedelta(days)), str(monday)]]


def test_a_date_that_sqlite_cannot_read_goes_back_to_the_model(ask, server, school):
    answer = ask(school, "SELECT max(YEAR(due)) FROM loans", "SELECT max(substr(due, 7)) FROM loans")
    assert answer.values == ["2024"]
    assert "SQLite reads only dates like" in server.calls[-1].question


def test_a_sum_that_a_join_multiplies_goes_back_to_the_model(ask, server):
    source = CASES / "sql-fan-out.sqlite"
    lines = next(table for table in sourcewise.open_source(source).tables if table.name != "orders")
    joined = f"SELECT sum(o.freight) FROM orders o JOIN {lines.name} l ON l.order_id = o.id"
    answer = ask(source, joined, "SELECT sum(freight) FROM orders")
    assert (answer.values, answer.warnings, stages(server)) == ([20], [], ["WriteSql", "ReviewSql"])
    assert "The join repeats rows of orders" in server.calls[-1].question
    assert joined in server.calls[-1].question


@pytest.mark.parametrize(
    ("sql", "is_multiplied"),
    [
        ("SELECT avg(score) FROM pupils JOIN loans ON pupil = id", True),
        ("SELECT name, sum(fee) FROM pupils p LEFT JOIN loans l ON l.pupil = p.id GROUP BY 1", True),
        ("WITH p AS (SELECT * FROM pupils) SELECT sum(p.fee) FROM p, loans WHERE pupil = p.id", True),
        ("SELECT shelf, sum(fee) FROM pupils JOIN loans ON pupil = id GROUP BY shelf", False),
        ("SELECT sum(fee * fine) FROM pupils JOIN loans ON pupil = id", False),
        ("SELECT sum(fee) FROM pupils JOIN loans ON pupil = id WHERE fine = 2", False),
        ("SELECT sum(fine) FROM pupils LEFT JOIN loans ON pupil = id", False),
        ("SELECT sum(CASE WHEN shelf <> '' THEN fee END) FROM pupils JOIN loans ON pupil = id", True),
        ("SELECT sum(CASE WHEN fine = 2 THEN fee ELSE 0 END) FROM pupils JOIN loans ON pupil = id", False),
    ],
)
def test_the_model_hears_only_of_rows_that_do_repeat_and_may_keep_its_query(ask, server, school, sql, is_multiplied):
    answer = ask(school, sql)
    assert ("ReviewSql" in stages(server), answer.warnings, answer.evidence[0].sql) == (is_multiplied, [], sql)


@pytest.mark.parametrize("options", [{"program": "direct"}, {"settings": {"repairs": 0}}])
def test_with_no_second_call_the_user_hears_what_code_found(ask, school, options):
    answer = ask(school, "SELECT sum(fee) FROM pupils JOIN loans ON pupil = id", **options)
    assert answer.warnings == ["The join repeats rows of pupils, so SUM(fee) counts the same row up to 2 times."]


def test_a_key_to_a_column_that_is_not_unique_multiplies_a_sum(ask, database):
    script = """
    CREATE TABLE rates (code TEXT); INSERT INTO rates VALUES ('a'), ('a');
    CREATE TABLE sales (code TEXT REFERENCES rates (code), amount INT); INSERT INTO sales VALUES ('a', 5);
    """
    joined = "SELECT sum(s.amount) FROM sales s JOIN rates r ON r.code = s.code"
    assert ask(database(script), joined, "SELECT sum(amount) FROM sales").values == [5]


def test_a_tie_that_decides_a_total_goes_back_to_the_model(ask, server, school):
    count = "SELECT count(*) FROM loans WHERE pupil"
    one = f"{count} = (SELECT id FROM pupils ORDER BY score DESC LIMIT 1)"
    answer = ask(school, one, f"{count} IN (SELECT id FROM pupils WHERE score = (SELECT max(score) FROM pupils))")
    assert (answer.values, answer.warnings) == ([3], [])
    assert "Rows tie at ORDER BY score DESC LIMIT 1" in server.calls[-1].question


def test_an_error_that_quotes_a_secret_is_repaired_without_it(ask, server, database):
    secret = "5f4dcc3b5aa765d61d8327deb882cf99"
    users = database(f"CREATE TABLE users (name TEXT, password TEXT); INSERT INTO users VALUES ('Al', '{secret}');")
    answer = ask(users, "SELECT json_extract('{}', password) FROM users", "SELECT name FROM users")
    assert (answer.values, stages(server)) == (["Al"], ["WriteSql", "RepairSql"])
    assert secret not in server.calls[-1].question + str(answer.steps)


@pytest.mark.parametrize(
    "second",
    [
        "SELECT sum(score) FROM pupils JOIN loans ON pupil = id GROUP BY id",
        "SELECT sum(scores) FROM pupils",
    ],
)
def test_a_second_query_that_settles_nothing_or_needs_mending_does_not_replace_the_first(ask, school, second):
    answer = ask(school, "SELECT sum(score) FROM pupils JOIN loans ON pupil = id", second)
    assert answer.values == [270]
    assert answer.warnings == ["The join repeats rows of pupils, so SUM(score) counts the same row up to 2 times."]


def test_a_number_written_as_the_sheet_shows_it_is_matched(ask, write):
    table = write("t.csv", 'name,fee\nAnn,"$1,200"\nBo,$7\n')
    assert ask(table, "SELECT name FROM t WHERE fee > '$1,000'").values == ["Ann"]


WORLD = """
CREATE TABLE channel (id INT, series TEXT, package_option TEXT);
CREATE TABLE country (name TEXT, IndepYear INT, sales INT);
CREATE TABLE city (name TEXT, department TEXT);
INSERT INTO channel VALUES (1, 'Sky Radio', 'Option'), (2, 'Music Box', 'Sky Famiglia');
INSERT INTO country VALUES ('Brazil', 1822, 3);
INSERT INTO city VALUES ('Independence', 'Sales'), ('Lima', 'Legal');
"""


@pytest.mark.parametrize(
    ("question", "suggested"),
    [
        ("What are the package options of Sky Radio?", "channel.series = 'Sky Radio'"),
        ("What are the Package Options of all channels?", None),
        ("Give the name and year of independence of brazil.", "country.name = 'Brazil'"),
        ("What are the total sales?", None),
        ("Which city has the sales department?", "city.department = 'Sales'"),
        ("Which department is in Independence?", "city.name = 'Independence'"),
        ("Which channels have the package option 'Option'?", "channel.package_option = 'Option'"),
    ],
)
def test_a_stored_value_is_suggested_only_if_the_question_means_it(server, model, database, question, suggested):
    server.script = by_stage(WriteSql="SELECT count(*) FROM city")
    sourcewise.ask(database(WORLD), question, model=model)
    lines = [line for line in server.calls[-1].question.splitlines() if line.startswith("Stored values: ")]
    assert lines == ([f"Stored values: {suggested}"] if suggested else [])
