"""The words of an English question: which ask for an operation, which name a column, and which are numbers."""

import re
from dataclasses import dataclass
from itertools import pairwise

from sourcewise.core.text import NUMBER_WORDS, STOPWORDS, name_words, spelled_words, stems, words
from sourcewise.sources.documents.numerals import ORDINALS

Words = frozenset[str]

_MORE = r"more|greater|higher|larger|longer|bigger|taller|heavier|older|later|slower|farther|further"
_LESS = r"less|fewer|lower|smaller|shorter|lighter|younger|earlier|faster"
_CUES = {
    "count": r"how (many|much|often|long)|(total )?(number|amount|count)( of)?|total",
    "how_many": r"how (many|much|often)|number of",
    "sum": r"total|sum|combined|altogether|overall|together",
    "average": r"average|mean",
    "different": r"different|distinct|unique",
    "difference": rf"difference|how (many|much)( \w+)? ({_MORE}|{_LESS})|by how (many|much)",
    "span": r"how (long|many (years|days))|range|gap|margin|increase|decrease|change",
    "high": r"(?<!at )most(?! recent)|highest|largest|biggest|greatest|longest|tallest|heaviest|deepest|slowest|max\w*"
    r"|more( \w+)? than any( other)?",
    "low": r"(?<!at )least|lowest|smallest|fewest|shortest|lightest|min|minimum|cheapest|fastest|quickest",
    "quantity": r"most|least|fewest",
    "best": r"best|top|better",
    "worst": r"worst|worse",
    "old": r"oldest|older",
    "young": r"youngest|younger|newer",
    "early": r"first|earliest|earlier",
    "late": r"last|latest|later|newest|(most )?recent\w*|final",
    "first": r"first|top|1st|earliest",
    "last": r"last|bottom|final|latest|(most )?recent\w*",
    "after": r"next|after|below|following|follow(s|ed)|succeeded|behind|under|later",
    "before": r"previous\w*|before|above|prior|preced\w+|ahead|earlier",
    "more": rf"{_MORE}|above|over|after|exceed\w*",
    "less": rf"{_LESS}|below|under|before|prior",
    "same": r"same|as (many|much)|equal\w*|tied?|shar\w+",
    "other": r"not|\w+n't|other|besides?|except|aside|apart|excluding|outside|another|else|non",
    "none": r"no|not|\w+n't|without|never|zero|none|blank|missing",
    "either": r"or",
    "only": r"only",
    "no_form": r"consecutive\w*|in a row|streak|alphabetical\w*",
}
_CUE_PATTERNS = {cue: re.compile(rf"\b({pattern})\b") for cue, pattern in _CUES.items()}
_YES_OR_NO = re.compile(r"(is|are|was|were|did|does|do|has|have|had)\b")
_ALTERNATIVES = re.compile(
    rf"\b({_MORE}|{_LESS}|above|below|before|after)(?: \w+)?(?: or |/)({_MORE}|{_LESS}|above|below|before|after)\b"
)
_COUNTED = re.compile(r"\b(?:how many|(?:number|amount) of) (?:total |different )?(\w+)(?: (\w+s)\b)?")

# The first words of each pair, in a question, may stand for any of the second in a column's name.
_SYNONYMS = (
    ("who person", "name player driver athlete rider winner artist"),
    ("when year day", "date year season"),
    ("where city place", "location venue site city"),
    ("country countries nation", "country nation nationality"),
    ("song movie film book episode game album single track", "title name"),
    ("team", "opponent club"),
    ("tall taller tallest shorter shortest", "height"),
    ("heavier heaviest lighter lightest weigh weighs", "weight"),
    ("old older oldest younger youngest", "age born birth"),
    ("long longer longest shorter shortest", "length time duration distance"),
    ("faster fastest slower slowest quickest", "time speed"),
    ("largest biggest smallest larger smaller", "area size capacity"),
    ("people crowd spectators attended", "attendance population"),
    ("place placed finish finished ranked ranking", "position pos rank place"),
    ("medal medals", "total"),
    ("average", "avg"),
    ("points", "pts score"),
    ("won win wins", "w won win winner"),
    ("lost lose losses", "l lost loss losse"),
)

_SPELLED = {**NUMBER_WORDS, **ORDINALS, "once": 1, "twice": 2}
_NUMBER = re.compile(
    rf"(?<!\w)(?:(?P<digits>(?:(?<!-)-)?(?:\d+(?:,\d{{3}})*(?:\.\d+)?|\.\d+))[a-z]{{0,2}}|{'|'.join(_SPELLED)})\b"
    r"(?P<scale> million| thousand)?"
)
_SCALES = {None: 1, " thousand": 1000, " million": 1_000_000}
_OPERATORS_BEFORE = {
    ">=": r"at least|no (less|fewer) than|since|minimum of",
    "<=": r"at most|no more than|up to|top|within",
    ">": rf"({_MORE})( \w+){{0,3}} th[ae]n|over|above|after|exceed\w*|past",
    "<": rf"({_LESS}|better)( \w+){{0,3}} th(an|en|at)|under|below|before|prior to|until",
}
_OPERATORS_AFTER = {
    ">=": rf"(or|and) ({_MORE}|above|over|after|up)",
    "<=": rf"(or|and) ({_LESS}|below|under|before|better)|at most",
}
_FILLER = r"( (the|a|an|year|of|number|age))* \W?$"
_COMPARING = frozenset(words(" ".join([*_OPERATORS_BEFORE.values(), *_OPERATORS_AFTER.values()])))


@dataclass(frozen=True)
class Number:
    """A number in a question, and how the words around it compare with it."""

    value: float
    operator: str
    words: Words
    neighbours: Words
    """The words nearest to it, which are likeliest to name its column."""
    is_spelled: bool

    def __str__(self) -> str:
        return f"{self.value:.15g}"


class Wording:
    """A question, read for the operations, columns and numbers that it mentions."""

    def __init__(self, question: str) -> None:
        self.text = question.lower().replace("’", "'")
        self.words = frozenset(words(question))
        self.numbers = [self._number(found) for found in _NUMBER.finditer(self.text)]
        self.asks_yes_or_no = bool(_YES_OR_NO.match(self.text))
        self.counted = frozenset(word for pair in _COUNTED.findall(self.text) for word in pair if word)
        self._cues = {cue: self.saying(pattern) for cue, pattern in _CUE_PATTERNS.items()}
        self._stems = {word: stems(word) for word in self.words}

    def cue(self, *cues: str) -> Words:
        """Return the words that ask for any of these operations."""
        return frozenset().union(*(self._cues[cue] for cue in cues))

    @property
    def cue_words(self) -> Words:
        """The words that ask for some operation."""
        return self.cue(*_CUES)

    @property
    def alternatives(self) -> tuple[str, ...]:
        """The comparisons that it offers as answers, as in "more or less"; the word for the greater comes first."""
        found = _ALTERNATIVES.search(self.text)
        if not found:
            return ()
        return tuple(sorted(found.groups(), key=lambda word: word not in self._cues["more"]))

    def following(self, earlier: Words) -> Words:
        """Return the words that come straight after any of these."""
        return frozenset(second for first, second in pairwise(words(self.text)) if first in earlier)

    def saying(self, pattern: re.Pattern[str]) -> Words:
        """Return the words of each passage that matches."""
        return frozenset(word for found in pattern.finditer(self.text) for word in words(found[0]))

    def naming(self, name: str) -> Words:
        """Return the words that are in a column's name."""
        named = stems(name)
        return frozenset(word for word, stem in self._stems.items() if stem & named)

    def hinting_at(self, name: str) -> Words:
        """Return the words that mean what a column's name does."""
        named = set(name_words(name))
        hints: set[str] = set()
        for said, meant in _SYNONYMS:
            if named.intersection(meant.split()):
                hints.update(said.split())
        return self.words & hints

    def share_said(self, name: str) -> float:
        """Return how much of a column's name the question says."""
        named = stems(name)
        said = named & set().union(*self._stems.values())
        return len(said) / max(len(named), 1)

    def quoting(self, value: str) -> Words:
        """Return the words that are in a stored value, in the singular or the plural."""
        held = {word.removesuffix("s") for word in spelled_words(value) + words(value)}
        return frozenset(word for word in self.words if word.removesuffix("s") in held)

    def _number(self, found: re.Match[str]) -> Number:
        before = self.text[: found.start()]
        after = self.text[found.end() :]
        said = words(found[0])
        value = float(found["digits"].replace(",", "")) if found["digits"] else _SPELLED[said[0]]
        operator, comparing = _comparison(before, after)
        neighbours = _telling(before)[-1:] + _telling(after)[:2]
        return Number(
            value * _SCALES[found["scale"]],
            operator,
            _COMPARING.intersection(words(comparing)).union(said),
            frozenset(neighbours),
            is_spelled=not found["digits"],
        )


def _comparison(before: str, after: str) -> tuple[str, str]:
    """Return the operator that the text on either side of a number gives it, and the passage that says so."""
    for operator, pattern in _OPERATORS_AFTER.items():
        found = re.match(rf"( \w+){{0,2}} ({pattern})\b", after)
        if found:
            return operator, found[0]
    for operator, pattern in _OPERATORS_BEFORE.items():
        found = re.search(rf"\b({pattern}){_FILLER}", before)
        if found:
            return operator, found[0]
    return "=", ""


def _telling(text: str) -> list[str]:
    return [word for word in words(text) if word not in STOPWORDS and word not in _COMPARING]
