"""`mipro`: DSPy's MIPROv2, a Bayesian search over instructions and sets of demonstrations."""

from dataclasses import replace
from typing import Any

import dspy
from dspy.propose.grounded_proposer import TIPS, generate_instruction_class
from dspy.utils.callback import BaseCallback

from sourcewise.lm.halting import judging_candidates
from sourcewise.lm.providers import resolve_model, threads_for
from sourcewise.lm.stage import Stage
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.bootstrap import Bootstrap
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.misses import gold_text, predicted_text
from sourcewise.optimizers.proposing import UNCHANGED, Proposer
from sourcewise.optimizers.search import Search, prepare_search
from sourcewise.optimizers.transcripts import Case
from sourcewise.programs.base import Program
from sourcewise.signatures.optimizing import AN_EXAMPLE, STYLES, THE_RESULT, ProposeInstruction

SHARE_FOR_BOOTSTRAPPING = 0.25
SHARE_FOR_PROPOSING = 0.15
MOST_TRIALS = 60

Pool = list[dict[str, Any]]


class MiproOverCandidates(dspy.MIPROv2):
    """MIPROv2's search alone, over given candidates for each predictor. It overrides DSPy's private methods."""

    def __init__(self, demos: list[list[Any]], instructions: list[list[str]], **options: Any) -> None:
        super().__init__(auto=None, **options)
        self._demo_candidates = dict(enumerate(demos))
        self._instruction_candidates = dict(enumerate(instructions))

    def _bootstrap_fewshot_examples(self, *_: Any, **__: Any) -> dict[int, list[Any]]:
        return self._demo_candidates

    def _propose_instructions(self, *_: Any, **__: Any) -> dict[int, list[str]]:
        return self._instruction_candidates


class Mipro(Optimizer):
    """Runs MIPROv2's search over our candidates. Its own would discard the pools, and show the proposer no source."""

    @judging_candidates()
    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        search = prepare_search(program, job)
        focused = program.deepcopy()
        focused.in_focus = frozenset(search.places)
        stages = focused.predictors()

        # 1. Bootstrap demonstrations.
        bootstrap = Bootstrap.for_job(replace(job, calls=max(int(job.calls * SHARE_FOR_BOOTSTRAPPING), 1)))
        taught = bootstrap.compile(program, trainset=search.trainset).stages()
        demo_sets = [_demo_sets(stage.pool(), taught[stage.place].pool()) for stage in stages]

        # 2. Propose instructions.
        proposer = Proposer(search, ProposeInstruction, generate_instruction_class().signature.instructions)
        count = max(int(job.calls * SHARE_FOR_PROPOSING / len(stages)), 1)
        instructions = [_instructions(stage, search, proposer, count) for stage in stages]

        # 3. Search their combinations. Validating the program as it is takes the calls of one trial.
        affordable_trials = int(search.calls_for_candidates() / search.calls_a_question / len(search.valset)) - 1
        optimizer = MiproOverCandidates(
            demo_sets,
            instructions,
            metric=job.objective,
            num_candidates=len(STYLES),
            num_threads=threads_for(resolve_model()),
            max_errors=len(search.valset) + 1,
        )
        trials = _TrialScores()
        with dspy.context(callbacks=[*dspy.settings.callbacks, trials]):
            best = optimizer.compile(
                focused,
                trainset=search.trainset,
                valset=search.valset,
                num_trials=min(max(affordable_trials, 1), MOST_TRIALS),
                minibatch=False,
                seed=job.seed,
            )
        best_trial = trials.totals.index(max(trials.totals))
        return search.conclude(_with_prompts_of(best, program), trials.scores, best_trial, proposer.summary())


class _TrialScores(BaseCallback):
    """Keeps the score of each question in each trial, of which MIPROv2 keeps only the total."""

    def __init__(self) -> None:
        self.scores: list[list[float]] = []
        self.totals: list[float] = []

    def on_evaluate_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
        if outputs is not None:
            self.scores.append([float(score) for _, _, score in outputs.results])
            self.totals.append(outputs.score)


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


def _instructions(stage: Stage, search: Search, proposer: Proposer, count: int) -> list[str]:
    """Return a stage's instruction, and after it the different ones that are proposed, each in its own style."""
    cases: list[Case] = []
    for outcome in search.probes:
        calls = [call for call in outcome.stages if call.place == stage.place]
        if calls:
            result = THE_RESULT.format(predicted=predicted_text(outcome), gold=gold_text(outcome))
            cases.append(Case(AN_EXAMPLE.format(number=len(cases) + 1), calls[-1], result))

    styles = list(STYLES)
    if proposer.is_capable:
        styles = [TIPS["simple"], TIPS["description"], *STYLES[1:3]]
    current = stage.signature.instructions
    instructions = [current]
    for style in styles[:count]:
        proposal = proposer.propose(stage, current, cases, style=style)
        if proposal in instructions:
            proposer.discard(UNCHANGED)
        elif proposal:
            instructions.append(proposal)
    return instructions


def _with_prompts_of(best: Program, program: Program) -> Program:
    """Return a copy of the program with the winner's prompts, and none of the records that DSPy leaves on it."""
    compiled: Program = program.deepcopy()
    stages = compiled.stages()
    for winner in best.predictors():
        stages[winner.place].signature = winner.signature
        stages[winner.place].demos = winner.demos
    return compiled
