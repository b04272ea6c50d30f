"""Writing a Word file's automatic numbers into its text, as Word shows them (ECMA-376, section 17.9).

Docling counts headings and lists apart, and rewrites most decimal formats, so contracts cite clauses that it lacks.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from sourcewise.sources.documents.list_numbers import list_number
from sourcewise.sources.documents.office.word import W, is_switched_on, text_run, value_of

NUMBERING_PART = "word/numbering.xml"
STYLES_PART = "word/styles.xml"
LEVELS = 9
NO_LIST = "0"
_PLACEHOLDER = re.compile(r"%([1-9])")


@dataclass(frozen=True)
class Level:
    """How one level of a list is numbered. `template` has %1 for the first level's number, and so on."""

    template: str = ""
    style: str = "decimal"
    start: int = 0
    is_legal: bool = False
    """Whether every number in the template is in digits, as "Section 2.01" is under "Article II"."""
    restarts_after: int = LEVELS
    """It starts again after an item of any of the first so many levels, if that is above it."""
    paragraph_style: str | None = None


@dataclass
class NumberedList:
    """Lists with one `definition` share their counters. `restarts` are the starts that this one still has to set."""

    definition: str
    levels: list[Level]
    restarts: dict[int, int] = field(default_factory=dict)


class Numbering:
    """The lists of a Word file, with the number that each has reached. `numbering` and `styles` are its parts."""

    def __init__(self, numbering: Any, styles: Any) -> None:
        self._styles = {style.get(f"{W}styleId"): style for style in styles.iterfind(f"{W}style")}
        definitions = {each.get(f"{W}abstractNumId"): each for each in numbering.iterfind(f"{W}abstractNum")}
        self._lists = {each.get(f"{W}numId"): _list(each, definitions) for each in numbering.iterfind(f"{W}num")}
        self._counters = defaultdict[str, dict[int, int]](dict)

    def write_numbers(self, root: Any) -> None:
        """Put each numbered paragraph's number before its text, and take it out of its list. Bullets stay."""
        for paragraph in list(root.iter(f"{W}p")):
            identifier, depth = self._place(paragraph)
            listing = self._lists.get(identifier)
            if listing is None or listing.levels[depth].style == "bullet":
                continue
            number = self._next(listing, depth) if _is_counted(paragraph) else ""
            _leave_list(paragraph)
            if number and _has_content(paragraph):
                paragraph.insert(1, text_run(paragraph, f"{number} "))

    def _place(self, paragraph: Any) -> tuple[str | None, int]:
        """Return the paragraph's list and level: its own, or else its style's, or those of that style's base."""
        owners = [paragraph, *self._style_chain(value_of(paragraph, f"{W}pPr/{W}pStyle"))]
        identifier = next(filter(None, (value_of(each, f"{W}pPr/{W}numPr/{W}numId") for each in owners)), None)
        levels = self._lists[identifier].levels if identifier in self._lists else []
        linked = {level.paragraph_style: depth for depth, level in enumerate(levels) if level.paragraph_style}
        for owner in owners:
            if owner.get(f"{W}styleId") in linked:
                return identifier, linked[owner.get(f"{W}styleId")]
            depth = _number(owner, f"{W}pPr/{W}numPr/{W}ilvl", -1)
            if depth >= 0:
                return identifier, min(depth, LEVELS - 1)
        return identifier, 0

    def _style_chain(self, name: str | None) -> Iterator[Any]:
        seen = set()
        while name in self._styles and name not in seen:
            seen.add(name)
            yield self._styles[name]
            name = value_of(self._styles[name], f"{W}basedOn")

    def _next(self, listing: NumberedList, depth: int) -> str:
        """Count one more item at this level, and return its number."""
        levels = listing.levels
        counters = self._counters[listing.definition]
        for above in range(depth):
            counters.setdefault(above, levels[above].start)
        if depth in listing.restarts:
            counters[depth] = listing.restarts.pop(depth)
        elif depth in counters:
            counters[depth] += 1
        else:
            counters[depth] = levels[depth].start
        for below in range(depth + 1, LEVELS):
            if depth < levels[below].restarts_after:
                counters.pop(below, None)

        def number(placeholder: re.Match[str]) -> str:
            at = int(placeholder[1]) - 1
            style = levels[at].style
            if levels[depth].is_legal and style != "decimalZero":
                style = "decimal"
            return list_number(counters.get(at, levels[at].start), style)

        return _PLACEHOLDER.sub(number, levels[depth].template).strip()


def _list(element: Any, definitions: dict[str, Any]) -> NumberedList:
    identifier = value_of(element, f"{W}abstractNumId") or ""
    # A definition may only point to a list style, whose levels another one holds.
    style = value_of(definitions[identifier], f"{W}numStyleLink") if identifier in definitions else None
    for other, definition in definitions.items():
        if style and value_of(definition, f"{W}styleLink") == style:
            identifier = other

    declared = list(definitions[identifier].iterfind(f"{W}lvl")) if identifier in definitions else []
    declared += element.iterfind(f"{W}lvlOverride/{W}lvl")
    by_depth = {each.get(f"{W}ilvl"): _level(each) for each in declared}
    levels = [by_depth.get(str(depth), Level()) for depth in range(LEVELS)]
    restarts = {}
    for depth in range(LEVELS):
        start = _number(element, f"{W}lvlOverride[@{W}ilvl='{depth}']/{W}startOverride", -1)
        if start >= 0:
            restarts[depth] = start
            levels[depth] = replace(levels[depth], start=start)
    return NumberedList(identifier, levels, restarts)


def _level(element: Any) -> Level:
    template = element.find(f"{W}lvlText")
    return Level(
        template="" if template is None else template.get(f"{W}val", ""),
        style=value_of(element, f".//{W}numFmt") or "decimal",
        start=_number(element, f"{W}start", 0),
        is_legal=is_switched_on(element, f"{W}isLgl"),
        restarts_after=_number(element, f"{W}lvlRestart", LEVELS),
        paragraph_style=value_of(element, f"{W}pStyle"),
    )


def _number(parent: Any, path: str, default: int) -> int:
    value = value_of(parent, path) or ""
    return int(value) if value.isdecimal() else default


def _is_counted(paragraph: Any) -> bool:
    """Tell whether a paragraph takes a number.

    A deleted or hidden paragraph has no number, nor has an empty one that only ends a section, nor a second copy.
    """
    is_gone = any(is_switched_on(paragraph, f"{W}pPr/{W}rPr/{W}{mark}") for mark in ("del", "moveFrom", "vanish"))
    ends_section = paragraph.find(f"{W}pPr/{W}sectPr") is not None
    if (is_gone or ends_section) and not _has_content(paragraph):
        return False
    in_deleted_row = any(is_switched_on(row, f"{W}trPr/{W}del") for row in paragraph.iterancestors(f"{W}tr"))
    return not in_deleted_row and next(paragraph.iterancestors("{*}Fallback"), None) is None


def _has_content(paragraph: Any) -> bool:
    """Tell whether it shows any text. In a table's cell the number may be all that there is to show."""
    for text in paragraph.iter("{*}t"):
        is_moved = next(text.iterancestors(f"{W}moveFrom"), None) is not None
        if (text.text or "").strip() and not is_moved and not is_switched_on(text.getparent(), f"{W}rPr/{W}vanish"):
            return True
    return bool(paragraph.getparent().tag == f"{W}tc")


def _leave_list(paragraph: Any) -> None:
    from lxml import etree

    properties = paragraph.find(f"{W}pPr")
    if properties is None:
        properties = paragraph.makeelement(f"{W}pPr")
        paragraph.insert(0, properties)
    etree.strip_elements(properties, f"{W}numPr")
    etree.SubElement(etree.SubElement(properties, f"{W}numPr"), f"{W}numId", {f"{W}val": NO_LIST})
