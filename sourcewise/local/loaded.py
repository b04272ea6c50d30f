"""The models that the engine's process holds, and when it lets them go."""

import gc
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sourcewise.local.errors import UnavailableError
from sourcewise.local.files import weights_version
from sourcewise.local.protocol import ModelState, Setup
from sourcewise.local.runtime import OPENVINO

if TYPE_CHECKING:
    from sourcewise.local.pipeline import Pipeline
    from sourcewise.local.server import Server

MOST_LOADED = 2
"""The default model is loaded twice, plain and tuned, and no more than that fits in 8 GB."""
MOST_LOADED_FOR_ONE_COMMAND = 4
"""A command with a teacher or a stronger model goes back and forth between them."""


@dataclass(eq=False)
class LoadedModel:
    """A model in memory. Each adapter has one of its own, since what one has read is of no use to another."""

    setup: Setup
    runtime: "Pipeline | Server"
    requests: int = 0
    last_caller: int = 0
    last_used: float = field(default_factory=time.monotonic)

    def release(self) -> None:
        """Note that a request has ended."""
        self.requests -= 1
        self.last_used = time.monotonic()


class LoadedModels:
    """Loads models as they are asked for. Those that are idle, or in the way, are unloaded."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._models: list[LoadedModel] = []

    def __iter__(self) -> Iterator[LoadedModel]:
        return iter(self._models)

    def acquire(self, setup: Setup, caller: int) -> LoadedModel:
        """Return a model, which stays loaded until it is released."""
        usable = (model for model in self if model.setup.key == setup.key and not model.runtime.has_failed)
        model = next(usable, None) or self._load(setup, caller)
        model.requests += 1
        model.last_caller = caller
        return model

    def unload_idle(self) -> None:
        """Unload the models that nothing has asked for in a while, and those that have failed."""
        self._unload([model for model in self if self._seconds_left(model) <= 0 or model.runtime.has_failed])

    def states(self) -> list[ModelState]:
        """Return what each model is doing."""
        states = []
        for model in self:
            requests = max(model.requests, model.runtime.unfinished)
            states.append(
                ModelState(setup=model.setup, requests=requests, seconds_left=round(self._seconds_left(model)))
            )
        return states

    def _load(self, setup: Setup, caller: int) -> LoadedModel:
        # Their replies would otherwise be cached as those of the weights that the command began with.
        if not setup.weights.exists() or weights_version(setup.weights) != setup.version:
            raise UnavailableError(f"The model {setup.weights} has changed since it was opened. Start again.")
        self._unload(self._in_the_way_of(setup, caller))
        model = LoadedModel(setup, _start(setup))
        self._models.append(model)
        return model

    def _in_the_way_of(self, setup: Setup, caller: int) -> list[LoadedModel]:
        """Return the least recently used models that leave no room for one more."""
        newest_first = sorted(self, key=lambda model: (model.requests > 0, model.last_used), reverse=True)
        rivals = [each for each in newest_first if each.last_caller != caller or each.setup.weights == setup.weights]
        return [*rivals[MOST_LOADED - 1 :], *newest_first[MOST_LOADED_FOR_ONE_COMMAND - 1 :]]

    def _unload(self, models: list[LoadedModel]) -> None:
        for model in dict.fromkeys(models):
            if not model.requests:
                self._models.remove(model)
                model.runtime.stop()
                gc.collect()

    def _seconds_left(self, model: LoadedModel) -> float:
        if model.requests:
            return self._idle_seconds
        return model.last_used + self._idle_seconds - time.monotonic()


def _start(setup: Setup) -> "Pipeline | Server":
    if setup.engine == OPENVINO:
        from sourcewise.local.pipeline import Pipeline

        return Pipeline(setup.weights, setup.window, setup.lora)
    from sourcewise.local.server import start_server

    return start_server(setup.weights, setup.window, setup.lora)
