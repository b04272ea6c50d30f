"""The example collection, and compiling and scoring from its sheet of right cells."""

import csv
import json
import re
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from conftest import ROOT

import sourcewise
from sourcewise.programs.extract import Field
from sourcewise.sources.opening import open_sources

FOLDER = ROOT / "examples" / "contracts"


def rows_of(name):
    with (FOLDER / name).open(newline="") as file:
        return list(csv.reader(file))


HEADER, *SHEET = rows_of("cells.csv")
FIELDS = [Field.parse(title) for title in HEADER[2:]]


def typed(text, field):
    if not text:
        return None
    return {"number": int, "boolean": lambda word: word == "yes"}.get(field.type, str)(text)


RIGHT = [[Path(row[0]).name, *map(typed, row[2:], FIELDS)] for row in SHEET]


def perfect(call):
    (row,) = [row for row in RIGHT if row[1] in call.system]
    return dict(zip((field.name for field in FIELDS), row[1:], strict=True))


def test_the_documents_are_short_and_together_exceed_the_window():
    documents = open_sources(FOLDER / "files")
    assert [document.name for document in documents] == [row[0] for row in RIGHT]
    assert {document.name: document.words for document in documents if not 200 <= document.words <= 350} == {}
    assert (len(documents), sum(document.words for document in documents) > 8192) == (40, True)


def test_each_answer_follows_from_the_sheet():
    _, *questions = rows_of("questions.csv")
    assert Counter(row[0] for row in questions) == {"train": 28, "val": 12, "test": 40}
    assert len({row[5] for row in questions}) == 80
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE TABLE contracts (file, {', '.join(field.name for field in FIELDS)})")
        db.executemany("INSERT INTO contracts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", RIGHT)
        for _, question, answer, _, _, query, _ in questions:
            found = [
                f"{round(value, 2):g}" if isinstance(value, float) else str(value) for (value,) in db.execute(query)
            ]
            assert found == answer.split("|"), question
            with_ties_reversed = query.replace(" LIMIT", ", file DESC LIMIT")
            assert db.execute(with_ties_reversed).fetchall() == db.execute(query).fetchall(), question
    assert len(sourcewise.load_dataset(FOLDER / "questions.csv")["test"]) == 40


def test_the_training_plans_teach_the_fields_that_a_question_needs(model):
    compiled = sourcewise.compile(
        "pearl", FOLDER / "questions.csv", optimizer="labels", model=model, limit=3, track=False
    )
    demos = [demo for stage in compiled.stages().values() for demo in stage.pool() if "needed_fields" in demo]
    assert len(demos) == 3


def test_a_perfect_model_gets_every_cell_and_code_finds_it_in_the_text(server, model):
    server.script = perfect
    answer = sourcewise.extract(FOLDER / "files", FIELDS, model=model)
    assert answer.values == RIGHT
    unstated = [cell for cell in answer.cells if cell["status"] not in ("stated", "missing")]
    assert [cell for cell in unstated if cell["field"] != "auto_renews"] == []


def test_a_sheet_is_scored_cell_by_cell(server, model):
    server.script = lambda call: {**perfect(call), "notice_days": 30}
    run = sourcewise.evaluate("extract", FOLDER / "cells.csv", only="02-guarding,03-canteen", model=model, track=False)
    assert run.n == 14
    assert [each.id for each in run.outcomes if not each.scores["accuracy"]] == ["files/02-guarding.md: notice_days"]


@pytest.mark.parametrize("optimizer", ["labels", "bootstrap"])
def test_compiling_shows_a_fields_passages_but_never_those_of_a_file_that_is_scored(server, model, optimizer):
    server.script = perfect
    only = "01-cleaning,05-elevators"
    sheet = FOLDER / "cells.csv"
    sourcewise.compile("extract", sheet, only=only, optimizer=optimizer, model=model, out="p.json", track=False)
    demos = json.loads(Path("p.json").read_text())["stages"]["document.extract.fields"]["demos"]
    assert {"$1,850", "5 years", "1 March 2024"} <= {demo["value"] for demo in demos}

    server.calls.clear()
    answer = sourcewise.extract(FOLDER / "files" / "02-guarding.md", FIELDS[1:3], program="p.json", model=model)
    assert answer.values == [["02-guarding.md", 4200, "2023-09-15"]]
    replies = {reply.splitlines()[0] for _, reply in server.calls[0].demos}
    assert replies == {
        "Monthly fee: $1,850",
        "Monthly fee: $640",
        "Start date: 1 March 2024",
        "Start date: November 1, 2022",
    }

    server.calls.clear()
    sourcewise.evaluate("p.json", sheet, split="train", only="01-cleaning", model=model, track=False)
    shown = " ".join(reply for call in server.calls for _, reply in call.demos)
    assert re.findall(r"\$[\d,]+", shown) == ["$640"]


@pytest.mark.parametrize(
    ("sheet", "phrase"),
    [
        ("file,fee\na.txt,5", "--field"),
        ("file,fee:number=it\na.txt,five or six", "line 2: fee is 'five or six'"),
        ("file,fee:number=it\nb.txt,5", "--source"),
        ("file,fee:number=it\na.txt,5\na.txt,6", "already has line 2"),
    ],
)
def test_a_bad_sheet_is_refused(cli, server, write, sheet, phrase):
    write("a.txt", "The fee is $5.")
    assert cli("eval", write("s.csv", sheet), "--program", "extract", "--no-track", *server.flags).refused(2, phrase)
