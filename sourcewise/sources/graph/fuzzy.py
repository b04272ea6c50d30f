"""Finding names that a question misspells, or gives only in part."""

from functools import lru_cache

from sourcewise.core.text import STOPWORDS
from sourcewise.sources.graph.graph import Index, Name

LEAST_LIKENESS = 84
LIKENESS_OF_A_PARTIAL_NAME = 95
SHORTEST_WORDING = 4
MOST_MATCHES = 50
MOST_WORDS_LEFT_OUT = 6


def near_names(index: Index, wording: str) -> list[Name]:
    """Return the names that fit the folded `wording` best. Equally good ones all count."""
    if len(wording) < SHORTEST_WORDING:
        return []
    names = _all_names(index)
    likeness = _misspelt_names(wording, names)
    best = max(likeness.values(), default=0)
    partial = _partial_names(wording, names)
    if partial and best < LIKENESS_OF_A_PARTIAL_NAME:
        return index.named(sorted(partial, key=len)[:MOST_MATCHES])
    return index.named(name for name, score in likeness.items() if score == best)


def _misspelt_names(wording: str, names: list[str]) -> dict[str, float]:
    """Return the names that are spelled much like `wording`, each with its likeness out of 100."""
    from rapidfuzz import fuzz, process

    matches = process.extract(wording, names, scorer=fuzz.ratio, score_cutoff=LEAST_LIKENESS, limit=MOST_MATCHES)
    # Another number is another thing: "Apollo 12" is no misspelling of "Apollo 13".
    return {name: score for name, score, _ in matches if _digits(name) == _digits(wording)}


def _partial_names(wording: str, names: list[str]) -> list[str]:
    """Return the names that hold the words of `wording`, or their plural."""
    space_limit = wording.count(" ") + MOST_WORDS_LEFT_OUT
    holding = [name for name in names if wording in name and name.count(" ") < space_limit]
    partial = [name for name in holding if f" {wording} " in f" {name} " or f" {wording}s " in f" {name} "]
    # "Beatle" is The Beatles before it is Beatles for Sale.
    complete = [name for name in partial if len(set(name.split()) - STOPWORDS) <= len(wording.split())]
    if not complete:
        return partial
    fewest_spaces = min(name.count(" ") for name in complete)
    return [name for name in complete if name.count(" ") == fewest_spaces]


@lru_cache(maxsize=2)
def _all_names(index: Index) -> list[str]:
    return [folded for (folded,) in index.query("SELECT DISTINCT folded FROM names")]


def _digits(text: str) -> list[str]:
    return [letter for letter in text if letter.isdigit()]
