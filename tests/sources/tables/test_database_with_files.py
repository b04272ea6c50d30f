"""A SQLite database and table files given together are one database."""

import sqlite3
from contextlib import closing

import openpyxl
import pytest
from scripted import by_stage
from table_queries import csv_of

import sourcewise

ORDERS = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, region TEXT, day TEXT, amount REAL);
INSERT INTO orders VALUES (1, 'North', '2024-01-05', 100), (2, 'North', '2024-03-20', 50),
    (3, 'South', '2024-02-11', 70), (4, 'East', '2024-02-12', 30), (5, 'West', '2024-04-01', 10);
"""
TARGETS = "region,target / North,120 / South,90 / East,30 / West,25 / Total,265"
GAPS = (
    "SELECT t.region, sum(amount) AS revenue, target, sum(amount) - target AS gap "
    "FROM targets t LEFT JOIN orders o ON o.region = t.region GROUP BY 1 ORDER BY 1"
)
GAP_ROWS = [["East", 30, 30, 0], ["North", 150, 120, 30], ["South", 70, 90, -20], ["West", 10, 25, -15]]
PROMOTIONS = "name,starts / Spring,03/02/2024 / Summer,06/07/2024"
AFTER_SPRING = "SELECT sum(amount) FROM orders, promotions WHERE name = 'Spring' AND day >= starts"


@pytest.fixture
def orders(database):
    return database(ORDERS, "shop.sqlite")


@pytest.fixture
def targets(write):
    return write("targets.csv", csv_of(TARGETS))


@pytest.fixture
def rows(cli):
    return lambda *sources, sql: cli("inspect", *sources, "--sql", sql, "--json").json["rows"]


@pytest.fixture
def ask(server, model):
    def answer_by(sql, *sources, **options):
        server.script = by_stage(WriteSql=sql, ReviewSql=sql)
        return sourcewise.ask(list(sources), "Well?", model=model, **options)

    return answer_by


def test_the_orders_of_eighty_listed_customers_are_all_added_up(ask, database, write):
    values = ", ".join(f"({number}, {number * 260 + 60})" for number in range(1, 201))
    shop = database(f"CREATE TABLE orders (customer_id INT, amount INT); INSERT INTO orders VALUES {values};")
    listed = write("key_accounts.csv", "customer_id,owner\n" + "".join(f"{n},Ann\n" for n in range(1, 81)))
    answer = ask("SELECT sum(amount) FROM orders JOIN key_accounts USING (customer_id)", shop, listed)
    assert (answer.values, answer.warnings, answer.usage.calls) == ([847_200], [], 1)


def test_each_region_gets_its_revenue_target_and_gap_from_a_workbook(ask, rows, server, orders, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.title = "targets"
    for line in TARGETS.split(" / "):
        region, target = line.split(",")
        workbook.active.append([region, int(target) if target.isdigit() else target])
    workbook.save(tmp_path / "plan.xlsx")
    answer = ask(GAPS, "plan.xlsx", orders)
    assert (answer.values, answer.columns) == (GAP_ROWS, ["region", "revenue", "target", "gap"])
    assert "From plan.xlsx" in server.calls[0].system
    assert rows(orders, "plan.xlsx", sql=GAPS) == GAP_ROWS


def test_a_sheets_total_is_found_only_by_name_and_its_words_stay_out_of_sums(rows, orders, targets, write):
    share = "SELECT (SELECT sum(amount) FROM orders), target FROM targets WHERE region LIKE 'Total%'"
    assert rows(orders, targets, sql=share) == [[260, 265]]
    assert rows(orders, targets, sql="SELECT sum(target) FROM targets") == [[265]]
    costs = write("costs.csv", csv_of("region,cost / North,10 / South,TBD / East,20 / West,30"))
    mean = "SELECT avg(cost), max(amount) FROM costs JOIN orders USING (region) WHERE id > 1"
    assert rows(orders, targets, costs, sql=mean) == [[20, 70]]


@pytest.mark.parametrize("program", ["auto", "direct"])
def test_an_answer_that_depends_on_a_sheets_reading_gives_each(ask, orders, write, program):
    promotions = write("promotions.csv", csv_of(PROMOTIONS))
    answer = ask(AFTER_SPRING, orders, promotions, program=program)
    assert answer.status == "ambiguous"
    assert {each.flags: each.values for each in answer.readings} == {
        "--date-order dmy": [160],
        "--date-order mdy": [60],
    }
    assert ask("SELECT count(*) FROM orders, promotions", orders, promotions, program=program).values == [10]


def test_a_users_own_query_gives_each_reading_until_a_flag_settles_it(cli, rows, orders, write):
    promotions = write("promotions.csv", csv_of(PROMOTIONS))
    report = cli("inspect", orders, promotions, "--sql", AFTER_SPRING, "--json").json
    assert sorted(reading["rows"] for reading in report["readings"]) == [[[60]], [[160]]]
    assert rows(orders, promotions, "--date-order", "mdy", sql=AFTER_SPRING) == [[60]]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(amount) FROM orders o JOIN picked p ON o.region = p.region",
        "SELECT sum(amount) FROM orders o JOIN picked p ON p.region = o.region",
        "SELECT sum(amount) FROM orders JOIN picked USING (region)",
        "SELECT sum(amount) FROM orders WHERE region IN (SELECT region FROM picked)",
        "WITH r AS (SELECT region, amount FROM orders) SELECT sum(amount) FROM r JOIN picked USING (region)",
    ],
)
def test_a_join_ignores_case_whichever_side_comes_first(ask, orders, write, sql):
    assert ask(sql, orders, write("picked.csv", csv_of("region,n / north,1 / East,2"))).values == [180]


def test_keys_that_the_database_tells_apart_by_case_stay_apart(ask, database, write):
    keys = database("CREATE TABLE deals (code TEXT, amount INT); INSERT INTO deals VALUES ('aB', 1), ('Ab', 2);")
    picked = write("picked.csv", csv_of("code,n / aB,1 / zz,2"))
    assert ask("SELECT sum(amount) FROM deals d JOIN picked p ON d.code = p.code", keys, picked).values == [1]


def test_a_file_named_like_a_table_or_a_broken_view_gets_another_name(cli, rows, database, write):
    shop = database(f"{ORDERS} CREATE VIEW costs AS SELECT * FROM gone;")
    files = [write("orders.csv", "id,amount\n9,1\n"), write("costs.csv", "id,amount\n9,2\n")]
    sums = ", ".join(f"(SELECT sum(amount) FROM {name})" for name in ("orders", "orders_csv", "costs_csv"))
    assert rows(shop, *files, sql=f"SELECT {sums}") == [[260, 1, 2]]
    assert cli("inspect", shop, *files, "--json").json["joined_tables"] == ["orders", "orders_csv", "costs_csv"]


def test_warnings_are_those_of_the_files_that_were_read(ask, database, write):
    shop = database(f"{ORDERS} CREATE VIEW broken AS SELECT * FROM gone;")
    stock = write("stock.csv", "item,price\nlamp,$5\ndesk,€9\n")
    assert ask("SELECT max(amount) FROM orders", shop, stock).warnings == []
    assert any(each.startswith("stock.csv: ") for each in ask("SELECT max(price) FROM stock", shop, stock).warnings)


@pytest.mark.parametrize("setting", ["encoding = 'UTF-16le'", "encoding = 'UTF-16be'", "journal_mode = WAL"])
def test_the_database_is_neither_changed_nor_copied(cli, rows, database, targets, home, tmp_path, setting):
    shop = database(f"PRAGMA {setting}; {ORDERS} CREATE TABLE big AS SELECT zeroblob(500000) AS filler;")
    before = shop.read_bytes()
    assert rows(shop, targets, sql=GAPS) == GAP_ROWS
    assert rows(shop, targets, sql="SELECT target FROM targets WHERE region = 'total'") == [[265]]
    for sql in ("DELETE FROM targets", "WITH x AS (SELECT 1) DELETE FROM orders", "DETACH sourcewise_files"):
        assert cli("inspect", shop, targets, "--sql", sql).refused(2, "refused")
    assert shop.read_bytes() == before
    assert [path.name for path in tmp_path.glob("shop*")] == ["shop.db"]
    assert sum(path.stat().st_size for path in home.rglob("*")) < len(before) / 4


@pytest.mark.parametrize(
    "sql",
    [
        "WITH x AS (SELECT 1) UPDATE sourcewise_files.targets SET target = 0",
        "WITH x AS (SELECT 1) INSERT INTO targets SELECT * FROM targets WHERE region LIKE 'N%'",
        "SELECT file FROM pragma_database_list",
        "SELECT 1; ATTACH ':memory:' AS other",
    ],
)
def test_the_guard_holds_for_the_attached_files(cli, rows, orders, targets, sql):
    assert cli("inspect", orders, targets, "--sql", sql).refused(2, "refused")
    assert rows(orders, targets, sql=GAPS) == GAP_ROWS


def test_an_opened_source_sees_the_databases_new_rows_and_tables(ask, orders, targets):
    (source,) = sourcewise.sources.opening.open_sources([orders, targets])
    with closing(sqlite3.connect(orders)) as connection:
        connection.executescript("CREATE TABLE targets (n INT); INSERT INTO targets VALUES (7);")
    assert ask("SELECT n + sum(target) FROM targets, targets_csv", source).values == [272]


def test_a_dump_and_a_folder_take_files_too(rows, write):
    write("all/shop.sql", ORDERS)
    write("all/targets.csv", csv_of(TARGETS))
    assert rows("all", sql=GAPS) == GAP_ROWS


def test_they_are_compiled_and_scored_by_gold_queries(cli, server, orders, targets, write):
    server.script = by_stage(WriteSql=GAPS)
    rows = [f'{split},Gaps in {split}?,"{GAPS}",shop.sqlite|targets.csv' for split in ("train", "test")]
    data = write("q.csv", "\n".join(["split,question,sql,source", *rows]))
    assert cli("compile", data, "--out", "p.json", "--no-track", *server.flags).status == 0
    assert len(sourcewise.load_program("p.json").stages()["database.write"].demos) == 1
    assert cli("eval", data, "--program", "p.json", "--json", "--no-track", *server.flags).json["score"] == 1


@pytest.mark.parametrize("text", ["The monthly fee is $1,200.", "Fees: $1,200 and $3,400.\n"])
def test_a_one_line_note_beside_the_database_stays_a_document(cli, orders, write, text):
    report = cli("inspect", orders, write("lease.txt", text), "--json").json
    assert [source["kind"] for source in report["sources"]] == ["database", "document"]
