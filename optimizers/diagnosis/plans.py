"""Checks of a plan, and of the steps that carried it out."""

import re
from contextlib import suppress

from sourcewise.lm.metering import StageCall
from sourcewise.optimizers.diagnosis.documents import ANSWERING, buries_the_answer, check_reading, states_the_answer
from sourcewise.optimizers.diagnosis.inquiry import PLANNERS, Fault, Inquiry, is_of, quoted
from sourcewise.programs.pearl.parsing import parse_plan
from sourcewise.programs.pearl.plan import Plan, PlanError, Variable
from sourcewise.signatures.baselines import MapToOption
from sourcewise.signatures.pearl import ExecuteStep, WritePlan
from sourcewise.sources.documents.support import terms

_WORD_INSIDE_A_SENTENCE = re.compile(r"(?<=[\w,] )\w+")


def check_plan(inquiry: Inquiry) -> Fault | None:
    """Blame the planner if it wrote no valid plan, and compare its plan with the question's own, if that has one."""
    attempts = inquiry.calls_of(*PLANNERS)
    if not attempts:
        return None
    *invalid, planner = attempts
    inquiry.clear(*invalid)
    written = inquiry.outcome.details.get("plan")
    if written:
        return _compare_with_the_gold_plan(inquiry, planner, parse_plan(written))

    for step in inquiry.calls_of(ExecuteStep):
        if step.error:
            return inquiry.blame(step, step.error)
    if inquiry.outcome.details.get("fallback") and not inquiry.calls_of(ExecuteStep):
        return inquiry.blame(planner, f"None of its plans could be run. The last was {quoted(planner.reply)}.")
    return None


def check_steps(inquiry: Inquiry) -> Fault | None:
    """Follow the answer through a plan's steps on a document: it was lost, or never asked for, or never found."""
    planners = inquiry.calls_of(WritePlan)
    written = inquiry.outcome.details.get("plan")
    if not planners or not written or "read" not in inquiry.outcome.details:
        return None
    steps = inquiry.calls_of(ExecuteStep)
    may_be_the_mapping = any(is_of(call, MapToOption) for call in inquiry.suspects)
    for call in inquiry.calls_of(*ANSWERING)[-1:]:
        if steps and states_the_answer(call.inputs.get("notes"), inquiry.example) and not may_be_the_mapping:
            return inquiry.blame(call, "The findings that it was given hold the answer.")
    finders = [step for step in steps if states_the_answer(step.outputs.get("result"), inquiry.example)]
    if finders:
        return _lost_after(inquiry, finders[-1])
    return _never_found(inquiry, planners[-1], parse_plan(written))


def _never_found(inquiry: Inquiry, planner: StageCall, plan: Plan) -> Fault | None:
    """Blame a plan that has nothing of the question. If it has all of it, blame the look-up or the steps."""
    question = inquiry.example["question"]
    steps = inquiry.calls_of(ExecuteStep)
    asked = terms(question)
    planned = _terms_in(plan)
    # Any plan about the same people has their names.
    subject = (asked - _names_in(question)) or asked
    if subject and subject.isdisjoint(planned):
        return inquiry.blame(planner, "No step asks for anything that the question does.")
    if not asked or not asked <= planned:
        return None

    inquiry.clear(planner)
    unread = check_reading(inquiry)
    if unread or not steps:
        return unread
    inquiry.clear(*inquiry.calls_of(*ANSWERING))
    if inquiry.has_one_suspect():
        return inquiry.blame(steps[-1], "The plan asks the question, and no step's result holds the answer.")
    return None


def _compare_with_the_gold_plan(inquiry: Inquiry, planner: StageCall, plan: Plan) -> Fault | None:
    """Clear a planner that wrote the gold plan, and blame one that never asks a source which that does."""
    with suppress(PlanError):
        gold = parse_plan(inquiry.example.get("plan") or "")
        if plan.with_numbered_outputs() == gold.with_numbered_outputs():
            inquiry.clear(planner)
        unasked = (_variables_in(gold) - _variables_in(plan)).intersection(planner.inputs.get("sources", ()))
        if unasked:
            return inquiry.blame(planner, f"It never asks {quoted(sorted(unasked))}, which the gold plan does.")
    return None


def _lost_after(inquiry: Inquiry, finder: StageCall) -> Fault | None:
    """Blame whatever came after the last step that had the answer, and did not pass it on."""
    finding = finder.outputs["result"]
    why = f"It was given the finding {quoted(finding)}, which holds the answer."
    if buries_the_answer(inquiry.outcome.details.get("text"), inquiry.example):
        return inquiry.blame(finder, "Its result holds the reference answer, among too many other words.", "format")
    for step in inquiry.calls_of(ExecuteStep):
        if step.start_ns >= finder.end_ns and states_the_answer(" ".join(step.inputs["arguments"]), inquiry.example):
            return inquiry.blame(step, why)
    return None


def _terms_in(plan: Plan) -> set[str]:
    """Return the terms of what the steps ask: their instructions and quoted arguments."""
    texts = []
    for step in plan.steps:
        texts.append(step.instruction)
        texts += [argument for argument in step.arguments if isinstance(argument, str)]
    return terms(" ".join(texts))


def _variables_in(plan: Plan) -> set[str]:
    return {argument.name for step in plan.steps for argument in step.arguments if isinstance(argument, Variable)}


def _names_in(question: str) -> set[str]:
    capitalised = [word for word in _WORD_INSIDE_A_SENTENCE.findall(question) if word[0].isupper()]
    return terms(" ".join(capitalised))
