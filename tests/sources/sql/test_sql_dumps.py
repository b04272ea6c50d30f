"""A SQL dump is a database with exactly its rows, or is refused by name."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from conftest import CASES
from hypothesis import given
from hypothesis import strategies as st
from pymysql.converters import escape_string
from scripted import by_stage

import sourcewise

PLANTS = (CASES / "sql-dump.sql").read_text()
MYSQL = """\
-- MySQL dump 10.13  Distrib 8.0.36, for Linux (x86_64)
/*!50503 SET NAMES utf8mb4 */;
DROP TABLE IF EXISTS `plants`;
CREATE TABLE `plants` (
  `id` int NOT NULL AUTO_INCREMENT,
  `name` varchar(40) COLLATE utf8mb4_bin DEFAULT NULL COMMENT 'as sold; in English',
  `price` decimal(30,2) DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB;
LOCK TABLES `plants` WRITE;
INSERT INTO `plants` VALUES (1,'Fern',4.50),(2,'Ivy',3.00),(3,'Palm',19.00);
UNLOCK TABLES;
-- Dump completed on 2024-01-01
"""
POSTGRES = """\
--
-- PostgreSQL database dump
--
SET standard_conforming_strings = on;
CREATE FUNCTION public.wipe() RETURNS void LANGUAGE sql AS $_$ SELECT ';'; DELETE FROM plants; $_$;
CREATE TABLE public.plants (id integer NOT NULL, name character varying(40), price numeric(6,2));
ALTER TABLE public.plants OWNER TO ada;
COPY public.plants (id, name, price) FROM stdin;
1\tFern\t4.50
2\tIvy\t3.00
3\tPalm\t19.00
\\.
-- PostgreSQL database dump complete
"""
PHPMYADMIN = """\
-- phpMyAdmin SQL Dump
SET SQL_MODE = "NO_AUTO_VALUE_ON_ZERO";
START TRANSACTION;
CREATE TABLE `plants` (`id` int(11) NOT NULL, `name` text, `price` decimal(6,2)) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `plants` (`id`, `name`, `price`) VALUES
(1, 'Fern', '4.50'),
(2, 'Ivy', '3.00'),
(3, 'Palm', '19.00');
ALTER TABLE `plants`
  ADD PRIMARY KEY (`id`);
ALTER TABLE `plants`
  MODIFY `id` int(11) NOT NULL AUTO_INCREMENT, AUTO_INCREMENT=4;
COMMIT;
"""
SQLITE = f"PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\n{PLANTS}COMMIT;\n"
SAVED_AS = {
    "plants.sql": str.encode,
    "plants.txt": str.encode,
    "plants.sql.gz": lambda text: gzip.compress(text.encode()),
    "windows.sql": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old-mac.sql": lambda text: text.replace("\n", "\r").encode(),
    "powershell.sql": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}
TEXTS = st.lists(st.text("a'\"\\;,()\n\t-/*`$é N.", max_size=12), min_size=1, max_size=4)


def rows(source, sql):
    return sourcewise.open_source(source).guard.run(sql).rows


@pytest.mark.parametrize("name", SAVED_AS)
@pytest.mark.parametrize("dump", [PLANTS, SQLITE, MYSQL, POSTGRES, PHPMYADMIN], ids=range(5))
def test_each_programs_dump_is_the_same_database(write, dump, name):
    source = sourcewise.open_source(write(name, SAVED_AS[name](dump)))
    assert (source.kind, source.name, source.warnings) == ("database", name, ())
    assert rows(source, "SELECT * FROM plants") == [(1, "Fern", 4.5), (2, "Ivy", 3), (3, "Palm", 19)]


def test_a_script_that_adds_its_keys_afterwards_keeps_them(write):
    pots = """
CREATE TABLE pots (plant_id INT, bought DATE);
ALTER TABLE pots ADD CONSTRAINT holds FOREIGN KEY (plant_id) REFERENCES plants ON DELETE NO ACTION;
INSERT INTO pots VALUES (3, '2021-03-04');
"""
    source = sourcewise.open_source(write("garden.sql", PLANTS + pots))
    assert source.table("pots").keys == (("pots", ("plant_id",), "plants", ("id",)),)
    assert rows(source, "SELECT name FROM plants JOIN pots ON plant_id = id WHERE bought > '2021-01-31'") == [("Palm",)]


def test_a_question_is_answered_from_it(server, model, write):
    server.script = by_stage(WriteSql="SELECT sum(price) FROM plants")
    answer = sourcewise.ask(write("plants.sql", MYSQL), "What do they cost in all?", model=model)
    assert (answer.values, answer.warnings) == ([26.5], [])
    assert "as sold; in English" in server.calls[0].system


@given(TEXTS)
def test_any_text_comes_out_as_it_went_in(write, texts):
    copied = str.maketrans({"\\": "\\\\", "\n": "\\n", "\t": "\\t"})
    standard = ",".join("('" + text.replace("'", "''") + "')" for text in texts)
    escaped = ",".join(f"('{escape_string(text)}')" for text in texts)
    lines = "".join(f"{text.translate(copied)}\n" for text in texts)
    for number, dump in enumerate(
        [
            f"CREATE TABLE t (x text); INSERT INTO t VALUES {standard};",
            f"CREATE TABLE public.t (x text); INSERT INTO public.t VALUES {standard};",
            f"CREATE TABLE t (x text);\nCOPY t (x) FROM stdin;\n{lines}\\.\n",
            f"CREATE TABLE `t` (x text); INSERT INTO `t` VALUES {escaped};",
        ]
    ):
        path = write(f"{number}-{hash(dump)}.sql", dump)
        assert rows(sourcewise.open_source(path, encoding="utf-8"), "SELECT x FROM t") == [(text,) for text in texts]


def test_a_sqlite_dump_keeps_its_views_keys_and_triggers(shop, database, write):
    database("""
        CREATE VIEW french AS SELECT name FROM customers WHERE country = 'France';
        CREATE TRIGGER wipes AFTER INSERT ON customers BEGIN DELETE FROM products; END;
    """)
    with closing(sqlite3.connect(shop)) as connection:
        dumped = sourcewise.open_source(write("shop.sql", "\n".join(connection.iterdump())))
    assert set(dumped.tables) == set(sourcewise.open_source(shop).tables)
    assert rows(dumped, "SELECT count(*), (SELECT count(*) FROM products) FROM french") == [(2, 2)]


@pytest.mark.parametrize(
    ("dump", "phrase"),
    [
        (MYSQL.partition("UNLOCK")[0], "cut short"),
        (POSTGRES.partition("3\tPalm")[0], "cut short"),
        (SQLITE.removesuffix("COMMIT;\n"), "cut short"),
        (PHPMYADMIN.partition("alm")[0], "never ends"),
        (MYSQL.replace("4.50", "12345678901234567890.01"), "line 11, price has a value"),
        (MYSQL.replace("4.50", "2 + 2"), "more than constants"),
        (MYSQL.replace("UNLOCK TABLES", "DELETE FROM plants WHERE id = 1"), "line 12"),
        (MYSQL.replace("UNLOCK TABLES", "ALTER TABLE plants ADD COLUMN stock int DEFAULT 1"), "line 12"),
        (MYSQL.replace("UNLOCK TABLES", "ALTER TABLE plants ADD KEY (name), DROP COLUMN price"), "line 12"),
        (MYSQL.replace("UNLOCK TABLES", "REPLACE INTO plants VALUES (1,'Moss',1)"), "line 12"),
        (MYSQL.replace("UNLOCK TABLES", "INSERT INTO plants (name) VALUES ('Moss')"), "left for a server"),
        (POSTGRES.replace("ALTER TABLE", "\\i more.sql\nALTER TABLE"), "needs a server"),
        (POSTGRES.replace("(6,2))", "(6,2)) INHERITS (public.things)"), "list of columns"),
        ("INSERT INTO plants VALUES (1, 'Fern', 4.5);\nINSERT INTO plants VALUES (2, 'Ivy', 3);\n", "plants"),
        (SQLITE + "ATTACH 'other.db' AS other; CREATE TABLE other.t (x);", "not authorized"),
        (PLANTS + "VACUUM INTO 'other.db';", "SQLite says"),
    ],
    ids=range(16),
)
def test_what_cannot_be_loaded_exactly_is_refused_by_name(cli, write, dump, phrase):
    path = write("plants.sql", dump)
    assert cli("inspect", path).refused(2, "plants.sql is a SQL dump", phrase, "Restore it")
    assert sourcewise.open_source(path, kind="document").kind == "document"
    assert not Path("other.db").exists()


def test_a_damaged_copy_of_a_compressed_dump_is_unpacked_again(new_process, write, home):
    path = write("plants.sql.gz", gzip.compress(PLANTS.encode()))
    sourcewise.open_source(path)
    (copy,) = home.rglob("plants.sql")
    copy.write_text(PLANTS.partition(",\n    (3")[0])
    assert new_process("inspect", path, "--sql", "SELECT count(*) FROM plants", "--json").json["rows"] == [[3]]


def test_the_limits_are_kept(cli, write, monkeypatch):
    endless = "CREATE TABLE t AS WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x FROM c) SELECT count(*) FROM c;"
    monkeypatch.setattr("sourcewise.sources.sql.dumps.opening.SECONDS_FOR_ANY_DUMP", 1)
    assert cli("inspect", write("endless.sql", PLANTS + endless)).refused(2, "limit of 1 seconds")
    large = write("large.sql", PLANTS)
    with large.open("ab") as file:
        file.truncate(300 << 20)
    assert cli("inspect", large).refused(2, "limit of 256 MB")


def test_pg_dumps_own_format_is_refused_with_the_command_that_converts_it(cli, write):
    assert cli("inspect", write("shop.dump", b"PGDMP\x01\x0e\x00\x04\x08")).refused(2, "pg_restore")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("report.sql", "SELECT id, name, price\nFROM plants, pots, beds\nORDER BY 1, 2, 3;\n"),
        ("schema.sql", "CREATE TABLE a (x int, y int);\nCREATE TABLE b (x int, y int);\n"),
        ("guide.md", f"# Loading\n\nRun this.\n\n{PLANTS}"),
    ],
)
def test_sql_without_rows_is_a_document(write, name, text):
    assert sourcewise.open_source(write(name, text)).kind == "document"


def test_an_unpacked_copy_that_is_garbled_at_the_same_size_is_unpacked_again(tmp_path, home):
    packed = tmp_path / "t.csv.gz"
    packed.write_bytes(gzip.compress(b"n\n1\n2\n"))
    sourcewise.open_source(packed)
    (copy,) = home.rglob("t.csv")
    copy.write_bytes(b"n\n7\n2\n")
    assert sourcewise.open_source(packed).guard.run("SELECT sum(n) FROM t").rows == [(3,)]
