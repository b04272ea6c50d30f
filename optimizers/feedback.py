"""What a teacher is told of each call that it reflects on: the result, the reference, and where the fault lies."""

from dataclasses import dataclass
from typing import Any

from sourcewise.core.text import count_words
from sourcewise.lm.metering import StageCall
from sourcewise.optimizers.diagnosis import Fault
from sourcewise.optimizers.diagnosis.tables import queries_behind, query_of
from sourcewise.optimizers.job import METRIC
from sourcewise.optimizers.misses import gold_text, hide_secrets, predicted_text
from sourcewise.scoring.examples import is_scored_by_sql
from sourcewise.scoring.loop import Outcome
from sourcewise.signatures import optimizing as wording

LENGTH_RATIO_NOTED = 2


@dataclass
class Rollout:
    """One run of a candidate on a training question. A wrong one has a fault, once it has been diagnosed."""

    example: Any
    outcome: Outcome
    is_right: bool
    fault: Fault | None = None

    def call_at(self, place: str) -> StageCall | None:
        """Return this stage's call that was at fault, or else its last, if it got a reply."""
        calls = self.outcome.stages
        if self.fault and self.fault.place == place and self.fault.call is not None:
            calls = [calls[self.fault.call]]
        replied = [call for call in calls if call.place == place and call.reply]
        return replied[-1] if replied else None


def feedback_on(rollout: Rollout, place: str, *, judges_answers: bool) -> str:
    """Return the feedback for the stage at this place. Without `judges_answers`, it speaks only of what was read."""
    if judges_answers:
        lines = _on_the_answer(rollout) + _on_the_query(rollout, place)
    elif rollout.is_right:
        lines = [wording.A_RIGHT_READING]
    else:
        lines = [wording.A_WRONG_READING]

    fault = rollout.fault
    if fault:
        sentence = wording.NO_STAGE_AT_FAULT
        if fault.place == place:
            sentence = wording.THIS_STAGE_AT_FAULT
        elif fault.place:
            sentence = wording.ANOTHER_STAGE_AT_FAULT
        lines.append(sentence.format(place=fault.place, kind=fault.kind, why=fault.why))
    return hide_secrets("\n".join(lines), rollout.outcome)


def _on_the_answer(rollout: Rollout) -> list[str]:
    outcome = rollout.outcome
    lines = [wording.THE_RESULT.format(predicted=predicted_text(outcome), gold=gold_text(outcome))]
    verdict = wording.A_RIGHT_ANSWER if rollout.is_right else wording.A_WRONG_ANSWER
    lines.append(verdict.format(score=outcome.scores[METRIC]))
    if rollout.example.get("sql") and not is_scored_by_sql(rollout.example):
        lines.append(wording.THE_GOLD_QUERY.format(sql=rollout.example["sql"]))
    if outcome.details.get("plan"):
        lines.append(wording.THE_PLAN.format(steps="\n".join(outcome.details["steps"])))
    return lines + _on_its_length(rollout)


def _on_the_query(rollout: Rollout, place: str) -> list[str]:
    """Return a sentence with the query behind the answer, if this stage wrote one that was then mended or replaced."""
    call = rollout.call_at(place)
    written = query_of(call) if call else ""
    queries = queries_behind(rollout.outcome)
    if not written or not queries or written in queries:
        return []
    return [wording.THE_QUERY_RUN.format(sql=queries[0])]


def _on_its_length(rollout: Rollout) -> list[str]:
    """Return a sentence on a free answer that is far longer or shorter than its reference, if this is one.

    A metric of shared words punishes a right answer of the wrong length, which no example of it makes plain.
    """
    outcome = rollout.outcome
    is_free_text = "read" in outcome.details and outcome.answer and not rollout.example.get("choices")
    if not is_free_text or outcome.scores[METRIC] >= 1:
        return []
    said = count_words(outcome.details["text"])
    wanted = max(map(count_words, outcome.gold), default=0)
    if max(said, wanted) <= LENGTH_RATIO_NOTED * min(said, wanted):
        return []
    return [wording.THE_LENGTHS.format(said=said, wanted=wanted)]
