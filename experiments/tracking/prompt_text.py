"""A stage's prompt as text, laid out by the code that lays out its calls, with a variable for each input."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sourcewise.core.files import digest
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip
from sourcewise.lm.metering import StageCall
from sourcewise.lm.pool import without_origin
from sourcewise.lm.stage import Stage

DEMOS_LISTED = 20
LONGEST_TURN = 3000
LONGEST_PROMPT = 90_000
_MARKED_VARIABLE = re.compile("\0(\\w+)\0")
Message = dict[str, str]


def prompt_text(stage: Stage, calls: Sequence[StageCall] = ()) -> str:
    """Return what the model in use is sent by this stage. Its `calls` show what a program adds to every one of them.

    A call shows only the nearest demonstrations, so the pool is given by its size, its digest and its first few.
    """
    pool = stage.pool()
    examples = _shared_examples(calls, pool) if calls else list(stage.examples)
    system, *example_turns, question = _messages(stage, examples)
    if calls:
        system = _commonest_system(calls)

    parts = [_turn(system, LONGEST_PROMPT)]
    parts += [_turn(message) for message in example_turns]
    if pool and stage.k:
        _, *demo_turns, _ = _messages(stage, pool[:DEMOS_LISTED])
        parts.append(f"[demonstrations: the {stage.k} nearest of {len(pool):,}, digest {digest(pool)[:8]}, such as]")
        parts += [_turn(message) for message in demo_turns]
        parts.append("[end of the demonstrations]")
    parts.append(_turn(question))
    for name, lines in stage.learned.items():
        parts.append("\n".join([f"[learned: {name}]", *lines]))
    return clip(_with_variables("\n\n".join(parts)), LONGEST_PROMPT)


def _messages(stage: Stage, demos: Sequence[Any]) -> list[Message]:
    """Return the messages of a call with these demonstrations, in which each input is a marked variable."""
    inputs: dict[str, Any] = {}
    for name, field in stage.signature.input_fields.items():
        if field.annotation is SourceText:
            inputs["source"] = SourceText(name=name, text=_variable("source"))
        elif name != "excerpt":  # it stands in for the source, in demonstrations alone
            inputs[name] = _variable(name)
    return stage.template(inputs, demos)


def _shared_examples(calls: Sequence[StageCall], pool: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the demonstrations that all these calls had, and that are not from the stage's pool."""
    first, *others = [call.inputs["demonstrations"] for call in calls]
    learned = [without_origin(demo) for demo in pool]
    return [demo for demo in first if all(demo in shown for shown in others) and demo not in learned]


def _commonest_system(calls: Sequence[StageCall]) -> Message:
    """Return the system message that most of the calls had, with a variable for the source."""
    texts = Counter(system_text(call, _variable("source")) for call in calls)
    return {"role": "system", "content": max(sorted(texts), key=texts.__getitem__)}


def system_text(call: StageCall, placeholder: str) -> str:
    """Return a call's first message, with a placeholder for the source's text."""
    text = call.messages[0]["content"]
    if not call.exchange.source:
        return text
    return text.replace(call.exchange.source, placeholder, 1)


def _turn(message: Message, longest: int = LONGEST_TURN) -> str:
    """Return a message under its role. A long one loses its start, since a question comes after its excerpt."""
    text = message["content"]
    if len(text) > longest:
        text = f"…{text[-longest:]}"
    return f"[{message['role']}]\n{text}"


def _variable(name: str) -> str:
    return f"\0{name}\0"


def _with_variables(text: str) -> str:
    """Write the marked variables as MLflow does, and break up any braces of a user's that it would take for one."""
    escaped = re.sub(r"\{(?=[{%])", "{ ", text)
    return _MARKED_VARIABLE.sub(r"{{\1}}", escaped)
