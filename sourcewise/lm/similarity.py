"""Finding the texts most like a question, by the words and word pairs that they share."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sourcewise.core.text import words

LETTERS_IN_A_STEM = 5
DECIMALS = 9
"""Scores are rounded to this, so that the order of a sum cannot break a tie."""


class SimilarityIndex:
    """An index of texts, which ranks them by TF-IDF cosine.

    Word pairs count too, since "director of the writer" is not "writer of the director".
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._size = len(texts)
        term_counts = [_count_terms(text) for text in texts]
        self._document_frequency: Counter[str] = Counter()
        for counts in term_counts:
            self._document_frequency.update(counts.keys())

        weights_by_term: dict[str, dict[int, float]] = defaultdict(dict)
        for position, counts in enumerate(term_counts):
            for term, weight in self._unit_vector(counts).items():
                weights_by_term[term][position] = weight

        self._postings: dict[str, tuple[NDArray[np.intp], NDArray[np.float64]]] = {}
        """For each term, the positions of the texts that hold it, and its weight in each."""
        for term, weights in weights_by_term.items():
            self._postings[term] = (np.fromiter(weights, np.intp), np.fromiter(weights.values(), float))

    def ranked(self, text: str) -> list[int]:
        """Return every text's position, the most similar first; ties keep their order."""
        order: list[int] = np.argsort(-self._scores(text), kind="stable").tolist()
        return order

    def nearest(self, text: str, count: int) -> list[tuple[int, float]]:
        """Return the positions of the `count` most similar texts, with their similarities."""
        scores = self._scores(text)
        threshold = 0.0
        if count < self._size:
            threshold = np.partition(scores, -count)[-count]
        candidates = np.flatnonzero(scores >= threshold)
        order = np.argsort(-scores[candidates], kind="stable")
        best = candidates[order[:count]]
        return list(zip(best.tolist(), scores[best].tolist(), strict=True))

    def _scores(self, text: str) -> NDArray[np.float64]:
        scores = np.zeros(self._size)
        for term, weight in self._unit_vector(_count_terms(text)).items():
            if term in self._postings:
                positions, weights = self._postings[term]
                scores[positions] += weight * weights
        return scores.round(DECIMALS)

    def _unit_vector(self, counts: Counter[str]) -> dict[str, float]:
        weights = {}
        for term, count in counts.items():
            rarity = math.log(1 + (self._size + 1) / (1 + self._document_frequency[term]))
            weights[term] = count * rarity
        length = math.hypot(*weights.values())
        return {term: weight / length for term, weight in weights.items()}


def _count_terms(text: str) -> Counter[str]:
    stems = [word[:LETTERS_IN_A_STEM].removesuffix("s") or word for word in words(text)]
    pairs = [f"{first} {second}" for first, second in pairwise(stems)]
    return Counter(stems + pairs)
