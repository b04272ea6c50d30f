import json
import os
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest.mock import Mock

import pytest
from scripted import by_field, first_option, in_turn
from stories import careful_reader, story

from sourcewise.experiments.tracking.connection import open_experiment

KEY = "sk-very-secret-key"


def test_mlflow_holds_parameters_metrics_traces_and_the_program_but_no_key(cli, server, questions, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script = by_field(suffices=in_turn(False, True))
    assert cli("compile", questions, "--set", "strategy=stepwise", "--out", "p.json", *server.flags).status == 0
    result = cli("eval", questions, "--program", "p.json", "--threads", 1, *server.flags, "--json")
    assert "Warning" not in result.err

    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home / 'mlflow.db'}")
    client = mlflow.MlflowClient()
    run = client.get_run(result.json["run_id"])
    assert (run.info.run_name, run.info.status) == ("auto-labels", "FINISHED")
    assert (run.data.params["model"], run.data.params["setting.strategy"]) == ("scripted", "stepwise")
    assert run.data.metrics["hits_at_1"] == run.data.metrics["score"] == result.json["score"]
    logged = mlflow.artifacts.load_text(f"{run.info.artifact_uri}/program.json")
    assert json.loads(logged) == json.loads(Path("p.json").read_text())

    traces = client.search_traces(locations=[run.info.experiment_id], run_id=run.info.run_id)
    (first,) = (trace for trace in traces if trace.info.tags["question_id"] == "0")
    assert len(traces) == 8
    assert [span.name for span in first.data.spans][:3] == ["auto", "SelectRelations", "JudgeSufficiency"]
    assert not [path for path in home.parent.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert not Path("mlruns").exists()


def test_a_dead_tracking_server_costs_one_warning(cli, server, questions, monkeypatch):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        result = cli("eval", questions, *server.flags, "--json")
    assert (result.json["n"], result.err.count("Warning")) == (8, 1)


def test_the_dashboard_refuses_a_port_in_use(cli, server):
    assert cli("dashboard", "--port", server.server_port).refused(2, "--port")


def test_a_tracking_server_that_stops_mid_run_costs_one_warning(cli, questions, server, monkeypatch, tmp_path):
    class Tracking(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = json.dumps({"experiment": {"experiment_id": "1"}, "run": {"info": {"run_id": "a" * 32}}}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    tracking = HTTPServer(("127.0.0.1", 0), Tracking)
    threading.Thread(target=tracking.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{tracking.server_port}")

    def script(call):
        tracking.shutdown()
        tracking.server_close()
        return first_option(call)

    server.script = script
    result = cli("eval", questions, "--out", "out.jsonl", "--json", *server.flags)
    assert (result.json["run_id"], result.err.count("Warning")) == ("a" * 32, 1)
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 8


def test_a_trace_of_a_long_document_stays_small(cli, write, server, home):
    from mlflow.tracing.client import TracingClient

    assert write("book.txt", story(5600)).stat().st_size > 30_000
    data = write("q.csv", "question,answer,source\nWho came?,rain,book.txt\n")
    server.script = careful_reader
    cli("eval", data, "--program", "readagent", *server.flags)
    (trace,) = TracingClient(f"sqlite:///{home / 'mlflow.db'}").search_traces(locations=["1"])
    assert len(trace.data.spans) > 20
    assert len(trace.to_json()) < 60_000


def test_tracking_goes_on_after_its_experiment_is_deleted(cli, server, questions, home):
    import mlflow

    command = ("eval", questions, "--json", "--no-cache", *server.flags)
    assert cli(*command, "--max-calls", 2).status == 1
    client = mlflow.MlflowClient(f"sqlite:///{home / 'mlflow.db'}")
    client.delete_experiment(client.get_experiment_by_name("sourcewise").experiment_id)
    results = [cli(*command), cli(*command)]  # the first continues a run that was deleted with it
    assert [each.err.count("Warning") for each in results] == [0, 0]
    tracked = client.search_runs([client.get_experiment_by_name("sourcewise-2").experiment_id])
    assert [run.data.metrics["score"] for run in tracked] == [results[0].json["score"]] * 2


class Databricks(BaseHTTPRequestHandler):
    """Takes only experiments that are named by a path, as Databricks does, and no traces."""

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        self.server.requests.append((self.path, sent))
        run = {"info": {"run_id": "a" * 32, "artifact_uri": self.server.artifacts}}
        status, body = 200, {"experiment_id": "1", "run": run, "run_info": run["info"]}
        if "get-by-name" in self.path or "traces" in self.path:
            status, body = 404, {"error_code": "RESOURCE_DOES_NOT_EXIST"}
        elif self.path.endswith("/Me"):
            body = self.server.user
        elif self.path.endswith("experiments/create") and not sent["name"].startswith("/"):
            status, body = 400, {"error_code": "INVALID_PARAMETER_VALUE"}
        self.send_response(status)
        self.send_header("Content-Length", str(len(json.dumps(body))))
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


@contextmanager
def stand_in(folder):
    with HTTPServer(("127.0.0.1", 0), Databricks) as workspace:
        workspace.requests = []
        workspace.user = {}
        workspace.artifacts = (folder / "artifacts").as_uri()
        threading.Thread(target=workspace.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield workspace
        finally:
            workspace.shutdown()


@pytest.mark.parametrize(("user", "folder"), [({"userName": "ada"}, "/Users/ada"), ({}, "/Shared")])
def test_databricks_gets_an_experiment_path_and_the_scores(new_process, server, questions, tmp_path, user, folder):
    with stand_in(tmp_path) as workspace:
        workspace.user = user
        host = {"DATABRICKS_HOST": f"http://127.0.0.1:{workspace.server_port}", "DATABRICKS_TOKEN": "not-a-token"}
        result = new_process("eval", questions, "--json", *server.flags, MLFLOW_TRACKING_URI="databricks", **host)
    assert "tracking stopped" not in result.err
    assert result.err.count("not its traces") == 1
    assert f"{folder}/sourcewise" in [sent.get("name") for _, sent in workspace.requests]
    assert "score" in [metric["key"] for _, sent in workspace.requests for metric in sent.get("metrics", ())]


@pytest.mark.parametrize(
    ("uri", "is_remote"),
    [
        ("azureml://region.api.example/mlflow/v1.0/subscriptions/1", True),
        ("arn:aws:sagemaker:eu-west-1:123456789012:mlflow-tracking-server/runs", True),
        ("HTTPS://mlflow.example", True),
        ("databricks-uc", True),
        ("plugin+https://mlflow.example", True),
        ("postgresql+psycopg://db.example/runs", False),
        ("file:///srv/runs", False),
        ("runs", False),
        (r"C:\runs", False),
    ],
)
def test_a_service_keeps_its_own_artifacts(uri, is_remote, monkeypatch, home):
    client = Mock(**{"get_experiment_by_name.return_value": None})
    monkeypatch.setattr("mlflow.MlflowClient", lambda uri: client)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    open_experiment()
    client.create_experiment.assert_called_once_with("sourcewise", None if is_remote else (home / "artifacts").as_uri())


def test_the_dashboard_leaves_a_service_to_its_own(cli, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "azureml://region.api.example/mlflow")
    assert "its own dashboard" in cli("dashboard").out


@pytest.mark.parametrize(("host", "variable"), [("127.0.0.1", "HTTP_PROXY"), ("localhost", "all_proxy")])
def test_tracking_on_loopback_uses_no_proxy(cli, server, questions, tmp_path, monkeypatch, host, variable):
    with stand_in(tmp_path) as tracking, stand_in(tmp_path) as proxy:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{host}:{tracking.server_port}")
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/runs")
        monkeypatch.setenv(variable, f"http://127.0.0.1:{proxy.server_port}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "inside.example")
        assert cli("eval", questions, "--limit", 1, *server.flags).status == 0
    assert proxy.requests == []
    assert "score" in [metric["key"] for _, sent in tracking.requests for metric in sent.get("metrics", ())]
    assert os.environ["NO_PROXY"] == f"inside.example,{host}"
