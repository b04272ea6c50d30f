"""What a plan may say. The same rules are checked in code and, where a server takes one, given as a grammar."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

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
    plain_text,
)
from sourcewise.signatures.each_file import FIELD_RULES, MOST_FIELDS_IN_A_GRAMMAR, TYPICAL_FIELDS
from sourcewise.signatures.pearl import (
    A_PLAN_ACROSS_SOURCES,
    A_PLAN_ON_A_TEXT,
    A_PLAN_ON_EACH_FILE,
    CONCAT_ACTION,
    EACH_ACTION,
    QUERY_ACTION,
)

MOST_STEPS = 24
SOURCE = "SOURCE"
"""The parameter of an action that takes one of several sources."""
_BARE_OUTPUT = re.compile(r"(?<!\{)\bstep\d+\b")
_JOIN = parse_action(CONCAT_ACTION)
EACH_FILE = parse_action(EACH_ACTION)
QUERY_TABLES = parse_action(QUERY_ACTION)
TABLE_ACTIONS = (EACH_FILE, QUERY_TABLES)
"""A library or a plan may have actions of its own with these names, so a name alone does not tell them."""
# Nothing follows a question mark, where a small model would write its guess at the answer.
_TEXT_RULES = r"""text ::= "\"" [^"\\\n{} ] (word " "){0,14} word "\""
instruction ::= " : " [^\n?？ ] ([^\n?？ ]* " "){0,22} [^\n?？ ]* [?？]?
question ::= "\"" [^"\\\n{} ] (word " "){0,40} word "\""
words ::= (word " "){0,22} word
word ::= [^"\\\n{} ]*
number ::= [0-9]{1,12} ("." [0-9]{1,6})?
operator ::= " " ("+" | "-" | "*" | "/" | "==" | "!=" | "<" | ">" | "<=" | ">=") " "
"""


@dataclass(frozen=True)
class Vocabulary:
    """The actions and the sources that a plan may use.

    `sources` holds each source's variable and description. With none there is only `CTX`, and a plan may add actions.
    """

    actions: Sequence[Action]
    sources: Sequence[tuple[str, str]] = ()

    def __str__(self) -> str:
        lines = [str(action) for action in (*self.actions, _JOIN)]
        if self.sources:
            lines += ["", "Sources:"]
            lines += [f"{name}: {description}" for name, description in self.sources]
        return "\n".join(lines)

    def source_names(self) -> list[str]:
        """Return the variables that stand for sources."""
        return [name for name, _ in self.sources] or [CONTEXT]

    def with_table_actions(self) -> "Vocabulary":
        """Return the vocabulary with `EACH` and `QUERY`, unless it has an action of its own by either name."""
        names = {action.name for action in self.actions}
        if any(action.name in names for action in TABLE_ACTIONS):
            return self
        return replace(self, actions=[*self.actions, *TABLE_ACTIONS])

    def typical_plan(self) -> str:
        """Return a plan of the dearest usual kind, for a dry run."""
        if EACH_FILE in self.actions:
            return A_PLAN_ON_EACH_FILE.format(fields=", ".join(map(json.dumps, TYPICAL_FIELDS)))
        return self.plan_on_a_part()

    def plan_on_a_part(self) -> str:
        """Return a usual plan that does not read each file, for a dry run."""
        if self.sources:
            return A_PLAN_ACROSS_SOURCES.format(source=self.source_names()[0])
        return A_PLAN_ON_A_TEXT

    def actions_for(self, plan: Plan) -> dict[str, Action]:
        """Return the actions that this plan may use, by name. Those that it declares never join the library."""
        actions = list(self.actions)
        if not self.sources:
            actions += plan.new_actions
        actions.append(_JOIN)
        return {action.name: action for action in actions}

    def uses_tables(self, plan: Plan) -> bool:
        """Tell whether any step of a valid plan makes or queries a table."""
        actions = self.actions_for(plan)
        return any(actions[step.action] in TABLE_ACTIONS for step in plan.steps)

    def check(self, plan: Plan) -> Plan:
        """Return the plan if it keeps every rule, and else raise `PlanError` for the first step that does not."""
        if len(plan.steps) > MOST_STEPS:
            raise PlanError(f"The plan has {len(plan.steps)} steps, and may have {MOST_STEPS}.")
        actions = self.actions_for(plan)
        outputs: set[str] = set()
        for number, step in enumerate(plan.steps, 1):
            problem = self._problem(step, actions, outputs)
            if problem:
                raise PlanError(f"Step {number} {problem}.")
            outputs.add(step.output)
        return plan

    def grammar(self, most_steps: int) -> str:
        """Return the grammar of valid plans. Each step has its own rules, so that it can name only earlier outputs."""
        rules = ["root ::= step1", _TEXT_RULES, FIELD_RULES]
        for number in range(1, most_steps + 1):
            calls = []
            for action in (*self.actions, _JOIN):
                arguments = self._arguments_rule(action, number)
                if arguments:
                    calls.append(f'"{action.name}(" {arguments} ")"')
            rule = f'step{number} ::= "{number}. step{number} = " ({" | ".join(calls)})'
            if not self.sources:
                rule += " instruction"
            if number < most_steps:
                rule += f' ("\\n" step{number + 1})?'
            rules.append(rule)
            if number > 1:
                earlier_outputs = " | ".join(f'"step{earlier}"' for earlier in range(1, number))
                rules.append(f"output{number} ::= {earlier_outputs}")
        return "\n".join(rules)

    def _problem(self, step: Step, actions: dict[str, Action], outputs: set[str]) -> str:
        """Return what is wrong with a step that comes after these outputs, or nothing."""
        if step.action not in actions:
            return f"uses the undeclared action {clip(step.action, 40)}"
        parameters = actions[step.action].parameters
        # A model reads a document's step, and can use an argument more. Code reads the others.
        has_too_many = len(step.arguments) > len(parameters) and bool(self.sources)
        if ANY_NUMBER not in parameters and (has_too_many or len(step.arguments) < len(parameters)):
            return f"gives {len(step.arguments)} argument(s) to {step.action}({', '.join(parameters)})"
        sources = self.source_names()
        if step.output in sources:
            return f"gives its output the name of the source {step.output}"
        if step.action == CALCULATE and self.sources:
            return _expression_problem(step.arguments[0], outputs)

        values = step.uses()
        if SOURCE in parameters:
            problem = self._question_problem(step, outputs)
            if problem:
                return problem
        undefined = [name for name in values if name not in outputs and name not in sources]
        if undefined:
            return f"uses {clip(undefined[0], 40)}, which no earlier step defines"
        if self.sources:
            if SOURCE in parameters:
                values = values[1:]
            misplaced = [name for name in values if name in sources]
            if misplaced and actions[step.action] == EACH_FILE:
                return f"must give {step.action} only fields, and no source: it reads every document"
            if misplaced:
                return f"uses the source {misplaced[0]} as a value; ASK it a question instead"
        if actions[step.action] == EACH_FILE and any(Variable(name) in step.arguments for name in outputs):
            return f'must give {step.action} only fields in quotes, as "name:type=what to find"'
        if actions[step.action] == QUERY_TABLES:
            return _query_problem(step, outputs)
        if step.action == CONCAT and not step.arguments:
            return "joins nothing"
        return ""

    def _question_problem(self, step: Step, outputs: set[str]) -> str:
        """Return what is wrong with a step that puts a question to a source, or nothing."""
        sources = self.source_names()
        if self.sources and step.arguments[0] not in [Variable(name) for name in sources]:
            return f"must start with one of the sources {', '.join(sources)}"
        question = step.arguments[-1]
        if isinstance(question, str):
            without_braces = outputs.intersection(_BARE_OUTPUT.findall(question))
            if without_braces:
                return f"must write {{{min(without_braces)}}}, in braces, to use that output in a question"
        return ""

    def _arguments_rule(self, action: Action, number: int) -> str:
        """Return the grammar of an action's arguments in this step, or nothing if too few outputs come before it."""
        output = f"output{number}"
        if action.name == CONCAT:
            if number <= 2:
                return ""
            return f'{output} (", " {output}){{1,{number - 2}}}'

        if action == EACH_FILE:
            return f'"\\"" field ("\\", \\"" field){{0,{MOST_FIELDS_IN_A_GRAMMAR - 1}}} "\\""'
        if action == QUERY_TABLES:
            if number == 1:
                return ""
            return f'({output} ", "){{1,{number - 1}}} question'

        if not self.sources:
            value = "text" if number == 1 else f"(text | {output})"
            arguments = [literal(CONTEXT) if parameter == CONTEXT else value for parameter in action.parameters]
            return ' ", " '.join(arguments)

        if action.name == CALCULATE:
            if number == 1:
                return ""
            functions = " | ".join(literal(name) for name in FUNCTIONS)
            term = f'({output} | number | ({functions}) "(" {output} ")")'
            return f'"\\"" {term} (operator {term}){{0,3}} "\\""'

        sources = " | ".join(literal(name) for name in self.source_names())
        placeholders = ""
        if number > 1:
            placeholders = f'("{{" {output} "}}" words){{0,2}}'
        return f'({sources}) ", \\"" [^ "\\\\\\n{{}}] words {placeholders} "\\""'


def _query_problem(step: Step, outputs: set[str]) -> str:
    are_outputs = all(isinstance(table, Variable) and table.name in outputs for table in step.arguments[:-1])
    if outputs.isdisjoint(step.uses()) or not are_outputs or not isinstance(step.arguments[-1], str):
        return f"must give {step.action} earlier outputs, and then one question in quotes"
    return ""


def _expression_problem(expression: Variable | str, outputs: set[str]) -> str:
    try:
        check_expression(plain_text(expression), outputs)
    except CalculationError as error:
        return f"cannot be calculated: {error}"
    return ""
