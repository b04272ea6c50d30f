"""The home is private, and what is damaged in it recovers."""

import os
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
from scripted import first_option

SUM = ("--sql", "SELECT sum(n) FROM t", "--json")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def table(write):
    return write("t.csv", "name,n\n" + "".join(f"item {at},{at}\n" for at in range(2000)))


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def test_a_new_home_is_private(cli, table, home):
    cli("inspect", table)
    assert (mode(home), mode(home / "imports")) == (0o700, 0o700)


@pytest.mark.parametrize("entries", [[], ["imports/old.db", "sourcewise.db", "mlflow.lock", ".DS_Store"]])
def test_an_open_home_is_made_private(cli, table, home, write, entries):
    home.mkdir(0o755)
    for name in entries:
        write(home / name, "")
    cli("inspect", table)
    assert mode(home) == 0o700


@pytest.mark.parametrize(("folder_mode", "other"), [(0o755, "report.txt"), (0o1777, ".lock")])
def test_a_folder_with_other_uses_keeps_its_mode_and_hides_what_is_ours(
    cli, server, questions, home, write, folder_mode, other
):
    theirs = write(home / other, "theirs")
    write(home / "prompts" / "old", "a prompt")
    home.chmod(folder_mode)
    server.script = first_option
    assert cli("eval", questions, *server.flags).status == 0
    assert (mode(home), mode(theirs)) == (folder_mode, 0o644)
    assert [path.name for path in home.iterdir() if mode(path) & 0o077 and path.stat().st_size] == [other]


def test_the_users_own_home_folder_keeps_its_mode(cli, table, home, monkeypatch):
    home.mkdir(0o755)
    monkeypatch.setenv("HOME", str(home))
    cli("inspect", table)
    assert (mode(home), mode(home / "imports")) == (0o755, 0o700)


DAMAGES = {
    "emptied": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "garbage": lambda content: b"\xff" * len(content),
    "garbage at the end": lambda content: content[:-9] + b"1" * 9,
    "other JSON": lambda content: b"{}",
}


@pytest.fixture
def in_new_home(cli, home, monkeypatch, tmp_path):
    """Runs a command on the home after moving it, so that nothing which this process has open is used."""

    def run(*arguments):
        moved = Path(os.environ["SOURCEWISE_HOME"])
        monkeypatch.setenv("SOURCEWISE_HOME", str(moved.rename(f"{moved}+")))
        return cli(*arguments)

    return run


@pytest.mark.parametrize("suffix", ["db", "json", "seal"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_import_is_made_again(cli, in_new_home, table, home, suffix, damage):
    sound = cli("inspect", table, *SUM).json
    (kept,) = home.glob(f"imports/*.{suffix}")
    before = kept.stat()
    kept.write_bytes(DAMAGES[damage](kept.read_bytes()))
    os.utime(kept, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert in_new_home("inspect", table, *SUM).json == sound


def test_a_changed_row_in_an_import_is_not_believed(cli, in_new_home, films, home):
    sound = cli("inspect", films, "--dump").out
    (kept,) = home.glob("imports/*.db")
    kept.write_bytes(kept.read_bytes().replace(b"Michael Mann", b"Michael Mnnn"))
    assert in_new_home("inspect", films, "--dump").out == sound


def test_a_sound_import_is_kept_even_in_a_copied_home(cli, table, home, tmp_path, monkeypatch):
    cli("inspect", table)
    copy = shutil.copytree(home, tmp_path / "copy", copy_function=shutil.copyfile)
    monkeypatch.setenv("SOURCEWISE_HOME", str(copy))
    monkeypatch.setattr("sourcewise.sources.imports._fill", None)
    assert "1999000" in cli("inspect", table, *SUM).out


MLFLOW_2_9 = "acf3f17fdcc7"
"""The schema of that release's stores."""


def make_store(path, revision):
    """A store as MLflow's own migrations leave it at this revision."""
    import sqlalchemy
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config
    from mlflow.store.tracking.dbmodels.initial_models import Base

    path.parent.mkdir(exist_ok=True)
    engine = sqlalchemy.create_engine(f"sqlite:///{path}")
    Base.metadata.create_all(engine)
    command.upgrade(_get_alembic_config(f"sqlite:///{path}"), revision)
    engine.dispose()
    return path


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


OLD_RUN = """
INSERT INTO experiments (experiment_id, name, lifecycle_stage, artifact_location) VALUES (0, 'Default', 'active', 'a');
INSERT INTO runs (run_uuid, name, experiment_id, status, lifecycle_stage, source_type, start_time)
VALUES ('old', 'old', 0, 'FINISHED', 'active', 'LOCAL', 1);
INSERT INTO metrics (key, value, timestamp, run_uuid, step, is_nan) VALUES ('score', 0.5, 1, 'old', 0, 0);
"""


@pytest.fixture
def tracked(cli, server, questions):
    """Runs `eval`, and checks that the store has the run."""

    def run(store):
        result = cli("eval", questions, "--limit", 1, "--json", *server.flags)
        assert "Warning" not in result.err
        assert (result.json["run_id"],) in query(store, "SELECT run_uuid FROM runs")
        return result

    return run


@pytest.mark.parametrize("left_behind", ["", "CREATE TABLE trace_info (request_id TEXT)"])
def test_an_older_store_is_backed_up_and_migrated_even_if_that_was_interrupted_before(tracked, home, left_behind):
    store = make_store(home / "mlflow.db", MLFLOW_2_9)
    execute(store, OLD_RUN + left_behind)
    assert "mlflow.db.backup-1" in tracked(store).err
    for path in (store, home / "mlflow.db.backup-1"):
        assert query(path, "SELECT value FROM metrics WHERE run_uuid = 'old'") == [(0.5,)]
    assert query(home / "mlflow.db.backup-1", "SELECT * FROM alembic_version") == [(MLFLOW_2_9,)]
    assert "backup" not in tracked(store).err


def test_the_users_own_older_store_is_backed_up_too(tracked, tmp_path, monkeypatch):
    store = make_store(tmp_path / "own" / "runs.db", MLFLOW_2_9)
    execute(store, OLD_RUN)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///own/runs.db")
    tracked(store)
    assert query(tmp_path / "own" / "runs.db.backup-1", "SELECT name FROM runs") == [("old",)]


@pytest.mark.parametrize(
    ("revision", "left_behind"),
    [("base", "ALTER TABLE metrics ADD step BIGINT"), (MLFLOW_2_9, "CREATE TABLE trace_info (request_id TEXT)")],
)
def test_a_half_made_store_is_finished(tracked, home, revision, left_behind):
    store = make_store(home / "mlflow.db", revision)
    execute(store, left_behind)
    tracked(store)
    assert not list(home.glob("*backup*"))


def test_ctrl_c_while_the_store_is_made_leaves_nothing_in_the_way(cli, server, questions, tracked, home, monkeypatch):
    def interrupting(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("alembic.op.create_index", interrupting)
        assert cli("eval", questions, *server.flags).status == 130
    assert (home / "mlflow.db").stat().st_size == 0
    tracked(home / "mlflow.db")


def test_a_damaged_store_is_set_aside(tracked, home, write):
    store = write(home / "mlflow.db", "not a database" * 100)
    assert "mlflow.db.damaged-1" in tracked(store).err
    assert (home / "mlflow.db.damaged-1").read_text() == "not a database" * 100


def test_a_store_of_a_newer_mlflow_is_left_alone(cli, server, questions, home):
    store = make_store(home / "mlflow.db", MLFLOW_2_9)
    execute(store, "UPDATE alembic_version SET version_num = 'tomorrow'")
    before = store.read_bytes()
    result = cli("eval", questions, "--limit", 1, *server.flags)
    assert (result.status, "newer MLflow" in result.err, store.read_bytes()) == (0, True, before)
