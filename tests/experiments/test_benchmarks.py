"""Loaders, guard and metrics against the benchmarks' gold labels and the StructGPT authors' recorded predictions."""

import json
from pathlib import Path

import dspy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import first_option

import sourcewise
from sourcewise.scoring.execution import same_rows
from sourcewise.scoring.metrics import METRICS


@pytest.fixture
def load(shared):
    return lambda name: sourcewise.load_dataset(f"{name}:{shared / name.removesuffix('-linked')}")


@pytest.fixture
def predictions(write):
    return lambda answers: write(
        "p.jsonl", "\n".join(json.dumps({"id": id_, "answer": each}) for id_, each in answers.items())
    )


@pytest.mark.parametrize(
    ("name", "right", "n"), [("spider", 608, 788), ("spider-syn", 476, 788), ("spider-realistic", 235, 330)]
)
def test_recorded_predictions_score_as_published(cli, shared, load, predictions, name, right, n):
    recorded = {}
    for line in (shared / "recorded/structgpt" / name / "output_wo_icl_v1.jsonl").read_text().splitlines():
        record = json.loads(line)
        sql = f"SELECT {record['Prediction']}".replace("\n", " ").replace("SELECT SELECT", "SELECT")
        recorded[record["db_id"], record.get("SpiderSynQuestion") or record["question"]] = sql
    answers = {row["id"]: recorded[Path(row["source"][0]).stem, row["question"]] for row in load(name)["test"]}
    run = cli("score", f"{name}:{shared / name}", "--predictions", predictions(answers), "--no-track", "--json").json
    assert (run["n"], run["score"] * n) == (n, pytest.approx(right, abs=1.01))


def test_every_spider_gold_query_passes_the_guard(load, predictions):
    data = load("spider")
    assert sourcewise.score(predictions({row["id"]: row["sql"] for row in data["test"]}), data, track=False).score == 1


@pytest.mark.parametrize(("name", "metric"), [("wtq", "wtq_accuracy"), ("wikisql", "accuracy")])
def test_gold_answers_score_in_full_and_near_misses_do_not(load, name, metric):
    def right(change):
        return sum(METRICS[metric](row, dspy.Prediction(answer=change(row["answer"]))) for row in rows)

    rows = load(name)["test"].to_list()
    assert right(lambda gold: gold) == len(rows)
    assert right(lambda gold: [*gold, "another"]) == 0
    assert right(lambda gold: [f"7{value}" for value in gold] or ["7"]) == 0


@pytest.mark.parametrize(
    ("gold", "canonical", "predicted", "score"),
    [
        ("100,000", "100000.0", "100000", 1),
        ("17 years", "17.0", "17", 1),
        ("January 26, 1995", "1995-01-26", "1995-01-26", 1),
        ("Zoë (USA)[1]", "", '"zoe."', 1),
        ("25", "25.0", "5", 0),
        ("0.5", "0.5", "0.501", 0),
        ("Italy", "Italy", "It is Italy", 0),
    ],
)
def test_wtq_matching_rules(gold, canonical, predicted, score):
    assert METRICS["wtq_accuracy"]({"answer": [gold], "canonical": [canonical]}, {"answer": predicted}) == score


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=1, max_size=5), st.permutations(range(3)))
def test_execution_match_ignores_column_order_but_not_repeated_rows(rows, order):
    shuffled = [tuple(row[at] for at in order) for row in rows]
    assert same_rows(rows, shuffled, ordered=True)
    assert same_rows(rows, shuffled[::-1], ordered=False)
    assert not same_rows(rows, [*shuffled, shuffled[0]], ordered=False)


def test_execution_match_keeps_cells_in_their_rows():
    assert not same_rows([(1, "a"), (2, "b")], [(1, "b"), (2, "a")], ordered=False)
    assert not same_rows([(1,), (2,)], [(2,), (1,)], ordered=True)


def test_score_counts_a_missing_line_as_wrong_and_refuses_a_bad_file(cli, questions, predictions, write):
    run = cli(
        "score", questions, "--predictions", predictions({0: "ridley scott", 1: ["1980"]}), "--no-track", "--json"
    ).json
    assert (run["n"], run["score"], run["errors"], run["usage"]["calls"]) == (8, 1 / 8, 6, 0)
    assert cli("score", questions, "--predictions", predictions({"q9": "x"})).refused(2, "No id")
    assert cli("score", questions, "--predictions", write("bad.jsonl", '{"id": 0}')).refused(2, "`answer`")


def test_scored_runs_are_written_out_and_compared_with_tracking_on(cli, questions, predictions):
    said = predictions({0: "ridley scott"})
    assert cli("score", questions, "--predictions", said, "--out", said).refused(2, "reads it")
    assert cli("score", questions, "--predictions", said, "--name", "theirs", "--out", "marked.jsonl").status == 0
    assert len(Path("marked.jsonl").read_text().splitlines()) == 8
    again = sourcewise.score("marked.jsonl", questions, name="again")
    assert str(again).startswith("again: hits@1 12.5% (95% interval")
    assert cli("compare", "theirs", "again", "--json").json["difference"] == 0


@pytest.mark.parametrize("gold", ["answer\nWho?,a|b", "sql\nWho?,SELECT 'a' UNION SELECT 'b'"])
@pytest.mark.parametrize("said", [[["a", 2], ["b", 3]], ["a", "b"]])
def test_a_scored_file_scores_the_same_again(shop, write, predictions, gold, said):
    data = sourcewise.load_dataset(write("q.csv", f"question,{gold}\n"), source=shop)
    first = sourcewise.score(predictions({0: said}), data, metric="answer_match", out="marked.jsonl", track=False)
    assert first.score == sourcewise.score("marked.jsonl", data, metric="answer_match", track=False).score == 1


def test_not_found_matches_an_empty_gold_result(shop, write, predictions):
    data = sourcewise.load_dataset(write("q.csv", "question,answer\nWho?,[]\nHow many?,0\n"), source=shop)
    run = sourcewise.score(predictions({0: "Not found", 1: "Not found"}), data, track=False)
    assert [outcome.scores["accuracy"] for outcome in run.outcomes] == [1, 0]


@pytest.mark.parametrize(("name", "n"), [("wtq", 2995), ("wikisql", 6187), ("tabfact", 9670), ("webqsp-linked", 752)])
def test_each_benchmark_runs_end_to_end(load, server, model, name, n):
    server.script = lambda call: "SELECT 1" if call.stage == "WriteSql" else first_option(call)
    data = load(name)
    run = sourcewise.evaluate("structgpt", data, limit=6, model=model, track=False)
    assert (len(data["test"]), run.n, run.errors) == (n, 6, 0)


def test_per_source_samples_whole_groups(load):
    names = [example.source.name for example in load("wtq").examples(limit=15, per_source=5)]
    assert [names.count(name) for name in set(names)] == [5, 5, 5]


def test_the_gold_chain_reaches_a_gold_answer_for_every_answerable_webqsp_question(shared, load, server, model):
    records = json.loads((shared / "webqsp/data/WebQSP.test.json").read_text())["Questions"]
    chains = {
        each["QuestionId"]: [" > ".join(parse["InferentialChain"] or ()) for parse in each["Parses"]]
        for each in records
    }
    answerable = set((shared / "webqsp/freebase/answerable_ids.txt").read_text().split())
    program = sourcewise.load_program("structgpt", max_hops=2, max_paths=5000)
    missed = []
    for example in (example for example in load("webqsp").examples() if example.id in answerable):
        server.script = lambda call, gold=chains[example.id]: next(
            (path for path in gold if path in call.options), "none"
        )
        answer = sourcewise.ask(example.source, example.question, program=program, model=model)
        # Two questions ask "how many" and have a list for their gold answer. Code counts it; the evidence holds it.
        reached = [triple.tail for triple in answer.evidence] if "how many" in example.question else answer.values
        if not set(reached) & set(example.answer):
            missed.append(example.id)
    assert (len(answerable), missed) == (644, [])
