"""Treating the outage of a source as that of a model, while an optimizer judges candidates."""

from collections.abc import Iterator
from contextlib import contextmanager

from sourcewise.core.errors import SourcewiseError
from sourcewise.lm.context import IS_JUDGING
from sourcewise.lm.halting import escalated


@contextmanager
def escalating_outages() -> Iterator[None]:
    """While candidates are judged, an outage inside this block, such as a lost database, ends the work."""
    try:
        yield
    except SourcewiseError as error:
        if error.is_outage and IS_JUDGING.get():
            raise escalated(error) from None
        raise
