"""One output field of one call: its grammar, its JSON schema, and the code that checks a value either way."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from string import ascii_uppercase
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import pydantic
from dspy import Reasoning
from pydantic.fields import FieldInfo

from sourcewise.core.text import count_words, fold, one_line, well_formed, words
from sourcewise.lm import grammars
from sourcewise.lm.fields import OneOf, Prose, Shaped, ShapedBy

MOST_TOKENS_IN_A_WORD = 3
WORDS_OF_REASONING = 80
MOST_WORDS_SPELLED_OUT = 2
NONE = "none"
"""What a model writes for an output that may be `None`."""
_LETTERED = re.compile(r"(?:(?:option|answer):? )?\W*([A-Z])(?:[.):*]+\s*(.*))?", re.IGNORECASE | re.DOTALL)
_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_BULLET = re.compile(r"\A[-*•]\s+")
Rule = TypeVar("Rule")


class Kind(Enum):
    TEXT = auto()
    LIST = auto()
    TRUTH = auto()
    TYPED = auto()
    """Any other type. Its value is written as JSON, and pydantic checks it."""


@dataclass(frozen=True)
class Output:
    name: str
    field: FieldInfo
    kind: Kind
    may_be_none: bool
    rule: OneOf | None
    offered: tuple[str, ...]
    shape: str
    prose_words: int
    is_lettered: bool
    """Whether an option is chosen by its letter. A model that must spell one out commits on its first word."""

    @classmethod
    def of(cls, name: str, field: FieldInfo, inputs: Mapping[str, Any]) -> "Output":
        annotation, may_be_none = _without_none(field.annotation)
        rule = rule_in(field, OneOf)
        if rule and isinstance(rule.max_items, str):
            rule = replace(rule, max_items=inputs.get(rule.max_items))
        literals = _literals(get_args(annotation)[0] if get_origin(annotation) is list else annotation)
        offered = tuple(inputs.get(rule.candidates, ())) if rule else literals
        prose = rule_in(field, Prose) or Prose(WORDS_OF_REASONING * (annotation is Reasoning))
        count = inputs.get(prose.words, 0) if isinstance(prose.words, str) else prose.words
        words = min(count, grammars.MOST_WORDS)
        shape = grammars.prose(words, lines=prose.lines) if words else _shape(field, inputs)
        is_long = any(count_words(option) > MOST_WORDS_SPELLED_OUT for option in offered)
        is_lettered = bool(rule and rule.listed) and is_long and len(set(offered)) <= len(ascii_uppercase)
        return cls(name, field, _kind(annotation), may_be_none, rule, offered, shape, words, is_lettered)

    @cached_property
    def options(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.offered))

    @property
    def replies(self) -> tuple[str, ...]:
        """What the model writes to choose each option."""
        if self.kind is Kind.TRUTH:
            return ("yes", "no")
        return tuple(ascii_uppercase[: len(self.options)]) if self.is_lettered else self.options

    @property
    def is_reasoning(self) -> bool:
        return self.field.annotation is Reasoning or self.name == "reasoning"

    @property
    def may_be_left_out(self) -> bool:
        """Whether a model that has nothing to say here writes nothing."""
        return not self.field.is_required() and self.kind is not Kind.TRUTH and self.default in ("", [], None)

    @property
    def default(self) -> Any:
        return "" if self.field.is_required() else self.field.get_default(call_default_factory=True)

    @property
    def most_items(self) -> int:
        count = len(self.offered if self.rule and self.rule.repeats else self.options)
        return min(int((self.rule and self.rule.max_items) or count), count) if self.kind is Kind.LIST else 1

    @property
    def most_tokens(self) -> int:
        """The longest value, where the form bounds it. A grammar may spell an option a byte at a time."""
        replies = self.offered if self.rule and self.rule.repeats else self.replies if self.options else ()
        if longest := sorted(replies, key=len)[-self.most_items :]:
            return sum(len(option.encode()) + 4 for option in longest) + len(self.name) + 8
        return (self.prose_words + grammars.WORDS_TO_END_A_SENTENCE) * MOST_TOKENS_IN_A_WORD if self.prose_words else 0

    def lettered_options(self) -> list[str]:
        return [f"{letter}. {one_line(option)}" for letter, option in zip(self.replies, self.options, strict=True)]

    def grammar(self) -> str:
        """GBNF for the bare value, which costs no tokens for JSON's punctuation. Empty if any text will do."""
        grammar = self.shape
        if self.replies:
            more = f' ("\\n" item){{0,{self.most_items - 1}}}' if self.most_items > 1 else ""
            grammar = f"root ::= item{more}\nitem ::= {grammars.one_of(map(one_line, self.replies))}"
        elif self.kind is Kind.TYPED and not grammar:
            grammar = grammars.json_value(self._type.json_schema())
        return grammars.or_else(grammar, NONE) if grammar and self.may_be_none else grammar

    def schema(self, *, with_options: bool = True) -> dict[str, Any]:
        """Without the options, it is the same for every call of a stage."""
        if self.kind is Kind.TYPED:
            return self._type.json_schema()
        is_choice = with_options and self.options
        schema: dict[str, Any] = {"type": "boolean" if self.kind is Kind.TRUTH else "string"}
        schema |= {"enum": list(self.replies)} if is_choice else {}
        if self.kind is Kind.LIST:
            schema = {"type": "array", "items": schema}
            schema |= {"minItems": 1, "maxItems": self.most_items} if is_choice else {}
        return {"anyOf": [schema, {"type": "null"}]} if self.may_be_none else schema

    def to_json(self, value: Any) -> Any:
        """A demonstration's value, as a model would give it in JSON."""
        if self.is_lettered:
            letters = dict(zip(self.options, self.replies, strict=True))
            return [letters.get(each, each) for each in value] if self.kind is Kind.LIST else letters.get(value, value)
        return plain(value)

    def write(self, value: Any) -> str:
        """A demonstration's value, as a model would give it bare."""
        value = self.to_json(value)
        if value is None or self.kind is Kind.TRUTH:
            return NONE if value is None else "yes" if value else "no"
        if self.kind is Kind.TYPED:
            return json.dumps(value, ensure_ascii=False)
        return "\n".join(map(one_line, value)) if self.kind is Kind.LIST else str(value)

    def read(self, value: Any) -> Any:
        """The checked value of a piece of text or JSON. Raises `ValueError` with what is wrong."""
        is_none = value is None or (isinstance(value, str) and fold(value) in (NONE, "null", "n a", ""))
        if is_none and value not in self.options and (self.may_be_none or self.may_be_left_out):
            return None if self.may_be_none else self.default
        if self.kind is Kind.TYPED:
            return self._typed(value)
        if self.kind is Kind.TRUTH:
            verdict = _TRUTH.get(next(iter(words(str(value))), ""))
            if verdict is None:
                raise ValueError("it is neither yes nor no")
            return verdict
        if self.kind is Kind.LIST:
            return self._items(value if isinstance(value, list) else self._split(str(value)))
        text = self._checked(value[0] if isinstance(value, list) and len(value) == 1 else value)
        return self._type.validate_python({"content": text}) if self.field.annotation is Reasoning else text

    @cached_property
    def _type(self) -> pydantic.TypeAdapter[Any]:
        annotated: Any = Annotated[(self.field.annotation, *self.field.metadata, None)]
        return pydantic.TypeAdapter(annotated)

    def _typed(self, value: Any) -> Any:
        with suppress(ValueError):
            if isinstance(value, str):
                return self._type.validate_python(json.loads(unfenced(value)))
        try:
            return self._type.validate_python(value)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            raise ValueError(" ".join([*map(str, problem["loc"]), problem["msg"].lower()])) from None

    def _items(self, values: list[Any]) -> list[str]:
        items = list(map(self._checked, values))
        if not self.options:
            return items
        if not items:
            raise ValueError("it chooses nothing")
        allowed, kept = Counter(self.offered if self.rule and self.rule.repeats else self.options), []
        for item in items:
            allowed[item] -= 1
            kept += [item] * (allowed[item] >= 0)
        return kept[: self.most_items]

    def _split(self, text: str) -> list[str]:
        if text not in self.options:
            with suppress(ValueError, RecursionError):
                if isinstance(listed := json.loads(unfenced(text)), list):
                    return listed
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        if self.options and len(lines) == 1 and self._match(_BULLET.sub("", lines[0])) is None:
            return lines if lines[0] in self.options else lines[0].split(",")
        return [line if line in self.options else _BULLET.sub("", line) for line in lines]

    def _checked(self, value: Any) -> str:
        if value is None or isinstance(value, dict | list) or not str(value).strip():
            raise ValueError("it is empty" if not value else "it is not text")
        if not self.options:
            return well_formed(str(value)).strip()
        if (option := self._match(str(value))) is None:
            raise ValueError("it is not one of the options")
        return option

    def _match(self, text: str) -> str | None:
        """The option that the whole of `text` names; never one that merely occurs in it."""
        if self.is_lettered and (option := self._by_letter(text)):
            return option
        for spelling in (str, one_line, _loosely):
            matches = [option for option in self.options if spelling(option) == spelling(text)]
            if len(matches) == 1 or (matches and spelling is one_line):
                return matches[0]
        return None

    def _by_letter(self, text: str) -> str | None:
        """A letter alone, or before its own option's words."""
        found = _LETTERED.fullmatch(text.strip())
        option = dict(zip(self.replies, self.options, strict=True)).get(found[1].upper()) if found else None
        return option if found and option and _loosely(found[2] or "") in ("", _loosely(option)) else None


def rule_in(field: FieldInfo, kind: type[Rule]) -> Rule | None:
    return next((item for item in field.metadata if isinstance(item, kind)), None)


def plain(value: Any) -> Any:
    """An output's value as JSON data."""
    if isinstance(value, Reasoning):
        return str(value)
    return value if isinstance(value, str | int | float | None) else _ANY.dump_python(value, mode="json")


def unfenced(text: str) -> str:
    return re.sub(r"\A```\w*\s*(.*?)\s*```\Z", r"\1", text.strip(), flags=re.DOTALL)


_ANY = pydantic.TypeAdapter[Any](Any)


def _without_none(annotation: Any) -> tuple[Any, bool]:
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else ()
    others = [each for each in members if each is not NoneType]
    return others[0] if len(others) == 1 else annotation, len(others) < len(members)


def _literals(annotation: Any) -> tuple[str, ...]:
    values = get_args(annotation) if get_origin(annotation) is Literal else ()
    return values if all(isinstance(each, str) for each in values) else ()


def _kind(annotation: Any) -> Kind:
    if annotation in (str, Reasoning) or _literals(annotation):
        return Kind.TEXT
    if get_origin(annotation) is list and _kind(get_args(annotation)[0]) is Kind.TEXT:
        return Kind.LIST
    return Kind.TRUTH if annotation is bool else Kind.TYPED


def _shape(field: FieldInfo, inputs: Mapping[str, Any]) -> str:
    if by := rule_in(field, ShapedBy):
        return str(inputs.get(by.grammar, ""))
    shaped = rule_in(field, Shaped) or Shaped("")
    rules = (f"{each} ::= {grammars.one_of(inputs.get(each, ()))}" for each in shaped.terminals)
    return "\n".join([shaped.grammar, *rules])


def _loosely(text: str) -> str:
    return one_line(text).strip("\"'`*. ").casefold()
