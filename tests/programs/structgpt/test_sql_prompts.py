"""The model is shown what a person would look at before writing a query."""

import json
from datetime import date

import dspy
import pytest
from scripted import by_stage

import sourcewise

ORDERS = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT, paid CHAR(1), placed DATETIME, buyer TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
INSERT INTO orders
SELECT i, iif(i = 900, 'RTN', 'SHP'), iif(i % 2, 'T', 'F'), '2021-03-04 10:30:00', 'Buyer ' || i FROM n;
"""


@pytest.fixture
def prompt(server, model):
    def asking(source, **options):
        server.script = by_stage(WriteSql="SELECT 1", ChooseMethod="query")
        sourcewise.ask(source, "How many?", model=model, **options)
        return server.calls[-1]

    return asking


def test_the_dialect_types_codes_and_an_example_are_shown(prompt, database):
    schema = prompt(database(ORDERS)).system
    shown = ("SQLite", "placed datetime /* ", "e.g. 'Buyer 1'", "/* 'RTN', 'SHP' */", "/* 'F', 'T' */")
    assert [each for each in shown if each not in schema] == []
    assert "Buyer 2" not in schema


def test_a_column_of_times_shows_its_span(prompt, database, write):
    later = "INSERT INTO orders (placed) VALUES ('2024-12-31 09:00:00');"
    assert "from '2021-03-04 10:30:00' to '2024-12-31 09:00:00'" in prompt(database(ORDERS + later)).system
    schema = prompt(write("crops.csv", "year,tonnes\n1999,2000\n1987,15\n2011,9000\n")).system
    assert ("from 1987 to 2011" in schema, "to 9000" in schema) == (True, False)


def test_a_table_seen_in_part_shows_no_span(prompt, database):
    rows = ORDERS.replace("i < 1000", "i < 100001").replace("'2021-03-04 10:30:00'", "date('2021-03-04', i || ' days')")
    assert "placed datetime /* e.g. '2021-03-05' */" in prompt(database(rows)).system


def test_values_can_be_withheld(prompt, database):
    assert "SHP" not in prompt(database(ORDERS), settings={"show_values": False}).system


def test_a_sheets_title_units_notes_and_row_order_are_shown(prompt, write):
    rows = "Amounts in USD thousands,,\n,,\nregion,sales,margin\nNorth,10,5%\nSouth,20,7%\n,,\nSource: unaudited,,\n"
    schema = prompt(write("sales.csv", rows)).system
    assert [each for each in ("USD thousands", "unaudited", "/* % */", "rowid") if each not in schema] == []


def test_todays_date_follows_the_shared_prefix_and_only_where_there_are_times(prompt, database, shop):
    today, call = str(date.today()), prompt(orders := database(ORDERS, "orders.db"))
    assert (today in call.question, today in call.system) == (True, False)
    assert "2020-02-29" in prompt(orders, settings={"today": "2020-02-29"}).question
    assert today not in prompt(shop).question


def test_a_scored_run_is_not_told_the_date(server, model, database, write):
    server.script, data = by_stage(WriteSql="SELECT 1"), write("q.csv", "question,answer\nHow many?,1\n")
    sourcewise.evaluate("structgpt", sourcewise.load_dataset(data, source=database(ORDERS)), model=model, track=False)
    assert str(date.today()) not in server.calls[0].question


def test_a_glossary_reaches_the_model_and_stays_in_the_compiled_file(cli, server, shop, write):
    server.script, glossary = by_stage(WriteSql="SELECT 3"), write("terms.txt", "A regular has bought twice.\n")
    data = write("q.csv", "split,question,sql\ntrain,How many regulars?,SELECT 3\n")
    flags = ["--source", shop, "--glossary", glossary, "--program", "structgpt", "--no-track", *server.flags]
    assert cli("compile", data, *flags, "--out", glossary).refused(2, "terms.txt")
    assert cli("compile", data, *flags, "--out", "p.json").status == 0
    glossary.unlink()
    assert cli("ask", shop, "-q", "And now?", "--program", "p.json", *server.flags).status == 0
    assert "A regular has bought twice." in server.calls[-1].system
    assert cli("ask", shop, "-q", "And now?", "--glossary", glossary, *server.flags).refused(2, "terms.txt")


@pytest.mark.parametrize(
    "reply",
    [
        "Sql: none\nCaveat: This data has no costs.",
        json.dumps({"sql": None, "caveat": "This data has no costs."}),
        "This data has no costs.",
    ],
)
def test_the_model_may_decline(cli, server, shop, reply):
    server.script = by_stage(WriteSql=reply)
    answer = cli("ask", shop, "-q", "What is the margin?", "--json", *server.flags).json
    assert (answer["status"], answer["caveat"], len(server.calls)) == ("not_found", "This data has no costs.", 1)


@pytest.mark.parametrize("form", ["Sql: {0}\nCaveat: {1}", "{1}\n```sql\n{0}\n```"])
def test_an_assumption_is_shown_with_the_answer(cli, server, shop, form):
    caveat = "There is no cost data; this is revenue, not margin."
    server.script = by_stage(WriteSql=form.format("SELECT sum(price) FROM products", caveat))
    assert cli("ask", shop, "-q", "What is the margin?", *server.flags).out.startswith(f"170.50\nNote: {caveat}")


@pytest.mark.parametrize("is_sheet", [False, True])
def test_only_a_small_model_gets_worked_examples_and_they_all_run(server, prompt, shop, write, is_sheet):
    source = write("t.csv", "ship name,yard,tons\nO'Neil,Kiel,1\nNina,Kiel,2\nVasa,Hull,3\n") if is_sheet else shop
    assert prompt(source).demos == []
    small, opened = sourcewise.connect("tiny-1b", base_url=server.url), sourcewise.open_source(source)
    for question in ("How many?", "And who?"):
        sourcewise.ask(source, question, model=small)
    first, second = server.calls[-2:]
    assert (first.demos, len(first.demos) > 6) == (second.demos, True)
    assert all(opened.guard.run(reply.removeprefix("Sql: ")).columns for _, reply in first.demos)
    sourcewise.ask(source, "How many?", model=small, settings={"show_values": False})
    assert not any(value in "".join(server.calls[-1].texts) for value in ("Kiel", "Nina", "France", "Ada"))


@pytest.mark.parametrize("name", ["tiny-1b", "scripted"])
def test_excerpts_are_shown_only_with_demonstrations_on_other_tables(server, shop, database, write, name):
    labelled = write("q.csv", "split,question,sql\ntrain,How many products?,SELECT count(*) FROM products\n")
    model, server.script = sourcewise.connect(name, base_url=server.url), by_stage(WriteSql="SELECT 1")
    program = sourcewise.compile("structgpt", labelled, source=shop, model=model, track=False)
    alike = database(
        "CREATE TABLE old_products (id INT, title TEXT, price REAL); CREATE TABLE customers (id INT);", "old.db"
    )
    single = database("CREATE TABLE old_products (id INT, title TEXT, price REAL);", "one.db")
    for source, is_other in ((shop, False), (single if name == "tiny-1b" else alike, True)):
        sourcewise.ask(source, "How many are there?", program=program, model=model)
        call = server.calls[-1]
        asked, reply = call.demos[-1]
        assert (reply, "Excerpt: products(" in asked) == ("Sql: SELECT COUNT(*) FROM products", is_other)
        assert ("Excerpt" in call.question) == (is_other and name == "tiny-1b")
        assert (len(call.demos) > 1) == (name == "tiny-1b")


@pytest.mark.parametrize("name", ["tiny-1b", "scripted"])
def test_only_a_small_model_is_spared_demonstrations_on_other_databases(server, shop, database, write, name):
    labelled = write("q.csv", "split,question,sql\ntrain,What is the top price?,SELECT max(price) FROM products")
    model, server.script = sourcewise.connect(name, base_url=server.url, cache=False), by_stage(WriteSql="SELECT 1")
    compiled = sourcewise.compile("structgpt", labelled, source=shop, model=model, track=False)
    other = database("CREATE TABLE ships (id INT, tons REAL); CREATE TABLE yards (id INT);", "ships.db")
    for program in ("structgpt", compiled):
        sourcewise.ask(other, "What is the top weight?", program=program, model=model)
    before, after = server.calls[-2:]
    assert (before.texts == after.texts) == (name == "tiny-1b")


def test_a_small_model_sees_the_nearest_demonstration_on_its_own_database_whatever_its_form(server, shop, write):
    rows = [f"train,How many products ({at})?,SELECT count(*) FROM products" for at in range(3)]
    for word in ("max", "min"):
        rows.append(f"train,Give the {word} outlay,WITH t AS (SELECT price FROM products) SELECT {word}(price) FROM t")
    labelled = write("q.csv", "\n".join(["split,question,sql", *rows]))
    model, server.script = sourcewise.connect("tiny-1b", base_url=server.url), by_stage(WriteSql="SELECT 1")
    program = sourcewise.compile("structgpt", labelled, source=shop, model=model, track=False)
    sourcewise.ask(shop, "Give the max outlay", program=program, model=model)
    assert server.calls[-1].demos[-1][1].startswith("Sql: WITH")


@pytest.mark.parametrize(("day", "examples"), [("'2021-03-04'", 2), ("1614816000", 0)])
@pytest.mark.parametrize("kind", ["DATE", "TEXT"])
def test_worked_examples_total_iso_dates_by_month_and_all_come_with_todays_date(server, database, kind, day, examples):
    rows = ", ".join(f"({day}, {amount})" for amount in (1, 2, 4))
    source = database(f"CREATE TABLE sales (day {kind}, amount REAL); INSERT INTO sales VALUES {rows};", "days.db")
    server.script, small = by_stage(WriteSql="SELECT 1"), sourcewise.connect("tiny-1b", base_url=server.url)
    sourcewise.ask(source, "How much?", model=small, settings={"today": "2022-01-02"})
    asked, replies = zip(*server.calls[-1].demos, strict=True)
    run = sourcewise.open_source(source).guard.run
    results = [run(each.removeprefix("Sql: ")).rows for each in replies if "strftime" in each]
    assert [tuple(rows[0]) for rows in results] == [("2021-03", 7), (None,)][:examples]
    assert all("2022-01-02" in each for each in asked)


@pytest.mark.parametrize(
    ("table", "words"), [("order_status", "order status"), ("menus", "menu"), ("kpis", "kpi"), ("iris", "iris")]
)
def test_worked_examples_name_a_table_in_the_singular(server, database, table, words):
    source = database(f"CREATE TABLE {table} (id INT);", "words.db")
    server.script = by_stage(WriteSql="SELECT 1")
    sourcewise.ask(source, "How many?", model=sourcewise.connect("tiny-1b", base_url=server.url))
    assert f"How many {words} entries" in server.calls[-1].demos[0][0]


def test_a_users_module_gets_only_the_stages_inputs_beside_demonstrations_on_its_own_tables(server, model, shop, write):
    class Own(dspy.Module):
        def __init__(self):
            self.write = dspy.Predict("database, question -> sql")

        def forward(self, excerpt, **inputs):
            assert "demos" not in inputs
            return self.write(excerpt=excerpt, **inputs)

    labelled = write("q.csv", "split,question,sql\ntrain,How many products?,SELECT count(*) FROM products\n")
    program = sourcewise.compile("structgpt", labelled, source=shop, model=model, track=False)
    program.database.write, server.script = Own(), lambda call: "SELECT 7"
    assert sourcewise.ask(shop, "How many are there?", program=program, model=model).answer == "7"
    assert len(server.calls[-1].demos) == 1
