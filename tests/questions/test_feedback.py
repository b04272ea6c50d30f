"""A confirmed or corrected answer becomes a training question."""

import io
from pathlib import Path

import pytest
from scripted import by_stage

import sourcewise

COUNT = "SELECT count(*) FROM customers WHERE country = 'France'"


@pytest.fixture(autouse=True)
def script(server):
    server.script = by_stage(RewriteQuestion="How many live in Peru?", WriteSql=COUNT)


def labelled(name, **options):
    rows = sourcewise.load_dataset(name, **options)["train"]
    return [(row["question"], row["answer"], row["sql"]) for row in rows]


def test_a_chat_keeps_whole_questions_for_the_next_compile(cli, server, shop, monkeypatch):
    peru = COUNT.replace("France", "Peru")
    lines = [
        "/right",
        "How many in France?",
        "/right",
        "And Peru?",
        "/wrong",
        "/sql DROP TABLE customers",
        f"/sql {peru}",
    ]
    lines += ["/new", "Who is French?", "/wrong Ada|Cy", "/new", "Who is Greek?", "/wrong []"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
    result = cli("chat", shop, *server.flags)
    assert (result.status, result.err.count("Error: "), result.err.count("Added to feedback.csv")) == (0, 3, 4)
    assert labelled("feedback.csv") == [
        ("How many in France?", ["2"], COUNT),
        ("How many live in Peru?", ["1"], peru),
        ("Who is French?", ["Ada", "Cy"], ""),
        ("Who is Greek?", [], ""),
    ]
    assert cli("compile", "feedback.csv", "--out", "p.json", "--no-track", *server.flags).status == 0
    assert peru.replace("count(", "COUNT(") in Path("p.json").read_text()


def test_a_correction_replaces_the_earlier_row_and_its_query(model, shop):
    answer = sourcewise.ask(shop, "How many in France?", model=model)
    sourcewise.confirm(answer, shop, "own.csv")
    sourcewise.correct(answer, shop, "own.csv", right=["=1+1", "a|b"])
    assert labelled("own.csv") == [("How many in France?", ["=1+1", "a|b"], "")]
    assert ",=" not in Path("own.csv").read_text()


def test_a_users_own_file_keeps_its_rows_columns_and_separator(model, shop, write):
    own = write("train.csv", "Question;Answer;Remark\r\nWho is Zoë?;-x;mine, all mine\r\n".encode("cp1252"))
    sourcewise.confirm(sourcewise.ask(shop, "How many in France?", model=model), shop, own)
    assert own.read_text("utf-8-sig").splitlines() == [
        "Question;Answer;Remark;sql;source",
        "Who is Zoë?;-x;mine, all mine;;",
        f"How many in France?;2;;{COUNT};shop.db",
    ]
    assert len(labelled(own, source=shop)) == 2


def test_only_the_same_question_on_the_same_source_is_replaced(shop, write):
    own = write("train.csv", "question,answer,source\nWho owes > 5?,Ada,./shop.db\n")
    for question, right in (("Who owes < 5?", "Ben"), ("who owes > 5", "Cy"), ("-5 is whose?", "Di")):
        sourcewise.correct(question, shop, own, right=right)
    assert labelled(own) == [
        ("Who owes > 5?", ["Cy"], ""),
        ("Who owes < 5?", ["Ben"], ""),
        ("-5 is whose?", ["Di"], ""),
    ]


def test_a_file_with_ids_choices_and_no_split_still_loads(shop, write):
    own = write("own.csv", "id,question,answer,choices,origin\n1,Who?,Ada,Ada|Ben,HR\n2,Where?,Peru,,\n")
    sourcewise.correct("Who?", shop, own, right="Cy")
    sourcewise.correct("When?", shop, own, right="May")
    assert labelled(own, source=shop) == [("When?", ["May"], "")]
    assert list(sourcewise.load_dataset(own, source=shop)["test"]["answer"]) == [["Cy"], ["Peru"]]
    assert ",HR," in own.read_text()


def test_a_linked_private_file_stays_so(shop, write):
    own = write("train.csv", f'question,sql\nHow many?,"{COUNT}"\n')
    own.chmod(0o600)
    link = Path("link-train.csv")
    link.symlink_to(own)
    sourcewise.correct("Who?", shop, link, right="Ada")
    assert (link.is_symlink(), own.stat().st_mode & 0o777, len(labelled(own, source=shop))) == (True, 0o600, 2)


def test_no_other_file_is_changed(shop, write):
    sales = write("sales.csv", "region,amount\nNorth,5\n")
    for source, phrase in ((shop, "header"), (sales, "reads it")):
        with pytest.raises(sourcewise.InputError, match=phrase):
            sourcewise.correct("How much?", source, sales, right=5)
    with pytest.raises(sourcewise.InputError, match="either"):
        sourcewise.correct("How much?", shop, "own.csv")
    assert sales.read_text() == "region,amount\nNorth,5\n"


def test_a_correction_is_shown_when_its_question_is_asked_again(server, model, shop):
    sourcewise.correct("What is our reach?", shop, "own.csv", sql="SELECT count(DISTINCT country) FROM customers")
    program = sourcewise.compile("auto", "own.csv", model=model, track=False)
    sourcewise.ask(shop, "What is our reach?", program=program, model=model)
    assert (len(server.calls[-1].demos), "Excerpt" in server.calls[-1].question) == (1, False)
    sourcewise.evaluate(program, "own.csv", split="train", model=model, track=False)
    assert not server.calls[-1].demos
