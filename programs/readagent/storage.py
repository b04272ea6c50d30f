"""Keeping what was read. Each page's work is stored under its own text, so a reading resumes and an append is cheap."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import dspy
from filelock import FileLock

from sourcewise.core.files import digest
from sourcewise.core.home import home
from sourcewise.core.store import store
from sourcewise.lm.metering import warn
from sourcewise.lm.parts import stages_in
from sourcewise.lm.providers import earlier_selves, identity_of, name_and_place_of, resolve_model
from sourcewise.lm.saved_fields import fields_of
from sourcewise.lm.stage import Stage, apart_from_any_question
from sourcewise.programs.readagent.memory import Memory
from sourcewise.programs.readagent.settings import ReadAgentSettings, Room
from sourcewise.programs.texts import window
from sourcewise.sources.documents.document import Document

_SHAPING = ("pagination", "max_words", "shortest_page", "gist_share", "task", "merge", "recent_pages")


def stored_memory(
    documents: list[Document],
    settings: ReadAgentSettings,
    makers: Sequence[dspy.Module],
    read: Callable[[Room], Memory],
) -> Memory:
    """The memory that `read` makes with the stages `makers`, made once. A second thread or process waits for it."""

    def recipe(room: Room, model: str = "") -> list[Any]:
        texts = [(document.id, document.name if len(documents) > 1 else "") for document in documents]
        return [maker(*makers, model=model), [getattr(settings, name) for name in _SHAPING], vars(room), texts]

    def has_gaps(found: list[Any]) -> bool:
        return settings.retry_gists and Memory.from_json(documents, found).stand_ins() > 0

    room = Room.of(settings)
    # A memory that an earlier release made with this model, on another engine or in a smaller window, still serves.
    earlier = (
        recipe(Room.within(tokens, settings), model)
        for model, tokens in earlier_selves(resolve_model())
        if tokens <= window()
    )
    if not _is_stored(content := recipe(room)):
        content = next(filter(_is_stored, earlier), content)
    with apart_from_any_question(), FileLock(home("locks") / f"{digest(content)}.lock"):
        memory = Memory.from_json(documents, _stored(content, lambda: read(room).to_json(), unless=has_gaps))
    if stand_ins := memory.stand_ins():
        warn(
            f"The model gave no usable gist of {stand_ins:,} page(s) or section(s), so their opening words stand "
            "in. --set retry_gists=true asks for them again."
        )
    return memory


def maker(*modules: dspy.Module, model: str = "") -> str:
    """Changes with the model, or with anything in the prompts of these modules' stages."""
    prompts = [
        (
            stage.name,
            stage.signature.instructions,
            stage.pool()[: stage.k],
            *_customisations(stage, is_legacy=bool(model)),
        )
        for module in modules
        for stage in stages_in(module)
    ]
    return digest([model or identity_of(resolve_model()), prompts])


def _customisations(stage: Stage, *, is_legacy: bool) -> list[Any]:
    """Nothing for a stage as we declare it, whose memories so keep their keys."""
    fields = fields_of(stage.signature)
    found = [each.model_dump() for each in fields] if fields != fields_of(stage.declared) else []
    identify = name_and_place_of if is_legacy else identity_of
    own = identify(stage.lm) if stage.lm and stage.lm is not resolve_model() else ""
    return list(filter(None, [found, stage.wrapper, own]))


def _is_stored(content: Any) -> bool:
    with store() as db:
        return bool(db.execute("SELECT 1 FROM memories WHERE key = ?", [digest(content)]).fetchone())


def stored_reply(
    stage: dspy.Module, inputs: list[Any], ask: Callable[[], Any], *, unless: Callable[[Any], bool] = lambda _: False
) -> Any:
    """Return what the stage replied to these inputs, in this release or an earlier one, or else `ask` it."""
    content = [maker(stage), *inputs]
    if not _is_stored(content):
        models = dict(earlier_selves(resolve_model()))
        earlier = ([maker(stage, model=model), *inputs] for model in models)
        content = next(filter(_is_stored, earlier), content)
    return _stored(content, ask, unless=unless)


def _stored(content: Any, make: Callable[[], Any], *, unless: Callable[[Any], bool]) -> Any:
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
