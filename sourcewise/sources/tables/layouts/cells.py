"""What a cell looks like, as far as that shows where a table's header and body lie."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, zip_longest
from typing import Literal

from sourcewise.sources.tables.dates import read_date
from sourcewise.sources.tables.grid import Line
from sourcewise.sources.tables.numbers import read_number

ValueKind = Literal["number", "date"]
LEAST_SHARE_OF_VALUES = 0.6
LONGEST_STEP_IN_YEARS = 10
MOST_WORDS_OF_A_USUAL_NAME = 4
FEWEST_WORDS_OF_A_SENTENCE = 3
FEWEST_WORDS_WITHOUT_A_FULL_STOP = 6

_YEAR = re.compile(r"(19|20)\d\d")
_PLACEHOLDER = re.compile(
    r"[-–—.?*:…#/]+|[xXFE]|\[\w{1,3}\]|\(\w{1,2}\)|#[A-Z/0]+[!?]?|[<>~≈≤≥] ?\d.*|-?\d[\d.,]* ?[*†‡]+"
    r"|(?i:n/?a|n\.[ad]\.?|nan|nil|null|none|tb[acd]|unknown|pending|missing|absent|closed|cancell?ed|withheld"
    r"|suppressed|free|no data|not \w+( \w+)?|see .*)"
)
_SYMBOL_UNIT = re.compile(r"[$€£¥%]|[A-Z]{3}|[(\[][^\d]{1,12}[)\]]|k?[gm]|[cm]m|°[CF]")
_MONEY = r"(?:[a-z]{0,2}[$€£¥]|usd|eur|gbp|chf|jpy|cad|aud|dollars|euros?|pounds)"
_SCALE = re.compile(
    rf"[(\[]?(?:(?:all )?(?:figures|amounts|values) (?:are )?)?(?:in )?(?:{_MONEY} ?(?:in )?)?"
    rf"(?:thousands?|millions?|billions?|per ?cent|['’]000s?|000s|(?<=[$€£¥])(?:000|k|m|mn|bn))"
    rf"(?: {_MONEY}| tonnes| persons| of .*|,? (?:except|unless) .*)?[)\]]?",
    re.IGNORECASE,
)
_UNIT = re.compile(
    rf"[(\[]?(?:in )?(?:{_MONEY} ?(?:k|m|mn|mio\.?|bn)?|%|°[CF]"
    r"|number|no\.|units|persons|people|percentage|index|rate|ratio"
    r"|years|days|hours|minutes|seconds|tonnes|tons|hectares|litres"
    r"|[kmg]wh?|k?m[²³23]?|m/s|km/h|ha|[km]?g|m?l|lbs?|pcs)[)\]]?",
    re.IGNORECASE,
)
_COLUMN_WORDS = """
account address age amount area author balance branch brand category city class client code colour color comment
company contact cost count country county currency customer date day definition department description district
division email employee event geo geography grade group id item job key label language level location manager meaning
measure model month name no note number office order owner period person phone place position price priority product
project province qty quantity quarter rank rate ref region result role room salary sales score sector segment site size
sku staff state status store subject supplier symbol task team term time title town type unit value vendor version week
year zip zone
"""
# `Team` names a column, whereas `Team A` and `Room 12` are values.
PLAIN_COLUMN_NAMES = frozenset(
    spell(word) for word in set(_COLUMN_WORDS.split()) - {"no"} for spell in (str.lower, str.title, str.upper)
)
_COLUMN_WORD = re.compile(rf"(?<![a-z])(?:{'|'.join(_COLUMN_WORDS.split())})s?(?![a-z])(?! ?\w$| \d)", re.IGNORECASE)


@lru_cache(maxsize=4096)
def value_kind(cell: str) -> ValueKind | None:
    """Return whether a cell is a number or a date; None if it is neither."""
    if read_number(cell):
        return "number"
    return "date" if read_date(cell) else None


def is_value(cell: str) -> bool:
    """Tell whether a cell is a number or a date."""
    return value_kind(cell) is not None


def is_year(cell: str) -> bool:
    """Tell whether a cell could be a year."""
    return bool(_YEAR.fullmatch(cell))


def mentions_a_year(text: str) -> bool:
    """Tell whether a text has a year in it."""
    return bool(_YEAR.search(text))


def is_period(cell: str) -> bool:
    """Tell whether a value could also name a column, as years and dates do."""
    return is_year(cell) or value_kind(cell) == "date"


def is_placeholder(cell: str) -> bool:
    """Tell whether a text is one that stands where a figure would, such as `n/a` or `<5`."""
    return bool(_PLACEHOLDER.fullmatch(cell))


def is_symbol_unit(cell: str) -> bool:
    """Tell whether a text is a unit's short symbol, such as `%` or `(kg)`."""
    return bool(_SYMBOL_UNIT.fullmatch(cell))


def is_scale(cell: str) -> bool:
    """Tell whether a text gives the scale of figures, such as `£'000` or `In millions of CHF`."""
    return bool(_SCALE.fullmatch(cell))


def is_unit(cell: str) -> bool:
    """Tell whether a text gives a unit or a scale."""
    return is_scale(cell) or bool(_UNIT.fullmatch(cell))


def is_sentence(text: str) -> bool:
    """Tell whether a text is a sentence, rather than a label."""
    words = len(text.split())
    return words >= FEWEST_WORDS_WITHOUT_A_FULL_STOP or (words >= FEWEST_WORDS_OF_A_SENTENCE and text.endswith("."))


def is_column_word(cell: str) -> bool:
    """Tell whether a text is a usual name for a column: where all cells are text, little else shows a header."""
    return len(cell.split()) <= MOST_WORDS_OF_A_USUAL_NAME and bool(_COLUMN_WORD.search(cell))


def is_figure(cell: str) -> bool:
    """Tell whether a cell is a value that could not name a column."""
    return value_kind(cell) == "number" and not is_year(cell)


def has_figures(line: Line) -> bool:
    """Tell whether a row holds any figure."""
    return any(map(is_figure, line.texts))


def value_columns(body: Sequence[Line]) -> dict[int, ValueKind]:
    """Return what each column holds, for those that hold mostly numbers or dates."""
    # A row of one text is a label, which says nothing of its column.
    rows = [line.cells for line in body if not line.is_lone or is_value(line.texts[0])]
    found = {}
    for column, cells in enumerate(zip_longest(*rows, fillvalue="")):
        kinds = Counter(value_kind(cell) for cell in cells if cell and (is_value(cell) or not is_placeholder(cell)))
        for kind, count in kinds.items():
            if kind and count > LEAST_SHARE_OF_VALUES * kinds.total():
                found[column] = kind
    return found


def names_periods(line: Line, columns: Sequence[int], below: Line) -> bool:
    """Tell whether a row's cells in these columns are years or dates that stand over something else."""
    for column in columns:
        cell = line.cell(column)
        under = below.cell(column)
        is_year_over_other = is_year(cell) and not is_year(under)
        is_date_over_other = value_kind(cell) == "date" and value_kind(under) != "date"
        if not (is_year_over_other or is_date_over_other):
            return False
    return True


def are_successive_years(cells: Sequence[str]) -> bool:
    """Tell years from amounts that look like them: `2030, 2031` from `2000, 1950`."""
    years = sorted({int(cell) for cell in cells if is_year(cell)})
    steps = {later - earlier for earlier, later in pairwise(years)}
    return 1 in steps or (len(years) > 2 and max(steps) <= LONGEST_STEP_IN_YEARS)
