"""Doing independent jobs at once."""

import contextvars
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def as_finished(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int) -> Iterator[Result]:
    """Yield each result as it comes. After a failure no job starts; those under way finish, and then it is raised.

    Jobs are drawn only as they are needed, so making the next can overlap with working on the last.
    Workers inherit DSPy's context. Unlike an executor's they are daemons, so Ctrl-C does not wait for a slow call.
    """
    if threads <= 1:
        yield from map(work, jobs)
        return
    waiting, stop, drawing = iter(jobs), threading.Event(), threading.Lock()
    finished: queue.SimpleQueue[tuple[bool, Any]] = queue.SimpleQueue()

    def draw() -> list[Job]:
        with drawing:
            return [] if stop.is_set() else list(islice(waiting, 1))

    def worker() -> None:
        failure = None
        try:
            while drawn := draw():
                finished.put((False, work(drawn[0])))
        except BaseException as error:
            stop.set()
            failure = error
        finished.put((True, failure))

    running, first_failure = threads, None
    for _ in range(running):
        threading.Thread(target=contextvars.copy_context().run, args=(worker,), daemon=True).start()
    try:
        while running:
            has_ended, value = finished.get()
            if has_ended:
                running, first_failure = running - 1, first_failure or value
            else:
                yield value
    finally:
        stop.set()
    if first_failure:
        raise first_failure
