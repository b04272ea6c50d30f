"""Our optimizers by name, and the chain of them that `compile` is asked for."""

import copy

from dspy.teleprompt import Teleprompter

from sourcewise.core.errors import InputError, look_up
from sourcewise.optimizers import (
    Bootstrap,
    Finetune,
    Gepa,
    Labels,
    MineLibrary,
    Mipro,
    RefinePlans,
    SearchSettings,
    TuneGists,
    TuneLookUp,
)
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.stock import Stock

OPTIMIZERS: dict[str, type[Optimizer]] = {
    "labels": Labels,
    "gist": TuneGists,
    "lookup": TuneLookUp,
    "mine": MineLibrary,
    "refine": RefinePlans,
    "bootstrap": Bootstrap,
    "mipro": Mipro,
    "gepa": Gepa,
    "optuna": SearchSettings,
    "finetune": Finetune,
}


def optimizer_names(chain: str | Teleprompter) -> list[str]:
    """Return the name of each optimizer in a chain, which is names joined by commas or one optimizer object."""
    if isinstance(chain, str):
        names = [name.strip() for name in chain.split(",")]
        for name in names:
            look_up(OPTIMIZERS, name, "optimizer")
        return names
    if isinstance(chain, type) or not callable(getattr(chain, "compile", None)):
        raise InputError(f"An optimizer is a name, or an object such as dspy.BootstrapFewShot(metric), not {chain!r}.")
    for name, optimizer_class in OPTIMIZERS.items():
        if type(chain) is optimizer_class:
            return [name]
    return [type(chain).__name__]


def optimizers_for(chain: str | Teleprompter, job: Job) -> list[Optimizer]:
    """Return the optimizers of a chain in order, each set up for the job."""
    if isinstance(chain, str):
        return [OPTIMIZERS[name].for_job(job) for name in optimizer_names(chain)]
    if isinstance(chain, Optimizer):
        return [_completed(chain, job)]
    return [Stock.for_job(job, teleprompter=chain)]


def _completed(given: Optimizer, job: Job) -> Optimizer:
    """Return a copy of a user's optimizer in which the job supplies what the user left out."""
    optimizer = copy.copy(given)
    if not given.metric:
        optimizer.metric = job.metric
        optimizer.good_score = job.good_score
    optimizer.teacher = given.teacher or job.teacher
    optimizer.calls = min(given.calls, job.calls)
    optimizer.seed = job.seed
    optimizer.key = job.key
    return optimizer
