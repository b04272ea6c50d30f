from conftest import CASES
from scripted import by_stage
from table_queries import csv_of, querying

import sourcewise

AMOUNTS = csv_of("k;n / a;1.200 / b;3.450")


def test_direct_answers_under_each_reading_of_the_cells(server, model, write):
    path = write("t.csv", AMOUNTS)
    server.script = by_stage(AnswerFromData=lambda call: call.system.split("row 1: a | ")[1].split()[0])
    answer = sourcewise.ask(path, "What has a?", program="direct", model=model)
    assert {each.flags: each.answer for each in answer.readings} == {
        "--decimal point": "1.2",
        "--decimal comma": "1200",
    }

    server.script = by_stage(AnswerFromData="b")
    answer = sourcewise.ask(path, "Which has more?", program="direct", model=model)
    assert (answer.status, answer.values, answer.warnings) == ("answered", ["b"], [])


def test_direct_sees_totals_and_each_reading_beside_a_database(server, model, write, shop):
    sources = [write("t.csv", AMOUNTS), CASES / "xlsx-statement-totals.xlsx", shop, write("note.md", "A note.")]
    server.script = by_stage()
    sourcewise.ask(sources, "What has a?", program="direct", model=model)
    seen = " ".join(call.system for call in server.calls)
    assert all(row in seen for row in ("a | 1.2", "a | 1200", "Total current assets | 582"))


def test_the_label_of_a_total_is_a_stored_value(server, model):
    server.script = querying("SELECT 1")
    sourcewise.ask(CASES / "xlsx-statement-totals.xlsx", "What were total current assets in 2031?", model=model)
    assert "Item = 'Total current assets'" in server.calls[-1].question


def test_a_date_that_only_one_reading_has_is_given_as_written(server, model, write):
    server.script = by_stage(AnswerFromData="2025-04-03")
    answer = sourcewise.ask(write("t.csv", "k,day\na,03/04/2025\n"), "When is a?", program="direct", model=model)
    assert answer.values == ["03/04/2025"]
