"""Credentials and personal numbers stay out of prompts, drawn questions, compiled files and traces."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import by_stage, field_of, first_option

import sourcewise

MARK = "7391046"
"""Every secret below holds these digits, and nothing else does."""
HEADER = ["id", "name", "city", "age", "password_hash", "phone", "api_token", "note"]
PEOPLE = [("Ada", "Lima", 31), ("Ben", "Oslo", 45), ("Cy", "Lima", 28), ("Di", "Oslo", 52), ("Ed", "Lima", 39)]
ROWS = [
    (
        at,
        name,
        city,
        age,
        f"hunter{MARK}{name}",
        f"0{at} {MARK}",
        f"tok{MARK}abcdef{at}",
        f"call +4420{MARK}{at} at six",
    )
    for at, (name, city, age) in enumerate(PEOPLE, 1)
]
QUERIES = {
    "How many users?": ("SELECT count(*) FROM users", "5"),
    "Who is the oldest?": ("SELECT name FROM users ORDER BY age DESC LIMIT 1", "Di"),
    "Where does Ada live?": ("SELECT city FROM users WHERE name = 'Ada'", "Lima"),
    "How old is Ben?": ("SELECT * FROM users WHERE name = 'Ben'", "45"),
}


@pytest.fixture(params=["users.db", "users.csv"])
def users(request, tmp_path):
    path = tmp_path / request.param
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([HEADER, *ROWS])
        return path
    with closing(sqlite3.connect(path)) as connection, connection:
        columns = ", ".join(f"{name} {'INT' if name in ('id', 'age') else 'TEXT'}" for name in HEADER)
        connection.execute(f"CREATE TABLE users ({columns})")
        connection.executemany("INSERT INTO users VALUES (?, ?, ?, ?, ?, ?, ?, ?)", ROWS)
    return path


def careless_model(call):
    """It takes every column and row that it is offered."""
    if call.stage == "WriteSql":
        return QUERIES.get(call.question.rpartition("Question: ")[2], QUERIES["How many users?"])[0]
    if call.stage == "WordQuestion":
        return field_of(call, "Draft")
    if call.stage == "SelectColumns":
        return call.options[-6:]
    if call.stage == "SelectRows":
        return call.options[:-1]
    return first_option(call)


def sent(server):
    return json.dumps([call.body for call in server.calls])


@pytest.mark.parametrize("name", ["scripted", "scripted-1b"])
def test_a_marked_secret_reaches_no_prompt_compiled_file_or_trace(cli, server, users, write, home, name):
    flags = ["--model", name, "--base-url", server.url]
    server.script = careless_model
    rows = [f"{split},{question},{answer}" for split in ("train", "test") for question, (_, answer) in QUERIES.items()]
    own = write("own.csv", "\n".join(["split,question,answer", *rows]))
    commands = [
        ["ask", users, "-q", "How many users?"],
        ["ask", users, "-q", "How many users?", "--program", "direct"],
        ["ask", users, "-q", "Where does Ada live?", "--program", "structgpt", "--set", "method=read"],
        ["questions", users, "--out", "drawn.csv"],
        ["compile", "drawn.csv", "--out", "drawn.json"],
        ["compile", own, "--source", users, "--optimizer", "labels,bootstrap,gepa", "--out", "own.json"],
        ["eval", own, "--source", users, "--program", "own.json"],
    ]
    for command in commands:
        result = cli(*command, *flags)
        assert result.status == 0, result.err

    assert "Lima" in sent(server)
    assert MARK not in sent(server)
    tracked = [path for path in home.rglob("*") if path.is_file() and "ml" in path.relative_to(home).parts[0]]
    assert any(b"How old is Ben?" in path.read_bytes() for path in tracked)
    written = [Path("drawn.csv"), Path("drawn.json"), Path("own.json"), *tracked]
    assert [path for path in written if MARK.encode() in path.read_bytes()] == []


def test_a_question_that_asks_for_a_number_gets_it_and_the_model_never_sees_it(server, model, users):
    server.script = by_stage(WriteSql="SELECT phone FROM users WHERE name = 'Ben'", ChooseMethod="query")
    answer = sourcewise.ask(users, "What is Ben's phone?", model=model)
    assert answer.values == [f"02 {MARK}"]
    assert MARK not in sent(server)


@pytest.mark.parametrize("users", ["users.csv"], indirect=True)
@pytest.mark.parametrize("program", ["structgpt", "direct"])
def test_a_model_that_reads_rows_points_at_a_stand_in(server, model, users, program):
    def bens_phone(call):
        header, _, ben = [line.split(": ", 1)[1].split(" | ") for line in call.system.splitlines() if " | " in line][:3]
        return ben[header.index("phone")]

    server.script = by_stage(
        SelectColumns=["name", "phone"],
        SelectRows=["row 1", "row 2"],
        AnswerFromCells=lambda call: [bens_phone(call)],
        AnswerFromData=lambda call: {"answers": [bens_phone(call)]},
    )
    settings = {"method": "read"} if program == "structgpt" else {}
    answer = sourcewise.ask(users, "What is Ben's phone?", program=program, settings=settings, model=model)
    assert (answer.values, answer.warnings) == ([f"02 {MARK}"], [])
    assert f"02 {MARK}" in answer.evidence[0].rows[0]
    assert MARK not in sent(server)


def test_a_number_that_the_question_gives_is_shown_as_it_is_stored(server, model, users):
    server.script = by_stage(WriteSql="SELECT count(*) FROM users", ChooseMethod="query")
    sourcewise.ask(users, f"Who has the phone 02-{MARK}?", model=model)
    assert f"phone = '02 {MARK}'" in server.calls[-1].question
    assert f"01 {MARK}" not in sent(server)


def test_a_follow_up_sees_no_secret_of_an_earlier_answer_and_can_still_refer_to_one(server, model, users):
    server.script = by_stage(
        WriteSql="SELECT phone FROM users WHERE name = 'Ben'",
        ChooseMethod="query",
        RewriteQuestion="Who has the phone [hidden 1]?",
    )
    first = sourcewise.ask(users, "What is Ben's phone?", model=model)
    second = sourcewise.ask(users, "Who has that number?", history=[first], model=model)
    sourcewise.ask(users, "And again?", history=[second.to_dict()], model=model)
    assert MARK not in sent(server)
    assert second.question == f"Who has the phone 02 {MARK}?"


def schema_of(server, model, write, header, row):
    text = io.StringIO()
    csv.writer(text).writerows([header, row])
    server.script = by_stage(WriteSql="SELECT count(*) FROM t")
    sourcewise.ask(write("t.csv", text.getvalue()), "How many?", settings={"method": "sql"}, model=model)
    return server.calls[-1].system


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("Password", "swordfish"),
        ("clientSecret", "opensesame"),
        ("API key", "abcdefgh"),
        ("session", "9f86d081884c7d659a2f"),
        ("pin", "4921"),
        ("cvv", "737"),
        ("user_pass", "swordfish"),
        ("pass", "hunter2"),
        ("emergency_contact", "07700 900123"),
        ("landline", "020 7946 0000"),
        ("Telefonnummer", "030 901820"),
        ("mobile", "447700900123"),
        ("account_no", "31926819"),
        ("national_id", "AB123456C"),
        ("c1", "$2b$12$KIXQ4mBzF0yq1u7E"),
        ("c2", "4111 1111 1111 1111"),
        ("c3", "GB82WEST12345698765432"),
        ("c4", "078-05-1120"),
        ("c5", "(212) 555-0147"),
        ("c6", "ghp_16C7e42F292c6912E77"),
        ("link", "pg://ann:swordfish@db/x"),
        ("profile", '{"password": "swordfish"}'),
    ],
)
def test_a_secret_is_known_by_its_form_or_its_column(server, model, write, column, value):
    assert "-- Ann | [hidden]" in schema_of(server, model, write, ["name", column], ["Ann", value])


def test_a_setting_is_known_by_the_name_beside_it(server, model, write):
    assert "swordfish" not in schema_of(server, model, write, ["key", "value"], ["smtp_password", "swordfish"])


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("salt", "1.25"),
        ("phone", "Galaxy S24"),
        ("card", "yellow"),
        ("account", "Cost of sales"),
        ("account_balance", "1250000"),
        ("mobile revenue", "1250000"),
        ("tokens", "120000"),
        ("iPhone", "200583000"),
        ("Phones sold", "1250000"),
        ("Telephone expenses", "1250000"),
        ("order_key", "ORD-2024-000123"),
        ("session", "2023-2024-Spring"),
        ("bypass code", "ABCD"),
        ("password_changed_at", "soon"),
        ("token_type", "bearer"),
        ("password_changed", "2024-01-31"),
        ("secretary", "Ann Lee"),
        ("passengers", "67054745"),
        ("isbn", "978-0-306-40615-7"),
    ],
)
def test_ordinary_values_are_still_shown(server, model, write, column, value):
    assert f"-- Ann | {value}" in schema_of(server, model, write, ["name", column], ["Ann", value])


@given(st.text("0123456789", min_size=7, max_size=12), st.sampled_from(["", " ", "-", "."]))
def test_no_way_of_writing_a_phone_number_is_shown(server, model, database, tmp_path, digits, mark):
    number = f"0{digits[:2]}{mark}{digits[2:4]}{mark}{digits[4:]}"
    script = f"CREATE TABLE IF NOT EXISTS t (name TEXT, work_phone TEXT); INSERT INTO t VALUES ('Ann', '{number}')"
    server.script = by_stage(WriteSql="SELECT count(*) FROM t")
    sourcewise.ask(database(script, f"{number}.db"), "How many?", model=model)
    assert number not in server.calls[-1].system


def late_secrets(shape):
    """Return a header and rows whose secrets lie past the columns or rows that are sampled."""
    if shape == "wide":
        header = ["name", *(f"c{at}" for at in range(120)), "password"]
        return header, [(name, *range(at, at + 120), f"hunter{MARK}") for at, name in enumerate(("Ada", "Ben", "Cy"))]
    if shape == "long":
        rows = [(f"User {at}", f"team {at % 3}", "none") for at in range(250)]
        return ["name", "team", "password"], [*((*row[:2], None) for row in rows), ("Zed", "team 0", f"hunter{MARK}")]
    rows = [(f"feature_{at}", ("on", "off")[at % 2]) for at in range(250)]
    return ["name", "value"], [*rows, ("smtp_password", f"hunter{MARK}")]


@pytest.mark.parametrize("shape", ["wide", "long", "settings"])
def test_a_secret_past_the_sample_stays_out_too(cli, server, write, home, shape):
    header, rows = late_secrets(shape)
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    source = write("t.csv", text.getvalue())
    own = write("own.csv", "question,answer\nList all.,x\n")
    server.script = by_stage(
        WriteSql="SELECT * FROM t", ChooseMethod="query", WordQuestion=lambda call: field_of(call, "Draft")
    )
    for command in (["questions", source, "--count", 20, "--out", "drawn.csv"], ["eval", own, "--source", source]):
        result = cli(*command, *server.flags)
        assert result.status == 0, result.err

    assert MARK not in sent(server)
    tracked = [path for path in home.rglob("*") if path.is_file() and "ml" in path.relative_to(home).parts[0]]
    assert [path for path in (Path("drawn.csv"), *tracked) if MARK.encode() in path.read_bytes()] == []


@pytest.mark.parametrize("users", ["users.db"], indirect=True)
def test_a_gold_query_that_holds_a_secret_is_no_demonstration(cli, server, users, write):
    rows = [f"train,Who leaked?,SELECT name FROM users WHERE password_hash = 'hunter{MARK}Ben'"]
    own = write("own.csv", "\n".join(["split,question,sql", *rows, "train,How many users?,SELECT count(*) FROM users"]))
    assert cli("compile", own, "--source", users, "--out", "p.json", "--no-track", *server.flags).status == 0
    assert "How many users?" in Path("p.json").read_text()
    assert MARK not in Path("p.json").read_text()
