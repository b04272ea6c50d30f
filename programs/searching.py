"""Ranking a text's passages for a question: by words and by meaning, then with a reranker and with their neighbours."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, zip_longest
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sourcewise.core.errors import SetupError
from sourcewise.lm.context import STAND_IN
from sourcewise.lm.embedders import most_similar, reranked
from sourcewise.programs.texts import TextSettings
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.origins import MOST_FILES_KEPT, named_files, origin_words
from sourcewise.sources.documents.search import PASSAGE_WORDS, passages_of, search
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
    """The passages that bear on the query, the best first.

    Each file that the query names has its best passage at the front, and those files take two places in three after it.
    """
    by_relevance = _by_relevance(documents, query, settings, passage_words)
    files = named_files(documents, query)
    if not files:
        return by_relevance
    named = each_in_turn(files, [*by_relevance, *passages_of(documents, passage_words)])
    later = named[len(files) :]
    return list(dict.fromkeys([*named[: len(files)], *in_turn(by_relevance, later[::2], later[1::2])]))


def in_turn(*rankings: Sequence[Passage]) -> list[Passage]:
    """The first of each ranking, then the second of each, and so on, with no passage twice."""
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*rankings)))))


def each_in_turn(files: Sequence[Passage], passages: Sequence[Passage]) -> list[Passage]:
    """Those of the passages that are in these files: the first of each file, then the second, and so on."""
    rankings = []
    for file in files:
        rankings.append(list(dict.fromkeys(filter(file.overlaps, passages))))
    return in_turn(*rankings)


def _by_relevance(
    documents: Sequence[Document], query: str, settings: RankingSettings, passage_words: int
) -> list[Passage]:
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
        texts = [_with_origin(passages[at], with_file=len(documents) > 1) for at in best]
        rankings.append([best[at] for at in reranked(texts, query) or ()])
    scores = _with_neighbours(_fused(rankings, len(passages)), passages)
    # The embedded models know only English, so they must not outvote the passages that have the question's words.
    return [passages[at] for at in dict.fromkeys([*by_words[:LEADING_BY_WORDS], *_order(scores)])]


def _by_meaning(documents: Sequence[Document], query: str, passage_words: int) -> list[int]:
    return most_similar([_texts(each, passage_words, len(documents) > 1) for each in documents], query) or []


@lru_cache(maxsize=MOST_FILES_KEPT)
def _texts(document: Document, passage_words: int, with_file: bool) -> list[str]:
    return [_with_origin(passage, with_file=with_file) for passage in passages_of([document], passage_words)]


def _with_origin(passage: Passage, *, with_file: bool) -> str:
    return f"{origin_words(passage, with_file=with_file)}\n{shown(passage)}".lstrip()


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
