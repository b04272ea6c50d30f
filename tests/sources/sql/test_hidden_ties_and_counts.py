"""Ties that no LIMIT shows, and counts that a join multiplies."""

import pytest
from scripted import by_stage

import sourcewise

SCHOOL = """
CREATE TABLE marks (name TEXT, team TEXT, score INT, age INT);
INSERT INTO marks VALUES ('Ann', 'red', 9, 11), ('Bo', 'red', 9, 12), ('Cy', 'red', 4, 13), ('Di', 'blue', 7, 14),
    ('Ed', 'blue', 5, 15);
CREATE TABLE teams (team TEXT, town TEXT);
INSERT INTO teams VALUES ('red', 'Ayr'), ('blue', 'Ely');
CREATE TABLE games (team TEXT, won INT);
INSERT INTO games VALUES ('red', 1), ('red', 0), ('blue', 1);
"""
NUMBERED = "(SELECT *, row_number() OVER (PARTITION BY team ORDER BY score DESC) AS n FROM marks)"


@pytest.fixture
def ask(server, model, database):
    def answer_by(sql, more=""):
        server.script = by_stage(WriteSql=sql)
        source = database(SCHOOL + more, f"school{len(server.calls)}.db")
        return sourcewise.ask(source, "Well?", model=model, settings={"repairs": 0})

    return answer_by


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        (f"SELECT name FROM {NUMBERED} WHERE n = 1", ["Ann", "Bo", "Di"]),
        (f"WITH r AS {NUMBERED} SELECT r.name FROM r WHERE r.n < 2 AND team = 'red'", ["Ann", "Bo"]),
        (f"SELECT team, score FROM {NUMBERED} WHERE n = 1", [["blue", 7], ["red", 9]]),
        (f"SELECT sum(score) FROM {NUMBERED} WHERE n = 1", [16]),
        (f"SELECT name FROM {NUMBERED} WHERE n <= 2", ["Ann", "Bo", "Di", "Ed"]),
        ("SELECT name, max(score) FROM marks", [["Ann", 9], ["Bo", 9]]),
        ("SELECT *, max(score) FROM marks", [["Ann", "red", 9, 11, 9], ["Bo", "red", 9, 12, 9]]),
        ("SELECT name FROM (SELECT name, max(score) FROM marks GROUP BY team)", ["Ann", "Bo", "Di"]),
        (
            "SELECT team, name, max(score) AS s FROM marks GROUP BY 1 HAVING s > 8",
            [["red", "Ann", 9], ["red", "Bo", 9]],
        ),
        ("SELECT name, max(score) FROM marks GROUP BY team ORDER BY 2 DESC LIMIT 1", [["Ann", 9], ["Bo", 9]]),
        ("SELECT name, min(score) FROM marks", [["Cy", 4]]),
        ("SELECT team, max(score) FROM marks", [["red", 9]]),
        ("SELECT town, max(score) FROM marks JOIN teams USING (team) GROUP BY team", [["Ayr", 9], ["Ely", 7]]),
    ],
)
def test_rows_that_tie_are_all_given_and_nothing_else_changes(ask, sql, values):
    answer = ask(sql)
    assert (sorted(answer.values), answer.warnings) == (values, [])


def test_rows_with_nothing_to_sort_by_do_not_tie(ask):
    unscored = "INSERT INTO marks VALUES ('Flo', 'green', NULL, 9), ('Gus', 'green', NULL, 9);"
    names = ask(f"SELECT name FROM {NUMBERED} WHERE n = 1", unscored).values
    assert (len(names), {"Ann", "Bo", "Di"} < set(names)) == (4, True)


@pytest.mark.parametrize("order", ["team", "(SELECT NULL)", "1", "random()"])
def test_a_query_that_takes_any_one_row_of_each_group_gets_one(ask, order):
    answer = ask(f"SELECT name FROM {NUMBERED.replace('score DESC', order)} WHERE n = 1")
    assert (len(answer.values), answer.warnings) == (2, [])


def test_a_group_with_no_key_is_no_tie(ask):
    sql = "SELECT sum(age) FROM (SELECT age, min(score) FROM marks GROUP BY team)"
    answer = ask(sql, "INSERT INTO marks VALUES ('Flo', NULL, 3, 100);")
    assert (answer.values, answer.warnings) == ([128], [])


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT sum(age) FROM {NUMBERED} WHERE n = 1",
        "SELECT sum(age) FROM (SELECT age, max(score) FROM marks GROUP BY team)",
    ],
)
def test_a_tie_that_decides_a_total_is_a_finding(ask, sql):
    answer = ask(sql)
    assert (answer.values[0] in (25, 26), answer.warnings[0].startswith("Rows tie")) == (True, True)


@pytest.mark.parametrize(
    ("sql", "is_multiplied"),
    [
        ("SELECT count(*) FROM marks m JOIN games g ON m.team = g.team", True),
        ("SELECT town, count(name) FROM teams JOIN marks USING (team) JOIN games USING (team) GROUP BY 1", True),
        ("SELECT count(DISTINCT name) FROM marks JOIN games USING (team)", False),
        ("SELECT count(*) FROM marks JOIN games USING (team) WHERE won", False),
        ("SELECT name, count(*) FROM marks JOIN games USING (team) GROUP BY 1", False),
        ("SELECT town, count(*) FROM teams t LEFT JOIN marks m ON m.team = t.team GROUP BY 1", False),
        ("SELECT count(*) FROM marks a JOIN marks b ON a.name < b.name", False),
    ],
)
def test_a_count_is_a_finding_only_if_it_is_that_of_no_tables_rows(ask, sql, is_multiplied):
    assert any("combinations" in warning for warning in ask(sql).warnings) == is_multiplied
