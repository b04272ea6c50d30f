"""A signature's fields as JSON data, so that a stage with fields of the user's own can be saved without pickle."""

import ast
import re
from dataclasses import asdict, is_dataclass
from typing import Any

import dspy
import pydantic
from pydantic.fields import FieldInfo

from sourcewise.lm.formatting.output_format import description_of
from sourcewise.lm.formatting.outputs import plain

_TYPE_NAMES = {"str", "int", "float", "bool", "list", "dict", "tuple", "Literal", "Optional", "Union", "Reasoning"}
_LIMITS = {"gt", "ge", "lt", "le", "min_length", "max_length", "multiple_of"}


class SavedField(pydantic.BaseModel, extra="forbid"):
    """One field of a signature, with its type as text."""

    name: str
    is_output: bool
    type: str
    desc: str = ""
    options: dict[str, Any] = {}
    """Its default and its limits, as arguments of `dspy.OutputField`."""


def fields_of(signature: Any) -> list[SavedField]:
    """Return a signature's fields as data."""
    return [
        SavedField(
            name=name,
            is_output=name in signature.output_fields,
            type=_type_as_text(field.annotation),
            desc=description_of(field),
            options=_options_of(field),
        )
        for name, field in signature.fields.items()
    ]


def with_fields(signature: Any, saved_fields: list[SavedField]) -> Any:
    """Return the signature with these fields. Those that it has keep their rules.

    Raises `ValueError` for a type that only the user's own code could rebuild.
    """
    fields = {}
    for saved in saved_fields:
        if saved.name not in signature.fields:
            fields[saved.name] = (_type_of(saved), _new_field(saved))
            continue
        field = signature.fields[saved.name]
        if description_of(field) != saved.desc:
            field = signature.with_updated_fields(saved.name, desc=saved.desc).fields[saved.name]
        fields[saved.name] = (field.annotation, field)
    return dspy.make_signature(fields, signature.instructions, signature.__name__)


def _new_field(saved: SavedField) -> Any:
    options = {name: value for name, value in saved.options.items() if name in _LIMITS or name == "default"}
    if saved.desc:
        options["desc"] = saved.desc
    if saved.is_output:
        return dspy.OutputField(**options)
    return dspy.InputField(**options)


def _options_of(field: FieldInfo) -> dict[str, Any]:
    options = {}
    for rule in field.metadata:
        if is_dataclass(rule) and not isinstance(rule, type):
            options.update({name: value for name, value in asdict(rule).items() if name in _LIMITS})
    if not field.is_required():
        options["default"] = plain(field.get_default(call_default_factory=True))
    return options


def _type_as_text(annotation: Any) -> str:
    if isinstance(annotation, type):
        return annotation.__name__
    return re.sub(r"\btyping\.", "", str(annotation))


def _type_of(saved: SavedField) -> Any:
    if not _names_only_plain_types(saved.type):
        raise ValueError(f"its field {saved.name} has a type of your own, {saved.type}")
    signature = dspy.make_signature(f"a -> b: {saved.type}", custom_types={"Reasoning": dspy.Reasoning})
    return signature.fields["b"].annotation


def _names_only_plain_types(annotation: str) -> bool:
    """Return whether DSPy may be given this text. It would import any other name, and a file must run no code."""
    try:
        tree = ast.parse(annotation, mode="eval")
    except SyntaxError:
        return False
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute | ast.Call):
            return False
        if isinstance(node, ast.Name) and node.id not in _TYPE_NAMES:
            return False
    return True
