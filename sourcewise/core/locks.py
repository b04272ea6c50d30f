"""Marking work as under way, for other threads and processes. The mark ends with the process, however that ends."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from sourcewise.core.errors import HomeError
from sourcewise.core.home import home


@contextmanager
def claimed(name: str) -> Iterator[bool]:
    """Hold `name` until the block ends. Yields False, at once, if someone else holds it."""
    lock = FileLock(home("locks") / f"{name}.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        pass
    except OSError as error:
        raise HomeError(f"Cannot write in {home('locks')}", error) from error
    try:
        yield lock.is_locked
    finally:
        lock.release()
