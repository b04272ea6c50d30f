"""Which gold value a cell of an answer gives, however its number or date is written."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from sourcewise.core.text import one_line
from sourcewise.scoring.figures import Figure, count_of, figure_of
from sourcewise.scoring.units import may_be_same
from sourcewise.sources.tables.dates import read_date

FEWEST_DECIMALS_ROUNDED_TO = 2
MOST_DECIMALS_COMPARED = 6
"""Or, in a figure below 1, that many after its leading zeros."""
NOISE_DECIMALS = 12
"""Past these, a sum that should be zero shows only binary rounding."""
_MIDNIGHT = re.compile(r"[ T]00:00(:00)?$")
_SYNONYMS = {"true": "yes", "false": "no"}


class GoldCells:
    """The values of a gold answer, to look an answer's cells up in."""

    def __init__(self, cells: Iterable[str]) -> None:
        self._texts: dict[str, str] = {}
        self._figures: dict[tuple[int, float], list[tuple[Figure, str]]] = defaultdict(list)
        for cell in dict.fromkeys(cells):
            value = value_of(cell)
            if isinstance(value, str):
                self._texts.setdefault(value, cell)
                self._add_figure(count_of(cell), cell)
            else:
                self._add_figure(value, cell)
        self._decimals = sorted({decimals for decimals, _ in self._figures}, reverse=True)

    def _add_figure(self, figure: Figure | None, cell: str) -> None:
        if figure:
            for decimals in self.precisions(figure):
                self._figures[decimals, rounded(figure.value, decimals)].append((figure, cell))

    def precisions(self, gold: Figure) -> Iterable[int]:
        """Return the numbers of decimals at which an answer may agree with a gold figure, which people round."""
        full = _full_precision(gold.value)
        is_whole = gold.value % 1 == 0 and gold.decimals < FEWEST_DECIMALS_ROUNDED_TO
        if gold.scale or not gold.value or is_whole:
            return [full]
        return [min(max(gold.decimals, FEWEST_DECIMALS_ROUNDED_TO), full)]

    def find(self, cell: str) -> str | None:
        """Return the gold cell that this one gives: the nearest, if several would do."""
        value = value_of(cell)
        if isinstance(value, Figure):
            return self.find_figure(value)
        if value in self._texts:
            return self._texts[value]
        count = count_of(cell)
        return self.find_figure(count) if count else None

    def find_figure(self, figure: Figure) -> str | None:
        """Return the gold cell nearest to a figure, among those that it rounds to."""
        candidates = []
        for decimals in self._decimals:
            for gold, cell in self._figures.get((decimals, rounded(figure.value, decimals)), ()):
                if may_be_same(gold.unit, figure.unit) and self.is_near(gold, figure):
                    candidates.append((abs(gold.value - figure.value), gold.unit != figure.unit, cell))
        return min(candidates)[-1] if candidates else None

    def is_near(self, gold: Figure, figure: Figure) -> bool:
        """Return whether a figure that rounds to the gold one may stand for it."""
        return True


@lru_cache(maxsize=65_536)
def value_of(cell: str) -> Figure | str:
    """Return a cell's figure, or else one spelling of its text or date."""
    return figure_of(one_line(cell)) or plain_text(cell)


def kind_of(cell: str) -> str:
    """Return what a cell holds: `number`, `date` or `text`."""
    if isinstance(value_of(cell), Figure):
        return "number"
    return "date" if read_date(cell) else "text"


def plain_text(text: str) -> str:
    """Return one spelling for a date, for a truth value, and for texts that differ only in case or spacing."""
    text = one_line(text)
    dates = {_MIDNIGHT.sub("", date) for date in read_date(text).values()}
    if len(dates) == 1:
        return dates.pop()
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _SYNONYMS.get(folded, folded)


def rounded(value: float, decimals: int) -> float:
    """Round as people do, a half away from zero. A whole number stays exact, however long it is."""
    if isinstance(value, int):
        return round(value, decimals)
    return round(value + math.copysign(10.0 ** -(decimals + 7), value), decimals)


def _full_precision(value: float) -> int:
    """Return the most decimals at which this value is compared."""
    if not value:
        return NOISE_DECIMALS
    leading_zeros = max(-math.floor(math.log10(abs(value))) - 1, 0)
    if leading_zeros >= NOISE_DECIMALS:
        return NOISE_DECIMALS
    return MOST_DECIMALS_COMPARED + leading_zeros
