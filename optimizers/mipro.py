"""`mipro`: DSPy's MIPROv2, a Bayesian search over instructions and sets of demonstrations."""

from dataclasses import replace
from typing import Any

from sourcewise.lm.halting import judging_candidates
from sourcewise.lm.private_api import MiproOverCandidates
from sourcewise.lm.providers import resolve_model, threads_for
from sourcewise.lm.stage import Stage
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.bootstrap import Bootstrap
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.proposing import call_in_words, propose
from sourcewise.optimizers.search import Search, calls_left, prepare_search
from sourcewise.programs.base import Program
from sourcewise.signatures.optimizing import STYLES, ProposeInstruction

SHARE_FOR_BOOTSTRAPPING = 0.25
SHARE_FOR_PROPOSING = 0.15
EXAMPLES_SHOWN = 3
MOST_TRIALS = 60


class Mipro(Optimizer):
    """MIPROv2's search over our candidates: its own would discard the pools, and overflow a small window."""

    @judging_candidates()
    def __call__(self, program: Program, job: Job) -> tuple[Program, str]:
        search = prepare_search(program, job)
        bootstrapping = replace(job, trainset=search.trainset, calls=int(job.calls * SHARE_FOR_BOOTSTRAPPING) or 1)
        taught, stages = Bootstrap()(program, bootstrapping)[0].stages(), search.focused.predictors()
        pools = [taught[stage.place].pool() for stage in stages]
        # The program as it is gets the first turn.
        trials = int(calls_left(job) / search.calls_a_question / len(search.valset)) - 1
        count = max(int(job.calls * SHARE_FOR_PROPOSING / len(stages)), 1)
        with job.teaching():
            instructions = [_instructions(*each, search, count) for each in zip(stages, pools, strict=True)]
        optimizer = MiproOverCandidates(
            list(map(_demo_sets, stages, pools)),
            instructions,
            metric=job.objective,
            num_candidates=len(STYLES),
            num_threads=threads_for(resolve_model()),
            max_errors=len(search.valset) + 1,
        )
        best = optimizer.compile(
            search.focused,
            trainset=search.trainset,
            valset=search.valset,
            num_trials=min(max(trials, 1), MOST_TRIALS),
            minibatch=False,
            seed=job.seed,
        )
        before = best.trial_logs[1]["full_eval_score"]
        return search.prompts_of(best), search.summary(len(best.trial_logs), before / 100, best.score / 100)


def _demo_sets(stage: Stage, pool: list[dict[str, Any]]) -> list[Any]:
    """The stage's pool as it is; then with all, and with each half, of the bootstrapped demonstrations."""
    kept = stage.pool()
    new = pool[len(kept) :]
    return [kept, *([*kept, *added] for added in (new, *([new[::2], new[1::2]] if new[1:] else ())) if added)]


def _instructions(stage: Stage, pool: list[dict[str, Any]], search: Search, count: int) -> list[str]:
    demos = pool or [{"question": example.question} for example in search.trainset]
    examples, current = [call_in_words(stage, demo) for demo in demos[:EXAMPLES_SHOWN]], stage.signature.instructions
    proposed = (propose(ProposeInstruction, current, "examples", examples, style=each) for each in STYLES[:count])
    return list(dict.fromkeys([current, *proposed]))
