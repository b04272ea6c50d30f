"""What a query over steps' outputs needs besides their columns: names in one spelling, and the figures' conditions."""

import re

import pytest
from scripted import Reply, by_stage, field_of, in_turn
from scripted import small_model as small_model

import sourcewise
from sourcewise.results.series import plot_of

PLAN = """1. listed = ASK(table, "Who is listed?")
2. spent = ASK(database, "What has each spent?")
3. total = QUERY(listed, spent, "What have the listed spent?")"""
EACH_PLAN = '1. step1 = EACH("minimum:number=the minimum purchase")\n2. step2 = QUERY(step1, "How much in all?")'
JOIN = "SELECT sum(amount) FROM listed JOIN spent ON customer = name"
SHORTFALL = "SELECT sum(minimum) - (SELECT sum(amount) FROM spent) FROM listed"
ORDERS = {"Alder Foods": 1, "Juniper Schools Trust": 20, "Kestrel Print Limited": 300, "Müller & Roth": 4000}


@pytest.fixture
def shop(database):
    def with_orders(orders):
        rows = ", ".join(f"('{name}', {amount}, 'Alder')" for name, amount in orders.items())
        return database(f"CREATE TABLE orders (name text, amount int, region text); INSERT INTO orders VALUES {rows};")

    return with_orders


def script(sql, *plans, **replies):
    def write_sql(call):
        asked = {
            "Who is listed?": "SELECT customer FROM customers",
            "What has each spent?": "SELECT * FROM orders",
            "What has each spent, net of refunds?": "SELECT name, amount - 1 AS amount FROM orders",
        }
        for question, query in asked.items():
            if question in call.question:
                return query
        return sql(call) if callable(sql) else sql

    usual = {"WriteSql": write_sql, "ChooseMethod": "query", "AnswerFromFindings": "So.", "CompareValues": "same"}
    by_its_stage = by_stage(WritePlanAcrossSources=in_turn(*plans), **usual | replies)

    def reply(call):
        if call.stage != "TellOfField" and "Give the value of each field" not in call.system:
            return by_its_stage(call)
        minimum = re.search(r"\$(\d+)", call.system)[1]
        return minimum if call.grammar else Reply(f"minimum: {minimum}\nminimum passage: #1")

    return reply


@pytest.fixture
def join(server, model, shop, write):
    def joining(names, sql=JOIN, orders=ORDERS, settings=None, **replies):
        server.script = script(sql, PLAN, **replies)
        sheet = write("customers.csv", "customer,n\n" + "".join(f'"{name}",1\n' for name in names))
        return sourcewise.ask([shop(orders), sheet], "How much?", program="mixed", model=model, settings=settings)

    return joining


def calls_to(server, stage):
    return [call for call in server.calls if call.stage == stage]


@pytest.mark.parametrize(
    "sql",
    [
        JOIN,
        "SELECT sum(amount) FROM spent WHERE EXISTS (SELECT 1 FROM listed WHERE customer LIKE name || '%')",
        "SELECT sum(amount) FROM spent WHERE name IN (SELECT customer FROM listed)",
        "SELECT sum(amount) FROM spent WHERE name IN listed",
        "WITH a AS (SELECT customer AS name FROM listed) SELECT sum(amount) FROM a JOIN spent USING (name)",
        "SELECT count(*) + 4317 FROM (SELECT customer FROM listed INTERSECT SELECT name FROM spent)",
    ],
)
def test_names_that_are_written_differently_are_joined(join, sql):
    names = ["Alder Foods Ltd", "The Juniper Schools Trust", "Kestrel Print Ltd.", "Roth and MÜLLER", "Oak Farms"]
    answer = join(names, sql)
    assert (answer.values, answer.warnings) == ([4321], [])
    assert "'The Juniper Schools Trust' as 'Juniper Schools Trust'" in answer.caveat


def test_equal_keys_and_rows_with_no_partner_cost_no_call_and_no_warning(server, join):
    answer = join(["ALDER FOODS", "Juniper Farms", "Alder Mills"], f"{JOIN} WHERE region <> '' GROUP BY region")
    assert (answer.values, answer.warnings, answer.caveat) == ([1], [], "")
    assert (len(calls_to(server, "WriteSql")), calls_to(server, "CompareValues")) == (3, [])


def test_a_sheets_second_spelling_of_a_name_finds_its_partner_too(join):
    answer = join(["Alder Foods", "Alder Foods Ltd"], "SELECT count(*) FROM listed JOIN spent ON customer = name")
    assert (answer.values, answer.warnings, answer.caveat) == ([2], [], "Took 'Alder Foods Ltd' as 'Alder Foods'.")


def test_two_names_in_a_database_stay_two(server, join):
    answer = join(["Alder"], orders={"Alder": 1, "Alder Plus": 20})
    assert (answer.values, calls_to(server, "CompareValues")) == ([1], [])


def test_near_names_that_the_model_tells_apart_stay_apart(server, join):
    answer = join(["Alder Foods", "Juniper"], CompareValues="different")
    assert (answer.values, answer.warnings, len(calls_to(server, "WriteSql"))) == ([1], [], 3)


def test_a_name_that_may_be_either_of_two_is_joined_to_neither(join):
    def compare(call):
        return "same" if field_of(call, "First") == "Perth" else "different"

    orders = {"Perth, Scotland": 1, "Perth, Australia": 20, "Leith": 300}
    answer = join(["Perth", "Leith"], orders=orders, CompareValues=compare)
    assert (answer.values, "'Perth' and 'Perth, Scotland'" in answer.warnings[0]) == ([300], True)


def test_names_are_not_sent_if_values_are_withheld(server, join):
    answer = join(["Alder Foods Ltd", "Juniper Schools Trust"], settings={"show_values": False})
    assert (calls_to(server, "CompareValues"), "'Alder Foods Ltd'" in answer.warnings[0]) == ([], True)


@pytest.fixture
def contracts(write):
    for n in range(1, 13):
        text = f"The Customer will buy at least ${n}000 of goods, net of refunds, by phone: 212-555-01{n:02}."
        path = write(f"contracts/{n}.md", text)
    return path.parent


@pytest.mark.parametrize("first_step", ["listed = EACH({})", 'a = EACH({})\nlisted = QUERY(a, "Which?")'])
def test_a_condition_on_a_figure_can_send_the_plan_back(server, model, shop, contracts, first_step):
    def write_sql(call):
        if field_of(call, "Question") == "Which?":
            return "SELECT * FROM a"
        if "goods, net of refunds" in call.system and "spent, net of refunds" not in call.system:
            return {"sql": "none", "caveat": "The amounts must be net of refunds."}
        return SHORTFALL

    gross = first_step.format('"minimum:number=the minimum purchase"') + "\n" + PLAN.partition("\n")[2]
    server.script = script(write_sql, gross, gross.replace("each spent?", "each spent, net of refunds?"))
    answer = sourcewise.ask([shop(ORDERS), contracts], "How far short are they?", model=model)
    assert (answer.values, answer.warnings, len(answer["cells"])) == ([78_000 - 4317], [], 12)
    assert "must be net of refunds" in calls_to(server, "WritePlanAcrossSources")[1].question
    shown = calls_to(server, "WriteSql")[-1].system
    assert (shown.count("will buy at least"), "212-555" in shown) == (1, False)


def test_a_small_model_is_shown_no_passage(server, small_model, shop, contracts):
    server.script = script({"sql": "SELECT sum(minimum) FROM step1"}, EACH_PLAN)
    answer = sourcewise.ask([shop(ORDERS), contracts], "How far short are they?", model=small_model)
    assert answer.values == [78_000]
    assert not any("refunds" in text for call in calls_to(server, "WriteSql") for text in call.texts)


def test_a_tie_that_widened_a_limit_is_in_the_steps(join):
    answer = join(["Ann"], "SELECT name FROM spent ORDER BY amount DESC LIMIT 1", {"Ben": 5, "Cy": 5, "Di": 1})
    assert (len(answer.values), answer.steps[-1].endswith("LIMIT 1")) == (2, True)


def test_joined_outputs_keep_their_headers_and_give_an_explanation_once(server, model, shop, write):
    def write_sql(call):
        if field_of(call, "Question") == "Why?":
            return {"sql": "SELECT name, amount FROM orders WHERE amount = 1", "next_step": "Look."}
        return "SELECT count(*) AS people, sum(n) AS seats FROM customers"

    plan = '1. a = ASK(database, "Why?")\n2. b = ASK(table, "How many?")\n3. c = CONCAT(a, b)'
    conclusion = {"conclusion": "Alder left.", "best_query": "query 1"}
    server.script = script(
        write_sql, plan, DrillDown="none", ConcludeFromQueries=conclusion, AnswerFromFindings="Since Alder left."
    )
    sources = [shop(ORDERS), write("customers.csv", "customer,n\nAnn,3\n")]
    answer = sourcewise.ask(sources, "Why, and how many?", program="mixed", model=model)
    assert answer.answer.splitlines() == ["(name, amount) Alder Foods, 1", "(people, seats) 1, 3", "Since Alder left."]
    findings = calls_to(server, "AnswerFromFindings")[0].question
    assert ("(people, seats) 1, 3" in findings, findings.count("Alder left.")) == (True, 1)


def test_a_row_with_no_label_does_not_look_like_a_total(cli, server, shop):
    server.script = by_stage(WriteSql="SELECT nullif(name, 'Ben') AS who, amount FROM orders")
    shown = cli("ask", shop({"Ann": 1, "Ben": 2}), "-q", "By whom?", *server.flags).out
    assert shown.splitlines()[2].split() == ["(empty)", "2"]


def test_inspect_says_which_of_the_files_are_one_database(cli, shop, write):
    files = [write("a.csv", "x,y\n1,2\n"), write("b.csv", "x,y\n1,2\n"), write("note.md", "A note.")]
    assert "Of these, a.csv, b.csv are one database" in cli("inspect", shop(ORDERS), *files).out


@pytest.mark.parametrize(("second", "labels"), [("Ben", ["Ann", "Ben"]), ("Ann", ["a.md, Ann", "b.md, Ann"])])
def test_a_bar_has_its_files_name_only_if_it_needs_it(second, labels):
    assert plot_of(["file", "who", "fee"], [["a.md", "Ann", 1.5], ["b.md", second, 2.5]]).labels == labels


@pytest.mark.parametrize("tables", ["listed, spent", "spent, listed"])
@pytest.mark.parametrize("stored", ["Alder Foods Ltd", "ALDER FOODS LIMITED"])
def test_two_files_that_spell_one_name_differently_both_find_its_partner(server, model, shop, write, tables, stored):
    for number, name in enumerate(["Alder Foods Ltd", "Alder Foods Limited", "Oak Farms"]):
        path = write(f"contracts/{number}.md", f"The Customer is {name}.")
    plan = f"""1. listed = EACH("customer:text=the customer")
2. spent = ASK(database, "What has each spent?")
3. total = QUERY({tables}, "How many contracts are with a customer who has ordered?")"""
    others = script("SELECT count(*) FROM listed JOIN spent ON customer = name", plan)

    def reply(call):
        if call.stage != "TellOfField" and "Give the value of each field" not in call.system:
            return others(call)
        return {"customer": re.search(r"The Customer is (.*?)\.", call.system)[1]}

    server.script = reply
    answer = sourcewise.ask([shop({stored: 5, "Birch": 1}), path.parent], "How many?", model=model)
    assert (answer.values, answer.warnings, len(calls_to(server, "CompareValues"))) == ([2], [], 1)
