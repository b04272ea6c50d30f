"""The format of one call's whole reply: a bare value, a labelled line for each output, or a JSON object."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic.fields import FieldInfo

from sourcewise.lm import grammars
from sourcewise.lm.fields import Hidden, Secondary, Shaped
from sourcewise.lm.formatting.json_replies import json_in
from sourcewise.lm.formatting.outputs import Kind, Output, rule_in

TOKENS_FOR_ANOTHER_OUTPUT = 96
TOKENS_IN_A_LABEL = 8
_ANY_LINE = r"root ::= [^\n]+"
_ANY_LINES = r'root ::= [^\n]+ ("\n" [^\n]+)*'
_OPENING_THOUGHTS = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)


@dataclass(frozen=True)
class OutputFormat:
    """What one call asks of the model: how that is explained, constrained, demonstrated and parsed."""

    outputs: tuple[Output, ...]
    inputs: Mapping[str, Any]
    hidden: frozenset[str]
    """The input fields that are left out of the prompt."""

    @classmethod
    def of(cls, signature: Any, inputs: Mapping[str, Any], *, main_only: bool = False) -> "OutputFormat":
        """Return the format of a call with these inputs. `main_only` leaves out the `Secondary` outputs."""
        outputs = []
        for name, field in signature.output_fields.items():
            is_secondary = rule_in(field, Secondary) is not None
            if not (main_only and is_secondary):
                outputs.append(Output.of(name, field, inputs))

        hidden = {name for name, field in signature.input_fields.items() if rule_in(field, Hidden)}
        for output in outputs:
            shaped = rule_in(output.field, Shaped)
            if shaped:
                hidden.update(shaped.terminals)
            if output.rule and not output.rule.listed:
                hidden.add(output.rule.candidates)
        return cls(tuple(outputs), inputs, frozenset(hidden))

    def of_demo(self, signature: Any, demo: Mapping[str, Any]) -> "OutputFormat":
        """Return the format of a demonstration. One that does not bring its own candidates spells its choice out."""
        has_candidates = any(output.rule and output.rule.candidates in demo for output in self.outputs)
        if not has_candidates:
            return replace(self, outputs=tuple(replace(output, is_lettered=False) for output in self.outputs))
        own = OutputFormat.of(signature, demo)
        asked = {output.name for output in self.outputs}
        return replace(own, outputs=tuple(output for output in own.outputs if output.name in asked))

    @property
    def main(self) -> Output:
        """The output that a reply with no labels is taken for: a required one, and of those one with a rule."""

        def rank(output: Output) -> tuple[bool, ...]:
            has_rule = bool(output.field.metadata) and output.kind is not Kind.TYPED
            return output.is_reasoning, not output.field.is_required(), not has_rule

        return min(self.outputs, key=rank)

    @property
    def has_labels(self) -> bool:
        """Whether there are several outputs, which a reply must tell apart."""
        return len(self.outputs) > 1

    @property
    def choices(self) -> list[Output]:
        """The outputs that are chosen from options, or are yes or no."""
        return [output for output in self.outputs if output.replies]

    @property
    def needs_schema(self) -> bool:
        """Whether a server that takes no grammar is asked for JSON. Free text is better written, and streamed, bare."""
        if self.main.kind is Kind.BOOLEAN:
            return True
        return any(output.options or output.kind is Kind.TYPED for output in self.outputs)

    def max_tokens(self, for_free_text: int) -> int:
        """Return the length of the longest reply, if a main output that nothing bounds takes `for_free_text`."""
        main = self.main
        tokens = max(main.max_tokens, for_free_text)
        for output in self.outputs:
            if output is main:
                continue
            tokens += TOKENS_IN_A_LABEL
            if output.kind is not Kind.BOOLEAN:
                tokens += output.max_tokens or TOKENS_FOR_ANOTHER_OUTPUT
        return tokens

    def explanation(self, *, as_json: bool) -> str:
        """Return what the prompt says of the reply. One plain output needs nothing."""
        if not self.has_labels:
            description = _describe(self.main)
            is_plain_boolean = self.main.kind is Kind.BOOLEAN and not description_of(self.main.field)
            if is_plain_boolean or not description:
                return ""
            return f"Reply with {description}."
        if as_json:
            lines = ["Reply with a JSON object of these keys."]
            for output in self.outputs:
                lines.append(f"{output.name}: {_describe(output) or '...'}")
        else:
            lines = ["Reply in this form."]
            for output in self.outputs:
                lines.append(f"{label(output.name)}: <{_describe(output) or label(output.name).lower()}>")
        return "\n".join(lines)

    def grammar(self) -> str:
        """Return GBNF for the whole reply; empty if any text will do."""
        if not self.has_labels:
            return self.main.grammar()
        lines = []
        rules = []
        for position, output in enumerate(self.outputs):
            free_text = _ANY_LINES if output.kind is Kind.LIST else _ANY_LINE
            rules.append(grammars.renamed(output.grammar() or free_text, f"f{position}"))
            opening = f"{label(output.name)}: "
            if position > 0:
                opening = f"\n{opening}"
            line = f"({grammars.literal(opening)} root-f{position})"
            if position > 0 and output.may_be_left_out:
                line += "?"
            lines.append(line)
        return "\n".join([f"root ::= {' '.join(lines)}", *rules])

    def response_format(self, *, with_options: bool = True) -> dict[str, Any]:
        """Return the reply's JSON schema, as OpenAI's API takes it."""
        properties = {}
        definitions = {}
        for output in self.outputs:
            properties[output.name] = output.schema(with_options=with_options)
            definitions.update(properties[output.name].pop("$defs", {}))
        schema = {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
        if definitions:
            schema["$defs"] = definitions
        # OpenAI's strict mode refuses most schemas that pydantic writes for a class.
        spec = {"name": self.main.name, "schema": schema, "strict": not definitions}
        return {"type": "json_schema", "json_schema": spec}

    def reply_of(self, demo: Mapping[str, Any], *, as_json: bool) -> str:
        """Return a demonstration's reply, with the outputs that it has."""
        given = [output for output in self.outputs if output.name in demo]
        if as_json:
            values = {output.name: output.to_json(demo[output.name]) for output in given}
            return json.dumps(values, ensure_ascii=False)
        if not self.has_labels:
            return self.main.to_text(demo[self.main.name])
        lines = []
        for output in given:
            if demo[output.name] or not output.may_be_left_out:
                lines.append(f"{label(output.name)}: {output.to_text(demo[output.name])}")
        return "\n".join(lines)

    def parse(self, reply: str) -> dict[str, Any]:
        """Return the checked outputs of a reply in any of the three formats. Raises `ValueError` with what is wrong."""
        given = self._values_in_json(reply) or self._values_in_lines(reply, is_finished=True)
        return {output.name: self._parse_output(output, given) for output in self.outputs}

    def written_so_far(self, reply: str, name: str) -> str:
        """Return the text of one output in an unfinished reply, without what may yet turn out to be a label."""
        text = _OPENING_THOUGHTS.sub("", reply).lstrip()
        earlier_lines, _, last_line = text.rpartition("\n")
        markers = ["<think>", *(f"{label(output.name).lower()}:" for output in self.outputs)]
        if any(marker.startswith(last_line.strip(" *#").lower()) for marker in markers):
            text = earlier_lines
        if text.startswith("{"):
            return ""
        return self._values_in_lines(text).get(name, "")

    def span_of(self, reply: str, name: str) -> tuple[int, int]:
        """Return where an output's value starts and ends in a reply that is not JSON."""
        value = self._values_in_lines(reply, is_finished=True).get(name, "")
        label_ends = [end for _, end, labelled in self._labels_in(reply) if labelled == name]
        start = reply.find(value, max(label_ends, default=0))
        return start, start + len(value)

    def _parse_output(self, output: Output, given: Mapping[str, Any]) -> Any:
        is_main = output is self.main
        if is_main and given.get(output.name) in (None, "") and self._says_there_is_no_answer(given):
            return ""
        if output.name not in given:
            if output.is_optional:
                return output.default
            raise ValueError(f"it gives no {output.name}")
        try:
            return output.parse(given[output.name])
        except ValueError as problem:
            if output.is_optional and not is_main and not output.options:
                return output.default
            if self.has_labels:
                raise ValueError(f"for {output.name}, {problem}") from None
            raise

    def _says_there_is_no_answer(self, given: Mapping[str, Any]) -> bool:
        """Whether the reply says no to a question whose default is yes, such as whether it found anything."""
        if self.main.kind is not Kind.TEXT:
            return False
        with suppress(ValueError):
            for output in self.outputs:
                is_given_flag = output.kind is Kind.BOOLEAN and output.default is True and output.name in given
                if is_given_flag and not output.parse(given[output.name]):
                    return True
        return False

    def _values_in_json(self, reply: str) -> dict[str, Any]:
        """Return the values of a reply that is a JSON object. A lone value counts whatever its key."""
        if reply in self.main.options:
            return {}
        try:
            data = json_in(reply, opening="{")
        except ValueError:
            return {}
        names = {output.name.lower(): output.name for output in self.outputs}
        values = {names[key.lower()]: value for key, value in data.items() if key.lower() in names}
        if not values and len(data) == 1 and self.main.kind is not Kind.TYPED:
            (value,) = data.values()
            return {self.main.name: value}
        return values

    def _values_in_lines(self, reply: str, *, is_finished: bool = False) -> dict[str, str]:
        """Return the text after each label. Text before the first label is the main output's."""
        reply = reply.removesuffix("[[ ## completed ## ]]")
        values = {}
        value_end = len(reply)
        for label_start, label_end, name in sorted(self._labels_in(reply), reverse=True):
            values[name] = reply[label_end:value_end].strip()
            value_end = label_start

        unlabelled = reply[:value_end].strip()
        # Code finds a shaped value, such as a query, even where it follows the reasoning without a label.
        if not unlabelled and is_finished and rule_in(self.main.field, Shaped) is not None:
            unlabelled = reply
        values.setdefault(self.main.name, unlabelled)
        return values

    def _labels_in(self, reply: str) -> list[tuple[int, int, str]]:
        """Return the start, the end and the output's name of each label. Of one that comes twice, the last counts."""
        labels = []
        for output in self.outputs:
            matches = list(re.finditer(self._label_pattern(output), reply, re.IGNORECASE | re.MULTILINE))
            if matches:
                labels.append((matches[-1].start(), matches[-1].end(), output.name))
        return labels

    def _label_pattern(self, output: Output) -> str:
        """Return a pattern for our own label, and for the one of DSPy's chat adapter, which its `DummyLM` writes."""
        pattern = rf"^\[\[ ## {output.name} ## \]\]"
        if self.has_labels:
            pattern += rf"|^[ \t*#]*{re.escape(label(output.name))}\**:\**"
        return pattern


def label(name: str) -> str:
    """Return a field's name as prompts and replies show it."""
    return name.replace("_", " ").capitalize()


def description_of(field: FieldInfo) -> str:
    """Return the field's `desc`, unless that is DSPy's placeholder."""
    if not isinstance(field.json_schema_extra, dict):
        return ""
    description = str(field.json_schema_extra.get("desc", ""))
    return "" if description.startswith("${") else description


def _describe(output: Output) -> str:
    """Return an output's description, with a hint on how its value is written."""
    hint = ""
    if output.kind is Kind.TYPED:
        hint = f"JSON with the schema {json.dumps(output.schema(), ensure_ascii=False)}"
    elif output.replies and not output.rule:
        hint = " or ".join(output.replies)
    elif output.kind is Kind.LIST and not output.rule and description_of(output.field):
        hint = "one a line"
    description = description_of(output.field).rstrip(".")
    if description and hint:
        return f"{description} ({hint})"
    return description or hint
