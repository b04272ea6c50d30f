"""An answer from extracted cells is less sure the more cells it rests on."""

import re

import pytest
from scripted import Reply, by_stage
from scripted import small_model as small_model
from unsure import SURE, always, giving

import sourcewise

FILES = 60
ON_NO_CELL = "SELECT count(due_date) >= 0 FROM documents"
ALWAYS_SURE = always(SURE)


def due_date(call):
    return re.search(r"\d+ May \d+", call.system)[0]


@pytest.fixture
def folder(write):
    for n in range(1, FILES + 1):
        path = write(f"orders/o{n}.md", f"The order is due on {n % 28 + 1} May {1960 + n}.")
    return path.parent


@pytest.fixture
def probability_of(server, small_model, folder):
    def ask(sql, sureness=ALWAYS_SURE):
        script = by_stage(
            ChooseFileAim="count",
            SketchQuery=Reply("SELECT due_date FROM orders"),
            TypeColumns=Reply("due_date date"),
            TellOfField=due_date,
            WriteSql={"sql": sql},
        )
        server.script = script
        if sureness:
            giving(server, script, sureness)
        answer = sourcewise.ask(folder, "Well?", model=small_model)
        assert answer.status == "answered"
        return answer.probability

    return ask


def test_the_more_cells_can_change_a_result_the_less_sure_it_is(probability_of):
    on_none = probability_of(ON_NO_CELL)
    on_a_few = probability_of("SELECT max(due_date) FROM documents")
    on_all = probability_of("SELECT due_date FROM documents")
    assert on_none > 0.95
    assert on_a_few > 0.7
    assert on_all < 0.3


def test_the_doubt_of_whichever_cell_was_read_last_does_not_count(probability_of):
    def unsure_of_cells(call, token):
        return 0.1 if call.stage == "TellOfField" else SURE

    assert probability_of(ON_NO_CELL, unsure_of_cells) > 0.95


def test_a_result_that_is_not_known_is_never_sure(server, small_model, folder, write):
    write("orders/o0.md", "The order is due in May, or so.")
    script = by_stage(
        ChooseFileAim="rank",
        SketchQuery=Reply("SELECT due_date FROM orders"),
        TypeColumns=Reply("due_date date"),
        TellOfField=lambda call: "May" if "or so" in call.system else due_date(call),
        TellIfGiven=True,
        WriteSql={"sql": "SELECT max(due_date) FROM documents"},
    )
    giving(server, script, ALWAYS_SURE)
    answer = sourcewise.ask(folder, "Well?", model=small_model)
    assert (answer.status, answer.doubt) == ("ambiguous", "")
    assert answer.probability < 0.05


def test_a_model_that_gives_no_probabilities_gets_none(probability_of):
    assert probability_of("SELECT due_date FROM documents", None) is None


def test_a_table_that_no_query_reads_needs_every_cell(server, small_model, folder):
    plan = '1. step1 = EACH("due_date:date=the day it is due")'
    giving(server, by_stage(WritePlanAcrossSources=plan, TellOfField=due_date), ALWAYS_SURE)
    answer = sourcewise.ask(folder, "Well?", program="mixed", model=small_model)
    assert len(answer.values) == FILES
    assert answer.probability < 0.3
