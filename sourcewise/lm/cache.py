"""Moved to `sourcewise.lm.calls.cache`."""

from sourcewise.lm.calls.cache import CallCache

__all__ = ["CallCache"]
