"""Who may ask the scoring server, and how it holds up. Every server here listens on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import jsonschema
import pytest
from scripted import ScriptedServer, by_stage
from unsure import always, giving

import sourcewise
from sourcewise.serving.gate import MOST_CONNECTIONS
from sourcewise.serving.server import token_for

THREADS = 16
TOKEN = "a-given-token"
ON_A_PUBLIC_ADDRESS = """
from sourcewise.cli.main import main
from sourcewise.serving import server as serving
serving.is_loopback = lambda address: False
main()
"""


@contextmanager
def serving(folder, *flags, start=("-m", "sourcewise"), **variables):
    """Yields the port, and the rest of what the server prints."""
    source = folder / "t.csv"
    source.write_text("day,n\n" + "".join(f"0{1 + at % 2}/03/2024,{at}\n" for at in range(1500)))
    command = [sys.executable, *start, "serve", source, "--port", "0", *flags]
    environment = {**os.environ, "SOURCEWISE_HOME": str(folder / "home"), **variables}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield urlsplit(process.stdout.readline().split()[2]).port, process.stdout
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def shared_model():
    server = ScriptedServer()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def feedback_file(tmp_path_factory):
    return tmp_path_factory.mktemp("feedback") / "checked.csv"


@pytest.fixture(scope="module")
def port(shared_model, feedback_file, tmp_path_factory):
    flags = ["--threads", str(THREADS), "--out", feedback_file, *shared_model.flags]
    with serving(tmp_path_factory.mktemp("served"), *flags) as (port, _):
        yield port


def request(port, questions=None, **headers):
    """The status and body of the reply to these questions, or with none to /ping."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        if questions is None:
            connection.request("GET", "/ping", headers=headers)
        else:
            headers["Content-Type"] = "application/json"
            connection.request("POST", "/invocations", json.dumps({"inputs": questions}), headers)
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read().strip() or "null")


@pytest.mark.parametrize(
    "host",
    [
        "[x",
        "",
        "[::1",
        "localhost:x",
        "localhost:80:80",
        "a@localhost",
        "localhost/a",
        "local host",
        "localhost.a.test",
    ],
)
def test_a_malformed_or_foreign_host_is_refused(port, host):
    assert [request(port, Host=host)[0], request(port, ["Who?"], Host=host)[0]] == [403, 403]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9000", "127.0.0.1:1"])
def test_the_servers_own_names_are_taken(port, host):
    assert request(port, Host=host)[0] == 200


@pytest.mark.parametrize(
    "sent", [b"", b"GET /pi", b"POST /invocations HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{"]
)
def test_silent_connections_shut_nobody_out(port, shared_model, sent):
    shared_model.script = by_stage(WriteSql="SELECT 7")
    with ExitStack() as held:
        for _ in range(260):
            held.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(sent)
        assert request(port)[0] == 200
        assert request(port, ["Well?"])[1]["predictions"][0]["values"] == [7]


def test_past_the_limit_the_longest_silent_connection_goes(port):
    resource = pytest.importorskip("resource")
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 2 * MOST_CONNECTIONS:
        pytest.skip("this process may not open that many files")
    with ExitStack() as held:
        silent = [held.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(MOST_CONNECTIONS)]
        assert request(port)[0] == 200
        silent[0].settimeout(30)
        assert silent[0].recv(1) == b""


@pytest.mark.parametrize(("clients", "questions"), [(THREADS, 1), (3, THREADS)])
def test_threads_is_the_number_of_calls_at_once(port, shared_model, clients, questions):
    together = threading.Barrier(THREADS, timeout=30)
    one_too_many = threading.Event()
    under_way = set()

    def writing(call):
        under_way.add(call.question)
        if len(under_way) > THREADS:
            one_too_many.set()
        together.wait()
        one_too_many.wait(0.3)
        under_way.remove(call.question)
        return "SELECT 7"

    shared_model.script = by_stage(WriteSql=writing)
    batches = [[f"Of {clients}, {client} and {at}?" for at in range(questions)] for client in range(clients)]
    with ThreadPoolExecutor(clients) as pool:
        replies = list(pool.map(lambda batch: request(port, batch)[1], batches))
    assert [each["values"] for reply in replies for each in reply["predictions"]] == [[7]] * clients * questions
    assert not one_too_many.is_set()


def test_every_value_and_reading_and_both_queries_are_sent(port, shared_model):
    def answer(sql):
        shared_model.script = by_stage(WriteSql=sql)
        return request(port, [f"What is {sql}?"])[1]["predictions"][0]

    assert answer("SELECT n FROM t")["values"] == list(range(1500))
    readings = answer("SELECT n FROM t WHERE day >= '2024-02-01'")["readings"]
    assert sorted(len(each["values"]) for each in readings) == [750, 1500]
    assert answer("SELECT max(n) / 2 FROM t")["evidence"][0]["written"] == "SELECT max(n) / 2 FROM t"


def test_the_openapi_document_describes_what_is_sent_and_returned(port, shared_model):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", "/openapi.json")
        document = json.load(connection.getresponse())
    route = document["paths"]["/invocations"]["post"]

    def fits(data, part):
        schema = {**part["content"]["application/json"]["schema"], "components": document["components"]}
        return jsonschema.Draft202012Validator(schema).is_valid(data)

    for at, sql in enumerate(["SELECT max(n) / 2 FROM t", "SELECT n FROM t WHERE day >= '2024-02-01'", "none"]):
        shared_model.script = by_stage(WriteSql=sql, RewriteQuestion=f"What is number {at}?")
        questions = [{"question": "And now?", "history": [[f"What was {at}?", "7"]]}]
        assert fits({"inputs": questions}, route["requestBody"])
        _, reply = request(port, questions)
        assert fits(reply, route["responses"]["200"])
    del reply["predictions"][0]["values"]
    assert not fits(reply, route["responses"]["200"])

    refused = {"question": "Who?", "source": "other.csv"}
    assert not fits({"inputs": refused}, route["requestBody"])
    assert fits(request(port, refused)[1], route["responses"]["4XX"])
    assert "requestBody" in document["paths"]["/answers"]["post"]


def test_the_pages_feedback_goes_to_the_named_file(port, shared_model, feedback_file):
    def post(path, body):
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
            return json.loads(connection.getresponse().read().splitlines()[-1])

    shared_model.script = by_stage(WriteSql="SELECT 7")
    answer = post("/answers", {"question": "How many days has a week?"})
    post(f"/answers/{answer['id']}/feedback", {"kind": "right"})
    assert "How many days has a week?,7,SELECT 7" in feedback_file.read_text()


def test_a_doubtful_question_is_escalated(server, tmp_path):
    giving(server, by_stage(WriteSql="SELECT 7"), always(0.2))
    with serving(tmp_path, *server.flags, "--escalate", "stronger", "--escalate-url", server.url) as (port, _):
        (answer,) = request(port, ["Well?"])[1]["predictions"]
    assert (answer["model"], answer["escalated_from"]["model"]) == ("stronger", "scripted")


def test_only_loopback_goes_without_a_token(monkeypatch):
    monkeypatch.delenv("SOURCEWISE_TOKEN", raising=False)
    assert [token_for(address) for address in ("127.0.0.1", "127.0.0.2", "::1")] == [None] * 3
    tokens = {token_for(address) for address in ("0.0.0.0", "::", "192.0.2.1")}
    assert [len(token) >= 32 for token in tokens] == [True] * 3
    monkeypatch.setenv("SOURCEWISE_TOKEN", "two words")
    with pytest.raises(sourcewise.InputError, match="SOURCEWISE_TOKEN"):
        token_for("0.0.0.0")


@pytest.mark.parametrize("setup", [{"start": ("-c", ON_A_PUBLIC_ADDRESS)}, {"SOURCEWISE_TOKEN": TOKEN}])
def test_a_token_is_needed_and_never_stored(server, tmp_path, setup):
    server.script = by_stage(WriteSql="SELECT 7")
    with serving(tmp_path, *server.flags, **setup) as (port, printed):
        token = setup.get("SOURCEWISE_TOKEN") or printed.readline().split()[-1]
        for wrong in ("", "Bearer", f"Bearer {token}x", f"Basic {token}", "Bearer é"):
            assert request(port, ["Well?"], Authorization=wrong)[0] == 401
        assert (request(port, ["Well?"])[0], request(port)[0], server.calls) == (401, 200, [])
        assert request(port, ["Well?"], Authorization=f"Bearer {token}", Host="answers.example")[0] == 200
        assert request(port, ["Well?"], Authorization=f"Bearer {token}", Host="[x")[0] == 403
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and token.encode() in path.read_bytes()]
