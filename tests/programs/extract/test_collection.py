"""The collection that exceeds the default model's window: its answers are right, and its metrics are fair."""

import csv
import sqlite3
from collections import Counter
from contextlib import closing

from conftest import ROOT
from scripted import by_stage

import sourcewise
from sourcewise.core.answer import Answer
from sourcewise.programs.extract import Field
from sourcewise.scoring.answer_match import answer_match

FOLDER = ROOT / "examples" / "collection"


def rows_of(name):
    with (FOLDER / name).open(newline="") as file:
        return list(csv.DictReader(file))


SHEET = rows_of("cells.csv")
QUESTIONS = rows_of("questions.csv")
FIELDS = {title: Field.parse(title) for title in list(SHEET[0])[2:]}
FACTS = [{field.name: row[title] or None for title, field in FIELDS.items()} for row in SHEET]


def right_cells(call):
    (facts,) = [facts for facts in FACTS if facts["recipient"] in call.system]
    return facts


def results_of_the_queries():
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE grants (recipient, city, amount INTEGER, start_date, match_required)")
        insert = "INSERT INTO grants VALUES (:recipient, :city, :amount, :start_date, :match_required = 'yes')"
        db.executemany(insert, FACTS)
        return [[value for (value,) in db.execute(row["query"])] for row in QUESTIONS]


def test_each_answer_follows_from_the_sheet():
    assert set(Counter((row["split"], row["kind"]) for row in QUESTIONS).values()) == {10}
    assert len({row["query"] for row in QUESTIONS}) == 80
    for row, result in zip(QUESTIONS, results_of_the_queries(), strict=True):
        rounded = [round(value, 2) if isinstance(value, float) else value for value in result]
        assert [str(value).removesuffix(".0") for value in rounded] == row["answer"].split("|"), row["question"]


def test_no_ranking_has_a_tie():
    for name in ("amount", "start_date"):
        values = [facts[name] for facts in FACTS if facts[name]]
        assert len(set(values)) == len(values)


def test_a_perfect_model_gets_every_cell_and_code_finds_it_in_the_text(server, model):
    server.script = right_cells
    assert sourcewise.evaluate("extract", FOLDER / "cells.csv", model=model, track=False).score == 1
    answer = sourcewise.extract(FOLDER / "files", FIELDS.values(), model=model)
    unstated = [cell for cell in answer.cells if cell["status"] not in ("stated", "missing")]
    assert [cell for cell in unstated if cell["field"] != "match_required"] == []


def test_a_perfect_model_gets_full_marks_through_a_plan(server, model):
    def asked(call):
        return next(row for row in QUESTIONS if row["question"] in call.question)

    def write_plan(call):
        fields = ", ".join(f'"{field}"' for field in FIELDS.values())
        return f'1. grants = EACH({fields})\n2. answer = QUERY(grants, "{asked(call)["question"]}")'

    others = by_stage(WritePlan=write_plan, WriteSql=lambda call: {"sql": asked(call)["query"]})
    server.script = lambda call: right_cells(call) if call.stage == "ExtractFields" else others(call)
    questions = FOLDER / "questions.csv"
    run = sourcewise.evaluate("pearl", questions, metric="answer_match", limit=4, model=model, track=False)
    assert run.score == 1


def test_the_metric_takes_the_result_of_each_query_as_right():
    dataset = sourcewise.load_dataset(FOLDER / "questions.csv")
    examples = [*dataset["val"], *dataset["test"]]
    for example, result in zip(examples, results_of_the_queries(), strict=True):
        assert answer_match(example, Answer.of(result)), example.question
