"""Every migration of data that an earlier release stored. Each is applied once, where the data is read."""

import sqlite3
from collections.abc import Collection, Mapping
from typing import Any

from sourcewise.core.files import digest
from sourcewise.core.text import fold

# The store

STORE_MIGRATIONS = {
    "calls_and_runs": (
        "CREATE TABLE calls (key TEXT PRIMARY KEY, response TEXT, seconds REAL)",
        "CREATE TABLE runs (id TEXT PRIMARY KEY, key TEXT, started TEXT, finished INTEGER, details TEXT)",
        "CREATE INDEX idx_runs_key ON runs (key)",
        "CREATE TABLE results (run_id TEXT, question_id TEXT, outcome TEXT, PRIMARY KEY (run_id, question_id))",
    ),
    "memories": ("CREATE TABLE memories (key TEXT PRIMARY KEY, value TEXT)",),
}
"""The statements of each, in order. The store records them by these names, which therefore must not change."""


def migrate_store(connection: sqlite3.Connection) -> None:
    """Apply the migrations that the store has not had, all or none."""
    with connection:
        connection.execute("BEGIN")
        connection.execute(
            "CREATE TABLE IF NOT EXISTS _sqlite_migrations "
            "(id INTEGER PRIMARY KEY, migration_set TEXT, name TEXT, applied_at TEXT)"
        )
        applied = {name for (name,) in connection.execute("SELECT name FROM _sqlite_migrations")}
        for name, statements in STORE_MIGRATIONS.items():
            if name in applied:
                continue
            for statement in statements:
                connection.execute(statement)
            connection.execute("INSERT INTO _sqlite_migrations VALUES (NULL, 'sourcewise', ?, datetime())", [name])


# Stored results


def migrate_result(result: dict[str, Any]) -> dict[str, Any]:
    """Return one question's stored result in today's form.

    Release 0.1 named no `source`, so its evidence has to tell. It marked an outage only by the kind of its fault.
    """
    details = dict(result.get("details", {}))
    if result.get("error") is not None and "outage" not in details:
        details["outage"] = result.get("fault", {}).get("kind") != "format"
    cited = sorted({item["source"] for item in details.get("evidence", ())})
    return {**result, "details": details, "source": result.get("source") or " ".join(cited)}


# Compiled files of format 1, which release 0.1 wrote. Their stages have kept their places.

FORMAT_1_FINGERPRINTS = {
    "AnswerBriefly": "91ac2367b307",
    "AnswerFromCells": "a1f92d01a4ec",
    "AnswerFromData": "5e948e23b5a5",
    "AnswerFromText": "91ac2367b307",
    "AnswerInFull": "91ac2367b307",
    "ChooseOption": "5275e304a392",
    "ExecuteStep": "b01e45b04014",
    "LookUpNextPage": "db03df19cabd",
    "LookUpPages": "cee15e6a5811",
    "RepairSql": "5f787e00e37f",
    "SelectConstraint": "ff6ba9c2347e",
    "SelectPath": "ae7244ab4cfe",
    "SelectQuery": "08e431f4a7d9",
    "SelectRelations": "ede3e85aa539",
    "SelectTables": "09393404148a",
    "WritePlan": "43aeeae30533",
    "WritePlanAcrossSources": "e61b261755dc",
    "WriteSql": "b8e37ec7028c",
}
"""By signature. The fields have changed since, but only so that the instructions and demonstrations still serve."""
RETIRED_STAGES = {"table.sql.select_query": "SelectQuery", "database.select_query": "SelectQuery"}
"""The places where no stage runs any more, with the signature that did. What a file holds for them is kept."""


def migrate_settings(settings: dict[str, Any], format_version: int, known_names: Collection[str]) -> dict[str, Any]:
    """Return the settings under which a file's prompts were written. In format 1, answers were always brief."""
    if format_version == 1 and "answer_length" in known_names:
        return {"answer_length": "brief", **settings}
    return settings


def question_digest_of_0_1(question: str, source_names: list[str]) -> str:
    """Return the digest by which a program compiled with release 0.1 remembers a training question."""
    return digest([fold(question), source_names])[:10]


def is_dspy_state(data: Any) -> bool:
    """Return whether this is what DSPy's own `save` wrote of a program in release 0.1: its stages, and no more."""
    return isinstance(data, dict) and isinstance(data.get("map_to_option"), dict)


def migrate_dspy_state(
    data: dict[str, Any], program: str, settings: dict[str, Any], fingerprints: Mapping[str, str]
) -> dict[str, Any]:
    """Return a compiled file's content, from such a state and from what it lacks."""
    stages = {}
    for place, saved in data.items():
        if place == "metadata" or not isinstance(saved, dict):
            continue
        if place in RETIRED_STAGES:
            fingerprint = FORMAT_1_FINGERPRINTS[RETIRED_STAGES[place]]
        else:
            fingerprint = fingerprints.get(place, "")
        stages[place] = {
            "fingerprint": fingerprint,
            "instructions": saved.get("signature", {}).get("instructions"),
            "demos": saved.get("demos"),
            "learned": saved.get("learned", {}),
        }
    return {
        "format_version": 1,
        "sourcewise_version": "0.1.0",
        "program": program,
        "settings": settings,
        "provenance": {},
        "stages": stages,
    }


# Compiled files of format 2, which release 0.2 wrote

FORMAT_2_FINGERPRINTS = {"RewriteQuestion": "2cbd1e551cd7", "WriteSql": "91b3a9507970"}
"""By signature. They have only gained outputs that a reply may leave out."""


def earlier_fingerprints(signature: str) -> list[str]:
    """Return the fingerprints that earlier releases gave a signature, whose saved prompts still serve."""
    return [known[signature] for known in (FORMAT_1_FINGERPRINTS, FORMAT_2_FINGERPRINTS) if signature in known]


# The saved state of a user's module that holds a program. DSPy keys it by each stage's attribute path.

PATHS_ADDED_SINCE_0_2 = (
    "across.tables",
    "database.investigate",
    "database.review",
    "document.each_file",
    "graph.means.match",
    "table.investigate",
    "table.sql.review",
)


def predates_stage(module_state: Collection[str], path: str) -> bool:
    """Return whether a module's state was saved before its program had a stage at this attribute path."""
    for added in PATHS_ADDED_SINCE_0_2:
        if f"{path}.".startswith(f"{added}."):
            return not any(f".{added}." in f"{name}." for name in module_state)
    return False
