"""The training questions that each round of GEPA reflects on: how many, and which."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

from sourcewise.optimizers.search import Search
from sourcewise.programs.texts import window
from sourcewise.scoring.loop import source_key

SMALLEST_MINIBATCH = 3
LARGEST_MINIBATCH = 15
SHARE_OF_THE_VALIDATION = 0.2
TOKENS_FOR_A_CASE = 3000
SOURCES_AIMED_AT = 3


def minibatch_size(search: Search, *, has_capable_teacher: bool) -> int:
    """Return how many questions a round reflects on.

    Three seldom hold more than one mistake. From more, a capable teacher sees what the mistakes share, and fewer
    proposals pass by luck and use up a validation.
    """
    if not has_capable_teacher:
        return SMALLEST_MINIBATCH
    affordable = round(len(search.valset) * SHARE_OF_THE_VALIDATION)
    with search.job.teaching():
        fitting = window() // TOKENS_FOR_A_CASE
    return max(min(affordable, fitting, len(search.trainset), LARGEST_MINIBATCH), SMALLEST_MINIBATCH)


class MinibatchesBySource:
    """GEPA's batch sampler, which here takes several questions from each of a few sources.

    Reading a source takes the student longer than answering on it, and takes most of the teacher's window.
    """

    def __init__(self, examples: Sequence[Any], size: int, seed: int) -> None:
        self._size = min(size, len(examples))
        self._keys = [source_key(example) for example in examples]
        self._random = random.Random(seed)
        self._positions = self._in_endless_epochs()

    def next_minibatch_ids(self, loader: Any, state: Any) -> list[int]:
        """Return the positions of the next round's questions, with each source's together."""
        batch: set[int] = set()
        while len(batch) < self._size:  # A new epoch may open with a question that the last one ended on.
            batch.add(next(self._positions))
        return sorted(batch, key=self._keys.__getitem__)

    def _in_endless_epochs(self) -> Iterator[int]:
        """Yield every position once in each epoch, in short runs that share a source."""
        run_length = math.ceil(self._size / SOURCES_AIMED_AT)
        while True:
            positions = self._random.sample(range(len(self._keys)), len(self._keys))
            positions.sort(key=self._keys.__getitem__)
            runs = []
            for _, of_a_source in groupby(positions, key=self._keys.__getitem__):
                while run := list(islice(of_a_source, run_length)):
                    runs.append(run)
            self._random.shuffle(runs)
            for run in runs:
                yield from run
