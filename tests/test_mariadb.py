import os

import pytest
import sqlalchemy
from scripted import by_stage

import sourcewise

SCRIPT = """
CREATE TABLE kinds (id int PRIMARY KEY, name varchar(20));
CREATE TABLE parts (
    `key` int PRIMARY KEY, `condition` enum('new', 'worn') COMMENT 'as it came in', `range` decimal(30, 10),
    seen datetime, kind int, FOREIGN KEY (kind) REFERENCES kinds (id)
) COMMENT 'Spare parts';
INSERT INTO kinds VALUES (1, 'Bolt');
INSERT INTO parts VALUES (1, 'new', 12345678901234567890.0123456789, '2021-03-04 10:30:00', 1),
    (2, 'worn', 2.5, NULL, 1)
"""
SLOW = "SELECT sum(p0.kind + p39.kind) FROM " + ", ".join(f"parts AS p{number}" for number in range(40))


@pytest.fixture(scope="module", params=["mariadb", "mysql"])
def server_url(request):
    address = os.environ.get(f"SOURCEWISE_TEST_{request.param.upper()}")
    if not address:
        pytest.skip(f"no {request.param} server is configured; .ci/with-{request.param} starts one")
    return address


@pytest.fixture(scope="module")
def url(server_url):
    name = f"sourcewise_test_{os.getpid()}"
    admin = sqlalchemy.create_engine(server_url.replace("://", "+pymysql://"), isolation_level="AUTOCOMMIT")
    with admin.connect() as connection:
        for statement in (f"CREATE DATABASE {name}", f"USE {name}", *SCRIPT.split(";")):
            connection.exec_driver_sql(statement)
        yield f"{server_url}/{name}"
        connection.exec_driver_sql(f"DROP DATABASE {name}")


def test_the_prompt_quotes_reserved_words_and_shows_types_labels_and_comments(server, model, url):
    server.script = by_stage(WriteSql="SELECT `range` FROM parts WHERE `condition` = 'new'")
    assert sourcewise.ask(url, "What is the range of the new part?", model=model).values == [
        "12345678901234567890.0123456789"
    ]
    shown = (
        "MySQL",
        "Spare parts",
        "`key` int",
        "`condition` enum /* as it came in; 'new', 'worn' */",
        "seen datetime",
    )
    assert [each for each in (*shown, "REFERENCES kinds(id)") if each not in server.calls[0].system] == []


def test_every_row_can_be_dumped(cli, url):
    (source,) = cli("inspect", url, "--dump", "--json").json["sources"]
    assert {table["name"]: len(table["rows"]) for table in source["tables"]} == {"kinds": 1, "parts": 2}


def test_a_url_without_a_database_is_refused(cli, server_url):
    assert cli("inspect", server_url).refused(2, "database")


@pytest.mark.parametrize(
    ("sql", "phrase"),
    [
        ("DELETE FROM parts", "refused"),
        ("SELECT 1; DROP TABLE parts", "refused"),
        ("SELECT * FROM parts FOR UPDATE", "READ ONLY|refused"),
        (SLOW, "timed out"),
    ],
)
def test_the_server_enforces_the_guard(cli, url, sql, phrase):
    result = cli("inspect", url, "--sql", sql, "--sql-timeout", 0.5)
    assert result.refused(2)
    assert any(each in result.err for each in phrase.split("|")), result.err
    assert cli("inspect", url, "--sql", "SELECT count(*) FROM parts", "--json").json["rows"] == [[2]]
