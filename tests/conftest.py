import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from scripted import ScriptedServer

import sourcewise
from sourcewise.cli.main import main
from sourcewise.local.address import Place
from sourcewise.local.launching import LOG_FILE, stop_engine

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"
FILMS = """\
Heat|directed_by|Michael Mann
Heat|release_year|1995
Heat|starred|Al Pacino
Heat|starred|Robert De Niro
Thief|directed_by|Michael Mann
Thief|release_year|1981
Thief|starred|James Caan
Alien|directed_by|Ridley Scott
Alien|release_year|1979
Alien|starred|Sigourney Weaver
Gladiator|directed_by|Ridley Scott
Gladiator|release_year|2000
Jaws|directed_by|Steven Spielberg
Jaws|release_year|1975
Duel|directed_by|Steven Spielberg
"""
QUESTIONS = """\
split,question,answer,source
train,Who directed Heat?,Michael Mann,films.txt
train,When did Thief come out?,1981,films.txt
train,Who starred in Heat?,Al Pacino|Robert De Niro,films.txt
train,What else did the director of Heat make?,Thief,films.txt
test,Who directed Alien?,Ridley Scott,films.txt
test,When did Alien come out?,1979,films.txt
test,When did Jaws come out?,1975,films.txt
test,When did Gladiator come out?,2000,films.txt
test,Who starred in Alien?,Sigourney Weaver,films.txt
test,Who starred in Thief?,James Caan,films.txt
test,What else did the director of Alien make?,Gladiator,films.txt
test,What else did the director of Jaws make?,Duel,films.txt
"""
SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, country TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, title TEXT, price REAL);
CREATE TABLE purchases (customer_id INT REFERENCES customers, product_id INT REFERENCES products (id), note TEXT);
INSERT INTO customers VALUES (1, 'Ada', 'France'), (2, 'Ben', 'Peru'), (3, 'Cy', 'France');
INSERT INTO products VALUES (1, 'Lamp', 20.5), (2, 'Desk', 150);
INSERT INTO purchases VALUES (1, 1, 'drop off'), (1, 2, 'a;1'), (2, 1, NULL);
"""

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refused(self, status, *phrases):
        """Check for one clear message with this exit status."""
        assert self.status == status, self.err
        assert self.err.count("Error: ") == 1, self.err
        assert "Traceback" not in self.err
        assert "Error: Unexpected" not in self.err
        for phrase in phrases:
            assert phrase in self.err
        return True


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCEWISE_HOME", str(tmp_path / "home"))
    for name in ("SOURCEWISE_MODEL", "SOURCEWISE_DEBUG", "MLFLOW_TRACKING_URI", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("sourcewise.lm.calls.engine.FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "home"
    for log in tmp_path.rglob(LOG_FILE):  # each home whose engine was started has one
        place = Place.of(log.parent)
        stop_engine(place)
        shutil.rmtree(place.folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def search_models(request, monkeypatch):
    """The embedded search models are slow, so tests go without them, as a user with no network would."""
    if not request.node.get_closest_marker("real_model"):
        monkeypatch.setattr("sourcewise.lm.embedders.encoder", lambda repository: None)


@pytest.fixture
def server():
    server = ScriptedServer()
    yield server
    server.stop()


@pytest.fixture
def model(server):
    return sourcewise.connect("scripted", base_url=server.url, cache=False)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return Result(exit_info.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def new_process():
    def run(*arguments, **environment):
        command = [sys.executable, "-m", "sourcewise", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **environment}, check=False)
        return Result(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def films(write):
    return write("films.txt", FILMS)


@pytest.fixture
def questions(write, films):
    return write("questions.csv", QUESTIONS)


@pytest.fixture
def shared():
    folder = ROOT / os.environ.get("DATA", "../shared/data")
    if not folder.is_dir():
        pytest.skip("the benchmark data is absent; name its folder in DATA")
    return folder


@pytest.fixture
def database(tmp_path):
    def create(script, name="shop.db"):
        with closing(sqlite3.connect(tmp_path / name)) as connection:
            connection.executescript(script)
        return tmp_path / name

    return create


@pytest.fixture
def shop(database):
    return database(SHOP)
