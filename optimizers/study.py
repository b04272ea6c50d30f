"""`optuna`: a resumable search over settings and sets of demonstrations, for accuracy against tokens."""

import random
from collections.abc import Collection
from dataclasses import replace
from statistics import fmean
from typing import Any

from filelock import FileLock

from sourcewise.core.files import digest
from sourcewise.core.home import home
from sourcewise.lm.call_limit import limit_calls
from sourcewise.lm.context import CALL_LIMITS
from sourcewise.lm.halting import judging_candidates
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.bootstrap import Bootstrap
from sourcewise.optimizers.job import Job, Trial, UnsuitedError, objective_of
from sourcewise.optimizers.labels import Labels
from sourcewise.optimizers.search import Search, prepare_search
from sourcewise.programs.base import Program
from sourcewise.programs.saved import load_program, program_json

DEMONSTRATIONS = "demonstrations"
"""The one parameter that is no setting: which set of demonstrations a candidate has."""
AS_GIVEN = "as given"
A_SAMPLE = "a sample"
ALL = "all"
STUDY_FORMAT = 2
"""Raised when trials record something new, so that no older study is taken up."""
SHARE_FOR_BOOTSTRAPPING = 0.25
SAMPLE_SIZE = 64
MOST_TRIALS = 60
RANDOM_TRIALS = 4
FEWEST_QUESTIONS_FOR_A_TIE = 30
"""On fewer, an equal score is no evidence that a cheaper candidate is as good."""

Choices = dict[str, Any]
"""A value for each parameter."""
Space = dict[str, list[Any]]
"""The values to try for each parameter."""

_COMMON_SPACE: Space = {"demos": [1, 2, 4, 8]}
_SPACES_BY_STAGE: dict[str, Space] = {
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
"""The settings to try if a stage runs whose place ends with these names."""


class SearchSettings(Optimizer):
    """Searches settings and demonstrations with Optuna, for the most accurate trial and of equals the cheapest."""

    @judging_candidates()
    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        search = prepare_search(program, job)
        study = _Study(search, job)
        self.trials = study.run()
        if not self.trials:
            return program.deepcopy(), "there were too few calls for one trial"
        first = self.trials[0]
        best = max(self.trials, key=lambda trial: (round(trial.score, 9), -trial.tokens))
        winner = study.candidate(best.choices)
        scores = [trial.scores for trial in self.trials]
        cost = f"It takes {best.tokens:,.0f} tokens a question, against {first.tokens:,.0f}"
        compiled, summary = search.conclude(winner, scores, self.trials.index(best), cost)
        if best.scores == first.scores and best.score and len(best.scores) >= FEWEST_QUESTIONS_FOR_A_TIE:
            compiled = winner
        return compiled, summary


class _Study:
    """An Optuna study that is kept on disk, so that the same command takes it up where it stopped."""

    def __init__(self, search: Search, job: Job) -> None:
        self._search = search
        self._job = job
        places = search.places
        self._programs = _demonstration_sets(search.program, places, replace(job, trainset=search.trainset))
        self._space = {DEMONSTRATIONS: list(self._programs)} | _settings_space(search.program, places)

    def candidate(self, choices: Choices) -> Program:
        """Return the program with these demonstrations and settings."""
        settings = {name: value for name, value in choices.items() if name != DEMONSTRATIONS}
        return load_program(self._programs[choices[DEMONSTRATIONS]], **settings)

    def run(self) -> list[Trial]:
        """Run trials while calls are left. Return all that have finished, in this command or an earlier one."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        questions = [example.question for example in self._search.valset]
        job = [STUDY_FORMAT, self._job.key, self._job.seed]
        name = digest([program_json(self._search.program), job, self._space, questions])
        with FileLock(home("studies") / f"{name}.lock"):
            study = optuna.create_study(
                study_name=name,
                storage=f"sqlite:///{home('studies') / name}.db",
                directions=["maximize", "minimize"],
                load_if_exists=True,
            )
            self._run_trials(study, first=self._resume(study))
            front = {trial.number for trial in study.best_trials}
            finished = []
            for trial in study.trials:
                if trial.values:
                    score, tokens = trial.values
                    scores = tuple(trial.user_attrs["scores"])
                    finished.append(Trial(trial.number, trial.params, score, tokens, trial.number in front, scores))
        return finished

    def _resume(self, study: Any) -> list[Choices]:
        """Account for what earlier commands did, and return the choices to try before any that the sampler makes.

        A trial that was left unfinished comes first, since its calls are cached. Then come the program as it is, and
        that with all the demonstrations.
        """
        from optuna.trial import TrialState

        spent_earlier = sum(trial.user_attrs.get("calls", 0) for trial in study.trials)
        for limit in CALL_LIMITS.get():
            limit.spent += spent_earlier
        first = []
        for trial in study.trials:
            if trial.state == TrialState.RUNNING:
                study.tell(trial.number, state=TrialState.FAIL)
                if trial.params.keys() == self._space.keys():
                    first.append(trial.params)
        as_given = {name: values[0] for name, values in self._space.items()}
        return [*first, as_given, as_given | {DEMONSTRATIONS: ALL}]

    def _run_trials(self, study: Any, first: list[Choices]) -> None:
        from optuna.distributions import CategoricalDistribution
        from optuna.samplers import TPESampler
        from optuna.trial import TrialState

        distributions = {name: CategoricalDistribution(values) for name, values in self._space.items()}
        calls_a_trial = len(self._search.valset) * self._search.calls_a_question
        tried = [trial.params for trial in study.trials if trial.values]
        while self._search.calls_for_candidates() >= calls_a_trial and len(study.trials) < MOST_TRIALS:
            waiting = [choices for choices in first if choices not in tried]
            if waiting:
                study.enqueue_trial(waiting[0])
            # Seeded anew for each trial, so that a resumed study chooses as an unbroken one would.
            study.sampler = TPESampler(n_startup_trials=RANDOM_TRIALS, seed=self._job.seed + len(study.trials))
            trial = study.ask(distributions)
            result = None
            if trial.params not in tried:
                tried.append(trial.params)
                result = self._validate(trial)
            if result:
                study.tell(trial, result)
            else:
                study.tell(trial, state=TrialState.PRUNED)

    def _validate(self, trial: Any) -> tuple[float, float] | None:
        """Return a trial's mean score and tokens on the validation questions, or None if it ran out of calls."""
        with limit_calls(self._job.calls) as limit:
            outcomes = self._search.run(self.candidate(trial.params), self._search.valset)
        trial.set_user_attr("calls", limit.spent)
        if not limit.left and any(outcome.error for outcome in outcomes):
            return None
        scores = [objective_of(outcome.scores) for outcome in outcomes]
        trial.set_user_attr("scores", scores)
        return fmean(scores), limit.tokens / len(outcomes)


def _settings_space(program: Program, places: Collection[str]) -> Space:
    """Return the values to try for each setting that bears on these stages. The program's own comes first."""
    wanted = dict(_COMMON_SPACE)
    for ending, stage_space in _SPACES_BY_STAGE.items():
        if any(f".{place}".endswith(f".{ending}") for place in places):
            wanted |= stage_space
    current = program.settings.model_dump(mode="json")
    space = {}
    for name, values in wanted.items():
        if name in current:
            space[name] = list(dict.fromkeys([current[name], *values]))
    return space


def _demonstration_sets(program: Program, places: Collection[str], job: Job) -> dict[str, Program]:
    """Return the program as it is; and with labelled or else bootstrapped demonstrations, a sample or all of them."""
    try:
        taught = Labels().compile(program, trainset=job.trainset)
    except UnsuitedError:
        taught = program
    reached = [stage for place, stage in taught.stages().items() if place in places]
    if any(stage.shows and not stage.demos for stage in reached):
        bootstrap = Bootstrap.for_job(replace(job, calls=max(int(job.calls * SHARE_FOR_BOOTSTRAPPING), 1)))
        taught = bootstrap.compile(taught, trainset=job.trainset)

    programs = {AS_GIVEN: program}
    if any(len(stage.demos) > SAMPLE_SIZE for stage in taught.predictors()):
        programs[A_SAMPLE] = taught.deepcopy()
        for stage in programs[A_SAMPLE].predictors():
            stage.demos = random.Random(job.seed).sample(stage.demos, min(len(stage.demos), SAMPLE_SIZE))
    programs[ALL] = taught
    return programs
