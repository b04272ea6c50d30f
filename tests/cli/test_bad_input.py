"""Mistyped, damaged and hostile input gets a clear message, and stays text."""

import json
from pathlib import Path

import pytest
from scripted import Reply, by_field, in_turn

import sourcewise

ESCAPE = "\x1b[2J"


@pytest.mark.parametrize(
    "url",
    [
        "jdbc:postgresql://u:SECRET@127.0.0.1/db",
        "jdbc:postgresql://127.0.0.1/db?user=u&password=SECRET",
        "postgresql:/u:SECRET@127.0.0.1/db",
        "postgresql//u:SECRET@127.0.0.1/db",
        "postgresql:u:SECRET word@127.0.0.1/db",
        "u:SECRET@127.0.0.1/db",
        "host=127.0.0.1 password=SECRET",
    ],
)
def test_a_mistyped_url_keeps_its_password_out_of_messages(cli, server, write, url):
    result = cli("inspect", url)
    assert result.refused(2)
    with pytest.raises(sourcewise.InputError) as raised:
        sourcewise.open_source(url)
    in_a_file = cli("eval", write("q.csv", f"question,answer,source\nWho?,Ada,{url}\n"), *server.flags)
    assert "SECRET" not in result.err + repr(raised.value) + in_a_file.err


@pytest.mark.parametrize("typed", ["Tset", "test."])
def test_a_mistyped_split_is_noted_with_its_line(cli, server, questions, typed):
    questions.write_text(questions.read_text().replace("test,When did Jaws", f"{typed},When did Jaws"))
    run = cli("eval", questions, "--no-track", "--json", *server.flags).json
    (note,) = run["notes"]
    assert run["n"] == 7
    assert all(part in note for part in ("line 8", repr(typed.lower()), "Did you mean test?"))


def test_a_mistyped_split_column_is_noted(questions):
    questions.write_text(questions.read_text().replace("split,", "splt,"))
    assert "--column split=splt" in sourcewise.load_dataset(questions).notes[0]


def test_escape_codes_never_reach_the_terminal(cli, server, write, films):
    results = [cli("eval", write("q.csv", f"{ESCAPE}a,b\n1,2\n"), "--source", films, *server.flags)]
    results.append(cli("inspect", write("t.csv", f"a{ESCAPE},b\n1,x\n2,y\nz,w\n"), "--sql", "SELECT * FROM t"))
    server.script = in_turn(Reply(f"no{ESCAPE}", 400))
    results.append(cli("ask", films, "-q", "Who directed Heat?", *server.flags))
    assert [each.status for each in results] == [2, 0, 1]
    assert all("[2J" in each.out + each.err and "\x1b" not in each.out + each.err for each in results)


def test_markup_in_a_question_stays_text_in_the_results(cli, server, write, films):
    question = f"Who directed Heat? <img src=x> ![a](b) {ESCAPE}"
    write("<b>.csv", f"split,question,answer\ntrain,{question},Michael Mann\ntest,{question},Michael Mann\n")
    write("study.toml", 'data = "<b>.csv"\nsource = "films.txt"\nprograms = ["structgpt"]\n')
    assert cli("run", "study.toml", "--no-track", *server.flags).status == 0
    page = Path("study-results/results.md").read_text()
    assert "&lt;img src=x>" in page
    assert not [markup for markup in ("<", "![", "\x1b") if markup in page]


@pytest.mark.parametrize("reply", ["rain \ud83d", '{"answer": "rain \\ud83d"}'])
def test_half_an_emoji_in_a_reply_is_written_out(cli, server, write, reply):
    write("note.md", "It was rain.")
    server.script = by_field(text=reply)
    data = write("q.jsonl", json.dumps({"question": "What was it \ud83d?", "answer": "rain", "source": "note.md"}))
    for _ in range(2):  # the second time from the cache
        assert cli("eval", data, "--out", "out.jsonl", "--no-track", *server.flags).status == 0
        assert json.loads(Path("out.jsonl").read_text())["answer"] == ["rain \ufffd"]
    assert cli("ask", "note.md", "--questions", data, "--out", "out.csv", *server.flags).status == 0
    assert "rain \ufffd" in Path("out.csv").read_text()


@pytest.mark.parametrize("body", ["<html>Gateway</html>", "", "[]", '{"choices": ['])
def test_a_success_that_is_not_a_completion_is_retried(model, server, films, body):
    server.script = in_turn(Reply(body, is_raw=True), "directed_by")
    assert sourcewise.ask(films, "Who directed Heat?", model=model).values == ["Michael Mann"]
    assert len(server.calls) == 2


@pytest.mark.parametrize("element", ["<div>", "<ul><li>", "<table><tr><td>"])
def test_a_deeply_nested_page_is_refused(cli, write, element):
    assert cli("inspect", write("deep.html", element * 100_000 + "text")).refused(2, "deep.html", "nested")


def test_a_long_page_with_unclosed_tags_is_not_taken_for_a_deep_one(write):
    page = "<table>" + "<tr><td><font>a<td><b>b</td></tr>" * 21_000 + "</table>"
    assert sourcewise.open_source(write("long.html", page)).text.count("a | b") == 21_000


@pytest.mark.parametrize("depth", [600, 50_000])
def test_deeply_nested_json_is_refused_by_its_place(cli, server, write, films, questions, depth):
    nested = "[" * depth + "1" + "]" * depth
    for name, content in {
        "q.csv": f"question,answer\nWho?,{nested}\n",
        "q.jsonl": f'{{"question": "Who?", "answer": {nested}}}',
    }.items():
        assert cli("eval", write(name, content), "--source", films, *server.flags).refused(2, name, "nested")
    program = write("p.json", f'{{"format_version": 1, "provenance": {{"a": {nested}}}}}')
    assert cli("ask", films, "-q", "Who?", "--program", program, *server.flags).refused(2, "p.json", "nested")
    predictions = write("p.jsonl", f'{{"id": "0", "answer": {nested}}}')
    assert cli("score", questions, "--predictions", predictions).refused(2, "p.jsonl", "nested")


def test_a_wider_table_whose_labels_are_written_once_is_no_graph(write):
    table = write("stock.csv", "land,town,item,n\nA,x,p,1\n,,q,2\n,y,p,4\n,,q,8\nB,x,p,16\n,,q,33\n")
    assert sourcewise.open_source(table).kind == "table"


def test_a_picture_in_a_folder_is_skipped(write):
    write("papers/note.md", "It was rain.")
    write("papers/photo.png", b"\x89PNG\r\n\x1a\n" + bytes(64))
    (note,) = sourcewise.open_source("papers").members
    assert "photo.png is a picture" in note.warnings[0]
