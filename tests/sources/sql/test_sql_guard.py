import sqlite3
from contextlib import closing

import pytest
from scripted import by_field

import sourcewise

ENDLESS = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) "
FORBIDDEN = [
    "DROP TABLE customers",
    "SELECT 1; DELETE FROM customers",
    "ATTACH DATABASE 'other.db' AS other",
    "WITH c AS (SELECT 1) DELETE FROM customers",
    "PRAGMA journal_mode = WAL",
    "SELECT load_extension('nothing')",
    ENDLESS + "SELECT count(*) FROM c",
    ENDLESS + "SELECT x FROM c",
    "SELECT zeroblob(1000000000)",
]


@pytest.mark.parametrize("sql", FORBIDDEN)
def test_neither_a_user_nor_a_model_can_do_more_than_read(cli, server, shop, tmp_path, sql):
    before = shop.read_bytes()
    server.script = by_field(text=sql)
    direct = cli("inspect", shop, "--sql", sql, "--sql-timeout", 0.1)
    asked = cli("ask", shop, "-q", "Who?", "--sql-timeout", 0.1, *server.flags)
    assert (direct.refused(2), asked.refused(1, "no query that runs")) == (True, True)
    assert "refused" in direct.err or "limit" in direct.err
    assert shop.read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "shop.db"]


def test_gold_sql_is_guarded_too(cli, server, shop, write):
    before = shop.read_bytes()
    server.script = by_field(text="SELECT 1")
    questions = write("q.csv", "question,sql\nWho?,DELETE FROM customers\n")
    assert cli("eval", questions, "--source", shop, "--no-track", *server.flags).refused(2, "gold SQL")
    assert (shop.read_bytes(), server.calls) == (before, [])


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ('SELECT "Unit Price ($)", "order", "名前" FROM odd;', [[1.5, 2, "太郎"]]),
        ('SELECT "order" FROM odd WHERE "名前" = "太郎" OR "名前" LIKE "%x%" OR "名前" IN ("a", "b")', [[2]]),
        ("-- a note; with a semicolon\nSELECT ';' FROM odd", [[";"]]),
        ("SELECT value FROM json_each('[1]')", [[1]]),
    ],
)
def test_odd_names_and_values_are_usable(cli, write, sql, rows):
    table = write("odd.csv", "Unit Price ($),order,名前\n1.5,2,太郎\n")
    assert cli("inspect", table, "--sql", sql, "--json").json["rows"] == rows


@pytest.mark.parametrize("sql", ['SELECT "nmae" FROM customers', "SELECT id FROM customers WHERE \"nmae\" = 'Ada'"])
def test_an_unknown_quoted_name_is_an_error_and_not_a_string(cli, shop, sql):
    assert cli("inspect", shop, "--sql", sql).refused(2, "no such column: nmae")


def test_inspect_lists_tables_and_views_by_path_or_url(cli, database, shop):
    database("CREATE VIEW french AS SELECT name FROM customers WHERE country = 'France'")
    for name in (shop, f"sqlite:///{shop}"):
        (source,) = cli("inspect", name, "--json").json["sources"]
        assert source["kind"] == "database"
        view = source["tables"][-1]
        assert (view["name"], view["row_count"]) == ("french", 2)
        assert view["columns"] == [{"name": "name", "type": "text", "declared": "TEXT"}]


def test_a_write_ahead_database_is_read_whole_and_gains_no_files(cli, database, shop, tmp_path):
    database("PRAGMA journal_mode = WAL")
    count = ("inspect", shop, "--sql", "SELECT count(*) FROM customers", "--json")
    assert cli(*count).json["rows"] == [[3]]
    assert not list(tmp_path.glob("shop.db-*"))
    with closing(sqlite3.connect(shop)) as writer:
        writer.executescript("INSERT INTO customers VALUES (4, 'Di', 'Peru')")
        assert cli(*count).json["rows"] == [[4]]


@pytest.mark.parametrize(
    "url", ["postgresql://u:se@cret@127.0.0.1/db", "postgresql://u:se/cret@127.0.0.1:x/db", "mssql://h/?passwd=cret"]
)
def test_an_unusable_url_is_refused_without_its_password(cli, url):
    result = cli("inspect", url)
    assert result.refused(2)
    assert "cret" not in result.err


@pytest.fixture
def long_note(write):
    return write("notes.csv", f"id,note\n1,{'word ' * 250_000}end\n2,short\n")


def test_a_table_with_one_long_cell_is_counted_and_read(cli, server, model, long_note):
    server.script = by_field(text="SELECT count(*) FROM notes")
    assert sourcewise.ask(long_note, "How many notes?", model=model).values == [2]
    for selected in ("note", "printf('%s', note)", "upper(note)"):
        ((note,),) = cli("inspect", long_note, "--sql", f"SELECT {selected} FROM notes LIMIT 1", "--json").json["rows"]
        assert len(note) == 1_250_003


def test_a_long_blob_hides_neither_a_databases_rows_nor_its_content(database):
    source = sourcewise.open_source(database("CREATE TABLE files AS SELECT 'a' AS name, zeroblob(3000000) AS body"))
    assert source.guard.run("SELECT * FROM files").rows == [("a", "<3,000,000 bytes>")]
    assert not source.content_id().startswith("unchecked")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT instr(hex(zeroblob(20000000)), hex(zeroblob(10000000)) || 'x')",
        "SELECT ltrim(hex(zeroblob(400000)), replace(hex(zeroblob(20000)), '0', 'x') || '0')",
    ],
)
def test_one_slow_function_call_is_stopped_too(cli, shop, sql):
    assert cli("inspect", shop, "--sql", sql, "--sql-timeout", 0.3).refused(2, "timed out")
    assert cli("inspect", shop, "--sql", "SELECT trim(' a ')", "--json").json["rows"] == [["a"]]


def test_a_types_name_is_read_by_its_words(database):
    types = {"ENUM": "text", "POINT": "text", "DATERANGE": "text", "UNSIGNED BIG INT": "integer", "FLOAT8": "real"}
    listed = ", ".join(f"c{number} {declared}" for number, declared in enumerate(types))
    (table,) = sourcewise.open_source(database(f"CREATE TABLE t ({listed})")).tables
    assert {column.declared: column.type for column in table.columns} == types
