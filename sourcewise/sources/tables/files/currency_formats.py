"""Finding XLSX columns whose cells are formatted in different currencies, which their stored values do not show."""

import re
from collections import defaultdict

_STYLED_NUMBER = re.compile(rb'<c r="([A-Z]{1,3})\d+" s="(\d+)"(?: t="n")?>')
# Either [$€-407], or a bare sign; [$-409] names only a locale.
_CURRENCY = re.compile(r"\[\$([^\]-]+)|(?<!\[)([$€£¥₹₩₽])")


def mixed_currency_warnings(sheet: bytes, number_formats: dict[int, str]) -> list[str]:
    """Warn of each such column in a sheet's XML, given the number format of each style."""
    currencies = {}
    for style, number_format in number_formats.items():
        sign = _CURRENCY.search(number_format)
        if sign:
            currencies[style] = sign[1] or sign[2]
    if len(set(currencies.values())) < 2:
        return []
    by_column = defaultdict(set)
    for cell in _STYLED_NUMBER.finditer(sheet):
        if int(cell[2]) in currencies:
            by_column[cell[1].decode()].add(currencies[int(cell[2])])
    return [
        f"Column {column} is formatted in several currencies ({', '.join(sorted(signs))}), but only its numbers were "
        "read, so a sum would mix them. Put the currency in a column of its own."
        for column, signs in by_column.items()
        if len(signs) > 1
    ]
