import os
import shutil
import subprocess

import psycopg
import pytest
import sqlalchemy
from conftest import CASES, SHOP
from scripted import by_field, by_stage

import sourcewise
from sourcewise.sources.sql.schema import in_sql

URL = os.environ.get("SOURCEWISE_TEST_POSTGRES", "")
pytestmark = pytest.mark.skipif(not URL, reason="no PostgreSQL server is configured; .ci/with-postgres starts one")
EXTRAS = """
CREATE SCHEMA sales; CREATE TABLE sales."Targets" ("Year" int, amount numeric, day date);
INSERT INTO sales."Targets" VALUES (2021, 1980417814.28, '2021-03-04');
CREATE VIEW french AS SELECT name FROM customers WHERE country = 'France';
CREATE SEQUENCE tickets;
CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM purchases RETURNING 1';
"""
DUMPED = r"""
CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN cents AS bigint;
CREATE TABLE sales.customers (
    id int GENERATED ALWAYS AS IDENTITY, n serial, mood mood DEFAULT 'glad', paid boolean, photo bytea, owed cents,
    note text COLLATE "C" CHECK (note <> ';'), seen timestamp(3), wait interval, flags bit varying(4), place inet,
    span int4range, extra jsonb, ratio double precision, spot point, who oid, words tsvector, "Say ""hi" time
);
INSERT INTO sales.customers VALUES (
    DEFAULT, 1, 'sad', true, '\x00ff', 9007199254740993, E'it''s\ta\\n;\n\\.\n--', '2021-03-04 10:30:00.5', '1 month',
    '101', '10.0.0.1', '[1,5)', '{"a": "b\"c"}', -1.5e-7, '(1,2)', NULL, 'a b', '10:30'
);
COMMENT ON TABLE sales.customers IS 'Ada''s; list'; COMMENT ON COLUMN sales.customers.paid IS 'in full';
CREATE TABLE visits (year int, who int REFERENCES customers) PARTITION BY LIST (year);
CREATE TABLE visits_old PARTITION OF visits FOR VALUES IN (2020); CREATE TABLE visits_rest PARTITION OF visits DEFAULT;
INSERT INTO visits VALUES (2020, 1), (2021, 2);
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
        (r"""SELECT U&"set\005fconfig"('work_mem', '1GB', true)""", "refused"),
        ("SELECT 1 --\r, set_config('work_mem', '1GB', true)", "refused"),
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


def rows(source, sql):
    return sourcewise.open_source(source).guard.run(sql).rows


@pytest.fixture
def create(url):
    """Makes a database from a script, and returns its URL. A user of the same name may be given rights in it."""
    name = f"made_{os.getpid()}"
    address = sqlalchemy.make_url(url).set(database=name).render_as_string(False)
    with psycopg.connect(url, autocommit=True) as admin:

        def create_database(script, options=""):
            admin.execute(f"CREATE DATABASE {name} {options}")
            with psycopg.connect(address, client_encoding="utf8") as connection:
                connection.execute(f"CREATE USER {name} PASSWORD 'reads'; {script}".replace("{user}", name))
            return address

        yield create_database
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
        admin.execute(f"DROP USER IF EXISTS {name}")


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("age(date '2024-03-05', date '2021-01-01')", "3 years 2 mons 4 days"),
        ("interval '-90 minutes'", "-01:30:00"),
        ("time '24:00'", "24:00:00"),
        ("date '0044-03-15 BC'", "0044-03-15 BC"),
        ("ARRAY[timestamp '-infinity']", '["-infinity"]'),
        ("daterange('2021-01-01', 'infinity')", "[2021-01-01,infinity)"),
        ("'{\"n\": 12345678901234567890.5}'::jsonb", '{"n": 12345678901234567890.5}'),
        ("1234567::real", 1234567),
    ],
)
def test_values_are_as_the_server_writes_them_whatever_its_settings(url, expression, value):
    options = "-c DateStyle=German -c IntervalStyle=iso_8601 -c extra_float_digits=0"
    assert rows(f"{url}?options={options}", f"SELECT {expression}") == [(value,)]


def test_an_odd_column_costs_no_other_its_examples(server, model, create):
    address = create("""
        CREATE TABLE visits ("session_user" text, until date, spot point, city text);
        INSERT INTO visits VALUES ('ada', 'infinity', '(1,2)', 'Ghent'), ('bo', '2021-03-04', NULL, 'Ghent')""")
    server.script = by_stage(WriteSql='SELECT "session_user", until FROM visits ORDER BY until DESC LIMIT 1')
    assert sourcewise.ask(address, "Who stays longest?", model=model).values == [["ada", "infinity"]]
    assert '"session_user" text' in server.calls[0].system
    assert "'Ghent'" in server.calls[0].system


def test_every_reserved_word_is_quoted(url):
    with psycopg.connect(url) as connection:
        words = connection.execute("SELECT word FROM pg_get_keywords() WHERE catcode IN ('R', 'T')").fetchall()
    assert [word for (word,) in words if in_sql(word, "postgres") == word] == []


def test_a_database_without_an_encoding_is_read(cli, create):
    script = r"CREATE TABLE größen (name text, old text); INSERT INTO größen VALUES ('Zoë', E'Ren\351')"
    address = create(script, "ENCODING 'SQL_ASCII' TEMPLATE template0")
    assert rows(address, "SELECT name FROM größen WHERE name = 'Zoë'") == [("Zoë",)]
    assert cli("inspect", address, "--sql", "SELECT old FROM größen").refused(2, "client_encoding=win1252")
    source = sourcewise.open_source(f"{address}?client_encoding=win1252")
    assert rows(source, f"SELECT old FROM {source.tables[0].in_sql('postgres')}") == [("René",)]


def test_an_account_reads_views_and_its_own_columns(cli, create):
    address = sqlalchemy.make_url(
        create("""
        CREATE TABLE staff (id int PRIMARY KEY, name text, salary int); INSERT INTO staff VALUES (1, 'Ada', 90);
        CREATE VIEW payroll AS SELECT sum(salary) AS total FROM staff;
        GRANT SELECT (id, name) ON staff TO {user}; GRANT SELECT ON payroll TO {user}""")
    )
    reader = address.set(username=address.database, password="reads").render_as_string(False)
    (source,) = cli("inspect", reader, "--dump", "--json").json["sources"]
    assert {table["name"]: table["rows"] for table in source["tables"]} == {"payroll": [[90]], "staff": [[1, "Ada"]]}


@pytest.mark.parametrize("kind", ["VIEW", "MATERIALIZED VIEW"])
def test_what_a_view_makes_from_a_secret_stays_out_of_the_prompt(server, model, create, kind):
    address = create(f"""
        CREATE TABLE users (name text, pin int); INSERT INTO users VALUES ('Ada', 7391);
        CREATE SCHEMA front; CREATE {kind} front.users AS SELECT name, 'B' || pin AS badge FROM users""")
    server.script = by_stage(WriteSql="SELECT name, badge FROM front.users")
    answer = sourcewise.ask(address, "Which?", model=model)
    assert (answer.evidence[0].secret_columns, "7391" in server.calls[0].system) == ([1], False)


def test_a_providers_url_works_and_keeps_its_meaning(cli, url):
    address = f"{url.replace('postgresql:', 'postgresql+asyncpg:')}?pgbouncer=true&connection_limit=1&schema=sales"
    assert rows(address, 'SELECT "Year" FROM "Targets"') == [(2021,)]
    for options in ("sslmode=require", "ssl=true", "sslmode=no-verify", "sslmode=prefer&sslaccept=strict"):
        assert cli("inspect", f"{url}?{options}").refused(1, "SSL")
    assert cli("inspect", f"{url}?sslfactory=mine").refused(2, "sslfactory")


def test_a_result_of_many_batches_is_whole(url):
    assert len(rows(url, "SELECT generate_series(1, 20000)")) == 20000


@pytest.mark.parametrize("flags", [[], ["--column-inserts", "--clean", "--create"]])
def test_a_dump_of_it_has_the_same_rows_keys_and_comments(create, write, flags):
    if not shutil.which("pg_dump"):
        pytest.skip("pg_dump is not on the path")
    address = create(SHOP + EXTRAS + DUMPED)
    dumped = subprocess.run(["pg_dump", *flags, address], capture_output=True, check=True).stdout
    dump = sourcewise.open_source(write("shop.sql", dumped))
    live = sourcewise.open_source(address)
    assert {table.name for table in dump.tables} == {table.name for table in live.tables} - {"french"}
    for table in dump.tables:
        original = live.table(table.name)
        assert rows(dump, table.select_all()) == rows(live, original.select_all("postgres"))
        assert (set(table.keys), table.comment) == (set(original.keys), original.comment)
        assert [column.comment for column in table.columns] == [column.comment for column in original.columns]
    assert dump.warnings == ("french cannot be read, and was left out: a dump's views are not loaded.",)
