"""Running any module over examples. One bad question never ends a run; a dead server or spent budget does."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from dspy.utils.exceptions import LMError

from sourcewise.core.answer import Answer
from sourcewise.core.errors import SourcewiseError
from sourcewise.core.files import digest
from sourcewise.core.secrets import redact
from sourcewise.core.threads import as_finished
from sourcewise.core.usage import Usage
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.metering import StageCall, metered
from sourcewise.scoring.examples import gold_of, is_scored_by_sql, predicted_by, predicted_sql
from sourcewise.scoring.metrics import Metric
from sourcewise.sources.opening import open_sources

MOST_EVIDENCE_KEPT = 20
MOST_ROWS_KEPT = 200
SOURCE_DIGITS = 12
_KEPT = ("status", "steps", "fallback", "caveat", "warnings", "measures", "plan", "read", "unsupported")


@dataclass
class Outcome:
    """What happened to one question. A failed one has an `error` and scores 0."""

    id: str
    question: str
    gold: list[str]
    group: str = ""
    tags: list[str] = field(default_factory=list, kw_only=True)
    source: str = field(default="", kw_only=True)
    """The same for the questions of a run that share their sources. Release 0.1 stored none."""
    answer: Any = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    fault: dict[str, str] = field(default_factory=dict, kw_only=True)
    """For a wrong answer: its `kind` of failure, and the `stage` at fault where that can be told."""
    details: dict[str, Any] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    start_ns: int = 0
    end_ns: int = 0
    stages: list[StageCall] = field(default_factory=list, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the stage calls, which only a trace keeps."""
        return {
            **{name: value for name, value in vars(self).items() if name != "stages"},
            "usage": self.usage.to_dict(),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Outcome":
        return cls(**{**stored, "usage": Usage.from_dict(stored["usage"])})


def by_source(examples: Iterable[Any]) -> list[Any]:
    """One source's questions go together, so that the server reads it once."""
    return sorted(examples, key=source_key)


def source_key(example: Any) -> list[str]:
    return [source.id for source in open_sources(example["source"])]


def run_examples(
    module: Any, examples: Sequence[Any], metrics: Mapping[str, Metric], threads: int
) -> Iterator[Outcome]:
    """Yield each example's outcome as it finishes."""
    return as_finished(lambda example: run_example(module, example, metrics), examples, threads)


def run_example(module: Any, example: Any, metrics: Mapping[str, Metric]) -> Outcome:
    by_sql = is_scored_by_sql(example)
    gold = [example["sql"]] if by_sql else gold_of(example)
    outcome = Outcome(str(example.get("id", "")), example["question"], gold, example.get("group") or "")
    outcome.tags, outcome.start_ns = list(example.get("tags", ())), time.time_ns()
    outcome.source = digest(sorted(source_key(example)))[:SOURCE_DIGITS]
    try:
        # A metric may call a rater, whose cost is not the program's.
        with metered() as meter:
            try:
                prediction = module(**example.inputs())
            finally:
                outcome.usage, outcome.stages, outcome.end_ns = meter.usage, meter.stages, time.time_ns()
        outcome.answer = predicted_sql(prediction) if by_sql else predicted_by(prediction)
        outcome.details = details_of(prediction)
        scores = {name: metric(example, prediction) for name, metric in metrics.items()}
        outcome.scores = {name: float(score) for name, score in scores.items() if score is not None}
    except Exception as error:
        if getattr(error, "ends_run", False):
            raise
        named = isinstance(error, SourcewiseError)
        outcome.error = redact(str(error) if named else f"{type(error).__name__}: {error}")
        outcome.details["outage"] = getattr(error, "is_outage", isinstance(error, LMError))
        outcome.details |= {"unusable_reply": True} if isinstance(error, UNUSABLE_REPLY) else {}
        outcome.scores = dict.fromkeys(metrics, 0.0)
    return outcome


def details_of(prediction: Any) -> dict[str, Any]:
    if not isinstance(prediction, Answer):
        return {}
    kept: dict[str, Any] = {name: prediction[name] for name in _KEPT if name in prediction}
    if 0 < len(rows := prediction.values) <= MOST_ROWS_KEPT and isinstance(rows[0], list):
        kept["rows"] = rows
    return {**kept, "text": prediction.answer, "evidence": list(map(asdict, prediction.evidence[:MOST_EVIDENCE_KEPT]))}
