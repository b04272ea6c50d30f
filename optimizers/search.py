"""What the optimizers that try candidates share: which stages to change, and which questions to judge them on."""

from dataclasses import dataclass
from typing import Any

import dspy

from sourcewise.core.errors import InputError, RunError
from sourcewise.lm.allowance import allowing
from sourcewise.lm.context import ALLOWANCES
from sourcewise.lm.providers import resolve_model, threads_for
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.misses import miss, with_misses
from sourcewise.programs.base import Program
from sourcewise.scoring.loop import Outcome, by_source, run_example, run_examples

QUESTIONS_PROBED = 4
CANDIDATES_AIMED_AT = 8
FEWEST_VAL = 3
MOST_VAL = 100
VAL_SHARE = 0.4


@dataclass(frozen=True)
class Search:
    program: Program
    focused: Program
    """A copy that shows an optimizer only the stages that the questions reach."""
    trainset: list[dspy.Example]
    valset: list[dspy.Example]
    calls_a_question: float
    misses: list[str]

    def prompts_of(self, best: Program) -> Program:
        """A copy of the program with the prompts that won, and none of the records that DSPy leaves on a winner."""
        compiled: Program = self.program.deepcopy()
        stages = compiled.stages()
        for won in best.predictors():
            stages[won.place].signature, stages[won.place].demos = won.signature, won.demos
        return compiled

    def summary(self, candidates: int, before: float, after: float) -> str:
        summary = f"the best of {candidates} candidates scores {after:.1%} on {len(self.valset)} validation questions"
        summary += f", against {before:.1%} before"
        return summary if after else with_misses(summary, self.misses)


def prepare_search(program: Program, job: Job) -> Search:
    """A few training questions show which stages run, and so how many validation questions the calls allow."""
    trainset, valset = job.trainset, job.valset
    if not valset:
        held = round(len(trainset) * VAL_SHARE)
        trainset, valset = trainset[: len(trainset) - held], trainset[len(trainset) - held :]
    if not (trainset and valset):
        raise InputError("This optimizer chooses on validation questions, so it needs at least two to train on.")
    trace: list[Any] = []
    with dspy.context(trace=trace), allowing(job.calls) as probing:
        probed = [run_example(program, example, {}) for example in trainset[:QUESTIONS_PROBED]]
    called = {id(stage) for stage, _, _ in trace}
    names = [stage.place for stage in program.predictors() if id(stage) in called]
    if not names:
        cause = next((outcome.error for outcome in probed if outcome.error), "They were answered without the model.")
        raise RunError(f"No stage ran on the first training questions, so there is nothing to improve. {cause}")
    calls = max(probing.spent / len(probed), 1)
    size = min(max(int(calls_left(job) / calls / CANDIDATES_AIMED_AT), FEWEST_VAL), MOST_VAL)
    misses = [miss(example, _said(outcome)) for example, outcome in zip(trainset, probed, strict=False)]
    focused = program.deepcopy()
    focused.in_focus = frozenset(names)
    return Search(program, focused, trainset, by_source(valset[:size]), calls, misses)


def calls_left(job: Job) -> int:
    return min([job.calls, *(allowance.left for allowance in ALLOWANCES.get())])


def validate(program: Program, valset: list[dspy.Example], job: Job) -> list[Outcome]:
    return list(run_examples(program, valset, {"score": job.objective}, threads_for(resolve_model())))


def _said(outcome: Outcome) -> Any:
    return RunError(outcome.error) if outcome.error else dspy.Prediction(answer=outcome.answer)
