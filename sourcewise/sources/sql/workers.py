"""Running a function in another process, where limits on time and memory hold whatever the function does.

An embedded database looks at the clock only between its steps, and one step can take minutes or gigabytes.
"""

import atexit
import faulthandler
import os
import pickle
import select
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import sourcewise
from sourcewise.core.errors import RunError

T = TypeVar("T")

MOST_WORKERS = 4
MOST_PROCESS_BYTES = 3 << 30
"""For what a database allocates without counting it against its own limit."""
OUT_OF_MEMORY_STATUSES = (-6, -9)  # aborted by a failed allocation, or killed by the system


class Worker:
    """A process that runs one call after another, and ends when its input is closed."""

    def __init__(self) -> None:
        # An empty entry is the working folder, which matters only if this package was found there.
        folders = [folder or str(Path(sourcewise.__file__).parent.parent) for folder in sys.path]
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(folders), "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the parent to act on
            )
        except OSError as error:
            raise RunError(f"Could not start {sys.executable} to read a database: {error}.") from None

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[[], T], seconds: float) -> tuple[T, Exception | None]:
        assert self._process.stdin and self._process.stdout
        started = time.monotonic()
        try:
            _send((function, seconds), self._process.stdin)
            outcome: tuple[T, Exception | None] = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError, BrokenPipeError):
            status = self._process.wait()
            self.stop()
            if time.monotonic() - started >= seconds:
                raise TimeoutError from None
            if status in OUT_OF_MEMORY_STATUSES:
                raise MemoryError from None
            raise RunError(f"The process that reads the database ended with status {status}. Ask again.") from None
        except BaseException:
            self.stop()
            raise
        return outcome

    def stop(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError), self._process:
            pass  # closes the pipes, and waits


class Pool:
    """The workers, which are started as calls need them and kept for later ones."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._idle: list[Worker] = []
        self._slots = threading.Semaphore(MOST_WORKERS)

    def call(self, function: Callable[[], T], seconds: float) -> T:
        """Return what `function` returns in a worker, or raise what it raises. It must be picklable.

        Raises TimeoutError after `seconds`, and MemoryError if the worker runs out of memory.
        """
        with self._slots:
            worker = self._take()
            value, error = worker.call(function, seconds)
            self._idle.append(worker)
        if error:
            raise error
        return value

    def stop(self) -> None:
        while self._idle:
            self._idle.pop().stop()

    def _take(self) -> Worker:
        with suppress(IndexError):
            while True:
                worker = self._idle.pop()
                if worker.is_alive:
                    return worker
                worker.stop()
        return Worker()


WORKERS = Pool()
atexit.register(WORKERS.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=WORKERS.reset)


def _send(message: Any, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _end_with_parent() -> None:
    """End this process once its input is closed, as by a parent that was killed in the middle of a call."""
    watcher = select.poll()
    watcher.register(sys.stdin, select.POLLHUP)
    watcher.poll()
    os._exit(0)


def _serve() -> None:
    if sys.platform != "win32":
        threading.Thread(target=_end_with_parent, daemon=True).start()
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # a lower limit is set already
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_PROCESS_BYTES, MOST_PROCESS_BYTES))
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that nothing a library prints is taken for a reply
    calls = os.fdopen(sys.stdin.fileno(), "rb")
    while calls.peek(1):
        outcome: tuple[Any, Exception | None]
        try:
            function, seconds = pickle.load(calls)
            # This watchdog ends the process even inside a native call.
            faulthandler.dump_traceback_later(min(seconds, threading.TIMEOUT_MAX / 2), exit=True)
            outcome = (function(), None)
        except Exception as error:
            outcome = (None, error)
        faulthandler.cancel_dump_traceback_later()
        _send(outcome, replies)


if __name__ == "__main__":
    _serve()
