"""Ranking a text's passages for a question: by words and by meaning, then with a reranker and with their neighbours."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sourcewise.core.errors import SetupError
from sourcewise.lm.context import STAND_IN
from sourcewise.lm.embedders import most_similar, reranked
from sourcewise.programs.texts import TextSettings
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.search import MOST_FILES_KEPT, PASSAGE_WORDS, passages_of, search
from sourcewise.sources.documents.splitting import shown

MOST_PASSAGES_EMBEDDED = 2500
PASSAGES_RERANKED = 20
LEADING_BY_WORDS = 2
RANK_OFFSET = 3
"""In reciprocal rank fusion, how little the first place counts for more than the next."""
NEIGHBOURS = 3
NEIGHBOUR_SHARE = 0.5


class RankingSettings(TextSettings, frozen=True):
    search: Literal["hybrid", "bm25", "embeddings"] = Field("hybrid", description="How passages are found.")
    rerank: bool = Field(True, description="Whether a hybrid search rates its best passages again, one by one.")
    passage_words: int = Field(PASSAGE_WORDS, ge=10, le=3000, description="The most words in a passage.")


def ranked(documents: Sequence[Document], query: str, settings: RankingSettings, passage_words: int) -> list[Passage]:
    """The passages that bear on the query, the best first."""
    if settings.search == "bm25":
        return search(documents, query, passage_words)
    passages = passages_of(documents, passage_words)
    # A dry run is only an estimate, and must not download or index anything.
    if STAND_IN.get():
        return passages
    if settings.search == "embeddings":
        if not (order := _by_meaning(documents, query, passage_words)):
            raise SetupError("search=embeddings needs a model, and the embedded one is not here. Add --embedder NAME.")
        return [passages[at] for at in order]
    places = {(id(each.document), each.start): at for at, each in enumerate(passages)}
    by_words = [places[id(each.document), each.start] for each in search(documents, query, passage_words)]
    rankings = [by_words]
    if len(passages) <= MOST_PASSAGES_EMBEDDED:
        rankings.append(_by_meaning(documents, query, passage_words))
    if settings.rerank and (best := _order(_fused(rankings, len(passages)))[:PASSAGES_RERANKED]):
        rankings.append([best[at] for at in reranked([shown(passages[at]) for at in best], query) or ()])
    scores = _with_neighbours(_fused(rankings, len(passages)), passages)
    # The embedded models know only English, so they must not outvote the passages that have the question's words.
    return [passages[at] for at in dict.fromkeys([*by_words[:LEADING_BY_WORDS], *_order(scores)])]


def _by_meaning(documents: Sequence[Document], query: str, passage_words: int) -> list[int]:
    return most_similar([_texts(each, passage_words) for each in documents], query) or []


@lru_cache(maxsize=MOST_FILES_KEPT)
def _texts(document: Document, passage_words: int) -> list[str]:
    return list(map(shown, passages_of([document], passage_words)))


def _fused(rankings: list[list[int]], count: int) -> Any:
    scores = np.zeros(count)
    for ranking in rankings:
        scores[ranking] += 1 / (RANK_OFFSET + np.arange(len(ranking)))
    return scores


def _with_neighbours(scores: Any, passages: list[Passage]) -> Any:
    """An answer often stands beside the passage that names its subject, so a score spreads within its file."""
    files, spread = np.array([id(each.document) for each in passages]), scores.copy()
    for distance in range(1, NEIGHBOURS + 1):
        share = NEIGHBOUR_SHARE**distance * (files[distance:] == files[:-distance])
        spread[distance:] += share * scores[:-distance]
        spread[:-distance] += share * scores[distance:]
    return spread


def _order(scores: Any) -> list[int]:
    return [int(at) for at in np.argsort(-scores, kind="stable") if scores[at]]
