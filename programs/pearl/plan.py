"""A typed plan. Printing one gives the paper's notation."""

import json
import re
from dataclasses import dataclass, replace

from sourcewise.core.errors import RunError

CONTEXT = "CTX"
CONCAT = "CONCAT"
CALCULATE = "CALCULATE"
ANY_NUMBER = "..."
PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")
_NAME_IN_AN_EXPRESSION = re.compile(r"'[^']*'|\"[^\"]*\"|(?<![\w.])([^\W\d]\w*+)(?! *\()")


class PlanError(RunError, ValueError):
    """A plan or an action cannot be read, or breaks a rule. The message names the step."""


@dataclass(frozen=True)
class Action:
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
    output: str
    action: str
    arguments: tuple[Variable | str, ...]
    instruction: str = ""

    def uses(self) -> list[str]:
        """The variables that it names: as arguments, as `{name}` in a string, or in an expression."""
        named = ([each.name] if isinstance(each, Variable) else self._names_in(each) for each in self.arguments)
        return [name for names in named for name in names if name]

    def _names_in(self, text: str) -> list[str]:
        return (
            _NAME_IN_AN_EXPRESSION.findall(without_braces(text))
            # On a document, a plan may declare an action of that name, whose arguments are words.
            if self.action == CALCULATE and self.arguments[0] != Variable(CONTEXT)
            else PLACEHOLDER.findall(text)
        )

    def __str__(self) -> str:
        written = (
            each.name if isinstance(each, Variable) else json.dumps(each, ensure_ascii=False) for each in self.arguments
        )
        return f"{self.output} = {self.action}({', '.join(written)})" + (self.instruction and f" : {self.instruction}")


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]
    new_actions: tuple[Action, ...] = ()

    def with_numbered_outputs(self) -> "Plan":
        """The same plan with the outputs step1, step2 and so on: the only names that the plan's grammar allows."""
        names: dict[str, str] = {}
        steps = []
        for number, step in enumerate(self.steps, 1):
            arguments = tuple(_renamed(argument, names, step.action) for argument in step.arguments)
            names[step.output] = f"step{number}"
            steps.append(replace(step, output=names[step.output], arguments=arguments))
        return replace(self, steps=tuple(steps))

    def __str__(self) -> str:
        declared = ["New actions:", *(f"- {action}" for action in self.new_actions), ""] if self.new_actions else []
        return "\n".join([*declared, *(f"{number}. {step}" for number, step in enumerate(self.steps, 1))])


def without_braces(expression: str) -> str:
    """In an expression, `{name}` and `'{name}'` both mean the output of that name."""
    return re.sub(rf"(['\"]?){PLACEHOLDER.pattern}\1", r"\2", expression)


def _renamed(argument: Variable | str, names: dict[str, str], action: str) -> Variable | str:
    if isinstance(argument, Variable):
        return Variable(names.get(argument.name, argument.name))
    if action == CALCULATE:
        return _NAME_IN_AN_EXPRESSION.sub(lambda found: names.get(found[0], found[0]), without_braces(argument))
    return PLACEHOLDER.sub(lambda found: f"{{{names.get(found[1], found[1])}}}", argument)
