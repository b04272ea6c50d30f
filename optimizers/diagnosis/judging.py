"""Having a teacher say which call made an answer wrong, where code cannot."""

from dataclasses import replace

import dspy

from sourcewise.lm.errors import passing_over_a_failed_call
from sourcewise.lm.stage import Stage
from sourcewise.optimizers.diagnosis.inquiry import Fault, Inquiry
from sourcewise.optimizers.job import teaching
from sourcewise.optimizers.misses import gold_text, predicted_text
from sourcewise.optimizers.transcripts import Case, fitted, task_of
from sourcewise.signatures.optimizing import A_CALL, A_TASK, CLEARED, NO_CALL, NOT_READ, JudgeFault

MOST_CALLS_SHOWN = 30


def judge(inquiry: Inquiry, teacher: dspy.BaseLM) -> Fault | None:
    """Show the teacher the calls, and return the fault of the suspect that it names. None is no usable reply."""
    suspects = inquiry.suspects[-MOST_CALLS_SHOWN:]
    calls = inquiry.outcome.stages
    cases: list[Case] = []
    by_name = {}
    for call in calls[max(min(calls.index(suspects[0]), len(calls) - MOST_CALLS_SHOWN), 0) :]:
        name = A_CALL.format(number=len(cases) + 1)
        note = A_TASK.format(task=task_of(call))
        if call in suspects:
            by_name[name] = call
        else:
            note = f"{note}\n{CLEARED}"
        cases.append(Case(name, call, note))

    verdicts = [*by_name, NO_CALL]
    if inquiry.may_be_unread:
        verdicts.append(NOT_READ)
    inputs = {
        "question": inquiry.outcome.question,
        "reference": gold_text(inquiry.outcome),
        "answer": predicted_text(inquiry.outcome),
        "verdicts": verdicts,
    }
    stage = Stage(JudgeFault)
    with teaching(teacher), passing_over_a_failed_call():
        reply = stage(**fitted(stage, cases, inputs))
        if reply.at_fault in by_name:
            fault = inquiry.blame(by_name[reply.at_fault], reply.why)
        else:
            fault = inquiry.fault("look-up" if reply.at_fault == NOT_READ else "unknown", reply.why)
        return replace(fault, is_judged=True)
    return None
