"""Adding demonstrations to a stage's pool."""

from collections.abc import Iterable
from typing import Any

from sourcewise.core.files import digest
from sourcewise.lm.stage import ORIGIN, Stage

Demos = dict[str, list[dict[str, Any]]]
"""Demonstrations by the attribute path of their stage."""


def add_to_pool(stage: Stage, demos: Iterable[dict[str, Any]]) -> None:
    """Keep each demonstration once. One that several questions gave is no single question's own."""
    pool: dict[str, dict[str, Any]] = {}
    for demo in [*stage.pool(), *demos]:
        content = {name: value for name, value in demo.items() if name != ORIGIN}
        key = digest(content)
        pool[key] = demo if pool.get(key, demo) == demo else content
    stage.demos = list(pool.values())
