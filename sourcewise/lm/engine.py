"""Moved to `sourcewise.lm.calls.engine`."""

import sys

from sourcewise.lm.calls.engine import Engine

__all__ = ["Engine"]
sys.modules[__name__] = sys.modules[Engine.__module__]
