"""Scores agree with the official scorers, and with common sense."""

import json
import shutil

import dspy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import by_field

import sourcewise
from sourcewise.scoring.metrics import METRICS


@pytest.mark.parametrize(
    ("gold", "rows", "is_right"),
    [
        (["USA"], [["USA", 13]], True),
        (["13"], [["USA", 13]], True),
        (["Jane Peacock"], [["Jane", "Peacock"]], True),
        (["Jane Peacock", "833.04"], [[3, "Jane", "Peacock", 833.04]], False),
        (["Jane Peacock", "833.04"], [["Jane", "Peacock", 833.04]], True),
        (["USA", "Peru"], [["Peru", 2], ["USA", 13]], True),
        (["22.1%"], [22.087], True),
        (["22.1%"], [0.22087], True),
        (["22%"], [22.087], True),
        (["22.0"], [22.04], True),
        (["$1,200.5"], [1200.46], True),
        (["22.1%"], [22.04], False),
        (["22"], [22.4], False),
        (["$1,235"], [1234.6], True),
        (["1%"], [0.9], False),
        (["0"], [["USA", 0]], True),
        (["9007199254740993"], [9007199254740992], False),
        (["5 March 2023"], ["2023-03-05 00:00:00"], True),
        (["USA, Peru"], [["Peru", 2], ["USA", 13]], True),
        (["22.1"], [0.221], False),
        (["USA"], [["USA", 13], ["Peru", 2]], False),
        (["USA"], ["USA", "Peru"], False),
        (["USA"], [["USA", "Peru"]], False),
        (["13"], [[12, 13]], False),
        (["USA", "Peru"], [["USA", 13]], False),
        (["Jane Peacock"], ["Jane", "Peacock"], False),
        (["USA"], [], False),
    ],
)
def test_answer_match_forgives_form_but_not_hedging(gold, rows, is_right):
    assert METRICS["answer_match"](dspy.Example(answer=gold), sourcewise.Answer.of(rows)) == is_right


@given(st.lists(st.text("abc", min_size=1, max_size=3) | st.integers(0, 30), min_size=2, max_size=8, unique=True))
def test_listing_everything_never_matches(values):
    assert not METRICS["answer_match"](dspy.Example(answer=[str(values[0])]), sourcewise.Answer.of(values))


def test_a_run_points_to_answer_match_and_its_predictions_score_the_same(cli, server, write, shop):
    data = write("q.csv", "question,answer,source\nWhich country has most customers?,France,shop.db\n")
    server.script = by_field(text="SELECT country, count(*) FROM customers GROUP BY 1 ORDER BY 2 DESC LIMIT 1")
    run = cli("eval", data, "--out", "out.jsonl", "--no-track", "--json", *server.flags).json
    assert (run["metric"], run["metrics"]) == ("accuracy", {"accuracy": 0, "answer_match": 1})
    assert "--metric answer_match" in run["notes"][0]
    assert (
        cli("score", data, "--predictions", "out.jsonl", "--metric", "answer_match", "--no-track", "--json").json[
            "score"
        ]
        == 1
    )


@pytest.mark.parametrize("folder", ["downloads", "downloads/spider_data"])
def test_spider_is_scored_with_and_without_distinct(write, shop, folder):
    gold = ["SELECT DISTINCT country FROM customers", "SELECT count(*) FROM customers WHERE name != 'distinct'"]
    said = ["SELECT country FROM customers", "SELECT count(DISTINCT country) FROM customers"]
    records = [{"db_id": "shop", "question": "Which?", "query": query} for query in gold]
    write("downloads/spider_data/dev.json", json.dumps(records))
    shutil.copy(shop, write("downloads/spider_data/database/shop/shop.sqlite", ""))
    write("downloads/syn/dev.json", json.dumps(records))
    predictions = write("p.jsonl", json.dumps([{"id": at, "answer": query} for at, query in enumerate(said)]))
    for data in (f"spider:{folder}", "spider-syn:downloads/syn"):
        run = sourcewise.score(predictions, data, track=False)
        assert run.metrics == {"execution": 0, "execution_without_distinct": 1}


def test_a_benchmarks_table_keeps_its_total_row(write):
    write("wtq/data/pristine-unseen-tables.tsv", "id\tutterance\tcontext\ttargetValue\nq\ttotal?\tcsv/1.csv\t6\n")
    write("wtq/csv/1.tsv", "Nation\tGold\nPeru\t1\nChile\t2\nCuba\t3\nTotal\t6\n")
    (example,) = sourcewise.load_dataset("wtq:wtq").examples()
    assert example.source.guard.run("SELECT Gold FROM t WHERE Nation = 'Total'").rows == [(6,)]


def test_webqsps_f1_is_the_best_over_its_parses(write):
    parses = [{"Answers": [{"EntityName": name} for name in names]} for names in (["Lima"], ["Cusco", "Puno"])]
    question = {"QuestionId": "q", "RawQuestion": "where?", "Parses": parses}
    write("webqsp/data/WebQSP.test.json", json.dumps({"Questions": [question]}))
    write("webqsp/freebase/triples.tsv", "m.1\tcapital\tm.2\n")
    write("webqsp/freebase/names.tsv", "m.1\tPeru\nm.2\tLima\n")
    for answer, f1 in ((["Lima"], 1), (["Puno", "Cusco"], 1), (["Lima", "Cusco", "Puno"], 0.8)):
        predictions = write("p.jsonl", json.dumps({"id": "q", "answer": answer}))
        assert sourcewise.score(predictions, "webqsp:webqsp", track=False).metrics["f1"] == pytest.approx(f1)


@pytest.mark.parametrize("metric", ["accuracy", "answer_match"])
@pytest.mark.parametrize(
    ("gold", "values", "is_right"),
    [
        ("12 customers", [12], True),
        ("1,200 new orders", [1200], True),
        ("2 million visits", [2_000_000], True),
        ("1,200 ships", ["1200 ships"], True),
        ("12 customers", ["12 Customers"], True),
        ("12", ["12 customers"], True),
        ("12 customers", [13], False),
        ("12 customers", [[12, 13]], False),
        ("12 customers", ["12 orders"], False),
        ("12 customers", ["12%"], False),
        ("12 Monkeys", [12], False),
        ("2 dozen", [2], False),
        ("12 or more", [12], False),
        ("5 pm", [5], False),
        ("5 days late", ["5 days early"], False),
        ("5 mW", ["5 MW"], False),
        ("5 MB", ["5 Mb"], False),
        ("5 mV", ["5 MV"], False),
        ("5 GB/s", ["5 Gb/s"], False),
        ("5 MW", ["5 mw"], True),
        ("5 MB", ["5 mb"], True),
        ("5 kB", ["5 KB"], True),
        ("5 Mbps", ["5 Mb/s"], True),
        ("5 kg", ["5 KG"], True),
        ("5 mW", [5], True),
    ],
)
def test_a_count_noun_is_no_unit_and_the_case_of_a_symbol_counts(metric, gold, values, is_right):
    assert METRICS[metric](dspy.Example(answer=[gold]), sourcewise.Answer.of(values)) == is_right


def test_a_sentence_gives_a_counted_gold_number_but_not_in_another_unit():
    def score(gold, said):
        return METRICS["number"](dspy.Example(answer=[gold]), dspy.Prediction(answer=said))

    assert score("12 customers", "There are 12 of them.") == 1
    assert score("5 mW", "It draws 5 MW.") == 0
