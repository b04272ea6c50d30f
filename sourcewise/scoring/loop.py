"""Running any module over examples. One bad question never ends a run; a dead server or spent budget does."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from sourcewise.core.answer import Answer, in_words
from sourcewise.core.errors import SourcewiseError
from sourcewise.core.evidence import as_data
from sourcewise.core.files import digest
from sourcewise.core.secrets import redact
from sourcewise.core.sensitive import secrets_of
from sourcewise.core.threads import as_finished
from sourcewise.core.usage import Usage
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.faults import is_outage
from sourcewise.lm.metering import StageCall, metered
from sourcewise.lm.withholding import withholding
from sourcewise.scoring.examples import (
    gold_of,
    is_official,
    is_scored_by_sql,
    predicted_by,
    predicted_sql,
    predicted_values,
)
from sourcewise.scoring.metrics import GOOD_SCORES, Metric
from sourcewise.sources.opening import open_sources
from sourcewise.sources.sql.secrets import stored_secrets

SOURCE_DIGITS = 12
_KEPT = (
    "status",
    "steps",
    "fallback",
    "caveat",
    "warnings",
    "measures",
    "plan",
    "read",
    "free_form",
    "unsupported",
    "secrets",
)


@dataclass
class Outcome:
    """What happened to one question. A failed one has an `error` and scores 0."""

    id: str
    question: str
    gold: list[str]
    _: KW_ONLY
    group: str = ""
    tags: list[str] = field(default_factory=list)
    source: str = ""
    """The same for the questions of a run that share their sources."""
    secret_gold: list[str] = field(default_factory=list)
    """The gold values that the source stores as credentials or personal numbers, which no dashboard may show."""
    answer: Any = field(default_factory=list)
    probability: float | None = None
    """The program's own estimate of the chance that the answer is right."""
    model: str | None = None
    """The model that gave the answer."""
    scores: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    fault: dict[str, str] = field(default_factory=dict)
    """For a wrong answer: its `kind` of failure, and where that can be told, the `stage` at fault and `why`."""
    details: dict[str, Any] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    reading: Usage = field(default_factory=Usage)
    """The part of `usage` that read documents into a memory, which serves every later question too."""
    start_ns: int = 0
    end_ns: int = 0
    stages: list[StageCall] = field(default_factory=list, repr=False)

    @property
    def met_outage(self) -> bool:
        """Whether it failed through no fault of the program's."""
        return self.error is not None and bool(self.details.get("outage"))

    @property
    def answering(self) -> Usage:
        """What the question cost by itself."""
        return self.usage - self.reading

    def secrets(self) -> set[str]:
        """Return the credentials and personal numbers behind the answer, which no dashboard or teacher is shown."""
        return secrets_of(self.details, self.question) | set(self.secret_gold)

    def is_right(self, metric: str) -> bool:
        """Return whether its score by this metric is good enough to count as right."""
        return self.scores[metric] >= GOOD_SCORES.get(metric, 1.0)

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the stage calls, which only a trace keeps."""
        record = {name: value for name, value in vars(self).items() if name != "stages"}
        if not self.secret_gold:
            del record["secret_gold"]
        return {**record, "usage": self.usage.to_dict(), "reading": self.reading.to_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Outcome":
        """Return the outcome that `to_dict` gave this for."""
        fields = dict(stored)
        for name in fields.keys() & {"usage", "reading"}:
            fields[name] = Usage.from_dict(stored[name])
        return cls(**fields)


def commonest_warnings(outcomes: Iterable[Outcome], most: int) -> dict[str, int]:
    """Return the answers' commonest warnings, with how many questions had each."""
    warned = Counter(warning for outcome in outcomes for warning in outcome.details.get("warnings", ()))
    return dict(warned.most_common(most))


def by_source(examples: Iterable[Any]) -> list[Any]:
    """Put each source's questions together, so that the server reads it once."""
    return sorted(examples, key=source_key)


def source_key(example: Any) -> list[str]:
    """Return the ids of a question's sources."""
    return [source.id for source in open_sources(example["source"])]


def run_examples(
    module: Any, examples: Sequence[Any], metrics: Mapping[str, Metric], threads: int
) -> Iterator[Outcome]:
    """Yield each example's outcome as it finishes."""
    return as_finished(lambda example: run_example(module, example, metrics), examples, threads)


def run_example(module: Any, example: Any, metrics: Mapping[str, Metric]) -> Outcome:
    """Ask one question, and score its answer."""
    outcome = Outcome(
        str(example.get("id", "")),
        example["question"],
        [example["sql"]] if is_scored_by_sql(example) else gold_of(example),
        group=example.get("group") or "",
        tags=list(example.get("tags", ())),
        source=digest(sorted(source_key(example)))[:SOURCE_DIGITS],
        start_ns=time.time_ns(),
    )
    try:
        outcome.secret_gold = sorted(stored_secrets(open_sources(example["source"]), gold_of(example)))
        prediction = _predict(module, example, outcome)
        _record_answer(outcome, example, prediction)
        with withholding(outcome.secrets()):  # a metric may ask a model
            scores = {name: metric(example, prediction) for name, metric in metrics.items()}
        outcome.scores = {name: float(score) for name, score in scores.items() if score is not None}
    except Exception as error:
        if getattr(error, "ends_run", False):
            raise
        _record_failure(outcome, error)
        outcome.scores = dict.fromkeys(metrics, 0.0)
    return outcome


def _record_answer(outcome: Outcome, example: Any, prediction: Any) -> None:
    """Keep the answer in the gold one's form, which is flat values or a query. Rows go among the details."""
    by_sql = is_scored_by_sql(example)
    if by_sql:
        outcome.answer = predicted_sql(prediction, as_written=is_official(example))
    else:
        outcome.answer = predicted_by(prediction)
    outcome.details = details_of(prediction)
    if isinstance(prediction, Answer):
        outcome.probability = prediction.get("probability")
        outcome.model = prediction.get("model")
    values = predicted_values(prediction)
    has_query_result = by_sql and values and "values" in prediction
    if has_query_result or any(isinstance(value, list | tuple) for value in values):
        outcome.details["rows"] = _as_json(values)


def _record_failure(outcome: Outcome, error: Exception) -> None:
    message = str(error)
    if not isinstance(error, SourcewiseError):
        message = f"{type(error).__name__}: {error}"
    outcome.error = redact(message)
    outcome.details["outage"] = is_outage(error)
    if isinstance(error, UNUSABLE_REPLY):
        outcome.details["unusable_reply"] = True


def details_of(prediction: Any) -> dict[str, Any]:
    """Return what a run keeps of one of our answers besides its values, as JSON data."""
    if not isinstance(prediction, Answer):
        return {}
    details = {name: prediction[name] for name in _KEPT if name in prediction}
    details["text"] = prediction.answer
    if prediction.answer == in_words(prediction.values):  # which lists only the first values
        details["text"] = in_words(prediction.values, most=None)
    details["evidence"] = [as_data(item) for item in prediction.evidence]
    if prediction.get("columns"):
        details["columns"] = prediction.columns
    if prediction.get("readings"):
        details["readings"] = [reading.to_dict() for reading in prediction.readings]
    return details


def _predict(module: Any, example: Any, outcome: Outcome) -> Any:
    """Call the module, and note what that cost even if it fails. What a metric's rater costs is not the program's."""
    with metered() as meter:
        try:
            return module(**example.inputs())
        finally:
            outcome.usage = meter.usage
            outcome.stages = meter.stages
            outcome.end_ns = time.time_ns()


def _as_json(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)
