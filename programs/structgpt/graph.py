"""StructGPT on graphs."""

from collections.abc import Iterable

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.errors import SetupError
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip, stems
from sourcewise.lm.metering import warn
from sourcewise.lm.stage import Stage
from sourcewise.programs import cues
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.signatures.structgpt import (
    JudgeSufficiency,
    SelectAnswers,
    SelectConstraint,
    SelectPath,
    SelectRelations,
)
from sourcewise.sources.graph.constraints import Kept, conditions
from sourcewise.sources.graph.graph import Graph, Step
from sourcewise.sources.graph.linking import MASK, Link, link
from sourcewise.sources.graph.walk import Walk

NONE = "none"
MOST_RELATIONS_SHOWN = 60
LONGEST_TRIPLE = 240
MOST_CANDIDATES_NAMED = 12
MOST_ANSWERS_TO_CHOOSE_FROM = 12
MOST_ANSWERS_WITH_EVIDENCE = 200


class GraphReader(dspy.Module):
    """The model chooses relations; the answers are whatever the graph holds at the end of them."""

    def __init__(self, settings: StructGPTSettings) -> None:
        super().__init__()
        self.settings = settings
        self.select_path = Stage(SelectPath, shows=("question",), k=settings.demos)
        position = ("question", "followed")
        self.select_relations = Stage(SelectRelations, shows=position, matches=position, k=(settings.demos + 1) // 2)
        # Matched on the question alone, the judge sees one question at each of its hops: "no" beside "yes".
        self.judge = Stage(JudgeSufficiency, shows=position, k=settings.demos)
        self.select_constraint = Stage(SelectConstraint, shows=(*position, "conditions"), k=(settings.demos + 1) // 2)
        self.select_answers = Stage(SelectAnswers)

    def forward(self, graph: Graph, question: str) -> Answer:
        entity = link(graph, question)
        if entity is None:
            return Answer.of(steps=[f"No entity of {graph.name} is named in the question"])
        if entity.candidates:
            named = "; ".join(entity.candidates[:MOST_CANDIDATES_NAMED])
            text = f"{entity.mention!r} could be: {named}. Name one as it is given here."
            return Answer.of(entity.candidates, status="ambiguous", text=text)
        start = Walk(graph, entity.nodes)
        steps = [f"Linked {entity.mention!r} to {', '.join(start.labels())}"]

        strategy = self.settings.strategy
        paths = None if strategy == "stepwise" else start.paths(self.settings.max_hops, self.settings.max_paths)
        if paths is not None:
            walk = self._by_path(entity.masked, paths, graph)
        else:
            if strategy in ("path", "nearest"):
                warn(f"There are more than max_paths={self.settings.max_paths} paths, so the graph was read stepwise.")
            walk = self._stepwise(entity, start)

        if walk is None:
            return Answer.of(steps=[*steps, "No relation of it answers the question"], warnings=entity.warnings)
        steps.append(f"Followed {walk.path}")
        _warn_of_named_relations_not_followed(entity, start, walk)
        condition, kept = self._constrain(entity, walk)
        if kept:
            steps.append(f"Kept those with {condition}")
        ends = [node for node in walk.nodes if node in kept] or walk.nodes
        if paths is None:
            ends = self._select_answers(entity, walk, ends)
        answer = _answer(entity, walk, ends, kept, steps)
        answer.fallback = paths is None and strategy in ("path", "nearest")
        return answer

    def _by_path(self, question: str, paths: dict[str, Walk], graph: Graph) -> Walk | None:
        """Choose a whole path in one call."""
        relations = _relations_text(graph, question, (step for walk in paths.values() for step in walk.last_hop))
        inputs = {"relations": relations, "question": question, "paths": [*paths, NONE]}
        if self.settings.strategy != "nearest":
            path = self.select_path(**inputs).path
            return None if self._is_a_substitute(question, path, paths) else paths.get(path)
        if not self.select_path.demos:
            raise SetupError("strategy=nearest copies a demonstration, so it needs a program compiled with `labels`.")
        demos = self.select_path.nearest(**inputs)
        return paths.get(demos[-1]["path"]) if demos else None

    def _is_a_substitute(self, question: str, path: str, paths: dict[str, Walk]) -> bool:
        """Whether this wording is known to mean a path that the entity lacks, and `path` to mean something else."""
        pool = self.select_path.indexed_pool()
        taught = pool.replies_to(question)
        return bool(taught) and taught.isdisjoint(paths) and path in pool.replies

    def _stepwise(self, entity: Link, walk: Walk) -> Walk | None:
        """The paper's loop: select relations, fetch their triples, and stop once they suffice."""
        question = entity.masked
        for hop in range(1, self.settings.max_hops + 1):
            candidates = {str(step): step for step in _most_relevant(question, walk.relations())}
            if not candidates:
                break
            chosen = list(candidates)
            if len(candidates) > 1:
                relations = _relations_text(walk.graph, question, candidates.values())
                chosen = self.select_relations(
                    relations=relations, question=question, followed=followed(walk), candidates=chosen
                ).chosen
            walk = walk.follow(*(candidates[name] for name in chosen))
            if hop == self.settings.max_hops:
                break
            # One triple shows what kind of thing was reached; more only distract a small model.
            sample = "".join(clip(str(triple), LONGEST_TRIPLE) for triple in walk.triples(walk.nodes[:1])[-1:])
            if self.judge(
                triples=sample.replace(entity.mention, MASK), question=question, followed=followed(walk)
            ).suffices:
                break
        return walk if walk.hops else None

    def _constrain(self, entity: Link, walk: Walk) -> tuple[str, Kept]:
        """Let the model pick a condition on the answers, if the question mentions any."""
        possible = conditions(walk, entity.masked)
        if not possible or self.settings.strategy == "nearest":
            return "", {}
        inputs = {"question": entity.masked, "followed": walk.path, "conditions": [*possible, NONE]}
        condition = self.select_constraint(**inputs).condition
        return condition, possible.get(condition, {})

    def _select_answers(self, entity: Link, walk: Walk, ends: list[int]) -> list[int]:
        """Let the model narrow a short list. A long one, or one to be counted, is kept whole."""
        if not 1 < len(ends) <= MOST_ANSWERS_TO_CHOOSE_FROM or cues.COUNT.search(entity.masked):
            return ends
        labels = {node: clip(walk.graph.index.label(node), LONGEST_TRIPLE) for node in ends}
        inputs = {"triples": _triples_text(walk, ends), "question": entity.question, "entities": list(labels.values())}
        return [node for label in self.select_answers(**inputs).answers for node in ends if labels[node] == label]


def followed(walk: Walk) -> str:
    return walk.path or "nothing yet"


def _answer(entity: Link, walk: Walk, ends: list[int], kept: Kept, steps: list[str]) -> Answer:
    labels = list(dict.fromkeys(map(walk.graph.index.label, ends)))
    values: list[str] | list[int] = labels
    # A name beside the entity's has been looked up after all, if it became a condition.
    warnings = [warning for warning in entity.warnings if not (kept and warning.endswith("not looked up."))]
    # "How many people live in X" asks for a stored number, not for how many such numbers there are.
    if cues.COUNT.search(entity.masked) and not (
        len(labels) == 1 and labels[0][:1].isdigit() and not walk.last_hop[0].backwards
    ):
        values = [len(ends)]
        steps = [*steps, "Counted the entities reached"]
        if walk.leads_back():
            warnings.append(f"The count leaves out {entity.mention} itself.")
    elif len(ends) > 1 and not kept and cues.ARITHMETIC.search(entity.masked):
        warnings.append("These are all the entities reached: on a graph, nothing is added up or ranked.")
    if len(ends) > MOST_ANSWERS_WITH_EVIDENCE:
        warnings.append(f"The evidence is cut to the first {MOST_ANSWERS_WITH_EVIDENCE} of {len(ends):,} entities.")
    shown = ends[:MOST_ANSWERS_WITH_EVIDENCE]
    evidence = walk.triples(shown)
    if kept and walk.previous:
        earlier = walk.previous.triples([kept[end][0][0] for end in shown])
        evidence = list(dict.fromkeys([*earlier, *(walk.graph.evidence(*edge) for end in shown for edge in kept[end])]))
    return Answer.of(values, evidence=evidence, steps=steps, warnings=warnings)


def _warn_of_named_relations_not_followed(entity: Link, start: Walk, walk: Walk) -> None:
    asked = stems(entity.masked)
    named = dict.fromkeys(step.relation for step in start.relations() if stems(step.relation) & asked)
    if named and not asked & stems(walk.path):
        warn(f"The question seems to ask for {' or '.join(list(named)[:3])}, but the model followed {walk.path}.")


def _relations_text(graph: Graph, question: str, near: Iterable[Step]) -> SourceText:
    """A small graph lists all its relations, which every question then shares as a prefix."""
    names = graph.index.relations
    if len(names) > MOST_RELATIONS_SHOWN // 2:
        names = [
            step.relation
            for step in _most_relevant(question, {Step(part.relation) for step in near for part in (step, step.last)})
        ]
    return SourceText(name=graph.name, text=f"Relations: {', '.join(sorted(names))}")


def _most_relevant(question: str, steps: Iterable[Step]) -> list[Step]:
    asked = stems(question)
    ranked = sorted(steps, key=lambda step: (-len(asked & stems(str(step))), str(step)))
    if len(ranked) > MOST_RELATIONS_SHOWN:
        warn(
            f"Only the {MOST_RELATIONS_SHOWN} of {len(ranked):,} relations nearest to the question's words were shown."
        )
    return sorted(ranked[:MOST_RELATIONS_SHOWN], key=str)


def _triples_text(walk: Walk, ends: list[int]) -> SourceText:
    return SourceText(
        name=walk.graph.name, text="\n".join(clip(str(triple), LONGEST_TRIPLE) for triple in walk.triples(ends))
    )
