"""Running operations on the ends of a walk, and keeping the edges that each result rests on."""

import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from sourcewise.core.evidence import TripleEvidence
from sourcewise.core.text import fold
from sourcewise.sources.graph.graph import TYPE, Edge, Step
from sourcewise.sources.graph.linking import nodes_named
from sourcewise.sources.graph.measures import Measure, as_number, holds, measure_of, order_of
from sourcewise.sources.graph.operations import COMBINING, COMPARING, ITSELF, PERIODS, Operation, OperationError
from sourcewise.sources.graph.secrets import safe_value
from sourcewise.sources.graph.walk import Walk

MOST_NODES_WITH_EVIDENCE = 200
MOST_EDGES_OF_A_NODE = 200


class Trail(NamedTuple):
    """Why a node is there: it is, or comes from, this end of this walk, by these edges."""

    walk: Walk
    end: int
    edges: tuple[Edge, ...] = ()
    twins: "tuple[Trail, ...] | None" = ()
    """Other ways to the same node, as two songs reach one length. None stands for all of the walk's own."""

    def by(self, *edges: Edge) -> "Trail":
        return self._replace(edges=(*self.edges, *edges[:MOST_EDGES_OF_A_NODE]))


@dataclass(frozen=True)
class Computed:
    """Some nodes; or, once they are counted or tested, `result`, with the trails that it rests on."""

    walk: Walk
    nodes: dict[int, Trail]
    result: list[Any] | None = None
    grounds: Sequence[Trail] = ()
    """Trails that bear on the answer though their nodes are no part of it."""
    notes: Sequence[str] = ()
    caveat: str = ""
    """What the model assumed, or why the graph cannot answer."""
    columns: Sequence[str] = ()

    @classmethod
    def of(cls, walk: Walk) -> "Computed":
        return cls(walk, {end: Trail(walk, end, twins=None) for end in walk.nodes})

    @property
    def values(self) -> list[Any]:
        labels = map(self.walk.graph.index.label, self.nodes)
        return list(dict.fromkeys(labels)) if self.result is None else self.result

    def evidence(self) -> list[TripleEvidence]:
        trails = [*islice(self.nodes.values(), MOST_NODES_WITH_EVIDENCE), *self.grounds[:MOST_NODES_WITH_EVIDENCE]]
        ends = defaultdict[int, list[Trail]](list)
        for trail in trails:
            ends[id(trail.walk)].append(trail)
        routes = (triple for same in ends.values() for triple in same[0].walk.triples([each.end for each in same]))
        facts = self.walk.graph.evidence_for(edge for trail in trails for edge in trail.edges)
        return list(dict.fromkeys([*routes, *facts]))


def compute(start: Computed, operations: Sequence[Operation]) -> Computed:
    """Raises `OperationError` for an operation that does not suit the nodes."""
    done = start
    for at, operation in enumerate(operations):
        if operation.verb in (*COMPARING, *COMBINING):
            other = compute(Computed.of(_from(start.walk, operation.value)), operations[:at])
            done = (_compared if operation.verb in COMPARING else _combined)(done, other, operation)
        elif operation.period:
            done = _by_period(done, operation)
        elif _returns_from_measures(done, operations[:at], operation):
            done = _holders(done)
        else:
            done = _STEPS[operation.verb](done, operation)
    return done


def _from(walk: Walk, name: str) -> Walk:
    """The same relations, followed from the entity of this name."""
    return walk.restarted(_named(walk, name))


def _named(walk: Walk, name: str) -> tuple[int, ...]:
    if not (nodes := nodes_named(walk.graph, name)):
        raise OperationError(f"The graph has nothing named {name!r}.")
    return nodes


def _facts(done: Computed, node: int, step: Step | None) -> dict[int, list[Edge]]:
    """The nodes that an attribute leads to, each with its edges."""
    if step is None:
        return {node: []}
    return {route[-1][2]: route for route in Walk(done.walk.graph, (node,)).follow(step).last_routes()}


def _measures(done: Computed, node: int, operation: Operation) -> list[tuple[Measure, list[Edge]]]:
    facts = _facts(done, node, operation.attribute)
    if operation.counts:
        return [(Decimal(len(facts)), [edge for route in facts.values() for edge in route])]
    found = ((measure_of(done.walk.graph.index.label(other)), route) for other, route in facts.items())
    return [(measure, route) for measure, route in found if measure is not None]


def _measured(done: Computed, operation: Operation) -> tuple[Computed, dict[int, list[tuple[Measure, list[Edge]]]]]:
    """The measures of the nodes that have any, with a note on the rest."""
    found = {node: measures for node in done.nodes if (measures := _measures(done, node, operation))}
    name = operation.attribute or ITSELF
    if done.nodes and not found:
        raise OperationError(f"None of them has a number or a date as its {name}.")
    missing = len(done.nodes) - len(found)
    notes = [f"Left out {missing:,} of {len(done.nodes):,} that have no number or date as their {name}"] * bool(missing)
    return replace(done, notes=[*done.notes, *notes]), found


def _keep(done: Computed, operation: Operation) -> Computed:
    if operation.comparator in ("=", "!=") and not operation.counts:
        return _keep_by_name(done, operation)
    wanted = measure_of(operation.value)
    if wanted is None:  # as in "before Abbey Road"
        wanted, trail = _measure_of_another(done, operation)
        done = replace(done, grounds=[*done.grounds, trail])
    done, found = _measured(done, operation)
    kept, tested = {}, []
    for node, measures in found.items():
        passing = [edges for measure, edges in measures if holds(measure, operation.comparator, wanted)]
        if passing:
            kept[node] = done.nodes[node].by(*passing[0])
        tested.append(done.nodes[node].by(*measures[0][1]))
    return replace(done, nodes=kept, grounds=[*done.grounds, *(() if kept else tested)])


def _measure_of_another(done: Computed, operation: Operation) -> tuple[Measure, Trail]:
    walk = Walk(done.walk.graph, _named(done.walk, operation.value))
    other = Computed.of(walk if operation.attribute else _from(done.walk, operation.value))
    for node, trail in other.nodes.items():
        for measure, edges in _measures(other, node, operation):
            return measure, trail.by(*edges)
    raise OperationError(f"{operation.value!r} has no number or date to compare with.")


def _keep_by_name(done: Computed, operation: Operation) -> Computed:
    last_steps = (operation.attribute,) if operation.attribute else done.walk.last_hop
    done, is_named = _matcher(done, operation.value, with_subclasses=TYPE in last_steps)
    kept = {}
    for node, trail in done.nodes.items():
        facts = _facts(done, node, operation.attribute)
        matches = [edges for other, edges in facts.items() if is_named(other)]
        if bool(matches) == (operation.comparator == "="):
            kept[node] = trail.by(*next(iter(matches or facts.values()), ()))
    return replace(done, nodes=kept, grounds=[*done.grounds, *(() if kept else done.nodes.values())])


def _matcher(done: Computed, name: str, *, with_subclasses: bool) -> tuple[Computed, Callable[[int], bool]]:
    """A test for the nodes that have this name, number or date; and `done`, with what is to be said of the name."""
    label, wanted = done.walk.graph.index.label, measure_of(name)
    named = nodes_named(done.walk.graph, name) if wanted is None else ()
    if wanted is None and not named:
        done = replace(done, notes=[*done.notes, f"The graph has nothing named {name!r}"])
    accepted = set(named)
    if with_subclasses:
        accepted.update(subclass for node in named for subclass in done.walk.graph.index.subclasses(node))

    def matches(node: int) -> bool:
        if wanted is not None and (own := measure_of(label(node))) is not None:
            return holds(own, "=", wanted)
        return node in accepted or fold(label(node)) == fold(name)

    return done, matches


def _rank(done: Computed, operation: Operation) -> Computed:
    """Those that tie with the last place are all kept."""
    done, found = _measured(done, operation)
    key, is_highest = (
        order_of([each for measures in found.values() for each, _ in measures]),
        operation.verb == "highest",
    )
    best = {node: (max if is_highest else min)(each, key=lambda pair: key(pair[0])) for node, each in found.items()}
    ranked, places = sorted(best, key=lambda node: key(best[node][0]), reverse=is_highest), int(operation.value or 1)
    tied = [node for node in ranked[places:] if best[node][0] == best[ranked[places - 1]][0]]
    return replace(done, nodes={node: done.nodes[node].by(*best[node][1]) for node in [*ranked[:places], *tied]})


def _groups(done: Computed, operation: Operation) -> dict[int, list[Trail]]:
    """The nodes by their values of the attribute, the largest group first."""
    groups = defaultdict[int, list[Trail]](list)
    for node, trail in done.nodes.items():
        for other, edges in _facts(done, node, operation.attribute).items():
            groups[other].append(trail.by(*edges))
    if done.nodes and not groups:
        raise OperationError(f"None of them has {operation.attribute}.")
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def _as_one(trails: list[Trail]) -> Trail:
    """Ways that end with the same edge are one way."""
    first, *others = {trail.edges[-1:]: trail._replace(twins=()) for trail in trails}.values()
    return first._replace(twins=tuple(others))


def _ways(done: Computed) -> dict[int, list[Trail]]:
    """Every way to each node."""
    routes, before = defaultdict[int, list[Trail]](list), done.walk.previous
    for route in done.walk.last_routes() if any(trail.twins is None for trail in done.nodes.values()) else ():
        routes[route[-1][2]].append(Trail(before or done.walk, route[0][0], tuple(route)))
    return {node: routes[node] if trail.twins is None else [trail, *trail.twins] for node, trail in done.nodes.items()}


def _follow(done: Computed, operation: Operation) -> Computed:
    return replace(done, nodes={node: _as_one(trails) for node, trails in _groups(done, operation).items()})


def _returns_from_measures(done: Computed, earlier: Sequence[Operation], operation: Operation) -> bool:
    """Whether it goes back from numbers or dates that were just ranked or tested, to ask whose they are."""
    walk = done.walk
    if operation.verb != "follow" or len(walk.hops) < 2 or not earlier:
        return False
    if any(each.verb not in ("keep", "highest", "lowest") or each.attribute for each in earlier):
        return False
    is_reversed = any(step.reverse == operation.attribute for step in walk.last_hop)
    return is_reversed and all(measure_of(walk.graph.index.label(node)) is not None for node in done.nodes)


def _holders(done: Computed) -> Computed:
    """Return the nodes that the walk came through. The top salary in Sales may also be paid elsewhere."""
    return replace(done, nodes={way.end: way for ways in _ways(done).values() for way in ways})


def _commonest(done: Computed, operation: Operation) -> Computed:
    groups = _groups(done, operation)
    most = max(map(len, groups.values()), default=0)
    winners = {node: trails for node, trails in groups.items() if len(trails) == most}
    others = [trail for trails in winners.values() for trail in trails[1:]]
    return replace(done, nodes={node: trails[0] for node, trails in winners.items()}, grounds=[*done.grounds, *others])


def _count_by(done: Computed, operation: Operation) -> Computed:
    groups, label = _groups(done, operation), done.walk.graph.index.label
    rows = [[label(node), len(trails)] for node, trails in groups.items()]
    grounds = [trail for trails in groups.values() for trail in trails]
    return replace(done, nodes={}, result=rows, columns=[operation.measure, "count"], grounds=grounds)


def _by_period(done: Computed, operation: Operation) -> Computed:
    """`count by` or `commonest` on the years or months of dates, in the order of time."""
    done, terms = _terms(done, operation)
    length, groups = PERIODS[operation.period], defaultdict[str, dict[object, Trail]](dict)
    for measure, trail in terms:
        if len(period := str(measure)[:length]) < length or (isinstance(measure, Decimal) and str(measure) != period):
            shown = safe_value(operation.attribute or done.walk.last_hop[0], str(measure))
            raise OperationError(f"{shown} has no {operation.period}.")
        # A thing with two dates in one period counts once.
        groups[period].setdefault(trail.edges[-1][0] if operation.attribute else object(), trail)
    rows = [[_as_cell(period), len(groups[period])] for period in sorted(groups)]
    if operation.verb == "count by":
        grounds = [trail for _, trail in terms]
        return replace(done, nodes={}, result=rows, columns=[operation.period, "count"], grounds=grounds)
    most = max((count for _, count in rows), default=0)
    winners = [period for period, count in rows if count == most]
    return replace(
        done, nodes={}, result=winners, grounds=[each for won in winners for each in groups[str(won)].values()]
    )


def _show(done: Computed, operation: Operation) -> Computed:
    label, nodes, rows = done.walk.graph.index.label, {}, list[Any]()
    for node, trail in done.nodes.items():
        facts = _facts(done, node, operation.attribute)
        nodes[node] = trail.by(*(edge for route in facts.values() for edge in route))
        rows += [[label(node), _as_cell(label(other))] for other in facts] or [[label(node), None]]
    return replace(done, nodes=nodes, result=rows, columns=["name", operation.measure])


def _as_cell(label: str) -> Any:
    return as_number(measure) if isinstance(measure := measure_of(label), Decimal) else label


def _scaled(done: Computed, operation: Operation) -> Computed:
    factor, numbers = Decimal(operation.value), [measure_of(str(value)) for value in done.values]
    if not factor or not all(isinstance(each, Decimal) for each in numbers):
        raise OperationError(f"`{operation}` needs numbers, and a factor other than 0.")
    scale = operator.mul if operation.verb == "multiply by" else operator.truediv
    return replace(done, result=[as_number(scale(each, factor)) for each in numbers])


def _terms(done: Computed, operation: Operation) -> tuple[Computed, list[tuple[Measure, Trail]]]:
    """Each measure, as often as it was reached."""
    done, found = _measured(done, operation)
    ways = _ways(done) if operation.attribute is None else {node: [trail] for node, trail in done.nodes.items()}
    terms = [(measure, way.by(*edges)) for node, each in found.items() for measure, edges in each for way in ways[node]]
    return done, terms


def _total(done: Computed, operation: Operation) -> Computed:
    done, terms = _terms(done, operation)
    if any(isinstance(measure, str) for measure, _ in terms):
        raise OperationError("Dates cannot be added up.")
    total = sum((Decimal(measure) for measure, _ in terms), Decimal(0))
    result = [as_number(total / (len(terms) if operation.verb == "average" else 1))] if terms else []
    return replace(done, nodes={}, result=result, grounds=[*done.grounds, *(trail for _, trail in terms)])


def _includes(done: Computed, operation: Operation) -> Computed:
    found = _keep(done, Operation("keep", comparator="=", value=operation.value))
    return replace(found, result=[bool(found.nodes)])


def _combined(done: Computed, other: Computed, operation: Operation) -> Computed:
    if operation.verb == "or":
        ways = [_ways(done), _ways(other)]
        nodes = {**done.nodes, **other.nodes}
        return replace(
            done, nodes={node: _as_one([way for each in ways for way in each.get(node, ())]) for node in nodes}
        )
    if operation.verb == "without":
        return replace(done, nodes={node: trail for node, trail in done.nodes.items() if node not in other.nodes})
    shared = {node: trail for node, trail in done.nodes.items() if node in other.nodes}
    return replace(done, nodes=shared, grounds=[*done.grounds, *(other.nodes[node] for node in shared)])


def _compared(done: Computed, other: Computed, operation: Operation) -> Computed:
    """Each side's one number or date is compared; or else how many nodes it has."""
    sides = [[measure_of(str(value)) for value in side.values] for side in (done, other)]
    measures = [each for side in sides for each in side if each is not None]
    if len(measures) == 2 and all(len(side) == 1 for side in sides):
        mine, theirs = measures
    elif done.result is not None or len(measures) == len(sides[0] + sides[1]):
        raise OperationError("Each side needs just one number or date, to be compared.")
    else:
        mine, theirs = Decimal(len(done.nodes)), Decimal(len(other.nodes))
    if operation.verb == "difference":
        result: list[Any] = [_difference(mine, theirs)]
    else:
        comparator, label = ">=" if operation.verb == "higher" else "<=", done.walk.graph.index.label
        wins = holds(mine, comparator, theirs), holds(theirs, comparator, mine)
        result = [label(side.walk.origin[0]) for side, won in zip((done, other), wins, strict=True) if won]
    return replace(done, result=result, grounds=[*done.grounds, *other.nodes.values(), *other.grounds])


def _difference(one: Measure, other: Measure) -> int | float | str:
    if isinstance(one, Decimal) and isinstance(other, Decimal):
        return as_number(abs(one - other))
    try:
        return f"{abs(date.fromisoformat(str(one)[:10]) - date.fromisoformat(str(other)[:10])).days} days"
    except ValueError:
        raise OperationError("A difference needs two numbers, or two whole dates.") from None


_STEPS: dict[str, Callable[[Computed, Operation], Computed]] = {
    "keep": _keep,
    "highest": _rank,
    "lowest": _rank,
    "follow": _follow,
    "commonest": _commonest,
    "count by": _count_by,
    "count": lambda done, _: replace(done, result=[len(done.nodes)]),
    "sum": _total,
    "average": _total,
    "show": _show,
    "multiply by": _scaled,
    "divide by": _scaled,
    "any": lambda done, _: replace(done, result=[bool(done.nodes)]),
    "includes": _includes,
}
