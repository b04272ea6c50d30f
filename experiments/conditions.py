"""What a score depends on besides the program, and so what else could explain a difference between two runs."""

from collections.abc import Iterator, Sequence
from typing import Any

import dspy

from sourcewise.core.files import digest
from sourcewise.core.source import UNCHECKED
from sourcewise.core.text import clip
from sourcewise.experiments.metric_choice import identity_of_metric
from sourcewise.experiments.runs import Run
from sourcewise.lm.backends.embedded import EmbeddedBackend
from sourcewise.lm.calls.model import engine_of
from sourcewise.lm.embedders import embedder_identity
from sourcewise.lm.module import stages_in
from sourcewise.lm.providers import identity_of
from sourcewise.scoring.metrics import Metric

LONGEST_LIST_OF_NAMES = 120
_SAMPLING = ("temperature", "top_p", "max_tokens", "reasoning_effort")
_LABELS = ("rows", "ordered", "sql", "choices")
_DIFFERENCES = {
    "model": "the server, weights or window behind the model's name",
    "sampling": "the model's sampling or its room for a reply",
    "embedder": "the model that embeds documents for search",
    "rater": "the model that rates the answers",
    "escalate": "the model that doubtful questions go to",
    "metric": "the code of the metric",
    "labels": "the questions' choices, rows, order or gold queries",
}


def scoring_conditions(name: str, metric: Metric, examples: Sequence[Any]) -> dict[str, str]:
    """Return digests of how a run is marked by its main metric."""
    labels = []
    for example in examples:
        values = [example.get(field) for field in _LABELS]
        labels.append(digest([example.id, *values]))
    return {"metric": digest(identity_of_metric(name, metric)), "labels": digest(sorted(labels))}


def model_conditions(
    lm: dspy.BaseLM, rater: dspy.BaseLM | None = None, stronger: dspy.BaseLM | None = None
) -> dict[str, str]:
    """Return digests of the models that a run uses. They hold no address or key."""
    sampling = [lm.kwargs.get(name) for name in _SAMPLING]
    sampling.append(engine_of(lm).reply_tokens)
    conditions = {"model": _with_shipped_adapter(lm), "sampling": sampling, "embedder": embedder_identity()}
    if rater:
        conditions["rater"] = identity_of(rater)
    if stronger:
        conditions["escalate"] = identity_of(stronger)
    return {name: digest(value) for name, value in conditions.items()}


def _with_shipped_adapter(lm: dspy.BaseLM) -> str:
    """Return a model's identity, and the adapter that comes with its name. Its identity alone is the plain model's."""
    backend = engine_of(lm).backend
    if isinstance(backend, EmbeddedBackend) and backend.shipped:
        return f"{identity_of(lm)} {backend.shipped.name}"
    return identity_of(lm)


def stage_conditions(module: dspy.Module, lm: dspy.BaseLM) -> dict[str, str]:
    """Return a digest of the models that single stages have in place of the run's. It is empty if none has."""
    own = {stage.place: identity_of(stage.lm) for stage in stages_in(module) if stage.lm and stage.lm is not lm}
    return {"stages": digest(own)} if own else {}


def difference_warnings(a: Run, b: Run) -> Iterator[str]:
    """Yield a warning for each thing besides the program in which two runs differ."""
    yield from _data_warnings(a, b)
    differing = [name for name in _DIFFERENCES if _differ(a.conditions, b.conditions, name)]
    if _differ(a.parameters, b.parameters, "model"):
        yield (
            f"Warning: the runs used different models, {a.parameters['model']} for {a.name} and "
            f"{b.parameters['model']} for {b.name}, so the verdict is not about the programs alone."
        )
        differing = [name for name in differing if name not in ("model", "sampling")]
    for name in differing:
        yield f"Warning: the runs differ in {_DIFFERENCES[name]}, which could explain the difference."
    if a.conditions.get("stages") != b.conditions.get("stages"):
        yield "Warning: the runs differ in the model of a single stage, which could explain the difference."
    if _differ(a.parameters, b.parameters, "sourcewise_version") or bool(a.conditions) != bool(b.conditions):
        yield (
            "Warning: the runs are from different releases of Sourcewise, whose prompts and scoring could explain "
            "the difference. Evaluate the older one again."
        )


def difference_notes(a: Run, b: Run) -> Iterator[str]:
    """Yield what else a reader should know of two runs. Two profiles may be just what is being compared."""
    if _differ(a.parameters, b.parameters, "profile"):
        yield (
            f"The runs had different profiles, {a.parameters['profile']} for {a.name} and "
            f"{b.parameters['profile']} for {b.name}. --set profile= chooses one."
        )
    for run, other in ((a, b), (b, a)):
        if "escalate" in run.parameters and "escalate" not in other.parameters:
            yield f"Only {run.name} passed its doubtful questions to {run.parameters['escalate']}."
    if bool(a.contents) != bool(b.contents):
        yield "One run is from an earlier release, so the content of their sources was not compared."


def _differ(one: dict[str, Any], other: dict[str, Any], name: str) -> bool:
    """Return whether both runs recorded this, and differ in it. A run of `score`, for one, has no model."""
    return name in one and name in other and one[name] != other[name]


def _data_warnings(a: Run, b: Run) -> Iterator[str]:
    remedy = "so the data could explain the difference. Evaluate both again on the same data."
    if a.contents and b.contents:
        in_only_one = a.contents.keys() ^ b.contents.keys()
        changed = {key: name for key, name in (a.contents | b.contents).items() if key in in_only_one}
        if changed:
            differ = "may differ (too large to check)" if any(UNCHECKED in key for key in changed) else "differ"
            names = clip(", ".join(dict.fromkeys(changed.values())), LONGEST_LIST_OF_NAMES)
            yield f"Warning: the runs {differ} in the content of {names}, {remedy}"
    elif not (a.contents or b.contents) and _differ(a.parameters, b.parameters, "data_hash"):
        yield f"Warning: the runs differ in the name or content of their sources, {remedy}"
