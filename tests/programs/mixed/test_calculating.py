"""Across sources the model reads each quantity, and code calculates with it and checks the conclusion."""

import re

import pytest
from scripted import by_stage

import sourcewise
from sourcewise.programs.mixed.calculation import CalculationError, check_expression

SHEET = "Amounts in USD thousands,\n,\nregion,revenue\nNorth,1000.1\nSouth,831\n"
PLAN = '1. step1 = ASK(document, "What is it?")\n2. step2 = ASK(table, "What is the total?")\n3. c = CALCULATE("{}")'


@pytest.fixture
def calculate(server, model, write):
    def asking(
        expression, said, reading=("none", "one", "none"), sql="sum(revenue)", sheets=None, conclusion="So it is."
    ):
        def read(call):
            is_the_sheets = "USD thousands" in call.question
            own = sheets or (re.search("Found: (.*)", call.question)[1], "thousand", "USD")
            return dict(zip(("value", "scale", "unit"), own if is_the_sheets else reading, strict=True))

        def script(call):
            if call.system.startswith("[#1] Report"):
                return said
            return by_stage(
                WritePlanAcrossSources=PLAN.format(expression),
                ChooseMethod="query",
                WriteSql=f"SELECT {sql} FROM sheet",
                ReadQuantity=read,
                AnswerFromFindings=conclusion,
            )(call)

        server.script = script
        return sourcewise.ask([write("r.md", f"Report: {said}"), write("sheet.csv", SHEET)], "Well?", model=model)

    return asking


@pytest.mark.parametrize(
    ("expression", "said", "reading", "value"),
    [
        ("step1 + 0", "$4.2B", ("4.2", "billion", "USD"), 4_200_000_000),
        ("step1 * 2", "30m tall", ("30", "one", "m"), 60),
        ("step1 - 200", "1.200 Euro", ("1200", "one", "EUR"), 1000),
        ("max(step1,500)", "twelve orders", ("12", "one", "none"), 500),
        ("min({step1}, 55,000)", "In 2023, $4.2 million.", ("4.2", "million", "USD"), 55_000),
        ("step2 - step1", "$1.8 million", ("1.8", "million", "USD"), 31_100),
        ("round(step2 / step1, 1)", "1,5 Millionen Dollar", ("1.5", "million", "USD"), 1.2),
        ("step1 == step2", "$1.84 million", ("1.84", "million", "USD"), "no"),
        ("step1 == step2", "$1,830,000.00", ("1830000.00", "one", "USD"), "no"),
        ("0.1 + 0.2 == 0.3 and not step1 > step2", "3", ("3", "one", "none"), "yes"),
        ("step1 < '2020-11-01'", "3 March 2020", ("none", "one", "none"), "yes"),
        ("step1 == step2 * 1", "Revenue in 1830 was $1.83 million", ("1.83", "million", "USD"), "yes"),
        ("step1 / 1000 == step2 / 1000", "$1.83 million", ("1.83", "million", "USD"), "yes"),
        ("max(100,200) + step1", "3", ("3", "one", "none"), 203),
        ("step1 == 'zoe'", "The winner is Zoë.", ("none", "one", "none"), "yes"),
        ("step1 == '12 Oak Road'", "12 Main Street", ("none", "one", "none"), "no"),
    ],
)
def test_quantities_have_their_scale(calculate, expression, said, reading, value):
    assert calculate(expression, said, reading).values[-1] == value


@pytest.mark.parametrize(
    ("sheets", "values"),
    [
        (("1831100", "one", "USD"), ["yes"]),
        (("1.8311", "million", "USD"), ["yes"]),
        (("1931.1", "thousand", "USD"), []),
        (("1831.1", "lakh", "USD"), []),
    ],
)
def test_a_sheets_figure_may_be_read_at_any_scale_but_not_misread(calculate, sheets, values):
    assert calculate("step1 == step2", "$1.83 million", ("1.83", "million", "USD"), sheets=sheets).values == values


def test_units_that_start_alike_differ_and_a_difference_keeps_its_unit(calculate):
    assert calculate("step1 + step2", "30 m", ("30", "one", "m"), sheets=("1831.1", "one", "mm")).values == []
    assert calculate("step2 - step1", "$1.8 million", ("1.8", "million", "USD")).answer == "31100 USD\nSo it is."


def test_a_rounded_figure_matches_and_the_rounding_is_stated(calculate):
    answer = calculate("step1 == step2", "$1.83 million", ("1.83", "million", "USD"))
    assert answer.values == ["yes"]
    assert answer.caveat == "1,830,000 USD and 1,831,100 USD are equal when rounded to the nearest 10,000 USD."


@pytest.mark.parametrize(
    ("expression", "said", "reading", "why"),
    [
        ("step1 + 1", "3 or 4", ("none", "one", "none"), "does not state one amount"),
        ("step1 + 1", "$1.83 million", ("1.38", "million", "USD"), "does not state one amount"),
        ("step1 == step2", "€1.83 million", ("1.83", "million", "EUR"), "different units"),
        ("step1 / step2", "€2 million", ("2", "million", "EUR"), "different units"),
        ("step2 / (step1 - 3)", "3", ("3", "one", "none"), "zero"),
        ("count(step1)", "Ann, Ben", ("none", "one", "none"), "cannot be counted"),
    ],
)
def test_what_cannot_be_calculated_is_refused(calculate, expression, said, reading, why):
    answer = calculate(expression, said, reading)
    assert (answer.status, why in answer.warnings[0]) == ("not_found", True)


@pytest.mark.parametrize("expression", ["open('x')", "a.real", "a[0]", "9 ** 9 ** 9", "lambda: 1", "(" * 250, "b"])
def test_an_expression_is_only_arithmetic_on_outputs(expression):
    with pytest.raises(CalculationError):
        check_expression(expression, ["a"])


@pytest.mark.parametrize(
    ("conclusion", "is_kept"),
    [
        ("Yes: the report's $1.83 million is the sheet's 1,831.1 thousand.", True),
        ("Yes, both are about 1,8 Mio.", True),
        ("Yes: both give $1.93 million.", False),
        ("Yes, to within 20%.", False),
    ],
)
def test_the_answer_is_worded_only_with_figures_that_a_step_gave(calculate, conclusion, is_kept):
    answer = calculate("step1 == step2", "$1.83 million", ("1.83", "million", "USD"), conclusion=conclusion)
    assert (answer.answer, answer.values) == (f"yes\n{conclusion}" if is_kept else "yes", ["yes"])


def test_a_list_of_one_is_not_taken_for_its_count(calculate):
    assert calculate("count(step2)", "3", sql="count(*)", sheets=("2", "one", "none")).values[-1] == 2
    assert calculate("count(step2)", "3", sql="region FROM sheet WHERE revenue < 900 --").values[-1] == 1
    refused = calculate("count(step2)", "3", sql="revenue FROM sheet WHERE revenue < 900 --")
    assert (refused.status, "may be one item or a count" in refused.warnings[0]) == ("not_found", True)
