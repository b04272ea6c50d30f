"""Which stage a wrong answer is due to, as far as the labels of that one question can tell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal

import dspy

from sourcewise.core.errors import SourcewiseError
from sourcewise.core.text import clip, one_line
from sourcewise.lm.module import stage_in
from sourcewise.optimizers.labels import LABELLERS, readers_of
from sourcewise.programs.base import needs_a_plan
from sourcewise.scoring.examples import as_texts, case_of
from sourcewise.scoring.finding import gold_passages, was_read
from sourcewise.signatures import structgpt
from sourcewise.signatures.baselines import MapToOption
from sourcewise.signatures.readagent import LookUpNextPage, LookUpPages
from sourcewise.sources.opening import open_sources

LONGEST_QUOTE = 240
_LOOK_UP_STAGES = {LookUpPages.__name__, LookUpNextPage.__name__}
_SELECTION_STAGES = {
    structgpt.SelectAnswers.__name__,
    structgpt.SelectColumns.__name__,
    structgpt.SelectConstraint.__name__,
    structgpt.SelectPath.__name__,
    structgpt.SelectRelations.__name__,
    structgpt.SelectRows.__name__,
    structgpt.SelectSet.__name__,
    structgpt.SelectTables.__name__,
}
"""The stages that pick what is read. A mistake of any other is one of reasoning."""

Calls = Sequence[tuple[str, Mapping[str, Any]]]
"""Each stage call of one question in order: its signature's name, and its outputs, which are empty if it failed."""


@dataclass(frozen=True)
class Fault:
    """The cause of a wrong answer. The first four kinds are those of StructGPT's error analysis."""

    kind: Literal["selection", "reasoning", "format", "unsupported", "error", "unknown"]
    stage: str = ""
    why: str = ""


def diagnose(program: Any, example: Any, calls: Calls, details: Mapping[str, Any], error: str | None = None) -> Fault:
    """Return the fault behind a wrong answer or an error. `details` are what a run keeps of the answer."""
    sources = open_sources(example["source"])
    last_stage, last_outputs = calls[-1] if calls else ("", {})
    if error is not None:
        model_replied = calls and (last_outputs or details.get("unusable_reply"))
        return Fault("format" if model_replied else "error", last_stage, error)

    fault = None
    if sources[0].kind == "document" and not needs_a_plan(sources):
        fault = _in_a_document(example, calls, details)
    elif len(sources) == 1:
        readers = readers_of(program, sources[0].kind)
        if readers:
            fault = _in_structured_data(readers[0], example, calls, details)
    fault = fault or Fault("unknown")
    if details.get("unsupported") and fault.kind != "selection":
        return Fault("unsupported", last_stage, f"The answer is not in the source. {fault.why}".strip())
    return fault


def _in_a_document(example: Any, calls: Calls, details: Mapping[str, Any]) -> Fault | None:
    """Blame the answering stage if it was shown a passage that holds the answer, and otherwise the look-up."""
    gold = gold_passages(example)
    passages_read = details.get("read")
    if not gold or passages_read is None or not calls:
        return None
    where = f"The answer is in: {clip(one_line(gold[0].text), LONGEST_QUOTE)!r}"
    called = [name for name, _ in calls]
    if any(was_read(passage, passages_read) for passage in gold):
        answering = [name for name in called if name != MapToOption.__name__]
        return Fault("reasoning", answering[-1], where)
    look_up = next((name for name in called if name in _LOOK_UP_STAGES), "")
    return Fault("selection", look_up, f"{where}, which was not read.")


def _in_structured_data(reader: dspy.Module, example: Any, calls: Calls, details: Mapping[str, Any]) -> Fault | None:
    """Blame the first stage that left out something in its label; or if none did, the last that was called."""
    labels = _labels(reader, example)
    if not labels or not calls:
        return None
    for name in dict.fromkeys(name for name, _ in calls if name in labels):
        output_field, wanted = labels[name]
        said = []
        for called, outputs in calls:
            if called == name:
                said += as_texts(outputs.get(output_field))
        missing = set(wanted) - set(said)
        if name == structgpt.SelectColumns.__name__:
            # Code adds the columns that hold the question's values to those that the model chose.
            for evidence in details.get("evidence", ()):
                missing -= set(evidence.get("columns", ()))
        if missing:
            why = f"It said {_quoted(said)}, but {_quoted(wanted)} leads to the answer."
            return Fault("selection" if name in _SELECTION_STAGES else "reasoning", name, why)
    last_stage, _ = calls[-1]
    return Fault("reasoning", last_stage)


def _labels(reader: dspy.Module, example: Any) -> dict[str, tuple[str, list[str]]]:
    """Return, by its signature's name, the output field of each stage that has a label, and what that should hold."""
    case = case_of(example)
    try:
        demos, _ = LABELLERS[case.source.kind](reader, [case])
    except SourcewiseError:
        return {}
    demos.pop("choose_method", None)  # either method may reach the answer
    labels = {}
    for path, stage_demos in demos.items():
        stage = stage_in(attrgetter(path)(reader))
        wanted = []
        for demo in stage_demos:
            wanted += as_texts(demo[stage.main_output])
        if wanted:
            labels[stage.name] = (stage.main_output, wanted)
    return labels


def _quoted(texts: list[str]) -> str:
    return repr(clip(" | ".join(texts), LONGEST_QUOTE))
