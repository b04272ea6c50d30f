"""What the optimizers that try candidates share: the stages, the questions, and whether to keep the winner."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import dspy

from sourcewise.core.errors import InputError, RunError
from sourcewise.lm.call_limit import limit_calls
from sourcewise.lm.context import CALL_LIMITS
from sourcewise.lm.providers import concurrently
from sourcewise.optimizers.job import Job, objective_of
from sourcewise.optimizers.misses import miss, with_misses
from sourcewise.optimizers.noise import is_clear_gain
from sourcewise.programs.base import Program
from sourcewise.scoring.loop import Outcome, by_source, run_example

QUESTIONS_PROBED = 4
CANDIDATES_AIMED_AT = 8
FEWEST_VAL = 3
MOST_VAL = 100
VAL_SHARE = 0.4
SHARE_FOR_CONFIRMING = 0.2
WITHIN_NOISE = "That could be noise, so nothing was changed; more questions or calls may settle it"


@dataclass(frozen=True)
class Search:
    """The stages and questions of a search over candidates, sized to the calls that it may make."""

    program: Program
    job: Job
    places: list[str]
    """The stages that the first training questions reach, in the order in which they ran."""
    probes: list[Outcome]
    """What came of those questions."""
    trainset: list[dspy.Example]
    valset: list[dspy.Example]
    further: list[dspy.Example]
    """Questions on which no candidate is chosen, and so on which the winner can be confirmed."""
    calls_a_question: float

    def calls_for_candidates(self) -> float:
        """Return how many more calls may go to candidates, beside those that are kept for confirming the winner."""
        to_confirm = min(self.job.calls * SHARE_FOR_CONFIRMING, 2 * len(self.further) * self.calls_a_question)
        return calls_left(self.job) - to_confirm

    def run(self, program: Program, examples: Sequence[dspy.Example]) -> list[Outcome]:
        """Return a candidate's outcome on each question, in order, scored by the parts of the objective."""
        return concurrently(lambda example: run_example(program, example, self.job.metrics), examples)

    def conclude(
        self, winner: Program, scores: Sequence[Sequence[float]], best: int, note: str = "", seen: Collection[str] = ()
    ) -> tuple[Program, str]:
        """Return the winner if its gain is more than noise, or else the program as it was; and the line that says so.

        `scores` are each candidate's on the validation questions: first the program's own, and at `best` the winner's.
        The best of many is flattered there, so it must also hold its own on further questions than those `seen`.
        Where none is left, it must win by more.
        """
        before = list(scores[0])
        after = list(scores[best])
        sentences = [
            f"the best of {len(scores)} candidates scores {fmean(after):.1%} on {len(after)} validation questions, "
            f"against {fmean(before):.1%} before"
        ]
        is_kept = False
        if sum(after) > sum(before):
            old, new = self._confirm(winner, seen)
            if new:
                sentences.append(
                    f"On {len(new)} further questions it scores {fmean(new):.1%}, against {fmean(old):.1%}"
                )
                is_kept = sum(new) >= sum(old) and is_clear_gain(before + old, after + new)
            else:
                is_kept = is_clear_gain(before, after, best_of=len(scores) - 1)
            if not is_kept:
                sentences.append(WITHIN_NOISE)
        if note:
            sentences.append(note)

        summary = ". ".join(sentences)
        if not any(after):
            summary = with_misses(summary, list(map(_miss_of, self.trainset, self.probes)))
        if is_kept:
            return winner, summary
        return self.program.deepcopy(), summary

    def _confirm(self, winner: Program, seen: Collection[str]) -> tuple[list[float], list[float]]:
        """Return the program's scores and the winner's, on as many further questions as the calls allow."""
        count = min(int(calls_left(self.job) / self.calls_a_question / 2), MOST_VAL)
        examples = by_source([example for example in self.further if example.question not in seen][:count])
        old = []
        new = []
        for before, after in zip(self.run(self.program, examples), self.run(winner, examples), strict=True):
            may_be_cut_short = (before.error or after.error) and not calls_left(self.job)
            if not may_be_cut_short:
                old.append(objective_of(before.scores))
                new.append(objective_of(after.scores))
        return old, new


def prepare_search(program: Program, job: Job) -> Search:
    """Run a few training questions, to see which stages they reach and how many validation questions are affordable."""
    trainset, valset = _train_and_val(job)
    probes = trainset[:QUESTIONS_PROBED]
    trace: list[Any] = []
    with dspy.context(trace=trace), limit_calls(job.calls) as probing:
        outcomes = [run_example(program, example, {}) for example in probes]

    tunable = {id(stage) for stage in program.predictors()}
    places = list(dict.fromkeys(stage.place for stage, _, _ in trace if id(stage) in tunable))
    if not places:
        errors = [outcome.error for outcome in outcomes if outcome.error]
        cause = errors[0] if errors else "They were answered without the model."
        raise RunError(f"No stage ran on the first training questions, so there is nothing to improve. {cause}")

    calls_a_question = max(probing.spent / len(probes), 1)
    affordable = int(calls_left(job) / calls_a_question / CANDIDATES_AIMED_AT)
    val_size = min(max(affordable, FEWEST_VAL), MOST_VAL)
    further = [*valset[val_size:], *reversed(trainset)]
    return Search(program, job, places, outcomes, trainset, by_source(valset[:val_size]), further, calls_a_question)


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
