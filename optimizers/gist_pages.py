"""Single pages on which to judge a gisting prompt, and the score of a gist."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sourcewise.core.text import count_words
from sourcewise.scoring.examples import gold_of
from sourcewise.scoring.finding import gold_passages
from sourcewise.sources.documents.document import Passage
from sourcewise.sources.documents.search import passages_of
from sourcewise.sources.documents.splitting import shown
from sourcewise.sources.documents.support import answer_terms, terms


@dataclass
class GistPage:
    """`needs` holds, for each question that the page answers, the words of its answer that are on the page."""

    passage: Passage
    needs: dict[str, set[str]] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return shown(self.passage)

    def kept(self, gist: str) -> float:
        return sum(len(needed & terms(gist)) / len(needed) for needed in self.needs.values()) / len(self.needs)

    def brevity(self, gist: str) -> float:
        return max(0.0, 1 - count_words(gist) / self.passage.words)

    def score(self, gist: str) -> float:
        """Neither saying nothing nor copying the page earns anything."""
        return self.kept(gist) * self.brevity(gist)


def gist_pages(examples: Sequence[Any], page_words: int, most: int) -> list[GistPage]:
    """The first `most` uniform pages that hold the answer to one of these questions."""
    pages: dict[Passage, GistPage] = {}
    for example in examples:
        for passage in _holders(example, page_words):
            answers = (answer_terms(answer, example["question"]) for answer in gold_of(example))
            needed = max((each & terms(passage.text) for each in answers), key=len)
            if needed and (passage in pages or len(pages) < most):
                pages.setdefault(passage, GistPage(passage)).needs[example["question"]] = needed
        if len(pages) == most:
            break
    return list(pages.values())


def _holders(example: Any, page_words: int) -> Iterator[Passage]:
    for gold in gold_passages(example)[:1]:
        yield next(page for page in passages_of([gold.document], page_words) if page.end > gold.start)
