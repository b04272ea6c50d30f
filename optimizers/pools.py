"""Adding demonstrations to a stage's pool."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from sourcewise.core.files import digest
from sourcewise.core.sensitive import is_given, secrets_in
from sourcewise.lm.pool import ORIGIN
from sourcewise.lm.stage import Stage

MOST_DEMOS = 4000
Demos = dict[str, list[dict[str, Any]]]
"""Demonstrations by the attribute path of their stage."""


def add_to_pool(stage: Stage, demos: Iterable[dict[str, Any]]) -> None:
    """Keep each demonstration once. One that several questions gave is no single question's own.

    What the pool holds stays, and so does one demonstration of every reply. Others are added up to `MOST_DEMOS`.
    """
    pool: dict[str, dict[str, Any]] = {}

    def add(given: Iterable[dict[str, Any]]) -> None:
        for demo in given:
            content = {name: value for name, value in demo.items() if name != ORIGIN}
            key = digest(content)
            pool[key] = demo if pool.get(key, demo) == demo else content

    add(stage.pool())
    held = len(pool)
    add(demo for demo in demos if not _holds_a_secret(demo))
    stage.demos = _bounded(list(pool.values()), held, stage.main_output)


def _holds_a_secret(demo: dict[str, Any]) -> bool:
    """Tell whether it has a credential or a personal number that its question does not give. Pools are shared."""
    question = str(demo.get("question", ""))
    secrets = (secret for value in demo.values() for secret in secrets_in(str(value)))
    return not all(is_given(secret, question) for secret in secrets)


def _bounded(demos: list[dict[str, Any]], held: int, output: str) -> list[dict[str, Any]]:
    """Replies take turns, so that a common one does not crowd out a rare one."""
    seen, turns = Counter[str](), []
    for position, demo in enumerate(demos):
        reply = repr(demo.get(output))
        turns.append(0 if position < held else seen[reply])
        seen[reply] += 1
    kept = sorted(range(len(demos)), key=turns.__getitem__)[: max(MOST_DEMOS, turns.count(0))]
    return [demos[position] for position in sorted(kept)]
