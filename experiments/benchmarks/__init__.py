"""Benchmarks by name. Each loader reads a folder in the benchmark's official layout."""

from collections.abc import Callable
from pathlib import Path

from sourcewise.experiments.benchmarks.metaqa import load_metaqa
from sourcewise.experiments.questions import Collection

BENCHMARKS: dict[str, Callable[[Path], Collection]] = {"metaqa": load_metaqa}
