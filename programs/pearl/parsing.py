"""Reading the paper's notation: `n. output = ACTION(argument, ...) : instruction`, after any new actions."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from sourcewise.core.text import clip, one_line
from sourcewise.programs.pearl.plan import Action, Plan, PlanError, Step, Variable

_NAME = r"[^\W\d]\w*"
_NUMBERED = re.compile(r"(?:step )?\d+[.):]\s*", re.IGNORECASE)
_CALL = re.compile(rf"({_NAME})\s*=\s*({_NAME})\s*\(\s*")
_ARGUMENT = re.compile(
    rf"""(?:(?P<quoted>"(?:[^"\\]|\\.)*")|“(?P<curly>[^”]*)”|'(?P<single>[^']*)'|(?P<number>-?\d[\d.]*)|(?P<name>{_NAME}))"""
    r"\s*(?:,\s*|(?=\)))"
)
_INSTRUCTION = re.compile(r"\)\s*(?:[:#](.*))?", re.DOTALL)
_ACTION = re.compile(r"(?:[-*•]\s*|\d+\.\s+)?([A-Z][A-Z0-9_]*)\s*\(([\w\s,.]*)\)\s*[:#]\s*(\S.*)", re.DOTALL)


def parse_plan(text: str) -> Plan:
    """Read a plan. Lines that are neither a step nor an action, such as a heading or a code fence, are passed over."""
    steps: list[Step] = []
    actions = []
    for raw_line in text.split("\n"):
        line = raw_line.strip()
        number = _NUMBERED.match(line)
        if number:
            steps.append(_parse_step(line[number.end() :], len(steps) + 1))
        elif _ACTION.fullmatch(line):
            actions.append(parse_action(line))
        elif _CALL.match(line):
            steps.append(_parse_step(line, len(steps) + 1))
    if not steps:
        raise PlanError("There is no step of the form `1. output = ACTION(argument, ...) : instruction`.")
    return Plan(tuple(steps), tuple(actions))


def parse_action(line: str) -> Action:
    """Read an action from a line like `NAME(CTX, X) : definition`."""
    match = _ACTION.fullmatch(line.strip())
    if not match:
        raise PlanError(f"{clip(line, 80)!r} is not an action of the form `NAME(CTX, X) : definition`")
    name, parameter_list, definition = match.groups()
    parameters = [parameter.strip() for parameter in parameter_list.split(",") if parameter.strip()]
    return Action(name, tuple(parameters), one_line(definition))


def actions_in(text: str) -> Iterator[Action]:
    """Yield the action on each line that has one, whatever Markdown a model has put around it."""
    for line in text.split("\n"):
        with suppress(PlanError):
            yield parse_action(re.sub(r"`|\*\*", "", line))


def _parse_step(line: str, number: int) -> Step:
    call = _CALL.match(line)
    if not call:
        raise PlanError(f"Step {number} does not start with `output = ACTION(`.")
    output, action = call.groups()

    arguments: list[Variable | str] = []
    position = call.end()
    while not line.startswith(")", position):
        argument = _ARGUMENT.match(line, position)
        if not argument:
            raise PlanError(
                f"Step {number}: argument {len(arguments) + 1} is not a name or a quoted string, followed by , or )."
            )
        arguments.append(_argument_value(argument))
        position = argument.end()

    ending = _INSTRUCTION.fullmatch(line, position)
    if not ending:
        raise PlanError(f"Step {number}: only `: instruction` may follow the arguments.")
    return Step(output, action, tuple(arguments), one_line(ending[1] or ""))


def _argument_value(match: re.Match[str]) -> Variable | str:
    if match["name"]:
        return Variable(match["name"])
    if match["quoted"]:
        try:
            return str(json.loads(match["quoted"], strict=False))
        except ValueError:
            return match["quoted"][1:-1]
    return match["curly"] or match["single"] or match["number"] or ""
