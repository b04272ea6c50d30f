"""A secret that is known only by its column stays hidden once it has become plain text."""

from scripted import by_stage

import sourcewise

USERS = "CREATE TABLE users (name TEXT, mobile INT); INSERT INTO users VALUES ('Ada', 2125550114)"


def test_a_history_of_plain_pairs_shows_no_secret(server, model, database):
    server.script = by_stage(WriteSql="SELECT count(*) FROM users", RewriteQuestion="How many users?")
    sourcewise.ask(database(USERS), "And how many?", history=[("What is Ada's mobile?", "2125550114")], model=model)
    assert "Ada's mobile" in server.calls[0].question
    assert "2125550114" not in server.calls[0].question


def test_a_gold_secret_reaches_no_dashboard(cli, server, database, write, home):
    server.script = by_stage(WriteSql="SELECT count(*) FROM users")
    own = write("own.csv", "question,answer\nWhat is Ada's mobile?,2125550114\n")
    assert cli("eval", own, "--source", database(USERS), *server.flags).status == 0
    tracked = [
        path
        for path in home.rglob("*")
        if path.is_file() and path.relative_to(home).parts[0] in ("mlflow.db", "artifacts")
    ]
    assert tracked
    assert [path for path in tracked if b"2125550114" in path.read_bytes()] == []
