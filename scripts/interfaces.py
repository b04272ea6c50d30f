"""Time each feature through each interface, beside release 0.2, with a scripted model that takes no time.

python scripts/interfaces.py                                  # all of it
python scripts/interfaces.py ask --through command --size small --runs 5
python scripts/interfaces.py inspect/table --size large --scale 10

Times are CPU seconds, which other work on the machine hardly changes. "First" is from the start of a process with an
empty home to its result. "Again" is each further result: of a new command, or else of the same process.
"""

import argparse
import compileall
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

import psutil
from instant_model import instant_model
from release import RELEASE_0_2, ROOT, released_tree
from workloads import QUESTION, TASKS, Task

WINDOW = 8192
REPEATS = 20
"""How often a running process is asked again. The system counts its time only in hundredths of a second."""
PACKAGES = ("sourcewise", "programs", "signatures", "optimizers", "experiments")
IN_RELEASE_0_2 = ("command", "python", "http")
SIZES = ("small", "large")
KILOBYTES_IN_A_MEGABYTE = 1024
HEADER = "| Task | Input | Through | First | Of 0.2 | Again | Of 0.2 | Peak MB |\n|---|---|---|---|---|---|---|---|"
PYTHON_PROGRAM = """
import time
import sourcewise
source = {source!r}
model = sourcewise.connect("instant", base_url={url!r}, context_window={window})
for question in {questions!r}:
    print({call})
    print("CPU seconds:", time.process_time())
"""


class WrongResultError(Exception):
    """A trial did not give the right result, so its time would mean nothing."""


class Timing(NamedTuple):
    first: float
    again: float | None
    megabytes: float


@dataclass
class Trial:
    """One task on one input, for one checkout, in a folder of its own."""

    task: Task
    source: Path
    checkout: Path
    folder: Path
    model_url: str

    @property
    def model_flags(self) -> list[str]:
        if not self.task.uses_a_model:
            return []
        return ["--model", "instant", "--base-url", self.model_url, "--context-window", str(WINDOW)]

    def questions(self, repeats: int) -> list[str]:
        """Return the first question and any further ones. Each is worded differently, so that none is cached."""
        count = 1 + repeats if self.task.is_repeated else 1
        return [QUESTION + "?" * number for number in range(count)]

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        """Start Python on the checkout."""
        environment = {**os.environ, "PYTHONPATH": str(self.checkout), "SOURCEWISE_HOME": str(self.folder / "home")}
        with (self.folder / "errors.log").open("a") as errors:
            return subprocess.Popen(
                [sys.executable, *arguments],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )

    def finish(self, process: subprocess.Popen[str]) -> tuple[str, Timing]:
        """Wait for a process, and return what it printed and what it used."""
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        self.check(printed if status == 0 else "")
        return printed, Timing(usage.ru_utime + usage.ru_stime, None, usage.ru_maxrss / KILOBYTES_IN_A_MEGABYTE)

    def check(self, result: str) -> None:
        """Raise `WrongResultError` unless the result is the one expected."""
        if not re.search(self.task.expected, result):
            errors = (self.folder / "errors.log").read_text()
            raise WrongResultError(f"{self.task.name} failed in {self.checkout}:\n{result[:2000]}\n{errors[-2000:]}")

    @contextmanager
    def server(self, *command: str) -> Iterator[subprocess.Popen[str]]:
        """Run a command that serves the source, until the block ends."""
        with self.start("-m", "sourcewise", *command, str(self.source), *self.task.flags, *self.model_flags) as process:
            try:
                yield process
            finally:
                process.kill()

    def time_requests(self, server: subprocess.Popen[str], request: Callable[[str], str]) -> Timing:
        """Return the server's time for its start and the first request, and for each further one."""
        process = psutil.Process(server.pid)
        clock = []
        for question in self.questions(REPEATS):
            self.check(request(question))
            times = process.cpu_times()
            clock.append(times.user + times.system)
        return from_clock(clock, process.memory_info().rss / KILOBYTES_IN_A_MEGABYTE**2)


def from_clock(clock: list[float], megabytes: float) -> Timing:
    """Return the timing of a process, from its CPU seconds after each result."""
    first, *later = clock
    again = (later[-1] - first) / len(later) if later else None
    return Timing(first, again, megabytes)


def through_command(trial: Trial) -> Timing:
    """Time a command, and then the same in the home that it leaves."""
    timings = []
    for question in trial.questions(1):
        command = [word.format(source=trial.source, question=question) for word in trial.task.command]
        _, timing = trial.finish(trial.start("-m", "sourcewise", *command, *trial.task.flags, *trial.model_flags))
        timings.append(timing)
    first, *later = timings
    return first._replace(again=later[0].first) if later else first


def through_python(trial: Trial) -> Timing:
    """Time a program that imports the package and calls it."""
    program = PYTHON_PROGRAM.format(
        source=str(trial.source),
        url=trial.model_url,
        window=WINDOW,
        questions=trial.questions(REPEATS),
        call=trial.task.call,
    )
    printed, whole = trial.finish(trial.start("-c", program))
    clock = [float(seconds) for seconds in re.findall(r"^CPU seconds: (.+)", printed, re.MULTILINE)]
    return from_clock(clock, whole.megabytes)


def through_http(trial: Trial) -> Timing:
    """Time requests to MLflow's scoring route."""
    return time_route(trial, "invocations", lambda question: {"inputs": {"question": question}})


def through_page(trial: Trial) -> Timing:
    """Time the request that the page makes for a question."""
    return time_route(trial, "answers", lambda question: {"question": question})


def time_route(trial: Trial, route: str, body_of: Callable[[str], dict[str, Any]]) -> Timing:
    """Time `serve`, with requests to one of its routes."""
    client = build_opener(ProxyHandler({}))
    with trial.server("serve", "--port", "0") as server:
        address = re.search(r"http://[^/]+/", server.stdout.readline())
        if not address:
            trial.check("")

        def post(question: str) -> str:
            body = json.dumps(body_of(question)).encode()
            with client.open(Request(address[0] + route, body, {"Content-Type": "application/json"})) as response:
                return response.read().decode()

        return trial.time_requests(server, post)


def through_mcp(trial: Trial) -> Timing:
    """Time an agent's calls of a tool."""
    with trial.server("mcp") as server:

        def send(**message: Any) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def call_tool(question: str) -> str:
            name, arguments = trial.task.tool(question)
            send(id=question, method="tools/call", params={"name": name, "arguments": arguments})
            return server.stdout.readline()

        client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "timer", "version": "1"}}
        send(id="start", method="initialize", params=client)
        server.stdout.readline()
        send(method="notifications/initialized")
        return trial.time_requests(server, call_tool)


INTERFACES = {
    "command": through_command,
    "python": through_python,
    "http": through_http,
    "page": through_page,
    "mcp": through_mcp,
}


def measure(task: Task, source: Path, interface: str, checkouts: list[Path], url: str, runs: int) -> list[Timing]:
    """Return each checkout's median timing. They take turns, so that a change in the machine's load falls on both."""
    timings: dict[Path, list[Timing]] = {checkout: [] for checkout in checkouts}
    for _ in range(runs):
        for checkout in checkouts:
            with TemporaryDirectory() as folder:
                timings[checkout].append(INTERFACES[interface](Trial(task, source, checkout, Path(folder), url)))
    return [median_of(each) for each in timings.values()]


def median_of(timings: list[Timing]) -> Timing:
    """Return the median of each figure."""
    firsts, agains, megabytes = zip(*timings, strict=True)
    return Timing(median(firsts), None if None in agains else median(agains), median(megabytes))


def cells(now: float | None, before: float | None) -> str:
    """Return a time and its ratio to the release's, as two cells of the table."""
    if now is None:
        return " | "
    time = f"{now:.2f} s" if now >= 0.1 else f"{1000 * now:.1f} ms"
    ratio = f"{now / before:.2f}" if before else ""
    return f"{time} | {ratio}"


def report(task: Task, count: int, interfaces: list[str], release: Path, url: str, runs: int) -> None:
    """Generate an input of this size, and print a row for each of the interfaces."""
    with TemporaryDirectory() as folder:
        source = task.input.write(Path(folder), count)
        for interface in interfaces:
            if task.runs_on_release_0_2 and interface in IN_RELEASE_0_2:
                now, before = measure(task, source, interface, [ROOT, release], url, runs)
            else:
                (now,) = measure(task, source, interface, [ROOT], url, runs)
                before = Timing(0, None, 0)
            size = f"{count:,} {task.input.unit}" if count else ""
            times = f"{cells(now.first, before.first)} | {cells(now.again, before.again)}"
            print(f"| {task.name} | {size} | {interface} | {times} | {now.megabytes:.0f} |", flush=True)


def parsed_options() -> argparse.Namespace:
    """Return the command line's options."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", help=f"How their names start: {', '.join(task.name for task in TASKS)}.")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--size", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the size of each large input.")
    parser.add_argument("--runs", type=int, default=1, help="Each figure is the median of so many.")
    options = parser.parse_args()
    for start in options.tasks:
        if not any(task.name.startswith(start) for task in TASKS):
            parser.error(f"No task's name starts with {start}.")
    return options


def main() -> None:
    """Print a table of the tasks that the options choose."""
    options = parsed_options()
    tasks = [task for task in TASKS if task.name.startswith(tuple(options.tasks) or "")]
    failed = []
    with released_tree(RELEASE_0_2) as release, instant_model() as url:
        for checkout in (ROOT, release):  # an installation has its bytecode
            for package in PACKAGES:
                compileall.compile_dir(checkout / package, quiet=1)
        print(HEADER)
        for task in tasks:
            counts = {"small": task.input.small, "large": round(task.input.large * options.scale)}
            interfaces = [name for name in options.through if name in task.interfaces]
            for count in dict.fromkeys(counts[size] for size in options.size):
                try:
                    report(task, count, interfaces, release, url, options.runs)
                except WrongResultError as error:
                    print(error, file=sys.stderr)
                    failed.append(task.name)
    if failed:
        sys.exit(f"These gave a wrong result: {', '.join(failed)}")


if __name__ == "__main__":
    main()
