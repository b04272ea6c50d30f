"""Optimizers by name. Each takes a program and a job, and returns a compiled copy and a line on how it went."""

from collections.abc import Callable

from sourcewise.optimizers.bootstrap import bootstrap
from sourcewise.optimizers.gepa import gepa
from sourcewise.optimizers.gist import gist
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.labels import labels
from sourcewise.optimizers.mine import mine
from sourcewise.optimizers.mipro import mipro
from sourcewise.optimizers.refine import refine
from sourcewise.optimizers.study import study
from sourcewise.programs.base import Program

OPTIMIZERS: dict[str, Callable[[Program, Job], tuple[Program, str]]] = {
    "labels": labels,
    "gist": gist,
    "mine": mine,
    "refine": refine,
    "bootstrap": bootstrap,
    "mipro": mipro,
    "gepa": gepa,
    "optuna": study,
}
