"""What a query calculates from a secret is a secret too. A count of secrets, or a test of one, is not."""

import json

import duckdb
import pytest
from scripted import by_stage, field_of, in_turn

import sourcewise
from sourcewise.experiments.results_file import shareable_lines
from sourcewise.optimizers.misses import predicted_text

USERS = """
CREATE TABLE users (name TEXT, city TEXT, pin INT, card_number BIGINT, cvv INT);
INSERT INTO users VALUES ('Ada', 'Lima', 7391, 5500739104600017, 846), ('Ben', 'Lima', 7392, 5500739104600025, 847);
CREATE TABLE shops (city TEXT, staff INT);
INSERT INTO shops VALUES ('Lima', 12);
"""
FIRST_LOOK = {"sql": "SELECT count(*) FROM shops", "next_step": "Look at the users."}


@pytest.fixture
def users(database):
    return database(USERS)


def shows_a_secret(server):
    sent = json.dumps([call.body["messages"] for call in server.calls])
    return "739" in sent or "84" in sent


def columns_marked(server, model, source, sql):
    server.script = by_stage(WriteSql=sql)
    return sourcewise.ask(source, "Which?", model=model).evidence[0].secret_columns


@pytest.mark.parametrize(
    ("sql", "marked"),
    [
        ("SELECT name, card_number + 0, max(pin), count(pin), count(*) FROM users", [1, 2]),
        ("SELECT pin / 100 AS staff, length(pin), pin > 5000, sum(pin IS NULL) FROM users", [0]),
        ("SELECT CASE pin WHEN 1 THEN 'a' ELSE 'b' END, iif(pin, 1, 2), iif(1, pin, 2) FROM users", [2]),
        ("SELECT row_number() OVER (PARTITION BY pin ORDER BY cvv), lag(pin) OVER () FROM users", [1]),
        ("SELECT count(*), max(n) FROM (SELECT pin, count(*) AS n FROM users GROUP BY 1)", []),
        ("SELECT (SELECT count(*) FROM (SELECT pin FROM users)), (SELECT * FROM (SELECT pin FROM users))", [1]),
        ("SELECT * FROM (SELECT city, count(*), avg(pin) FROM users GROUP BY 1)", [2]),
        ('SELECT "max(pin)" + 1 FROM (SELECT max(pin) FROM users)', [0]),
        ("SELECT staff, staff FROM shops UNION ALL SELECT count(*), min(pin) FROM users", [1]),
        ("SELECT * FROM (SELECT staff FROM shops) UNION SELECT * FROM (SELECT -pin FROM users)", [0]),
        ("WITH t(a, b) AS (SELECT count(*), sum(pin) FROM users) SELECT b, a FROM t", [0]),
        (
            "WITH t(n, a, b) AS (SELECT 0, pin, 0 FROM users UNION SELECT n + 1, 0, a FROM t WHERE n < 1) "
            "SELECT n, b FROM t",
            [1],
        ),
        ("SELECT s.*, u.pin * 2, u.rowid FROM shops s JOIN users u ON s.city = u.city", [2]),
        ("SELECT * FROM shops JOIN users USING (city)", [3, 4, 5]),
        ("SELECT staff, pin + 0 FROM (shops JOIN users USING (city))", [1]),
        ("SELECT j.value FROM users, json_each(json_array(pin + 1)) AS j", [0]),
        ("SELECT value, count(*) FROM users, json_each(json_array(city)) GROUP BY 1", []),
        ("SELECT value FROM users, json_each(json_array(pin + 1))", [0]),
        ("SELECT staff FROM shops WHERE city IN (SELECT city FROM users WHERE pin > 0)", []),
    ],
)
def test_a_secret_is_followed_through_a_query(server, model, users, sql, marked):
    assert columns_marked(server, model, users, sql) == marked


@pytest.mark.parametrize(("label", "marked"), [("Mobile", []), ("Bank account", []), ("admin_pin", [0])])
def test_figures_are_no_secrets_for_a_label_that_could_be_a_personal_numbers(server, model, database, label, marked):
    sales = database(f"""
        CREATE TABLE sales (segment TEXT, value INT);
        INSERT INTO sales VALUES ('Desktop', 2400000), ('{label}', 1250000), ('Tablet', 310000);
    """)
    assert columns_marked(server, model, sales, "SELECT sum(value) AS total FROM sales") == marked


@pytest.fixture
def duck(tmp_path):
    with duckdb.connect(tmp_path / "users.duckdb") as connection:
        connection.execute(USERS)
    return tmp_path / "users.duckdb"


def test_a_secret_is_followed_through_what_other_dialects_have(server, model, duck):
    for sql, marked in {
        "SELECT name, u FROM users u": [1],
        "SELECT string_agg(pin::TEXT ORDER BY name), string_agg(name ORDER BY pin) FROM users": [0],
        "SELECT count(*), percentile_disc(0.5) WITHIN GROUP (ORDER BY pin) FROM users": [1],
        "SELECT * REPLACE (pin + 1 AS city) FROM (SELECT city, pin FROM users)": [0, 1],
        "SELECT pin + 1 AS a, a + 1, 2 AS b, b + 1 FROM users": [0, 1],
    }.items():
        assert columns_marked(server, model, duck, sql) == marked, sql


def test_an_error_quotes_no_secret_number(server, model, duck):
    server.script = by_stage(WriteSql="SELECT pin * 2000000000 FROM users", RepairSql="SELECT 1 FROM users")
    sourcewise.ask(duck, "Which?", model=model)
    assert ("Overflow" in server.calls[-1].question, shows_a_secret(server)) == (True, False)


@pytest.mark.parametrize("selected", ["card_number + 0", "max(pin) + 0.5", "min(cvv)", "cvv / 10"])
def test_a_drill_down_and_its_follow_up_see_the_count_and_not_the_secret(server, model, users, selected):
    server.script = by_stage(
        WriteSql=FIRST_LOOK,
        DrillDown=in_turn(f"SELECT count(pin) AS n, {selected} AS x FROM users", "none"),
        ConcludeFromQueries="Of 2, it is [hidden 1].",
        RewriteQuestion="Why is it [hidden 1]?",
    )
    answer = sourcewise.ask(users, "Why?", model=model)
    assert answer.answer.endswith(f"Of 2, it is {answer.values[0][1]}.")
    assert "2 | [hidden 1]" in server.calls[-1].question
    sourcewise.ask(users, "Why that?", model=model, history=[json.loads(json.dumps(answer.to_dict()))])
    assert not shows_a_secret(server)


def test_a_follow_up_queries_by_a_secret_that_the_model_never_sees(server, model, users):
    def by_stand_in(call):
        return f"SELECT name FROM users WHERE pin = {field_of(call, 'Question').removeprefix('Whose is ')}"

    server.script = by_stage(WriteSql="SELECT max(pin) AS top FROM users")
    first = sourcewise.ask(users, "Which is highest?", model=model)
    server.script = by_stage(RewriteQuestion="Whose is [hidden 1]", WriteSql=by_stand_in)
    assert sourcewise.ask(users, "Whose?", model=model, history=[first]).values == ["Ben"]
    assert not shows_a_secret(server)


def test_an_option_is_chosen_without_the_secret(server, model, users):
    server.script = by_stage(WriteSql="SELECT max(pin) + 1 FROM users")
    sourcewise.ask(users, "Which?", choices=["low", "high"], model=model)
    assert (server.calls[-1].stage, shows_a_secret(server)) == ("MapToOption", False)


def test_no_rater_teacher_or_dashboard_is_shown_it(server, model, users, write):
    server.script = by_stage(WriteSql="SELECT max(pin) + 1 AS n FROM users")
    data = write("q.csv", f"question,answer,source\nHow many?,2,{users}\n")
    run = sourcewise.evaluate("structgpt", data, model=model, metric="lr1", track=False)
    assert (server.calls[-1].stage, shows_a_secret(server)) == ("RateStrictly", False)
    assert (run.outcomes[0].answer, predicted_text(run.outcomes[0])) == (["7393"], "[hidden]")
    assert json.loads(shareable_lines(run))["answer"] == ["[hidden]"]


VIEWS = """
CREATE VIEW badges (holder, code, digits) AS SELECT name, 'B' || (pin + 1), length(CAST(pin AS TEXT)) FROM users;
CREATE VIEW doors AS SELECT holder, lower(code) AS mark FROM badges;
"""


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_what_a_view_makes_from_a_secret_is_one(server, model, database, duck, engine):
    with duckdb.connect(duck) as connection:
        connection.execute(VIEWS)
    source = duck if engine == "duckdb" else database(USERS + VIEWS)
    assert columns_marked(server, model, source, "SELECT holder, code, digits FROM badges") == [1]
    assert columns_marked(server, model, source, "SELECT count(mark), max(mark) FROM doors") == [1]
    assert "holder" in server.calls[0].system
    assert not shows_a_secret(server)


def test_a_view_of_no_secret_keeps_its_examples(server, model, database):
    source = database(f"{USERS} CREATE VIEW towns AS SELECT upper(city) AS town FROM users WHERE pin > 0;")
    assert columns_marked(server, model, source, "SELECT town FROM towns") == []
    assert "'LIMA'" in server.calls[0].system
