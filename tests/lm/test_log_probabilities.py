import json
import math

import dspy
import pytest
from providers import provider as provider
from providers import responded, success
from scripted import Reply, by_stage, in_turn
from unsure import SURE, UNSURE, always, giving

import sourcewise
from sourcewise.lm.context import sampling
from sourcewise.lm.metering import metered
from sourcewise.lm.stage import Stage

COUNT = "SELECT count(*) FROM customers"
QUESTION = "How many customers are there?"
counts = by_stage(WriteSql=COUNT)


def asked(server):
    return [bool(call.body.get("logprobs")) for call in server.calls]


def doubting(word):
    return lambda call, token: UNSURE if token == word else SURE


def test_the_probability_is_null_where_the_server_gives_none(cli, server, shop):
    server.script = counts
    answer = cli("ask", shop, "-q", QUESTION, *server.flags, "--json").json
    assert (answer["values"], answer["probability"], answer["model"]) == ([3], None, "scripted")
    assert "doubtful" not in cli("ask", shop, "-q", QUESTION, *server.flags).out


def test_the_terminal_says_when_an_answer_is_doubtful(cli, server, shop):
    giving(server, counts, always(UNSURE))
    shown = cli("ask", shop, "-q", QUESTION, *server.flags).out
    assert shown.startswith("3\nThis answer is doubtful: the chance that it is right is about 20%.")
    assert len(server.calls) == 1


@pytest.mark.parametrize(("probability", "is_doubtful"), [(0.3, False), (0.05, True)])
def test_a_query_is_not_doubtful_for_its_wording(server, model, shop, probability, is_doubtful):
    query = "SELECT count(*) AS total FROM customers AS c;"
    giving(server, by_stage(WriteSql=query), lambda call, token: probability if token in ("total", "c") else SURE)
    assert bool(sourcewise.ask(shop, QUESTION, model=model).doubt) == is_doubtful


def test_a_long_reply_is_not_doubtful_for_its_length(server, model, shop, write):
    query = "SELECT count(*) FROM customers WHERE country = 'France' OR country = 'Peru' OR name = 'Ada'"
    giving(server, by_stage(WriteSql=query), always(0.9))
    assert not sourcewise.ask(shop, QUESTION, model=model).doubt

    text = "The keeper hid the stone under the ninth stair, because the tide never came so high."
    giving(server, lambda call: text, doubting("because"))
    assert not sourcewise.ask(write("story.txt", text), "Where is the stone, and why?", model=model).doubt


@pytest.mark.parametrize(
    "reply",
    [
        COUNT,
        f"<think>perhaps</think>\n{COUNT}",
        f"Sql: {COUNT}\nCaveat: perhaps all count",
        f"Caveat: perhaps all count\nSql: {COUNT}",
        f"This, perhaps:\n```sql\n{COUNT}\n```\nIt is perhaps right.",
        json.dumps({"caveat": "perhaps", "sql": COUNT}),
    ],
)
def test_only_the_tokens_of_what_was_decided_count(server, model, shop, reply):
    for word, expected in (("perhaps", SURE), ("customers", round(math.sqrt(UNSURE), 4))):
        giving(server, lambda call: Reply(reply), doubting(word))
        answer = sourcewise.ask(shop, QUESTION, model=model)
        assert (answer.values, answer.probability) == ([3], expected)


@pytest.mark.parametrize(("doubted", "expected"), [("written", UNSURE), ("by", SURE)])
def test_a_choice_counts_up_to_where_it_parts_from_the_other_options(server, model, write, doubted, expected):
    graph = write("films.txt", "Heat|written by|Mann\nHeat|directed by|Mann\nHeat|year|1995\n")
    giving(server, lambda call: {"path": "written by"}, doubting(doubted))
    answer = sourcewise.ask(graph, "Who wrote Heat?", model=model)
    assert (answer.values, answer.probability) == (["Mann"], expected)


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ([{"token": "token_id:7", "logprob": math.log(0.4)}], 0.4),
        ([{"token": "", "logprob": math.log(0.4)}], 0.4),
        ([{"token": " ", "logprob": 0}, {"token": " ", "logprob": -9999.0}], 0),
        ([{"token": COUNT, "logprob": -9999.0}], 0),
        ([{"token": COUNT, "logprob": 1e-6}], 1),
        ([{"token": COUNT, "logprob": -math.inf}], None),
        ([{"token": COUNT, "logprob": None}], None),
        ([], None),
    ],
)
def test_odd_log_probabilities_change_no_answer(server, model, shop, tokens, expected):
    server.script = lambda call: Reply(COUNT, logprobs=tokens if call.body.get("logprobs") else None)
    answer = sourcewise.ask(shop, QUESTION, model=model)
    assert (answer.values, answer.probability) == ([3], expected)


@pytest.mark.parametrize("is_the_users", [False, True])
@pytest.mark.parametrize(
    "refusal",
    [
        Reply("`logprobs` is not supported with this model", status=400),
        Reply("You are not allowed to request logprobs from this model", status=403),
        Reply("Extra inputs are not permitted", status=422),
    ],
)
def test_a_server_that_refuses_them_is_not_asked_again(server, model, shop, refusal, is_the_users):
    if is_the_users:
        model = dspy.LM("hosted_vllm/scripted", api_base=server.url, api_key="none", cache=False, num_retries=0)
    server.script = lambda call: refusal if call.body.get("logprobs") else COUNT
    first = sourcewise.ask(shop, QUESTION, model=model)
    assert (first.values, first.probability, first.warnings, first.usage.calls) == ([3], None, [], 1)
    assert asked(server)[0]

    server.calls.clear()
    sourcewise.ask(shop, "How many are there?", model=model)
    assert asked(server) == [False]


def test_a_refusal_that_names_other_parameters_changes_none_of_them(server, model, shop):
    refusal = Reply("Unsupported parameter: logprobs. Only temperature, seed and max_tokens are allowed.", status=400)
    server.script = lambda call: refusal if call.body.get("logprobs") else COUNT
    assert sourcewise.ask(shop, QUESTION, model=model).values == [3]
    refused, answered = (call.body for call in server.calls)
    assert answered == {name: value for name, value in refused.items() if "logprobs" not in name}


def test_a_server_that_crashes_on_them_gets_a_last_try_without(server, model, shop):
    server.script = lambda call: Reply("list index out of range", status=500) if call.body.get("logprobs") else COUNT
    for question in (QUESTION, "How many are there?"):
        assert sourcewise.ask(shop, question, model=model).values == [3]
    assert asked(server) == [True, True, False, False]


@pytest.mark.parametrize("status", [429, 500])
def test_a_passing_failure_does_not_lose_them(server, model, shop, status):
    giving(server, in_turn(Reply("Try again", status=status), COUNT), always(SURE))
    assert sourcewise.ask(shop, QUESTION, model=model).probability == SURE


@pytest.mark.parametrize("is_the_users", [False, True])
def test_the_cache_keeps_them_and_replays_calls_that_have_none(server, shop, monkeypatch, is_the_users):
    def connect():
        if is_the_users:
            return dspy.LM("hosted_vllm/scripted", api_base=server.url, api_key="none")
        return sourcewise.connect("scripted", base_url=server.url)

    monkeypatch.setattr(dspy, "cache", dspy.clients.Cache(False, True, None))
    server.weights = "weights"
    giving(server, counts, always(UNSURE))
    with monkeypatch.context() as earlier:
        earlier.setattr("sourcewise.lm.calls.engine.LogProbabilityTries._is_worth_asking", lambda *_: False)
        sourcewise.ask(shop, "How many were there?", model=connect())
    sourcewise.ask(shop, QUESTION, model=connect())

    assert sourcewise.ask(shop, "How many were there?", model=connect()).probability is None
    assert sourcewise.ask(shop, QUESTION, model=connect()).probability == UNSURE
    assert asked(server) == [False, True]


def test_each_provider_is_asked_in_its_own_words(provider, shop):
    tokens = [{"token": COUNT, "logprob": math.log(UNSURE)}]
    replies = {
        "ollama_chat/qwen3:8b": {**success("/api/chat", COUNT), "logprobs": tokens},
        "openai/gpt-4.1-mini": responded({"type": "output_text", "text": COUNT, "logprobs": tokens}),
    }
    for name, reply in replies.items():
        provider.script = lambda body, reply=reply: (200, reply)
        assert sourcewise.ask(shop, QUESTION, model=name).probability == UNSURE
    ollama, openai = provider.bodies
    assert (ollama["logprobs"], openai["include"]) == (True, ["message.output_text.logprobs"])


@pytest.mark.parametrize("name", ["openai/gpt-5-mini", "anthropic/claude-haiku-4-5", "gemini/gemini-2.5-flash"])
def test_a_model_that_is_known_to_give_none_is_not_asked(provider, shop, name):
    provider.script = lambda body: COUNT
    answer = sourcewise.ask(shop, QUESTION, model=name)
    assert (answer.values, answer.probability) == ([3], None)
    assert "logprob" not in json.dumps(provider.bodies).lower()


def test_a_sample_is_distinct_in_the_cache_and_repeatable(server):
    server.weights = "weights"
    server.script = lambda call: f"reply {len(server.calls)}"
    stage = Stage("question -> answer")
    replies = []
    with dspy.context(lm=sourcewise.connect("scripted", base_url=server.url)):
        for number in (0, 2, 1, 2, 0, 1):
            with sampling(number):
                replies.append(stage(question="Well?").answer)
    assert replies == ["reply 1", "reply 2", "reply 3", "reply 2", "reply 1", "reply 3"]
    assert [(call.body["temperature"], call.body.get("seed")) for call in server.calls] == [(0, None), (1, 2), (1, 1)]


def test_a_stage_call_keeps_what_was_sent_and_written(server, model, shop):
    giving(server, lambda call: Reply(COUNT), always(0.5))
    with metered() as meter:
        sourcewise.ask(shop, QUESTION, model=model)
    (call,) = meter.stages
    assert (call.place, call.messages, call.reply) == ("database.write", server.calls[0].body["messages"], COUNT)
    assert call.log_probability == pytest.approx(10 * math.log(0.5))
