"""Laying out a stage's prompt: the source, the instructions, the demonstrations, and then the other inputs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pydantic
from dspy.adapters import Prompt
from dspy.lm15 import Message

from sourcewise.core.source import SourceText
from sourcewise.lm.context import GLOSSARY
from sourcewise.lm.formatting.output_format import OutputFormat, description_of, label
from sourcewise.lm.formatting.outputs import Kind, plain


def prompt_for(
    signature: Any, form: OutputFormat, demos: Sequence[Any], *, as_json: bool, lists_options: bool
) -> Prompt:
    turns = []
    for demo in demos:
        own = form.of_demo(signature, demo)
        turns += [Message.user(_inputs(signature, own, demo)), Message.assistant(own.write(demo, as_json=as_json))]
    asked = _inputs(signature, form, form.inputs)
    for output in form.choices if lists_options else ():
        count = "one or more" if output.kind is Kind.LIST else "one"
        opening = f"As {output.name}, give" if form.outputs[1:] else "Reply with"
        asked += "\n".join(["", "", f"{opening} {count} of these and nothing else:", *output.replies])
    described = (
        f"{label(name)}: {desc}"
        for name, field in signature.input_fields.items()
        if name not in form.hidden and (desc := description_of(field))
    )
    task = "\n".join(filter(None, [signature.instructions, *described, form.explanation(as_json=as_json)]))
    system = "\n\n".join(filter(None, [source_in(form.inputs), GLOSSARY.get(), task]))
    return Prompt(system=system, messages=(*turns, Message.user(asked)))


def source_in(inputs: Mapping[str, Any]) -> str:
    return "\n\n".join(value.text for value in inputs.values() if isinstance(value, SourceText) and value.text)


def _inputs(signature: Any, form: OutputFormat, values: Mapping[str, Any]) -> str:
    """The input fields present in `values`. A stage's only field needs no label."""
    names = [name for name, field in signature.input_fields.items() if field.annotation is not SourceText]
    names = [name for name in names if name not in form.hidden and not isinstance(values.get(name), SourceText)]
    lettered = {each.rule.candidates: each for each in form.outputs if each.rule and each.is_lettered}
    lines = []
    for name in names:
        if text := _text(lettered[name].lettered_options() if name in lettered else values.get(name)):
            lines.append(text if len(names) == 1 else label(name) + (":\n" if "\n" in text else ": ") + text)
    for output in lettered.values():
        lines.append(
            f"As {output.name}, give the letter alone." if form.outputs[1:] else "Reply with the letter alone."
        )
    return "\n".join(lines)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "\n".join(map(_text, value))
    if isinstance(value, dict | pydantic.BaseModel) and not isinstance(value := plain(value), str):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)
