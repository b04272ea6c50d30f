"""Finding the texts most like a question, by the words and word pairs that they share."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sourcewise.core.text import words


class SimilarityIndex:
    """TF-IDF cosine. Word pairs count too, since "director of the writer" is not "writer of the director"."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._size = len(texts)
        terms = [_terms(text) for text in texts]
        self._frequency = Counter(term for counted in terms for term in counted)
        postings: dict[str, dict[int, float]] = defaultdict(dict)
        for position, counted in enumerate(terms):
            for term, weight in self._vector(counted).items():
                postings[term][position] = weight
        self._postings = {
            term: (np.fromiter(found, np.intp), np.fromiter(found.values(), float)) for term, found in postings.items()
        }

    def ranked(self, text: str) -> list[int]:
        """Every text's position, the most similar first; ties keep their order."""
        order: list[int] = np.argsort(-self._scores(text), kind="stable").tolist()
        return order

    def nearest(self, text: str, count: int) -> list[tuple[int, float]]:
        """The first `count` of those positions, with their similarities."""
        scores = self._scores(text)
        least = np.partition(scores, -count)[-count] if count < self._size else 0
        near = np.flatnonzero(scores >= least)
        near = near[np.argsort(-scores[near], kind="stable")[:count]]
        return list(zip(near.tolist(), scores[near].tolist(), strict=True))

    def _scores(self, text: str) -> NDArray[np.float64]:
        scores = np.zeros(self._size)
        for term, weight in self._vector(_terms(text)).items():
            if term in self._postings:
                positions, weights = self._postings[term]
                scores[positions] += weight * weights
        return scores.round(9)

    def _vector(self, counted: Counter[str]) -> dict[str, float]:
        size = self._size + 1
        weights = {term: count * math.log(1 + size / (1 + self._frequency[term])) for term, count in counted.items()}
        length = math.hypot(*weights.values())
        return {term: weight / length for term, weight in weights.items()}


def _terms(text: str) -> Counter[str]:
    stems = [word[:5].removesuffix("s") or word for word in words(text)]
    return Counter([*stems, *(f"{first} {second}" for first, second in pairwise(stems))])
