"""The store stays open while a model is used, and no longer."""

import sqlite3
from contextlib import closing

import sourcewise
from sourcewise.core.store import store, store_kept_open


def test_a_question_leaves_the_store_closed(server, films, home):
    sourcewise.ask(films, "Who directed Heat?", model=sourcewise.connect("scripted", base_url=server.url))
    assert (home / "sourcewise.db").stat().st_size
    assert not (home / "sourcewise.db-wal").exists()


def test_others_see_each_write_while_the_store_is_kept_open(home):
    with store_kept_open():
        with store() as db:
            db.execute("INSERT INTO memories VALUES ('key', 'value')")
        with closing(sqlite3.connect(home / "sourcewise.db", timeout=0)) as other, other:
            assert other.execute("DELETE FROM memories").rowcount == 1


def test_a_store_that_is_moved_away_while_open_is_made_anew(home):
    with store_kept_open():
        with store() as db:
            db.execute("INSERT INTO memories VALUES ('old', '')")
        (home / "sourcewise.db").rename(home / "moved.db")
        with store() as db:
            db.execute("INSERT INTO memories VALUES ('new', '')")
    with store() as db:
        assert db.execute("SELECT key FROM memories").fetchall() == [("new",)]
