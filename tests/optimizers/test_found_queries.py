"""The queries that `labels` finds for a table's answers, and the lucky matches that it refuses."""

import sqlite3
from contextlib import closing

import pytest

from sourcewise.optimizers.labels.queries import find_query
from sourcewise.sources.opening import open_sources
from sourcewise.sources.tables.importing import open_rows

GAMES = """
Date|Opponent|Venue|Result|Goals|Fouls|Rank|Distance|Scorer
2019-03-02|Avon|Oslo, Norway|W 3-1|3|11|4|120 km (75 mi)|Ines
2019-07-09|Brill|Bergen, Norway|L 0-2|0|17|2|95 km (59 mi)|
2020-07-16|Corby|Lund, Sweden|W 7-0|7|12|6|1,310 km (814 mi)|Ines
2020-08-23|Derry|Turku, Finland|W 3-2|3|30|1|640 km (398 mi)|Maud
2021-01-30|Elgin|Malmo, Sweden|L 1-4|1|21|5|88 km (55 mi)|Ines
2021-05-06|Frome|Bodo, Norway|W 9-0|9|14|3|410 km (255 mi)|Maud
"""
DISTANCE = "CAST(REPLACE(Distance, ',', '') AS REAL)"


@pytest.fixture
def games():
    return open_rows("games", [line.split("|") for line in GAMES.strip().splitlines()])


@pytest.mark.parametrize(
    ("question", "answers", "sql"),
    [
        ("how many games were in norway?", "3", "COUNT(*) FROM t WHERE Venue LIKE '%norway%'"),
        ("how many games did they win?", "4", "COUNT(*) FROM t WHERE Result LIKE 'W%'"),
        ("how many games were in july?", "2", "COUNT(*) FROM t WHERE strftime('%m', Date) = '07'"),
        ("how many games had 14 or more fouls?", "4", "COUNT(*) FROM t WHERE Fouls >= 14"),
        ("how many games had between 12 and 17 fouls?", "3", "COUNT(*) FROM t WHERE Fouls BETWEEN 12 AND 17"),
        ("how many goals were there in 2020?", "10", "SUM(Goals) FROM t WHERE strftime('%Y', Date) = '2020'"),
        ("which opponent had no scorer?", "Brill", "Opponent FROM t WHERE Scorer IS NULL"),
        ("which opponent has the best rank?", "Derry", "Opponent FROM t ORDER BY Rank LIMIT 1"),
        ("which opponent is at the longest distance?", "Corby", f"Opponent FROM t ORDER BY {DISTANCE} DESC LIMIT 1"),
        ("which opponent had the second most fouls?", "Elgin", "Opponent FROM t ORDER BY Fouls DESC LIMIT 1 OFFSET 1"),
        (
            "which opponent was the last loss?",
            "Elgin",
            "Opponent FROM t WHERE Result LIKE 'L%' ORDER BY rowid DESC LIMIT 1",
        ),
        (
            "besides avon, which opponent had 3 goals?",
            "Derry",
            "Opponent FROM t WHERE Opponent != 'Avon' AND Goals = 3",
        ),
        (
            "which opponents had more fouls than brill?",
            "Derry|Elgin",
            "Opponent FROM t WHERE Fouls > (SELECT Fouls FROM t WHERE Opponent = 'Brill')",
        ),
        (
            "who came after corby?",
            "Derry",
            "Opponent FROM t WHERE rowid = (SELECT rowid + 1 FROM t WHERE Opponent = 'Corby')",
        ),
        (
            "who had fewer fouls, elgin or corby?",
            "Corby",
            "Opponent FROM t WHERE Opponent IN ('Elgin', 'Corby') ORDER BY Fouls LIMIT 1",
        ),
        (
            "how many more fouls did derry have than avon?",
            "19",
            "MAX(Fouls) - MIN(Fouls) FROM t WHERE Opponent IN ('Derry', 'Avon')",
        ),
        (
            "were there more than 2 games in sweden?",
            "no",
            "CASE WHEN COUNT(*) > 2 THEN 'yes' ELSE 'no' END FROM t WHERE Venue LIKE '%sweden%'",
        ),
    ],
)
def test_a_form_of_question_gets_its_query(games, question, answers, sql):
    assert find_query(games, question, answers.split("|")) == f"SELECT {sql}"


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("how many games had more than 20 fouls?", "6"),  # only by leaving out the condition
        ("how many consecutive games did they win?", "4"),
        ("how many goals did they score against elgin?", "5"),  # another column's cell
        ("which opponent had the most goals against avon or derry?", "Avon"),  # a tie
        ("who came after corby?", ""),
    ],
)
def test_a_lucky_match_is_refused(games, question, answer):
    assert find_query(games, question, [answer]) is None


def test_a_measure_is_not_guessed_if_another_would_do():
    shops = open_rows("shops", [["Shop", "Staff", "Sales"], ["Ash", "2", "10"], ["Elm", "9", "70"], ["Oak", "4", "30"]])
    assert find_query(shops, "which shop is the greatest?", ["Elm"]) is None
    assert find_query(shops, "which shop has the most staff?", ["Elm"]).endswith("ORDER BY Staff DESC LIMIT 1")


def test_a_database_has_no_order_of_rows(tmp_path):
    path = tmp_path / "shops.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            "CREATE TABLE shop (name text, staff int); INSERT INTO shop VALUES ('Ash', 2), ('Elm', 9)"
        )
    (database,) = open_sources([str(path)])
    assert find_query(database, "which shop comes after Ash?", ["Elm"]) is None
    assert find_query(database, "which shop has over 5 staff?", ["Elm"]) == "SELECT name FROM shop WHERE staff > 5"
