"""Formulas as one line of text, in which a fraction, a power or a root keeps its mark: 3/4, x^2, √(a+b)."""

import re
from collections.abc import Callable
from typing import Any

from sourcewise.core.text import one_line

_SIMPLE = r"(?:\d+(?:\.\d+)?|[^\W\d])"
_LATEX_FRACTION = re.compile(rf"(\d)? ?\\frac\{{({_SIMPLE})\}}\{{({_SIMPLE})\}}(?=(\w)?)")
_LATEX_SCRIPT = re.compile(rf"([_^])\{{({_SIMPLE})\}}(?!\w)")


def _part(text: str) -> str:
    return text if re.fullmatch(rf"{_SIMPLE}|\([^()]*\)|\W", text) else f"({text})"


def _scripts(*marks: str) -> Callable[[list[str]], str]:
    return lambda parts: (
        _part(parts[0]) + "".join(mark + _part(each) for mark, each in zip(marks, parts[1:], strict=False))
    )


_MATHML: dict[str, Callable[[list[str]], str]] = {
    "mfrac": lambda parts: f" {'/'.join(map(_part, parts))} ",
    "msqrt": lambda parts: f"√({''.join(parts)})",
    "mroot": lambda parts: f"{_part(parts[0])}^(1/{_part(parts[-1])})",
    "mfenced": lambda parts: f"({', '.join(parts)})",
    "mtr": ", ".join,
    "mtable": "; ".join,
    **dict.fromkeys(("msup", "mover"), _scripts("^")),
    **dict.fromkeys(("msub", "munder"), _scripts("_")),
    **dict.fromkeys(("msubsup", "munderover"), _scripts("_", "^")),
}


def write_out_formulas(tree: Any) -> None:
    """Replace the MathML of a parsed page, from the inside out."""
    for node in reversed(tree.css(", ".join(_MATHML))):
        parts = [text for each in node.iter(include_text=True) if (text := one_line(each.text()))]
        is_a_script = node.tag.startswith(("msu", "mover", "munder"))
        node.replace_with(_MATHML[node.tag](parts or [""]) + " " * is_a_script)


def plain_latex(text: str) -> str:
    """Simple fractions and powers without their braces. Models read the rest as LaTeX."""

    def fraction(found: re.Match[str]) -> str:
        whole, above, below, after = found.groups("")
        return f"{whole}{' ' * bool(whole or found[0].startswith(' '))}{above}/{below}{' ' * bool(after)}"

    return _LATEX_SCRIPT.sub(r"\1\2", _LATEX_FRACTION.sub(fraction, text))
