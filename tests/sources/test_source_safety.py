"""A source is never harmed: not by an output, and not by being read while another program uses it."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from scripted import by_field

import sourcewise

WRITES_AT_ONCE = """
import sqlite3, sys
try:
    sqlite3.connect(sys.argv[1], timeout=0, isolation_level=None).execute("BEGIN IMMEDIATE")
except sqlite3.OperationalError as error:
    print(error)
"""
COUNTS = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1])
print(*connection.execute("SELECT count(*) FROM customers").fetchone())
connection.close()
"""
MOVES_ONE = """
import sqlite3, sys, time
print("ready", flush=True)
for _ in range(5000):
    connection = sqlite3.connect(sys.argv[1], timeout=30)
    with connection:
        connection.execute("UPDATE accounts SET amount = amount - 1 WHERE id = 1")
        connection.execute("UPDATE accounts SET amount = amount + 1 WHERE id = 100000")
    connection.close()
    time.sleep(0.005)
"""
ACCOUNTS = """
PRAGMA journal_mode = WAL;
CREATE TABLE accounts (id INTEGER PRIMARY KEY, amount INT);
WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 100000)
INSERT INTO accounts SELECT id, 10 FROM n;
"""


def in_another_process(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True).stdout


@pytest.fixture
def labelled(write):
    return write("labelled.csv", "split,question,answer\ntrain,How many?,3\ntest,How many are there?,3\n")


@pytest.fixture
def writing(cli, server, write, labelled):
    asked = write("asked.txt", "How many customers?\n")

    def run(command, source, out, *flags):
        if command == "ask":
            return cli("ask", source, "--questions", asked, "--out", out, *server.flags, *flags)
        return cli(command, labelled, "--source", source, "--out", out, "--no-track", *server.flags, *flags)

    return run


@pytest.mark.parametrize("command", ["ask", "eval", "compile"])
@pytest.mark.parametrize(
    ("source", "out"),
    [
        ("sqlite:///data/shop.db", "data/shop.db"),
        ("sqlite+pysqlite:///{here}/data/shop.db?timeout=5", "data/../data/shop.db"),
        ("data", "data/shop.db"),
        ("data", "data/new.csv"),
        ("data", "hard-link.csv"),
        ("links", "data/shop.db"),
        ("data/shop.db", "links/shop.db"),
        ("data/shop.db", "data/shop.db-wal"),
    ],
)
def test_no_output_replaces_a_source_however_it_is_named(writing, server, shop, tmp_path, command, source, out):
    for folder in ("data", "links"):
        Path(folder).mkdir()
    moved = shop.rename("data/shop.db")
    Path("links/shop.db").symlink_to(moved.absolute())
    Path("hard-link.csv").hardlink_to(moved)
    before = moved.read_bytes()
    assert writing(command, source.format(here=tmp_path), out).refused(2, "reads it")
    assert (moved.read_bytes(), list(Path("data").iterdir()), server.calls) == (before, [moved], [])


@pytest.mark.parametrize("command", ["ask", "eval", "compile"])
def test_no_output_replaces_the_other_inputs(writing, films, write, command):
    sourcewise.save_program(sourcewise.load_program("structgpt"), "program.out")
    write("names.tsv", "m.1\tHeat\n")
    write("own.py", "def metric(example, prediction):\n    return 1\n")
    inputs = {"program.out": ["--program", "program.out", "--set", "demos=1"], "names.tsv": ["--names", "names.tsv"]}
    inputs |= {} if command == "ask" else {"own.py": ["--metric", "own.py:metric"]}
    for name, flags in inputs.items():
        assert writing(command, films, name, *flags).refused(2, "reads it"), name


def test_no_output_replaces_a_source_that_is_already_open(model, shop):
    with pytest.raises(sourcewise.InputError, match="reads it"):
        sourcewise.ask_all(sourcewise.open_source(shop), ["How many?"], out=shop, model=model)


def test_no_output_replaces_a_benchmarks_file(cli, server, write, films):
    shutil.copy(films, write("metaqa/kb.txt", ""))
    file = write("metaqa/1-hop/vanilla/qa_test.txt", "who directed [Heat]\tMichael Mann\n")
    assert cli("eval", "metaqa:metaqa", "--out", file, "--no-track", *server.flags).refused(2, "reads it")
    for _ in range(2):
        assert cli("eval", "metaqa:metaqa", "--out", "metaqa/out.jsonl", "--no-track", *server.flags).status == 0


def test_an_experiment_never_replaces_its_questions(cli, server, questions, write):
    questions.rename("results.csv")
    write("study.toml", 'data = "results.csv"\nprograms = ["structgpt"]\n')
    assert cli("run", "study.toml", "--out", ".", "--no-track", *server.flags).refused(2, "results.csv", "reads it")
    assert server.calls == []


def use_in_every_way(path, model):
    """Those that take it for another kind of file are refused."""
    sourcewise.open_source(path).content_id()
    sourcewise.ask(path.parent, "How many customers?", model=model)
    for misuse in (
        lambda: sourcewise.open_source(path, kind="table"),
        lambda: sourcewise.open_source(path, kind="document"),
        lambda: sourcewise.open_source(f"{path}-shm"),
        lambda: sourcewise.load_dataset(path),
        lambda: sourcewise.load_program(path),
    ):
        with pytest.raises(sourcewise.InputError):
            misuse()


@pytest.fixture
def held(shop, server):
    """A database in a folder of its own, under a name that does not say what it is."""
    server.script = by_field(text="SELECT count(*) FROM customers")
    Path("data").mkdir()
    return shop.rename("data/shop.dat")


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
def test_the_calling_programs_locks_hold(held, model, mode):
    with closing(sqlite3.connect(held, isolation_level=None)) as ours:
        ours.execute(f"PRAGMA journal_mode = {mode}")
        ours.execute("BEGIN IMMEDIATE")
        use_in_every_way(held, model)
        assert "locked" in in_another_process(WRITES_AT_ONCE, held)


def test_the_calling_program_loses_no_committed_row(held, model):
    with closing(sqlite3.connect(held, isolation_level=None)) as ours:
        ours.executescript("PRAGMA journal_mode = WAL; INSERT INTO customers VALUES (4, 'Di', 'Peru')")
        use_in_every_way(held, model)
        # Were our locks gone, this reader would take itself for the last, and delete the log that we still write.
        assert in_another_process(COUNTS, held) == "4\n"
        ours.execute("INSERT INTO customers VALUES (5, 'Ed', 'Peru')")
        assert in_another_process(COUNTS, held) == "5\n"


def test_a_database_that_is_being_written_is_read_consistently(database):
    path = database(ACCOUNTS)
    source = sourcewise.open_source(path)
    with subprocess.Popen([sys.executable, "-c", MOVES_ONE, path], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            seen = [source.guard.run("SELECT sum(amount), min(amount) FROM accounts").rows[0] for _ in range(60)]
        finally:
            writer.kill()
    assert {total for total, _ in seen} == {1_000_000}
    assert len(set(seen)) > 1


def test_a_locked_database_is_not_blamed_on_the_query(cli, shop):
    with closing(sqlite3.connect(shop, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert cli("inspect", shop, "--sql", "SELECT 1", "--sql-timeout", 0.05).refused(1, "locked")


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
@pytest.mark.parametrize("is_settled", [False, True])
def test_a_long_lived_process_sees_new_rows_and_tables(shop, server, model, mode, is_settled):
    def write(script):
        writer.executescript(script)
        for file in shop.parent.glob("shop.db*") if is_settled else ():
            os.utime(file, (0, file.stat().st_mtime - 100))

    server.script = by_field(text="SELECT name FROM customers WHERE country = 'New Zealand'")
    with closing(sqlite3.connect(shop)) as writer:
        write(f"PRAGMA journal_mode = {mode}")
        opened = sourcewise.open_source(shop)
        assert sourcewise.ask(opened, "Who lives in new zealand?", model=model).values == []
        write("INSERT INTO customers VALUES (4, 'Di', 'New Zealand'); CREATE TABLE refunds (amount REAL)")
        for source in (opened, shop):
            assert sourcewise.ask(source, "Who lives in new zealand?", model=model).values == ["Di"]
            assert "refunds" in server.calls[-1].system
            assert "'New Zealand'" in server.calls[-1].question


@pytest.fixture
def without_privileges():
    """Run the command where a read-only folder is read-only, which for root it is not."""
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("root ignores permissions, and setpriv is not installed")
    prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] * (os.geteuid() == 0)
    return lambda *arguments: subprocess.run(
        [*prefix, sys.executable, "-m", "sourcewise", *map(str, arguments)], capture_output=True, text=True, check=False
    )


def test_a_read_only_home_is_named_once_and_stays_read_only(without_privileges, home, shop, server):
    home.mkdir(mode=0o555)
    done = without_privileges("ask", shop, "-q", "How many customers?", *server.flags)
    assert (done.returncode, done.stderr.count("SOURCEWISE_HOME")) == (0, 1)
    assert "Error: " not in done.stderr
    assert (home.stat().st_mode & 0o777, list(home.iterdir())) == (0o500, [])


@pytest.mark.parametrize("read_only", ["data", "data/shop.dat"])
def test_a_read_only_write_ahead_database_is_read_and_gains_no_files(without_privileges, held, database, read_only):
    database("PRAGMA journal_mode = WAL", held)
    Path(read_only).chmod(0o555)
    done = without_privileges("inspect", held, "--sql", "SELECT count(*) FROM customers")
    Path(read_only).chmod(0o755)
    assert done.stdout.split()[-1:] == ["3"], done.stderr
    assert list(held.parent.iterdir()) == [held]
