"""Laying out a stage's prompt: the source, the instructions, the demonstrations, and then the other inputs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pydantic
from dspy.adapters import Prompt
from dspy.lm15 import Message

from sourcewise.core.source import SourceText
from sourcewise.lm.context import STAGE_SETTINGS
from sourcewise.lm.formatting.output_format import OutputFormat, description_of, label
from sourcewise.lm.formatting.outputs import Kind, plain


def prompt_for(
    signature: Any, output_format: OutputFormat, demos: Sequence[Any], *, as_json: bool, lists_options: bool
) -> Prompt:
    """Return one call's prompt. `lists_options` spells the options out, for a server that is not held to them."""
    source = source_in(output_format.inputs)
    task = _task(signature, output_format, as_json=as_json)
    system = "\n\n".join(part for part in (source, STAGE_SETTINGS.get().glossary, task) if part)

    messages = []
    for demo in demos:
        demo_format = output_format.of_demo(signature, demo)
        messages.append(Message.user(_user_turn(signature, demo_format, demo)))
        messages.append(Message.assistant(demo_format.reply_of(demo, as_json=as_json)))

    last_turn = _user_turn(signature, output_format, output_format.inputs)
    if lists_options:
        last_turn = "\n\n".join([last_turn, *_option_lists(output_format)])
    messages.append(Message.user(last_turn))
    return Prompt(system=system, messages=tuple(messages))


def source_in(inputs: Mapping[str, Any]) -> str:
    """Return the text of the sources among a call's inputs, with which its prompt starts."""
    return "\n\n".join(value.text for value in inputs.values() if isinstance(value, SourceText) and value.text)


def _task(signature: Any, output_format: OutputFormat, *, as_json: bool) -> str:
    """Return the instructions, what each input is, and how to reply."""
    lines = [signature.instructions]
    for name, field in signature.input_fields.items():
        description = description_of(field)
        if description and name not in output_format.hidden:
            lines.append(f"{label(name)}: {description}")
    lines.append(output_format.explanation(as_json=as_json))
    return "\n".join(line for line in lines if line)


def _user_turn(signature: Any, output_format: OutputFormat, values: Mapping[str, Any]) -> str:
    """Return the inputs that `values` has, other than the source. A stage's only input needs no label."""
    names = []
    for name, field in signature.input_fields.items():
        is_source = field.annotation is SourceText or isinstance(values.get(name), SourceText)
        if not is_source and name not in output_format.hidden:
            names.append(name)
    lettered = {out.rule.candidates: out for out in output_format.outputs if out.rule and out.is_lettered}

    lines = []
    for name in names:
        value = lettered[name].lettered_options() if name in lettered else values.get(name)
        text = _as_text(value)
        if not text:
            continue
        if len(names) == 1:
            lines.append(text)
        elif "\n" in text:
            lines.append(f"{label(name)}:\n{text}")
        else:
            lines.append(f"{label(name)}: {text}")
    for output in lettered.values():
        lines.append(f"{_asking_for(output.name, output_format)} the letter alone.")
    return "\n".join(lines)


def _option_lists(output_format: OutputFormat) -> list[str]:
    """Return a paragraph for each choice, with its options."""
    paragraphs = []
    for output in output_format.choices:
        count = "one or more" if output.kind is Kind.LIST else "one"
        opening = f"{_asking_for(output.name, output_format)} {count} of these and nothing else:"
        paragraphs.append("\n".join([opening, *output.replies]))
    return paragraphs


def _asking_for(name: str, output_format: OutputFormat) -> str:
    return f"As {name}, give" if output_format.has_labels else "Reply with"


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, list | tuple):
        return "\n".join(map(_as_text, value))
    if isinstance(value, dict | pydantic.BaseModel):
        value = plain(value)
        if not isinstance(value, str):
            return json.dumps(value, ensure_ascii=False)
    return str(value)
