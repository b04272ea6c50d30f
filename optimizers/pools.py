"""Adding demonstrations to a stage's pool."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from sourcewise.core.files import digest
from sourcewise.core.sensitive import is_given, secrets_in
from sourcewise.lm.pool import without_origin
from sourcewise.lm.stage import Stage

MOST_DEMOS = 4000
Demo = dict[str, Any]
Demos = dict[str, list[Demo]]
"""Demonstrations by the attribute path of their stage."""


def add_to_pool(stage: Stage, demos: Iterable[Demo]) -> None:
    """Add demonstrations to a stage's pool, each once, and none that holds a secret.

    What the pool holds stays, and so does one demonstration of every reply. Others are added up to `MOST_DEMOS`.
    """
    pool: dict[str, Demo] = {}
    for demo in stage.pool():
        _add_once(pool, demo)
    already_held = len(pool)
    for demo in demos:
        if not _holds_a_secret(demo):
            _add_once(pool, demo)
    stage.demos = _bounded(list(pool.values()), already_held, stage.main_output)


def _add_once(pool: dict[str, Demo], demo: Demo) -> None:
    """Add a demonstration under the digest of its content. One that several questions gave loses its origin."""
    content = without_origin(demo)
    key = digest(content)
    if key in pool and pool[key] != demo:
        pool[key] = content
    else:
        pool[key] = demo


def _holds_a_secret(demo: Demo) -> bool:
    """Tell whether it has a credential or a personal number that its question does not give. Pools are shared."""
    question = str(demo.get("question", ""))
    secrets = [secret for value in demo.values() for secret in secrets_in(str(value))]
    return not all(is_given(secret, question) for secret in secrets)


def _bounded(demos: list[Demo], already_held: int, output_field: str) -> list[Demo]:
    """Return the demonstrations that fit, in their order. Replies take turns, so that none crowds out a rare one."""
    times_seen: Counter[str] = Counter()
    turns = []
    for position, demo in enumerate(demos):
        reply = repr(demo.get(output_field))
        turns.append(0 if position < already_held else times_seen[reply])
        times_seen[reply] += 1
    size = max(MOST_DEMOS, turns.count(0))
    by_turn = sorted(range(len(demos)), key=lambda position: turns[position])
    return [demos[position] for position in sorted(by_turn[:size])]
