"""A small model is shown the bounds of the period that a question names."""

import pytest
from scripted import by_stage
from scripted import small_model as small_model

import sourcewise

ONE_DATE = "firm,ordered\nAcme,2024-03-05\nBolt,2023-11-20\n"
TWO_DATES = "firm,order_date,shipping_date\nAcme,2024-03-05,2024-03-09\nBolt,2023-11-20,2024-01-02\n"


@pytest.fixture
def shown(server, small_model, write):
    def ask(question, table=ONE_DATE, model=small_model):
        server.script = by_stage(WriteSql={"sql": "SELECT count(*) FROM t"})
        sourcewise.ask(write("t.csv", table), question, model=model, settings={"method": "sql"})
        return server.calls[-1].question

    return ask


@pytest.mark.parametrize(
    ("period", "condition"),
    [
        ("in 2024", "BETWEEN '2024-01-01' AND '2024-12-31'"),
        ("during February 2024", "BETWEEN '2024-02-01' AND '2024-02-29'"),
        ("in the last quarter of 2023", "BETWEEN '2023-10-01' AND '2023-12-31'"),
        ("in the second half of 2023", "BETWEEN '2023-07-01' AND '2023-12-31'"),
        ("in Q1 2024", "BETWEEN '2024-01-01' AND '2024-03-31'"),
        ("after June 2023", "> '2023-06-30'"),
        ("before 2024", "< '2024-01-01'"),
        ("since Nov 2023", ">= '2023-11-01'"),
        ("in February", "BETWEEN '2024-02-01' AND '2024-02-29'"),
        ("after december", "> '2023-12-31'"),
    ],
)
def test_a_period_is_written_as_a_condition(shown, period, condition):
    assert f"ordered {condition}" in shown(f"How many came {period}?")


@pytest.mark.parametrize(
    "words",
    [
        "in 2023 or 2024",
        "in 2023 or later",
        "in fiscal 2024",
        "in the third half of 2024",
        "after 2024-03-01",
        "for 2000",
        "in July",
        "in February last year",
        "in January or February",
        "before March 5",
        "in February or later",
        "after January the 15th",
        "in March '23",
        "in March FY23",
        "in December through Feb",
        "in Aprİl",
    ],
)
def test_what_is_not_one_plain_period_gets_none(shown, words):
    assert "ordered " not in shown(f"How many came {words}?")


def test_a_month_that_the_table_has_in_two_years_gets_none(shown):
    assert "BETWEEN" not in shown("How many came in March?", f"{ONE_DATE}Cole,2023-03-09\n")


@pytest.mark.parametrize(("period", "firms"), [("'2024-03'", ["Acme"]), ("2023", ["Bolt"]), ("'2024-04'", [])])
def test_a_day_that_is_equated_with_a_month_or_year_is_in_it(server, model, write, period, firms):
    server.script = by_stage(WriteSql={"sql": f"SELECT firm FROM t WHERE ordered = {period}"})
    assert sourcewise.ask(write("t.csv", ONE_DATE), "Who?", model=model, settings={"method": "sql"}).values == firms


def test_a_year_that_the_column_stores_by_itself_is_matched_as_written(server, model, database):
    orders = database("CREATE TABLE t (ordered TEXT); INSERT INTO t VALUES ('2024-03-05'), ('2024-04-01'), ('2024')")
    server.script = by_stage(WriteSql={"sql": "SELECT count(*) FROM t WHERE ordered = '2024'"})
    assert sourcewise.ask(orders, "How many give only the year?", model=model).values == [1]


def test_of_several_dates_only_the_one_that_is_named_gets_it(shown):
    assert "shipping_date BETWEEN" in shown("How many were shipped in 2024?", TWO_DATES)
    assert "BETWEEN" not in shown("How many came in 2024?", TWO_DATES)


@pytest.mark.parametrize(
    "table",
    [
        "firm,at\nAcme,2024-12-31 10:00\nBolt,2023-11-20 09:30\n",
        "firm,year,born\nAcme,2024,1990-03-05\nBolt,2023,1980-01-02\n",
    ],
)
def test_times_of_day_and_a_column_of_years_get_none(shown, table):
    assert "BETWEEN" not in shown("How many came in 2024?", table)


def test_a_capable_model_gets_none(server, model, write):
    server.script = by_stage(WriteSql={"sql": "SELECT count(*) FROM t"})
    sourcewise.ask(write("t.csv", ONE_DATE), "How many came in 2024?", model=model, settings={"method": "sql"})
    assert "BETWEEN" not in server.calls[-1].question


def test_a_worked_example_gets_no_bounds_that_its_query_does_not_use(server, small_model, write):
    server.script = by_stage(WriteSql={"sql": "SELECT count(*) FROM t"})
    table = write("t.csv", "firm,ordered,amount\nAcme,2024-03-05,12\nBolt,2023-11-20,30\nCole,2023-01-09,7\n")
    sourcewise.ask(table, "How many came in 2024?", model=small_model, settings={"method": "sql"})
    (example,) = [shown for shown, _ in server.calls[0].demos if "May 2019" in shown]
    assert "BETWEEN" not in example
