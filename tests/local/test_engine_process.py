"""The life of the engine's process: how it is started, shared, kept private, replaced and ended."""

import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import dspy
import psutil
import pytest
from dspy.lm15 import Config, Message, Request
from stories import story

import sourcewise
from sourcewise.local import client, launching
from sourcewise.local.address import Place, engines_folder
from sourcewise.local.client import describe_engine
from sourcewise.local.protocol import Chat, Describe

MODEL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
ENDLESS = 'root ::= "la " root'
MOST_SECONDS = 120
real_model = pytest.mark.real_model


def wait_until(condition):
    deadline = time.monotonic() + MOST_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def requests_under_way():
    engine = describe_engine()
    return sum(model.requests for model in engine.models) if engine else 0


def is_at_work():
    """Whether a request has been under way for longer than it takes to queue one or to count tokens."""
    if not requests_under_way():
        return False
    time.sleep(0.1)
    return requests_under_way() > 0


@pytest.fixture
def knock(write):
    """Reach the engine without loading a model, by one that it refuses. Returns the id of its process."""
    weights = write("empty.gguf", "no weights")

    def ask_the_engine():
        with pytest.raises(sourcewise.InputError, match="not a GGUF"):
            sourcewise.connect(f"local/{weights}", engine="llama.cpp").engine.count_tokens("Hello")
        return describe_engine().pid

    return ask_the_engine


@pytest.fixture(params=["openvino", "llama.cpp"])
def lm(request):
    if request.param == "openvino":
        pytest.importorskip("openvino_genai")
    return sourcewise.connect(MODEL, engine=request.param, cache=False)


@pytest.fixture
def on_openvino():
    pytest.importorskip("openvino_genai")
    return sourcewise.connect(MODEL, engine="openvino", cache=False)


def reply(lm, text, **config):
    return lm.engine.backend.send(Request(lm.model, (Message.user(text),), config=Config(**config)))


def test_the_command_shows_the_engine_and_stops_it(cli, knock, home):
    assert "not running" in cli("engine").out
    assert cli("engine", "stop", "--json").json == {"stopped": False}
    pid = knock()
    assert cli("engine", "--json").json == {"running": True, "pid": pid, "models": []}
    assert "was stopped" in cli("engine", "stop").out
    wait_until(lambda: has_ended(pid))
    assert cli("engine", "status", "--json").json["running"] is False
    assert not any(path.is_socket() for path in Place.of(home).folder.iterdir())


def test_callers_that_come_at_once_share_one_engine(knock):
    with ThreadPoolExecutor(8) as pool:
        pids = set(pool.map(lambda _: knock(), range(8)))
    engines = [child for child in psutil.Process().children() if "sourcewise.local.daemon" in child.cmdline()]
    assert pids == {engine.pid for engine in engines} == {knock()}


def test_the_engine_takes_nothing_of_the_command_with_it(knock, monkeypatch):
    for name in ("OPENAI_API_KEY", "HF_TOKEN", "PGPASSWORD", "MY_SERVER", "LC_API_KEY"):
        monkeypatch.setenv(name, "sesame")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    engine = psutil.Process(knock())
    assert "sesame" not in engine.environ().values()
    assert engine.environ()["CUDA_VISIBLE_DEVICES"] == "1"
    assert (engine.cwd(), os.getsid(engine.pid)) == ("/", engine.pid)
    assert engine.net_connections("inet") == []


def test_only_its_user_can_reach_it(knock, home):
    knock()
    place = Place.of(home)
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in (place.folder, engines_folder())} == {0o700}
    with place.connect(place.address(), MOST_SECONDS) as connection:
        connection.sendall(b"0" * 32 + Describe().encode())
        assert connection.recv(100) == b""


@pytest.mark.parametrize("fault", ["open", "link"])
def test_a_folder_that_others_could_enter_is_refused(cli, films, write, tmp_path, monkeypatch, fault):
    monkeypatch.setattr("sourcewise.local.address._SHARED_TEMPORARY_FOLDER", tmp_path)
    folder = engines_folder()
    if fault == "open":
        folder.chmod(0o755)
    else:
        folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    result = cli("ask", films, "-q", "Who?", "--model", f"local/{write('m.gguf', 'GGUF')}", "--engine", "llama.cpp")
    assert result.refused(1, str(folder), "yours alone")


def test_where_there_are_no_unix_sockets_a_stale_port_is_not_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr("sourcewise.local.address.HAS_UNIX_SOCKETS", False)
    place = Place(tmp_path)
    with place.running:
        listener, address = place.listen("a version")
        with place.connect(address, MOST_SECONDS) as connection:
            assert (connection.family, place.is_announced) == (socket.AF_INET, True)
    with listener:
        assert place.connect(address, MOST_SECONDS) is None


def test_each_home_has_its_engine_however_long_its_path(knock, tmp_path, monkeypatch):
    first = knock()
    monkeypatch.setenv("SOURCEWISE_HOME", str(tmp_path / ("long " * 40)))
    assert knock() != first
    assert not has_ended(first)


def test_an_idle_engine_ends(knock, monkeypatch):
    monkeypatch.setattr(launching, "IDLE_SECONDS", 2)
    pid = knock()
    wait_until(lambda: describe_engine() is None and has_ended(pid))


def test_an_engine_ends_with_its_home(knock, home, tmp_path):
    pid = knock()
    home.rename(tmp_path / "moved")
    wait_until(lambda: has_ended(pid))
    assert not Place.of(home).folder.exists()


@pytest.mark.parametrize("mishap", ["crash", "lost socket", "damaged address", "upgrade"])
def test_a_new_engine_takes_over(knock, home, monkeypatch, mishap):
    old = knock()
    if mishap == "crash":
        os.kill(old, signal.SIGKILL)
    elif mishap == "lost socket":
        (Place.of(home).folder / "socket").unlink()
    elif mishap == "damaged address":
        (Place.of(home).folder / "address.json").write_text("{")
    else:
        monkeypatch.setattr(launching, "__version__", "99")
        launching.code_version.cache_clear()
    assert knock() != old
    wait_until(lambda: has_ended(old))
    launching.code_version.cache_clear()


def test_two_installs_of_one_release_share_an_engine(knock, tmp_path, monkeypatch):
    first = knock()
    modules = Path(launching.__file__).parent
    copy = shutil.copytree(modules, tmp_path / "other", ignore=shutil.ignore_patterns("shipped", "__pycache__"))
    monkeypatch.setattr(launching, "__file__", str(copy / "launching.py"))
    launching.code_version.cache_clear()
    assert knock() == first


def test_engines_that_are_replaced_before_they_see_a_request_do_not_fail_it(knock, home, monkeypatch):
    connect = client._connect
    replaced = []

    def connect_just_too_late():
        connected = connect()
        if len(replaced) < 2:
            replaced.append(Place.of(home).pid())
            Place.of(home).withdraw()
            wait_until(lambda: has_ended(replaced[-1]))
        return connected

    monkeypatch.setattr(client, "_connect", connect_just_too_late)
    assert knock() not in replaced


@pytest.mark.skipif(sys.platform != "linux", reason="only there can a process have two ids")
def test_stopping_an_engine_from_a_sandbox_kills_no_process_that_has_its_id_here(knock, home):
    pid = knock()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        (Place.of(home).folder / "pid").write_text(str(bystander.pid))
        assert launching.stop_engine()
        wait_until(lambda: has_ended(pid))
        assert bystander.poll() is None


def test_an_engine_starts_though_its_log_cannot_be_written_in_the_home(knock, home):
    home.mkdir()
    (home / launching.LOG_FILE).symlink_to(home / "absent" / "log")  # a read-only home would not stop root
    knock()
    assert launching.stop_engine()  # which is otherwise found by its log
    assert (Place.of(home).folder / launching.LOG_FILE).exists()


def test_a_frozen_engine_is_reported_and_can_be_stopped(cli, knock, monkeypatch):
    os.kill(knock(), signal.SIGSTOP)
    monkeypatch.setattr("sourcewise.local.client.LONGEST_SILENCE_SECONDS", 0.1)
    with pytest.raises(sourcewise.RunError, match="sourcewise engine stop"):
        knock()
    assert cli("engine", "stop", "--json").json == {"stopped": True}


def test_an_engine_that_cannot_start_says_why(knock, write, monkeypatch):
    monkeypatch.syspath_prepend(write("broken/filelock.py", "raise ImportError('half installed')").parent)
    with pytest.raises(sourcewise.RunError, match=r"could not be started \(ImportError: half installed\)"):
        knock()


def test_weights_that_were_replaced_do_not_answer_for_the_old_ones(write):
    lm = sourcewise.connect(f"local/{write('m.gguf', 'the first').name}", engine="llama.cpp")
    with pytest.raises(sourcewise.InputError, match="not a GGUF"):
        lm.engine.count_tokens("Hello")
    write("m.gguf", "and the second")
    with pytest.raises(sourcewise.RunError, match="has changed"):
        lm.engine.count_tokens("Hello")


@real_model
def test_a_request_survives_a_crash(lm):
    with ThreadPoolExecutor() as pool:
        assert lm.engine.window
        asked = pool.submit(lm, story(600), grammar='root ::= "done"', max_tokens=10)
        wait_until(is_at_work)
        crashed = describe_engine().pid
        os.kill(crashed, signal.SIGKILL)
        assert asked.result() == ["done"]
    assert describe_engine().pid != crashed


@real_model
def test_the_request_of_a_killed_command_is_cancelled(lm):
    code = f"""
import sourcewise
lm = sourcewise.connect({MODEL!r}, engine={lm.engine.backend.engine!r})
lm("Sing.", grammar={ENDLESS!r}, max_tokens=8000)
"""
    with subprocess.Popen([sys.executable, "-c", code]) as command:
        wait_until(is_at_work)
        command.kill()
    pid = describe_engine().pid
    wait_until(lambda: not requests_under_way())
    assert lm("Hello", grammar='root ::= "next"', max_tokens=10) == ["next"]
    assert describe_engine().pid == pid


@real_model
def test_a_suspended_command_does_not_keep_its_model_loaded(on_openvino):
    setup = on_openvino.engine.backend._plain.setup
    chat = Chat(setup=setup, messages=[{"role": "user", "content": "Hello"}], max_tokens=1)
    connection, address = client._connect()
    with connection:
        connection.sendall(address.key.encode() + chat.encode())
        wait_until(lambda: describe_engine().models and not requests_under_way())
        assert b"Completion" in connection.recv(10_000)


@real_model
def test_ctrl_c_ends_a_long_reading_and_spoils_nothing(on_openvino):
    text = story(2500)
    whole = reply(on_openvino, text, max_tokens=4, logprobs=1)
    launching.stop_engine()
    reply(on_openvino, "Hello", max_tokens=1)

    def interrupt_the_reading():
        wait_until(is_at_work)
        os.kill(os.getpid(), signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with ThreadPoolExecutor() as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(interrupt_the_reading)
        reply(on_openvino, text, max_tokens=4)
    signal.signal(signal.SIGUSR1, before)
    wait_until(lambda: not requests_under_way())

    resumed = reply(on_openvino, text, max_tokens=4, logprobs=1)
    assert 500 < resumed.usage.cache_read_tokens < resumed.usage.input_tokens - 100
    assert resumed.text == whole.text
    assert resumed.logprobs[0].logprob == pytest.approx(whole.logprobs[0].logprob, abs=0.05)


@real_model
def test_an_answer_is_streamed(lm, write):
    program = sourcewise.load_program("direct", answer_words=8)
    program.set_lm(lm)
    streaming = dspy.streamify(program, async_streaming=False)
    *pieces, answer = streaming(source=write("a.txt", "Mara left because the lamp broke."), question="Why did she go?")
    chunks = [each.chunk for each in pieces if isinstance(each, dspy.streaming.StreamResponse)]
    assert len(chunks) > 2
    assert "".join(chunks) == answer.answer


@real_model
def test_the_least_recently_used_model_makes_room(cli):
    for window in (256, 512, 256, 768):
        sourcewise.connect(MODEL, engine="llama.cpp", context_window=window).engine.count_tokens("Hello")
    assert [model["window"] for model in cli("engine", "--json").json["models"]] == [256, 768]
    assert cli("engine").out.count("idle, unloaded in") == 2


@real_model
def test_a_command_loads_no_engine_and_the_engine_no_dspy(films):
    code = """
import sys
import sourcewise
sourcewise.ask(sys.argv[1], "Who directed Heat?", model=sys.argv[2], settings={"samples": 0})
print(*{"openvino", "openvino_genai", "xllamacpp"} & sys.modules.keys())
"""
    assert sourcewise.connect(MODEL).engine.backend.weights  # converting them does need those
    assert subprocess.run([sys.executable, "-c", code, films, MODEL], capture_output=True, check=True).stdout == b"\n"
    code = "import sys, sourcewise.local.daemon, sourcewise.local.server; sys.exit('dspy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
