"""Other weights behind the same name are never scored from old replies."""

import itertools
import os

import dspy
import pytest
from providers import openai_error, success
from providers import provider as provider
from scripted import in_turn
from stories import story

import sourcewise
from sourcewise.core.store import store
from sourcewise.lm.providers import has_known_weights, identity_of

QUESTION = "Who directed Heat?"
_requests = itertools.count()


def vllm(weights):
    return {"/v1/models": {"data": [{"id": "m", "root": weights, "created": next(_requests)}]}}


def llama_cpp(weights):
    entry = {"id": "m", "created": next(_requests), "meta": {"n_params": 8_000_000_000, "size": 99}}
    return {
        "/v1/models": {"data": [entry]},
        "/props": {"model_path": f"{weights}.gguf", "is_sleeping": next(_requests)},
    }


def llama_cpp_adapter(weights):
    return {**llama_cpp("base"), "/lora-adapters": [{"id": 0, "path": weights, "scale": 1.0}]}


def lm_studio(weights):
    return {"/api/v0/models": {"data": [{"id": "m", "quantization": weights, "state": next(_requests)}]}}


def ollama(weights):
    tags = [{"name": "other:latest", "digest": next(_requests)}, {"name": "m:latest", "digest": weights}]
    return {
        "/api/version": {"version": "1"},
        "/api/show": {"parameters": "num_ctx 9000"},
        "/api/tags": {"models": tags},
    }


@pytest.fixture
def served(provider):
    return sourcewise.connect("m", base_url=f"{provider.url}/v1")


@pytest.fixture
def calls_of_an_eval(provider, questions):
    def run(model):
        provider.bodies.clear()
        assert sourcewise.evaluate("structgpt", questions, model=model, limit=3, threads=1, track=False).errors == 0
        return len(provider.bodies)

    provider.script = in_turn("none")
    return run


@pytest.mark.parametrize("pages", [vllm, llama_cpp, llama_cpp_adapter, lm_studio, ollama])
def test_replies_are_replayed_for_the_same_weights_only(provider, served, calls_of_an_eval, pages):
    calls = []
    for weights in ("first", "first", "second", "first"):
        provider.pages = pages(weights)
        calls.append(calls_of_an_eval(served))
    assert calls == [calls[0], 0, calls[0], 0] != [0] * 4


@pytest.mark.parametrize(
    ("connect", "name", "pages"),
    [
        (sourcewise.connect, "ollama_chat/m", ollama),
        (sourcewise.connect, "hosted_vllm/m", vllm),
        (dspy.LM, "hosted_vllm/m", vllm),
    ],
)
def test_so_they_are_for_a_server_that_is_named_by_its_kind(
    provider, calls_of_an_eval, monkeypatch, connect, name, pages
):
    monkeypatch.setattr(dspy, "cache", dspy.clients.Cache(False, True, None))
    calls = []
    for weights in ("first", "first", "second"):
        provider.pages = pages(weights)
        calls.append(calls_of_an_eval(connect(name)))
    assert calls == [calls[0], 0, calls[0]] != [0] * 3


@pytest.mark.parametrize("entry", [{"id": "m"}, {"id": "m", "root": "m", "created": 1, "owned_by": "me"}])
def test_a_server_that_says_only_the_name_is_asked_again(provider, served, calls_of_an_eval, entry):
    provider.pages = {"/v1/models": {"data": [entry]}}
    assert calls_of_an_eval(served) == calls_of_an_eval(served) > 0
    assert not has_known_weights(served)
    with store() as db:
        assert db.execute("SELECT count(*) FROM calls").fetchone() == (0,)


def test_dspys_own_cache_does_not_score_such_a_server_either(calls_of_an_eval, monkeypatch):
    monkeypatch.setattr(dspy, "cache", dspy.clients.Cache(False, True, None))
    lm = dspy.LM("hosted_vllm/m")
    assert calls_of_an_eval(lm) == calls_of_an_eval(lm) > 0


def test_weights_written_over_their_local_file_are_other_weights(provider, served, write):
    provider.pages = vllm(str(write("checkpoint/model.safetensors", "first").parent))
    before = identity_of(served)
    assert identity_of(served) == before
    write("checkpoint/model.safetensors", "second")
    assert identity_of(served) != before


def test_a_stopped_run_is_resumed_from_its_replies_and_no_other_is(cli, server, films, write):
    asked = write(
        "asked.csv",
        "question,answer,source\n"
        + "".join(f"Who directed {film}?,x,films.txt\n" for film in ("Heat", "Jaws", "Duel")),
    )
    ask = ["ask", films, "--questions", asked, "--out", "answers.csv", "--threads", 1, *server.flags]
    assert cli(*ask, "--max-calls", 2).refused(1, "cap of 2")
    assert cli("eval", asked, "--no-track", "--json", *server.flags).json["usage"]["replayed_calls"] == 0
    assert cli(*ask, "--max-calls", 1).status == 0
    server.calls.clear()
    assert (cli(*ask).status, len(server.calls)) == (0, 3)


def test_after_an_outage_only_the_failed_questions_are_asked_again(provider, served, films):
    asked = [QUESTION, "Who directed Jaws?"]
    provider.script = in_turn("directed_by", openai_error("Oops", status=500))
    sourcewise.ask_all(films, asked, model=served, threads=1)
    provider.script = in_turn("directed_by")
    assert [each.usage.replayed_calls for each in sourcewise.ask_all(films, asked, model=served)] == [1, 0]


@pytest.mark.parametrize("name", ["claude-sonnet-4-5-20250929", "claude-sonnet-4-6", "claude-opus-5"])
def test_a_hosted_snapshot_is_replayed(calls_of_an_eval, name):
    model = f"anthropic/{name}"
    assert calls_of_an_eval(model) > calls_of_an_eval(model) == 0


def test_a_hosted_alias_is_replayed_once_a_new_reply_names_the_same_snapshot(provider, calls_of_an_eval):
    calls = []
    for named in ("20250929", "20250929", "20260301", "latest", "latest"):
        provider.script = in_turn((200, {**success("/messages", "none"), "model": f"claude-sonnet-4-5-{named}"}))
        calls.append(calls_of_an_eval("anthropic/claude-sonnet-4-5"))
    assert calls == [calls[0], 1, calls[0], calls[0], calls[0]] != [1] * 5


def test_a_local_files_content_counts_even_with_its_size_and_date_put_back(write, tmp_path, monkeypatch):
    def fingerprint(content):
        os.utime(write("m.gguf", content), ns=(1, 1))
        return sourcewise.connect("local/m.gguf").engine.backend.fingerprint.declared()

    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    assert fingerprint("GGUF one") != fingerprint("GGUF two")
    assert fingerprint("GGUF one") == fingerprint("GGUF one")


@pytest.mark.parametrize("is_from_an_earlier_release", [True, False])
def test_a_memory_outlasts_the_upgrade_but_not_its_weights(provider, write, is_from_an_earlier_release):
    def calls(question):
        model = sourcewise.connect("m", base_url=f"{provider.url}/v1", cache=False)
        return sourcewise.ask(
            book, question, program="readagent", settings={"pagination": "uniform"}, model=model
        ).usage.calls

    book = write("book.md", story(1500))
    provider.script = lambda body: "page 1" if "response_format" in body else "It rained."
    # Earlier releases kept a memory under the key that a server which says nothing still gets.
    provider.pages = {} if is_from_an_earlier_release else vllm("first")
    first = calls("Who came?")
    provider.pages = vllm("second")
    assert calls("Who left?") == (2 if is_from_an_earlier_release else first)
    assert first > 2


def test_kept_vectors_are_not_mixed_with_another_embedders_or_used_when_damaged(cli, server, write, home, monkeypatch):
    def texts_embedded():
        server.embedded.clear()
        assert cli("ask", book, "-q", "Who came?", *flags).status == 0
        return len(server.embedded)

    book = write("book.md", story(9000))
    flags = ["--program", "retrieve", "--set", "search=embeddings", "--embedder", "tiny", *server.flags]
    first = texts_embedded()
    assert texts_embedded() == 2 < first
    monkeypatch.setattr("scripted._embedding", lambda index, text: {"index": index, "embedding": [len(text), 0, 1]})
    assert texts_embedded() == first
    for kept in (home / "imports").glob("*.npy"):
        kept.write_bytes(kept.read_bytes()[:-8])
    assert texts_embedded() == first
