"""Finding the texts most like a question, by the words and word pairs that they share."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from sourcewise.core.text import words


class SimilarityIndex:
    """TF-IDF cosine. Word pairs count too, since "director of the writer" is not "writer of the director"."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = list(texts)
        terms = [_terms(text) for text in texts]
        self._frequency = Counter(term for counted in terms for term in counted)
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for position, counted in enumerate(terms):
            for term, weight in self._vector(counted).items():
                self._postings[term].append((position, weight))

    def ranked(self, text: str) -> list[tuple[int, float]]:
        """Every text's position and similarity, the most similar first; ties keep their order."""
        scores = [0.0] * len(self.texts)
        for term, weight in self._vector(_terms(text)).items():
            for position, other in self._postings.get(term, ()):
                scores[position] += weight * other
        return sorted(enumerate(scores), key=lambda scored: -round(scored[1], 9))

    def _vector(self, counted: Counter[str]) -> dict[str, float]:
        size = len(self.texts) + 1
        weights = {term: count * math.log(1 + size / (1 + self._frequency[term])) for term, count in counted.items()}
        length = math.hypot(*weights.values())
        return {term: weight / length for term, weight in weights.items()}


def _terms(text: str) -> Counter[str]:
    stems = [word[:5].removesuffix("s") or word for word in words(text)]
    return Counter([*stems, *(f"{first} {second}" for first, second in pairwise(stems))])
