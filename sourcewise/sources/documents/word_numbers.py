"""The numbers of a Word file's clauses and lists, which are not stored in its text but counted as it is shown."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element

_ROMAN = dict(zip((100, 90, 50, 40, 10, 9, 5, 4, 1), ("c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"), strict=True))
MOST_IN_LETTERS = 400


def attribute(element: Element | None, name: str = "val") -> str:
    found = (value for key, value in (() if element is None else element.items()) if key.rpartition("}")[2] == name)
    return next(found, "")


class Numbers:
    def __init__(self, numbering: Element, styles: Element) -> None:
        kinds = {attribute(each, "abstractNumId"): each for each in numbering.iterfind("{*}abstractNum")}
        self._levels = {
            attribute(each, "numId"): kinds[kind].findall("{*}lvl")
            for each in numbering.iterfind("{*}num")
            if (kind := attribute(each.find("{*}abstractNumId"))) in kinds
        }
        self._styles = {attribute(each, "styleId"): each.find("{*}pPr/{*}numPr") for each in styles}
        self._counts: dict[str, list[int]] = defaultdict(list)

    def next(self, paragraph: Element) -> str:
        """The label that this paragraph shows, with a space after it; or nothing."""
        own = paragraph.find("{*}pPr/{*}numPr")
        place = self._styles.get(attribute(paragraph.find("{*}pPr/{*}pStyle"))) if own is None else own
        if place is None:
            return ""
        listing, depth = attribute(place.find("{*}numId")), _integer(place.find("{*}ilvl"), 0)
        levels, counts = self._levels.get(listing, []), self._counts[listing]
        if depth >= len(levels):
            return ""
        if len(counts) > depth:
            counts[depth:] = [counts[depth] + 1]
        counts += [_integer(level.find("{*}start"), 1) for level in levels[len(counts) : depth + 1]]
        shown = [
            _written(count, attribute(level.find("{*}numFmt"))) for count, level in zip(counts, levels, strict=False)
        ]
        pattern = attribute(levels[depth].find("{*}lvlText"))
        label = re.sub(r"%([1-9])", lambda at: "".join(shown[int(at[1]) - 1 : int(at[1])]), pattern)
        return f"{label} " if "%" in pattern else "- "


def _integer(element: Element | None, default: int) -> int:
    return int(attribute(element)) if attribute(element).isdecimal() else default


def _written(count: int, style: str) -> str:
    if not style.endswith(("Letter", "Roman")) or not 0 < count < MOST_IN_LETTERS:
        return str(count)
    text = chr(ord("a") + (count - 1) % 26) * ((count - 1) // 26 + 1)
    if style.endswith("Roman"):
        text = ""
        for value, letters in _ROMAN.items():
            text, count = text + letters * (count // value), count % value
    return text.upper() if style.startswith("upper") else text
