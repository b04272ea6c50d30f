"""Which stage a wrong answer is due to, as far as the labels of that one question can tell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from sourcewise.core.errors import SourcewiseError
from sourcewise.core.text import clip, one_line
from sourcewise.lm.parts import stage_in
from sourcewise.optimizers.labels import LABELLERS, readers_of
from sourcewise.programs.base import needs_a_plan
from sourcewise.scoring.examples import as_texts, case_of
from sourcewise.scoring.finding import gold_passages, was_read
from sourcewise.signatures import structgpt
from sourcewise.signatures.baselines import MapToOption
from sourcewise.signatures.readagent import LookUpNextPage, LookUpPages
from sourcewise.sources.opening import open_sources

LONGEST_QUOTE = 240
_LOOKING_UP = {LookUpPages.__name__, LookUpNextPage.__name__}
_SELECTING = {name for name in vars(structgpt) if name.startswith("Select")}
Calls = Sequence[tuple[str, Mapping[str, Any]]]
"""Each stage call of one question in order: its signature's name, and its output, which is empty if it failed."""


@dataclass(frozen=True)
class Fault:
    """`kind` is one of StructGPT's classes (selection, reasoning, format, unsupported), `error` or `unknown`."""

    kind: str
    stage: str = ""
    why: str = ""


def diagnose(program: Any, example: Any, calls: Calls, details: Mapping[str, Any], error: str | None = None) -> Fault:
    last, sources = calls[-1][0] if calls else "", open_sources(example["source"])
    if error is not None:
        return Fault("format" if calls and (calls[-1][1] or details.get("unusable_reply")) else "error", last, error)
    found = None
    if sources[0].kind == "document" and not needs_a_plan(sources):
        found = _in_a_document(example, calls, details)
    elif len(sources) == 1 and (readers := readers_of(program, sources[0].kind)):
        found = _in_structured_data(readers[0], example, calls, details)
    if details.get("unsupported") and not (found and found.kind == "selection"):
        return Fault("unsupported", last, f"The answer is not in the source. {found.why if found else ''}".strip())
    return found or Fault("unknown")


def _in_a_document(example: Any, calls: Calls, details: Mapping[str, Any]) -> Fault | None:
    if not (gold := gold_passages(example)) or "read" not in details or not calls:
        return None
    where = f"The answer is in: {clip(one_line(gold[0].text), LONGEST_QUOTE)!r}"
    if any(was_read(passage, details["read"]) for passage in gold):
        return Fault("reasoning", next(name for name, _ in reversed(calls) if name != MapToOption.__name__), where)
    look_up = next((name for name, _ in calls if name in _LOOKING_UP), "")
    return Fault("selection", look_up, f"{where}, which was not read.")


def _in_structured_data(reader: Any, example: Any, calls: Calls, details: Mapping[str, Any]) -> Fault | None:
    case = case_of(example)
    try:
        labels, _ = LABELLERS[case.source.kind](reader, [case])
    except SourcewiseError:
        return None
    labels.pop("choose_method", None)  # either method may reach the answer
    wanted: dict[str, list[str]] = {}
    outputs: dict[str, str] = {}
    for path, demos in labels.items():
        stage = stage_in(attrgetter(path)(reader))
        field = outputs[stage.name] = stage.main_output
        wanted[stage.name] = [text for demo in demos for text in as_texts(demo[field])]
    # Code adds the columns that hold the question's values to those that the model chose.
    added = [column for item in details.get("evidence", ()) for column in item.get("columns", ())]
    for name in dict.fromkeys(name for name, _ in calls if wanted.get(name)):
        said = [text for each, output in calls if each == name for text in as_texts(output.get(outputs[name]))]
        if not set(wanted[name]) <= {*said, *(added if name == structgpt.SelectColumns.__name__ else ())}:
            given, needed = (clip(" | ".join(texts), LONGEST_QUOTE) for texts in (said, wanted[name]))
            why = f"It said {given!r}, but {needed!r} leads to the answer."
            return Fault("selection" if name in _SELECTING else "reasoning", name, why)
    return Fault("reasoning", calls[-1][0]) if calls and any(wanted.values()) else None
