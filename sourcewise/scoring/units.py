"""The units that a metric can tell apart. It converts none into another."""

import re
from collections import defaultdict
from typing import TypeAlias

Unit: TypeAlias = frozenset[str]
"""All that a spelling may stand for: `$` is any dollar. It is empty for a bare number."""

PERCENT: Unit = frozenset({"percent"})
_DOLLAR = "$|dollar|dollars"
_DEGREE = "°|degree|degrees"
_SPELLINGS = {
    "percent": "%|percent|per cent|pct",
    "usd": f"usd|us$|us dollars|{_DOLLAR}",
    "cad": f"cad|c$|{_DOLLAR}",
    "aud": f"aud|a$|{_DOLLAR}",
    "nzd": f"nzd|nz$|{_DOLLAR}",
    "hkd": f"hkd|hk$|{_DOLLAR}",
    "brl": "brl|r$",
    "eur": "eur|€|euro|euros",
    "gbp": "gbp|£|pound|pounds",
    "jpy": "jpy|¥|yen",
    "cny": "cny|¥|yuan",
    "inr": "inr|₹|rupee|rupees",
    "chf": "chf|franc|francs",
    "sek": "sek|kr|kr.",
    "nok": "nok|kr|kr.",
    "dkk": "dkk|kr|kr.",
    "pln": "pln|zł",
    "cent": "¢|cent|cents",
    "celsius": f"°c|° c|℃|celsius|degrees c|degrees celsius|{_DEGREE}",
    "fahrenheit": f"°f|° f|℉|fahrenheit|degrees f|degrees fahrenheit|{_DEGREE}",
    "milligram": "mg|milligram|milligrams",
    "gram": "g|gram|grams",
    "kilogram": "kg|kilo|kilos|kilogram|kilograms",
    "tonne": "ton|tons|tonne|tonnes",
    "pound": "lb|lbs|pound|pounds",
    "ounce": "oz|ounce|ounces",
    "millimetre": "mm|millimetre|millimetres|millimeter|millimeters",
    "centimetre": "cm|centimetre|centimetres|centimeter|centimeters",
    "metre": "m|metre|metres|meter|meters",
    "kilometre": "km|kilometre|kilometres|kilometer|kilometers",
    "inch": "inch|inches",
    "foot": "ft|foot|feet",
    "mile": "mi|mile|miles",
    "km/h": "km/h|kph|kilometres per hour|kilometers per hour",
    "mph": "mph|miles per hour|miles an hour",
    "millilitre": "ml|millilitre|millilitres|milliliter|milliliters",
    "litre": "l|litre|litres|liter|liters",
    "gallon": "gal|gallon|gallons",
    "millisecond": "ms|millisecond|milliseconds",
    "second": "sec|secs|second|seconds",
    "minute": "min|mins|minute|minutes",
    "hour": "h|hr|hrs|hour|hours",
    "day": "day|days",
    "week": "week|weeks",
    "month": "month|months",
    "year": "yr|yrs|year|years",
    "watt": "w|watt|watts",
    "volt": "v|volt|volts",
    **{name: name for name in ("kw", "gw", "kwh", "gwh")},
}


def _cased_symbols() -> dict[str, str]:
    """Return the unit of each symbol whose case matters: mW is not MW, and MB is not Mb."""
    units = {}
    for symbol in ("W", "Wh", "V", "Hz", "Pa", "J"):
        units[f"m{symbol}"] = f"milli-{symbol}"
        units[f"M{symbol}"] = f"mega-{symbol}"
    for prefix in "kKMGT":
        for symbol, name in (("B", "byte"), ("b", "bit")):
            unit = f"{prefix.lower()}-{name}"
            units[f"{prefix}{symbol}"] = unit
            units[f"{prefix}{symbol}ps"] = f"{unit}/s"
            units[f"{prefix}{symbol}/s"] = f"{unit}/s"
    return {symbol: unit for symbol, unit in units.items() if not symbol.islower()}


def _by_spelling() -> dict[str, Unit]:
    """Return all that each lower-case spelling may stand for. So `mw` is a milliwatt or a megawatt."""
    meanings = defaultdict(set)
    for name, spellings in _SPELLINGS.items():
        for spelling in spellings.split("|"):
            meanings[spelling].add(name)
    for symbol, name in _cased_symbols().items():
        meanings[symbol.lower()].add(name)
    return {spelling: frozenset(names) for spelling, names in meanings.items()}


_CASED_SYMBOLS = _cased_symbols()
_UNITS = _by_spelling()
UNIT = "|".join(map(re.escape, sorted(_UNITS, key=len, reverse=True)))
"""A pattern for any spelling, the longest first."""


def unit_named(spelling: str) -> Unit:
    """Return the unit that is spelled so. One that is not listed stands for itself."""
    if not spelling:
        return frozenset()
    if spelling in _CASED_SYMBOLS:
        return frozenset({_CASED_SYMBOLS[spelling]})
    spelling = spelling.lower()
    return _UNITS.get(spelling, frozenset({spelling}))


def may_be_same(one: Unit, other: Unit) -> bool:
    """Return whether two figures could be in one unit. A bare number could be in any: queries return no units."""
    return not one or not other or not one.isdisjoint(other)
