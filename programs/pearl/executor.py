"""Executing a plan: which steps are ready, what each is given, and which outputs make the answer.

The caller carries out the steps:

    execution = Execution(plan)
    for wave in execution.waves():
        for task, output in run_together(run_step, wave):
            execution.record(task, output)
    answer = execution.answer()
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from sourcewise.core.answer import Answer
from sourcewise.core.text import clip, one_line
from sourcewise.core.threads import as_finished
from sourcewise.lm.metering import announce
from sourcewise.lm.providers import resolve_model, threads_for, threads_on_one_prefix
from sourcewise.programs.pearl.plan import PLACEHOLDER, Plan, PlanError, Step, Variable

LONGEST_OUTPUT = 200_000
LONGEST_OUTPUT_SHOWN = 300

Outputs = Mapping[str, Answer]
"""Steps' outputs, by the names that a plan gives them."""
Result = TypeVar("Result")


@dataclass(frozen=True)
class Task:
    """A step that is ready, with its position in the plan and the earlier outputs that it uses."""

    position: int
    step: Step
    inputs: Outputs


class Execution:
    """One run of a plan. It announces the plan as it starts, and each output as it is recorded."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._dependencies = plan.dependencies()
        self._outputs: dict[int, Answer] = {}

    def waves(self) -> Iterator[list[Task]]:
        """Yield the steps that can run together. Each must be recorded before the next wave is asked for.

        Steps run together only once the server has read the text, or if it can be trusted to read it just once.
        """
        announce(self._plan_in_words())
        while len(self._outputs) < len(self.plan.steps):
            ready = self._ready_tasks()
            if threads_on_one_prefix(resolve_model(), is_read=bool(self._outputs)) > 1:
                yield ready
            else:
                yield ready[:1]

    def record(self, task: Task, output: Answer) -> None:
        """Keep a step's output, for later steps and for the answer."""
        self._outputs[task.position] = output
        announce(self._output_in_words(task.position))

    def outputs(self) -> list[Answer]:
        """Return every step's output, in the plan's order."""
        return [self._outputs[position] for position in range(len(self.plan.steps))]

    def final_outputs(self) -> list[Answer]:
        """Return the outputs that no later step used, in the plan's order."""
        used = {position for needed in self._dependencies for position in needed.values()}
        return [output for position, output in enumerate(self.outputs()) if position not in used]

    def answer(self) -> Answer:
        """Return the final outputs, joined."""
        return _join(self.final_outputs())

    def log(self) -> list[str]:
        """Return the plan and each step's output in words, for an answer's `steps`."""
        outputs = [self._output_in_words(position) for position in range(len(self.plan.steps))]
        return [self._plan_in_words(), *outputs]

    def _ready_tasks(self) -> list[Task]:
        tasks = []
        for position, needed in enumerate(self._dependencies):
            if position not in self._outputs and all(earlier in self._outputs for earlier in needed.values()):
                inputs = {name: self._outputs[earlier] for name, earlier in needed.items()}
                tasks.append(Task(position, self.plan.steps[position], inputs))
        return tasks

    def _plan_in_words(self) -> str:
        return "Plan:\n" + "\n".join(f"  {line}" for line in str(self.plan).splitlines())

    def _output_in_words(self, position: int) -> str:
        output = clip(one_line(self._outputs[position].answer), LONGEST_OUTPUT_SHOWN)
        return f"{self.plan.steps[position].output} = {output}"


def run_together(run_step: Callable[[Task], Result], wave: list[Task]) -> Iterator[tuple[Task, Result]]:
    """Run a wave's steps, as many at once as the model takes, and yield each with its result as it finishes."""
    threads = min(len(wave), threads_for(resolve_model()))
    return as_finished(lambda task: (task, run_step(task)), wave, threads)


def concatenate(task: Task) -> Answer:
    """Carry out a `CONCAT` step, which needs no model."""
    parts = []
    for argument in task.step.arguments:
        if isinstance(argument, Variable) and argument.name in task.inputs:
            parts.append(task.inputs[argument.name])
        else:
            parts.append(Answer.of([text_of_argument(argument, task.inputs)]))
    return _join(parts)


def text_of_argument(argument: Variable | str, inputs: Outputs) -> str:
    """Return an argument's value: an earlier output, or a string with outputs in place of its `{names}`."""
    if isinstance(argument, Variable):
        if argument.name in inputs:
            return str(inputs[argument.name].answer)
        return argument.name

    def fill(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if name in inputs:
            return str(inputs[name].answer).rstrip(".")
        return placeholder[0]

    return PLACEHOLDER.sub(fill, argument)


def _join(parts: list[Answer]) -> Answer:
    """Join those of the outputs that found something. If none did, the last says why."""
    found = [part for part in parts if part.status == "answered"]
    if not found:
        return parts[-1]
    if sum(len(part.answer) for part in found) > LONGEST_OUTPUT:
        raise PlanError(f"The plan joins more than {LONGEST_OUTPUT:,} characters.")
    values = [value for part in found for value in part.values]
    columns = found[0].columns if len(found) == 1 else ()
    return Answer.of(values, text="\n".join(part.answer for part in found), columns=columns)
