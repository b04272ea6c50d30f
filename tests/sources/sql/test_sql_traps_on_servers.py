"""Each server has its own share of SQL's traps, and gives the same answers once they are removed."""

import os

import pytest
import sqlalchemy
from scripted import by_stage

import sourcewise

SCRIPT = """
CREATE TABLE pupils (id INT PRIMARY KEY, name VARCHAR(9), score INT, fee INT);
INSERT INTO pupils VALUES (1, 'Ada', 90, 12), (2, 'Ben', 90, NULL), (3, 'Cy', 70, 7), (4, 'Di', 51, 9);
CREATE TABLE loans (pupil INT, lent DATE);
INSERT INTO loans VALUES (1, '2023-12-30'), (1, '2024-01-04'), (2, NULL), (NULL, NULL)
"""
DRIVERS = {"postgres": "psycopg", "mariadb": "pymysql", "mysql": "pymysql"}


@pytest.fixture(scope="module", params=list(DRIVERS))
def url(request):
    address = os.environ.get(f"SOURCEWISE_TEST_{request.param.upper()}")
    if not address:
        pytest.skip(f"no {request.param} server is configured; .ci/with-{request.param} starts one")
    name = f"sourcewise_traps_{os.getpid()}"
    server = sqlalchemy.make_url(address)
    driven = server.set(drivername=f"{server.drivername}+{DRIVERS[request.param]}")
    with sqlalchemy.create_engine(driven, isolation_level="AUTOCOMMIT").connect() as admin:
        admin.exec_driver_sql(f"CREATE DATABASE {name}")
        with sqlalchemy.create_engine(driven.set(database=name), poolclass=sqlalchemy.NullPool).begin() as connection:
            for statement in SCRIPT.split(";"):
                connection.exec_driver_sql(statement)
        yield server.set(database=name).render_as_string(hide_password=False)
        admin.exec_driver_sql(f"DROP DATABASE {name}{' WITH (FORCE)' if request.param == 'postgres' else ''}")


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ("SELECT count(fee) / count(*) * 100 FROM pupils", [75]),
        ("SELECT name FROM pupils ORDER BY fee LIMIT 1", ["Cy"]),
        ("WITH a AS (SELECT pupil FROM loans) SELECT count(*) FROM pupils WHERE id NOT IN (SELECT * FROM a)", [2]),
        ("SELECT name, fee AS paid FROM pupils ORDER BY 2 LIMIT 1", [["Cy", 7]]),
        ("SELECT name FROM pupils ORDER BY fee DESC LIMIT 1", ["Ada"]),
        ("SELECT name FROM pupils GROUP BY name ORDER BY sum(fee) DESC LIMIT 1", ["Ada"]),
        ("SELECT name FROM pupils GROUP BY name ORDER BY sum(fee) LIMIT 1", ["Cy"]),
        ("SELECT name FROM pupils ORDER BY score DESC LIMIT 1", ["Ada", "Ben"]),
        ("SELECT name FROM pupils WHERE id = (SELECT id FROM pupils ORDER BY score DESC LIMIT 1)", ["Ada", "Ben"]),
        ("SELECT count(*) FROM pupils WHERE id NOT IN (SELECT pupil FROM loans)", [2]),
        ("SELECT count(*) FROM pupils WHERE id <> ALL (SELECT pupil FROM loans)", [2]),
        ("(SELECT name FROM pupils ORDER BY score DESC LIMIT 1) UNION (SELECT 'Ed')", ["Ada", "Ben", "Ed"]),
        ("SELECT name, coalesce(fee, 0) FROM pupils ORDER BY fee LIMIT 1", [["Ben", 0]]),
        ("SELECT max(lent) - DATE(min(lent)) FROM loans", [5]),
        ("SELECT sum(score) FROM pupils JOIN loans ON pupil = id", [180]),
    ],
)
def test_a_plain_query_gives_the_right_answer(server, model, url, sql, values):
    counted_once = "SELECT sum(score) FROM pupils WHERE id IN (SELECT pupil FROM loans)"
    server.script = by_stage(WriteSql=sql, ReviewSql=counted_once)
    answer = sourcewise.ask(url, "Which?", model=model)
    assert (sorted(answer.values), answer.warnings) == (values, [])


def test_a_fix_that_the_server_refuses_does_not_cost_the_others(server, model, url):
    # With DISTINCT, a server may refuse to sort by anything but an output.
    sql = "SELECT DISTINCT score / 4, fee, coalesce(fee, 0) + 1 FROM pupils WHERE id = 1 ORDER BY fee"
    server.script = by_stage(WriteSql=sql)
    assert sourcewise.ask(url, "Which?", model=model).values == [[22.5, 12, 13]]
