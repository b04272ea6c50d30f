"""What the optimizers that try candidates share: which stages to change, and which questions to judge them on."""

from dataclasses import dataclass
from typing import Any

import dspy

from sourcewise.core.errors import InputError, RunError
from sourcewise.lm.call_limit import limit_calls
from sourcewise.lm.context import CALL_LIMITS
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.misses import miss, with_misses
from sourcewise.programs.base import Program
from sourcewise.scoring.loop import Outcome, by_source, run_example

QUESTIONS_PROBED = 4
CANDIDATES_AIMED_AT = 8
FEWEST_VAL = 3
MOST_VAL = 100
VAL_SHARE = 0.4


@dataclass(frozen=True)
class Search:
    """The stages and questions of a search over candidates, sized to the calls that it may make."""

    program: Program
    focused: Program
    """A copy that shows an optimizer only the stages that the questions reach."""
    trainset: list[dspy.Example]
    valset: list[dspy.Example]
    calls_a_question: float
    misses: list[str]
    """The first training questions with their answers, to show if no candidate scores at all."""

    def with_prompts_of(self, best: Program) -> Program:
        """Return a copy of the program with the winner's prompts, and none of the records that DSPy leaves on it."""
        compiled: Program = self.program.deepcopy()
        stages = compiled.stages()
        for winner in best.predictors():
            stages[winner.place].signature = winner.signature
            stages[winner.place].demos = winner.demos
        return compiled

    def summary(self, candidates: int, before: float, after: float) -> str:
        """Return the line that says how the search went."""
        summary = (
            f"the best of {candidates} candidates scores {after:.1%} on {len(self.valset)} validation questions, "
            f"against {before:.1%} before"
        )
        if not after:
            return with_misses(summary, self.misses)
        return summary


def prepare_search(program: Program, job: Job) -> Search:
    """Run a few training questions, to see which stages they reach and how many validation questions are affordable."""
    trainset, valset = _train_and_val(job)
    probes = trainset[:QUESTIONS_PROBED]
    trace: list[Any] = []
    with dspy.context(trace=trace), limit_calls(job.calls) as probing:
        outcomes = [run_example(program, example, {}) for example in probes]

    called = {id(stage) for stage, _, _ in trace}
    places = frozenset(stage.place for stage in program.predictors() if id(stage) in called)
    if not places:
        errors = [outcome.error for outcome in outcomes if outcome.error]
        cause = errors[0] if errors else "They were answered without the model."
        raise RunError(f"No stage ran on the first training questions, so there is nothing to improve. {cause}")
    focused = program.deepcopy()
    focused.in_focus = places

    calls_a_question = max(probing.spent / len(probes), 1)
    affordable = int(calls_left(job) / calls_a_question / CANDIDATES_AIMED_AT)
    val_size = min(max(affordable, FEWEST_VAL), MOST_VAL)
    misses = [_miss_of(example, outcome) for example, outcome in zip(probes, outcomes, strict=True)]
    return Search(program, focused, trainset, by_source(valset[:val_size]), calls_a_question, misses)


def calls_left(job: Job) -> int:
    """Return how many more calls the optimizer may make, under the tightest limit in force."""
    return min([job.calls, *(limit.left for limit in CALL_LIMITS.get())])


def _train_and_val(job: Job) -> tuple[list[dspy.Example], list[dspy.Example]]:
    """Return the job's two splits. Without a validation split, the last training questions serve as one."""
    trainset = job.trainset
    valset = job.valset
    if not valset:
        kept = len(trainset) - round(len(trainset) * VAL_SHARE)
        valset = trainset[kept:]
        trainset = trainset[:kept]
    if not trainset or not valset:
        raise InputError("This optimizer chooses on validation questions, so it needs at least two to train on.")
    return trainset, valset


def _miss_of(example: dspy.Example, outcome: Outcome) -> str:
    if outcome.error:
        return miss(example, RunError(outcome.error))
    return miss(example, dspy.Prediction(answer=outcome.answer))
