"""Keeping a run's outcomes as they come, and then diagnosing and tracing them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import dspy

from sourcewise.core.progress import progress
from sourcewise.core.threads import as_finished
from sourcewise.core.usage import Usage
from sourcewise.experiments import run_store
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.prompts import Versions, log_prompts_sent
from sourcewise.experiments.tracking.traces import log_trace
from sourcewise.experiments.tracking.tracked_run import TrackedRun
from sourcewise.lm.metering import StageCall
from sourcewise.lm.providers import threads_for
from sourcewise.optimizers.diagnosis import diagnose
from sourcewise.programs.base import Program
from sourcewise.programs.places import is_for_memory
from sourcewise.scoring.loop import Outcome

MOST_TRACES = 200
"""A trace takes a twentieth of a second to store. In a larger run, the worst answers get them."""


@dataclass
class Recorder:
    """Adds outcomes to a run, in our store and in MLflow."""

    run: Run
    tracked: TrackedRun
    module: Any
    lm: dspy.BaseLM
    examples: Mapping[str, Any]
    """The run's questions in order, by their ids."""
    _faulty_calls: dict[str, StageCall] = field(default_factory=dict, init=False)

    def record(self, outcomes: Iterator[Outcome], teacher: dspy.BaseLM | None) -> None:
        """Store each outcome as it comes, and then diagnose and trace them, even if the run is stopped.

        Only what a crash would lose is done while answers come in: the rest would hold up a fast server.
        """
        fresh = []
        try:
            with progress(self.run.name, len(self.examples), self.run.n) as advance:
                for outcome in outcomes:
                    outcome.reading = _cost_of_reading(outcome)
                    run_store.record(self.run, outcome)
                    if not outcome.met_outage:  # its trace would show a score, and it is asked again
                        fresh.append(outcome)
                    advance()
            if teacher:
                self._judge(teacher)
        finally:
            self._diagnose_the_rest()
            self._trace(fresh)
        order = {name: position for position, name in enumerate(self.examples)}
        self.run.outcomes.sort(key=lambda outcome: order[outcome.id])

    def _judge(self, teacher: dspy.BaseLM) -> None:
        """Diagnose the wrong answers with a teacher. Each verdict is paid for, so it is stored at once."""
        wrong = self._undiagnosed()
        with progress("Diagnosing wrong answers", len(wrong)) as advance:
            for outcome in as_finished(lambda each: self._diagnosed(each, teacher), wrong, threads_for(teacher)):
                run_store.save(self.run, [outcome])
                advance()

    def _diagnose_the_rest(self) -> None:
        """Diagnose by code alone. After a crash, earlier outcomes are here without their stage calls."""
        diagnosed = [self._diagnosed(outcome, None) for outcome in self._undiagnosed()]
        run_store.save(self.run, diagnosed)

    def _undiagnosed(self) -> list[Outcome]:
        answered = [outcome for outcome in self.run.outcomes if not outcome.met_outage]
        return [outcome for outcome in answered if not (outcome.fault or outcome.is_right(self.run.metric))]

    def _diagnosed(self, outcome: Outcome, teacher: dspy.BaseLM | None) -> Outcome:
        """Give a wrong answer its fault, and return it."""
        fault = diagnose(self.module, self.examples[outcome.id], outcome, teacher)
        why = f"The teacher's judgement: {fault.why}" if fault.is_judged else fault.why
        outcome.fault = {"kind": fault.kind, "stage": fault.stage, "why": why}
        if fault.call is not None:
            self._faulty_calls[outcome.id] = outcome.stages[fault.call]
        return outcome

    def _trace(self, outcomes: list[Outcome]) -> None:
        """Log the prompts that were sent, and then the traces, which link to them."""
        prompts: Versions = {}
        if isinstance(self.module, Program):
            calls = [call for outcome in outcomes for call in outcome.stages]
            prompts = self.tracked.log_part("prompts", log_prompts_sent, self.module, self.lm, calls) or {}
        worst_first = sorted(outcomes, key=lambda outcome: outcome.scores[self.run.metric])
        for outcome in worst_first[:MOST_TRACES]:
            self.tracked.log_part("traces", log_trace, self.run, outcome, self._faulty_calls.get(outcome.id), prompts)


def _cost_of_reading(outcome: Outcome) -> Usage:
    """Return what a question spent on memories of its documents, only because it was the first to need them."""
    return sum((call.usage for call in outcome.stages if is_for_memory(call.place)), Usage())
