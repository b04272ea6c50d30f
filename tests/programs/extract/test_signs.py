"""The second collection's answers follow from its sheet of cells."""

import csv
import sqlite3
from contextlib import closing

from conftest import ROOT

FOLDER = ROOT / "examples" / "signs"


def rows_of(name):
    with (FOLDER / name).open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))[1:]


def test_each_answer_follows_from_the_sheet():
    truth = {"yes": 1, "no": 0, "": None}
    cells = [[truth.get(cell, cell) for cell in row[2:]] for row in rows_of("cells.csv")]
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE records (customer, town, price INTEGER, install_date, illuminated)")
        db.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?)", cells)
        for _, _, question, answer, _, _, query in rows_of("questions.csv"):
            values = [round(value, 2) if isinstance(value, float) else value for (value,) in db.execute(query)]
            assert [str(value).removesuffix(".0") for value in values] == answer.split("|"), question
