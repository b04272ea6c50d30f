"""StructGPT on graphs. The paper's loop over relations and triples is in `navigators/stepwise.py`."""

from collections.abc import Sequence
from dataclasses import replace

from sourcewise.core.answer import Answer
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip
from sourcewise.lm.metering import metered, warn
from sourcewise.lm.module import Module
from sourcewise.lm.stage import Stage
from sourcewise.programs.profile import profile_of
from sourcewise.programs.structgpt.graph_answers import describe_route, graph_answer, no_route_answer
from sourcewise.programs.structgpt.graph_prompts import LONGEST_TRIPLE, relations_text, triples_text
from sourcewise.programs.structgpt.navigators import (
    GuidedNavigator,
    NearestNavigator,
    NoRoute,
    Route,
    StepwiseNavigator,
    WholePathNavigator,
    WholeSetNavigator,
)
from sourcewise.programs.structgpt.near_names import NameMatcher, missing_name_answer, near_names_in
from sourcewise.programs.structgpt.operating import OperationWriter
from sourcewise.programs.structgpt.picking import OptionPicker
from sourcewise.programs.structgpt.question_types import (
    LOOK_UP,
    SUPERLATIVE,
    YES_OR_NO,
    capitalised_words,
    classify_question,
    names_about_a_set,
    names_beside,
)
from sourcewise.programs.structgpt.settings import StructGPTSettings
from sourcewise.programs.structgpt.starts import WholeSet, from_one_candidate, is_hopelessly_ambiguous, starting_points
from sourcewise.programs.voting import by_vote
from sourcewise.signatures.structgpt import (
    AIM_EXAMPLES,
    NONE,
    ChooseAim,
    JudgeSufficiency,
    SelectAnswers,
    SelectConstraint,
    SelectPath,
    SelectRelations,
    SelectSet,
)
from sourcewise.sources.graph.computing import Computed, Trail, compute
from sourcewise.sources.graph.constraints import conditions
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import Link, NearName, link
from sourcewise.sources.graph.operations import Operation, OperationError, written
from sourcewise.sources.graph.secrets import is_secret
from sourcewise.sources.graph.walk import Walk

MOST_ANSWERS_TO_CHOOSE_FROM = 12


class GraphReader(Module):
    """Answers from a graph. The model chooses relations and operations; the answers are what the graph then gives."""

    def __init__(self, settings: StructGPTSettings) -> None:
        super().__init__()
        self.settings = settings
        demos = settings.demos
        half = settings.half_demos
        at_a_hop = ("question", "followed")
        self.select_path = Stage(SelectPath, "graph.select_path", shows=("question",), k=demos)
        self.choose_aim = Stage(ChooseAim, "graph.choose_aim", shows=("question",), k=half, examples=AIM_EXAMPLES)
        self.select_set = Stage(SelectSet, "graph.select_set", shows=("question",), k=demos)
        self.select_relations = Stage(
            SelectRelations, "graph.select_relations", shows=at_a_hop, matches=at_a_hop, k=half
        )
        # Matched on the question alone, the judge sees one question at each of its hops: "no" beside "yes".
        self.judge = Stage(JudgeSufficiency, "graph.judge", shows=at_a_hop, k=demos)
        self.select_constraint = Stage(
            SelectConstraint, "graph.select_constraint", shows=(*at_a_hop, "conditions"), k=half
        )
        self.guide = OptionPicker(half)
        self.operate = OperationWriter(half)
        self.select_answers = Stage(SelectAnswers, "graph.select_answers")
        self.means = NameMatcher()

    def forward(self, sources: Sequence[Graph], question: str, choices: Sequence[str] = ()) -> Answer:
        """Link the entity, walk to the answers, and compute what is asked of them."""
        (graph,) = sources

        # Link the question to its topic entity.
        linked = link(graph, question)

        def attempt() -> Answer:
            with metered() as meter:
                answer = self._walk_and_compute(graph, linked, question, choices)
            answer.certainty = meter.joint_certainty
            return answer

        # Beyond the paper: in doubt, several paths vote by where they lead.
        return by_vote(attempt)

    def _walk_and_compute(self, graph: Graph, linked: Link | None, question: str, choices: Sequence[str]) -> Answer:
        """Make one attempt at the answer, which rests on every choice that the model makes on the way."""
        # Walk to the answers. By default the model selects one whole path. The paper's loop (select a relation, fetch
        # its triples, judge whether they suffice, repeat) is `StepwiseNavigator.forward`: it runs with
        # `strategy=stepwise`, and wherever there are more than `max_paths` paths.
        route = self._find_route(graph, question, linked)
        if isinstance(route, NoRoute):
            return no_route_answer(graph, linked, route)
        steps = describe_route(route)
        names = names_beside(route.entity) if route.entity else names_about_a_set(question, linked)
        question_type = route.question_type or self._classify(route, question, names)

        # Filter the ends by an attribute and value: their own, or those of the mediators (CVT nodes) before them.
        reached = self._constrain(route, question_type, steps)

        # Beyond the paper: count, rank, add up or compare them, by code.
        result, operations = self._operate(route, reached, question, question_type, names, steps)
        missing_name = self._first_missing_name(graph, question, operations)
        if missing_name:
            return missing_name_answer(missing_name)
        was_filtered = len(reached.nodes) < len(route.walk.nodes)
        if route.entity and operations and not was_filtered:
            result = self._with_or_without_entity(route.entity, result, operations, steps)

        # Select the answer entities. A whole path needs no such call, since it was chosen to end at them.
        if route.is_stepwise and not operations:
            result = self._select_answers(question, result)

        answer = graph_answer(route, result, operations, steps, choices)
        answer.fallback = route.is_stepwise and self._requires_whole_paths
        return answer

    @property
    def _is_control(self) -> bool:
        """Whether the strategy is the one that only copies demonstrations."""
        return self.settings.strategy == "nearest"

    @property
    def _requires_whole_paths(self) -> bool:
        """Whether going stepwise departs from the strategy that was asked for."""
        return self.settings.strategy in ("path", "nearest")

    def _find_route(self, graph: Graph, question: str, linked: Link | None) -> Route | NoRoute:
        """Return the route from the first start that has one."""
        caveat = ""
        missing_name = None
        for start in starting_points(graph, linked):
            if isinstance(start, WholeSet):
                route = self._route_to_set(graph, question, start)
            elif missing_name:
                continue  # another entity would answer another question
            elif start.near and not self._is_meant(question, start.near):
                missing_name = start.near
                continue
            else:
                route = self._route_from_entity(graph, start)
            if isinstance(route, Route):
                return route
            caveat = caveat or route.caveat
        return NoRoute(caveat, missing_name)

    def _route_to_set(self, graph: Graph, question: str, start: WholeSet) -> Route | NoRoute:
        if self._is_control:
            return NoRoute()
        route: Route | NoRoute = WholeSetNavigator(self.select_set, self.guide)(graph, question, start.named_types)
        return route

    def _route_from_entity(self, graph: Graph, entity: Link) -> Route | NoRoute:
        """Walk by a whole path if the paths can be listed, and else by the paper's loop."""
        if is_hopelessly_ambiguous(graph, entity):
            return NoRoute()
        paths = None
        if self.settings.strategy != "stepwise":
            paths = Walk(graph, entity.nodes).paths(self.settings.max_hops, self.settings.max_paths)
        if paths is None and self._requires_whole_paths:
            warn(f"There are more than max_paths={self.settings.max_paths} paths, so the graph was read stepwise.")

        if paths is None:
            route: Route | NoRoute = StepwiseNavigator(self.select_relations, self.judge, self.settings)(graph, entity)
        else:
            route = self._path_navigator()(graph, entity, paths)
        if isinstance(route, NoRoute):
            return route
        return from_one_candidate(route, entity) if entity.candidates else route

    def _path_navigator(self) -> Module:
        """Return the navigator that chooses among listed paths, for this strategy and profile."""
        if self._is_control:
            return NearestNavigator(self.select_path)
        whole_path = WholePathNavigator(self.select_path)
        if profile_of(self.select_path).guided_graph_choices:
            return GuidedNavigator(self.choose_aim, self.guide, whole_path)
        return whole_path

    def _is_meant(self, question: str, name: NearName) -> bool:
        """Return whether a name in the question means the stored one that is like it. The control asks no model."""
        return self._is_control or bool(self.means(question, name))

    def _classify(self, route: Route, question: str, names: list[str]) -> str:
        wording = route.entity.masked if route.entity else question
        return classify_question(self.choose_aim, wording, names)

    def _constrain(self, route: Route, question_type: str, steps: list[str]) -> Computed:
        """Return the walk's ends, narrowed by a condition that the question mentions if the model selects one."""
        walk = route.walk
        every_end = Computed.of(walk)
        # Other types of question are narrowed by operations, but those cannot test a mediator's facts.
        needs_conditions = question_type == LOOK_UP or walk.graph.has_mediators
        if route.entity is None or walk.previous is None or self._is_control or not needs_conditions:
            return every_end
        question = route.entity.masked
        offered = conditions(walk, question, by_date=question_type == SUPERLATIVE)
        if not offered:
            return every_end
        condition = self.select_constraint(question=question, followed=walk.path, conditions=[*offered, NONE]).condition
        if condition not in offered:
            return every_end

        steps.append(f"Kept those with {condition}")
        kept = {}
        for end in walk.nodes:
            edges = offered[condition].get(end)
            if edges:
                kept[end] = Trail(walk.previous, end=edges[0][0], edges=tuple(edges))
        return Computed(walk, kept)

    def _operate(
        self, route: Route, reached: Computed, question: str, question_type: str, names: list[str], steps: list[str]
    ) -> tuple[Computed, list[Operation]]:
        """Have the model write or pick operations on what was reached. Return their result, and the operations."""
        if question_type == LOOK_UP or self._is_control:
            return reached, []
        if profile_of(self.operate).guided_graph_choices:
            if route.entity and question_type == YES_OR_NO and not names:
                # Or "Did X direct Titanic?" would be true of any director, where the graph lacks that film.
                names = capitalised_words(route.entity)
            operations = self.guide.pick_operations(question, reached, question_type, names)
            result = compute(reached, operations)
        else:
            relations = relations_text(route.walk.graph, question, route.walk.last_hop)
            result, operations = self.operate(reached, question, relations)
        if operations:
            steps.append(f"Computed {written(operations)}")
        steps.extend(result.notes)
        return result, operations

    def _first_missing_name(self, graph: Graph, question: str, operations: list[Operation]) -> NearName | None:
        """Return a name in the operations that is not the stored one it resembles. Warn of those that are."""
        for name in near_names_in(graph, operations):
            if not self._is_meant(question, name):
                return name
            for warning in name.warnings():
                warn(warning)
        return None

    def _with_or_without_entity(
        self, entity: Link, result: Computed, operations: list[Operation], steps: list[str]
    ) -> Computed:
        """Let the model decide whether the entity itself counts among the ends, where that changes the result.

        "How many films did the director of Heat make?" counts Heat, and "How many others?" does not.
        """
        if not result.walk.leads_back():
            return result
        try:
            with_entity = compute(Computed.of(replace(result.walk, may_end_at_origin=True)), operations)
        except OperationError:
            return result
        if with_entity.values == result.values:
            return result
        if self.guide.includes_entity(entity):
            steps.append(f"Included {entity.mention} itself")
            return replace(with_entity, caveat=result.caveat)
        steps.append(f"Left out {entity.mention} itself")
        return result

    def _select_answers(self, question: str, reached: Computed) -> Computed:
        """Let the model narrow a short list. A long one is kept whole, as is one that the model may not see."""
        graph = reached.walk.graph
        if not 1 < len(reached.nodes) <= MOST_ANSWERS_TO_CHOOSE_FROM:
            return reached
        if any(is_secret(graph.index, node) for node in reached.nodes):
            return reached
        labels = {node: clip(graph.index.label(node), LONGEST_TRIPLE) for node in reached.nodes}
        triples = SourceText(name=graph.name, text=triples_text(graph, reached.evidence()))
        reply = self.select_answers(triples=triples, question=question, entities=list(labels.values()))

        selected = {}
        for answer in reply.answers:
            for node, label in labels.items():
                if label == answer:
                    selected[node] = reached.nodes[node]
        return replace(reached, nodes=selected)
