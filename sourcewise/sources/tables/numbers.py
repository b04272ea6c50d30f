"""Numbers as people write them: with separators, currency signs, percent signs and accountants' brackets."""

import math
import re
from typing import NamedTuple

MOST_DIGITS = 18
SHORTEST_PHONE_NUMBER = 8
_CURRENCY = (
    r"(?:US|[ARC]|HK|NZ)?\$|[€£¥₹₩₽₺₪฿₴]|(?:USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|BRL|kr\.?|zł|Kč)"
)
_WRITTEN = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−–])?\s?(?P<before>{_CURRENCY})?\s*(?P<inner>[-−(])?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,'’\s]*[0-9])?)(?P<exponent>[eE][-+]?[0-9]{{1,3}})?(?P<trailing>-)?"
    rf"\s?(?P<after>%|{_CURRENCY})?(?P<close>\))?"
)
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－％￥", "0123456789.,-%¥")
_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"(0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})?(?:[{mark}](\d+))?"
    )
    for mark, group in (".,", ",.")
}


class Number(NamedTuple):
    """A number as it was written, with its currency or percent sign as its `unit`."""

    values: dict[str, int | float]
    """What the text means under each decimal mark that it allows: `1,200` has two meanings."""
    unit: str


def read_number(text: str) -> Number | None:
    """Read a number. Return None for anything else, including codes that only look like numbers.

    Those are numbers with leading zeros, phone numbers and long ids.
    """
    parts = _WRITTEN.fullmatch(text if text.isascii() else text.translate(_FULL_WIDTH))
    if not parts:
        return None
    bracketed = bool(parts["open"] or parts["inner"] == "(")
    if bracketed != bool(parts["close"]) or (parts["before"] and parts["after"]):
        return None
    if parts["sign"] == "+" and len(parts["digits"]) >= SHORTEST_PHONE_NUMBER and not re.search("[.,]", text):
        return None
    if re.fullmatch(r"[0-9]+E[0-9]+", text):  # a product code, more likely than a power of ten
        return None
    negative = bracketed or parts["inner"] or parts["trailing"] or (parts["sign"] or "+") != "+"
    values: dict[str, int | float] = {}
    for mark, pattern in _BY_DECIMAL_MARK.items():
        digits = pattern.fullmatch(parts["digits"])
        if not digits:
            continue
        whole = re.sub(r"\D", "", digits[1] or "0")
        fraction = digits[2]
        is_whole = fraction is None and not parts["exponent"]
        if len(whole) > MOST_DIGITS and is_whole:
            return None
        value = int(whole) if is_whole else float(f"{whole}.{fraction or 0}{parts['exponent'] or ''}")
        if math.isfinite(value):
            values[mark] = -value if negative else value
    if not values:
        return None
    return Number(values, parts["before"] or parts["after"] or "")
