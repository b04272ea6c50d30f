import io
import json

import dspy
import pytest
from scripted import Reply, ScriptedServer, by_stage
from stories import FACT, QUESTION, careful_reader, is_reading, story
from unsure import SURE, UNSURE, always, giving, unsure_of

import sourcewise

WRONG = "SELECT count(*) FROM products"
RIGHT = "SELECT count(*) FROM customers"
HARD = "How many buyers are there?"
EASY = "How many products are there?"


@pytest.fixture
def strong():
    server = ScriptedServer()
    server.flags = ["--escalate", "strong", "--escalate-url", server.url]
    yield server
    server.stop()


@pytest.fixture
def flags(server, strong):
    giving(server, by_stage(WriteSql=WRONG), unsure_of("buyers"))
    strong.script = by_stage(WriteSql=RIGHT)
    return [*server.flags, *strong.flags]


@pytest.fixture
def stronger(strong):
    return sourcewise.connect("strong", base_url=strong.url, cache=False, context_window=200_000)


def sent_to(server):
    return json.dumps([call.body for call in server.calls])


def test_a_doubtful_question_goes_to_the_stronger_model(cli, flags, shop):
    answer = cli("ask", shop, "-q", HARD, *flags, "--json").json
    assert (answer["values"], answer["model"], answer["probability"]) == ([3], "strong", None)
    assert answer["escalated_from"] == {"model": "scripted", "answer": "2", "probability": UNSURE}
    assert (answer["usage"]["calls"], answer["warnings"]) == (2, [])
    assert cli("ask", shop, "-q", HARD, *flags).out.startswith("3\nAnswered by strong\n")


@pytest.mark.parametrize(("question", "setting"), [(EASY, []), (HARD, ["--set", "escalate_below=0.1"])])
def test_any_other_question_sends_it_nothing(cli, flags, strong, shop, question, setting):
    answer = cli("ask", shop, "-q", question, *flags, *setting, "--json").json
    assert (answer["values"], answer["model"]) == ([2], "scripted")
    assert "escalated_from" not in answer
    assert strong.authorizations == []


def test_of_a_batch_only_the_doubtful_questions_leave(cli, flags, strong, shop, write):
    questions = write("questions.txt", f"{EASY}\n{HARD}\n")
    assert cli("ask", shop, "--questions", questions, "--out", "answers.csv", *flags).status == 0
    assert HARD in sent_to(strong)
    assert EASY not in sent_to(strong)


def test_of_a_chat_only_the_whole_question_leaves(cli, flags, server, strong, shop, monkeypatch):
    giving(server, by_stage(WriteSql=WRONG, RewriteQuestion=HARD), unsure_of("buyers"))
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{EASY}\nAnd who pays?\n"))
    lines = cli("chat", shop, *flags, "--json").out.splitlines()
    assert [json.loads(line)["model"] for line in lines] == ["scripted", "strong"]
    assert EASY not in sent_to(strong)


def test_no_demonstration_leaves(flags, server, model, strong, stronger, shop):
    program = sourcewise.load_program("auto")
    program.stages()["database.write"].demos = [{"question": "How many of the clients?", "sql": RIGHT}]
    assert sourcewise.ask(shop, HARD, program=program, model=model, escalate=stronger).model == "strong"
    assert "clients" in sent_to(server)
    assert "clients" not in sent_to(strong)


@pytest.mark.parametrize("program", ["auto", "readagent"])
def test_a_long_text_does_not_leave_whole(server, model, strong, stronger, write, program):
    book = write("book.txt", story(20_000, fact_at=0.5))
    giving(server, careful_reader, always(UNSURE))
    strong.script = careful_reader
    settings = {"pagination": "uniform", "max_pages": 1}
    answer = sourcewise.ask(book, QUESTION, program=program, settings=settings, model=model, escalate=stronger)
    assert (answer.model, answer.evidence[0].text) == ("strong", FACT)
    assert not any(map(is_reading, strong.calls))
    assert len(sent_to(strong)) < len(book.read_text()) / 2


def test_a_programs_own_model_gives_way_too(flags, model, stronger, shop):
    program = sourcewise.load_program("auto")
    program.set_lm(model)
    assert sourcewise.ask(shop, HARD, program=program, escalate=stronger).values == [3]
    assert program.own_model() is model


def test_a_question_on_which_the_model_fails_is_escalated(cli, flags, server, shop):
    giving(server, lambda call: "SELECT nothing FROM nowhere", always(SURE))
    answer = cli("ask", shop, "-q", EASY, *flags, "--json").json
    assert (answer["values"], answer["model"]) == ([3], "strong")


def test_without_probabilities_nothing_leaves_and_the_user_is_told(cli, flags, server, strong, shop):
    server.script = by_stage(WriteSql=WRONG)
    answer = cli("ask", shop, "-q", HARD, *flags, "--json").json
    assert answer["warnings"] == ["scripted gave no probability, so the question was not escalated."]
    assert strong.calls == []


@pytest.mark.parametrize("status", [401, 500])
def test_the_first_answer_stands_if_the_stronger_model_fails(cli, flags, strong, shop, status):
    strong.script = lambda call: Reply("No", status=status)
    answer = cli("ask", shop, "-q", HARD, *flags, "--json").json
    assert (answer["values"], answer["model"], answer["probability"]) == ([2], "scripted", UNSURE)
    assert answer["warnings"][0].startswith("strong failed, so this is the answer of scripted.")


def test_the_cap_on_calls_covers_both_models(cli, flags, strong, shop):
    assert cli("ask", shop, "-q", HARD, *flags, "--max-calls", 1).refused(1, "cap of 1")
    assert strong.calls == []


def test_a_dry_run_counts_both_models_and_sends_nothing(cli, flags, server, strong, shop):
    usage = cli("ask", shop, "-q", EASY, *flags, "--dry-run", "--json").json["usage"]
    assert usage["calls"] == 2
    assert server.authorizations == strong.authorizations == []


def test_only_the_final_answer_is_streamed(server, model, strong, stronger, write):
    text = write("note.md", "Ada wrote the letter. Ben signed it.")
    giving(server, lambda call: "Ada", always(UNSURE))
    strong.script = lambda call: "Ben"

    class Asking(dspy.Module):
        def forward(self):
            return sourcewise.ask(text, "Who signed?", model=model, escalate=stronger)

    chunks = dspy.streamify(Asking(), async_streaming=False)()
    assert "".join(chunk.chunk for chunk in chunks if isinstance(chunk, dspy.streaming.StreamResponse)) == "Ben"


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--escalate-url", "http://127.0.0.1:9/v1"], "--escalate-url needs --escalate"),
        (["--escalate", "strong", "--set", "escalate_below=2"], "escalate_below=2"),
        (["--escalate", "strong", "--escalate-url", "nowhere"], "--escalate-url"),
    ],
)
def test_bad_flags_are_refused_before_any_call(cli, server, shop, arguments, phrase):
    assert cli("ask", shop, "-q", HARD, *server.flags, *arguments).refused(2, phrase)
    assert server.calls == []


def test_neither_server_gets_the_others_key(cli, flags, server, strong, shop, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-first")
    assert cli("ask", shop, "-q", HARD, *flags, "--json").json["model"] == "strong"
    assert "Bearer key-of-the-first" not in strong.authorizations

    strong.authorizations.clear()
    monkeypatch.setenv("SOURCEWISE_ESCALATE_API_KEY", "key-of-the-second")
    assert cli("ask", shop, "-q", HARD, *flags, "--no-cache").status == 0
    assert set(server.authorizations) == {"Bearer key-of-the-first"}
    assert set(strong.authorizations) == {"Bearer key-of-the-second"}


def test_python_refuses_two_servers_that_would_share_a_key(flags, server, strong, shop, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-first")
    model = sourcewise.connect("scripted", base_url=server.url)
    with pytest.raises(sourcewise.InputError, match="key_variable"):
        sourcewise.ask(shop, HARD, model=model, escalate=sourcewise.connect("strong", base_url=strong.url))
    assert server.authorizations == strong.authorizations == []

    stronger = sourcewise.connect("strong", base_url=strong.url, key_variable="ANOTHER_KEY")
    assert sourcewise.ask(shop, HARD, model=model, escalate=stronger).model == "strong"


def test_eval_scores_the_escalated_answers(cli, flags, write, shop):
    questions = write("questions.csv", f"question,answer,source\n{EASY},2,shop.db\n{HARD},3,shop.db\n")
    assert cli("eval", questions, *flags, "--no-track", "--out", "results.jsonl").status == 0
    outcomes = [json.loads(line) for line in questions.with_name("results.jsonl").read_text().splitlines()]
    assert [(outcome["answer"], outcome["model"]) for outcome in outcomes] == [(["2"], "scripted"), (["3"], "strong")]


def test_a_batch_says_how_many_answers_are_doubtful(cli, flags, server, shop, write):
    questions = write("questions.txt", f"{EASY}\n{HARD}\n")
    assert "Doubtful: 1 of them" in cli("ask", shop, "--questions", questions, "--out", "a.csv", *server.flags).out


def test_a_batch_says_that_the_stronger_model_failed(cli, flags, strong, shop, write):
    strong.script = lambda call: Reply("Wrong key", status=401)
    questions = write("questions.txt", f"{EASY}\n{HARD}\n")
    assert "1 of 2: strong failed" in cli("ask", shop, "--questions", questions, "--out", "a.csv", *flags).out
