"""Ranking passages by words and by meaning, then with a reranker and with their neighbours."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sourcewise.lm.embedders import most_similar, reranked
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.origins import MOST_FILES_KEPT, origin_words
from sourcewise.sources.documents.search import passages_of, search
from sourcewise.sources.documents.splitting import shown

MOST_PASSAGES_EMBEDDED = 2500
PASSAGES_RERANKED = 20
LEADING_BY_WORDS = 2
RANK_OFFSET = 3
"""In reciprocal rank fusion, how little the first place counts for more than the next."""
NEIGHBOURS = 3
NEIGHBOUR_SHARE = 0.5

Ranking = list[int]
"""Positions in the list of all passages, the best first."""
Scores = NDArray[np.float64]


def hybrid(
    documents: Sequence[Document], passages: list[Passage], query: str, passage_words: int, *, rerank: bool
) -> Ranking:
    """Fuse the rankings by words, by meaning and by the reranker."""
    positions = {(id(passage.document), passage.start): position for position, passage in enumerate(passages)}
    by_words = [positions[id(found.document), found.start] for found in search(documents, query, passage_words)]
    rankings = [by_words]
    if len(passages) <= MOST_PASSAGES_EMBEDDED:
        rankings.append(by_meaning(documents, query, passage_words))
    if rerank:
        best = _best_first(_fused(rankings, len(passages)))[:PASSAGES_RERANKED]
        if best:
            texts = [_with_origin(passages[position], with_file=len(documents) > 1) for position in best]
            rankings.append([best[index] for index in reranked(texts, query) or ()])
    scores = _spread_to_neighbours(_fused(rankings, len(passages)), passages)
    # The embedded models know only English, so they must not outvote the passages that have the question's words.
    return list(dict.fromkeys([*by_words[:LEADING_BY_WORDS], *_best_first(scores)]))


def by_meaning(documents: Sequence[Document], query: str, passage_words: int) -> Ranking:
    """Rank the passages by their embeddings. The ranking is empty if there is no embedding model."""
    texts = [_texts_to_embed(document, passage_words, len(documents) > 1) for document in documents]
    return most_similar(texts, query) or []


@lru_cache(maxsize=MOST_FILES_KEPT)
def _texts_to_embed(document: Document, passage_words: int, with_file: bool) -> list[str]:
    return [_with_origin(passage, with_file=with_file) for passage in passages_of([document], passage_words)]


def _with_origin(passage: Passage, *, with_file: bool) -> str:
    return f"{origin_words(passage, with_file=with_file)}\n{shown(passage)}".lstrip()


def _fused(rankings: list[Ranking], count: int) -> Scores:
    """Return the score of each of `count` passages by reciprocal rank fusion."""
    scores = np.zeros(count)
    for ranking in rankings:
        scores[ranking] += 1 / (RANK_OFFSET + np.arange(len(ranking)))
    return scores


def _spread_to_neighbours(scores: Scores, passages: list[Passage]) -> Scores:
    """Share each score within its file, since an answer often stands beside the passage that names its subject."""
    files = np.array([id(passage.document) for passage in passages])
    spread = scores.copy()
    for distance in range(1, NEIGHBOURS + 1):
        is_same_file = files[distance:] == files[:-distance]
        share = np.where(is_same_file, NEIGHBOUR_SHARE**distance, 0.0)
        spread[distance:] += share * scores[:-distance]
        spread[:-distance] += share * scores[distance:]
    return spread


def _best_first(scores: Scores) -> Ranking:
    return [int(position) for position in np.argsort(-scores, kind="stable") if scores[position]]
