"""A DuckDB file is a database, under the same guard as any other."""

import gzip
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from conftest import CASES, SHOP
from scripted import by_stage

import sourcewise
from sourcewise.sources.sql.schema import in_sql

EXTRAS = """
CREATE SCHEMA shop; CREATE TABLE shop.shop.products AS SELECT 7 AS met;
CREATE VIEW french AS SELECT name FROM shop.main.customers WHERE country = 'France';
CREATE TYPE tier AS ENUM ('GLD', 'SLV'); CREATE TABLE members (tier tier, "pivot" int);
COMMENT ON TABLE members IS 'One row a member'; COMMENT ON COLUMN members.tier IS 'as paid for';
"""
TRIES_TO_WRITE = "import duckdb, sys; duckdb.connect(sys.argv[1])"


def execute(path, script):
    with duckdb.connect(path) as connection:
        connection.execute(script)
    return Path(path)


@pytest.fixture
def duck():
    Path("data").mkdir()
    return execute("data/shop.db", SHOP + EXTRAS)


def rows(cli, source, sql):
    return cli("inspect", source, "--sql", sql, "--json").json["rows"]


@pytest.mark.parametrize("name", ["a.duckdb", "a.db", "a.sqlite", "a.csv", "a", "a.duckdb.gz"])
def test_it_is_known_by_its_content(cli, write, name):
    content = (CASES / "duckdb.duckdb").read_bytes()
    path = write(name, gzip.compress(content) if name.endswith(".gz") else content)
    (source,) = cli("inspect", path, "--json").json["sources"]
    assert source["kind"] == "database"
    assert source["tables"][0]["row_count"] > 0


def test_a_process_that_has_not_imported_duckdb_knows_it_too(new_process, duck):
    assert rows(new_process, f"duckdb:///{duck}", "SELECT count(*) FROM customers") == [[3]]


def test_other_files_are_not_taken_for_it(cli, shop, write):
    assert rows(cli, shop.rename("shop.duckdb"), "SELECT sqlite_version() > '3'") == [[1]]
    assert rows(cli, write("birds.csv", "species,DUCK count\nteal,2\neider,3\n"), "SELECT count(*) FROM birds") == [[2]]
    damaged = write("cut.duckdb", (CASES / "duckdb.duckdb").read_bytes()[:5000])
    assert cli("inspect", damaged).refused(2, "cut.duckdb", "DuckDB")


def test_the_prompt_shows_schemas_views_keys_and_comments(server, model, duck):
    server.script = by_stage(WriteSql="SELECT met FROM shop.shop.products")
    answer = sourcewise.ask(duck, "How many were met?", model=model)
    assert (answer.values, answer.warnings) == ([7], [])
    shown = ("DuckDB", "shop.shop.products (met", "french (name", "REFERENCES customers(id)", "One row a member")
    for each in (*shown, "tier enum /* as paid for; 'GLD', 'SLV' */", '"pivot" integer'):
        assert each in server.calls[0].system


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("age(DATE '2024-03-05', DATE '2021-01-01')", "3 years 2 months 4 days"),
        ("'infinity'::date", "infinity"),
        ("TIMESTAMPTZ '2021-03-04 10:30:00+02' AT TIME ZONE 'UTC'", "2021-03-04 08:30:00"),
        ("'-infinity'::timestamptz", "-infinity"),
        ("'é;' || 'ü';  -- done;", "é;ü"),
        ("1 -- no semicolon", 1),
        ("0.1::float", 0.1),
        ("12345678901234567890.0123456789", "12345678901234567890.0123456789"),
        ("2::hugeint << 100", 2**101),
        ("{'a': [1, 2]}", '{"a":[1,2]}'),
    ],
)
def test_values_are_as_duckdb_writes_them(cli, duck, expression, value):
    assert rows(cli, duck, f"SELECT {expression}") == [[value]]


@pytest.mark.parametrize(
    ("sql", "phrase"),
    [
        ("DELETE FROM purchases", "refused"),
        ("SELECT 1; DROP TABLE purchases", "refused"),
        ("COPY customers TO 'data/out.csv'", "refused"),
        ("EXPORT DATABASE 'data/out'", "refused"),
        ("ATTACH 'data/other.db'", "refused"),
        ("INSTALL httpfs", "refused"),
        ("LOAD json", "refused"),
        ("SET enable_external_access = true", "refused"),
        ("FROM read_text('private.csv')", "refused"),
        ("FROM 'private.csv'", "refused"),
        ("FROM glob('*')", "refused"),
        ("FROM sqlite_scan('private.csv', 't')", "extension"),
        ("SELECT count(*) FROM range(100000000000) WHERE hash(range) = 9", "timed out"),
        ("SELECT levenshtein(repeat('a', 900000), repeat('b', 900000))", "timed out"),
        ("SELECT len(range(1000000000))", "limit"),
        ("FROM range(100000000000)", "limit"),
        ("SELECT if(range < 90000, range, error('late')) FROM range(95000)", "late"),
    ],
)
def test_nothing_but_reading_this_file_is_possible(cli, write, duck, sql, phrase):
    write("private.csv", "a\nSECRET\n")
    before = duck.read_bytes()
    result = cli("inspect", duck, "--sql", sql, "--sql-timeout", 1.5)
    assert result.refused(2, phrase)
    assert "SECRET" not in result.out + result.err
    assert (duck.read_bytes(), list(duck.parent.iterdir())) == (before, [duck])


def test_the_configuration_is_locked_and_nothing_can_spill(cli, duck):
    names = ("lock_configuration", "enable_external_access", "autoload_known_extensions", "temp_directory")
    listed = ", ".join(f"current_setting('{name}')" for name in names)
    assert rows(cli, duck, f"SELECT {listed}") == [[True, False, False, ""]]


def test_a_view_of_another_file_is_left_out_and_troubles_no_answer(server, model, write, duck):
    write("private.csv", "a\nSECRET\n")
    execute(duck, "CREATE VIEW outside AS FROM 'private.csv'")
    server.script = by_stage(WriteSql="SELECT count(*) FROM customers")
    assert sourcewise.ask(duck, "How many customers?", model=model).warnings == []
    assert "outside cannot be read" in sourcewise.open_source(duck).warnings[0]
    assert "SECRET" not in server.calls[0].system


def test_an_open_source_sees_changes_and_keeps_no_lock(server, model, duck):
    opened = sourcewise.open_source(duck)
    before = opened.content_id()
    assert opened.content_id() == before
    execute(duck, "UPDATE customers SET name = 'Di' WHERE id = 3; CREATE TABLE refunds AS FROM range(2000000)")
    server.script = by_stage(WriteSql="SELECT name, (SELECT sum(range) FROM refunds) FROM customers WHERE id = 3")
    assert sourcewise.ask(opened, "Who is the third?", model=model).values == [["Di", 1999999000000]]
    assert opened.content_id() != before


def test_rows_that_are_only_in_the_log_are_read_and_the_log_is_no_source(cli, duck):
    execute(duck, "PRAGMA disable_checkpoint_on_shutdown; INSERT INTO customers VALUES (4, 'Di', 'Peru')")
    log = Path(f"{duck}.wal").read_bytes()
    assert rows(cli, duck, "SELECT count(*) FROM customers") == [[4]]
    assert [member.warnings for member in sourcewise.open_source(duck.parent).members] == [()]
    assert Path(f"{duck}.wal").read_bytes() == log


def test_a_writer_is_named_as_the_cause_and_keeps_its_lock(cli, duck):
    with duckdb.connect(duck):
        assert cli("inspect", duck.parent, "--sql-timeout", 0.1).refused(1, "open for writing")
        other = subprocess.run([sys.executable, "-c", TRIES_TO_WRITE, duck], capture_output=True, check=False)
    assert b"lock" in other.stderr


def test_every_reserved_word_is_quoted():
    listing = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"
    assert [word for (word,) in duckdb.sql(listing).fetchall() if in_sql(word, "duckdb") == word] == []
