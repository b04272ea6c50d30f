"""Single pages on which to judge a gisting prompt, and the score of a gist."""

from collections.abc import Sequence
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
    """A page that answers some questions, on which a gist can be scored."""

    passage: Passage
    needs: dict[str, set[str]] = field(default_factory=dict)
    """For each of those questions, the words of its answer that are on the page."""

    @property
    def text(self) -> str:
        """Return the page as the model reads it."""
        return shown(self.passage)

    def kept(self, gist: str) -> float:
        """Return the share of an answer's words that the gist keeps, on average over the questions."""
        gist_terms = terms(gist)
        shares = [len(needed & gist_terms) / len(needed) for needed in self.needs.values()]
        return sum(shares) / len(shares)

    def brevity(self, gist: str) -> float:
        """Return the share of the page's length that the gist saves."""
        return max(0.0, 1 - count_words(gist) / self.passage.words)

    def score(self, gist: str) -> float:
        """Return the answers kept times the brevity, so that neither saying nothing nor copying earns anything."""
        return self.kept(gist) * self.brevity(gist)


def gist_pages(examples: Sequence[Any], page_words: int, most: int) -> list[GistPage]:
    """Return the first `most` uniform pages that hold the answer to one of these questions."""
    pages: dict[Passage, GistPage] = {}
    for example in examples:
        if len(pages) >= most:
            break
        passage = _page_with_the_answer(example, page_words)
        if passage is None:
            continue
        question = example["question"]
        page_terms = terms(passage.text)
        needed = max((answer_terms(answer, question) & page_terms for answer in gold_of(example)), key=len)
        if needed:
            page = pages.setdefault(passage, GistPage(passage))
            page.needs[question] = needed
    return list(pages.values())


def _page_with_the_answer(example: Any, page_words: int) -> Passage | None:
    gold = gold_passages(example)
    if not gold:
        return None
    for page in passages_of([gold[0].document], page_words):
        if page.end > gold[0].start:
            return page
    return None
