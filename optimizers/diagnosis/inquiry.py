"""`Fault`, and the `Inquiry` that keeps track of which calls may be behind one wrong answer."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from sourcewise.core.text import clip, one_line
from sourcewise.lm.metering import StageCall
from sourcewise.optimizers.misses import hide_secrets
from sourcewise.programs.places import is_for_memory
from sourcewise.scoring.examples import as_texts
from sourcewise.scoring.loop import Outcome
from sourcewise.signatures import (
    baselines,
    documents,
    each_file,
    extracting,
    graph_choices,
    graph_names,
    pearl,
    readagent,
    sketching,
    structgpt,
)

LONGEST_QUOTE = 240

Kind = Literal[
    "plan", "execution", "mapping", "look-up", "selection", "reasoning", "format", "unsupported", "error", "unknown"
]

PLANNERS = (pearl.WritePlan, pearl.WritePlanAcrossSources, each_file.NameFields, sketching.SketchQuery)
_STAGES_BY_KIND: dict[Kind, tuple[Any, ...]] = {
    "plan": PLANNERS,
    "execution": (pearl.ExecuteStep, pearl.ReadQuantity),
    "mapping": (baselines.MapToOption,),
    "look-up": (readagent.LookUpPages, readagent.LookUpNextPage, documents.SearchAgain),
    "selection": (
        graph_choices.Pick,
        graph_names.MatchName,
        structgpt.ChooseMethod,
        structgpt.SelectAnswers,
        structgpt.SelectColumns,
        structgpt.SelectConstraint,
        structgpt.SelectPath,
        structgpt.SelectRelations,
        structgpt.SelectRows,
        structgpt.SelectSet,
        structgpt.SelectTables,
    ),
}
"""What a stage's mistake is called in its paper's error analysis. Any other stage's is one of reasoning."""

_BYSTANDERS = (
    documents.ChooseScope,
    each_file.ChooseFileAim,
    extracting.CompareFields,
    extracting.CompareValues,
    extracting.TellIfGiven,
    extracting.NameOtherSide,
    sketching.NameRecord,
    sketching.NameRole,
    sketching.ClassifyRecord,
    sketching.TypeColumns,
    documents.QuoteSupport,
    structgpt.ChooseMethod,
    pearl.AnswerFromFindings,
)
"""These add to an answer, or choose between two ways to reach it. They are blamed only on proof."""


@dataclass(frozen=True)
class Fault:
    """The cause of a wrong answer."""

    kind: Kind
    why: str = ""
    stage: str = ""
    """The name of the stage's signature. It is empty where no stage is to blame, or none is known to be."""
    place: str = ""
    call: int | None = None
    """The position of the call at fault among the outcome's `stages`, if it is one of them."""
    is_judged: bool = False
    """Whether this is a teacher's opinion."""


class Inquiry:
    """One wrong answer, with the calls that are still under suspicion."""

    def __init__(self, program: Any, example: Any, outcome: Outcome) -> None:
        self.program = program
        self.example = example
        self.outcome = outcome
        self.suspects = [call for call in outcome.stages if _may_decide(call)]
        self.may_be_unread = False
        """Whether a search or the window, and so no stage, may have left out the text that holds the answer."""

    def calls_of(self, *signatures: Any) -> list[StageCall]:
        """Return the calls of these stages in order, whether or not they are suspects."""
        return [call for call in self.outcome.stages if is_of(call, *signatures)]

    def clear(self, *calls: StageCall) -> None:
        """Take these calls off the suspects."""
        self.suspects = [suspect for suspect in self.suspects if suspect not in calls]

    def fault(self, kind: Kind, why: str) -> Fault:
        """Return a fault that is no call's."""
        return Fault(kind, hide_secrets(why, self.outcome))

    def blame(self, call: StageCall, why: str, kind: Kind | None = None) -> Fault:
        """Return the fault of this call. Its kind is the stage's own, unless one is given or the call failed."""
        kind = kind or _kind_of(call)
        if call.error:
            kind = "format" if call.reply or self.outcome.details.get("unusable_reply") else "error"
            why = call.error
        elif kind == "reasoning" and self.outcome.details.get("unsupported"):
            kind = "unsupported"
            why = f"Its answer is not in the source. {why}"
        position = self.outcome.stages.index(call)
        return replace(self.fault(kind, why), stage=call.name, place=call.place, call=position)

    def unsettled(self) -> Fault:
        """Return the fault where several stages are still suspects, or none is."""
        if not self.suspects:
            return Fault("unknown", "No stage's reply is at odds with the labels.")
        causes = self._places_suspected()
        if self.may_be_unread:
            causes.append("the part of the text that was not read")
        return Fault("unknown", f"It lies with {' or '.join(causes)}. Only a --teacher's verdict could say which.")

    def has_one_suspect(self) -> bool:
        """Tell whether all that can still be at fault is one stage."""
        return len(self._places_suspected()) == 1 and not self.may_be_unread

    def _places_suspected(self) -> list[str]:
        return list(dict.fromkeys(call.place or call.name for call in self.suspects))


def is_of(call: StageCall, *signatures: Any) -> bool:
    """Tell whether the call is of a stage with one of these signatures."""
    return any(call.name == signature.__name__ for signature in signatures)


def quoted(value: Any) -> str:
    """Return a text, or a list of values, as a reason quotes it."""
    return repr(clip(one_line(" | ".join(as_texts(value))), LONGEST_QUOTE))


def _may_decide(call: StageCall) -> bool:
    return not is_for_memory(call.place) and not is_of(call, *_BYSTANDERS)


def _kind_of(call: StageCall) -> Kind:
    for kind, signatures in _STAGES_BY_KIND.items():
        if is_of(call, *signatures):
            return kind
    return "reasoning"
