"""Formulas as one line of text, in which a fraction, a power or a root keeps its mark: 3/4, x^2, √(a+b)."""

import re
from typing import Any

from sourcewise.core.text import one_line

_SIMPLE = r"(?:\d+(?:\.\d+)?|[^\W\d])"
_LATEX_FRACTION = re.compile(rf"(\d)? ?\\frac\{{({_SIMPLE})\}}\{{({_SIMPLE})\}}(?=(\w)?)")
_LATEX_SCRIPT = re.compile(rf"([_^])\{{({_SIMPLE})\}}(?!\w)")
_SCRIPT_MARKS = {"msup": "^", "mover": "^", "msub": "_", "munder": "_", "msubsup": "_^", "munderover": "_^"}
_MATHML_TAGS = ("mfrac", "msqrt", "mroot", "mfenced", "mtr", "mtable", *_SCRIPT_MARKS)


def write_out_formulas(tree: Any) -> None:
    """Replace the MathML of a parsed page with text, from the inside out."""
    for node in reversed(tree.css(", ".join(_MATHML_TAGS))):
        texts = [one_line(child.text()) for child in node.iter(include_text=True)]
        parts = [text for text in texts if text]
        node.replace_with(_mathml_text(node.tag, parts or [""]))


def _mathml_text(tag: str, parts: list[str]) -> str:
    if tag == "mfrac":
        return f" {'/'.join(map(_bracketed, parts))} "
    if tag == "msqrt":
        return f"√({''.join(parts)})"
    if tag == "mroot":
        return f"{_bracketed(parts[0])}^(1/{_bracketed(parts[-1])})"
    if tag == "mfenced":
        return f"({', '.join(parts)})"
    if tag == "mtr":
        return ", ".join(parts)
    if tag == "mtable":
        return "; ".join(parts)
    text = _bracketed(parts[0])
    for mark, script in zip(_SCRIPT_MARKS[tag], parts[1:], strict=False):
        text += mark + _bracketed(script)
    return f"{text} "


def _bracketed(text: str) -> str:
    """Put brackets around a part of a formula, unless it is plainly one piece."""
    if re.fullmatch(rf"{_SIMPLE}|\([^()]*\)|\W", text):
        return text
    return f"({text})"


def plain_latex(text: str) -> str:
    """Write simple fractions and powers without their braces. Models read the rest as LaTeX."""
    text = _LATEX_FRACTION.sub(_plain_fraction, text)
    return _LATEX_SCRIPT.sub(r"\1\2", text)


def _plain_fraction(found: re.Match[str]) -> str:
    whole, numerator, denominator, following = found.groups("")
    text = f"{numerator}/{denominator}"
    if whole or found[0].startswith(" "):
        text = f"{whole} {text}"
    if following:
        text += " "
    return text
