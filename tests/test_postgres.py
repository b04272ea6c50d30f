import os

import psycopg
import pytest
import sqlalchemy
from conftest import CASES, SHOP
from scripted import by_field, by_stage

import sourcewise

URL = os.environ.get("SOURCEWISE_TEST_POSTGRES", "")
pytestmark = pytest.mark.skipif(not URL, reason="no PostgreSQL server is configured; .ci/with-postgres starts one")
EXTRAS = """
CREATE SCHEMA sales; CREATE TABLE sales."Targets" ("Year" int, amount numeric, day date);
INSERT INTO sales."Targets" VALUES (2021, 1980417814.28, '2021-03-04');
CREATE VIEW french AS SELECT name FROM customers WHERE country = 'France';
CREATE SEQUENCE tickets;
CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM purchases RETURNING 1';
"""


@pytest.fixture(scope="module")
def url():
    name = f"sourcewise_test_{os.getpid()}"
    address = f"{URL.rpartition('/')[0]}/{name}"
    with psycopg.connect(URL, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        with psycopg.connect(address) as connection:
            connection.execute(SHOP + EXTRAS + (CASES / "postgres-enum.sql").read_text())
        yield address
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_tables_views_and_other_schemas_are_listed(cli, url):
    (source,) = cli("inspect", url, "--dump", "--json").json["sources"]
    tables = {table["name"]: table for table in source["tables"]}
    assert set(tables) == {"customers", "products", "purchases", "french", "Targets", "members"}
    assert tables["Targets"]["rows"] == [[2021, 1980417814.28, "2021-03-04"]]


def test_an_enum_is_shown_with_its_labels(server, model, url):
    server.script = by_stage(WriteSql="SELECT count(*) FROM members WHERE tier = 'GLD'")
    assert sourcewise.ask(url, "How many members are gold?", model=model).values == [2]
    assert "tier enum /* 'GLD', 'SLV', 'BRZ'" in server.calls[0].system


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("SELECT name FROM customers WHERE country = 'peru' AND name LIKE 'B%' AND note IS NULL", ["Ben"]),
        ("SELECT name FROM customers WHERE title = 'desk'", ["Ada"]),
        ("SELECT year FROM targets", [2021]),
        ("SELECT avg(customer_id), avg(customer_id * 100000) FROM purchases", [[1.33333333333333, 133333.333333333]]),
    ],
)
def test_queries_are_mended_and_respelled(server, model, url, written, values):
    server.script = by_field(text=written)
    assert sourcewise.ask(url, "Who in Peru?", model=model).values == values
    assert "PostgreSQL" in server.calls[0].system
    assert "customers.country = 'Peru'" in server.calls[0].question


@pytest.mark.parametrize(
    ("sql", "phrase"),
    [
        ("DROP TABLE purchases", "refused"),
        ("SELECT 1; DELETE FROM purchases", "refused"),
        ("WITH gone AS (DELETE FROM purchases RETURNING 1) SELECT * FROM gone", "refused"),
        ("SELECT * INTO copy FROM purchases", "refused"),
        ("SELECT set_config('statement_timeout', '0', false)", "refused"),
        ("SELECT (1).pg_size_pretty", "refused"),
        ("SELECT wipe()", "read-only transaction"),
        ("SELECT nextval('tickets')", "read-only transaction"),
        ("SELECT pg_sleep(5)", "timed out"),
        ("WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT x FROM c", "limit"),
    ],
)
def test_the_server_enforces_the_guard(cli, url, sql, phrase):
    assert cli("inspect", url, "--sql", sql, "--sql-timeout", 0.5).refused(2, phrase)
    assert cli("inspect", url, "--sql", "SELECT count(*) FROM purchases", "--json").json["rows"] == [[3]]


def test_the_password_is_never_shown_or_stored(cli, server, url, write, home):
    password = sqlalchemy.make_url(url).password
    server.script = by_field(text="SELECT count(*) FROM customers")
    questions = write("q.csv", "split,question,sql\ntrain,How many?,SELECT 3\ntest,How many now?,SELECT 3\n")
    results = [
        cli("ask", url, "-q", "How many?", "--json", *server.flags),
        cli("compile", questions, "--source", url, "--out", "p.json", *server.flags),
        cli("eval", questions, "--source", url, "--program", "p.json", "--json", *server.flags),
        cli("inspect", url.replace(password, f"{password}x")),
    ]
    assert results[2].json["score"] == 1
    assert results[3].refused(1, "Cannot connect")
    assert not any(password in result.out + result.err for result in results)
    assert not [path for path in home.parent.rglob("*") if path.is_file() and password.encode() in path.read_bytes()]


def test_a_resumed_run_and_an_open_source_see_todays_rows(cli, server, model, write, url):
    rows = "".join(f"How many{'?' * count},Di\n" for count in range(4))
    command = (
        "eval",
        write("q.csv", f"question,answer\n{rows}"),
        "--source",
        url,
        "--no-track",
        "--json",
        *server.flags,
    )
    server.script = by_field(text="SELECT name FROM customers WHERE country = 'New Zealand'")
    opened = sourcewise.open_source(url)
    assert sourcewise.ask(opened, "Who is in new zealand?", model=model).values == []
    assert cli(*command, "--max-calls", 1, "--threads", 1).status == 1
    assert "Continuing" in cli(*command, "--max-calls", 1, "--threads", 1).err
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("INSERT INTO customers VALUES (4, 'Di', 'New Zealand')")
        try:
            assert cli(*command).json["score"] == 1
            assert sourcewise.ask(opened, "Who is in new zealand?", model=model).values == ["Di"]
        finally:
            connection.execute("DELETE FROM customers WHERE id = 4")


def test_a_table_that_may_not_be_read_does_not_hide_the_content(url):
    user = f"reader_{os.getpid()}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE USER {user} PASSWORD 'reads'; GRANT SELECT ON products TO {user}")
        try:
            source = sourcewise.open_source(
                sqlalchemy.make_url(url).set(username=user, password="reads").render_as_string(False)
            )
            before = source.content_id()
            connection.execute("UPDATE products SET price = price")
            assert source.content_id() == before
        finally:
            connection.execute(f"DROP OWNED BY {user}; DROP USER {user}")


@pytest.fixture
def typed(url):
    """A second database, as a user who may read only some of it."""
    name = f"typed_{os.getpid()}"
    address = sqlalchemy.make_url(url).set(database=name)
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        with psycopg.connect(address.render_as_string(False)) as connection:
            connection.execute(f"""
                CREATE USER {name} PASSWORD 'reads'; CREATE SCHEMA archive; CREATE SCHEMA sales; CREATE SCHEMA plans;
                CREATE TYPE mood AS ENUM ('glad', 'sad');
                CREATE TABLE archive.orders (old int);
                CREATE TABLE sales.orders (
                    mood mood, paid boolean, at timestamptz, extra jsonb, id uuid, tags text[], pg_count numeric
                ) PARTITION BY LIST (paid);
                CREATE TABLE sales.orders_paid PARTITION OF sales.orders FOR VALUES IN (true);
                COMMENT ON TABLE sales.orders IS 'One row an order'; COMMENT ON COLUMN sales.orders.paid IS 'in full';
                INSERT INTO sales.orders VALUES (
                    'glad', true, '2021-03-04 10:30+00', '{{"a": [1, true]}}', gen_random_uuid(), '{{x,y}}',
                    12345678901234567890.0123456789
                );
                CREATE TABLE sales.goals AS SELECT 1 AS met; CREATE TABLE plans.goals AS SELECT 2 AS wanted;
                GRANT USAGE ON SCHEMA archive, sales, plans TO {name};
                GRANT SELECT ON ALL TABLES IN SCHEMA sales, plans TO {name}""")
        yield address.set(username=name, password="reads").render_as_string(False)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
        admin.execute(f"DROP USER {name}")


def test_the_prompt_shows_the_readable_tables_with_their_real_types(server, model, typed):
    server.script = by_stage(WriteSql="SELECT extra, tags, pg_count, paid FROM sales.orders")
    answer = sourcewise.ask(typed, "What was ordered?", model=model)
    assert answer.values == [['{"a": [1, true]}', '["x", "y"]', "12345678901234567890.0123456789", True]]
    schema = server.calls[0].system
    types = ("mood enum /* 'glad', 'sad' */", "paid boolean /* in full", "timestamp with time zone", "jsonb", "uuid")
    others = ("text[]", "One row an order", "sales.goals (met", "plans.goals (wanted", "2021-03-04 10:30")
    assert [each for each in (*types, *others) if each not in schema] == []
    assert not any(each in schema for each in ("archive", "orders_paid"))
