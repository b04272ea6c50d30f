"""Numbers with something after them: a unit, a magnitude, or the mark of a footnote."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from sourcewise.sources.tables.numbers import read_number

_MAGNITUDE_WORDS = {"thousand": 1e3, "million": 1e6, "mn": 1e6, "billion": 1e9, "bn": 1e9, "trillion": 1e12, "tn": 1e12}
_MAGNITUDE_LETTERS = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}
_MAGNITUDES_OF_MONEY = {**_MAGNITUDE_WORDS, "k": 1e3, "m": 1e6, "mm": 1e6, "b": 1e9}
_FAMILIES: tuple[dict[str, float], ...] = (
    {"mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "tonne": 1e6, "oz": 28.349523125, "lb": 453.59237},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344, "mile": 1609.344},
    {"ml": 1e-3, "cl": 1e-2, "l": 1, "litre": 1, "liter": 1},
    {"ms": 1e-3, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
    | {"day": 86_400, "week": 604_800},
    {"month": 1, "year": 12, "yr": 12},
    {"kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40},
    {"W": 1, "kW": 1e3, "MW": 1e6, "GW": 1e9},
    {"Wh": 1, "kWh": 1e3, "MWh": 1e6, "GWh": 1e9},
    {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9},
    {"m²": 1, "m2": 1, "sqm": 1, "ha": 1e4, "km²": 1e6, "km2": 1e6},
    {"km/h": 1, "kph": 1, "mph": 1.609344, "m/s": 3.6},
    *({unit: 1.0} for unit in ("°", "°C", "°F", "m³", "m3", "V", "mAh", "hPa", "kcal", "hp", "cc", "px", "pc", "dB")),
)
_KNOWN_UNITS = {unit.lower(): unit for family in _FAMILIES for unit in family}
_NOT_UNITS = {"am", "pm"}
_SYMBOL_MARK = re.compile(
    r"(?:[~≈]|(?:ca?|approx|about)\.? )\s*(.+)|(.*?[\d%)])\s*(?:[*†‡§#^⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾ᵃᵇᶜᵈᵉᵖʳ]+|(?:\[\w{1,2}\])+)"
)
_LETTER_MARK = re.compile(r"(.*[\d%])(?:\s*\([a-zA-Z]\)|[pre])")
_FLAGGED = re.compile(r"(.*[\d%])\s+(?:[PRE]|[bcdepru]|[bde][dep]{1,2})")  # provisional, revised, estimated, a break
_SUFFIXED = re.compile(r"(?P<number>.*?\d)(?P<space>\s*)(?P<suffix>(?:[^\W\d]|°)[\w/°]{0,14})\.?")
_DECADE = re.compile(r"(?:1[0-9]|20)[0-9]0s")
LONGEST_QUANTITY = 48


class Quantity(NamedTuple):
    """A number in a cell, and what is written beside it."""

    values: dict[str, int | float]
    """What it means under each decimal mark that it allows."""
    unit: str = ""
    has_symbol_mark: bool = False
    has_letter_mark: bool = False


@dataclass(frozen=True)
class CommonUnit:
    """The one unit in which a column's quantities are stored."""

    name: str
    factors: dict[str, float]
    """What a value in each unit is multiplied by. A cell in any other unit is not one of the column's numbers."""


def read_quantity(text: str) -> Quantity | None:
    """Read `12`, `$1.2M`, `9 kg` or `120*`. None for anything else."""
    number = read_number(text)
    if number:
        return Quantity(number.values, number.unit)
    if len(text) > LONGEST_QUANTITY:
        return None
    marked = _SYMBOL_MARK.fullmatch(text) or _FLAGGED.fullmatch(text)
    if marked:
        quantity = read_quantity(marked[marked.lastindex or 1])
        return quantity._replace(has_symbol_mark=True) if quantity else None
    marked = _LETTER_MARK.fullmatch(text)
    number = read_number(marked[1]) if marked else None
    if number:
        return Quantity(number.values, number.unit, has_letter_mark=True)
    return _with_suffix(text)


def _with_suffix(text: str) -> Quantity | None:
    parts = _SUFFIXED.fullmatch(text)
    number = read_number(parts["number"]) if parts else None
    if not parts or not number or _DECADE.fullmatch(text):
        return None
    suffix = parts["suffix"]
    magnitude = (_MAGNITUDES_OF_MONEY if number.unit else _MAGNITUDE_WORDS).get(suffix.lower())
    if magnitude:
        return Quantity({mark: scaled(value, magnitude) for mark, value in number.values.items()}, number.unit)
    unit = "" if number.unit else _unit_named(suffix, is_spaced=bool(parts["space"]))
    return Quantity(number.values, unit) if unit else None


def _unit_named(suffix: str, *, is_spaced: bool) -> str:
    """Return the unit's usual spelling; empty if the suffix is none, as in the seat 12L or the address 3 Main."""
    if suffix in _MAGNITUDE_LETTERS:
        return suffix
    if len(suffix) == 1 and suffix.isupper() and not is_spaced:
        return ""
    known = _KNOWN_UNITS.get(suffix.lower()) or _KNOWN_UNITS.get(suffix.lower().removesuffix("s"))
    if known:
        return known
    is_a_word = is_spaced and len(suffix) > 1 and suffix.isalpha() and suffix.islower() and suffix not in _NOT_UNITS
    return suffix if is_a_word else ""


def scaled(value: float, factor: float) -> int | float:
    """Return the product, without binary rounding, and whole if it can be."""
    product = float(f"{value * factor:.15g}")
    return int(product) if product.is_integer() and abs(product) < 2**53 else product


def common_unit(counts: Counter[str]) -> CommonUnit | None:
    """Return the unit in which a column's numbers can all be given, from how many have each. None if they cannot be."""
    units = {unit for unit in counts if unit}
    words = {unit for unit in units if unit.islower() and unit.isalpha() and not _is_known(unit)}
    if words and len({unit.removesuffix("s") for unit in counts}) == 1:
        return CommonUnit(max(words, key=len), dict.fromkeys(words, 1))
    units -= words  # "3 dozen" among plain numbers
    if units <= {"B"}:  # the flat 12B
        return CommonUnit("", {"": 1})
    if units <= _MAGNITUDE_LETTERS.keys() and (len(counts) > 1 or units != {"K"}):  # alone, K may be kelvin
        return CommonUnit("", {"": 1, **_MAGNITUDE_LETTERS})
    commonest = max(sorted(units), key=counts.__getitem__)
    if len(units) == 1 and not (commonest == "%" and "" in counts):
        return CommonUnit(commonest, {"": 1, commonest: 1})
    for family in _FAMILIES:
        if units <= family.keys() and "" not in counts:
            return CommonUnit(commonest, {unit: family[unit] / family[commonest] for unit in units})
    return None


def _is_known(unit: str) -> bool:
    return unit.lower() in _KNOWN_UNITS or unit in _MAGNITUDE_LETTERS or bool(read_number(f"1 {unit}"))
