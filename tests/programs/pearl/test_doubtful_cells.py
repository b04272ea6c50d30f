"""A result that an unread cell could change is never given as known, however the query is worded."""

import re

import pytest
from scripted import Reply, by_stage

import sourcewise

PLAN = '1. documents = EACH("fee:number=the fee", "start:date=when it starts")\n2. it = QUERY(documents, "Well?")'


@pytest.fixture
def ask(server, model, write):
    """Runs a query on one contract for each fee and start, which the model copies as they are written."""

    def asking(sql, terms):
        for number, (fee, start) in enumerate(terms):
            path = write(f"contracts/{number}.md", f"The fee is {fee}. It starts on {start}.")
        by_its_stage = by_stage(WritePlan=PLAN, WriteSql={"sql": sql})

        def reply(call):
            if "Give the value of each field" not in call.system:
                return by_its_stage(call)
            fee, start = re.search(r"The fee is (.*?)\. It starts on (.*?)\.", call.system).groups()
            return Reply(f"fee: {fee}\nfee passage: #1\nstart: {start}\nstart passage: #1")

        server.script = reply
        return sourcewise.ask(path.parent, "Well?", program="pearl", model=model)

    return asking


FEES = [("100", "2024-01-01"), ("200 or 300", "2024-02-01"), ("900", "2024-03-01")]


@pytest.mark.parametrize(
    "sql",
    [
        'SELECT file, fee * 12 AS "a year" FROM documents WHERE "a year" < 5000',
        'SELECT file, fee AS "monthly" FROM documents WHERE "monthly" BETWEEN 50 AND 500',
        "SELECT file, fee * 12 AS yearly FROM documents WHERE yearly < 5000",
    ],
)
def test_a_condition_on_an_alias_does_not_rule_out_a_row_whose_cell_is_unread(ask, sql):
    answer = ask(sql, FEES)
    assert (answer.status, answer.values) == ("ambiguous", [])


def test_another_condition_beside_one_on_an_alias_rules_the_row_out(ask):
    answer = ask("SELECT fee * 12 AS yearly FROM documents WHERE yearly > 0 AND start > '2024-02-15'", FEES)
    assert (answer.values, answer.warnings) == ([10_800], [])


@pytest.mark.parametrize(("before", "values"), [("2024-06-01", []), ("2024-08-01", [300])])
def test_each_file_may_write_its_dates_in_an_order_of_its_own(ask, before, values):
    terms = [("150", "03/07/2024"), ("150", "07/03/2024"), ("5", "2024-12-25")]
    assert ask(f"SELECT sum(fee) FROM documents WHERE start < '{before}'", terms).values == values
