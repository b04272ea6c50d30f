"""A follow-up is rewritten into a whole question."""

import io
import json

import dspy
import pytest
from scripted import by_stage

import sourcewise

WHOLE = "How many customers live in Peru?"


def writing(call):
    country = "Peru" if "Peru" in call.question else "France"
    return f"SELECT count(*) FROM customers WHERE country = '{country}'"


@pytest.fixture(autouse=True)
def script(server):
    server.script = by_stage(RewriteQuestion=WHOLE, WriteSql=writing)


def test_a_follow_up_is_rewritten_and_shown(server, model, shop):
    first = sourcewise.ask(shop, "How many customers live in France?", model=model, history=[])
    assert first.usage.calls == 1
    pair = (first.question, first.answer)
    for history in ([first], [pair], dspy.History(messages=[{"question": pair[0], "answer": pair[1]}])):
        answer = sourcewise.ask(shop, "And in the other one?", model=model, history=history)
        assert (answer.values, answer.question, answer.usage.calls) == ([1], WHOLE, 2)
        assert WHOLE in answer.steps[0]
        assert "live in France?\nA: 2" in server.calls[-2].question


def test_a_history_of_another_shape_is_refused(model, shop):
    with pytest.raises(sourcewise.InputError, match="earlier answers"):
        sourcewise.ask(shop, "And?", model=model, history=["How many?"])


def test_a_chat_follows_up_forgets_and_outlives_a_bad_question(cli, server, shop, monkeypatch):
    lines = ["How many in France?", "", "And there?", "/new", "x" * 5000, "How many in France, again?", "/quit", "No"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
    result = cli("chat", shop, "--json", *server.flags)
    answers = list(map(json.loads, result.out.splitlines()))
    assert [(each["values"], each["usage"]["calls"]) for each in answers] == [([2], 1), ([1], 2), ([2], 1)]
    assert (result.status, result.err.count("Error: ")) == (0, 1)
    monkeypatch.setattr("sys.stdin", io.StringIO("How many in France?\nAnd there?\n"))
    assert f"({WHOLE})\n1\n" in cli("chat", shop, *server.flags).out


def test_a_chat_says_once_what_was_skipped_in_a_folder(cli, server, write, monkeypatch):
    folder = write("notes/a.txt", "The fee is unknown.").parent
    write("notes/broken.pdf", "%PDF-1.4 and no more")
    monkeypatch.setattr("sys.stdin", io.StringIO("What is the fee?\n/new\nAnd the fee now?\n"))
    result = cli("chat", folder, *server.flags)
    assert (result.out.count("model call"), result.out.count("broken.pdf")) == (2, 1)
