"""Figures in several currencies or units are never added up as if they were in one."""

import re

import pytest
from scripted import by_stage

import sourcewise

FEE = "fee:number=the fee"
TOTAL = "SELECT sum(fee) FROM documents"


@pytest.fixture
def ask(server, model, write):
    def ask_of(figures, sql=TOTAL, fields=FEE):
        for n, figure in enumerate(figures):
            path = write(f"contracts/c{n}.md", f"The fee is {figure} in all.")

        def read(call):
            written = re.search(r"The fee is (.*) in all", call.system)[1]
            return {"fee": re.search(r"\d+", written)[0], "currency": written[0], "buyer": "Hotel Euro"}

        planning = by_stage(ChooseFileAim="total", NameFields=fields, WriteSql={"sql": sql})
        server.script = lambda call: read(call) if "Give the value of each field" in call.system else planning(call)
        return sourcewise.ask(path.parent, "In all?", model=model)

    return ask_of


@pytest.mark.parametrize("figures", [["$100", "$200", "€300", "$400"], ["100 kg", "200 kg", "300 lb", "400 kg"]])
def test_a_total_of_several_units_is_not_known(ask, figures):
    answer = ask(figures)
    assert (answer.status, answer.values) == ("ambiguous", [])
    assert f"c2.md: fee: {figures[2]} is in another unit than {figures[0]}" in answer.answer


def test_spellings_of_one_unit_and_bare_figures_add_up(ask):
    answer = ask(["$100", "USD 200", "300 dollars", "400"])
    assert (answer.values, answer.warnings) == ([1000], [])


def test_a_field_for_the_currency_lets_the_query_keep_them_apart(ask):
    sql = "SELECT currency, sum(fee) FROM documents GROUP BY currency ORDER BY 2"
    answer = ask(["$100", "$200", "€350", "$400"], sql, f"{FEE}\ncurrency:text=its sign")
    assert (answer.values, answer.warnings) == ([["€", 350], ["$", 700]], [])


@pytest.mark.parametrize("description", ["the community that buys", "who pays"])
def test_a_field_that_only_sounds_like_a_unit_keeps_nothing_apart(ask, description):
    answer = ask(["$100", "$200", "€350", "$400"], fields=f"{FEE}\nbuyer:text={description}")
    assert (answer.status, answer.values) == ("ambiguous", [])


def test_a_business_unit_keeps_nothing_apart(ask):
    answer = ask(["100 kg", "200 kg", "300 lb", "400 kg"], fields=f"{FEE}\nbuyer:text=the business unit")
    assert (answer.status, answer.values) == ("ambiguous", [])


def test_a_list_of_the_files_keeps_every_figure(ask):
    answer = ask(["$100", "$200", "€300", "$400"], "SELECT file, fee FROM documents")
    assert [fee for _, fee in answer.values] == [100, 200, 300, 400]
    assert "another unit" in answer.warnings[0]
