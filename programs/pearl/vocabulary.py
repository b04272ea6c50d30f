"""What a plan may say. The same rules are checked in code and, where a server takes one, given as a grammar."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sourcewise.core.text import clip
from sourcewise.lm.grammars import literal
from sourcewise.programs.mixed.calculation import FUNCTIONS, CalculationError, check_expression
from sourcewise.programs.pearl.parsing import parse_action
from sourcewise.programs.pearl.plan import (
    ANY_NUMBER,
    CALCULATE,
    CONCAT,
    CONTEXT,
    Action,
    Plan,
    PlanError,
    Step,
    Variable,
)
from sourcewise.signatures.pearl import CONCAT_ACTION

MOST_STEPS = 24
SOURCE = "SOURCE"
_JOIN = parse_action(CONCAT_ACTION)
# Nothing follows a question mark, where a small model would write its guess at the answer.
_TEXT_RULES = r"""text ::= "\"" [^"\\\n{} ] (word " "){0,14} word "\""
instruction ::= " : " [^\n?？ ] ([^\n?？ ]* " "){0,22} [^\n?？ ]* [?？]?
words ::= (word " "){0,22} word
word ::= [^"\\\n{} ]*
number ::= [0-9]{1,12} ("." [0-9]{1,6})?
operator ::= " " ("+" | "-" | "*" | "/" | "==" | "!=" | "<" | ">" | "<=" | ">=") " "
"""


@dataclass(frozen=True)
class Vocabulary:
    """`sources` describes each source by its variable. With none there is only `CTX`, and plans may add actions."""

    actions: Sequence[Action]
    sources: Sequence[tuple[str, str]] = ()

    def __str__(self) -> str:
        described = ["", "Sources:", *(f"{name}: {about}" for name, about in self.sources)] if self.sources else []
        return "\n".join([*map(str, [*self.actions, _JOIN]), *described])

    def known_to(self, plan: Plan) -> dict[str, Action]:
        """A plan's new actions are its own, and never join the library."""
        own = () if self.sources else plan.new_actions
        return {action.name: action for action in (*self.actions, *own, _JOIN)}

    def check(self, plan: Plan) -> Plan:
        if len(plan.steps) > MOST_STEPS:
            raise PlanError(f"The plan has {len(plan.steps)} steps, and may have {MOST_STEPS}.")
        known, outputs = self.known_to(plan), set[str]()
        for number, step in enumerate(plan.steps, 1):
            if problem := self._problem(step, known, outputs):
                raise PlanError(f"Step {number} {problem}.")
            outputs.add(step.output)
        return plan

    def grammar(self, most_steps: int) -> str:
        """Each step has rules of its own, so that it can name only the outputs before it."""
        rules = ["root ::= step1", _TEXT_RULES]
        for at in range(1, most_steps + 1):
            calls = " | ".join(filter(None, (self._call(action, at) for action in (*self.actions, _JOIN))))
            ending = ("" if self.sources else " instruction") + (f' ("\\n" step{at + 1})?' if at < most_steps else "")
            earlier = " | ".join(f'"step{before}"' for before in range(1, at))
            rules.append(f'step{at} ::= "{at}. step{at} = " ({calls}){ending}')
            rules += [f"output{at} ::= {earlier}"] if earlier else []
        return "\n".join(rules)

    def _names(self) -> list[str]:
        return [name for name, _ in self.sources] or [CONTEXT]

    def _problem(self, step: Step, known: dict[str, Action], outputs: set[str]) -> str:
        if step.action not in known:
            return f"uses the undeclared action {clip(step.action, 40)}"
        parameters, sources = known[step.action].parameters, self._names()
        if ANY_NUMBER not in parameters and len(step.arguments) != len(parameters):
            return f"gives {len(step.arguments)} argument(s) to {step.action}({', '.join(parameters)})"
        if step.output in sources:
            return f"gives its output the name of the source {step.output}"
        if step.action == CALCULATE and self.sources:
            return _expression_problem(step.arguments[0], outputs)
        if SOURCE in parameters and self.sources and step.arguments[0] not in [*map(Variable, sources)]:
            return f"must start with one of the sources {', '.join(sources)}"
        question = step.arguments[-1] if SOURCE in parameters else None
        if isinstance(question, str) and (bare := outputs.intersection(re.findall(r"(?<!\{)\bstep\d+\b", question))):
            return f"must write {{{min(bare)}}}, in braces, to use that output in a question"
        if undefined := [name for name in step.uses() if name not in outputs and name not in sources]:
            return f"uses {clip(undefined[0], 40)}, which no earlier step defines"
        if self.sources and (misplaced := [name for name in step.uses()[SOURCE in parameters :] if name in sources]):
            return f"uses the source {misplaced[0]} as a value; ASK it a question instead"
        return "joins nothing" if not step.arguments and step.action == CONCAT else ""

    def _call(self, action: Action, at: int) -> str:
        output = f"output{at}"
        if action.name == CONCAT:
            arguments = f'{output} (", " {output}){{1,{at - 2}}}' if at > 2 else ""
        elif self.sources and action.name == CALCULATE:
            term = f'({output} | number | ({" | ".join(map(literal, FUNCTIONS))}) "(" {output} ")")'
            arguments = f'"\\"" {term} (operator {term}){{0,3}} "\\""' if at > 1 else ""
        elif self.sources:
            filled = f'("{{" {output} "}}" words){{0,2}}' if at > 1 else ""
            arguments = f'({" | ".join(map(literal, self._names()))}) ", \\"" [^ "\\\\\\n{{}}] words {filled} "\\""'
        else:
            value = f"(text | {output})" if at > 1 else "text"
            arguments = ' ", " '.join(literal(CONTEXT) if each == CONTEXT else value for each in action.parameters)
        return f'"{action.name}(" {arguments} ")"' if arguments else ""


def _expression_problem(expression: Variable | str, outputs: set[str]) -> str:
    try:
        check_expression(expression.name if isinstance(expression, Variable) else expression, outputs)
    except CalculationError as error:
        return f"cannot be calculated: {error}"
    return ""
