"""Checks of an answer from a graph, against the paths and operations that do lead to the gold answer."""

from collections.abc import Mapping

from sourcewise.lm.metering import StageCall
from sourcewise.optimizers.diagnosis.inquiry import Fault, Inquiry, is_of, quoted
from sourcewise.optimizers.labels import readers_of
from sourcewise.optimizers.labels.graph import label_graph_stages
from sourcewise.programs.structgpt.graph_prompts import path_followed
from sourcewise.programs.structgpt.question_types import LOOK_UP
from sourcewise.questions.derivations import Derivation, aim_of, find_derivations
from sourcewise.scoring.examples import case_of
from sourcewise.signatures.graph_choices import Pick
from sourcewise.signatures.graph_names import A_REFUSAL, MatchName
from sourcewise.signatures.structgpt import (
    NONE,
    ChooseAim,
    JudgeSufficiency,
    SelectPath,
    SelectRelations,
    SelectSet,
    WriteOperations,
)
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import link
from sourcewise.sources.graph.sets import is_a_type

MOST_PATHS_NAMED = 5

Derivations = Mapping[str, Derivation]
"""The ways from a question's entity to its answer, by their paths."""


def check_graph(inquiry: Inquiry) -> Fault | None:
    """Blame the first call that left every way to the gold answer, and clear those before it."""
    readers = readers_of(inquiry.program, "graph")
    case = case_of(inquiry.example)
    if not readers or not case.answers or not isinstance(case.source, Graph):
        return None
    entity = link(case.source, case.question)
    derivations: Derivations = {}
    if entity and not is_a_type(case.source, entity.nodes):
        derivations = find_derivations(case.source, entity, case.answers, readers[0].settings.max_hops)
    if not entity or not derivations:
        demos, _ = label_graph_stages(readers[0], [case])
        return _check_set(inquiry, demos.get("select_set", []))

    for call in list(inquiry.suspects):
        why = _departure(call, derivations)
        if why:
            return inquiry.blame(call, why)
        if why is not None:
            inquiry.clear(call)
    aims = {aim_of(derivation.operations) for derivation in derivations.values()}
    return _check_aim(inquiry, aims, may_filter=bool(entity.unused) or case.source.has_mediators)


def _departure(call: StageCall, derivations: Derivations) -> str | None:
    """Return how a call left the ways to the answer; "" if it kept to one; or None if they do not tell."""
    if call.error:
        return None
    # The shortest path may reach the answer by chance, so the others are named beside it.
    paths = " or ".join(quoted(path) for path in list(derivations)[:MOST_PATHS_NAMED])
    way = f"{paths} leads to the answer"
    if is_of(call, MatchName):
        is_right = call.outputs["meant"] != A_REFUSAL
        why = f"It refused {quoted(call.inputs['name_in_graph'])}, from which {way}."
    elif is_of(call, SelectSet):
        is_right = call.outputs["chosen_set"] == NONE
        why = f"It took the question to be about a whole set, but {way}."
    elif is_of(call, SelectPath):
        is_right = call.outputs["path"] in derivations
        why = f"It said {quoted(call.outputs['path'])}, but {way}."
    elif is_of(call, SelectRelations) and _next_steps(call, derivations):
        is_right = not _next_steps(call, derivations).isdisjoint(call.outputs["chosen"])
        why = f"It said {quoted(call.outputs['chosen'])}, but {way}."
    elif is_of(call, JudgeSufficiency) and call.inputs["followed"] in derivations:
        is_right = call.outputs["suffices"]
        why = f"It went on past {quoted(call.inputs['followed'])}, which leads to the answer."
    elif is_of(call, JudgeSufficiency) and _next_steps(call, derivations):
        is_right = not call.outputs["suffices"]
        why = f"It stopped after {quoted(call.inputs['followed'])}, but {way}."
    else:
        return None
    return "" if is_right else why


def _next_steps(call: StageCall, derivations: Derivations) -> set[str]:
    """Return the relations that lead on towards the answer from what had been followed before this call."""
    steps: set[str] = set()
    for walk, _ in derivations.values():
        while walk.previous:
            if path_followed(walk.previous) == call.inputs["followed"]:
                steps.update(map(str, walk.last_hop))
            walk = walk.previous
    return steps


def _check_set(inquiry: Inquiry, labels: list[dict[str, str]]) -> Fault | None:
    """Compare the whole set that was selected with one that gives the answer, if any does."""
    if not labels:
        return None
    label = labels[0]
    for call in inquiry.calls_of(SelectSet):
        chosen = call.outputs.get("chosen_set")
        if chosen != label["chosen_set"]:
            return inquiry.blame(call, f"It said {quoted(chosen)}, but {quoted(label['chosen_set'])} gives the answer.")
        inquiry.clear(call)
    return _check_aim(inquiry, {label["then"]}, may_filter=False)


def _check_aim(inquiry: Inquiry, aims: set[str], *, may_filter: bool) -> Fault | None:
    """Blame the call that took a plain look-up for a calculation, or the reverse.

    With `may_filter`, operations may do the work of a look-up's condition.
    """
    for call in reversed(inquiry.calls_of(SelectPath, SelectSet, ChooseAim)):
        said = call.outputs.get("aim") or call.outputs.get("then")
        if not said:
            continue
        skips_operations = said == LOOK_UP and LOOK_UP not in aims
        adds_operations = said != LOOK_UP and aims == {LOOK_UP} and not may_filter
        if skips_operations or adds_operations:
            why = f"It took the question for {quoted(said)}, but the answer is by {quoted(sorted(aims))}."
            return inquiry.blame(call, why, "reasoning")
        # A wrong aim narrows what there is to pick from, but not what can be written.
        if is_of(call, ChooseAim) and (said in aims or not inquiry.calls_of(Pick)):
            inquiry.clear(call)
        break
    for call in inquiry.calls_of(WriteOperations)[-1:]:
        if inquiry.has_one_suspect():
            return inquiry.blame(call, f"The path was right, and it wrote {quoted(call.outputs.get('operations'))}.")
    return None
