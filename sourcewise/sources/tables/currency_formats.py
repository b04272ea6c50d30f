"""Finding XLSX columns whose cells are formatted in different currencies, which their stored values do not show."""

import re
from collections import defaultdict
from xml.etree import ElementTree

_STYLED_NUMBER = re.compile(rb'<c r="([A-Z]{1,3})\d+" s="(\d+)"(?: t="n")?>')
# Either [$€-407], or a bare sign; [$-409] names only a locale.
_CURRENCY = re.compile(r"\[\$([^\]-]+)|(?<!\[)([$€£¥₹₩₽])")


def currencies_by_style(styles: bytes) -> dict[int, str]:
    root = ElementTree.fromstring(styles)
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in root.iterfind("{*}numFmts/{*}numFmt")}
    found = (_CURRENCY.search(codes.get(style.get("numFmtId"), "")) for style in root.iterfind("{*}cellXfs/{*}xf"))
    return {at: sign[1] or sign[2] for at, sign in enumerate(found) if sign}


def mixed_currency_warnings(sheet: bytes, currencies: dict[int, str]) -> list[str]:
    by_column = defaultdict(set)
    for cell in _STYLED_NUMBER.finditer(sheet) if len(set(currencies.values())) > 1 else ():
        if sign := currencies.get(int(cell[2])):
            by_column[cell[1].decode()].add(sign)
    return [
        f"Column {column} is formatted in several currencies ({', '.join(sorted(signs))}), but only its numbers were "
        "read, so a sum would mix them. Put the currency in a column of its own."
        for column, signs in by_column.items()
        if len(signs) > 1
    ]
