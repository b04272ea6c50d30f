"""A step's output may be a table, which later steps query. A plan that fails as it runs is written again."""

import os
import re

import duckdb
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import by_stage, field_of, in_turn
from scripted import small_model as small_model

import sourcewise
from sourcewise import Answer
from sourcewise.programs.pearl.tables import as_database, table_of

JOIN_PLAN = """1. step1 = ASK(table, "Which customers are there?")
2. step2 = ASK(database, "What has each customer spent?")
3. step3 = QUERY(step1, step2, "What have the listed customers spent in all?")"""
LIST_PLAN = """1. step1 = ASK(table, "Which customers are there?")
2. step2 = ASK(database, "What is the total of the customers {step1}?")"""
GAP_PLAN = """1. revenue = ASK(database, "What is the revenue of each region?")
2. targets = ASK(table, "What is the target of each region?")
3. gaps = QUERY(revenue, targets, "What are the revenue, the target and the gap of each region?")"""
QUERIES = {
    "Which customers are there?": "SELECT id FROM customers",
    "What has each customer spent?": "SELECT customer, sum(amount) AS spent FROM orders GROUP BY 1",
    "What have the listed customers spent in all?": "SELECT sum(spent) FROM step2 JOIN step1 ON id = customer",
    "What is the revenue of each region?": "SELECT region, sum(amount) AS revenue FROM orders GROUP BY 1",
    "What is the target of each region?": "SELECT region, target FROM targets",
    "What are the revenue, the target and the gap of each region?": (
        "SELECT t.region, revenue, target, revenue - target AS gap FROM targets t JOIN revenue r USING (region) "
        "ORDER BY 1"
    ),
}


@pytest.fixture
def orders(tmp_path):
    """A database that is queried where it is, as a server's is. Customer n has spent 10,185 + 10 n."""
    path = tmp_path / "orders.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute(
            "CREATE TABLE orders AS SELECT n AS customer, 10185 + 10 * n AS amount, "
            "['east', 'north', 'south', 'west'][n % 4 + 1] AS region FROM range(1, 5001) AS numbers(n)"
        )
    return path


@pytest.fixture
def customers(write):
    return lambda count: write("customers.csv", "id\n" + "".join(f"{n}\n" for n in range(1, count + 1)))


def spent_by(count):
    return sum(10185 + 10 * n for n in range(1, count + 1))


def script(*plans, queries=None, **replies):
    def write_sql(call):
        question = field_of(call, "Question")
        listed = re.search(r"customers ([\d, ]+)", question)
        if listed:
            return {"sql": f"SELECT sum(amount) FROM orders WHERE customer IN ({listed[1]})"}
        return {"sql": {**QUERIES, **(queries or {})}[question]}

    usual = {"WriteSql": write_sql, "RepairSql": write_sql, "ChooseMethod": "query", "AnswerFromFindings": "So it is."}
    return by_stage(WritePlanAcrossSources=in_turn(*plans), **usual | replies)


def plans_written(server):
    return [call for call in server.calls if call.stage == "WritePlanAcrossSources"]


@pytest.mark.parametrize("plan", [JOIN_PLAN, LIST_PLAN])
def test_all_80_customers_of_a_sheet_are_totalled(server, model, orders, customers, plan):
    server.script = script(plan)
    answer = sourcewise.ask([orders, customers(80)], "What have they spent?", model=model)
    assert (answer.values, answer.warnings) == ([847_200], [])


def test_a_server_is_queried_where_it_is_and_joined_to_a_sheet_here(server, model, customers):
    url = os.environ.get("SOURCEWISE_TEST_POSTGRES")
    if not url:
        pytest.skip("no PostgreSQL server is configured; .ci/with-postgres starts one")
    name = f"sourcewise_plans_{os.getpid()}"
    address = f"{url.rpartition('/')[0]}/{name}"
    server.script = script(JOIN_PLAN)
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            with psycopg.connect(address) as connection:
                connection.execute(
                    "CREATE TABLE orders AS SELECT n AS customer, 10185.25 + 10 * n AS amount "
                    "FROM generate_series(1, 5000) AS n"
                )
            answer = sourcewise.ask([address, customers(80)], "What have they spent?", model=model)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
    assert (answer.values, answer.warnings) == ([847_220], [])


def test_a_list_too_long_for_a_question_is_joined_and_no_prompt_holds_it(server, model, orders, customers):
    server.script = script(LIST_PLAN, JOIN_PLAN)
    answer = sourcewise.ask([orders, customers(3000)], "What have they spent?", model=model)
    assert (answer.values, answer.warnings, answer.plan) == ([spent_by(3000)], [], JOIN_PLAN)
    assert "step2 cannot hold the 3,000 rows of step1" in plans_written(server)[1].question
    assert any(step.startswith("Set aside a plan") for step in answer.steps)
    assert max(len("".join(call.texts)) for call in server.calls) < 3000
    assert sum("Which customers are there?" in call.question for call in server.calls if call.stage == "WriteSql") == 1


def test_a_plan_that_keeps_failing_gives_no_number(server, model, orders, customers):
    server.script = script(LIST_PLAN)
    answer = sourcewise.ask([orders, customers(3000)], "What have they spent?", model=model)
    assert (answer.status, len(plans_written(server))) == ("not_found", 2)
    assert "3,000 rows" in answer.warnings[0]


def test_a_small_model_can_write_a_join_under_its_grammar(server, small_model, orders, customers):
    server.script = script(JOIN_PLAN)
    assert sourcewise.ask([orders, customers(80)], "What have they spent?", model=small_model).values == [847_200]


def test_revenue_target_and_gap_are_a_row_for_each_region(cli, server, orders, write, tmp_path):
    targets = write("targets.csv", "Targets in euros,\n,\nregion,target\nEast,1\nNorth,2\nSouth,3\nWest,4\n")
    calculating = GAP_PLAN.rpartition("\n")[0] + '\n3. gaps = CALCULATE("revenue - targets")'
    server.script = script(calculating, GAP_PLAN)
    result = cli("ask", orders, targets, "-q", "Revenue against target?", "--out", "gaps.csv", *server.flags)
    revenue = sum(10185 + 10 * n for n in range(4, 5001, 4))
    lines = (tmp_path / "gaps.csv").read_text(encoding="utf-8-sig").splitlines()
    assert (lines[:2], len(lines)) == (["region,revenue,target,gap", f"East,{revenue},1,{revenue - 1}"], 5)
    assert "Warnings" not in result.out
    assert "use QUERY" in plans_written(server)[1].question
    assert "Targets in euros" in server.calls[-1].system


def test_a_sqlite_database_and_its_sheets_keep_their_names_in_a_plan(server, model, database, customers):
    shop = database("CREATE TABLE orders (customer, amount); INSERT INTO orders VALUES (1, 5), (2, 7), (9, 100);")
    server.script = script(LIST_PLAN)
    assert sourcewise.ask([shop, customers(2)], "How much?", program="mixed", model=model).values == [12]


def test_a_table_with_no_rows_can_be_queried(server, model, orders, customers):
    queries = {
        "What has each customer spent?": "SELECT customer FROM orders WHERE amount < 0",
        "What have the listed customers spent in all?": "SELECT count(*) FROM step1 WHERE id NOT IN step2",
    }
    server.script = script(JOIN_PLAN, queries=queries)
    answer = sourcewise.ask([orders, customers(80)], "How many had no refund?", model=model)
    assert (answer.values, answer.warnings) == ([80], [])


def test_a_query_over_outputs_is_guarded(server, model, orders, customers):
    server.script = script(JOIN_PLAN, queries={"What have the listed customers spent in all?": "DELETE FROM step1"})
    with pytest.raises(sourcewise.RunError, match="read-only"):
        sourcewise.ask([orders, customers(3)], "What have they spent?", model=model)
    assert "was refused" in plans_written(server)[1].question


def test_a_query_that_lacks_a_column_sends_the_plan_back(server, model, orders, customers):
    lacking = '1. step1 = ASK(table, "Which customers are there?")\n2. step2 = QUERY(step1, "What did they spend?")'
    server.script = script(lacking, JOIN_PLAN, queries={"What did they spend?": "none"})
    assert sourcewise.ask([orders, customers(80)], "What have they spent?", model=model).values == [847_200]
    assert "step2 cannot be answered from step1" in plans_written(server)[1].question


def test_a_join_that_depends_on_how_a_sheet_is_read_gives_each_result(server, model, orders, write):
    server.script = script(JOIN_PLAN, queries={"Which customers are there?": "SELECT n AS id FROM customers"})
    answer = sourcewise.ask([orders, write("customers.csv", "k;n\na;1.200\nb;3.450\n")], "How much?", model=model)
    assert (answer.status, [reading.values for reading in answer.readings]) == ("ambiguous", [[], [66_870]])


@pytest.mark.parametrize(
    ("before", "status", "values"), [("2021-03-15", "ambiguous", [0, 1]), ("2022-01-01", "answered", [2])]
)
def test_dates_that_may_be_read_in_two_orders_are_queried_as_days(server, model, orders, write, before, status, values):
    joined = write("customers.csv", "id,joined\n1,02/04/2021\n2,05/06/2021\n")
    plan = '1. a = ASK(table, "Who joined when?")\n2. b = QUERY(a, "How many early?")'
    queries = {
        "Who joined when?": "SELECT * FROM customers",
        "How many early?": f"SELECT count(*) FROM a WHERE joined > '2020' AND joined < '{before}'",
    }
    server.script = script(plan, queries=queries)
    answer = sourcewise.ask([orders, joined], "How many joined early?", model=model)
    assert (answer.status, sorted(answer.values)) == (status, values)


def test_what_a_document_says_reaches_the_query_whole(server, model, orders, write):
    said = "Only those who have spent more than 60,160 euros with us in all are given the gold card."
    plan = """1. rule = ASK(document, "Who gets a gold card?")
2. step2 = ASK(database, "What has each customer spent?")
3. gold = QUERY(rule, step2, "How many get one?")"""

    def write_sql(call):
        if said in call.question:
            return "SELECT count(*) FROM step2 WHERE spent > 60160"
        return QUERIES[field_of(call, "Question")]

    server.script = script(plan, AnswerFromText=said, WriteSql=write_sql)
    assert sourcewise.ask([orders, write("rules.md", said)], "How many get gold?", model=model).values == [3]


def test_a_graph_is_asked_about_all_of_a_list_and_joined_to_it(server, model, write):
    graph = write("g.txt", "".join(f"Tea{n}|grown_in|Land{n % 2}\n" for n in range(30)))
    sales = write("sales.csv", "tea,sold\n" + "".join(f"Tea{n},{n}\n" for n in range(30)))
    plan = """1. teas = ASK(table, "Which teas?")
2. lands = ASK(graph, "Where is {teas} grown?")
3. sold = ASK(table, "What sold?")
4. all = QUERY(lands, sold, "By land?")"""
    queries = {
        "Which teas?": "SELECT tea FROM sales",
        "What sold?": "SELECT * FROM sales",
        "By land?": "SELECT answer, sum(sold) FROM lands JOIN sold ON tea = asked_about GROUP BY 1",
    }
    server.script = script(plan, queries=queries)
    answer = sourcewise.ask([graph, sales], "What sold, by land?", model=model)
    assert (answer.values, answer.warnings) == ([["Land0", 210], ["Land1", 225]], [])


def test_a_list_is_not_answered_without_a_name_that_fits_two_entities(server, model, write):
    graph = write("g.txt", "Assam|grown_in|India\nPearl (green)|grown_in|China\nPearl (black)|grown_in|Kenya\n")
    sales = write("sales.csv", "tea,sold\nAssam,1\nPearl,2\n")
    plan = '1. teas = ASK(table, "Which teas?")\n2. lands = ASK(graph, "Where is {teas} grown?")'
    server.script = script(plan, queries={"Which teas?": "SELECT tea FROM sales"})
    answer = sourcewise.ask([graph, sales], "Where are our teas grown?", model=model)
    assert (answer.status, "Pearl (black)" in answer.answer) == ("ambiguous", True)


@pytest.mark.parametrize("selected", ["*", "id, password AS p"])
def test_a_secret_in_an_output_is_not_shown_with_its_table(server, model, orders, write, selected):
    people = write("customers.csv", "id,password\n1,hunter2hunter\n2,tr0ub4dor\n")
    server.script = script(JOIN_PLAN, queries={"Which customers are there?": f"SELECT {selected} FROM customers"})
    assert sourcewise.ask([orders, people], "What have they spent?", model=model).values == [spent_by(2)]
    assert not any("hunter2" in text for call in server.calls for text in call.texts)


def test_a_databases_keys_that_differ_only_in_case_stay_apart(server, model, tmp_path, write):
    with duckdb.connect(tmp_path / "keys.duckdb") as connection:
        connection.execute("CREATE TABLE orders AS FROM (VALUES ('a1x', 5), ('A1x', 70)) AS t(customer, amount)")
    server.script = script(JOIN_PLAN)
    sources = [tmp_path / "keys.duckdb", write("customers.csv", "id,name\na1x,Ann\n")]
    assert sourcewise.ask(sources, "What have they spent?", model=model).values == [5]


@pytest.mark.parametrize("step", ['QUERY("Which?")', "QUERY(a)", 'QUERY("x", a, "Which?")', 'QUERY(table, "Which?")'])
def test_a_query_needs_outputs_and_a_question(server, model, orders, customers, step):
    server.script = script(f'1. a = ASK(table, "Which customers are there?")\n2. b = {step}', JOIN_PLAN)
    sourcewise.ask([orders, customers(2)], "What have they spent?", model=model)
    assert "Error: Step 2" in plans_written(server)[1].question


texts = st.text(st.characters(codec="utf-8"), max_size=8)
columns = st.sampled_from([st.integers(-(2**63), 2**63 - 1), st.integers(-9999, 9999).map(lambda n: n / 8), texts])


@given(st.data(), st.lists(st.tuples(texts, columns), min_size=2, max_size=4))
def test_any_result_is_stored_as_it_is(data, named):
    rows = data.draw(st.lists(st.tuples(*(cells | st.none() for _, cells in named)), max_size=5))
    output = Answer.of(map(list, rows), columns=[name for name, _ in named])
    with as_database({"order": table_of(output, [])}, None) as stored:
        assert stored.guard.run('SELECT * FROM "order"').rows == rows
