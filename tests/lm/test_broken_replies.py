"""Replies that a server broke off, and errors whose status misleads."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import dspy
import pytest
from providers import anthropic_error, gemini_error, openai_error, openrouter_error, responded, success
from providers import pauses as pauses
from providers import provider as provider
from scripted import Reply, in_turn

import sourcewise
from sourcewise.core.errors import HomeError
from sourcewise.core.secrets import redact
from sourcewise.lm import errors
from sourcewise.lm.faults import is_outage
from sourcewise.lm.halting import judging_candidates

QUESTION = "Who directed Heat?"
CLAUDE = "anthropic/claude-sonnet-4-5"
GEMINI = "gemini/gemini-2.5-flash"
GPT = "openai/gpt-4.1-mini"
ROUTED = "openrouter/some/model"
WRONG = '{"path": "release_year"}'


@pytest.fixture
def dspy_cache(monkeypatch):
    monkeypatch.setattr(dspy, "cache", dspy.clients.Cache(False, True, None))


def streamed_answer(model, source):
    program = dspy.streamify(sourcewise.load_program("direct"))

    async def listen():
        with dspy.context(lm=model):
            return [each async for each in program(source=source, question="What happened?")]

    return asyncio.run(listen())[-1].answer


def failure_of(films, model):
    with pytest.raises(sourcewise.RunError) as caught:
        sourcewise.ask(films, QUESTION, model=model)
    return caught.value


@pytest.mark.parametrize("reason", ["error", "abort", "insufficient_system_resource", "never_heard_of"])
def test_a_broken_reply_is_retried_and_neither_used_nor_cached(cli, server, shop, reason):
    server.weights = "first"
    broken = Reply("SELECT name FROM customers", finish_reason=reason)
    command = ["ask", shop, "-q", "Who lives in Peru?", "--program", "direct", "--json", *server.flags]
    server.script = in_turn(broken)
    assert cli(*command).refused(1, reason)
    assert len(server.calls) == 3
    server.script = in_turn(broken, Reply("SELECT name FROM customers WHERE country = 'Peru'"))
    assert cli(*command).json["answer"] == "Ben"


@pytest.mark.parametrize("reason", ["eos", "end_turn", "STOP", "", None])
def test_other_words_for_a_whole_reply_are_taken(server, model, films, reason):
    server.script = in_turn(Reply("directed_by", finish_reason=reason))
    assert (sourcewise.ask(films, QUESTION, model=model).answer, len(server.calls)) == ("Michael Mann", 1)


@pytest.mark.parametrize(
    ("reason", "kind"), [("model_length", errors.CutReplyError), ("sensitive", errors.ModerationError)]
)
def test_other_words_for_a_cut_or_filtered_reply_fail_only_that_question(server, model, films, reason, kind):
    server.script = in_turn(Reply(WRONG, finish_reason=reason))
    assert (type(failure_of(films, model)), len(server.calls)) == (kind, 1)


@pytest.mark.parametrize(
    ("model", "body"),
    [
        (GEMINI, {"candidates": [{"content": {"parts": [{"text": WRONG}]}, "finishReason": "OTHER"}]}),
        (CLAUDE, {**success("/messages", WRONG), "stop_reason": "interrupted"}),
        (GPT, {**responded({"type": "output_text", "text": WRONG}), "status": "cancelled"}),
        (GPT, {**responded({"type": "output_text", "text": WRONG}), "status": "incomplete"}),
        ("ollama_chat/m", {"message": {"content": WRONG}, "done": False}),
        ("ollama_chat/m", {"message": {"content": WRONG}, "done": True, "done_reason": "unload"}),
    ],
)
def test_each_providers_broken_reply_is_retried(provider, films, model, body):
    provider.script = in_turn((200, body), "directed_by")
    assert sourcewise.ask(films, QUESTION, model=model).answer == "Michael Mann"


def test_a_broken_stream_is_retried(server, model, write):
    server.script = in_turn(Reply("It", finish_reason="abort"), Reply("It rained."))
    assert streamed_answer(model, write("tale.md", "It rained.")) == "It rained."
    assert [call.body["stream"] for call in server.calls] == [True, True]


def test_an_own_model_retries_a_broken_reply_and_does_not_cache_it(server, films, dspy_cache, pauses):
    lm = dspy.LM("hosted_vllm/mine", api_base=server.url, api_key="none", num_retries=1)
    server.script = in_turn(Reply(WRONG, finish_reason="error"))
    assert (type(failure_of(films, lm)), len(server.calls)) == (errors.UnavailableError, 2)
    server.script = in_turn("directed_by")
    assert sourcewise.ask(films, QUESTION, model=lm).answer == "Michael Mann"


def test_a_broken_reply_that_dspy_has_already_cached_is_asked_for_again(server, films, dspy_cache, monkeypatch):
    lm = dspy.LM("hosted_vllm/mine", api_base=server.url, api_key="none")
    server.script = in_turn(Reply(WRONG, finish_reason="error"), "directed_by")
    with monkeypatch.context() as unchecked:
        unchecked.setattr("sourcewise.lm.http.payloads._finish_reasons", lambda payload: {})
        assert sourcewise.ask(films, QUESTION, model=lm).answer == "1995"
    assert sourcewise.ask(films, QUESTION, model=lm).answer == "Michael Mann"


@pytest.mark.parametrize(
    ("model", "error"),
    [
        (GEMINI, gemini_error(503, "UNAVAILABLE", "The model is overloaded. Please try again later.")),
        (GPT, openai_error("The engine is currently overloaded.", status=503)),
        (ROUTED, openrouter_error(429, "Provider returned error", status=200, raw="Rate-limited upstream")),
        (ROUTED, openrouter_error(503, "No provider is available", status=200)),
        (ROUTED, (200, {"choices": [{"finish_reason": "error", "error": {"code": 429, "message": "Slow down"}}]})),
    ],
)
def test_an_overload_is_waited_for_a_minute(provider, films, pauses, model, error):
    provider.script = in_turn(error)
    failure = failure_of(films, model)
    assert (type(failure), "overloaded" in str(failure)) == (errors.UnavailableError, True)
    assert 60 < sum(pauses) < 70


def test_the_wait_that_a_gateway_asks_for_is_kept(server, model, films, pauses):
    _, body = openrouter_error(402, "Too much in flight", limit_source="openrouter_in_flight_budget")
    server.script = in_turn(Reply(json.dumps(body), 402, is_raw=True, headers={"Retry-After": 7}), "directed_by")
    assert (sourcewise.ask(films, QUESTION, model=model).answer, pauses) == ("Michael Mann", [7])


@pytest.mark.parametrize("connect", [sourcewise.connect, dspy.LM])
@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (openrouter_error(403, "Your input was flagged", reasons=["violence"], flagged_input="Heat"), "violence"),
        (
            openrouter_error(403, "Provider returned error", raw='{"error": {"message": "Unsafe input"}}'),
            "Unsafe input",
        ),
        (openrouter_error(403, "Provider returned error", status=200, raw="Blocked by policy"), "Blocked by policy"),
        (openai_error("The prompt triggered the content management policy.", "content_filter"), "management policy"),
    ],
)
def test_moderation_fails_only_its_question(provider, films, connect, error, shown):
    provider.script = lambda body: error if "gory" in json.dumps(body) else "directed_by"
    lm = connect(ROUTED, cache=False)
    blocked, answered = sourcewise.ask_all(films, ["Who directed the gory Heat?", "Who directed Jaws?"], model=lm)
    assert (shown in blocked.error, blocked.details["outage"]) == (True, False)
    assert (answered.answer, len(provider.bodies)) == (["Steven Spielberg"], 2)


def test_geminis_block_of_a_prompt_is_moderation_too(provider, films):
    provider.script = in_turn((200, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}))
    assert (type(failure_of(films, GEMINI)), len(provider.bodies)) == (errors.ModerationError, 1)


@pytest.mark.parametrize("is_own", [False, True])
def test_an_error_in_the_middle_of_a_stream_is_read(server, model, write, is_own):
    _, error = openrouter_error(403, "Provider returned error", raw="Unsafe output")
    events = [{"choices": [{"index": 0, "delta": {"content": "It"}}]}, error]
    server.script = in_turn(Reply("".join(f"data: {json.dumps(each)}\n\n" for each in events), is_raw=True))
    lm = dspy.LM("hosted_vllm/mine", api_base=server.url, api_key="none", cache=False) if is_own else model
    with pytest.RaisesGroup(pytest.RaisesExc(errors.ModerationError, match="Unsafe output"), allow_unwrapped=True):
        streamed_answer(lm, write("tale.md", "It rained."))


def test_what_a_gateways_provider_refused_is_adapted_to(provider, films):
    raw = json.dumps({"error": {"message": "Unsupported parameter: 'temperature'"}})
    refusal = openrouter_error(400, "Provider returned error", raw=raw)
    provider.script = lambda body: refusal if "temperature" in body else "directed_by"
    assert sourcewise.ask(films, QUESTION, model=ROUTED).answer == "Michael Mann"


@pytest.mark.parametrize(
    ("model", "error"),
    [
        (CLAUDE, anthropic_error(400, "invalid_request_error", "You have reached your specified API usage limits.")),
        (CLAUDE, anthropic_error(400, "invalid_request_error", "You have reached your workspace API usage limits.")),
        (GPT, openai_error("Billing hard limit has been reached", "billing_hard_limit_reached")),
        (ROUTED, openrouter_error(403, "Key limit exceeded")),
        (ROUTED, openrouter_error(402, "This request requires more credits", status=200)),
    ],
)
def test_a_usage_limit_ends_the_run(cli, provider, questions, model, error):
    provider.script = in_turn(error)
    assert cli("eval", questions, "--model", model, "--threads", 1, "--no-track").refused(1, "Cannot use")
    assert len(provider.bodies) == 1


@pytest.mark.parametrize(("model", "status"), [(GPT, 429), (ROUTED, 413)])
def test_a_request_too_large_for_a_rate_limit_is_not_retried(provider, films, model, status):
    said = "Request too large for m in organization org-1 on tokens per min (TPM): Limit 30000, Requested 41000."
    provider.script = in_turn(openai_error(said, "rate_limit_exceeded", status))
    failure = failure_of(films, model)
    assert (type(failure), len(provider.bodies)) == (errors.WindowError, 1)
    assert "--context-window to 30000" in str(failure)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [(Reply("Oops", 500), True), (Reply("{", is_raw=True), True), (Reply("No", 400), False), (Reply("?"), False)],
)
def test_an_outage_is_told_from_a_questions_own_failure(server, model, films, reply, expected):
    server.script = in_turn(reply)
    assert is_outage(failure_of(films, model)) is expected


def test_dspys_own_errors_are_told_apart_too():
    raised = [dspy.LMTimeoutError("Slow"), dspy.LMInvalidRequestError("No", status=400), ValueError()]
    assert list(map(is_outage, raised)) == [True, False, False]


def test_an_outage_ends_the_judging_of_candidates(server, model, films):
    server.script = in_turn(Reply("Oops", 500))
    assert not failure_of(films, model).ends_run
    with judging_candidates():
        assert failure_of(films, model).ends_run


def test_a_key_given_to_an_own_model_is_not_shown(server, films):
    server.script = in_turn(Reply("Incorrect API key provided: sk-my-own-key", 401))
    lm = dspy.LM("hosted_vllm/mine", api_base=server.url, api_key="sk-my-own-key", cache=False)
    assert "provided: ***" in str(failure_of(films, lm))


@pytest.mark.parametrize("name", ["AWS_BEARER_TOKEN_BEDROCK", "AZURE_OPENAI_KEY", "MYSQL_PWD"])
def test_keys_are_hidden_under_their_other_names(monkeypatch, name):
    monkeypatch.setenv(name, "s3cr3t-value\n")
    assert redact("Bad key s3cr3t-value at /models?key=AIza123") == "Bad key *** at /models?key=***"


@pytest.mark.parametrize("step", ["get", "put"])
def test_a_question_is_answered_though_the_cache_cannot_be_used(cli, server, films, monkeypatch, step):
    def fail(*_):
        raise HomeError("The store cannot be used", OSError("No space left on device"))

    monkeypatch.setattr(f"sourcewise.lm.calls.cache.CallCache.{step}", fail)
    result = cli("ask", films, "-q", QUESTION, "--json", *server.flags)
    assert (result.json["answer"], "not being cached" in result.err) == ("Michael Mann", True)


@pytest.mark.parametrize(("threads", "is_own"), [(16, False), (16, True), (110, False)])
def test_callers_that_share_a_model_make_exactly_as_many_calls_at_once_as_threads(server, films, threads, is_own):
    together = threading.Barrier(threads, timeout=60)
    changes = []

    def script(call):
        changes.append(1)
        together.wait()
        changes.append(-1)
        return "directed_by"

    def batch(number):
        asked = [f"Who directed Heat, take {number}.{each}?" for each in range(threads)]
        return sourcewise.ask_all(films, asked, model=lm, threads=threads)

    server.script = script
    lm = sourcewise.connect("scripted", base_url=server.url, cache=False)
    if is_own:
        lm = dspy.LM("hosted_vllm/mine", api_base=server.url, api_key="none", cache=False)
    with ThreadPoolExecutor() as pool:
        errors_met = {outcome.error for outcomes in pool.map(batch, range(3)) for outcome in outcomes}
    assert (errors_met, max(accumulate(changes))) == ({None}, threads)


def test_a_failure_names_its_status(cli, server, films):
    server.script = lambda call: Reply("boom", status=500)
    assert cli("ask", films, "-q", "Who directed Heat?", *server.flags).refused(1, "boom (HTTP 500)")
