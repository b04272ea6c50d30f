"""The form of a stage's reply: as a grammar, as a JSON schema, and as code that checks it either way."""

import json
import re
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any, get_origin

from sourcewise.core.text import count_words, fold, one_line, well_formed
from sourcewise.lm.fields import OneOf, Prose, Shaped, ShapedBy, Unspoken
from sourcewise.lm.grammars import one_of

CHARACTERS_IN_A_WORD = 6
CHARACTERS_TO_END_A_SENTENCE = 200
LONGEST_REPETITION = 1800  # llama.cpp refuses a grammar with more than 2,000
MOST_WORDS_SPELLED_OUT = 2
_LETTERED = re.compile(r"(?:(?:option|answer):? )?\W*([A-Z])(?:[.):*]+\s*(.*))?", re.IGNORECASE | re.DOTALL)
_FENCE = re.compile(r"\A```\w*\s*(.*?)\s*```\Z", re.DOTALL)
_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_BULLET = re.compile(r"\A[-*•]\s+")


@dataclass(frozen=True)
class Form:
    """A stage has one output field: text, a list of texts, or a truth value."""

    name: str
    many: bool
    truth: bool
    rule: OneOf | None
    options: tuple[str, ...]
    shape: str
    hidden: frozenset[str]
    """The input fields that are left out of the prompt."""
    prose_characters: int
    is_lettered: bool = False
    """Whether an option is chosen by its letter. A model that must spell one out commits on its first word."""

    @classmethod
    def of(cls, signature: Any, inputs: dict[str, Any]) -> "Form":
        ((name, field),) = signature.output_fields.items()
        rule = next((item for item in field.metadata if isinstance(item, OneOf)), None)
        if rule and isinstance(rule.max_items, str):
            rule = replace(rule, max_items=inputs.get(rule.max_items))
        options = tuple(dict.fromkeys(inputs.get(rule.candidates, ()))) if rule else ()
        shaped = next((item for item in field.metadata if isinstance(item, Shaped)), Shaped(""))
        if by := next((item for item in field.metadata if isinstance(item, ShapedBy)), None):
            shaped = Shaped(inputs.get(by.grammar, ""))
        rules = (f"{each} ::= {one_of(inputs.get(each, ()))}" for each in shaped.terminals)
        unspoken = (each for each, given in signature.input_fields.items() if Unspoken() in given.metadata)
        hidden = frozenset([*unspoken, *shaped.terminals, *([rule.candidates] if rule and not rule.listed else [])])
        many, truth = get_origin(field.annotation) is list, field.annotation is bool
        words = next((inputs.get(item.words, 0) for item in field.metadata if isinstance(item, Prose)), 0)
        characters = min(words * CHARACTERS_IN_A_WORD, LONGEST_REPETITION)
        shape = _prose_grammar(characters) if characters else "\n".join([shaped.grammar, *rules])
        is_long = any(count_words(option) > MOST_WORDS_SPELLED_OUT for option in options)
        is_lettered = bool(rule and rule.listed) and is_long and len(options) <= len(ascii_uppercase)
        return cls(name, many, truth, rule, options, shape, hidden, characters, is_lettered)

    @property
    def replies(self) -> tuple[str, ...]:
        """What the model writes to choose each option."""
        return (
            ("yes", "no")
            if self.truth
            else tuple(ascii_uppercase[: len(self.options)])
            if self.is_lettered
            else self.options
        )

    def lettered_options(self) -> list[str]:
        return [f"{letter}. {one_line(option)}" for letter, option in zip(self.replies, self.options, strict=True)]

    @property
    def constrained(self) -> bool:
        return self.truth or bool(self.options)

    @property
    def most_items(self) -> int:
        return min(int(self.rule.max_items or len(self.options)), len(self.options)) if self.rule and self.many else 1

    @property
    def most_tokens(self) -> int:
        """The longest reply of this form, where the form bounds it. A grammar may spell an option a byte at a time."""
        if longest := sorted(self.replies if self.options else (), key=len)[-self.most_items :]:
            return sum(len(option.encode()) + 4 for option in longest) + len(self.name) + 8
        return (self.prose_characters + CHARACTERS_TO_END_A_SENTENCE) // 2 if self.prose_characters else 0

    def grammar(self) -> str:
        """GBNF for the bare reply, which costs no tokens for JSON's punctuation."""
        if not self.constrained:
            return self.shape
        choices = map(one_line, self.replies)
        more = f' ("\\n" item){{0,{self.most_items - 1}}}' if self.most_items > 1 else ""
        return f"root ::= item{more}\nitem ::= {one_of(choices)}"

    def response_format(self, *, with_options: bool = True) -> dict[str, Any]:
        """Without the options, the schema is the same for every call of a stage."""
        options, counts = (
            ({"enum": list(self.replies)}, {"minItems": 1, "maxItems": self.most_items}) if with_options else ({}, {})
        )
        value: dict[str, Any] = {"type": "boolean"} if self.truth else {"type": "string", **options}
        if self.many:
            value = {"type": "array", "items": value, **counts}
        schema = {
            "type": "object",
            "properties": {self.name: value},
            "required": [self.name],
            "additionalProperties": False,
        }
        return {"type": "json_schema", "json_schema": {"name": self.name, "schema": schema, "strict": True}}

    def write(self, value: Any, *, as_json: bool) -> str:
        """A demonstration's reply."""
        if self.is_lettered:
            letters = dict(zip(self.options, self.replies, strict=True))
            value = [letters.get(each, each) for each in value] if self.many else letters.get(value, value)
        if as_json:
            return json.dumps({self.name: value}, ensure_ascii=False)
        if self.truth:
            return "yes" if value else "no"
        return "\n".join(map(one_line, value)) if self.many else str(value)

    def read(self, reply: str) -> Any:
        """The value in a reply, whether JSON or bare. Raises `ValueError` with what is wrong."""
        value = self._unwrap(reply)
        if self.truth:
            verdict = _TRUTH.get(fold(re.split(r"[.,:;!\n]", str(value))[0]))
            if verdict is None:
                raise ValueError("it is neither yes nor no")
            return verdict
        if not self.many:
            return self._checked(value[0] if isinstance(value, list) and len(value) == 1 else value)
        items = list(dict.fromkeys(map(self._checked, value if isinstance(value, list) else self._split(str(value)))))
        if self.options and not items:
            raise ValueError("it chooses nothing")
        return items[: self.most_items] if self.options else items

    def _unwrap(self, reply: str) -> Any:
        if reply in self.options or reply in self.replies:
            return reply
        try:
            data = json.loads(_FENCE.sub(r"\1", reply))
        except (ValueError, RecursionError):
            return reply
        if isinstance(data, dict) and (self.name in data or len(data) == 1):
            return data.get(self.name, next(iter(data.values())))
        return data if isinstance(data, list) and self.many else reply

    def _split(self, text: str) -> list[str]:
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        if self.options and len(lines) == 1 and self._match(lines[0]) is None:
            return lines[0].split(",")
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


def _prose_grammar(characters: int) -> str:
    ending = rf"[^\n.!?。]{{0,{CHARACTERS_TO_END_A_SENTENCE}}} [.!?。]"
    return rf"root ::= [^\n ] ([^\n]{{0,{characters}}} | [^\n]{{{characters}}} {ending})"


def _loosely(text: str) -> str:
    return one_line(text).strip("\"'`*. ").casefold()
