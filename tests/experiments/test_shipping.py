"""Prompts, datasets, assessments, comparisons and models in MLflow, and the scoring server."""

import json
import os
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from scripted import Reply, by_stage, copy_nearest_demo

from sourcewise.experiments.tracking.comparisons import front_page

KEY = "sk-very-secret-key"
LOADING = """
import json, sys, mlflow
model = mlflow.pyfunc.load_model(sys.argv[1], model_config={"model": "scripted", "base_url": sys.argv[2]})
print(json.dumps(model.predict({"question": "Who directed Jaws?"})))
"""


@pytest.fixture
def client(home):
    import mlflow

    return lambda: mlflow.MlflowClient(f"sqlite:///{home / 'mlflow.db'}")


def test_mlflow_gets_prompts_datasets_assessments_a_verdict_and_a_model(
    cli, server, questions, client, home, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "films")
    server.script = copy_nearest_demo
    results = [
        cli("eval", questions, "--name", "before", "--json", *server.flags),
        cli("compile", questions, "--out", "p.json", "--json", *server.flags),
        cli("eval", questions, "--program", "p.json", "--name", "after", "--json", *server.flags),
    ]
    before, made, after = (each.json for each in results)
    mlflow = client()
    experiment = mlflow.get_experiment_by_name("films").experiment_id
    assert f"compareToRunUuid={before['run_id']}" in front_page(mlflow, experiment)
    results += [cli("eval", questions, "--name", "again", *server.flags), cli("compare", "before", "after", "--json")]
    assert [each.err.count("Warning") for each in results] == [0] * 5

    changed, first = mlflow.search_prompt_versions("sourcewise.auto.graph.select_path")
    assert (first.version, changed.version, changed.commit_message) == (1, 2, "labels")
    assert ("Who directed X?" in changed.template, "[demonstrations" in first.template) == (True, False)
    assert len(mlflow.search_prompt_versions("sourcewise.auto.graph.select_answers")) == 1
    assert not [each for each in mlflow.search_prompts() if "document" in each.name]

    run = mlflow.get_run(after["run_id"])
    (used,) = run.inputs.dataset_inputs
    assert (used.dataset.name, used.dataset.digest) == ("questions.csv test", after["parameters"]["data_hash"])
    assert sorted(each.name for each in mlflow.search_datasets([experiment])) == [
        "questions.csv test",
        "questions.csv train",
    ]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow.tracking_uri)
    records = mlflow.get_dataset(json.loads(used.dataset.source)["dataset_id"]).records
    assert {each.inputs["question"]: each.expectations["expected_response"] for each in records}[
        "Who directed Alien?"
    ] == "Ridley Scott"

    traces = mlflow.search_traces(locations=[experiment], run_id=after["run_id"])
    (trace,) = (each for each in traces if each.info.tags["question_id"] == "0")
    assessed = {each.name: each.value for each in trace.info.assessments}
    assert assessed == {"expected_response": "Ridley Scott", "hits@1": 1.0, "f1": 1.0}

    found, (compared,) = results[-1].json, mlflow.search_runs([experiment], "tags.kind = 'compare'")
    assert (compared.data.tags["verdict"], compared.data.metrics["wins"]) == (found["verdict"], found["wins"])
    assert front_page(mlflow, experiment).endswith(f"{compared.info.run_id}/artifacts/comparison.md")
    opening = compared.data.tags["mlflow.note.content"].splitlines()[0]
    assert f"{after['score']:.1%} against" in opening
    assert "changed_prompts.md" in opening
    assert {each.path for each in mlflow.list_artifacts(compared.info.run_id)} >= {"scores.png", "gained_and_lost.json"}

    logged = mlflow.get_logged_model(made["model_uri"].removeprefix("models:/"))
    assert {each.key: each.value for each in logged.metrics} == {"training_questions": 4, "score": after["score"]}
    files = [each for each in home.rglob("*") if each.is_file()]
    assert not [each for each in files if each.suffix == ".pkl" or KEY.encode() in each.read_bytes()]
    assert sorted(each.name for each in Path().iterdir()) == ["films.txt", "home", "p.json", "questions.csv"]
    command = [sys.executable, "-c", LOADING, made["model_uri"], server.url]
    (answer,) = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert (answer["values"], answer["evidence"][0]["relation"]) == (["Steven Spielberg"], "directed_by")


def test_a_model_does_not_default_to_a_file_that_needs_reading_options(cli, server, write, home):
    write("sales.csv", "day,amount\n01/02/2024,5\n")
    write("train.csv", "question,sql\nHow much?,SELECT sum(amount) FROM sales\n")
    cli("compile", "train.csv", "--source", "sales.csv", "--date-order", "dmy", "--out", "p.json", *server.flags)
    (described,) = home.rglob("MLmodel")
    assert "sales.csv" not in described.read_text()


def test_untracked_runs_are_compared_without_mlflow(cli, server, questions, home):
    for name in "ab":
        cli("eval", questions, "--name", name, "--no-track", *server.flags)
    assert (cli("compare", "a", "b").status, (home / "mlflow.db").exists()) == (0, False)


def post(url, body, **headers):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json", **headers})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            return reply.status, json.load(reply)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


@pytest.fixture
def served(cli, server, shop, write):
    write("train.csv", "question,sql\nHow many customers?,SELECT count(*) FROM customers\n")
    uri = cli("compile", "train.csv", "--source", shop, "--out", "p.json", "--json", *server.flags).json["model_uri"]
    command = [sys.executable, "-m", "sourcewise", "serve", shop, "--program", uri, "--port", "0", *server.flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ) as process:
        yield process.stdout.readline().split()[2]
        process.terminate()


def test_the_server_answers_at_once_and_refuses_bad_requests(served, server, shop):
    together = threading.Barrier(3, timeout=30)

    def writing(call):
        if "wait" in call.question:
            together.wait()
        return "SELEC" if "nonsense" in call.question else "SELECT name FROM customers WHERE country = 'Peru'"

    server.script = by_stage(WriteSql=writing, RepairSql="SELEC", RewriteQuestion="Who lives in Peru?")
    assert served.startswith("http://127.0.0.1:")
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda at: post(served, {"inputs": {"question": f"wait {at}?"}}), range(3)))
    assert [(status, said["predictions"][0]["values"]) for status, said in replies] == [(200, ["Ben"])] * 3
    assert server.calls[0].demos

    follow_up = {"question": "And there?", "history": [{"question": "In France?", "answer": "Ada"}]}
    for form in ("inputs", "dataframe_records"):
        status, said = post(served, {form: [follow_up, {"question": "nonsense"}]})
        assert status == 200, (form, said)
        assert [(each["status"], each["question"]) for each in said["predictions"]] == [
            ("answered", "Who lives in Peru?"),
            ("not_found", "nonsense"),
        ]

    assert post(served, {"instances": [{"question": "Who?"}]})[1]["predictions"][0]["values"] == ["Ben"]
    uneven = [{"question": "Who?", "choices": ["Ben", "\ud800"]}, {"question": "Who?", "history": [["\ud800", ["a"]]]}]
    assert post(served, {"inputs": uneven})[0] == 200

    sent = len(server.calls)
    for body, headers, status, phrase in (
        ({"inputs": {"question": "Who?", "source": str(shop)}}, {}, 400, "chosen at start-up"),
        ({"inputs": {"question": "Who?"}, "params": {"model": "other"}}, {}, 400, "chosen at start-up"),
        ({"inputs": {"question": " "}}, {}, 400, "The question is empty"),
        ({"inputs": {"question": 5}}, {}, 400, "as text"),
        ({"inputs": ["Who?", 5]}, {}, 400, "as text"),
        ({"inputs": {"question": "x" * 5000}}, {}, 400, "the limit is 4,000"),
        ({"inputs": {"question": "Who?", "choices": "a"}}, {}, 400, "`choices` is a list"),
        ({"inputs": {"question": "Who?", "history": "a"}}, {}, 400, "`history` is a list"),
        ({"inputs": ["Who?"] * 33}, {}, 400, "from 1 to 32"),
        (b"[" * 9000, {}, 400, "not usable JSON"),
        (b" " * 1_000_001, {}, 413, "1,000,000 bytes"),
        (b"question\nWho?", {"Content-Type": "text/plain"}, 415, "Send JSON"),
        ({"inputs": ["Who?"]}, {"Host": "other.example"}, 403, "its own address"),
    ):
        got, said = post(served, body, **headers)
        assert (got, phrase in said["message"], "stack_trace" in said) == (status, True, False), said
    assert len(server.calls) == sent

    server.script = lambda call: Reply("bad key", status=401)
    assert post(served, {"inputs": ["Who else?"]})[0] == 503


def test_serve_refuses_a_busy_port_and_an_unknown_model(cli, server, shop):
    assert cli("serve", shop, "--port", server.server_port, *server.flags).refused(2, "--port")
    assert cli("serve", shop, "--program", "models:/m-0", *server.flags).refused(2, "models:/m-0")


def test_the_dashboard_shows_a_warning_and_a_name_as_it_is_beside_the_verdict(cli, server, questions, client):
    server.script = copy_nearest_demo
    cli("eval", questions, "--name", "old", *server.flags)
    with Path("films.txt").open("a") as graph:
        graph.write("\nUp|directed_by|Pete Docter\n")
    cli("eval", questions, "--name", "new*", *server.flags)
    cli("compare", "old", "new*")
    mlflow = client()
    experiments = [each.experiment_id for each in mlflow.search_experiments()]
    (compared,) = mlflow.search_runs(experiments, "tags.kind = 'compare'")
    opening = compared.data.tags["mlflow.note.content"].partition("[")[0]
    assert opening.startswith(r"**Verdict on new\*: ")
    assert "differ in the content of films.txt" in opening
