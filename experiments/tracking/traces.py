"""One MLflow trace for each question, with one span for each stage.

Spans are built from recorded calls. That keeps MLflow's global state, and the text of sources, out of it.
"""

import json
import secrets
from typing import Any

from sourcewise.core.sensitive import HIDDEN, without_secrets
from sourcewise.core.text import clip
from sourcewise.experiments.tracking.connection import is_databricks, tracking_uri
from sourcewise.experiments.tracking.results import answer_in_a_cell, in_a_cell, secrets_of
from sourcewise.experiments.tracking.tracked_run import Target
from sourcewise.lm.private_api import store_trace
from sourcewise.scoring.loop import Outcome

LONGEST_TEXT = 600
LONGEST_LIST = 40
MOST_SPANS = 30


def log_trace(target: Target, name: str, outcome: Outcome) -> None:
    """Log one question as a trace called `name`, with a span for each of its last stage calls."""
    from mlflow.entities import TraceInfo, TraceLocation, TraceState

    _, experiment, run_id = target
    uri = tracking_uri()
    trace = secrets.randbits(128)
    hidden = secrets_of(outcome)
    inputs = {"question": outcome.question}
    outputs = _shown({"answer": outcome.answer, **outcome.details}, hidden)
    root = _span(trace, None, name, outcome, {"spanType": "CHAIN", "spanInputs": inputs, "spanOutputs": outputs})
    spans = [root]
    # Reading a book takes hundreds of calls before those that answer the question.
    for stage in outcome.stages[-MOST_SPANS:]:
        read = stage.usage.prompt_tokens
        written = stage.usage.completion_tokens
        tokens = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        content = {
            "spanType": "LLM",
            "spanInputs": _shown(stage.inputs, hidden),
            "spanOutputs": _shown(stage.outputs, hidden),
            "chat.tokenUsage": tokens,
        }
        spans.append(_span(trace, root, stage.name, stage, content))
    main_score = next(iter(outcome.scores.values()))
    info = TraceInfo(
        trace_id=root.trace_id,
        trace_location=TraceLocation.from_experiment_id(experiment),
        request_time=outcome.start_ns // 1_000_000,
        execution_duration=(outcome.end_ns - outcome.start_ns) // 1_000_000,
        state=TraceState.ERROR if outcome.error else TraceState.OK,
        request_preview=clip(outcome.question, LONGEST_TEXT),
        response_preview=clip(outcome.error or answer_in_a_cell(outcome) or "Not found", LONGEST_TEXT),
        trace_metadata={"mlflow.sourceRun": run_id, "mlflow.trace_schema.version": "3"},
        tags={
            "mlflow.traceName": name,
            "question_id": outcome.id,
            "score": f"{main_score:g}",
        },
        assessments=_assessments(root.trace_id, run_id, outcome),
    )
    store_trace(uri, experiment, info, spans, as_file=is_databricks(uri))


def _assessments(trace_id: str, run_id: str, outcome: Outcome) -> list[Any]:
    """Return the gold answer and each score, from which MLflow's evaluation view compares two runs."""
    from mlflow.entities import AssessmentSource, Expectation, Feedback

    source = AssessmentSource("CODE", "sourcewise")
    shared = {"source": source, "trace_id": trace_id, "metadata": {"mlflow.assessment.sourceRunId": run_id}}
    scores = (Feedback(name.replace(".", "_"), score, **shared) for name, score in outcome.scores.items())
    return [Expectation("expected_response", in_a_cell(outcome.gold, secrets_of(outcome)), **shared), *scores]


def _span(trace: int, parent: Any, name: str, call: Any, content: dict[str, Any]) -> Any:
    """Return the span of a stage's call or, with no `parent`, of a whole question."""
    from mlflow.entities import Span
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import ReadableSpan
    from opentelemetry.trace import SpanContext, Status, StatusCode

    content = {**content, "traceRequestId": f"tr-{trace:032x}"}
    return Span(
        ReadableSpan(
            name=name,
            context=SpanContext(trace, secrets.randbits(64), is_remote=False),
            parent=parent and SpanContext(trace, int(parent.span_id, 16), is_remote=False),
            resource=Resource.get_empty(),
            attributes={f"mlflow.{key}": json.dumps(value, default=str) for key, value in content.items()},
            status=Status(StatusCode.ERROR, call.error) if call.error else Status(StatusCode.OK),
            start_time=call.start_ns,
            end_time=call.end_ns,
        )
    )


def _shown(value: Any, hidden: set[str]) -> Any:
    """Return data as a span shows it: short, and without credentials and personal numbers."""
    if isinstance(value, dict):
        return {key: _shown(item, hidden) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_shown(item, hidden) for item in value[:LONGEST_LIST]]
        if len(value) > LONGEST_LIST:
            items.append(f"and {len(value) - LONGEST_LIST:,} more")
        return items
    if isinstance(value, str):
        return clip(without_secrets(value, hidden), LONGEST_TEXT)
    return HIDDEN if str(value) in hidden else value
