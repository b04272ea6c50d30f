"""What `eval`, `score`, `run`, `compile` and `questions` write is whole, private, and replaces nobody's work."""

import errno
import json
import os
import re
from pathlib import Path

import pytest
from scripted import by_stage
from wordings import faithful

import sourcewise
from sourcewise.experiments.tracking.connection import open_experiment

MANY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 450) SELECT {} FROM n"


@pytest.fixture
def commands(server, films, questions, write):
    """Each command's arguments, and the file that it writes."""
    server.script = faithful()
    write("said.jsonl", '{"id": 0, "answer": "Ridley Scott"}')
    write("study.toml", 'data = "questions.csv"\nprograms = ["structgpt"]\nbaseline = "structgpt"\n')
    on_a_model = ["--no-track", *server.flags]
    return {
        "questions": (["questions", films, "--count", 6, "--out", "drawn.csv", *server.flags], "drawn.csv"),
        "eval": (["eval", questions, "--out", "r.jsonl", *on_a_model], "r.jsonl"),
        "score": (["score", questions, "--predictions", "said.jsonl", "--out", "r.jsonl", "--no-track"], "r.jsonl"),
        "compile": (["compile", questions, "--out", "p.json", *on_a_model], "p.json"),
        "run": (["run", "study.toml", "--out", "out", *on_a_model], "out/results.md"),
    }


@pytest.fixture
def fill_the_disk(monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return lambda patch=monkeypatch: patch.setattr("os.fsync", refuse)


@pytest.mark.parametrize("name", ["questions", "eval", "score", "compile", "run"])
def test_a_file_is_replaced_only_until_someone_edits_it(cli, server, commands, name):
    arguments, out = commands[name]
    assert (cli(*arguments).status, cli(*arguments).status) == (0, 0)
    edited = Path(out).read_bytes() + b"\n"
    Path(out).write_bytes(edited)
    server.calls.clear()
    assert cli(*arguments).refused(2, Path(out).name, "would be lost")
    assert (Path(out).read_bytes(), server.calls) == (edited, [])


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("Tell me:", "Say,", 1),
        lambda text: re.sub(r"\?,[^,]+,", "?,Nobody,", text, count=1),
        lambda text: text + text.splitlines(keepends=True)[-1],
        lambda text: "".join(text.splitlines(keepends=True)[:-1]),
        lambda text: text.replace("train,", "test,", 1),
        lambda text: "\ufeff" + text.replace(",", ";"),
    ],
)
def test_any_edit_of_a_drawn_file_is_kept(cli, commands, edit):
    arguments, out = commands["questions"]
    cli(*arguments)
    edited = edit(Path(out).read_bytes().decode()).encode()
    Path(out).write_bytes(edited)
    assert cli(*arguments, "--seed", 1).refused(2, "would be lost")
    assert Path(out).read_bytes() == edited


def test_feedback_in_a_drawn_file_is_kept(cli, commands, films):
    arguments, out = commands["questions"]
    cli(*arguments)
    sourcewise.correct("Who made Jaws?", films, out, right="Steven Spielberg")
    assert cli(*arguments).refused(2, "would be lost")


@pytest.mark.parametrize("name", ["questions", "eval", "score", "compile", "run"])
def test_another_format_is_refused_by_name(cli, server, commands, name):
    assert cli(*commands[name][0], "--out", "r.docx").refused(2, "r.docx")
    assert (Path("r.docx").exists(), server.calls) == (False, [])


@pytest.mark.parametrize("name", ["questions", "eval", "score", "compile", "run"])
def test_a_full_disk_gives_a_clear_error_and_the_result(cli, commands, fill_the_disk, name):
    arguments, out = commands[name]
    cli(*arguments)
    before = Path(out).read_bytes()
    fill_the_disk()
    result = cli(*arguments)
    assert result.refused(1, Path(out).name, "No space left")
    assert Path(out).read_bytes() == before
    assert "hits@1" in result.out or name in ("questions", "compile")


def test_results_that_could_not_be_saved_are_not_paid_for_again(cli, server, commands, fill_the_disk):
    arguments, out = commands["eval"]
    cli(*arguments, "--limit", 1)
    with pytest.MonkeyPatch.context() as patch:
        fill_the_disk(patch)
        assert cli(*arguments).refused(1, out)
    server.calls.clear()
    assert (cli(*arguments).status, server.calls, len(Path(out).read_text().splitlines())) == (0, [], 8)


@pytest.mark.parametrize("name", ["eval", "run", "questions"])
def test_a_stopped_run_leaves_the_complete_file(cli, commands, name):
    arguments, out = commands[name]
    cli(*arguments)
    before = Path(out).read_bytes()
    assert cli(*arguments, "--no-cache", "--max-calls", 3).refused(1, "cap of 3")
    assert Path(out).read_bytes() == before


@pytest.mark.parametrize("out", ["r.jsonl", "r.json"])
@pytest.mark.parametrize("columns", ["i", "i, i * i"])
def test_every_row_is_written_and_scores_the_same_again(server, model, shop, columns, out):
    query = MANY.format(columns)
    server.script = lambda _: query
    data = sourcewise.load_dataset([{"question": "Which?", "sql": query}], source=shop)
    run = sourcewise.evaluate("structgpt", data, model=model, out=out, track=False)
    again = sourcewise.score(out, data, out=f"again-{out}", track=False)
    assert (run.score, again.score) == (1, 1)
    for name in (out, f"again-{out}"):
        saved = json.loads(Path(name).read_text())
        (record,) = saved if out == "r.json" else [saved]
        assert (len(record["details"]["rows"]), " more" in record["details"].get("text", "")) == (450, False)


def test_predictions_for_rows_that_have_moved_are_refused(cli, commands, questions):
    cli(*commands["eval"][0])
    questions.write_text(questions.read_text().replace("test,Who directed Alien?,Ridley Scott,films.txt\n", ""))
    assert cli("score", questions, "--predictions", "r.jsonl").refused(2, "another question's")


PEOPLE = [
    (name, team, 20 + at, f"+44 20 7946 {1000 + at}", f"$2b$12$marked{at}abcdefghijklmnop", 77301145 + at)
    for at, (name, team) in enumerate(zip(["Ada", "Ben", "Cy", "Di", "Ed", "Flo"], ["red", "blue"] * 3, strict=True))
]
FIELDS = ("name", "team", "age", "phone", "password_hash", "account_number")
SECRET = re.compile(r"7946|marked|773011")


def people_as(kind, write, database):
    if kind == "table":
        return write("people.csv", "\n".join(",".join(map(str, row)) for row in [FIELDS, *PEOPLE]))
    if kind == "graph":
        facts = [
            f"{row[0]}|{field}|{value}" for row in PEOPLE for field, value in zip(FIELDS[1:], row[1:], strict=True)
        ]
        return write("people.txt", "\n".join(facts))
    if kind == "document":
        told = "The harbour was run by {0} Reid for {2} years in all. You may call {0} on {3} at any time."
        return write("people.md", "\n\n".join(told.format(*row) for row in PEOPLE))
    # A note past the rows that are sampled holds a secret too.
    plain = [(f"Person {at}", "grey", 30, None, None, None, "fine") for at in range(70)]
    rows = [*((*row, "new") for row in PEOPLE), *plain, ("Gus", "red", 99, None, None, None, "call +44 20 7946 0999")]
    values = ", ".join(map(str, rows)).replace("None", "NULL")
    return database(f"CREATE TABLE people ({', '.join(FIELDS)}, note TEXT); INSERT INTO people VALUES {values};")


@pytest.mark.parametrize("kind", ["table", "database", "graph", "document"])
def test_drawn_questions_and_their_prompts_hold_no_secret(cli, server, write, database, kind):
    server.script = faithful(AskOfPassage="How long was the harbour run?", AnswerBack="20 21 22 23 24 25")
    source = people_as(kind, write, database)
    assert cli("questions", source, "--count", 300, "--out", "drawn.csv", *server.flags).status == 0
    assert not SECRET.search(Path("drawn.csv").read_text())
    assert not [call.question for call in server.calls if SECRET.search(" ".join(call.texts))]


def test_the_dashboard_gets_no_secret_that_the_users_own_file_does(server, model, write, database):
    server.script = by_stage(WriteSql="SELECT name, account_number FROM people")
    data = sourcewise.load_dataset(
        [{"question": "Who?", "answer": "Ada"}], source=people_as("database", write, database)
    )
    run = sourcewise.evaluate("structgpt", data, model=model, out="r.jsonl")
    shared = Path(open_experiment()[0].download_artifacts(run.run_id, "predictions.jsonl"))
    assert (bool(SECRET.search(Path("r.jsonl").read_text())), bool(SECRET.search(shared.read_text()))) == (True, False)


def test_questions_are_drawn_under_the_profile_that_is_set(cli, server, commands):
    arguments, _ = commands["questions"]
    usual = cli(*arguments, "--json").json
    helped = cli(*arguments, "--set", "profile=small", "--json").json
    assert ["--teacher" in " ".join(drawn["notes"]) for drawn in (usual, helped)] == [False, True]
    assert cli(*arguments, "--set", "profile=tiny").refused(2, "profile=small")
    assert cli(*arguments, "--set", "demos=2").refused(2, "only profile")
