"""A typed plan. Printing one gives the paper's notation."""

import json
import re
from dataclasses import dataclass, replace

from sourcewise.core.errors import RunError

CONTEXT = "CTX"
"""What a plan calls the document."""
CONCAT = "CONCAT"
ASK = "ASK"
CALCULATE = "CALCULATE"
EACH = "EACH"
QUERY = "QUERY"
ANY_NUMBER = "..."
"""The last parameter of an action that takes any number of arguments."""
PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")
"""An earlier output's name inside a string, as in "the cargo of {step1}"."""
# Its one group is a name that is no function's. A quoted string matches too, with that group empty.
_NAME_IN_AN_EXPRESSION = re.compile(r"'[^']*'|\"[^\"]*\"|(?<![\w.])([^\W\d]\w*+)(?! *\()")


class PlanError(RunError, ValueError):
    """A plan or an action cannot be read, or breaks a rule. The message names the step."""


class StepError(RunError):
    """A step of a valid plan cannot be carried out on the inputs that it got. Another plan may do better."""

    def __init__(self, step: "Step", problem: str) -> None:
        super().__init__(f"{step.output} {problem}".strip())


@dataclass(frozen=True)
class Action:
    """Something that a step can do: a name, parameters and a definition in one sentence."""

    name: str
    parameters: tuple[str, ...]
    definition: str

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.parameters)}) : {self.definition}"


@dataclass(frozen=True)
class Variable:
    """A source, or an earlier step's output. Any other argument is a plain string."""

    name: str


@dataclass(frozen=True)
class Step:
    """One line of a plan: `output = ACTION(argument, ...) : instruction`."""

    output: str
    action: str
    arguments: tuple[Variable | str, ...]
    instruction: str = ""

    def uses(self) -> list[str]:
        """Return the variables that it names: as arguments, as `{name}` in a string, or in an expression."""
        names = []
        for argument in self.arguments:
            if isinstance(argument, Variable):
                names.append(argument.name)
            # On a document, a plan may declare an action called CALCULATE, whose arguments are words.
            elif self.action == CALCULATE and self.arguments[0] != Variable(CONTEXT):
                names += _NAME_IN_AN_EXPRESSION.findall(without_braces(argument))
            else:
                names += PLACEHOLDER.findall(argument)
        return [name for name in names if name]

    def __str__(self) -> str:
        arguments = ", ".join(_written(argument) for argument in self.arguments)
        line = f"{self.output} = {self.action}({arguments})"
        if self.instruction:
            line += f" : {self.instruction}"
        return line


@dataclass(frozen=True)
class Plan:
    """Steps in order, and any actions that the plan declares for its own use."""

    steps: tuple[Step, ...]
    new_actions: tuple[Action, ...] = ()

    def dependencies(self) -> list[dict[str, int]]:
        """Return, for each step, the position of the step that last defined each output that it uses."""
        defined_at: dict[str, int] = {}
        dependencies = []
        for position, step in enumerate(self.steps):
            dependencies.append({name: defined_at[name] for name in step.uses() if name in defined_at})
            defined_at[step.output] = position
        return dependencies

    def with_numbered_outputs(self) -> "Plan":
        """Return the same plan with the outputs step1, step2 and so on: the only names that its grammar allows."""
        new_names: dict[str, str] = {}
        steps = []
        for number, step in enumerate(self.steps, 1):
            arguments = tuple(_renamed(argument, new_names, step.action) for argument in step.arguments)
            new_names[step.output] = f"step{number}"
            steps.append(replace(step, output=new_names[step.output], arguments=arguments))
        return replace(self, steps=tuple(steps))

    def __str__(self) -> str:
        lines = []
        if self.new_actions:
            lines.append("New actions:")
            lines += [f"- {action}" for action in self.new_actions]
            lines.append("")
        lines += [f"{number}. {step}" for number, step in enumerate(self.steps, 1)]
        return "\n".join(lines)


def without_braces(expression: str) -> str:
    """Return the expression with the bare name in place of `{name}` and `'{name}'`, which both mean that output."""
    return re.sub(rf"(['\"]?){PLACEHOLDER.pattern}\1", r"\2", expression)


def plain_text(argument: Variable | str) -> str:
    """Return a variable's name, or a string as it is."""
    return argument.name if isinstance(argument, Variable) else argument


def _written(argument: Variable | str) -> str:
    if isinstance(argument, Variable):
        return argument.name
    return json.dumps(argument, ensure_ascii=False)


def _renamed(argument: Variable | str, new_names: dict[str, str], action: str) -> Variable | str:
    def rename(name: str) -> str:
        return new_names.get(name, name)

    if isinstance(argument, Variable):
        return Variable(rename(argument.name))
    if action == CALCULATE:
        return _NAME_IN_AN_EXPRESSION.sub(lambda match: rename(match[0]), without_braces(argument))
    return PLACEHOLDER.sub(lambda match: "{" + rename(match[1]) + "}", argument)
