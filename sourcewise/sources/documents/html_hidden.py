"""Taking out of a parsed page what a browser does not show."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

MOST_RULES = 2000
_UNSEEN = (
    "head, script, style, template, noscript, svg, nav, rt, rp, del, datalist, annotation, annotation-xml, "
    ".katex-html, [hidden]"
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_BRACE = re.compile(r"([^{}]*)([{}]|\Z)")
_DECLARATION = re.compile(r"(?<![\w-])(display|visibility)\s*:\s*([\w-]+)", re.IGNORECASE)
_USERS_ACTION = re.compile(r":(?:hover|checked|target|focus(?:-within)?)")
_HIDING = ("none", "hidden", "collapse")


def remove_unseen(tree: Any) -> None:
    """Remove scripts, navigation, deletions, and what the page's own styles hide."""
    hidden = _hidden_by_styles(tree)
    for node in reversed(tree.css("body *") if hidden else []):
        # MathML is hidden where a picture of it is shown instead.
        if node.mem_id in hidden and [each.tag for each in node.iter()] != ["math"]:
            node.decompose()
    for node in reversed(tree.css(_UNSEEN)):
        if node.tag not in ("html", "body"):  # a script would have shown a hidden page
            node.decompose()


def _hidden_by_styles(tree: Any) -> set[int]:
    """Return the nodes that their own style hides, or that a rule hides and none shows.

    Linked sheets are not fetched.
    """
    sheets = [] if tree.css_first("script") else tree.css("style")
    rules = [rule for sheet in sheets for rule in _rules(sheet)][:MOST_RULES]
    hidden = set[int]()
    for selector, hides in rules:
        if hides:
            hidden |= _matches(tree, selector)
    for selector, hides in rules:
        if hidden and not hides:
            hidden -= _matches(tree, _USERS_ACTION.sub("", selector))

    for node in tree.css("[style]"):
        hides_itself = _hides(node.attributes["style"] or "")
        if hides_itself:
            hidden.add(node.mem_id)
        elif hides_itself is not None:
            hidden.discard(node.mem_id)
    return hidden


def _rules(sheet: Any) -> Iterator[tuple[str, bool]]:
    """Yield the selector of each rule that hides or shows, and whether it hides.

    One for only some screens never does.
    """
    is_for_all = (sheet.attributes.get("media") or "all") in ("all", "screen")
    selectors = []
    for text, brace in _BRACE.findall(_COMMENT.sub("", sheet.text())):
        if brace == "{":
            selectors.append(text.rpartition(";")[2].strip())
        elif selectors:
            selector = selectors.pop()
            hides = _hides(text)
            if hides is False or (hides and is_for_all and not selectors):
                yield selector, hides


def _hides(declarations: str) -> bool | None:
    """Tell whether some declarations hide or show; None if they say nothing on it."""
    last_values = {name.lower(): value.lower() for name, value in _DECLARATION.findall(declarations)}
    if not last_values:
        return None
    return any(value in _HIDING for value in last_values.values())


def _matches(tree: Any, selector: str) -> set[int]:
    from selectolax.lexbor import SelectolaxError

    with suppress(SelectolaxError):
        return {node.mem_id for node in tree.css(selector)}
    return set()
