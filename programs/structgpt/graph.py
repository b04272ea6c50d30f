"""StructGPT on graphs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from sourcewise.core.answer import Answer
from sourcewise.core.errors import SetupError
from sourcewise.core.evidence import TripleEvidence
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip
from sourcewise.lm.metering import metered, warn
from sourcewise.lm.parts import Part, runs_on_a_small_model, stage_in
from sourcewise.lm.stage import Stage
from sourcewise.programs.base import in_words
from sourcewise.programs.structgpt.graph_prompts import most_relevant, relations_text
from sourcewise.programs.structgpt.guiding import MOST_OFFERED, Guide, aims_within_reach, telling_paths
from sourcewise.programs.structgpt.near_names import NameJudge, lacking
from sourcewise.programs.structgpt.operating import Operator
from sourcewise.programs.structgpt.options import sets_in_words
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.signatures.structgpt import (
    AIM_EXAMPLES,
    NONE,
    NOTHING_FOLLOWED,
    Aim,
    ChooseAim,
    JudgeSufficiency,
    SelectAnswers,
    SelectConstraint,
    SelectPath,
    SelectRelations,
    SelectSet,
)
from sourcewise.sources.graph.computing import MOST_NODES_WITH_EVIDENCE, Computed, Trail, compute
from sourcewise.sources.graph.constraints import conditions
from sourcewise.sources.graph.graph import BACKWARDS, TYPE, Graph, Step
from sourcewise.sources.graph.linking import MASK, Link, NearName, link, near_name, nodes_named, other_link
from sourcewise.sources.graph.measures import measure_of
from sourcewise.sources.graph.operations import Operation, OperationError, written
from sourcewise.sources.graph.secrets import is_secret, safe_triple
from sourcewise.sources.graph.sets import is_a_type, whole_sets
from sourcewise.sources.graph.walk import Walk

LIST = "look up"
RANK = "superlative"
TEST = "yes or no"
AIMS = get_args(Aim)
_FULL_NAME = re.compile(r"\b[A-Z]\w+(?: [A-Z]\w+)+")
_CAPITALISED = re.compile(r"\b[A-Z][a-z]+")
LONGEST_TRIPLE = 240
MOST_CANDIDATES_NAMED = 12
MOST_ANSWERS_TO_CHOOSE_FROM = 12


class Reached(NamedTuple):
    """`then` is what the model means to do with the walk's ends; empty if it has not said."""

    walk: Walk
    entity: Link | None = None
    then: str = ""
    is_stepwise: bool = False


class _NotInGraphError(Exception):
    """The model has found that a name in the question is not the stored one that resembles it."""

    def __init__(self, name: NearName) -> None:
        super().__init__(name.written)
        self.name = name


class GraphReader(Part):
    """The model chooses relations and operations; the answers are whatever the graph then gives."""

    def __init__(self, settings: StructGPTSettings) -> None:
        super().__init__()
        self.settings = settings
        position, k, fewer = ("question", "followed"), settings.demos, (settings.demos + 1) // 2
        self.select_path = Stage(SelectPath, "graph.select_path", shows=("question",), k=k)
        self.choose_aim = Stage(ChooseAim, "graph.choose_aim", shows=("question",), k=fewer, examples=AIM_EXAMPLES)
        self.select_set = Stage(SelectSet, "graph.select_set", shows=("question",), k=k)
        self.select_relations = Stage(
            SelectRelations, "graph.select_relations", shows=position, matches=position, k=fewer
        )
        # Matched on the question alone, the judge sees one question at each of its hops: "no" beside "yes".
        self.judge = Stage(JudgeSufficiency, "graph.judge", shows=position, k=k)
        self.select_constraint = Stage(
            SelectConstraint, "graph.select_constraint", shows=(*position, "conditions"), k=fewer
        )
        self.guide = Guide(settings.demos)
        self.operate = Operator(settings.demos)
        self.select_answers = Stage(SelectAnswers, "graph.select_answers")
        self.means = NameJudge()

    def forward(self, sources: Sequence[Graph], question: str, choices: Sequence[str] = ()) -> Answer:
        (graph,) = sources
        try:
            return self._answer(graph, question, choices)
        except _NotInGraphError as refusal:
            return lacking(refusal.name)

    def _answer(self, graph: Graph, question: str, choices: Sequence[str]) -> Answer:
        linked = link(graph, question)
        with metered() as meter:
            reached = self._reach(graph, question, linked)
        if reached is None:
            return _unanswered(
                graph, linked, next((said for call in meter.stages if (said := call.outputs.get("caveat"))), "")
            )
        walk, entity, then, is_stepwise = reached
        names = _other_names(question, entity, linked)
        then = then or self._aim(entity.masked if entity else question, names)
        if entity and then == TEST and not names:
            # Or "Did X direct Titanic?" would be true of any director, where the graph lacks that film.
            names = _CAPITALISED.findall(entity.masked[1:])
        steps = [f"Linked {entity.mention!r} to {', '.join(Walk(graph, entity.nodes).labels())}"] if entity else []
        steps.append(f"Followed {walk.path}" if entity else _describe_set(walk))

        found, operations = self._constrained(reached._replace(then=then), steps), list[Operation]()
        is_whole = len(found.nodes) == len(walk.nodes)
        if then != LIST and self.settings.strategy != "nearest":
            if runs_on_a_small_model(self.operate):
                found = compute(found, operations := self.guide.operations(question, found, then, names))
            else:
                found, operations = self.operate(found, question, relations_text(graph, question, walk.last_hop))
            steps += [*[f"Computed {written(operations)}"] * bool(operations), *found.notes]
        for name in _near_names_in(graph, operations):
            self._confirm(question, name)
            for warning in name.warnings():
                warn(warning)
        if entity and operations and is_whole and walk.leads_back():
            found = self._with_or_without_itself(entity, found, operations, steps)
        if entity and is_stepwise and not operations:
            found = self._select_answers(entity, found)

        values, evidence = in_words(found.values, choices), found.evidence()
        answer = Answer.of(values, evidence=evidence, steps=steps, caveat=found.caveat, columns=found.columns)
        answer.warnings = _warnings(reached, found, operations)
        answer.fallback = is_stepwise and self.settings.strategy in ("path", "nearest")
        return answer

    def _reach(self, graph: Graph, question: str, entity: Link | None) -> Reached | None:
        """From an entity, or else from a whole set. A doubtful name may be an everyday word, so both are tried."""
        if entity is None:
            return self._whole_set(graph, question)
        if is_a_type(graph, entity.nodes):
            return self._from_a_type(graph, entity)
        if entity.is_sure:
            return self._from_either(graph, entity)
        if not question.islower():
            return self._whole_set(graph, question) or self._from_either(graph, entity)
        # Where nothing has capitals, their lack says nothing.
        try:
            reached = self._from_either(graph, entity)
        except _NotInGraphError:
            reached = self._whole_set(graph, question)
            if reached is None:
                raise
        return reached or self._whole_set(graph, question)

    def _confirm(self, question: str, name: NearName | None) -> None:
        """Raise `_NotInGraphError` unless the model takes a near name for the stored one. The control asks no model."""
        if name and self.settings.strategy != "nearest" and not self.means(question, name):
            raise _NotInGraphError(name)

    def _from_a_type(self, graph: Graph, entity: Link) -> Reached | None:
        """A question that names a class is about its members, or else about its place among the other classes."""
        reached = self._whole_set(graph, entity.question, entity.nodes)
        index = graph.index
        if reached is None and any(index.subclasses(node) or index.superclasses(node) for node in entity.nodes):
            return self._from_either(graph, entity)
        return reached

    def _from_either(self, graph: Graph, entity: Link) -> Reached | None:
        """From the entity, or else from another that the question names."""
        self._confirm(entity.question, entity.near)
        if entity.candidates:
            return self._from_namesakes(graph, entity)
        reached = self._from(graph, entity)
        if reached:
            return reached
        other = other_link(graph, entity)
        if other is None or other.candidates:
            return None
        self._confirm(other.question, other.near)
        return self._from(graph, other)

    def _from_namesakes(self, graph: Graph, entity: Link) -> Reached | None:
        """The path settles which is meant if only one of them has its first relation."""
        steps = {node: frozenset(graph.index.steps_at(node)) for node in entity.nodes}
        if len(set(steps.values())) == 1 or not (reached := self._from(graph, entity)):
            return None
        fitting = tuple(node for node in entity.nodes if reached.walk.hops[0][0].first in steps[node])
        one = replace(entity, nodes=fitting, candidates=())
        return reached._replace(walk=reached.walk.restarted(fitting), entity=one) if len(fitting) == 1 else None

    def _from(self, graph: Graph, entity: Link) -> Reached | None:
        start, strategy = Walk(graph, entity.nodes), self.settings.strategy
        paths = None if strategy == "stepwise" else start.paths(self.settings.max_hops, self.settings.max_paths)
        if paths is not None:
            path, then = self._select_path(entity, paths, graph)
            return Reached(paths[path], entity, then) if path in paths else None
        if strategy in ("path", "nearest"):
            warn(f"There are more than max_paths={self.settings.max_paths} paths, so the graph was read stepwise.")
        walk = self._stepwise(entity, start)
        return Reached(walk, entity, is_stepwise=True) if walk else None

    def _select_path(self, entity: Link, paths: dict[str, Walk], graph: Graph) -> tuple[str, str]:
        """A whole path in one call, and what is then to be done."""
        question, aim = entity.masked, ""
        relations = relations_text(graph, question, (step for each in paths.values() for step in each.last_hop))
        if self.settings.strategy != "nearest" and runs_on_a_small_model(self.select_path):
            paths, aim = telling_paths(paths), self._aim(question, _other_names(entity.question, entity, None))
            # Words need the kinds of thing that a relation joins; and demonstrations teach a path better.
            can_look_up = TYPE.relation in graph.index.relations and not stage_in(self.select_path).demos
            if (aim != LIST or can_look_up) and sum(len(each.hops) == 1 for each in paths.values()) <= MOST_OFFERED:
                return self.guide.path(question, paths, is_the_answer=aim == LIST) or NONE, aim
        inputs = {"relations": relations, "question": question, "paths": [*paths, NONE]}
        if self.settings.strategy != "nearest":
            reply = self.select_path(**inputs)
            return reply.path, aim or reply.get("then", "")
        if not (stage := stage_in(self.select_path)).demos:
            raise SetupError("strategy=nearest copies a demonstration, so it needs a program compiled with `labels`.")
        demos = stage.nearest(**inputs)
        return demos[-1]["path"] if demos else NONE, LIST

    def _aim(self, question: str, names: Sequence[str]) -> str:
        aims = aims_within_reach(AIMS, names) if runs_on_a_small_model(self.choose_aim) else list(AIMS)
        return str(self.choose_aim(question=question, aims=aims).aim)

    def _whole_set(self, graph: Graph, question: str, named: Sequence[int] = ()) -> Reached | None:
        if self.settings.strategy == "nearest":
            return None
        sets = whole_sets(graph, named)
        if runs_on_a_small_model(self.select_set) and len(sets_in_words(graph, sets)) <= MOST_OFFERED:
            return Reached(walk) if (walk := self.guide.whole_set(question, graph, sets)) else None
        steps = most_relevant(question, map(Step, graph.index.relations))
        ends = [name for step in steps for name in (str(step), str(step.reverse))]
        types = [name for name in sets if name.removeprefix(BACKWARDS) not in graph.index.relations]
        inputs = {"relations": relations_text(graph, question, steps), "types": ", ".join(types)}
        reply = self.select_set(**inputs, question=question, sets=[NONE, *types, *ends])
        return Reached(sets[reply.chosen_set](), then=reply.get("then", "")) if reply.chosen_set != NONE else None

    def _stepwise(self, entity: Link, walk: Walk) -> Walk | None:
        """The paper's loop: select relations, fetch their triples, and stop once they suffice."""
        question = entity.masked
        for _ in range(self.settings.max_hops):
            candidates = {str(step): step for step in most_relevant(question, walk.relations())}
            if not candidates:
                break
            relations = relations_text(walk.graph, question, candidates.values())
            chosen = self.select_relations(
                relations=relations, question=question, followed=followed(walk), candidates=[*candidates, NONE]
            ).chosen
            if not (steps := [candidates[name] for name in chosen if name in candidates]):
                break
            walk = walk.follow(*steps)
            if self.judge(triples=self._judged(entity, walk), question=question, followed=followed(walk)).suffices:
                return walk
        return None

    def _judged(self, entity: Link, walk: Walk) -> str:
        """One triple shows what kind of thing was reached; more only distract a small model."""
        triples = walk.triples(walk.nodes[: self.settings.triples_judged])
        shown = triples if self.settings.triples_judged > 1 else triples[-1:]
        return _triples_text(walk.graph, shown).replace(entity.mention, MASK)

    def _constrained(self, reached: Reached, steps: list[str]) -> Computed:
        """Let the model pick a condition that the question mentions. Operations cannot test a mediator's facts."""
        walk, entity, then, _ = reached
        is_wanted = entity and (then == LIST or walk.graph.has_mediators) and self.settings.strategy != "nearest"
        if not (entity and is_wanted and (possible := conditions(walk, entity.masked, by_date=then == RANK))):
            return Computed.of(walk)
        inputs = {"question": entity.masked, "followed": walk.path, "conditions": [*possible, NONE]}
        condition = self.select_constraint(**inputs).condition
        if not (walk.previous and (kept := possible.get(condition))):
            return Computed.of(walk)
        steps.append(f"Kept those with {condition}")
        return Computed(
            walk, {end: Trail(walk.previous, kept[end][0][0], tuple(kept[end])) for end in walk.nodes if end in kept}
        )

    def _with_or_without_itself(
        self, entity: Link, found: Computed, operations: list[Operation], steps: list[str]
    ) -> Computed:
        """Let the model decide whether the entity counts, where that changes the result.

        "How many films did the director of Heat make?" counts Heat, and "How many others?" does not.
        """
        try:
            with_itself = compute(Computed.of(replace(found.walk, may_end_at_origin=True)), operations)
        except OperationError:
            return found
        if with_itself.values == found.values:
            return found
        if self.guide.includes(entity.question, entity.mention):
            steps.append(f"Included {entity.mention} itself")
            return replace(with_itself, caveat=found.caveat)
        steps.append(f"Left out {entity.mention} itself")
        return found

    def _select_answers(self, entity: Link, found: Computed) -> Computed:
        """Let the model narrow a short list. A long one is kept whole, as is one that the model may not see."""
        graph = found.walk.graph
        if not 1 < len(found.nodes) <= MOST_ANSWERS_TO_CHOOSE_FROM:
            return found
        if any(is_secret(graph.index, node) for node in found.nodes):
            return found
        labels = {node: clip(graph.index.label(node), LONGEST_TRIPLE) for node in found.nodes}
        triples = SourceText(name=graph.name, text=_triples_text(graph, found.evidence()))
        chosen = self.select_answers(triples=triples, question=entity.question, entities=list(labels.values())).answers
        return replace(
            found, nodes={node: found.nodes[node] for each in chosen for node in labels if labels[node] == each}
        )


def followed(walk: Walk) -> str:
    return walk.path or NOTHING_FOLLOWED


def _triples_text(graph: Graph, triples: Sequence[TripleEvidence]) -> str:
    return "\n".join(clip(str(safe_triple(graph.index, triple)), LONGEST_TRIPLE) for triple in triples)


def _describe_set(walk: Walk) -> str:
    if walk.last_hop == (TYPE.reverse,):
        return f"Took every {walk.graph.index.label(walk.origin[0])}"
    return f"Took all that {walk.path} leads to"


def _other_names(question: str, entity: Link | None, linked: Link | None) -> list[str]:
    """The names and numbers in the question, but for the one that the walk starts from."""
    if entity:
        unknown = (name for name in _FULL_NAME.findall(entity.masked[1:]) if name not in " ".join(entity.unused))
        return [*entity.unused, *unknown]
    return list(dict.fromkeys([*re.findall(r"\b\d+\b", question), *(linked.unused if linked else ())]))


def _near_names_in(graph: Graph, operations: Sequence[Operation]) -> list[NearName]:
    """The names in these operations that were taken for similar ones in the graph."""
    names = dict.fromkeys(each.value for each in operations if each.value and measure_of(each.value) is None)
    return list(filter(None, (near_name(graph, name) for name in names)))


def _unanswered(graph: Graph, entity: Link | None, caveat: str) -> Answer:
    if entity is None:
        return Answer.of(steps=[f"No entity of {graph.name} is named in the question"])
    if not entity.candidates:
        return Answer.of(
            steps=[f"No relation of {entity.mention!r} answers the question"],
            warnings=entity.warnings_after(None),
            caveat=caveat,
        )
    named = "; ".join(entity.candidates[:MOST_CANDIDATES_NAMED])
    text = f"{entity.mention!r} could be: {named}. Name one as it is given here."
    return Answer.of(entity.candidates, status="ambiguous", text=text)


def _only_describes(walk: Walk, name: str) -> bool:
    """Whether the name is of a type, or of the start's own neighbour, as in "Heat by Michael Mann"."""
    index, nodes = walk.graph.index, nodes_named(walk.graph, name)
    near = (index.neighbours(node, step) for node in walk.origin for step in index.steps_at(node))
    return is_a_type(walk.graph, nodes) or any(set(nodes).intersection(each) for each in near)


def _warnings(reached: Reached, found: Computed, operations: list[Operation]) -> list[str]:
    walk, entity = reached.walk, reached.entity
    warnings = entity.warnings_after(walk.hops[0][0].first) if entity else []
    is_narrowed = any(trail.edges for trail in found.nodes.values())
    names = [] if operations or is_narrowed or not entity else entity.unused
    unused = " ".join(name for name in names if not _only_describes(walk, name))
    if entity and unused and found.nodes:
        warnings.insert(0, f"The question was taken to be about {entity.mention!r}; {unused!r} was not looked up.")
    if (count := max(len(found.nodes), len(found.grounds))) > MOST_NODES_WITH_EVIDENCE:
        warnings.append(f"The evidence is cut to the first {MOST_NODES_WITH_EVIDENCE} of {count:,} entities.")
    return warnings
