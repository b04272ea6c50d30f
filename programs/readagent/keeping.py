"""Keeping what was read. Each page's work is stored under its own text, so a reading resumes and an append is cheap."""

import json
from collections.abc import Callable
from typing import Any

from filelock import FileLock

from sourcewise.core.files import digest
from sourcewise.core.home import home
from sourcewise.core.store import store
from sourcewise.lm.providers import identity_of, resolve_model
from sourcewise.lm.stage import Stage


def maker(*stages: Stage, model: str = "") -> str:
    """Changes with the model, or with anything in these stages' prompts."""
    prompts = [(stage.name, stage.signature.instructions, stage.pool()[: stage.k]) for stage in stages]
    return digest([model or identity_of(resolve_model()), prompts])


def is_kept(content: Any) -> bool:
    with store() as db:
        return bool(db.execute("SELECT 1 FROM memories WHERE key = ?", [digest(content)]).fetchone())


def kept(content: Any, make: Callable[[], Any], *, unless: Callable[[Any], bool] = lambda _: False) -> Any:
    """What `make` returns for this content: from the store if it has been made before, `unless` that is not wanted."""
    key = digest(content)
    with store() as db:
        row = db.execute("SELECT value FROM memories WHERE key = ?", [key]).fetchone()
    if row and not unless(value := json.loads(row[0])):
        return value
    value = make()
    with store() as db:
        db.execute("REPLACE INTO memories VALUES (?, ?)", [key, json.dumps(value)])
    return value


def kept_once(content: Any, make: Callable[[], Any], *, unless: Callable[[Any], bool]) -> Any:
    """The same, but a second thread or process waits for the first instead of repeating its work."""
    with FileLock(home("locks") / f"{digest(content)}.lock"):
        return kept(content, make, unless=unless)
