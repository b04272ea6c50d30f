"""Ranking a text's passages for a question, by the search that the settings name."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from sourcewise.core.errors import SetupError
from sourcewise.core.sequences import interleaved
from sourcewise.lm.context import is_dry_run
from sourcewise.programs.texts import TextSettings
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.origins import named_files
from sourcewise.sources.documents.search import PASSAGE_WORDS, passages_of, search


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
    return list(dict.fromkeys(interleaved(rankings)))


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

    from sourcewise.programs.hybrid_search import by_meaning, hybrid  # only now: NumPy is slow to import

    if settings.search == "embeddings":
        ranking = by_meaning(documents, query, passage_words)
        if not ranking:
            raise SetupError("search=embeddings needs a model, and the embedded one is not here. Add --embedder NAME.")
    else:
        ranking = hybrid(documents, passages, query, passage_words, rerank=settings.rerank)
    return [passages[position] for position in ranking]
