"""What the compiled files of release 0.1 need in order to open. Their stages have kept their places."""

from collections.abc import Iterable, Mapping
from typing import Any

from sourcewise.lm.stage import Stage

FINGERPRINTS = {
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
"""The stages' fields have changed since, but only so that their instructions and demonstrations still serve."""
_RETIRED = {"table.sql.select_query": "SelectQuery", "database.select_query": "SelectQuery"}


def retired_stages(places: Iterable[str]) -> dict[str, Stage]:
    """Holders for what was saved in those of these places where no stage runs any more."""
    stages = {place: Stage("question -> query", place) for place in places if place in _RETIRED}
    for place, stage in stages.items():
        stage.name = _RETIRED[place]
    return stages


def with_its_defaults(saved: dict[str, Any], like: object) -> dict[str, Any]:
    """The settings under which the saved prompts were written: answers from documents were always brief."""
    return {"answer_length": "brief", **saved} if hasattr(like, "answer_length") else saved


def is_dspy_state(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("map_to_option"), dict)


def from_dspy_state(
    data: dict[str, Any], program: str, settings: dict[str, Any], fingerprints: Mapping[str, str]
) -> dict[str, Any]:
    """A compiled file's content, from what DSPy's own `save` wrote. That kept no settings."""
    stages = {
        place: {
            "fingerprint": FINGERPRINTS[_RETIRED[place]] if place in _RETIRED else fingerprints.get(place, ""),
            "instructions": saved.get("signature", {}).get("instructions"),
            "demos": saved.get("demos"),
            "learned": saved.get("learned", {}),
        }
        for place, saved in data.items()
        if place != "metadata" and isinstance(saved, dict)
    }
    about = {"format_version": 1, "sourcewise_version": "0.1.0", "provenance": {}}
    return {**about, "program": program, "settings": settings, "stages": stages}
