"""Doing independent jobs at once."""

import contextvars
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class _WorkerEnded:
    """What a worker reports last, in place of a result."""

    failure: BaseException | None


def limit_on_cores() -> int | None:
    """Return how many cores this process may use, if not all, as in a container. Engines count the machine's."""
    if not hasattr(os, "sched_getaffinity"):
        return None
    allowed = len(os.sched_getaffinity(0))
    return allowed if allowed < (os.cpu_count() or allowed) else None


def as_finished(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int) -> Iterator[Result]:
    """Yield each result as it comes. After a failure no job starts; those under way finish, and then it is raised.

    Jobs are drawn only as they are needed, so making the next can overlap with working on the last.
    Workers inherit DSPy's context. Unlike an executor's they are daemons, so Ctrl-C does not wait for a slow call.
    """
    if threads <= 1:
        yield from map(work, jobs)
        return
    pending = iter(jobs)
    pending_lock = threading.Lock()
    stop = threading.Event()
    finished: queue.SimpleQueue[Result | _WorkerEnded] = queue.SimpleQueue()

    def next_jobs() -> Iterator[Job]:
        while True:
            with pending_lock:
                if stop.is_set():
                    return
                try:
                    job = next(pending)
                except StopIteration:
                    return
            yield job

    def worker() -> None:
        failure = None
        try:
            for job in next_jobs():
                finished.put(work(job))
        except BaseException as error:
            stop.set()
            failure = error
        finished.put(_WorkerEnded(failure))

    running = threads
    first_failure = None
    for _ in range(running):
        threading.Thread(target=contextvars.copy_context().run, args=(worker,), daemon=True).start()
    try:
        while running:
            report = finished.get()
            if isinstance(report, _WorkerEnded):
                running -= 1
                first_failure = first_failure or report.failure
            else:
                yield report
    finally:
        stop.set()
    if first_failure:
        raise first_failure
