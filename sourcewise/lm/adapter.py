"""Moved to `sourcewise.lm.formatting.adapter`."""

from sourcewise.lm.formatting.adapter import SourceFirstAdapter

__all__ = ["SourceFirstAdapter"]
