import json

import pytest
from scripted import Reply, by_field, in_turn

import sourcewise
from sourcewise.lm.tokens import estimate_tokens


@pytest.fixture
def answer_with(server, model, shop):
    def ask(*replies, question="Which?", source=shop, **settings):
        server.script = by_field(text=in_turn(*replies))
        return sourcewise.ask(source, question, model=model, settings=settings)

    return ask


def test_the_answer_is_the_querys_result_with_the_query_as_evidence(cli, server, shop):
    sql = "SELECT title, price FROM products"
    server.script = by_field(text=sql)
    answer = cli("ask", shop, "-q", "What is for sale?", *server.flags, "--json").json
    rows = [["Lamp", 20.5], ["Desk", 150]]
    assert answer["values"] == rows
    assert answer["evidence"] == [
        {"source": "shop.db", "kind": "query", "sql": sql, "columns": ["title", "price"], "rows": rows}
    ]
    assert server.calls[0].system.startswith("-- SQLite\nCREATE TABLE customers (id integer, name text ")
    assert sql in cli("ask", shop, "-q", "What is for sale?", *server.flags).out


def test_a_fenced_query_in_prose_runs_whole(answer_with):
    sql = (
        "WITH a AS (SELECT * FROM purchases WHERE note = 'a;1' OR note = 'drop off'),\n\n"
        "b AS (SELECT count(*) AS n FROM a)\nSELECT n FROM b"
    )
    for reply in (
        f"With pleasure; here it is:\n```sql\n{sql};\n```\nIt counts them.",
        f"Try this: {sql}; it counts them.",
    ):
        answer = answer_with(reply)
        assert (answer.values, answer.evidence[0].sql) == ([2], sql)


def test_no_rows_is_not_found_and_a_count_of_none_is_zero(answer_with):
    where = "FROM customers WHERE country = 'Atlantis'"
    nothing, total, count = (answer_with(f"SELECT {what} {where}") for what in ("name", "sum(id)", "count(*)"))
    assert (nothing.status, total.status, count.values) == ("not_found", "not_found", [0])
    assert where in nothing.evidence[0].sql


def test_the_value_comes_from_the_database_and_no_model_rewords_it(answer_with, database):
    source = database("CREATE TABLE t (x REAL); INSERT INTO t VALUES (1980417814.07), (0.21)", "sums.db")
    assert answer_with("SELECT sum(x) FROM t", "10000", source=source).answer == "1980417814.28"


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("SELECT customer_name FROM customer WHERE country = 'peru'", ["Ben"]),
        ("SELECT name FROM customers WHERE title = 'Desk'", ["Ada"]),
        ("SELECT c.title FROM customers c JOIN products p ON c.product_id = p.id WHERE c.name = 'Ben'", ["Lamp"]),
        (
            "SELECT id FROM customers JOIN purchases ON id = customer_id "
            "JOIN products ON products.id = product_id WHERE price > 99",
            [1],
        ),
        ("SELECT notes FROM purchases WHERE product_id = 'Desk'", ["a;1"]),
        ("SELECT title FROM products WHERE price > AVG(price)", ["Desk"]),
        ("SELECT country FROM customers WHERE COUNT(*) > 1", ["France"]),
        ("SELECT country FROM customers ORDER BY COUNT(*) DESC LIMIT 1", ["France"]),
        ("SELECT name FROM customers WHERE country = Peru", ["Ben"]),
    ],
)
def test_code_mends_what_it_can_without_another_call(answer_with, server, written, values):
    answer = answer_with(written)
    assert (answer.values, len(server.calls)) == (values, 1)
    assert written in answer.steps[-2]
    assert "mended" in answer.warnings[0]


def test_a_query_that_runs_is_left_as_it_is(answer_with):
    sql = "select c.name from customers c join products p on p.id = c.id where c.country = 'Peru'"
    assert answer_with(sql).evidence[0].sql == sql


def test_names_with_spaces_are_quoted_by_code(answer_with, write):
    table = write("t.csv", "Unit Price,order,when\n5,1,14/03/2021\n7,2,15/03/2021\n")
    answer = answer_with(
        "SELECT Unit Price FROM t WHERE order = 2 AND \"when\" = 'March 15, 2021'", source=table, method="sql"
    )
    assert answer.values == [7]


def test_the_model_repairs_with_the_error_a_bounded_number_of_times(answer_with, server):
    assert answer_with("SELECT zzz FROM customers", Reply("SELECT", finish_reason="length"), "SELECT 7").values == [7]
    assert "no such column: zzz" in server.calls[1].question
    server.calls.clear()
    with pytest.raises(sourcewise.RunError, match="no such column: zzz"):
        answer_with("SELECT zzz FROM customers", repairs=1)
    assert len(server.calls) == 2


def test_direct_neither_mends_nor_repairs(server, model, shop):
    server.script = by_field(text="SELECT customer_name FROM customers")
    with pytest.raises(sourcewise.RunError, match="no such column"):
        sourcewise.ask(shop, "Who?", program="direct", model=model)
    assert len(server.calls) == 1


def test_bridge_tables_are_added_to_those_selected(server, model, database, shop):
    database("CREATE TABLE unrelated (x)")
    server.script = by_field(tables=["customers", "products"], text="SELECT 1")
    sourcewise.ask(shop, "Who bought a lamp?", model=model, settings={"max_schema_tokens": 0})
    assert ("TABLE purchases" in server.calls[1].system, "unrelated" in server.calls[1].system) == (True, False)


def test_five_hundred_tables_fit_the_window_and_a_view_is_found(cli, server, database):
    columns = ", ".join(f"measurement_{number} TEXT" for number in range(30))
    tables = "".join(f"CREATE TABLE archive_part_{number} ({columns});" for number in range(500))
    source = database(f"BEGIN; {tables} CREATE VIEW quarterly_revenue AS SELECT 42 AS revenue; COMMIT", "big.db")
    server.script = by_field(text="SELECT revenue FROM quarterly_revenue")
    answer = cli(
        "ask", source, "-q", "What is the quarterly revenue?", "--context-window", 8000, *server.flags, "--json"
    ).json
    assert (answer["values"], server.calls[0].options[0]) == ([42], "quarterly_revenue")
    assert all(estimate_tokens("".join(call.texts)) + call.body["max_tokens"] < 8000 for call in server.calls)


@pytest.mark.parametrize("rows", [10_000, 30_000])
def test_the_stored_spelling_of_a_value_reaches_the_model(answer_with, server, write, rows):
    lines = [f"Amount of Item: Number {number},{number}" for number in range(rows)]
    lines[9000] = "Amount of Debt: Government,9000"
    answer_with(
        "SELECT 1", source=write("t.csv", "\n".join(["label,amount", *lines])), question="What is the government debt?"
    )
    assert "label = 'Amount of Debt: Government'" in server.calls[0].question


def test_labels_teach_from_gold_sql_or_from_an_answer(server, model, shop, write, tmp_path):
    rows = [
        {"question": "Who lives in Peru?", "sql": 'select NAME from Customers where country = "Peru"'},
        {"question": "How many customers are in France?", "answer": 2},
        {"question": "Wipe it", "sql": "DELETE FROM customers"},
    ]
    data = sourcewise.load_dataset(write("train.jsonl", "\n".join(map(json.dumps, rows))), source=shop)
    program = sourcewise.compile("structgpt", data, model=model, out="p.json", track=False)
    assert {demo["sql"] for demo in program.database.write.demos} == {
        "SELECT name FROM customers WHERE country = 'Peru'",
        "SELECT COUNT(*) FROM customers WHERE country = 'France'",
    }
    assert [demo["tables"] for demo in program.database.select_tables.demos] == [["customers"]] * 2
    assert not any(name.startswith("graph") for name in json.loads((tmp_path / "p.json").read_text())["stages"])
    server.script = by_field(text="SELECT 1")
    sourcewise.ask(shop, "Who lives in France?", program="p.json", model=model)
    assert server.calls[0].demos[-1][1] == "Sql: SELECT name FROM customers WHERE country = 'Peru'"


def test_tables_that_declare_no_keys_are_joined_by_their_column_names(answer_with, database):
    script = "CREATE TABLE towns (id, town); CREATE TABLE people (name, town_id);"
    source = database(script + "INSERT INTO towns VALUES (7, 'Ely'); INSERT INTO people VALUES ('Al', 7)", "bare.db")
    assert answer_with("SELECT name FROM towns", source=source).values == ["Al"]


STAFF = """
CREATE TABLE staff (id INTEGER PRIMARY KEY, name TEXT, age INT, city TEXT, born_in TEXT, grade TEXT, status TEXT);
CREATE TABLE sales (staff_id INT REFERENCES staff, year INT);
INSERT INTO staff VALUES (1, 'Al', 30, 'Rome', 'Oslo', 'A+', 'not paid'), (2, 'Bo', 40, 'Lima', 'Rome', 'B', 'due');
INSERT INTO sales VALUES (1, 2020), (2, 2021);
"""


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("SELECT name FROM staff WHERE status = 'paid'", []),
        ("SELECT name FROM staff WHERE grade = 'A-'", []),
        ("SELECT count(*) FROM staff WHERE city = 'Oslo'", [0]),
        ('SELECT name FROM staff, (SELECT 30 AS b) WHERE age = "b"', ["Al"]),
        ("SELECT staff_name FROM staff WHERE age = max(age) AND city = 'Rome'", ["Al"]),
        ("SELECT b.staff_name FROM staff a JOIN staff b ON a.city = b.born_in", ["Bo"]),
        ("SELECT s.year FROM staff e LEFT JOIN sales s ON e.id = s.staffid AND s.year = 2021", [None, 2021]),
    ],
)
def test_mending_never_changes_what_a_query_means(answer_with, database, written, values):
    assert answer_with(written, source=database(STAFF, "staff.db")).values == values


def test_a_short_name_is_not_taken_for_a_misspelling_of_another(answer_with, database):
    with pytest.raises(sourcewise.RunError, match="wage"):
        answer_with("SELECT avg(wage) FROM staff", source=database(STAFF, "staff.db"))


@pytest.mark.parametrize(
    ("written", "phrase"),
    [
        ("SELECT 999", "reads no table"),
        ("SELECT sum(mass) FROM t WHERE name = 'Ann'", "holds text"),
    ],
)
def test_a_result_that_is_surely_misleading_is_a_warning(answer_with, write, written, phrase):
    table = write("t.csv", 'name,mass,fee\nAnn,heavy,"$1,200"\nBo,light,$7\n')
    assert phrase in answer_with(written, question="What is the total for Ann?", source=table).warnings[0]


def test_columns_named_by_numbers_are_not_swapped(answer_with, write):
    table = write("t.csv", "name,2022,sales 2023\nAnn,5,1\nBo,7,2\n")
    assert answer_with("SELECT sum(2022) FROM t", source=table).values == [12]
    with pytest.raises(sourcewise.RunError, match="2024"):
        answer_with('SELECT sum("sales 2024") FROM t', source=table, method="sql")
