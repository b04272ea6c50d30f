"""Number formats that make a code of a number, such as `00000` for a zip code or `"INV-"0000`."""

import re
from functools import lru_cache

_BRACKETED = re.compile(r"\[[^\]]*\]|_.")
_UP_TO = re.compile(r"\[<(=?)(\d+)\]")
_TOKEN = re.compile(r'"([^"]*)"|\\(.)|(.)')
_PLACE = "\0"
"""Stands for a digit in a mask. A zero would not do: one in quotes is text."""
_CODE_MASK = re.compile(rf"(?:[^\W_]+[-_/ #]*|[#(])?{_PLACE}[-./ ){_PLACE}]*{_PLACE}")


def is_code_format(number_format: str) -> bool:
    """Tell whether a number format makes a code of its number."""
    return bool(_mask(number_format.split(";")[0]))


def shown_code(value: float, number_format: str) -> str | None:
    """Return the code that a format shows for a number, or None if it shows an ordinary number."""
    if value < 0 or not value.is_integer():
        return None
    mask = _mask(_section_for(value, number_format))
    if not mask:
        return None
    literals = mask.split(_PLACE)
    places = len(literals) - 1
    digits = str(int(value)).zfill(places)
    surplus = len(digits) - places
    groups = [digits[: surplus + 1], *digits[surplus + 1 :], ""]
    return "".join(literal + group for literal, group in zip(literals, groups, strict=True))


def _section_for(value: float, number_format: str) -> str:
    """Choose among a format's sections, as for `[<=99999]00000;00000-0000`."""
    sections = number_format.split(";")
    for section in sections:
        limit = _UP_TO.search(section)
        if not limit or value < int(limit[2]) + len(limit[1]):
            return section
    return sections[-1]


@lru_cache(maxsize=256)
def _mask(section: str) -> str:
    """Return what a section shows, with a placeholder for each digit; nothing if it is not a code's."""
    mask = ""
    for quoted, escaped, bare in _TOKEN.findall(_BRACKETED.sub("", section)):
        if bare == "0" or (bare == "#" and _PLACE in mask):
            mask += _PLACE
        elif bare in ("", "-", " ", "(", ")"):
            mask += quoted + escaped + bare
        else:
            return ""
    return mask if _CODE_MASK.fullmatch(mask) else ""
