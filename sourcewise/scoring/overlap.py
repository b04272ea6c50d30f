"""Metrics for free text. Each gold answer is a reference of its own, and the best match counts."""

import re
from collections import Counter
from functools import cache
from types import SimpleNamespace
from typing import Any

from sourcewise.core.text import words
from sourcewise.scoring.examples import gold_of, is_official, predicted_by
from sourcewise.scoring.figures import FIGURE, figure_at, figure_of, figures_in
from sourcewise.scoring.gold import stated_tables
from sourcewise.scoring.tables import Table, is_told_in_turn

_ARTICLES = {"a", "an", "the"}
_BRACKETED = re.compile(r"\([^()]+\)")
SHORTEST_STEMMED_WORD = 4


def token_f1(example: Any, prediction: Any, trace: Any = None) -> float:
    """Return the harmonic mean of precision and recall over words, without case, punctuation or articles.

    On a user's own questions a figure is one word, and an answer that gets a figure, a pairing or the order wrong
    scores nothing, however many words it shares.
    """
    said = " ".join(predicted_by(prediction))
    references = gold_of(example)
    if not references:
        return float(not _without_articles(words(said)))
    if is_official(example):
        return max(_f1(words(reference), words(said)) for reference in references)

    answer, *spelled = stated_tables(example)
    if any(_is_misarranged(table, said) for table in (answer, *spelled) if table.is_structured):
        return 0.0
    if answer.is_structured:
        references = [" ; ".join(answer.cells)]
    else:
        references += [" ; ".join(table.cells) for table in spelled if table.is_structured]
    best = 0.0
    for reference in references:
        if not _misstates(reference, said):
            best = max(best, _f1(_unsigned_tokens(reference), _unsigned_tokens(said)))
    return best


def rouge(kind: str, example: Any, prediction: Any, trace: Any = None) -> float:
    """Return the F-measure of `rouge1`, `rouge2` or `rougeL`, over stemmed words."""
    said = " ".join(predicted_by(prediction))
    references = gold_of(example)
    if not references:
        return float(not said)
    return float(_scorer(kind).score_multi(references, said)[kind].fmeasure)


def _f1(reference: list[str], said: list[str]) -> float:
    wanted = Counter(_without_articles(reference))
    found = Counter(_without_articles(said))
    if not wanted and not found:
        return 1.0
    return 2 * (wanted & found).total() / (wanted.total() + found.total())


def _without_articles(tokens: list[str]) -> list[str]:
    return [token for token in tokens if token not in _ARTICLES]


def _tokens(text: str) -> list[str]:
    """Return the words of a text, with each figure as one word that has its sign."""
    tokens = []
    end = 0
    for found in FIGURE.finditer(text):
        figure = figure_at(found)
        if figure:
            tokens += [*words(text[end : found.start()]), f"{figure.amount:.15g}"]
            end = found.end("digits")
    return tokens + words(text[end:])


def _unsigned_tokens(text: str) -> list[str]:
    """Return the tokens without signs, which are checked apart: accountants write one as brackets."""
    return [token.removeprefix("-") for token in _tokens(text)]


def _misstates(reference: str, said: str) -> bool:
    """Return whether the answer gives a reference's figure another sign or unit, or lacks one that is all of it."""
    given = [*figures_in(said), *filter(None, map(figure_of, _BRACKETED.findall(said)))]
    for figure in figures_in(reference):
        if not any(map(figure.equals, given)) and any(map(figure.contradicts, given)):
            return True
    whole = figure_of(reference.strip())
    if whole is None or not given:
        return False
    return not any(whole.equals(figure) or whole.amount == figure.amount for figure in given)


def _is_misarranged(gold: Table, said: str) -> bool:
    """Return whether the answer mentions just the gold values, but in other pairs or in another order."""
    cells = {tuple(_tokens(cell)): cell for cell in gold.cells}
    lengths = sorted(set(map(len, cells)) - {0}, reverse=True)
    tokens = _tokens(said)
    mentioned = []
    at = 0
    while at < len(tokens):
        for length in lengths:
            phrase = tuple(tokens[at : at + length])
            if phrase in cells:
                mentioned.append(cells[phrase])
                at += len(phrase)
                break
        else:
            at += 1
    return Counter(mentioned) == Counter(gold.cells) and not is_told_in_turn(gold, mentioned)


@cache
def _scorer(kind: str) -> Any:
    from nltk.stem.porter import PorterStemmer
    from rouge_score.rouge_scorer import RougeScorer

    stem = cache(PorterStemmer().stem)

    def tokenize(text: str) -> list[str]:
        """Return stemmed words. The library's tokenizer drops every letter outside ASCII; on English the two agree."""
        found = words(text.replace("'", " ").replace("’", " "))
        return [stem(word) if len(word) >= SHORTEST_STEMMED_WORD else word for word in found]

    return RougeScorer([kind], tokenizer=SimpleNamespace(tokenize=tokenize))
