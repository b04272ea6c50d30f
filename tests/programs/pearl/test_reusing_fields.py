"""On a small model, a question uses the fields that earlier ones have read, and each file is read once."""

import re
from itertools import groupby

import pytest
from scripted import Reply, by_stage, field_of
from scripted import small_model as small_model

import sourcewise
from sourcewise.programs.extract.reusing import FEWEST_FILES, FILES_IN_A_SAMPLE

FEE = "fee:number=the monthly fee"
PRICE = "price:number=what a month costs"
DEPOSIT = "deposit:number=the deposit"
FEES = sum(range(100, 100 * FEWEST_FILES + 1, 100))


@pytest.fixture
def folder(write):
    for n in range(1, FEWEST_FILES + 1):
        path = write(f"contracts/c{n}.md", f"Firm{n} asks a fee of ${100 * n} a month, and a deposit of ${n}.")
    return path.parent


@pytest.fixture
def cached_model(small_model):
    return sourcewise.connect(small_model.model, engine="llama.cpp")


def script(verdict="same"):
    """A question is its one field, and asks for the total of that."""

    def read(call):
        word = "deposit" if "deposit" in call.question else "fee"
        return re.search(rf"{word} of (\$\d+)", call.system)[1]

    return by_stage(
        ChooseFileAim="total",
        SketchQuery=Reply("SELECT count(*) FROM contracts"),
        NameFields=lambda call: field_of(call, "Question"),
        TellOfField=read,
        CompareFields=verdict,
        WriteSql=lambda call: {
            "sql": re.search(r"(\w+):number", call.question).expand(r"SELECT sum(\1) FROM documents")
        },
    )


def readings(server):
    return [call for call in server.calls if call.stage == "TellOfField"]


@pytest.mark.parametrize(
    ("second", "verdict", "total", "calls"),
    [
        (PRICE, "same", FEES, FILES_IN_A_SAMPLE),
        (PRICE, "different", FEES, FEWEST_FILES),
        (DEPOSIT, "same", FEES // 100, FEWEST_FILES),
        ("fee:number=the deposit", "same", FEES // 100, FEWEST_FILES),
    ],
)
def test_a_field_is_reused_only_if_the_model_and_a_sample_agree(
    server, cached_model, folder, second, verdict, total, calls
):
    server.script = script(verdict)
    assert sourcewise.ask(folder, FEE, model=cached_model).values == [FEES]
    assert len(readings(server)) == FEWEST_FILES

    server.calls.clear()
    answer = sourcewise.ask(folder, second, model=cached_model)
    assert (answer.values, len(readings(server))) == ([total], calls)
    assert ("read earlier as 'the monthly fee'" in answer.caveat) == (calls == FILES_IN_A_SAMPLE)
    assert {cell["field"] for cell in answer.cells} == {second.partition(":")[0]}


def test_the_questions_of_an_evaluation_share_fields_with_no_others(server, cached_model, folder, write):
    def fields_read_everywhere(*fields):
        rows = [f"{field},{FEES},{folder}" for field in fields]
        data = write("questions.csv", "\n".join(["question,answer,source", *rows]))
        server.calls.clear()
        assert sourcewise.evaluate("auto", data, model=cached_model, track=False).score == 1
        return len(readings(server))

    server.script = script()
    sourcewise.ask(folder, FEE, model=cached_model)
    assert fields_read_everywhere(PRICE, "cost:number=the charge") == FEWEST_FILES + FILES_IN_A_SAMPLE
    assert fields_read_everywhere("rate:number=the rate") == FEWEST_FILES


def test_a_files_calls_follow_each_other_and_differ_only_in_their_last_turn(server, small_model, folder):
    server.script = lambda call: "none"
    fields = [FEE, "firm=its name", "start:date=when it starts", "renews:boolean=whether it renews"]
    sourcewise.extract(folder, fields, model=small_model)
    prefixes = [prefix for prefix, _ in groupby(call.texts[:-1] for call in server.calls)]
    assert (len(server.calls), len(prefixes)) == (len(fields) * FEWEST_FILES, FEWEST_FILES)
    assert all(f"Firm{n}" in prefix[0].partition("Answer each question")[0] for n, prefix in enumerate(prefixes, 1))
