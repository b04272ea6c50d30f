"""`gepa`: GEPA, which rewrites the instruction of the stage at fault, from feedback on its mistakes."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from dspy.teleprompt.gepa import InstructionProposer
from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

from sourcewise.lm.halting import judging_candidates
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.diagnosis import diagnose
from sourcewise.optimizers.feedback import Rollout, feedback_on
from sourcewise.optimizers.job import METRIC, Job, objective_of
from sourcewise.optimizers.minibatches import MinibatchesBySource, minibatch_size
from sourcewise.optimizers.proposing import Proposer
from sourcewise.optimizers.search import Search, prepare_search
from sourcewise.optimizers.transcripts import Case
from sourcewise.programs.base import Program
from sourcewise.programs.places import is_for_memory
from sourcewise.signatures.optimizing import AN_EXAMPLE, ReflectOnInstruction

NO_BETTER = "no better on the questions that they were written for"

Candidate = Mapping[str, str]
"""An instruction for each stage, by its place."""


class Gepa(Optimizer):
    """Runs the search behind `dspy.GEPA`, on whole calls with their sources, and with a diagnosis of each mistake.

    Set `judges_answers` to false if the metric scores only what was read. The feedback then leaves the answer out.
    """

    def __init__(self, *arguments: Any, judges_answers: bool = True, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.judges_answers = judges_answers

    @judging_candidates()
    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        search = prepare_search(program, job)
        adapter: Any = _Adapter(search, judges_answers=self.judges_answers)
        size = minibatch_size(search, has_capable_teacher=adapter.proposer.is_capable)
        # A round runs its minibatch before and after one reflection, and then validates.
        calls_a_round = (len(search.valset) + 2 * size) * search.calls_a_question + 1
        if job.teacher and len(search.places) > 1:
            calls_a_round += size  # It may be asked which stage each mistake is due to.
        result: Any = optimize(
            seed_candidate=adapter.first_candidate(),
            trainset=search.trainset,
            valset=search.valset,
            adapter=adapter,
            module_selector=adapter.stage_to_rewrite,
            batch_sampler=MinibatchesBySource(search.trainset, size, job.seed),
            max_metric_calls=job.calls,
            stop_callbacks=lambda _: search.calls_for_candidates() < calls_a_round,
            logger=adapter,
            seed=job.seed,
        )

        proposer = adapter.proposer
        proposer.discard(NO_BETTER, proposer.kept - (len(result.candidates) - 1))
        scores = [[by_question[position] for position in sorted(by_question)] for by_question in result.val_subscores]
        winner = adapter.program_with(result.best_candidate)
        return search.conclude(winner, scores, result.best_idx, proposer.summary(), seen=adapter.reflected_on)


class _Adapter:
    """What GEPA's engine asks of a system: to run a candidate, say what went wrong, and propose another."""

    def __init__(self, search: Search, *, judges_answers: bool) -> None:
        self._search = search
        self._judges_answers = judges_answers
        self._times_rewritten: Counter[str] = Counter()
        self.proposer = Proposer(search, ReflectOnInstruction, InstructionProposer().propose.signature.instructions)
        self.reflected_on: set[str] = set()
        """The questions that a proposal may have been written for."""

    def first_candidate(self) -> dict[str, str]:
        """Return the instructions there are, but for those of a stored memory, which `gist` compiles."""
        stages = [stage for stage in self._search.program.predictors() if not is_for_memory(stage.place)]
        return {stage.place: stage.signature.instructions for stage in stages}

    def program_with(self, candidate: Candidate) -> Program:
        """Return a copy of the program with these instructions."""
        program: Program = self._search.program.deepcopy()
        stages = program.stages()
        for place, instruction in candidate.items():
            if instruction != stages[place].signature.instructions:
                stages[place].signature = stages[place].signature.with_instructions(instruction)
        return program

    def evaluate(self, batch: list[Any], candidate: Candidate, capture_traces: bool = False) -> Any:
        """Run a candidate on some questions."""
        outcomes = self._search.run(self.program_with(candidate), batch)
        rollouts = []
        for example, outcome in zip(batch, outcomes, strict=True):
            rollouts.append(Rollout(example, outcome, outcome.scores[METRIC] >= self._search.job.good_score))
        return EvaluationBatch(
            outputs=[outcome.answer for outcome in outcomes],
            scores=[objective_of(outcome.scores) for outcome in outcomes],
            trajectories=rollouts,
        )

    def stage_to_rewrite(
        self, state: Any, rollouts: list[Rollout], scores: list[float], index: int, candidate: Candidate
    ) -> list[str]:
        """Diagnose the wrong answers, and return the stage that most of them are due to.

        One that has often been rewritten gives way to another that is at fault. Where no fault is known, the stages
        that ran take turns, from the last.
        """
        blamed: Counter[str] = Counter()
        suspected = []
        for rollout, score in zip(rollouts, scores, strict=True):
            if not rollout.is_right:
                teacher = self._search.job.teacher
                rollout.fault = diagnose(self._search.program, rollout.example, rollout.outcome, teacher)
            if rollout.fault and rollout.fault.kind != "unknown":
                blamed[rollout.fault.place] += 1
            elif score < 1:
                suspected += [call.place for call in reversed(rollout.outcome.stages)]

        places = [place for place in blamed if place in candidate]
        places = places or [place for place in suspected if place in candidate]
        if not places:
            return []
        place = min(places, key=lambda place: self._times_rewritten[place] - blamed[place])
        self._times_rewritten[place] += 1
        return [place]

    def make_reflective_dataset(
        self, candidate: Candidate, eval_batch: Any, components_to_update: list[str]
    ) -> dict[str, list[dict[str, Case]]]:
        """Return each stage's calls, with feedback on them."""
        dataset: dict[str, list[dict[str, Case]]] = {place: [] for place in components_to_update}
        for place, records in dataset.items():
            for rollout in eval_batch.trajectories:
                call = rollout.call_at(place)
                if call:
                    feedback = feedback_on(rollout, place, judges_answers=self._judges_answers)
                    records.append({"case": Case(AN_EXAMPLE.format(number=len(records) + 1), call, feedback)})
                    self.reflected_on.add(rollout.outcome.question)
        return dataset

    def propose_new_texts(
        self,
        candidate: Candidate,
        reflective_dataset: Mapping[str, Sequence[Mapping[str, Any]]],
        components_to_update: list[str],
    ) -> dict[str, str]:
        """Return the new instructions that can be tried."""
        stages = self._search.program.stages()
        proposals = {}
        for place in components_to_update:
            cases = [record["case"] for record in reflective_dataset[place]]
            proposal = cases and self.proposer.propose(stages[place], candidate[place], cases)
            if proposal:
                proposals[place] = proposal
        return proposals

    def log(self, message: str) -> None:
        """Take a line of the engine's log, which it would otherwise print."""
        logging.getLogger(__name__).debug(message)
