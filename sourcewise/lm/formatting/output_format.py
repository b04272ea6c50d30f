"""The form of one call's whole reply: a bare value, a labelled line for each output, or a JSON object."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic.fields import FieldInfo

from sourcewise.lm import grammars
from sourcewise.lm.fields import Hidden, NotForSmallModels, Shaped
from sourcewise.lm.formatting.outputs import Kind, Output, rule_in, unfenced

TOKENS_FOR_ANOTHER_OUTPUT = 96
TOKENS_IN_A_LABEL = 8


@dataclass(frozen=True)
class OutputFormat:
    outputs: tuple[Output, ...]
    inputs: Mapping[str, Any]
    hidden: frozenset[str]
    """The input fields that are left out of the prompt."""

    @classmethod
    def of(cls, signature: Any, inputs: Mapping[str, Any], *, small: bool = False) -> "OutputFormat":
        skipped = {name for name, field in signature.output_fields.items() if rule_in(field, NotForSmallModels)}
        asked = [name for name in signature.output_fields if not (small and name in skipped)]
        outputs = tuple(Output.of(name, signature.output_fields[name], inputs) for name in asked)
        hidden = {name for name, field in signature.input_fields.items() if rule_in(field, Hidden)}
        for output in outputs:
            hidden.update((rule_in(output.field, Shaped) or Shaped("")).terminals)
            hidden.update([output.rule.candidates] if output.rule and not output.rule.listed else [])
        return cls(outputs, inputs, frozenset(hidden))

    def of_demo(self, signature: Any, demo: Mapping[str, Any]) -> "OutputFormat":
        """A demonstration that does not bring its own candidates spells its choice out."""
        if any(each.rule and each.rule.candidates in demo for each in self.outputs):
            own, asked = OutputFormat.of(signature, demo), {each.name for each in self.outputs}
            return replace(own, outputs=tuple(each for each in own.outputs if each.name in asked))
        return replace(self, outputs=tuple(replace(each, is_lettered=False) for each in self.outputs))

    @property
    def main(self) -> Output:
        """The output that a reply with no labels is taken for."""
        rules = [each for each in self.outputs if each.field.metadata and each.kind is not Kind.TYPED]
        return min([*rules, *self.outputs], key=lambda each: (each.is_reasoning, not each.field.is_required()))

    @property
    def choices(self) -> list[Output]:
        return [each for each in self.outputs if each.options or each.kind is Kind.TRUTH]

    @property
    def needs_schema(self) -> bool:
        """Whether a server that takes no grammar is asked for JSON. Free text is better written, and streamed, bare."""
        return self.main.kind is Kind.TRUTH or any(each.options or each.kind is Kind.TYPED for each in self.outputs)

    def most_tokens(self, for_free_text: int) -> int:
        """The room for a reply whose main output, if nothing bounds it, takes `for_free_text` tokens."""
        main = self.main
        others = (each for each in self.outputs if each is not main)
        return max(main.most_tokens, for_free_text) + sum(
            TOKENS_IN_A_LABEL + (0 if each.kind is Kind.TRUTH else each.most_tokens or TOKENS_FOR_ANOTHER_OUTPUT)
            for each in others
        )

    def explanation(self, *, as_json: bool) -> str:
        """What the prompt says of the reply. One plain output needs nothing."""
        if not self.outputs[1:]:
            is_plain = self.main.kind is Kind.TRUTH and not description_of(self.main.field)
            return f"Reply with {said}." if (said := _described(self.main)) and not is_plain else ""
        if as_json:
            lines = (f"{each.name}: {_described(each) or '...'}" for each in self.outputs)
            return "\n".join(["Reply with a JSON object of these keys.", *lines])
        lines = (f"{label(each.name)}: <{_described(each) or label(each.name).lower()}>" for each in self.outputs)
        return "\n".join(["Reply in this form.", *lines])

    def grammar(self) -> str:
        if not self.outputs[1:]:
            return self.main.grammar()
        parts, rules = list[str](), []
        for at, output in enumerate(self.outputs):
            free = r'root ::= [^\n]+ ("\n" [^\n]+)*' if output.kind is Kind.LIST else r"root ::= [^\n]+"
            rules.append(grammars.renamed(output.grammar() or free, f"f{at}"))
            start = "\n" * bool(at) + f"{label(output.name)}: "
            parts.append(f"({grammars.literal(start)} root-f{at}){'?' * (at > 0 and output.may_be_left_out)}")
        return "\n".join([f"root ::= {' '.join(parts)}", *rules])

    def response_format(self, *, with_options: bool = True) -> dict[str, Any]:
        properties = {each.name: each.schema(with_options=with_options) for each in self.outputs}
        definitions = {key: item for each in properties.values() for key, item in each.pop("$defs", {}).items()}
        schema = {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
        schema |= {"$defs": definitions} if definitions else {}
        # OpenAI's strict mode refuses most schemas that pydantic writes for a class.
        spec = {"name": self.main.name, "schema": schema, "strict": not definitions}
        return {"type": "json_schema", "json_schema": spec}

    def write(self, demo: Mapping[str, Any], *, as_json: bool) -> str:
        """A demonstration's reply, with the outputs that it has."""
        given = [each for each in self.outputs if each.name in demo]
        if as_json:
            return json.dumps({each.name: each.to_json(demo[each.name]) for each in given}, ensure_ascii=False)
        if not self.outputs[1:]:
            return self.main.write(demo[self.main.name])
        said = (each for each in given if demo[each.name] or not each.may_be_left_out)
        return "\n".join(f"{label(each.name)}: {each.write(demo[each.name])}" for each in said)

    def read(self, reply: str) -> dict[str, Any]:
        """The outputs in a reply of any of the three forms. Raises `ValueError` with what is wrong."""
        given, found = self._from_json(reply) or self._from_lines(reply, is_whole=True), {}
        for output in self.outputs:
            is_optional = output.is_reasoning or not output.field.is_required()
            if output is self.main and given.get(output.name) in (None, "") and self._denies(given):
                found[output.name] = ""
                continue
            if output.name not in given and not is_optional:
                raise ValueError(f"it gives no {output.name}")
            try:
                found[output.name] = output.read(given[output.name]) if output.name in given else output.default
            except ValueError as problem:
                if not is_optional or output is self.main or output.options:
                    raise ValueError(f"for {output.name}, {problem}" if self.outputs[1:] else str(problem)) from None
                found[output.name] = output.default
        return found

    def written_so_far(self, reply: str, name: str) -> str:
        """The text of one output in an unfinished reply, without what may yet turn out to be a label."""
        text = re.sub(r"\A\s*<think>.*?(</think>|\Z)", "", reply, flags=re.DOTALL).lstrip()
        settled, _, last = text.rpartition("\n")
        starts = ["<think>", *(f"{label(each.name).lower()}:" for each in self.outputs)]
        if any(start.startswith(last.strip(" *#").lower()) for start in starts):
            text = settled
        return "" if text.startswith("{") else self._from_lines(text).get(name, "")

    def _denies(self, given: Mapping[str, Any]) -> bool:
        """Whether the reply says no to a question whose default is yes, such as whether it found anything."""
        flags = (each for each in self.outputs if each.kind is Kind.TRUTH and each.default is True)
        with suppress(ValueError):
            return self.main.kind is Kind.TEXT and any(
                each.name in given and not each.read(given[each.name]) for each in flags
            )
        return False

    def _from_json(self, reply: str) -> dict[str, Any]:
        data = None
        with suppress(ValueError, RecursionError):
            data = None if reply in self.main.options else json.loads(unfenced(reply))
        if not isinstance(data, dict):
            return {}
        names = {each.name.lower(): each.name for each in self.outputs}
        if named := {names[key.lower()]: value for key, value in data.items() if key.lower() in names}:
            return named
        is_wrapped = len(data) == 1 and self.main.kind is not Kind.TYPED
        return {self.main.name: next(iter(data.values()))} if is_wrapped else {}

    def _from_lines(self, reply: str, *, is_whole: bool = False) -> dict[str, str]:
        """Text before the first label is the main output's. Of a label that comes twice, the last counts."""
        reply, places = reply.removesuffix("[[ ## completed ## ]]"), []
        for output in self.outputs:
            own = rf"|^[ \t*#]*{re.escape(label(output.name))}\**:\**" if self.outputs[1:] else ""
            found = list(re.finditer(rf"^\[\[ ## {output.name} ## \]\]{own}", reply, re.IGNORECASE | re.MULTILINE))
            places += [(*each.span(), output.name) for each in found[-1:]]
        places.sort()
        ends = [*(start for start, _, _ in places), len(reply)]
        given = {name: reply[after:end].strip() for (_, after, name), end in zip(places, ends[1:], strict=True)}
        # Code finds a shaped value, such as a query, even where it follows the reasoning without a label.
        is_shaped = rule_in(self.main.field, Shaped) is not None
        opening = reply[: ends[0]].strip() or (reply if is_whole and is_shaped else "")
        return {self.main.name: opening, **given}


def label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def description_of(field: FieldInfo) -> str:
    """The field's `desc`, unless that is DSPy's placeholder."""
    extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    return "" if (desc := str(extra.get("desc", ""))).startswith("${") else desc


def _described(output: Output) -> str:
    hint = ""
    if output.kind is Kind.TYPED:
        hint = f"JSON with the schema {json.dumps(output.schema(), ensure_ascii=False)}"
    elif output.replies and not output.rule:
        hint = " or ".join(output.replies)
    elif output.kind is Kind.LIST and not output.rule and description_of(output.field):
        hint = "one a line"
    desc = description_of(output.field).rstrip(".")
    return f"{desc} ({hint})" if desc and hint else desc or hint
