"""Optimizers by name. Called with a program and a job, each returns a compiled copy and a line on how it went."""

from collections.abc import Callable

from sourcewise.optimizers import (
    Bootstrap,
    Gepa,
    Labels,
    MineLibrary,
    Mipro,
    RefinePlans,
    SearchSettings,
    TuneGists,
    TuneLookUp,
)
from sourcewise.optimizers.job import Job
from sourcewise.programs.base import Program

Step = Callable[[Program, Job], tuple[Program, str]]
OPTIMIZERS: dict[str, Step] = {
    "labels": Labels(),
    "gist": TuneGists(),
    "lookup": TuneLookUp(),
    "mine": MineLibrary(),
    "refine": RefinePlans(),
    "bootstrap": Bootstrap(),
    "mipro": Mipro(),
    "gepa": Gepa(),
    "optuna": SearchSettings(),
}
