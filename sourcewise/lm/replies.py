"""Moved to `sourcewise.lm.calls.replies`."""

from sourcewise.lm.calls.replies import text_of

__all__ = ["text_of"]
