"""The ways to choose which relations of a graph to follow. Each is a module that returns a `Route` or `NoRoute`.

Several navigators call the same stage, so `GraphReader` declares the stages and lends them to a navigator for one walk.
"""

from sourcewise.programs.structgpt.navigators.guided import GuidedNavigator
from sourcewise.programs.structgpt.navigators.nearest import NearestNavigator
from sourcewise.programs.structgpt.navigators.route import NoRoute, Route
from sourcewise.programs.structgpt.navigators.stepwise import StepwiseNavigator
from sourcewise.programs.structgpt.navigators.whole_path import WholePathNavigator
from sourcewise.programs.structgpt.navigators.whole_set import WholeSetNavigator

__all__ = [
    "GuidedNavigator",
    "NearestNavigator",
    "NoRoute",
    "Route",
    "StepwiseNavigator",
    "WholePathNavigator",
    "WholeSetNavigator",
]
