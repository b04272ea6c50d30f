"""Moved to `sourcewise.lm.backends.catalogue`."""

from sourcewise.lm.backends.catalogue import Price

__all__ = ["Price"]
