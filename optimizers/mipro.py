"""`mipro`: DSPy's MIPROv2, a Bayesian search over instructions and sets of demonstrations."""

from dataclasses import replace
from typing import Any

import dspy

from sourcewise.lm.providers import resolve_model, threads_for
from sourcewise.optimizers.bootstrap import bootstrap
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.proposing import call_in_words, propose
from sourcewise.optimizers.searching import Focused, Search, calls_left, prepare_search
from sourcewise.programs.base import Program
from sourcewise.signatures.optimizing import STYLES, ProposeInstruction

SHARE_FOR_BOOTSTRAPPING = 0.25
SHARE_FOR_PROPOSING = 0.15
EXAMPLES_SHOWN = 3
MOST_TRIALS = 60


class _Mipro(dspy.MIPROv2):
    """MIPROv2's search, over our candidates: its own would discard the pools, and overflow a small window."""

    def __init__(self, search: Search, taught: Program, job: Job) -> None:
        threads, never = threads_for(resolve_model()), len(search.valset) + 1
        super().__init__(job.objective, auto=None, num_candidates=len(STYLES), num_threads=threads, max_errors=never)
        self.search, self.job = search, job
        self.pools = [taught.stages()[name].pool() for name in search.focused.names]

    def _bootstrap_fewshot_examples(self, program: Focused, *_: Any, **__: Any) -> dict[int, list[Any]]:
        """For each stage: its pool as it is, then with all, and with each half, of the bootstrapped demonstrations."""
        sets = {}
        for at, (stage, pool) in enumerate(zip(program.predictors(), self.pools, strict=True)):
            kept = stage.pool()
            new = pool[len(kept) :]
            sets[at] = [
                kept,
                *([*kept, *added] for added in (new, *([new[::2], new[1::2]] if new[1:] else ())) if added),
            ]
        return sets

    def _propose_instructions(self, program: Focused, *_: Any, **__: Any) -> dict[int, list[str]]:
        count = max(int(self.job.calls * SHARE_FOR_PROPOSING / len(self.pools)), 1)
        questions = [{"question": example.question} for example in self.search.trainset]
        candidates = {}
        with self.job.teaching():
            for at, (stage, pool) in enumerate(zip(program.predictors(), self.pools, strict=True)):
                examples = [call_in_words(stage, demo) for demo in (pool or questions)[:EXAMPLES_SHOWN]]
                current = stage.signature.instructions
                proposed = (
                    propose(ProposeInstruction, current, "examples", examples, style=each) for each in STYLES[:count]
                )
                candidates[at] = list(dict.fromkeys([current, *proposed]))
        return candidates


def mipro(program: Program, job: Job) -> tuple[Program, str]:
    search = prepare_search(program, job)
    bootstrapping = replace(job, trainset=search.trainset, calls=int(job.calls * SHARE_FOR_BOOTSTRAPPING) or 1)
    optimizer = _Mipro(search, bootstrap(program, bootstrapping)[0], job)
    # The program as it is gets the first turn.
    trials = int(calls_left(job) / search.calls_a_question / len(search.valset)) - 1
    best = optimizer.compile(
        search.focused,
        trainset=search.trainset,
        valset=search.valset,
        num_trials=min(max(trials, 1), MOST_TRIALS),
        minibatch=False,
        seed=job.seed,
    )
    before = best.trial_logs[1]["full_eval_score"]
    return best.program, search.summary(len(best.trial_logs), before / 100, best.score / 100)
