"""The training answer that a query must give."""

import re
from collections.abc import Iterable
from functools import lru_cache

from sourcewise.core.text import fold
from sourcewise.optimizers.labels.columns import Field
from sourcewise.scoring.denotation import meaning, meanings, same_values
from sourcewise.scoring.examples import as_texts
from sourcewise.sources.sql.guard import Result

MOST_ROWS_COMPARED = 1000
LARGEST_COMMON_COUNT = 5
_ASIDE = re.compile(r"(?<=.) \([^)]*\)$")


class Target:
    """An answer, and what its kind tells of the queries that can give it."""

    def __init__(self, answers: list[str]) -> None:
        self._answers = answers
        self._gists = _gists(answers)
        wanted = meanings(answers)
        self.is_number = len(wanted) == 1 and not any(isinstance(value, str) for value in wanted)
        self.is_yes_or_no = wanted in (meanings(["yes"]), meanings(["no"]))
        self.is_common = self.is_yes_or_no or wanted <= set(range(LARGEST_COMMON_COUNT + 1))
        """Whether many a wrong query gives it too."""

    def is_given_by(self, result: Result) -> bool:
        """Tell whether a result has the answer's values, and no others."""
        texts = as_texts(result.rows[:MOST_ROWS_COMPARED])
        return _gists(texts) == self._gists or same_values(self._answers, texts)

    def is_one_of(self, options: Iterable[str]) -> bool:
        """Tell whether the answer is one of these words."""
        return any(self._gists == _gists([option]) for option in options)

    def may_be_in(self, field: Field) -> bool:
        """Tell whether a column may hold the answer's values, which one text may list."""
        if not field.is_whole:
            return True
        held = _gists(field.texts)
        return self._gists <= held or _gists(re.split(r"[,;]", self._answers[0])) <= held


def _gists(texts: Iterable[str]) -> set[str | float]:
    return {_gist(text) for text in texts if text.strip()}


@lru_cache(maxsize=65_536)
def _gist(text: str) -> str | float:
    """Return what a cell shares with an answer that copies it, leaving out its punctuation or a closing aside."""
    meant = meaning(_ASIDE.sub("", text))
    if isinstance(meant, str):
        return fold(meant) or meant
    return meant
