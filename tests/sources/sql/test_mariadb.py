"""MariaDB and MySQL: each test runs on both."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy
from scripted import by_stage

import sourcewise
from sourcewise.sources.sql.schema import in_sql, text_literal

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
ODD = r"""
SET sql_mode = '';
CREATE TABLE shifts (
    id int unsigned AUTO_INCREMENT PRIMARY KEY, paid bit(1), mask bit(16), shift time, born date, sizes set('S', 'L'),
    made year, mark varchar(20), state enum('it''s, new', 'old'), code int(5) zerofill
) CHARACTER SET utf8mb4;
INSERT INTO shifts VALUES (1, 1, 300, '-01:30', '0000-00-00', 'S,L', 2021, '🙂', 1, 7),
    (2, 0, 12337, '838:59:59', '2021-03-00', '', 1999, 'C:\\new', 2, 8);
CREATE TABLE notes (
    shift_id int unsigned, body mediumtext, scan blob, extra json, cost decimal(8, 2), twice int AS (shift_id * 2),
    seen timestamp(3) NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3), ratio double,
    FOREIGN KEY (shift_id) REFERENCES shifts (id), FULLTEXT (body)
);
INSERT INTO notes (shift_id, body, scan, extra, cost, ratio)
    VALUES (1, 'a\n"b" \'c\' -- d', 0xff00275c, '[1]', 2.5, 1e-9);
CREATE VIEW paid_shifts AS SELECT id FROM shifts WHERE paid = 1
"""
WINDOWS_PATH = r"C:\new"
NUMBERS = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 300)"
SLOW = "SELECT sum(p0.kind + p39.kind) FROM " + ", ".join(f"parts AS p{number}" for number in range(40))


@pytest.fixture(scope="module", params=["mariadb", "mysql"])
def server_url(request):
    address = os.environ.get(f"SOURCEWISE_TEST_{request.param.upper()}")
    if not address:
        pytest.skip(f"no {request.param} server is configured; .ci/with-{request.param} starts one")
    return address


@pytest.fixture(scope="module")
def admin(server_url):
    engine = sqlalchemy.create_engine(server_url.replace("://", "+pymysql://"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        yield connection
    engine.dispose()


@contextmanager
def made(admin, name, script):
    for statement in (f"CREATE DATABASE {name}", f"USE {name}", *script.split(";")):
        admin.exec_driver_sql(statement)
    yield name
    admin.exec_driver_sql(f"DROP DATABASE {name}")


@pytest.fixture(scope="module")
def url(server_url, admin):
    with made(admin, f"sourcewise_test_{os.getpid()}", SCRIPT) as name:
        yield f"{server_url}/{name}"


@pytest.fixture
def odd(server_url, admin):
    with made(admin, f"odd_{os.getpid()}", ODD) as name:
        yield f"{server_url}/{name}"


def rows(source, sql):
    return sourcewise.open_source(source).guard.run(sql).rows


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
        ("SELECT 1 /*! INTO @kept */", "refused"),
        ("SELECT 1--1 INTO @kept", "refused"),
        ("SET STATEMENT max_statement_time = 0 FOR SELECT 1", "refused|syntax"),
        ("SELECT sleep(5)", "timed out"),
        ("SELECT 1 FROM " + SLOW.partition("FROM")[2], "limit"),
        ("SELECT * FROM parts FOR UPDATE", "READ ONLY|refused"),
        (SLOW, "timed out"),
    ],
)
def test_the_server_enforces_the_guard(cli, url, sql, phrase):
    result = cli("inspect", url, "--sql", sql, "--sql-timeout", 0.5)
    assert result.refused(2)
    assert any(each in result.err for each in phrase.split("|")), result.err
    assert cli("inspect", url, "--sql", "SELECT count(*) FROM parts", "--json").json["rows"] == [[2]]


def test_values_are_as_the_server_writes_them(odd):
    assert rows(odd, "SELECT paid, mask, shift, born, sizes, made, mark FROM shifts ORDER BY id") == [
        (1, 300, "-01:30:00", "0000-00-00", "S,L", 2021, "🙂"),
        (0, 12337, "838:59:59", "2021-03-00", "", 1999, "C:\\new"),
    ]
    assert rows(odd, "SELECT max(paid), min(mask), min(ifnull(mask, mask)) FROM shifts") == [(1, 300, 300)]
    assert rows(odd, "SELECT ifnull(paid, paid), coalesce(mask, mask) FROM shifts") == [(1, 300), (0, 12337)]
    assert rows(f"{odd}?charset=utf8", "SELECT mark FROM shifts WHERE id = 1") == [("🙂",)]
    assert rows(odd, f"SELECT id FROM shifts WHERE mark = {text_literal(WINDOWS_PATH, 'mysql')}") == [(2,)]


def test_enums_and_sets_are_text_with_labels(odd):
    table = sourcewise.open_source(odd).table("shifts")
    described = [(table.column(name).type, table.column(name).labels) for name in ("state", "sizes", "paid")]
    assert described == [("text", ("it's, new", "old")), ("text", ("S", "L")), ("integer", ())]


def test_the_server_cuts_nothing_silently(url):
    ((names,),) = rows(url, f"{NUMBERS} SELECT group_concat(concat('Customer ', n)) FROM numbers")
    assert len(names.split(",")) == 300
    assert rows(url, "SELECT 1 / 40000, avg(`key` / 3) FROM parts") == [(0.000025, 0.5)]
    assert rows(url, "SELECT `key` FROM parts ORDER BY concat(repeat('a', 1500), 9 - `key`)") == [(2,), (1,)]
    assert len(rows(f"{url}?init_command=SET sql_select_limit = 1", "SELECT * FROM parts")) == 2
    with pytest.raises(sourcewise.InputError, match="limit of the server"):
        rows(url, "SELECT length(repeat('a', 2000000000))")


def test_a_long_recursion_is_whole(url):
    assert rows(url, f"{NUMBERS.replace('300', '5000')} SELECT count(*) FROM numbers") == [(5000,)]


@pytest.mark.parametrize("hint", ["MAX_EXECUTION_TIME(900000)", "SET_VAR(max_execution_time = 0)"])
def test_no_hint_overrules_the_limits(cli, url, hint):
    slow = SLOW.replace("SELECT", f"SELECT /*+ {hint} */")
    assert cli("inspect", url, "--sql", slow, "--sql-timeout", 0.3).refused(2, "timed out")
    cut = f"{NUMBERS} SELECT /*+ SET_VAR(group_concat_max_len = 4) */ length(group_concat(n)), '/*! x */' FROM numbers"
    assert rows(url, cut) == [(1091, "/*! x */")]


def test_a_query_that_outlasts_the_servers_limit_is_killed(cli, url, admin, monkeypatch):
    monkeypatch.setattr("sourcewise.sources.sql.servers.mysql.MysqlGuard._limit_time", lambda *_: None)
    monkeypatch.setattr("sourcewise.sources.sql.servers.mysql.SECONDS_OF_GRACE", 0.5)
    assert cli("inspect", url, "--sql", SLOW, "--sql-timeout", 0.3).refused(2, "timed out")
    running = "SELECT count(*) FROM information_schema.processlist WHERE info LIKE 'SELECT sum(p0%%'"
    assert any(admin.exec_driver_sql(f"SELECT sleep(0.1) + ({running})").scalar() == 0 for _ in range(50))


def test_an_account_with_only_select_reads_views_and_its_own_columns(cli, odd, admin):
    user = f"reader_{os.getpid()}"
    account = f"{user}@'127.0.0.1'"
    admin.exec_driver_sql(f"CREATE USER {account} IDENTIFIED BY 'пароль'")
    try:
        for grant in ("SELECT ON paid_shifts", "SELECT (id, shift), INSERT (mark) ON shifts", "INSERT ON notes"):
            admin.exec_driver_sql(f"GRANT {grant} TO {account}")
        address = sqlalchemy.make_url(odd).set(username=user, password="пароль").render_as_string(False)
        (source,) = cli("inspect", address, "--dump", "--json").json["sources"]
        tables = {table["name"]: table["rows"] for table in source["tables"]}
        assert tables == {"paid_shifts": [[1]], "shifts": [[1, "-01:30:00"], [2, "838:59:59"]]}
        assert not sourcewise.open_source(address).content_id().startswith("unchecked")
        admin.exec_driver_sql(f"GRANT SELECT ON * TO {account}")
        assert sourcewise.open_source(address).table("notes").keys[0].other == "shifts"
    finally:
        admin.exec_driver_sql(f"DROP USER {account}")


def test_a_broken_view_is_left_out(odd, admin):
    admin.exec_driver_sql("ALTER TABLE shifts DROP COLUMN paid")
    source = sourcewise.open_source(odd)
    assert [table.name for table in source.tables] == ["notes", "shifts"]
    assert "paid_shifts cannot be read" in source.warnings[0]


def test_what_a_view_makes_from_a_secret_stays_out_of_the_prompt(server, model, server_url, admin):
    script = """CREATE TABLE users (name text, pin int); INSERT INTO users VALUES ('Ada', 7391);
        CREATE VIEW badges AS SELECT name, concat('B', pin) AS badge FROM users"""
    server.script = by_stage(WriteSql="SELECT name, badge FROM badges")
    with made(admin, f"sourcewise_views_{os.getpid()}", script) as name:
        answer = sourcewise.ask(f"{server_url}/{name}", "Which?", model=model)
    assert (answer.evidence[0].secret_columns, "7391" in server.calls[0].system) == ([1], False)


def test_every_keyword_can_be_a_name(url, admin):
    words = admin.exec_driver_sql("SELECT lower(word) FROM information_schema.keywords").scalars().all()
    for word in filter(str.isidentifier, [*words, "_binary"]):
        name = in_sql(word, "mysql")
        assert admin.exec_driver_sql(f"SELECT {name} FROM (SELECT 7 AS `{word}`) AS {name}").scalar() == 7


def is_encrypted(url):
    status = "performance_schema" if url.startswith("mysql") else "information_schema"
    return rows(url, f"SELECT variable_value FROM {status}.session_status WHERE variable_name = 'Ssl_cipher'") != [
        ("",)
    ]


@pytest.mark.parametrize(
    "options",
    ["ssl-mode=REQUIRED", "sslMode=required&serverTimezone=UTC", "ssl=true", "useSSL=true&requireSSL=true"],
)
def test_required_tls_is_used_or_nothing_is_sent(cli, url, options):
    if is_encrypted(url):
        assert is_encrypted(f"{url}?{options}")
    else:
        assert cli("inspect", f"{url}?{options}").refused(1, "SSL")


@pytest.mark.parametrize(
    "options",
    [
        "ssl-mode=VERIFY_CA",
        "sslaccept=strict",
        "tls=true",
        'ssl={"rejectUnauthorized":true}',
        "ssl_verify_cert=true",
        "useSSL=false&sslMode=VERIFY_IDENTITY",
    ],
)
def test_a_server_that_nobody_vouches_for_is_refused_where_the_url_says_so(cli, url, options):
    assert cli("inspect", f"{url}?{options}").refused(1, "SSL")


def test_a_named_authority_is_trusted_and_the_name_is_checked_on_request(cli, url, admin):
    authority = Path(admin.exec_driver_sql("SELECT @@datadir").scalar(), "ca.pem")
    if not authority.exists():
        pytest.skip("this server has made no certificates")
    assert is_encrypted(f"{url}?ssl-mode=VERIFY_CA&ssl-ca={authority}")
    assert not is_encrypted(f"{url}?ssl-mode=DISABLED")
    for options in (f"ssl-mode=VERIFY_IDENTITY&ssl-ca={authority}", f"ssl_ca={authority}"):
        assert cli("inspect", f"{url}?{options}").refused(1, "mismatch")


@pytest.mark.parametrize("option", ["ssl-mode=REQUIERD", "sslfingerprint=ab", "ssl-ca=missing.pem", "charset=klingon"])
def test_an_option_that_is_not_understood_is_refused(cli, url, option):
    assert cli("inspect", f"{url}?{option}").refused(2, "URL")


@pytest.mark.parametrize("flags", [[], ["--hex-blob", "--complete-insert", "--skip-extended-insert"], ["--compact"]])
def test_a_dump_of_it_has_the_same_rows_and_keys(odd, write, flags):
    address = sqlalchemy.make_url(odd)
    program = shutil.which("mariadb-dump" if address.drivername == "mariadb" else "mysqldump")
    if not program:
        pytest.skip("the server's program for dumps is not on the path")
    login = [f"-h{address.host}", f"-P{address.port}", f"-u{address.username}", f"-p{address.password}"]
    command = [program, "--no-defaults", *login, *flags, address.database]
    dump = sourcewise.open_source(write("odd.sql", subprocess.run(command, capture_output=True, check=True).stdout))
    for table in dump.tables:
        assert rows(dump, table.select_all()) == rows(odd, table.select_all("mysql"))
        assert table.keys == sourcewise.open_source(odd).table(table.name).keys
    assert [table.name for table in dump.tables] == ["notes", "shifts"]
    assert rows(dump, "SELECT id FROM shifts WHERE state = 'OLD'") == [(2,)]
    assert "paid_shifts cannot be read, and was left out: a dump's views are not loaded." in dump.warnings
