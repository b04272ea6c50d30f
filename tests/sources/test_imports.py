"""Imports that were killed, and folders of many tables."""

import subprocess
import sys

from scripted import by_field

import sourcewise

KILLED_WHILE_IMPORTING = """
import os, sys, sourcewise
from sourcewise.sources.tables import importer
importer.find_totals = lambda *arguments: os._exit(1)
sourcewise.open_source(sys.argv[1])
"""


def test_what_a_killed_import_left_is_removed_by_the_next(write, home):
    table = write("towns.csv", "town,people\nLima,10\nOslo,1\n")
    subprocess.run([sys.executable, "-c", KILLED_WHILE_IMPORTING, table], check=False)
    assert list(home.glob("imports/.*.partial"))

    assert sourcewise.open_source(table).tables[0].row_count == 2
    assert not list(home.glob("imports/.*.partial"))


def test_of_many_tables_the_choice_of_method_sees_the_likeliest(write, server, model):
    for number in range(30):
        write(f"tables/branch_{number}.csv", f"item,price\nlamp,{number}\ndesk,150\n")
    folder = write("tables/towns.csv", "town,people\nLima,10\nOslo,1\n").parent
    server.script = by_field(text="SELECT people FROM towns WHERE town = 'Lima'")

    answer = sourcewise.ask(folder, "How many people has the town of Lima?", model=model)

    shown = server.calls[0].system
    assert server.calls[0].stage == "ChooseMethod"
    assert shown.count("CREATE TABLE") == 20
    assert "CREATE TABLE towns" in shown
    assert answer.answer == "10"
    assert answer.warnings == []
