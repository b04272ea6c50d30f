"""`optuna`: a resumable search over settings and sets of demonstrations, for accuracy against tokens."""

import random
from collections.abc import Collection
from dataclasses import replace
from statistics import fmean
from typing import Any

from filelock import FileLock

from sourcewise.core.files import digest
from sourcewise.core.home import home
from sourcewise.lm.allowance import allowing
from sourcewise.lm.context import ALLOWANCES
from sourcewise.lm.halting import judging_candidates
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.bootstrap import Bootstrap
from sourcewise.optimizers.job import Job, Trial, UnsuitedError
from sourcewise.optimizers.labels import Labels
from sourcewise.optimizers.search import Search, calls_left, prepare_search, validate
from sourcewise.programs.base import Program
from sourcewise.programs.saved import load_program, program_json

DEMONSTRATIONS = "demonstrations"
AS_GIVEN = "as given"
SHARE_FOR_BOOTSTRAPPING = 0.25
SAMPLE_SIZE = 64
MOST_TRIALS = 60
RANDOM_TRIALS = 4
_SPACES: dict[str, dict[str, list[Any]]] = {
    # The values to try, for a program in which a stage of this name runs.
    "select_path": {"max_hops": [1, 2, 3]},
    "select_relations": {"max_hops": [1, 2, 3]},
    "select_rows": {"method": ["auto", "read", "sql"]},
    "table.sql.write": {"method": ["auto", "read", "sql"], "repairs": [0, 2]},
    "database.write": {"repairs": [0, 2]},
    "look_up": {"max_pages": [1, 2, 4], "max_words": [300, 600]},
    "look_up_next": {"max_pages": [1, 2, 4], "max_words": [300, 600]},
    "answer.write": {"passage_words": [65, 130, 260], "answer_words": [15, 60]},
    "answer.choose": {"passage_words": [65, 130, 260]},
    "plan.write": {"max_steps": [2, 4]},
}


class SearchSettings(Optimizer):
    """Keeps the most accurate trial, and of equals the cheapest."""

    @judging_candidates()
    def __call__(self, program: Program, job: Job) -> tuple[Program, str]:
        import optuna

        search = prepare_search(program, job)
        sets = _demonstration_sets(program, search.focused.in_focus or (), replace(job, trainset=search.trainset))
        given = {**program.settings.model_dump(mode="json"), DEMONSTRATIONS: AS_GIVEN}
        space = {
            name: list(dict.fromkeys([given[name], *values]))
            for name, values in _space(search, sets).items()
            if name in given
        }

        def candidate(choices: dict[str, Any]) -> Program:
            return load_program(
                sets[choices[DEMONSTRATIONS]], **{k: v for k, v in choices.items() if k != DEMONSTRATIONS}
            )

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        name = digest(
            [program_json(program), job.key, job.seed, space, [example.question for example in search.valset]]
        )
        with FileLock(home("studies") / f"{name}.lock"):
            found = optuna.create_study(
                study_name=name,
                storage=f"sqlite:///{home('studies') / name}.db",
                directions=["maximize", "minimize"],
                load_if_exists=True,
            )
            start = {name: given[name] for name in space}
            _run_trials(
                found, space, [start, {**start, DEMONSTRATIONS: space[DEMONSTRATIONS][-1]}], candidate, search, job
            )
            front = {trial.number for trial in found.best_trials}
            finished = [trial for trial in found.trials if trial.values]
        trials = [
            Trial(each.number, each.params, each.values[0], each.values[1], each.number in front) for each in finished
        ]
        if not trials:
            return program.deepcopy(), "there were too few calls for one trial"
        job.trials.extend(trials)
        best = (
            max(trials, key=lambda trial: (round(trial.score, 9), -trial.tokens))
            if any(t.score for t in trials)
            else trials[0]
        )
        summary = search.summary(len(trials), trials[0].score, best.score)
        return candidate(best.choices), f"at {best.tokens:,.0f} tokens a question, {summary}"


def _run_trials(
    found: Any, space: dict[str, list[Any]], first: list[Any], candidate: Any, search: Search, job: Job
) -> None:
    import optuna

    # What earlier commands spent stays spent. A trial that one left unfinished is taken up first, from the call cache.
    for allowance in ALLOWANCES.get():
        allowance.spent += sum(trial.user_attrs.get("calls", 0) for trial in found.trials)
    unfinished = [trial for trial in found.trials if trial.state == optuna.trial.TrialState.RUNNING]
    tried = [trial.params for trial in found.trials if trial.values]
    waiting = [each for each in [*(trial.params for trial in unfinished), *first] if each.keys() == space.keys()]
    for trial in unfinished:
        found.tell(trial.number, state=optuna.trial.TrialState.FAIL)
    while calls_left(job) >= len(search.valset) * search.calls_a_question and len(found.trials) < MOST_TRIALS:
        if waiting := [each for each in waiting if each not in tried]:
            found.enqueue_trial(waiting[0])
        found.sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=job.seed + len(found.trials))
        trial = found.ask(
            {name: optuna.distributions.CategoricalDistribution(values) for name, values in space.items()}
        )
        if trial.params in tried:
            found.tell(trial, state=optuna.trial.TrialState.PRUNED)
            continue
        tried.append(trial.params)
        with allowing(job.calls) as spending:
            outcomes = validate(candidate(trial.params), search.valset, job)
        trial.set_user_attr("calls", spending.spent)
        if not spending.left and any(outcome.error for outcome in outcomes):
            found.tell(trial, state=optuna.trial.TrialState.PRUNED)  # it ran out of calls halfway
        else:
            found.tell(trial, [fmean(each.scores["score"] for each in outcomes), spending.tokens / len(outcomes)])


def _space(search: Search, sets: dict[str, Program]) -> dict[str, list[Any]]:
    space: dict[str, list[Any]] = {DEMONSTRATIONS: list(sets), "demos": [1, 2, 4, 8]}
    for ending, values in _SPACES.items():
        if any(f".{name}".endswith(f".{ending}") for name in search.focused.in_focus or ()):
            space |= values
    return space


def _demonstration_sets(program: Program, reached: Collection[str], job: Job) -> dict[str, Program]:
    """The pools as they are; and with labelled or else bootstrapped demonstrations, all of them or a sample."""
    try:
        taught, _ = Labels()(program, job)
    except UnsuitedError:
        taught = program
    if any(stage.shows and not stage.demos for name, stage in taught.stages().items() if name in reached):
        taught, _ = Bootstrap()(taught, replace(job, calls=int(job.calls * SHARE_FOR_BOOTSTRAPPING) or 1))
    sampled = taught.deepcopy()
    for stage in sampled.predictors():
        stage.demos = random.Random(job.seed).sample(stage.demos, min(len(stage.demos), SAMPLE_SIZE))
    is_large = any(len(stage.demos) > SAMPLE_SIZE for stage in taught.predictors())
    return {AS_GIVEN: program, **({"a sample": sampled} if is_large else {}), "all": taught}
