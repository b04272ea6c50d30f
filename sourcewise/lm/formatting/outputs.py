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
from sourcewise.lm.formatting.json_replies import json_in

Rule = TypeVar("Rule")

MOST_TOKENS_IN_A_WORD = 3
WORDS_OF_REASONING = 80
MOST_WORDS_SPELLED_OUT = 2
TOKENS_AROUND_AN_OPTION = 4
TOKENS_AROUND_AN_OBJECT = 8
NONE = "none"
"""What a model writes for an output that may be `None`."""
_WORDS_FOR_NONE = (NONE, "null", "n a")
_BLANKS = " \t\r\n-–—_.*?\"'`[]()"
"""The marks of a value that was left empty. Any other, such as € or %, may be the value itself."""
_BOOLEANS = {"yes": True, "true": True, "no": False, "false": False}
_LETTERED = re.compile(r"(?:(?:option|answer):? )?\W*([A-Z])(?:[.):*]+\s*(.*))?", re.IGNORECASE | re.DOTALL)
_BULLET = re.compile(r"\A[-*•]\s+")
_ANY = pydantic.TypeAdapter[Any](Any)


class Kind(Enum):
    """The kinds of value that are written and read in different ways."""

    TEXT = auto()
    LIST = auto()
    BOOLEAN = auto()
    TYPED = auto()
    """Any other type. Its value is written as JSON, and pydantic checks it."""


@dataclass(frozen=True)
class Output:
    """An output field, with the options and limits that one call's inputs give it."""

    name: str
    field: FieldInfo
    kind: Kind
    may_be_none: bool
    rule: OneOf | None
    candidates: tuple[str, ...]
    """The values to choose from, with any repeats. Empty if the output is not a choice."""
    text_grammar: str
    """The grammar of free text, if it has one."""
    prose_words: int
    is_lettered: bool
    """Whether an option is chosen by its letter. A model that must spell one out commits on its first word."""

    @classmethod
    def of(cls, name: str, field: FieldInfo, inputs: Mapping[str, Any]) -> "Output":
        """Return the output that a signature's field is in a call with these inputs."""
        annotation, may_be_none = _without_none(field.annotation)
        rule = rule_in(field, OneOf)
        if rule and isinstance(rule.max_items, str):
            rule = replace(rule, max_items=inputs.get(rule.max_items))

        if rule:
            candidates = tuple(inputs.get(rule.candidates, ()))
        elif get_origin(annotation) is list:
            candidates = _literals(get_args(annotation)[0])
        else:
            candidates = _literals(annotation)
        is_lettered = rule is not None and rule.listed and _are_better_lettered(candidates)

        prose_words, has_lines = _prose_limits(field, annotation, inputs)
        text_grammar = grammars.prose(prose_words, lines=has_lines) if prose_words else _declared_grammar(field, inputs)
        kind = _kind_of(annotation)
        return cls(name, field, kind, may_be_none, rule, candidates, text_grammar, prose_words, is_lettered)

    @cached_property
    def options(self) -> tuple[str, ...]:
        """The distinct candidates, in order."""
        return tuple(dict.fromkeys(self.candidates))

    @property
    def replies(self) -> tuple[str, ...]:
        """What the model writes to choose each option."""
        if self.kind is Kind.BOOLEAN:
            return ("yes", "no")
        if self.is_lettered:
            return tuple(ascii_uppercase[: len(self.options)])
        return self.options

    @property
    def is_reasoning(self) -> bool:
        """Whether it holds the model's reasoning, on which no program relies."""
        return self.field.annotation is Reasoning or self.name == "reasoning"

    @property
    def is_optional(self) -> bool:
        """Whether a reply is usable without it."""
        return self.is_reasoning or not self.field.is_required()

    @property
    def may_be_left_out(self) -> bool:
        """Whether a model that has nothing to say here writes nothing."""
        return not self.field.is_required() and self.kind is not Kind.BOOLEAN and self.default in ("", [], None)

    @property
    def default(self) -> Any:
        """The value of an output that the reply lacks."""
        if self.field.is_required():
            return ""
        return self.field.get_default(call_default_factory=True)

    @property
    def max_items(self) -> int:
        """How many options one reply may choose."""
        if self.kind is not Kind.LIST:
            return 1
        available = len(self._choosable)
        if self.rule and self.rule.max_items:
            return min(int(self.rule.max_items), available)
        return available

    @property
    def max_tokens(self) -> int:
        """The length of the longest value; 0 if nothing bounds it. A grammar may spell an option a byte at a time."""
        if self.options:
            replies = self.candidates if self._allows_repeats else self.replies
            longest = sorted(replies, key=len)[-self.max_items :]
            tokens = sum(len(reply.encode()) + TOKENS_AROUND_AN_OPTION for reply in longest)
            return tokens + len(self.name) + TOKENS_AROUND_AN_OBJECT
        if self.prose_words:
            return (self.prose_words + grammars.WORDS_TO_END_A_SENTENCE) * MOST_TOKENS_IN_A_WORD
        return 0

    def lettered_options(self) -> list[str]:
        """Return the options as a prompt lists them, each after its letter."""
        return [f"{letter}. {one_line(option)}" for letter, option in zip(self.replies, self.options, strict=True)]

    def grammar(self) -> str:
        """Return GBNF for the bare value, which costs no tokens for JSON's punctuation. Empty if any text will do."""
        grammar = self.text_grammar
        if self.replies:
            grammar = grammars.choice(map(one_line, self.replies), self.max_items)
        elif self.kind is Kind.TYPED and not grammar:
            grammar = grammars.json_value(self._type.json_schema())
        if grammar and self.may_be_none:
            return grammars.or_else(grammar, NONE)
        return grammar

    def schema(self, *, with_options: bool = True) -> dict[str, Any]:
        """Return the value's JSON schema. Without the options, it is the same for every call of a stage."""
        if self.kind is Kind.TYPED:
            return self._type.json_schema()
        is_choice = with_options and bool(self.options)
        schema: dict[str, Any] = {"type": "boolean" if self.kind is Kind.BOOLEAN else "string"}
        if is_choice:
            schema["enum"] = list(self.replies)
        if self.kind is Kind.LIST:
            schema = {"type": "array", "items": schema}
            if is_choice:
                schema.update(minItems=1, maxItems=self.max_items)
        if self.may_be_none:
            return {"anyOf": [schema, {"type": "null"}]}
        return schema

    def to_json(self, value: Any) -> Any:
        """Return a demonstration's value as a model would give it in JSON."""
        if not self.is_lettered:
            return plain(value)
        letters = dict(zip(self.options, self.replies, strict=True))
        if self.kind is Kind.LIST:
            return [letters.get(item, item) for item in value]
        return letters.get(value, value)

    def to_text(self, value: Any) -> str:
        """Return a demonstration's value as a model would give it bare."""
        value = self.to_json(value)
        if value is None:
            return NONE
        if self.kind is Kind.BOOLEAN:
            return "yes" if value else "no"
        if self.kind is Kind.TYPED:
            return json.dumps(value, ensure_ascii=False)
        if self.kind is Kind.LIST:
            return "\n".join(map(one_line, value))
        return str(value)

    def parse(self, value: Any) -> Any:
        """Return the checked value of a piece of text or JSON. Raises `ValueError` with what is wrong."""
        if self._means_none(value):
            if self.may_be_none:
                return None
            if self.may_be_left_out:
                return self.default
        if self.kind is Kind.TYPED:
            return self._parse_typed(value)
        if self.kind is Kind.BOOLEAN:
            return _parse_boolean(value)
        if self.kind is Kind.LIST:
            return self._parse_list(value)
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        text = self._parse_text(value)
        if self.field.annotation is Reasoning:
            return self._type.validate_python({"content": text})
        return text

    @cached_property
    def _type(self) -> pydantic.TypeAdapter[Any]:
        annotated: Any = Annotated[(self.field.annotation, *self.field.metadata, None)]
        return pydantic.TypeAdapter(annotated)

    @property
    def _allows_repeats(self) -> bool:
        return self.rule is not None and self.rule.repeats

    @property
    def _choosable(self) -> tuple[str, ...]:
        """Each option, as often as one list may hold it."""
        return self.candidates if self._allows_repeats else self.options

    def _means_none(self, value: Any) -> bool:
        if value is None:
            return True
        if not isinstance(value, str) or value in self.options:
            return False
        return fold(value) in _WORDS_FOR_NONE or not value.strip(_BLANKS)

    def _parse_typed(self, value: Any) -> Any:
        if isinstance(value, str):
            with suppress(ValueError):
                return self._type.validate_python(json_in(value))
        try:
            return self._type.validate_python(value)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            raise ValueError(" ".join([*map(str, problem["loc"]), problem["msg"].lower()])) from None

    def _parse_list(self, value: Any) -> list[str]:
        if not isinstance(value, list):
            value = self._split(str(value))
        items = [self._parse_text(item) for item in value]
        if not self.options:
            return items
        if not items:
            raise ValueError("it chooses nothing")
        remaining = Counter(self._choosable)
        chosen = []
        for item in items:
            if remaining[item] > 0:
                remaining[item] -= 1
                chosen.append(item)
        return chosen[: self.max_items]

    def _split(self, text: str) -> list[Any]:
        """Return the items of a list that is written in JSON, a line each, or as options between commas."""
        if text not in self.options:
            with suppress(ValueError):
                items: list[Any] = json_in(text, opening="[")
                return items
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        if self.options and len(lines) == 1:
            (line,) = lines
            if line not in self.options and self._option_named(_BULLET.sub("", line)) is None:
                return list(line.split(","))
        return [line if line in self.options else _BULLET.sub("", line) for line in lines]

    def _parse_text(self, value: Any) -> str:
        if value is None or isinstance(value, dict | list) or not str(value).strip():
            raise ValueError("it is not text" if value else "it is empty")
        if not self.options:
            return well_formed(str(value)).strip()
        option = self._option_named(str(value))
        if option is None:
            raise ValueError("it is not one of the options")
        return option

    def _option_named(self, text: str) -> str | None:
        """Return the option that the whole of `text` names; never one that merely occurs in it."""
        if self.is_lettered:
            option = self._option_lettered(text)
            if option:
                return option
        if text in self.options:
            return text
        line = one_line(text)
        for option in self.options:
            if one_line(option) == line:
                return option
        loose = _loosely(text)
        matches = [option for option in self.options if _loosely(option) == loose]
        return matches[0] if len(matches) == 1 else None

    def _option_lettered(self, text: str) -> str | None:
        """Return the option whose letter `text` is, alone or before that option's own words."""
        found = _LETTERED.fullmatch(text.strip())
        if not found:
            return None
        letter, said = found.groups(default="")
        option = dict(zip(self.replies, self.options, strict=True)).get(letter.upper())
        if option and _loosely(said) in ("", _loosely(option)):
            return option
        return None


def rule_in(field: FieldInfo, kind: type[Rule]) -> Rule | None:
    """Return the rule of this kind that a field is annotated with, if it has one."""
    for item in field.metadata:
        if isinstance(item, kind):
            return item
    return None


def plain(value: Any) -> Any:
    """Return an output's value as JSON data."""
    if isinstance(value, Reasoning):
        return str(value)
    if isinstance(value, str | int | float | None):
        return value
    return _ANY.dump_python(value, mode="json")


def _without_none(annotation: Any) -> tuple[Any, bool]:
    """Return `X` for `X | None`, and whether the annotation allows `None`."""
    if get_origin(annotation) not in (Union, UnionType):
        return annotation, False
    members = get_args(annotation)
    others = [member for member in members if member is not NoneType]
    if len(others) == 1:
        annotation = others[0]
    return annotation, NoneType in members


def _literals(annotation: Any) -> tuple[str, ...]:
    """Return the values of a `Literal` of strings; none for any other annotation."""
    values = get_args(annotation)
    if get_origin(annotation) is Literal and all(isinstance(value, str) for value in values):
        return values
    return ()


def _kind_of(annotation: Any) -> Kind:
    if annotation in (str, Reasoning) or _literals(annotation):
        return Kind.TEXT
    if get_origin(annotation) is list and _kind_of(get_args(annotation)[0]) is Kind.TEXT:
        return Kind.LIST
    if annotation is bool:
        return Kind.BOOLEAN
    return Kind.TYPED


def _are_better_lettered(candidates: tuple[str, ...]) -> bool:
    has_a_long_one = any(count_words(candidate) > MOST_WORDS_SPELLED_OUT for candidate in candidates)
    return has_a_long_one and len(set(candidates)) <= len(ascii_uppercase)


def _prose_limits(field: FieldInfo, annotation: Any, inputs: Mapping[str, Any]) -> tuple[int, bool]:
    """Return how many words of prose a field takes, or 0, and whether they may run over several lines."""
    prose = rule_in(field, Prose)
    if prose:
        count = inputs.get(prose.words, 0) if isinstance(prose.words, str) else prose.words
        return min(count, grammars.MOST_WORDS), prose.lines
    if annotation is Reasoning:
        return WORDS_OF_REASONING, False
    return 0, False


def _declared_grammar(field: FieldInfo, inputs: Mapping[str, Any]) -> str:
    shaped_by = rule_in(field, ShapedBy)
    if shaped_by:
        return str(inputs.get(shaped_by.grammar, ""))
    shaped = rule_in(field, Shaped)
    if not shaped:
        return ""
    rules = [f"{name} ::= {grammars.one_of(inputs.get(name, ()))}" for name in shaped.terminals]
    return "\n".join([shaped.grammar, *rules])


def _parse_boolean(value: Any) -> bool:
    said = words(str(value))
    if not said or said[0] not in _BOOLEANS:
        raise ValueError("it is neither yes nor no")
    return _BOOLEANS[said[0]]


def _loosely(text: str) -> str:
    return one_line(text).strip("\"'`*. ").casefold()
