"""Storing what ReadAgent has read: whole memories, and each reply that went into one.

A reply is stored under its own page's text, so an interrupted reading resumes, and appended text costs little.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import dspy
from filelock import FileLock

from sourcewise.core.files import digest
from sourcewise.core.home import home
from sourcewise.core.store import store
from sourcewise.lm.module import stages_in
from sourcewise.lm.providers import identity_of, legacy_keys, name_and_place_of, resolve_model
from sourcewise.lm.saved_fields import fields_of
from sourcewise.lm.stage import Stage, apart_from_any_question
from sourcewise.programs.readagent.memory import Memory
from sourcewise.programs.readagent.settings import ReadAgentSettings, TokenLimits
from sourcewise.programs.texts import window
from sourcewise.sources.documents.document import Document

_SETTINGS_IN_A_KEY = ("pagination", "max_words", "shortest_page", "gist_share", "task", "merge", "recent_pages")


@dataclass(frozen=True)
class StoredValue:
    """One key's place in the store."""

    key: str

    def exists(self) -> bool:
        """Tell whether a value has been saved."""
        with store() as db:
            return bool(db.execute("SELECT 1 FROM memories WHERE key = ?", [self.key]).fetchone())

    def load(self) -> Any:
        """Return the value, or None if none has been saved."""
        with store() as db:
            row = db.execute("SELECT value FROM memories WHERE key = ?", [self.key]).fetchone()
        return json.loads(row[0]) if row else None

    def save(self, value: Any) -> None:
        """Store the value, in place of any earlier one."""
        with store() as db:
            db.execute("REPLACE INTO memories VALUES (?, ?)", [self.key, json.dumps(value)])


@dataclass(frozen=True)
class StoredMemory:
    """The place in the store of these documents' memory."""

    value: StoredValue
    documents: list[Document]
    retry_gists: bool

    def load(self) -> Memory | None:
        """Return the memory; or None if there is none, or it lacks gists that are to be asked for again."""
        stored = self.value.load()
        if stored is None:
            return None
        memory = Memory.from_json(self.documents, stored)
        if self.retry_gists and memory.count_stand_ins():
            return None
        return memory

    def save(self, memory: Memory) -> None:
        """Store the memory."""
        self.value.save(memory.to_json())


@contextmanager
def stored_memory(
    documents: list[Document], settings: ReadAgentSettings, limits: TokenLimits, modules: Sequence[dspy.Module]
) -> Iterator[StoredMemory]:
    """Yield the place of the memory that these modules make of these documents.

    Another thread or process that wants the same memory waits until the block ends, so it is made only once.
    Calls inside the block belong to no question.
    """
    value = StoredValue(_memory_key(prompt_fingerprint(modules), documents, settings, limits))
    if not value.exists():
        value = _first_stored(_legacy_memory_keys(modules, documents, settings)) or value
    with apart_from_any_question(), FileLock(home("locks") / f"{value.key}.lock"):
        yield StoredMemory(value, documents, settings.retry_gists)


def stored_reply(stage: dspy.Module, inputs: list[Any]) -> StoredValue:
    """Return the place of the stage's reply to these inputs."""
    value = StoredValue(digest([prompt_fingerprint([stage]), *inputs]))
    if value.exists():
        return value
    return _first_stored(_legacy_reply_keys(stage, inputs)) or value


def prompt_fingerprint(modules: Sequence[dspy.Module], legacy_identity: str = "") -> str:
    """Return a digest that changes with the model, and with anything in the prompts of these modules' stages.

    With `legacy_identity`, it is the digest that an earlier release gave, which knew the model by that name.
    """
    prompts = []
    for module in modules:
        for stage in stages_in(module):
            demos = stage.pool()[: stage.k]
            changes = _user_changes(stage, is_legacy=bool(legacy_identity))
            prompts.append((stage.name, stage.signature.instructions, demos, *changes))
    return digest([legacy_identity or identity_of(resolve_model()), prompts])


def _user_changes(stage: Stage, *, is_legacy: bool) -> list[Any]:
    """Return the fields, module and model that a user gave the stage. With none, its memories keep their keys."""
    changes: list[Any] = []
    fields = fields_of(stage.signature)
    if fields != fields_of(stage.declared):
        changes.append([field.model_dump() for field in fields])
    if stage.wrapper:
        changes.append(stage.wrapper)
    if stage.lm and stage.lm is not resolve_model():
        changes.append(name_and_place_of(stage.lm) if is_legacy else identity_of(stage.lm))
    return changes


def _memory_key(fingerprint: str, documents: list[Document], settings: ReadAgentSettings, limits: TokenLimits) -> str:
    shaping_settings = [getattr(settings, name) for name in _SETTINGS_IN_A_KEY]
    # A prompt names the files only if there are several, so a lone file can be renamed.
    texts = [(document.id, document.name if len(documents) > 1 else "") for document in documents]
    return digest([fingerprint, shaping_settings, asdict(limits), texts])


def _legacy_memory_keys(
    modules: Sequence[dspy.Module], documents: list[Document], settings: ReadAgentSettings
) -> Iterator[str]:
    """Yield the keys of memories that earlier releases made with this model, on any engine, that fit today's window."""
    variants = [settings]
    if settings.pagination == "auto":
        variants.append(settings.model_copy(update={"pagination": "model"}))  # which was the default
    for identity, old_window in legacy_keys(resolve_model()):
        if old_window <= window():
            fingerprint = prompt_fingerprint(modules, identity)
            limits = TokenLimits.for_window(old_window, settings)
            for variant in variants:
                yield _memory_key(fingerprint, documents, variant, limits)


def _legacy_reply_keys(stage: dspy.Module, inputs: list[Any]) -> Iterator[str]:
    """Yield the keys under which earlier releases stored this reply of this model."""
    identities = [identity for identity, _ in legacy_keys(resolve_model())]
    for identity in dict.fromkeys(identities):
        yield digest([prompt_fingerprint([stage], identity), *inputs])


def _first_stored(keys: Iterator[str]) -> StoredValue | None:
    for key in keys:
        value = StoredValue(key)
        if value.exists():
            return value
    return None
