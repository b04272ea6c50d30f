import os
import signal
import threading

import pytest
from scripted import copy_nearest_demo

import sourcewise


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    # Ray keeps its token in the user's folder, and a process's second cluster looks for the first one's.
    user_folder = tmp_path_factory.getbasetemp()
    # Ray stays on loopback. Given a cluster's configuration, it does not go asking which cloud it is in.
    (user_folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_TASK_RETRY_DELAY_MS": "0"}
    for name, value in {**quiet, "HOME": str(user_folder)}.items():
        monkeypatch.setenv(name, value)
    ray = pytest.importorskip("ray")
    started = ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100 << 20, log_to_driver=False)
    yield started.address_info["gcs_address"]
    ray.shutdown()


def busy_workers():
    import psutil

    return [each for each in psutil.Process().children(recursive=True) if "ray::_answer" in " ".join(each.cmdline())]


def results(run):
    return [(each.id, each.answer, each.scores, each.details, each.usage.tokens, each.fault) for each in run.outcomes]


def test_a_cluster_gives_one_processs_results_even_if_a_worker_is_killed(cluster, write, questions, server, model):
    write("copy.txt", (questions.parent / "films.txt").read_text() + "Duel|release_year|1971\n")
    rows = questions.read_text()
    data = write("two.csv", rows + rows.partition("\n")[2].replace("films.txt", "copy.txt"))
    server.script = copy_nearest_demo
    program = sourcewise.compile("structgpt", data, model=model, limit=3, track=False)
    alone, killed, once = sourcewise.evaluate(program, data, model=model, track=False), [], threading.Lock()

    def script(call):
        if once.acquire(blocking=False):
            killed.append(busy_workers()[0].pid)
            os.kill(killed[0], signal.SIGKILL)
        return copy_nearest_demo(call)

    server.script = script
    spread = sourcewise.evaluate(program, data, model=model, ray=cluster, track=False)
    assert (len(killed), spread.n) == (1, 16)
    assert results(spread) == results(alone)


def test_what_cannot_be_spread_is_refused(cli, questions, server):
    command = ["eval", questions, "--no-track", "--ray", "127.0.0.1:1"]
    assert cli(*command, "--max-calls", 5, *server.flags).refused(2, "--max-calls")


def test_a_cluster_extracts_the_same_cells(cluster, write, server, model):
    for number in range(10):
        write(f"bills/{number}.txt", f"The fee is ${number}00.")
    server.script = lambda call: {"fee": int(call.system.split("$")[1][0]) * 100}
    alone = sourcewise.extract("bills", ["fee:number"], model=model)
    spread = sourcewise.extract("bills", ["fee:number"], model=model, ray=cluster)
    assert spread.values == [[f"{number}.txt", number * 100] for number in range(10)]
    assert (spread.cells, spread.usage.calls) == (alone.cells, 10)
