import socket
from concurrent.futures import ThreadPoolExecutor, wait

import dspy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Reply, in_turn
from stories import story

import sourcewise
from sourcewise.core.store import store
from sourcewise.lm.tokens import estimate_tokens

QUESTION = "Who directed Heat?"
KEY = "sk-very-secret-key"


@pytest.fixture
def ask(cli, server, films):
    return lambda *flags: cli("ask", films, "-q", QUESTION, *server.flags, "--json", *flags)


def test_the_request_is_plain_chat_with_a_schema_and_little_framing(ask, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    ask("--set", "max_hops=1")
    (call,) = server.calls
    assert (call.path, call.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    logprobs = {"logprobs", "top_logprobs"}
    assert set(call.body) == {"model", "messages", "max_tokens", "temperature", "response_format", *logprobs}
    assert (call.body["model"], call.body["temperature"]) == ("scripted", 0)
    assert [message["role"] for message in call.body["messages"]] == ["system", "user"]
    assert call.system.startswith("Relations: directed_by, release_year, starred\n\n")
    assert call.schema == {"type": "string", "enum": ["directed_by", "release_year", "starred", "none"]}
    assert len("".join(call.texts)) < 500


def test_a_users_own_dspy_model_gets_the_source_and_constraints(server, films):
    lm = dspy.LM("hosted_vllm/mine", api_base=server.url, api_key="none", cache=False)
    with dspy.context(lm=lm):
        answer = sourcewise.load_program("structgpt")(source=films, question=QUESTION)
        assert dspy.settings.adapter is None
    assert isinstance(answer, dspy.Prediction)
    assert (answer.values, answer.usage.calls, answer.usage.cached_tokens) == (["Michael Mann"], 1, 3)
    assert server.calls[0].system.startswith("Relations:")
    assert "directed_by" in server.calls[0].options


def test_hidden_thinking_in_a_servers_total_counts_as_written(ask, server):
    server.script = in_turn(Reply('"directed_by"', prompt_tokens=100, total_tokens=130))
    usage = ask().json["usage"]
    assert (usage["prompt_tokens"], usage["completion_tokens"]) == (100, 30)


def test_a_finished_call_is_replayed_with_its_usage(ask, server):
    server.weights = "first"
    first = ask().json["usage"]
    second = ask().json["usage"]
    assert len(server.calls) == 1
    assert second == {**first, "replayed_calls": 1}
    ask("--no-cache")
    ask("--model", "another")
    assert len(server.calls) == 3


def test_two_servers_with_one_model_name_share_no_answers(ask, server):
    other = type(server)()
    other.script = in_turn("release_year")
    try:
        assert (ask().json["answer"], ask("--base-url", other.url).json["answer"]) == ("Michael Mann", "1995")
    finally:
        other.stop()


@pytest.mark.parametrize(
    "cut", [Reply('{"path": "directed_by"}', finish_reason="length"), Reply('<think>maybe {"path": "directed_by"}')]
)
def test_a_cut_reply_is_neither_used_nor_cached(ask, server, cut):
    server.script = in_turn(cut, "release_year")
    assert ask().refused(1, "not used")
    assert ask().json["answer"] == "1995"


@pytest.mark.parametrize(
    "reply",
    ["release_year", '"Release_Year".', '```json\n{"path": "release_year"}\n```', "<think>hm</think>\nrelease_year"],
)
def test_a_server_that_ignores_the_schema_is_still_understood(ask, server, reply):
    server.script = in_turn(Reply(reply))
    assert ask().json["answer"] == "1995"


def test_an_invalid_choice_is_asked_for_once_more_with_the_options_listed(ask, server):
    server.script = in_turn(Reply("It must be release_year or so"))
    assert ask().refused(1, "not one of the options")
    assert ["\nstarred\n" in call.question for call in server.calls] == [False, True]


def test_a_server_that_refuses_schemas_gets_the_options_in_the_prompt(ask, server):
    server.script = lambda call: Reply("response_format is not supported", 400) if call.field else "release_year"
    assert ask().json["answer"] == "1995"


def test_passing_faults_are_retried_a_bounded_number_of_times(ask, server):
    server.script = in_turn(Reply("slow down", 429), Reply("oops", 500), "directed_by")
    assert ask("--no-cache").json["answer"] == "Michael Mann"
    server.calls.clear()
    server.script = in_turn(Reply("oops", 500))
    assert ask().refused(1, "oops")
    assert len(server.calls) == 3


def test_a_prompt_past_the_window_is_never_sent(cli, server, films):
    result = cli("ask", films, "-q", QUESTION + " word" * 400, *server.flags, "--context-window", 300)
    assert result.refused(1, "--context-window")
    assert server.calls == []


def test_a_server_that_cuts_the_prompt_silently_earns_a_warning(server, model, write):
    graph = write("g.txt", "".join(f"Film number {number}|has_genre|Drama\n" for number in range(200)))
    server.script = in_turn(Reply("Drama", prompt_tokens=100))
    answer = sourcewise.ask(graph, "Which genre?", program="direct", model=model, settings={"max_triples": 200})
    assert "num_ctx" in answer.warnings[0]


def test_the_reply_to_a_prompt_that_was_surely_cut_is_neither_used_nor_cached(cli, server, write):
    server.weights = "first"
    command = ["ask", write("book.md", story(3500)), "-q", "What came?", "--program", "direct", *server.flags]
    server.script = in_turn(Reply("Snow.", prompt_tokens=2048), Reply("Rain."))
    assert cli(*command).refused(1, "only 2,051 tokens", "--context-window")
    assert cli(*command, "--json").json["answer"] == "Rain."


def test_a_server_that_refuses_every_request_ends_the_run(cli, server, questions):
    server.script = in_turn(Reply("This organization has been disabled.", 400))
    assert cli("eval", questions, "--no-track", *server.flags).refused(1, "8 calls in a row", "disabled")


def test_a_wrong_key_is_named_but_not_shown(ask, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script = in_turn(Reply(f"Incorrect API key provided: {KEY}", 401))
    result = ask()
    assert result.refused(1, "OPENAI_API_KEY")
    assert (KEY not in result.err, len(server.calls)) == (True, 1)


def test_an_unreachable_server_is_named(ask):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        assert ask("--base-url", url).refused(1, f"Cannot reach {url}")


def test_a_model_that_the_server_lacks_is_named(ask, server):
    server.script = in_turn(Reply("The model `scripted` does not exist", 404))
    assert ask().refused(2, "Unknown model 'scripted'")


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--model", "no-such-model"], "Unknown model"),
        (["--model", "local/missing.gguf"], "Unknown model"),
        (["--model", "local/films.txt"], "not a GGUF"),
        (["--base-url", "localhost:80", "--model", "m"], "not an address"),
    ],
)
def test_an_unusable_model_name_is_refused(cli, films, flags, phrase):
    assert cli("ask", films, "-q", QUESTION, *flags).refused(2, phrase)


def test_the_default_model_is_introduced_once(capsys):
    sourcewise.connect()
    sourcewise.connect()
    assert capsys.readouterr().err.count("It is a small model") == 1


@given(st.text(), st.text())
def test_the_token_estimate_never_shrinks_as_text_grows(start, rest):
    assert estimate_tokens(f"{start}\n{rest}") >= max(estimate_tokens(start), estimate_tokens(rest))


def test_an_unusable_reply_is_not_replayed(ask, server):
    server.script = in_turn(Reply("Service busy"), Reply("Service busy"), "release_year")
    assert ask().status == 1
    assert ask().json["answer"] == "1995"


def test_a_cut_reply_does_not_stay_in_dspys_own_cache(server, films, monkeypatch):
    monkeypatch.setattr(dspy, "cache", dspy.clients.Cache(False, True, None))
    server.script = in_turn(Reply("dire", finish_reason="length"), "release_year")
    lm = dspy.LM("hosted_vllm/mine", api_base=server.url, api_key="none")
    with pytest.raises(sourcewise.RunError, match="cut off"):
        sourcewise.ask(films, QUESTION, model=lm)
    assert sourcewise.ask(films, QUESTION, model=lm).answer == "1995"


def test_options_listed_for_a_server_without_schemas_must_fit_the_window_too(cli, server, write):
    hub = write("hub.txt", "".join(f"Heat|relation_with_a_long_name_{n}|value {n}\n" for n in range(100)))
    server.script = in_turn(Reply("response_format is not supported", 400))
    assert cli("ask", hub, "-q", QUESTION, *server.flags, "--context-window", 1400).refused(1, "--context-window")
    assert len(server.calls) == 1


def test_a_thread_that_is_held_up_in_the_store_does_not_fail_the_others(server, films, monkeypatch):
    monkeypatch.setattr("sourcewise.core.store.LOCK_WAIT_SECONDS", 0)
    model = sourcewise.connect("scripted", base_url=server.url, context_window=8192)
    with ThreadPoolExecutor() as pool:
        with store() as db:
            db.execute("DELETE FROM calls")
            asking = pool.submit(sourcewise.ask, films, QUESTION, model=model)
            wait([asking], timeout=1)
        assert asking.result().status == "answered"
