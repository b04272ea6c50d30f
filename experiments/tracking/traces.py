"""One MLflow trace for each question, with one span for each stage call.

Spans are built from recorded calls. That keeps MLflow's global state, and the text of sources, out of it.
"""

import json
from secrets import randbits
from typing import Any

from sourcewise.core.text import clip
from sourcewise.experiments.markdown import markdown_link
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.connection import is_databricks, tracking_uri
from sourcewise.experiments.tracking.prompts import Versions, prompt_page
from sourcewise.experiments.tracking.results import answer_in_a_cell, fault_in_words, gold_in_a_cell, in_a_cell
from sourcewise.experiments.tracking.spans import LONGEST_TEXT, call_outputs, messages_shown, question_outputs
from sourcewise.experiments.tracking.tracked_run import Target
from sourcewise.lm.metering import StageCall
from sourcewise.lm.private_api import LINKED_PROMPTS_TAG, store_trace
from sourcewise.scoring.loop import Outcome

MOST_SPANS = 30
MOST_TRACES_SEARCHED = 500
QUESTION_TAG = "question_id"


def log_trace(target: Target, run: Run, outcome: Outcome, faulty: StageCall | None, prompts: Versions) -> None:
    """Log one question as a trace. That of a wrong answer is marked as an error, and so is its `faulty` call."""
    from mlflow.entities import TraceInfo, TraceLocation, TraceState

    trace = randbits(128)
    name = run.parameters["program"]
    fault = fault_in_words(outcome)
    content = {
        "spanType": "CHAIN",
        "spanInputs": {"question": outcome.question},
        "spanOutputs": question_outputs(outcome, faulty),
    }
    root = _span(trace, None, name, outcome, content, fault)
    spans = [root]
    calls = _calls_shown(outcome, faulty)
    secrets = outcome.secrets()
    for call in calls:
        is_escalated = call.exchange.model == run.parameters.get("escalate")
        content = _call_content(target, call, secrets, None if is_escalated else prompts.get(call.place))
        problem = fault if call is faulty else in_a_cell(call.error or "", secrets)
        spans.append(_span(trace, root, call.name, call, content, problem))

    tags = {"mlflow.traceName": name, QUESTION_TAG: outcome.id, "score": f"{outcome.scores[run.metric]:g}"}
    tags.update(_prompt_tags(calls, prompts))
    info = TraceInfo(
        trace_id=root.trace_id,
        trace_location=TraceLocation.from_experiment_id(target.experiment),
        request_time=outcome.start_ns // 1_000_000,
        execution_duration=(outcome.end_ns - outcome.start_ns) // 1_000_000,
        state=TraceState.OK if outcome.is_right(run.metric) else TraceState.ERROR,
        request_preview=clip(outcome.question, LONGEST_TEXT),
        response_preview=answer_in_a_cell(outcome),
        trace_metadata={"mlflow.sourceRun": target.run_id, "mlflow.trace_schema.version": "3"},
        tags=tags,
        assessments=_assessments(root.trace_id, target.run_id, outcome),
    )
    uri = tracking_uri()
    store_trace(uri, target.experiment, info, spans, as_file=is_databricks(uri))


def trace_pages(client: Any, experiment: str, run_id: str) -> dict[str, str]:
    """Return the address of each trace of a run, by its question's id. Of a question asked twice, it is the later."""
    traces = client.search_traces(
        locations=[experiment], run_id=run_id, include_spans=False, max_results=MOST_TRACES_SEARCHED
    )
    pages = {}
    for trace in sorted(traces, key=lambda trace: trace.info.request_time):
        address = f"#/experiments/{experiment}/traces?selectedEvaluationId={trace.info.trace_id}"
        pages[trace.info.tags.get(QUESTION_TAG)] = address
    return pages


def _calls_shown(outcome: Outcome, faulty: StageCall | None) -> list[StageCall]:
    """Return the last calls, and the one at fault. Reading a book takes hundreds before those that answer."""
    earlier = outcome.stages[:-MOST_SPANS]
    return [call for call in earlier if call is faulty] + outcome.stages[-MOST_SPANS:]


def _call_content(target: Target, call: StageCall, secrets: set[str], version: Any) -> dict[str, Any]:
    """Return the attributes of a stage call's span, which links to this `version` of its prompt, if any."""
    inputs: dict[str, Any] = {"messages": messages_shown(call, secrets)}
    if version:
        address = prompt_page(target.experiment, version.name, version.version)
        inputs["registered prompt"] = markdown_link(f"{call.place}, version {version.version}", address)
    read = call.usage.prompt_tokens
    written = call.usage.completion_tokens
    return {
        "spanType": "LLM",
        "spanInputs": inputs,
        "spanOutputs": call_outputs(call, secrets),
        "llm.model": call.exchange.model,
        "chat.tokenUsage": {"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
    }


def _prompt_tags(calls: list[StageCall], prompts: Versions) -> dict[str, str]:
    """Return the tag by which a trace lists its calls' prompts, and a prompt its traces."""
    places = dict.fromkeys(call.place for call in calls if call.place in prompts)
    links = [{"name": prompts[place].name, "version": str(prompts[place].version)} for place in places]
    return {LINKED_PROMPTS_TAG: json.dumps(links)} if links else {}


def _assessments(trace_id: str, run_id: str, outcome: Outcome) -> list[Any]:
    """Return the gold answer, each score and the fault, from which MLflow's evaluation view compares two runs."""
    from mlflow.entities import AssessmentSource, Expectation, Feedback

    source = AssessmentSource("CODE", "sourcewise")
    shared = {"source": source, "trace_id": trace_id, "metadata": {"mlflow.assessment.sourceRunId": run_id}}
    assessments: list[Any] = [Expectation("expected_response", gold_in_a_cell(outcome), **shared)]
    for name, score in outcome.scores.items():
        assessments.append(Feedback(name.replace(".", "_"), score, **shared))
    if outcome.fault:
        assessments.append(Feedback("fault", outcome.fault["kind"], rationale=fault_in_words(outcome), **shared))
    return assessments


def _span(trace: int, parent: Any, name: str, timed: Outcome | StageCall, content: dict[str, Any], problem: str) -> Any:
    """Return the span of a stage's call or, with no `parent`, of a whole question."""
    from mlflow.entities import Span
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import Event, ReadableSpan
    from opentelemetry.trace import SpanContext, Status, StatusCode

    status = Status(StatusCode.OK)
    events = []
    if problem:
        status = Status(StatusCode.ERROR, problem)
    if problem and parent:
        # The dashboard marks a span in red for this event, but also opens it there. A trace must open on its answer.
        events.append(Event("exception", {"exception.type": "Fault", "exception.message": problem}, timed.end_ns))
    content = {**content, "traceRequestId": f"tr-{trace:032x}"}
    return Span(
        ReadableSpan(
            name=name,
            context=SpanContext(trace, randbits(64), is_remote=False),
            parent=parent and SpanContext(trace, int(parent.span_id, 16), is_remote=False),
            resource=Resource.get_empty(),
            attributes={f"mlflow.{key}": json.dumps(value, default=str) for key, value in content.items()},
            events=events,
            status=status,
            start_time=timed.start_ns,
            end_time=timed.end_ns,
        )
    )
