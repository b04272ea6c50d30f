"""The operations that count, add up, scale and compare."""

from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any

from sourcewise.sources.graph.computing.computed import Computed
from sourcewise.sources.graph.computing.facts import collect_terms
from sourcewise.sources.graph.measures import Measure, as_number, holds, measure_of
from sourcewise.sources.graph.operations import Operation, OperationError

DAY_LENGTH = len("1967-05-26")


def count(current: Computed, operation: Operation) -> Computed:
    """Count the nodes."""
    return replace(current, result=[len(current.nodes)])


def total(current: Computed, operation: Operation) -> Computed:
    """Give the sum or the average of the nodes' numbers."""
    current, terms = collect_terms(current, operation)
    if not terms:
        return replace(current, nodes={}, result=[])
    amount = Decimal(0)
    for measure, _ in terms:
        if isinstance(measure, str):
            raise OperationError("Dates cannot be added up.")
        amount += measure
    if operation.verb == "average":
        amount /= len(terms)
    trails = [trail for _, trail in terms]
    return replace(current, nodes={}, result=[as_number(amount)], grounds=[*current.grounds, *trails])


def scale(current: Computed, operation: Operation) -> Computed:
    """Multiply or divide each value by a factor."""
    factor = Decimal(operation.value)
    measures = _values_as_measures(current)
    numbers = [measure for measure in measures if isinstance(measure, Decimal)]
    if not factor or len(numbers) < len(measures):
        raise OperationError(f"`{operation}` needs numbers, and a factor other than 0.")
    if operation.verb == "multiply by":
        return replace(current, result=[as_number(number * factor) for number in numbers])
    return replace(current, result=[as_number(number / factor) for number in numbers])


def compare(current: Computed, other: Computed, operation: Operation) -> Computed:
    """Name the side that is higher or lower, or both in a tie; or give the difference between them."""
    first, second = _compared_measures(current, other)
    result: list[Any] = []
    if operation.verb == "difference":
        result.append(_difference(first, second))
    else:
        comparator = ">=" if operation.verb == "higher" else "<="
        if holds(first, comparator, second):
            result.append(current.label(current.walk.origin[0]))
        if holds(second, comparator, first):
            result.append(other.label(other.walk.origin[0]))
    return replace(current, result=result, grounds=[*current.grounds, *other.nodes.values(), *other.grounds])


def _compared_measures(current: Computed, other: Computed) -> tuple[Measure, Measure]:
    """Return each side's one number or date; or else, for sides that hold things, how many each has."""
    first = _values_as_measures(current)
    second = _values_as_measures(other)
    if len(first) == len(second) == 1 and first[0] is not None and second[0] is not None:
        return first[0], second[0]
    if current.result is not None or None not in first + second:
        raise OperationError("Each side needs just one number or date, to be compared.")
    return Decimal(len(current.nodes)), Decimal(len(other.nodes))


def _values_as_measures(computed: Computed) -> list[Measure | None]:
    return [measure_of(str(value)) for value in computed.values]


def _difference(first: Measure, second: Measure) -> int | float | str:
    if isinstance(first, Decimal) and isinstance(second, Decimal):
        return as_number(abs(first - second))
    try:
        first_day = date.fromisoformat(str(first)[:DAY_LENGTH])
        second_day = date.fromisoformat(str(second)[:DAY_LENGTH])
    except ValueError:
        raise OperationError("A difference needs two numbers, or two whole dates.") from None
    return f"{abs(first_day - second_day).days} days"
