"""`mipro`: DSPy's MIPROv2, a Bayesian search over instructions and sets of demonstrations."""

from dataclasses import replace
from typing import Any

import dspy

from sourcewise.lm.halting import judging_candidates
from sourcewise.lm.private_api import MiproOverCandidates
from sourcewise.lm.providers import resolve_model, threads_for
from sourcewise.lm.stage import Stage
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.bootstrap import Bootstrap
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.proposing import describe_call, propose_instruction
from sourcewise.optimizers.search import calls_left, prepare_search
from sourcewise.programs.base import Program
from sourcewise.signatures.optimizing import STYLES, ProposeInstruction

SHARE_FOR_BOOTSTRAPPING = 0.25
SHARE_FOR_PROPOSING = 0.15
EXAMPLES_SHOWN = 3
MOST_TRIALS = 60

Pool = list[dict[str, Any]]


class Mipro(Optimizer):
    """Runs MIPROv2's search over our candidates. Its own would discard the pools, and overflow a small window."""

    @judging_candidates()
    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        search = prepare_search(program, job)
        stages = search.focused.predictors()

        # 1. Bootstrap demonstrations.
        bootstrap = Bootstrap.for_job(replace(job, calls=max(int(job.calls * SHARE_FOR_BOOTSTRAPPING), 1)))
        taught = bootstrap.compile(program, trainset=search.trainset).stages()
        pools = [taught[stage.place].pool() for stage in stages]
        # Validating the program as it is takes the calls of one trial.
        affordable_trials = int(calls_left(job) / search.calls_a_question / len(search.valset)) - 1

        # 2. Propose instructions.
        proposals = max(int(job.calls * SHARE_FOR_PROPOSING / len(stages)), 1)
        demo_sets = []
        instructions = []
        with job.teaching():
            for stage, pool in zip(stages, pools, strict=True):
                demo_sets.append(_demo_sets(stage.pool(), pool))
                instructions.append(_instructions(stage, pool, search.trainset, proposals))

        # 3. Search their combinations.
        optimizer = MiproOverCandidates(
            demo_sets,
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
            num_trials=min(max(affordable_trials, 1), MOST_TRIALS),
            minibatch=False,
            seed=job.seed,
        )
        # MIPROv2's scores are percentages, and its first trial is the program as it is.
        before = best.trial_logs[1]["full_eval_score"] / 100
        return search.with_prompts_of(best), search.summary(len(best.trial_logs), before, best.score / 100)


def _demo_sets(original: Pool, bootstrapped: Pool) -> list[Pool]:
    """Return a stage's pool as it is; then with all, and with each half, of what bootstrapping added to it."""
    added = bootstrapped[len(original) :]
    sets = [original]
    if added:
        sets.append(original + added)
    if len(added) > 1:
        sets.append(original + added[::2])
        sets.append(original + added[1::2])
    return sets


def _instructions(stage: Stage, pool: Pool, trainset: list[dspy.Example], proposals: int) -> list[str]:
    """Return a stage's instruction, and after it the different ones that are proposed, each in its own style."""
    demos = pool or [{"question": example.question} for example in trainset]
    examples = [describe_call(stage, demo) for demo in demos[:EXAMPLES_SHOWN]]
    current = stage.signature.instructions
    instructions = [current]
    for style in STYLES[:proposals]:
        proposed = propose_instruction(ProposeInstruction, current, "examples", examples, style=style)
        if proposed not in instructions:
            instructions.append(proposed)
    return instructions
