"""A signature's fields as JSON data, so that a stage with fields of the user's own can be saved without pickle."""

import ast
import re
from dataclasses import asdict, is_dataclass
from typing import Any

import dspy
import pydantic
from pydantic.fields import FieldInfo

from sourcewise.lm.forms import description_of
from sourcewise.lm.outputs import plain

_TYPE_NAMES = {"str", "int", "float", "bool", "list", "dict", "tuple", "Literal", "Optional", "Union", "Reasoning"}
_LIMITS = {"gt", "ge", "lt", "le", "min_length", "max_length", "multiple_of"}


class SavedField(pydantic.BaseModel, extra="forbid"):
    name: str
    is_output: bool
    type: str
    desc: str = ""
    options: dict[str, Any] = {}
    """Its default and its limits, as arguments of `dspy.OutputField`."""


def fields_of(signature: Any) -> list[SavedField]:
    return [
        SavedField(
            name=name,
            is_output=name in signature.output_fields,
            type=_type_text(field.annotation),
            desc=description_of(field),
            options=_options(field),
        )
        for name, field in signature.fields.items()
    ]


def with_fields(signature: Any, saved: list[SavedField]) -> Any:
    """The signature with these fields. Those that it has keep their rules. Raises `ValueError` for an unknown type."""
    fields = {}
    for each in saved:
        if (known := signature.fields.get(each.name)) is not None:
            is_same = description_of(known) == each.desc
            field = (signature if is_same else signature.with_updated_fields(each.name, desc=each.desc)).fields[
                each.name
            ]
            fields[each.name] = (field.annotation, field)
        else:
            options = {key: value for key, value in each.options.items() if key in (*_LIMITS, "default")}
            side = dspy.OutputField if each.is_output else dspy.InputField
            fields[each.name] = (_type_from(each), side(**({"desc": each.desc} if each.desc else {}), **options))
    return dspy.make_signature(fields, signature.instructions, signature.__name__)


def _options(field: FieldInfo) -> dict[str, Any]:
    rules = [asdict(item) for item in field.metadata if is_dataclass(item) and not isinstance(item, type)]
    limits = {key: value for rule in rules for key, value in rule.items() if key in _LIMITS}
    return limits if field.is_required() else {**limits, "default": plain(field.get_default(call_default_factory=True))}


def _type_text(annotation: Any) -> str:
    return annotation.__name__ if isinstance(annotation, type) else re.sub(r"\btyping\.", "", str(annotation))


def _type_from(field: SavedField) -> Any:
    """DSPy would import any other name, and a compiled file must run no code."""
    try:
        nodes = list(ast.walk(ast.parse(field.type, mode="eval")))
    except SyntaxError:
        nodes = []
    names = {
        node.id if isinstance(node, ast.Name) else ""
        for node in nodes
        if isinstance(node, ast.Name | ast.Attribute | ast.Call)
    }
    if not nodes or not names <= _TYPE_NAMES:
        raise ValueError(f"its field {field.name} has a type of your own, {field.type}")
    signature = dspy.make_signature(f"a -> b: {field.type}", custom_types={"Reasoning": dspy.Reasoning})
    return signature.fields["b"].annotation
