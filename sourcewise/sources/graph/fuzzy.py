"""Finding names that a question misspells, or gives only in part."""

from functools import lru_cache

from rapidfuzz import fuzz, process

from sourcewise.core.stopwords import STOPWORDS
from sourcewise.sources.graph.graph import Index, Name

LEAST_LIKENESS = 84
SHORTEST_WORDING = 4
MOST_MATCHES = 50
MOST_WORDS_LEFT_OUT = 6


def near_names(index: Index, wording: str) -> list[Name]:
    """The names that fit the folded `wording` best. Equally good ones all count."""
    if len(wording) < SHORTEST_WORDING:
        return []
    names = _all_names(index)
    misspelt = process.extract(wording, names, scorer=fuzz.ratio, score_cutoff=LEAST_LIKENESS, limit=MOST_MATCHES)
    # Another number is another thing: "Apollo 12" is no misspelling of "Apollo 13".
    scores = {name: score for name, score, _ in misspelt if _digits(name) == _digits(wording)}
    holding = (name for name in names if wording in name and name.count(" ") < wording.count(" ") + MOST_WORDS_LEFT_OUT)
    partial = [name for name in holding if f" {wording} " in f" {name} " or f" {wording}s " in f" {name} "]
    # "Beatle" is The Beatles before it is Beatles for Sale.
    whole = [name for name in partial if len(set(name.split()) - STOPWORDS) <= len(wording.split())]
    partial = [name for name in whole if name.count(" ") == min(each.count(" ") for each in whole)] or partial
    if partial and max(scores.values(), default=0) < 95:
        scores = dict.fromkeys(sorted(partial, key=len)[:MOST_MATCHES], 95.0)
    best = max(scores.values(), default=0)
    return index.named(name for name, score in scores.items() if score == best)


@lru_cache(maxsize=2)
def _all_names(index: Index) -> list[str]:
    return [folded for (folded,) in index.query("SELECT DISTINCT folded FROM names")]


def _digits(text: str) -> list[str]:
    return [letter for letter in text if letter.isdigit()]
