"""Running operations on the ends of a walk, and keeping the edges that each result rests on."""

from collections.abc import Callable, Sequence

from sourcewise.sources.graph.computing import arithmetic, filtering, grouping
from sourcewise.sources.graph.computing.computed import MOST_NODES_WITH_EVIDENCE, Computed, Trail
from sourcewise.sources.graph.computing.facts import same_walk_from
from sourcewise.sources.graph.operations import COMBINING, COMPARING, Operation

__all__ = ["MOST_NODES_WITH_EVIDENCE", "Computed", "Trail", "compute"]

_FUNCTIONS: dict[str, Callable[[Computed, Operation], Computed]] = {
    "keep": filtering.keep,
    "highest": filtering.rank,
    "lowest": filtering.rank,
    "any": filtering.has_any,
    "includes": filtering.includes,
    "follow": grouping.follow,
    "show": grouping.show,
    "commonest": grouping.commonest,
    "count by": grouping.count_by,
    "count": arithmetic.count,
    "sum": arithmetic.total,
    "average": arithmetic.total,
    "multiply by": arithmetic.scale,
    "divide by": arithmetic.scale,
}


def compute(start: Computed, operations: Sequence[Operation]) -> Computed:
    """Apply the operations in order. Raise `OperationError` for one that does not suit the nodes."""
    current = start
    for position, operation in enumerate(operations):
        earlier = operations[:position]
        if operation.verb in COMPARING:
            current = arithmetic.compare(current, _other_side(start, earlier, operation.value), operation)
        elif operation.verb in COMBINING:
            current = filtering.combine(current, _other_side(start, earlier, operation.value), operation)
        elif operation.period:
            current = grouping.by_period(current, operation)
        elif grouping.asks_for_holders(current, earlier, operation):
            current = grouping.holders(current)
        else:
            current = _FUNCTIONS[operation.verb](current, operation)
    return current


def _other_side(start: Computed, operations: Sequence[Operation], name: str) -> Computed:
    """Return what the same relations and operations give for the entity of this name."""
    return compute(Computed.of(same_walk_from(start.walk, name)), operations)
