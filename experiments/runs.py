"""A run: one program's results on a sample of questions, and the figures that follow from them."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from sourcewise.core.text import WARNING, clip, one_line
from sourcewise.core.usage import Usage
from sourcewise.experiments.confidence import Confidence
from sourcewise.questions.question import MODEL_WRITTEN
from sourcewise.scoring.loop import Outcome, commonest_warnings
from sourcewise.scoring.statistics import score_interval

MOST_WARNINGS = 5
LONGEST_REASON = 200
COUNTED_MEASURES = ("look_ups",)
"""These are counts. Every other metric is a share, and is shown in percent."""


@dataclass
class Run:
    """One program's results on one sample of questions."""

    run_id: str
    name: str
    metric: str
    parameters: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list, repr=False)
    contents: dict[str, str] = field(default_factory=dict, repr=False)
    """The names of its sources, by their content's id. Empty if they were not recorded."""
    is_tracked: bool = field(default=False, repr=False)
    conditions: dict[str, str] = field(default_factory=dict, repr=False)
    """Digests of what its score depends on besides the program. Empty if they were not recorded."""

    def clusters(self) -> dict[str, str]:
        """Return the source that an interval groups each question under, by the question's id."""
        sources = {outcome.id: outcome.source for outcome in self.outcomes}
        known = set(sources.values()) - {""}
        if len(known) > 1:
            return sources
        return dict.fromkeys(sources, "")

    def __str__(self) -> str:
        if self.unanswered:
            return f"{self.name}: no score, since {self.unanswered:,} of {self.questions_in_words} met an outage"
        low, high = self.interval
        interval = f"95% interval {low:.1%} to {high:.1%}"
        return f"{self.name}: {self.metric} {self.score:.1%} ({interval}) on {self.questions_in_words}"

    def json_lines(self) -> str:
        """Return a line for each question, which `score` reads."""
        return "".join(json.dumps(outcome.to_dict(), ensure_ascii=False) + "\n" for outcome in self.outcomes)

    @property
    def n(self) -> int:
        """The number of questions."""
        return len(self.outcomes)

    @property
    def questions_in_words(self) -> str:
        """How many there are, for wherever a score is shown."""
        drawn = sum(MODEL_WRITTEN in outcome.tags for outcome in self.outcomes)
        if drawn == self.n:
            return f"{self.n} {MODEL_WRITTEN} questions"
        if drawn:
            return f"{self.n} questions ({drawn} of them {MODEL_WRITTEN})"
        return f"{self.n} questions"

    @property
    def errors(self) -> int:
        """The number of questions that failed."""
        return sum(outcome.error is not None for outcome in self.outcomes)

    @property
    def wrong_outcomes(self) -> list[Outcome]:
        """The questions that were answered, and scored nothing."""
        return [outcome for outcome in self.outcomes if outcome.error is None and not outcome.scores[self.metric]]

    @property
    def unanswered(self) -> int:
        """How many questions met an outage. Until none has, `score` is only the least that the program earns."""
        return sum(outcome.met_outage for outcome in self.outcomes)

    @property
    def outage_note(self) -> str:
        """What a run with unanswered questions has in place of a score or a verdict."""
        reason = next(outcome.error for outcome in self.outcomes if outcome.met_outage)
        remedy = "Repeat its command, which asks only those again."
        if "model" not in self.parameters:
            remedy = "Score it again once they have answers."
        return (
            f"{self.name} got no answer to {self.unanswered:,} of {self.n:,} questions because of an outage "
            f"({clip(one_line(reason or ''), LONGEST_REASON).rstrip('.')}). {remedy}"
        )

    @property
    def doubts(self) -> list[str]:
        """The notes that give a reason to doubt the score, which a comparison repeats."""
        return [note for note in self.notes if note.startswith(WARNING)]

    @property
    def score_in_words(self) -> str:
        """The score as a percentage, unless an outage leaves none."""
        return "no score" if self.unanswered else f"{self.score:.1%}"

    @property
    def score(self) -> float:
        """The mean of the main metric."""
        return self.metrics[self.metric]

    @property
    def interval(self) -> tuple[float, float]:
        """The score's 95% interval."""
        clusters = self.clusters()
        scores = [outcome.scores[self.metric] for outcome in self.outcomes]
        return score_interval(scores, [clusters[outcome.id] for outcome in self.outcomes])

    @property
    def metrics(self) -> dict[str, float]:
        """Each metric's mean, and as `metric/group` its mean in each group; and the means of `measures`."""
        scores = defaultdict(list)
        for outcome in self.outcomes:
            groups = [group for group in (outcome.group, *outcome.tags) if group]
            for name, score in outcome.scores.items():
                scores[name].append(score)
                for group in groups:
                    scores[f"{name}/{group}"].append(score)
            for name, value in outcome.details.get("measures", {}).items():
                scores[name].append(value)
        return {name: fmean(scores[name]) for name in sorted(scores)}

    @property
    def usage(self) -> Usage:
        """What all the questions cost."""
        return sum((outcome.usage for outcome in self.outcomes), Usage())

    @property
    def reading(self) -> Usage:
        """The part of that which read documents into memories. Only the first run that needs one pays for it."""
        return sum((outcome.reading for outcome in self.outcomes), Usage())

    @property
    def answering(self) -> Usage:
        """The rest, of which every figure for one question is made."""
        return self.usage - self.reading

    @property
    def seconds_per_question(self) -> float:
        """The model's time, with replayed calls at their first cost; or the time by the clock, if that is more."""
        busy_ns = 0
        counted_until = 0  # questions overlap, and no moment counts twice
        for start, end in sorted((outcome.start_ns, outcome.end_ns) for outcome in self.outcomes):
            if end > counted_until:
                busy_ns += max(end - max(start, counted_until), 0)
                counted_until = end
        return max(busy_ns / 1e9 - self.reading.seconds, self.answering.seconds) / self.n

    @property
    def tokens_per_question(self) -> float:
        """The mean number of tokens, read and written."""
        return self.answering.tokens / self.n

    @property
    def cost_per_question(self) -> float | None:
        """The mean price in US dollars, or None if it is not known."""
        cost = self.answering.cost
        return None if cost is None else cost / self.n

    @property
    def confidence(self) -> Confidence | None:
        """What the answers' probabilities are worth. None if they have none, or some questions met an outage."""
        if self.unanswered:
            return None
        return Confidence.of(self.outcomes, self.metric)

    def by_model(self) -> dict[str, "Run"]:
        """Return the part of the run that each model answered."""
        answered = defaultdict(list)
        for outcome in self.outcomes:
            if outcome.model:
                answered[outcome.model].append(outcome)
        return {model: replace(self, outcomes=outcomes) for model, outcomes in sorted(answered.items())}

    @property
    def faults(self) -> dict[str, int]:
        """How many wrong answers are of each kind, and as `kind/stage` due to each stage."""
        counts: Counter[str] = Counter()
        for outcome in self.outcomes:
            if not outcome.fault:
                continue
            kind = outcome.fault["kind"]
            counts[kind] += 1
            if outcome.fault["stage"]:
                counts[f"{kind}/{outcome.fault['stage']}"] += 1
        return dict(sorted(counts.items()))

    @property
    def warnings(self) -> dict[str, int]:
        """The answers' commonest warnings, with how many questions had each."""
        return commonest_warnings(self.outcomes, MOST_WARNINGS)

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        confidence = self.confidence
        return {
            "run_id": self.run_id,
            "name": self.name,
            "n": self.n,
            "errors": self.errors,
            "metric": self.metric,
            "score": self.score,
            "metrics": self.metrics,
            "unanswered": self.unanswered,
            "interval": list(self.interval),
            "usage": self.usage.to_dict(),
            "reading": self.reading.to_dict(),
            "tokens_per_question": self.tokens_per_question,
            "seconds_per_question": round(self.seconds_per_question, 3),
            "confidence": confidence.to_dict() if confidence else None,
            "by_model": {model: part.score_and_cost() for model, part in self.by_model().items()},
            "failed": {outcome.id: outcome.error for outcome in self.outcomes if outcome.error is not None},
            "wrong": [outcome.id for outcome in self.wrong_outcomes],
            "faults": self.faults,
            "parameters": self.parameters,
            "notes": self.notes,
            "warnings": self.warnings,
        }

    def score_and_cost(self) -> dict[str, Any]:
        """Return the few figures by which the parts of a run are set side by side."""
        return {
            "n": self.n,
            "score": self.score,
            "tokens_per_question": self.tokens_per_question,
            "cost_per_question": self.cost_per_question,
        }
