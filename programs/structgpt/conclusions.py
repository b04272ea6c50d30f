"""A sentence about some results. Code checks its figures, and does the arithmetic that it holds in braces."""

import re
from collections.abc import Sequence
from decimal import Decimal

from sourcewise.programs.mixed.calculation import CalculationError, calculate
from sourcewise.programs.mixed.quantities import Quantity, unfounded_figures

CONSTANTS = "1 100"
"""What a calculation may use besides the results' figures, to make a change or a percentage."""
DIGITS_OF_A_SMALL_NUMBER = 3
_CALCULATION = re.compile(r"\{+([^{}]*)\}+")


def unfounded_in(sentence: str, known: Sequence[str]) -> list[str]:
    """Return the figures that none of the `known` texts gives, and the calculations that cannot be done."""
    unfounded = unfounded_figures(_CALCULATION.sub(" _ ", sentence), known)
    for expression in _CALCULATION.findall(sentence):
        unfounded += unfounded_figures(expression, [*known, CONSTANTS])
        if _value_of(expression) is None:
            unfounded.append(f"{{{expression}}}")
    return list(dict.fromkeys(unfounded))


def filled_in(sentence: str) -> str:
    """Return a sentence that has nothing unfounded, with each calculation's value in its place."""
    return _CALCULATION.sub(lambda found: _in_figures(_value_of(found[1]) or Decimal(0)), sentence)


def _value_of(expression: str) -> Decimal | None:
    try:
        result, _ = calculate(expression, {}, lambda value, name: None)
    except CalculationError:
        return None
    return result.amount if isinstance(result, Quantity) else None


def _in_figures(amount: Decimal) -> str:
    """Write a number to two decimals at most, or to three digits if it is small."""
    if 0 < abs(amount) < 1:
        return f"{float(amount):.{DIGITS_OF_A_SMALL_NUMBER}g}"
    return f"{amount:,.2f}".rstrip("0").removesuffix(".")
