"""Ranking a text's passages for a question: by words and by meaning, then with a reranker and with their neighbours."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sourcewise.core.errors import SetupError
from sourcewise.lm.context import is_dry_run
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

Ranking = list[int]
"""Positions in the list of all passages, the best first."""
Scores = NDArray[np.float64]


class RankingSettings(TextSettings, frozen=True):
    """How a program searches a text."""

    search: Literal["hybrid", "bm25", "embeddings"] = Field("hybrid", description="How passages are found.")
    rerank: bool = Field(True, description="Whether a hybrid search rates its best passages again, one by one.")
    passage_words: int = Field(PASSAGE_WORDS, ge=10, le=3000, description="The most words in a passage.")


def ranked(documents: Sequence[Document], query: str, settings: RankingSettings, passage_words: int) -> list[Passage]:
    """Return the passages that bear on the query, the best first.

    Each file that the query names has its best passage at the front, and those files take two places in three after it.
    """
    by_relevance = _by_relevance(documents, query, settings, passage_words)
    files = named_files(documents, query)
    if not files:
        return by_relevance
    from_named_files = each_in_turn(files, [*by_relevance, *passages_of(documents, passage_words)])
    best_of_each = from_named_files[: len(files)]
    others = from_named_files[len(files) :]
    return list(dict.fromkeys([*best_of_each, *in_turn(by_relevance, others[::2], others[1::2])]))


def in_turn(*rankings: Sequence[Passage]) -> list[Passage]:
    """Return the first of each ranking, then the second of each, and so on, with no passage twice."""
    interleaved = []
    for same_rank in zip_longest(*rankings):
        interleaved += [passage for passage in same_rank if passage is not None]
    return list(dict.fromkeys(interleaved))


def each_in_turn(files: Sequence[Passage], passages: Sequence[Passage]) -> list[Passage]:
    """Return those of the passages that are in these files: the first of each file, then the second, and so on."""
    rankings = []
    for file in files:
        in_file = [passage for passage in passages if file.overlaps(passage)]
        rankings.append(list(dict.fromkeys(in_file)))
    return in_turn(*rankings)


def _by_relevance(
    documents: Sequence[Document], query: str, settings: RankingSettings, passage_words: int
) -> list[Passage]:
    if settings.search == "bm25":
        return search(documents, query, passage_words)
    passages = passages_of(documents, passage_words)
    # A dry run is only an estimate, and must not download or index anything.
    if is_dry_run():
        return passages
    if settings.search == "embeddings":
        ranking = _by_meaning(documents, query, passage_words)
        if not ranking:
            raise SetupError("search=embeddings needs a model, and the embedded one is not here. Add --embedder NAME.")
    else:
        ranking = _hybrid(documents, passages, query, passage_words, rerank=settings.rerank)
    return [passages[position] for position in ranking]


def _hybrid(
    documents: Sequence[Document], passages: list[Passage], query: str, passage_words: int, *, rerank: bool
) -> Ranking:
    """Fuse the rankings by words, by meaning and by the reranker."""
    positions = {(id(passage.document), passage.start): position for position, passage in enumerate(passages)}
    by_words = [positions[id(found.document), found.start] for found in search(documents, query, passage_words)]
    rankings = [by_words]
    if len(passages) <= MOST_PASSAGES_EMBEDDED:
        rankings.append(_by_meaning(documents, query, passage_words))
    if rerank:
        best = _best_first(_fused(rankings, len(passages)))[:PASSAGES_RERANKED]
        if best:
            texts = [_with_origin(passages[position], with_file=len(documents) > 1) for position in best]
            rankings.append([best[index] for index in reranked(texts, query) or ()])
    scores = _spread_to_neighbours(_fused(rankings, len(passages)), passages)
    # The embedded models know only English, so they must not outvote the passages that have the question's words.
    return list(dict.fromkeys([*by_words[:LEADING_BY_WORDS], *_best_first(scores)]))


def _by_meaning(documents: Sequence[Document], query: str, passage_words: int) -> Ranking:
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
