"""What a trace's spans say: a question's answer and fault, and each stage call's messages and reply.

Credentials and personal numbers are hidden, and a placeholder stands for the source's text.
"""

from collections.abc import Collection
from typing import Any

from sourcewise.core.sensitive import HIDDEN, without_secrets
from sourcewise.core.text import clip
from sourcewise.experiments.markdown import markdown_lines
from sourcewise.experiments.tracking.prompt_text import system_text
from sourcewise.experiments.tracking.results import answer_in_a_cell, fault_in_words
from sourcewise.lm.metering import StageCall
from sourcewise.programs.places import is_for_memory
from sourcewise.scoring.loop import Outcome

LONGEST_TEXT = 600
LONGEST_LIST = 40
LONGEST_MESSAGE = 50_000


def question_outputs(outcome: Outcome, faulty: StageCall | None) -> dict[str, Any]:
    """Return the answer. A trace opens on this, so a wrong one comes with the call at fault."""
    secrets = outcome.secrets()
    outputs = {"answer": _shortened(outcome.answer, secrets) or answer_in_a_cell(outcome)}
    if outcome.fault:
        outputs["fault"] = fault_in_words(outcome)
    if faulty:
        turns = [f"[{message['role']}]\n{message['content']}" for message in messages_shown(faulty, secrets)]
        outputs["reply at fault"] = reply_shown(faulty, secrets)
        outputs["prompt at fault"] = "\n\n".join(turns)
    if outcome.probability is not None:
        outputs["probability"] = outcome.probability
    if outcome.model:
        outputs["model"] = outcome.model
    outputs |= _shortened(outcome.details, secrets)
    # MLflow takes each text for Markdown, in which `price*qty*2` would lose its stars.
    return {name: markdown_lines(value) if isinstance(value, str) else value for name, value in outputs.items()}


def call_outputs(call: StageCall, secrets: Collection[str]) -> dict[str, Any]:
    """Return a call's reply as it was written, and what the program took from it."""
    outputs: dict[str, Any] = {"reply": reply_shown(call, secrets)}
    if call.outputs and not is_for_memory(call.place):
        outputs["understood as"] = _shortened(call.outputs, secrets)
    return outputs


def messages_shown(call: StageCall, secrets: Collection[str]) -> list[dict[str, str]]:
    """Return a call's messages as they were sent. The turns of a call that reads a document are its text too."""
    if not call.messages:
        return []
    system, *turns = call.messages
    shown = [{**system, "content": system_text(call, _placeholder(call.exchange.source))}]
    for turn in turns:
        text = _placeholder(turn["content"]) if is_for_memory(call.place) else turn["content"]
        shown.append({**turn, "content": text})
    return [{**message, "content": _whole(message["content"], secrets)} for message in shown]


def reply_shown(call: StageCall, secrets: Collection[str]) -> str:
    """Return a call's reply as it was written, unless it retells a page of the source."""
    if is_for_memory(call.place):
        return _placeholder(call.reply)
    return _whole(call.reply, secrets)


def _placeholder(text: str) -> str:
    return f"[the source's text: {len(text):,} characters]"


def _whole(text: str, secrets: Collection[str]) -> str:
    return clip(without_secrets(text, secrets), LONGEST_MESSAGE)


def _shortened(value: Any, secrets: Collection[str]) -> Any:
    """Return data with its texts and lists cut short."""
    if isinstance(value, dict):
        return {key: _shortened(item, secrets) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_shortened(item, secrets) for item in value[:LONGEST_LIST]]
        if len(value) > LONGEST_LIST:
            items.append(f"and {len(value) - LONGEST_LIST:,} more")
        return items
    if isinstance(value, str):
        return clip(without_secrets(value, secrets), LONGEST_TEXT)
    return HIDDEN if str(value) in secrets else value
