"""In doubt, queries vote by their results, and on a small table so do readings of it."""

import dspy
import pytest
from scripted import by_stage
from scripted import small_model as small_model
from unsure import SURE, UNSURE, always, giving

import sourcewise

CUSTOMERS = "SELECT count(*) FROM customers"
PURCHASES = "SELECT count(*) FROM purchases"
PRODUCTS = "SELECT count(*) FROM products"
BROKEN = "SELECT nonsense FROM nowhere"
MEDALS = "Nation,Gold\nPeru,9\nChile,4\nCuba,2\n"


def by_seed(field, *replies):
    """Give the first reply at temperature 0, and each of the others under its seed. The last one repeats."""
    return lambda call: {field: replies[min(call.body.get("seed", 0), len(replies) - 1)]}


def queries(server, *sql, probability=UNSURE, **other_stages):
    giving(server, by_stage(WriteSql=by_seed("sql", *sql), **other_stages), always(probability))


def test_the_commonest_result_wins_though_its_queries_differ(server, small_model, shop):
    queries(server, PRODUCTS, CUSTOMERS, PURCHASES, PRODUCTS, "SELECT 1 + count(*) FROM products", BROKEN)
    answer = sourcewise.ask(shop, "How many customers?", model=small_model)
    assert (answer.values, answer.evidence[0].sql) == ([3], CUSTOMERS)
    assert "Asked again in doubt: 3 of 6 attempts gave this result" in answer.steps
    assert {call.stage for call in server.calls} == {"WriteSql"}


def test_different_queries_that_find_nothing_do_not_agree(server, small_model, shop):
    nobody = "SELECT name FROM customers WHERE id = {}".format
    queries(server, nobody(97), nobody(98), nobody(99), nobody(1), nobody(1), BROKEN)
    assert sourcewise.ask(shop, "Who came first?", model=small_model).values == ["Ada"]


@pytest.mark.parametrize("samples", [(99, 99, 1, 1, 98), (98, 97, 96, 95, 1)])
def test_an_empty_result_stands_against_fewer_samples_than_repeat_it(server, small_model, shop, samples):
    queries(server, *(f"SELECT name FROM customers WHERE id = {number}" for number in (99, *samples)))
    assert sourcewise.ask(shop, "Who is customer 99?", model=small_model).status == "not_found"


def test_queries_that_all_find_nothing_leave_no_doubt(server, small_model, shop):
    queries(server, *(f"SELECT name AS name{number} FROM customers WHERE id = 99" for number in range(6)))
    answer = sourcewise.ask(shop, "Who is customer 99?", model=small_model)
    assert (answer.status, answer.doubt) == ("not_found", "")


def test_a_sure_query_costs_one_call(server, small_model, shop):
    queries(server, CUSTOMERS, PRODUCTS, probability=SURE)
    answer = sourcewise.ask(shop, "How many customers?", model=small_model)
    assert (answer.values, answer.usage.calls, answer.probability) == ([3], 1, SURE)


def test_a_hosted_models_query_is_not_sampled_again(server, model, shop):
    queries(server, CUSTOMERS, PRODUCTS)
    assert sourcewise.ask(shop, "How many customers?", model=model).usage.calls == 1


def test_a_query_that_runs_beats_any_number_that_fail(server, small_model, shop):
    queries(server, BROKEN, BROKEN, CUSTOMERS, BROKEN)
    answer = sourcewise.ask(shop, "How many customers?", model=small_model)
    assert (answer.values, answer.warnings) == ([3], [])
    assert answer.probability < 0.5


def test_if_none_runs_the_first_is_repaired(server, small_model, shop):
    queries(server, BROKEN, RepairSql={"sql": CUSTOMERS})
    assert sourcewise.ask(shop, "How many customers?", model=small_model).values == [3]


def test_a_losing_sample_leaves_no_warning(server, small_model, shop):
    queries(server, CUSTOMERS, "SELECT 7", "SELECT count(*) FROM product", CUSTOMERS)
    assert sourcewise.ask(shop, "How many customers?", model=small_model).warnings == []


@pytest.mark.parametrize(("probability", "samples", "warnings"), [(UNSURE, 5, 0), (SURE, 5, 0), (SURE, 0, 1)])
def test_a_mended_query_is_warned_of_only_where_no_vote_can_be_held(
    server, small_model, shop, probability, samples, warnings
):
    queries(server, "SELECT count(*) FROM customer", CUSTOMERS, probability=probability)
    answer = sourcewise.ask(shop, "How many customers?", model=small_model, settings={"samples": samples})
    assert (answer.values, len(answer.warnings)) == ([3], warnings)


def test_the_order_of_columns_does_not_split_a_vote(server, small_model, shop):
    others = ["SELECT name, id FROM customers", "SELECT id, name FROM customers"]
    queries(server, PRODUCTS, PRODUCTS, *others, others[0], CUSTOMERS)
    assert sourcewise.ask(shop, "List them.", model=small_model).values[0] == ["Ada", 1]


@pytest.mark.parametrize(
    ("reading", "expected", "evidence"),
    [
        ("chile", ["Chile"], "QueryEvidence"),  # it backs a query that would have lost
        ("Cuba", ["Cuba"], "CellsEvidence"),  # it is a cell, so it may win by itself
        ("17", ["Peru"], "QueryEvidence"),  # nothing bears it out
    ],
)
def test_readings_of_a_small_table_vote_too(server, small_model, write, reading, expected, evidence):
    nation = "SELECT Nation FROM medals WHERE Gold = {}".format
    queries(server, nation(9), nation(9), nation(4), BROKEN, AnswerFromRows=reading)
    answer = sourcewise.ask(write("medals.csv", MEDALS), "Who came second?", model=small_model)
    assert (answer.values, type(answer.evidence[0]).__name__) == (expected, evidence)


@pytest.mark.parametrize("settings", [{"method": "sql"}, {"max_rows": 2}, {"show_values": False}])
def test_a_table_is_not_read_where_a_setting_forbids_that(server, small_model, write, settings):
    queries(server, "SELECT Nation FROM medals WHERE Gold = 9", AnswerFromRows="Cuba")
    answer = sourcewise.ask(write("medals.csv", MEDALS), "Who won?", model=small_model, settings=settings)
    assert answer.values == ["Peru"]
    assert {call.stage for call in server.calls} == {"WriteSql"}


def test_an_output_that_a_user_added_is_the_winners(server, small_model, shop):
    program = sourcewise.load_program("structgpt")
    program.database.write.signature = program.database.write.signature.append("topic", dspy.OutputField(), str)

    def write(call):
        if call.body.get("seed"):
            return {"sql": BROKEN, "topic": "nonsense"}
        return {"sql": CUSTOMERS, "topic": "customers"}

    giving(server, write, always(UNSURE))
    answer = sourcewise.ask(shop, "How many customers?", program=program, model=small_model)
    assert (answer.usage.calls, answer.topic) == (6, "customers")


def test_after_a_failed_query_a_sample_that_finds_nothing_does_not_win(server, small_model, shop):
    who = "SELECT name FROM customers WHERE id = {}".format
    queries(server, BROKEN, who(99), who(1), BROKEN)
    assert sourcewise.ask(shop, "Who came first?", model=small_model).values == ["Ada"]


def test_a_claim_is_no_surer_than_the_query_behind_it(server, small_model, write):
    script = by_stage(WriteSql=by_seed("sql", "SELECT Nation FROM medals WHERE Gold = 9", BROKEN), VerifyClaim=True)
    giving(server, script, lambda call, token: UNSURE if call.stage == "WriteSql" else SURE)
    answer = sourcewise.ask(write("medals.csv", MEDALS), "Peru won most.", choices=["true", "false"], model=small_model)
    assert (answer.answer, answer.probability) == ("true", round(1 / 7, 4))


def test_an_ambiguous_answer_keeps_the_doubt_about_its_query(server, small_model, write):
    sales = write("sales.csv", "Day,Amount\n03/04/2025,5\n04/03/2025,7\n05/06/2025,1\n")
    script = by_stage(WriteSql=by_seed("sql", "SELECT sum(Amount) FROM sales WHERE Day < '2025-04-01'", BROKEN))
    giving(server, script, lambda call, token: SURE if call.body.get("seed") else UNSURE)
    answer = sourcewise.ask(sales, "What was sold before April?", model=small_model)
    assert (answer.status, answer.probability < 0.2) == ("ambiguous", True)


def test_a_vote_does_not_hide_the_doubt_of_a_later_call(server, small_model, shop):
    script = by_stage(WriteSql={"sql": CUSTOMERS}, MapToOption=lambda call: "few")
    giving(server, script, lambda call, token: 0.05 if call.stage == "MapToOption" else 0.8)
    answer = sourcewise.ask(shop, "How many customers?", choices=["few", "many"], model=small_model)
    assert ("6 of 6 attempts" in " ".join(answer.steps), answer.probability) == (True, 0.05)


@pytest.mark.parametrize("doubted", ["SelectRows", "VerifyClaim"])
def test_a_table_that_is_read_is_as_sure_as_its_least_sure_choice(server, model, write, doubted):
    script = by_stage(ChooseMethod="read", VerifyClaim=True)
    giving(server, script, lambda call, token: UNSURE if call.stage == doubted else SURE)
    answer = sourcewise.ask(write("medals.csv", MEDALS), "Peru won most.", choices=["true", "false"], model=model)
    assert answer.probability == UNSURE
