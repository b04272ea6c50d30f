"""Moved to `sourcewise.lm.backends.probes`."""

from sourcewise.lm.backends.probes import LOCAL_WINDOW

__all__ = ["LOCAL_WINDOW"]
