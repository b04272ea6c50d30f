"""Our optimizers: a DSPy teleprompter in each file, whose one entry point is `compile`."""

from sourcewise.optimizers.bootstrap import Bootstrap
from sourcewise.optimizers.finetune import Finetune
from sourcewise.optimizers.gepa import Gepa
from sourcewise.optimizers.gist import TuneGists
from sourcewise.optimizers.labels import Labels
from sourcewise.optimizers.look_up import TuneLookUp
from sourcewise.optimizers.mine import MineLibrary
from sourcewise.optimizers.mipro import Mipro
from sourcewise.optimizers.refine import RefinePlans
from sourcewise.optimizers.study import SearchSettings

__all__ = [
    "Bootstrap",
    "Finetune",
    "Gepa",
    "Labels",
    "MineLibrary",
    "Mipro",
    "RefinePlans",
    "SearchSettings",
    "TuneGists",
    "TuneLookUp",
]
