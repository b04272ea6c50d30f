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
    """Lines that are neither a step nor an action, such as a heading or a code fence, are passed over."""
    steps, actions = list[Step](), []
    for line in map(str.strip, text.split("\n")):
        numbered = _NUMBERED.match(line)
        if _ACTION.fullmatch(line) and not numbered:
            actions.append(parse_action(line))
        elif numbered or _CALL.match(line):
            steps.append(_step(line[numbered.end() if numbered else 0 :], len(steps) + 1))
    if not steps:
        raise PlanError("There is no step of the form `1. output = ACTION(argument, ...) : instruction`.")
    return Plan(tuple(steps), tuple(actions))


def parse_action(line: str) -> Action:
    if not (found := _ACTION.fullmatch(line.strip())):
        raise PlanError(f"{clip(line, 80)!r} is not an action of the form `NAME(CTX, X) : definition`")
    return Action(found[1], tuple(filter(None, map(str.strip, found[2].split(",")))), one_line(found[3]))


def actions_in(text: str) -> Iterator[Action]:
    for line in text.split("\n"):
        with suppress(PlanError):
            yield parse_action(re.sub(r"`|\*\*", "", line))


def _step(line: str, number: int) -> Step:
    if not (call := _CALL.match(line)):
        raise PlanError(f"Step {number} does not start with `output = ACTION(`.")
    arguments, at = list[Variable | str](), call.end()
    while not line.startswith(")", at):
        if not (argument := _ARGUMENT.match(line, at)):
            raise PlanError(
                f"Step {number}: argument {len(arguments) + 1} is not a name or a quoted string, followed by , or )."
            )
        arguments.append(_argument(argument))
        at = argument.end()
    if not (rest := _INSTRUCTION.fullmatch(line, at)):
        raise PlanError(f"Step {number}: only `: instruction` may follow the arguments.")
    return Step(call[1], call[2], tuple(arguments), one_line(rest[1] or ""))


def _argument(found: re.Match[str]) -> Variable | str:
    if found["name"]:
        return Variable(found["name"])
    if found["quoted"]:
        try:
            return str(json.loads(found["quoted"], strict=False))
        except ValueError:
            return found["quoted"][1:-1]
    return found["curly"] or found["single"] or found["number"] or ""
