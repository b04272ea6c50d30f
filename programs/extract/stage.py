"""`FieldStage`: the stage whose outputs are the fields that a call asks for."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import dspy

from sourcewise.lm.formatting.output_format import label
from sourcewise.lm.formatting.outputs import NONE
from sourcewise.lm.stage import Stage
from sourcewise.programs.extract.fields import Field, fields_of
from sourcewise.programs.profile import profile_of
from sourcewise.signatures.documents import THE_EXCERPT
from sourcewise.signatures.extracting import (
    CITATION_TYPE,
    COPYING_EXAMPLES,
    OUTPUT_TYPES,
    THE_PASSAGE,
    THE_WHOLE_TEXT,
    TO_COPY,
    TO_WORK_OUT,
    ExtractFields,
)

VALUE = "value"
"""The declared output, under which every field's demonstrations are kept."""
TOKENS_IN_A_VALUE = 48
_TAKEN_NAMES = {*dir(ExtractFields), *dir(type(ExtractFields)), *ExtractFields.input_fields, "reasoning"}


class FieldStage(Stage):
    """Asks for the fields in its input `field`, which has one on each line. Each demonstration is of one field."""

    def forward(self, **inputs: Any) -> dspy.Prediction:
        """Return a prediction with the `output_name` of each field, and its `citation_name` if the model cites."""
        return super().forward(**self._call_for(inputs))

    def token_budget(self, **inputs: Any) -> int:
        """Return how many tokens of text fit beside these fields and their demonstrations."""
        call = self._call_for(inputs)
        call["fixed_demos"] = call.pop("demos")
        return super().token_budget(**call)

    def nearest(self, **inputs: Any) -> list[dict[str, Any]]:
        """Return the demonstrations of one field. A call that has its signature has been given them already."""
        if "signature" in inputs:
            return []
        name = Field.parse(inputs["field"]).name
        return [demo for demo in super().nearest(**inputs) if Field.parse(demo["field"]).name == name]

    def _call_for(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments of a call: these inputs, with a signature and demonstrations for their fields."""
        fields = fields_of(inputs["field"])
        copies = copies_values(self)
        wording = TO_COPY if copies else TO_WORK_OUT
        demos = []
        if copies:
            examples = [example for example in COPYING_EXAMPLES if Field.parse(example["field"]).type == fields[0].type]
            demos += [_as_demo_of(fields[0], example, wording) for example in examples]
        for field in fields:
            demos += [_as_demo_of(field, demo, wording) for demo in self.nearest(field=str(field))]
        call = {**inputs, "field": _request(fields, wording), "demos": demos}
        call["signature"] = _signature_for(self.signature, tuple(fields))
        if demos:
            call.setdefault("excerpt", THE_WHOLE_TEXT)
        return call


def copies_values(stage: dspy.Module) -> bool:
    """Tell whether the stage's model is asked for one field at a time, to copy it from the text and cite nothing."""
    return profile_of(stage).one_output_at_a_time


def output_name(field: Field) -> str:
    """Return the name of a field's output: the field's own, unless a signature cannot have that."""
    name = re.sub(r"\W", "_", field.name)
    if name in _TAKEN_NAMES or name.startswith(("_", "model_")):
        return f"the_{name}"
    return name


def citation_name(field: Field) -> str:
    """Return the name of the output that says where a field's value stands."""
    return f"{output_name(field)}_passage"


def demonstration(field: Field, excerpt: str, wording: str | None) -> dict[str, str]:
    """Return a demonstration in which a field is read from an excerpt, or is not there."""
    return {"excerpt": excerpt, "field": str(field), VALUE: wording or NONE}


@lru_cache(maxsize=256)
def _signature_for(signature: Any, fields: tuple[Field, ...]) -> Any:
    """Return the signature with two outputs for each field in place of `VALUE`.

    A value's output has no description, so that prompts for different fields are the same up to their last turn.
    """
    members = {name: (member.annotation, member) for name, member in signature.fields.items() if name != VALUE}
    for field in fields:
        members[output_name(field)] = (OUTPUT_TYPES[field.type], dspy.OutputField())
        members[citation_name(field)] = (CITATION_TYPE, dspy.OutputField(desc=THE_PASSAGE, default=""))
    return dspy.make_signature(members, signature.instructions, signature.__name__)


def _request(fields: Sequence[Field], wording: dict[str, str]) -> str:
    """Return the words that ask for these fields."""
    lines = []
    for field in fields:
        name = label(output_name(field))
        lines.append(wording[field.type].format(name=name, description=field.description or field.name))
    return "\n".join(lines)


def outputs_for(field: Field, value: str) -> dict[str, str]:
    """Return a demonstration's value and citation, under the outputs that a call for this field has."""
    return {output_name(field): value, citation_name(field): "" if value == NONE else THE_EXCERPT}


def _as_demo_of(field: Field, demo: dict[str, Any], wording: dict[str, str]) -> dict[str, Any]:
    """Return a demonstration as a call shows it, with its value under the output of this field."""
    shown = {name: value for name, value in demo.items() if name != VALUE}
    shown["field"] = _request([Field.parse(demo["field"])], wording)
    return shown | outputs_for(field, demo[VALUE])
