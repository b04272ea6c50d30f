"""Metrics for free text. Each gold answer is a reference of its own, and the best match counts."""

from collections import Counter
from functools import cache
from types import SimpleNamespace
from typing import Any

from sourcewise.core.text import words
from sourcewise.scoring.examples import gold_of, predicted_by

_ARTICLES = {"a", "an", "the"}
SHORTEST_STEMMED_WORD = 4


def token_f1(example: Any, prediction: Any, trace: Any = None) -> float:
    """The harmonic mean of precision and recall over words, without case, punctuation or articles."""
    said, references = _counted(" ".join(predicted_by(prediction))), [_counted(each) for each in gold_of(example)]
    if not references:
        return float(not said)
    return max(
        2 * (said & each).total() / (said.total() + each.total()) if said or each else 1.0 for each in references
    )


def rouge(kind: str, example: Any, prediction: Any, trace: Any = None) -> float:
    """The F-measure of `rouge1`, `rouge2` or `rougeL`, over stemmed words."""
    said, references = " ".join(predicted_by(prediction)), gold_of(example)
    return float(_scorer(kind).score_multi(references, said)[kind].fmeasure if references else not said)


def _counted(text: str) -> Counter[str]:
    return Counter(word for word in words(text) if word not in _ARTICLES)


@cache
def _scorer(kind: str) -> Any:
    from nltk.stem.porter import PorterStemmer
    from rouge_score.rouge_scorer import RougeScorer

    stem = cache(PorterStemmer().stem)

    def tokenize(text: str) -> list[str]:
        """The library's own drops every letter outside ASCII. On English the two agree."""
        found = words(text.replace("'", " ").replace("’", " "))
        return [stem(word) if len(word) >= SHORTEST_STEMMED_WORD else word for word in found]

    return RougeScorer([kind], tokenizer=SimpleNamespace(tokenize=tokenize))
