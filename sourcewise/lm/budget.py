"""Moved to `sourcewise.lm.calls.limits`."""

from sourcewise.lm.calls.limits import Budget

__all__ = ["Budget"]
