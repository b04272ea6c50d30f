"""A chat charts and saves its last result, and a follow-up builds on the earlier query."""

import io
from pathlib import Path

import pytest
from scripted import by_stage, in_turn

import sourcewise

ASKED = "How many customers live in each country?"
BY_COUNTRY = "SELECT country, count(*) AS customers FROM customers GROUP BY 1"
TABLE = ["country,customers", "France,2", "Peru,1"]
ACTIVE = "SELECT count(DISTINCT customer_id) FROM purchases"
DEFINITION = "Active means at least one purchase."


@pytest.fixture
def chat(cli, server, shop, monkeypatch):
    def typing(*lines, follow_up=None, sql=BY_COUNTRY, sources=(shop,)):
        server.script = by_stage(WriteSql=sql, RewriteQuestion=follow_up)
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
        return cli("chat", *sources, *server.flags)

    return typing


def lines_of(name):
    return Path(name).read_text(encoding="utf-8-sig").splitlines()


def same_result(**files):
    return {"whole_question": "Chart the customers by country.", "same_result": True, **files}


def test_chart_that_and_save_it(chat, server):
    result = chat(ASKED, "chart that, and save it", follow_up=same_result(chart="chart.png", save="result.csv"))
    assert Path("chart.png").read_bytes().startswith(b"\x89PNG")
    assert lines_of("result.csv") == TABLE
    assert [call.stage for call in server.calls] == ["WriteSql", "RewriteQuestion"]
    assert (result.out.count("France"), result.err.count("Saved "), "Error" in result.err) == (1, 2, False)


def test_a_follow_up_may_ask_for_a_new_result_and_its_file_at_once(chat):
    follow_up = {"whole_question": "How many in Peru, by country?", "save": "peru.csv"}
    only_peru = in_turn(BY_COUNTRY, f"{BY_COUNTRY} HAVING country = 'Peru'")
    result = chat(ASKED, "Only Peru, and save it as peru.csv.", follow_up=follow_up, sql=only_peru)
    assert (lines_of("peru.csv"), result.out.count("model call")) == (["country,customers", "Peru,1"], 2)


@pytest.mark.parametrize("proposed", ["notes.csv", "data/notes.csv", "result.csv", "yes"])
def test_a_name_that_the_user_did_not_type_is_not_used_and_replaces_nothing(chat, write, proposed):
    theirs = [write(name, "mine") for name in ("notes.csv", "data/notes.csv", "result.csv")]
    chat(ASKED, "save it like my-notes.csv", follow_up=same_result(save=proposed))
    assert ([path.read_text() for path in theirs], lines_of("result-2.csv")) == (["mine"] * 3, TABLE)


def test_the_commands_need_no_model(chat, server):
    result = chat(ASKED, "/save", "/save", "/save by country.csv", "/chart")
    assert [lines_of(name) for name in ("result.csv", "result-2.csv", "by country.csv")] == [TABLE] * 3
    assert (Path("chart.png").exists(), len(server.calls), "Error" in result.err) == (True, 1, False)


def test_what_cannot_be_saved_is_refused_and_the_chat_goes_on(chat, shop, write):
    sheet = write("targets.csv", "country,target\nPeru,4\n")
    lines = ["/chart", ASKED, "/save targets.csv", "/save feedback.csv", "/save r.docx", "/wrong 7", "/save"]
    result = chat(*lines, sources=(shop, sheet))
    assert (result.status, result.err.count("Error: "), "Saved" in result.err) == (0, 5, False)
    assert lines_of(sheet) == ["country,target", "Peru,4"]


def test_a_result_with_nothing_to_draw_says_so(chat):
    result = chat("Who are they?", "/chart", sql="SELECT name FROM customers")
    assert ("chart.png was not written" in result.err, Path("chart.png").exists()) == (True, False)


@pytest.mark.parametrize(("profile", "writer_sees_them"), [("capable", True), ("small", False)])
def test_a_follow_up_sees_the_earlier_query_and_caveat(server, model, shop, profile, writer_sees_them):
    whole = "How many active customers live in France?"
    server.script = by_stage(WriteSql={"sql": ACTIVE, "caveat": DEFINITION}, RewriteQuestion=whole)
    options = {"model": model, "settings": {"profile": profile}}
    first = sourcewise.ask(shop, "How many customers are active?", **options)
    for turn in (first, first.to_dict()):
        sourcewise.ask(shop, "And in France?", history=[turn], **options)
        rewriting, writing = server.calls[-2:]
        assert (ACTIVE in rewriting.question, DEFINITION in rewriting.question) == (True, True)
        assert (ACTIVE in writing.system, DEFINITION in writing.system) == (writer_sees_them, writer_sees_them)
    sourcewise.ask(shop, whole, history=[first], **options)
    assert server.calls[-1].system == server.calls[0].system
