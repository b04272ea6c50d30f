"""Executing a plan: which steps are ready, what each is given, and which outputs make the answer.

The caller says how a step is carried out, and how a plan is written:

    execution = execute_until_one_runs(write_plan, lambda plan: execute(plan, run_step), attempts)
    answer = execution.answer()
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from sourcewise.core.answer import MOST_VALUES_IN_TEXT, Answer, in_words
from sourcewise.core.certainty import Certainty
from sourcewise.core.errors import RunError
from sourcewise.core.evidence import RewrittenQueryEvidence
from sourcewise.core.sensitive import secrets_behind, without_secrets
from sourcewise.core.text import clip, one_line
from sourcewise.core.threads import as_finished
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.metering import announce
from sourcewise.lm.providers import resolve_model, threads_for, threads_on_one_prefix
from sourcewise.programs.choices import with_yes_and_no
from sourcewise.programs.pearl.misreading import LEAST_CHANCE, chance_of_no_misreading
from sourcewise.programs.pearl.plan import PLACEHOLDER, QUERY, Plan, PlanError, Step, StepError, Variable
from sourcewise.programs.pearl.tables import DoubtedAnswer, NotKnown, TableAnswer, causes_of, doubts_in
from sourcewise.programs.profile import profile_of
from sourcewise.programs.queries import NoQueryError
from sourcewise.programs.voting import weighed
from sourcewise.signatures.pearl import AN_INVALID_PLAN

LONGEST_OUTPUT = 200_000
LONGEST_OUTPUT_SHOWN = 300
MOST_PLANS_RUN = 3
_FAILURES_OF_A_STEP = (StepError, NoQueryError, WindowError, *UNUSABLE_REPLY)
"""Those that another plan may avoid, unlike an outage."""

Outputs = Mapping[str, Answer]
"""Steps' outputs, by the names that a plan gives them."""


@dataclass(frozen=True)
class Task:
    """A step that is ready, with its position in the plan and the earlier outputs that it uses."""

    position: int
    step: Step
    inputs: Outputs

    def unanswered_input(self) -> Answer | None:
        """Return the first input that found nothing or is ambiguous, if there is one."""
        needed: Iterable[Answer] = self.inputs.values()
        if self.step.action == QUERY:
            # A table with no rows is still a table: every customer is missing from an empty list of refunds.
            needed = [output for output in needed if output.values or not output.columns]
        return _first_unanswered(needed)

    def input_not_known(self) -> Answer | None:
        """Return why the step cannot run, if an input has a gap. Only of a query can code tell that no gap matters."""
        for output in self.inputs.values():
            if isinstance(output, NotKnown):
                return output
            gaps = [doubt for doubt in doubts_in(output) if doubt.is_unknown]
            if gaps and self.step.action != QUERY:
                return NotKnown.for_lack_of(gaps, "", output)
        return None


class Execution:
    """One run of a plan. It announces the plan as it starts, and each output as it is recorded."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.failure: RunError | None = None
        """Why it stopped before its end."""
        self.set_aside: list[Execution] = []
        """The runs of earlier plans for the same question, which failed."""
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
        """Return the output of every step that has run, in the plan's order."""
        return [self._outputs[position] for position in sorted(self._outputs)]

    def final_outputs(self) -> list[Answer]:
        """Return the outputs that no later step used, in the plan's order."""
        used = {position for needed in self._dependencies for position in needed.values()}
        return [self._outputs[position] for position in sorted(self._outputs) if position not in used]

    def answer(self) -> Answer:
        """Return the final outputs that found something, joined."""
        return _join(self.final_outputs())

    def certainty(self) -> Certainty:
        """Return the certainty of a result that is right only if every step is."""
        not_queried = self._outputs_not_queried()
        parts = []
        for output in self.outputs():
            if not (isinstance(output, TableAnswer) and output.table.misread_shares):
                parts.append(output.certainty)
            elif any(output is other for other in not_queried):  # a query weighs only the cells that it needs
                parts.append(Certainty.of_chance(chance_of_no_misreading(output.table)))
        certainty = Certainty.of_all(parts)
        if certainty.is_known and any(isinstance(output, NotKnown) for output in self.final_outputs()):
            return Certainty.of_chance(LEAST_CHANCE)  # it has no values, and a stronger model may read what it lacks
        return certainty

    def result(self) -> Answer:
        """Return the final outputs joined, for a plan that needs every step: if one has no answer, neither has it."""
        if isinstance(self.failure, StepError):
            return Answer.of(warnings=[str(self.failure)])
        if self.failure:
            raise self.failure
        return _first_unanswered(self.final_outputs()) or self.answer()

    def full_answer(self, choices: Sequence[str]) -> Answer:
        """Return the result, with the plan, and with the evidence, warnings and caveats of every step."""
        result = self.result()
        outputs = self.outputs()
        # A query that gave the result comes before all that it read.
        queried = [output for output in self.final_outputs() if output.columns]
        evidence = {}
        for output in [*queried, *outputs]:
            evidence.update({repr(astuple(item)): item for item in output.evidence})
        warnings = [warning for output in [result, *outputs] for warning in output.warnings]
        if result.status == "answered":
            warnings += causes_of([doubt for output in self._outputs_not_queried() for doubt in doubts_in(output)])
        values = with_yes_and_no(result.values, choices)
        answer = Answer.of(
            values,
            status=result.status,
            text=result.answer if values == result.values else None,
            evidence=evidence.values(),
            steps=self.log(),
            warnings=dict.fromkeys(warnings),
            fallback=any(output.fallback for output in outputs),
            caveat=" ".join(dict.fromkeys(output.caveat for output in outputs if output.caveat)),
            columns=result.columns,
        )
        answer.plan = str(self.plan)
        answer.certainty = self.certainty()
        cells = cells_of(outputs)
        if cells:
            answer["cells"] = cells
        # This answer may be the output of a step in another plan.
        last, *others = self.final_outputs() or [result]
        if isinstance(last, DoubtedAnswer) and not others and not self.failure:
            return DoubtedAnswer.made_from(answer, last.doubts)
        return answer

    def log(self) -> list[str]:
        """Return the plans and each step's output in words, for an answer's `steps`."""
        lines = [f"Set aside a plan that failed:\n{failed.plan}\n{failed.failure}" for failed in self.set_aside]
        lines.append(self._plan_in_words())
        for position, output in sorted(self._outputs.items()):
            lines.append(self._output_in_words(position))
            # These say why, as when a tie gives four rows for "the top three".
            if output.evidence and isinstance(output.evidence[0], RewrittenQueryEvidence):
                lines += [f"{self.plan.steps[position].output}: {step}" for step in output.steps]
        return lines

    def failure_for_the_planner(self) -> str:
        """Return the plan and its error, without any secret that the error quotes."""
        evidence = [item for output in self.outputs() for item in output.evidence]
        fault = without_secrets(str(self.failure), secrets_behind(evidence))
        return AN_INVALID_PLAN.format(plan=self.plan, fault=fault)

    def _outputs_not_queried(self) -> list[Answer]:
        """Return the outputs that no query took. A query keeps those of its inputs' doubts that bear on its result."""
        queried: set[int] = set()
        for step, needed in zip(self.plan.steps, self._dependencies, strict=True):
            if step.action == QUERY:
                queried.update(needed.values())
        return [self._outputs[position] for position in sorted(self._outputs) if position not in queried]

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
        output = self._outputs[position]
        text = clip(one_line(output.answer), LONGEST_OUTPUT_SHOWN)
        if is_a_table(output):
            text = f"{len(output.values):,} rows of {', '.join(output.columns)}: {text}"
        return f"{self.plan.steps[position].output} = {text}"


def execute(plan: Plan, run_step: Callable[[Task], Answer]) -> Execution:
    """Run a plan's steps, as many at once as the model takes, until all have run or one fails."""

    def run(task: Task) -> tuple[Task, Answer]:
        not_known = task.input_not_known()
        if not_known is not None:
            return task, not_known
        return task, weighed(lambda: run_step(task))

    execution = Execution(plan)
    try:
        for wave in execution.waves():
            threads = min(len(wave), threads_for(resolve_model()))
            for task, output in as_finished(run, wave, threads):
                execution.record(task, output)
    except _FAILURES_OF_A_STEP as error:
        execution.failure = error
    return execution


def execute_until_one_runs(
    write_plan: Callable[[list[str]], Plan], run_plan: Callable[[Plan], Execution], attempts: int
) -> Execution:
    """Write a plan and run it. If it fails, write another, given each failed plan with its error.

    Return the last execution, which has a `failure` if no plan ran to its end.
    """
    execution = run_plan(write_plan([]))
    for _ in range(1, min(attempts, MOST_PLANS_RUN)):
        if not execution.failure:
            break
        failed = [*execution.set_aside, execution]
        try:
            plan = write_plan([each.failure_for_the_planner() for each in failed])
        except PlanError:
            break
        if any(plan == each.plan for each in failed):
            break
        execution = run_plan(plan)
        execution.set_aside = failed
    return execution


def concatenate(task: Task) -> Answer:
    """Carry out a `CONCAT` step, which needs no model."""
    parts = []
    for argument in task.step.arguments:
        if isinstance(argument, Variable) and argument.name in task.inputs:
            parts.append(task.inputs[argument.name])
        else:
            parts.append(Answer.of([text_of_argument(argument, task.inputs)]))
    return _join(parts)


def _first_unanswered(outputs: Iterable[Answer]) -> Answer | None:
    for output in outputs:
        if output.status != "answered":
            return output
    return None


def cells_of(outputs: Iterable[Answer]) -> list[dict[str, Any]]:
    """Return the extracted cells behind these outputs, each once. A query passes on those of its inputs."""
    cells = {id(cell): cell for output in outputs for cell in output.get("cells", ())}
    return list(cells.values())


def with_its_header(output: Answer, text: str) -> str:
    """Return an output's text after the names of its columns, if it has several and the profile shows them."""
    if len(output.columns) < 2 or not output.values or profile_of().bare_outputs:
        return text
    return f"({', '.join(output.columns)}) {text}"


def is_a_table(output: Answer) -> bool:
    """Tell whether an output has several rows of several named columns."""
    return len(output.columns) > 1 and len(output.values) > 1


def text_of_argument(argument: Variable | str, inputs: Outputs) -> str:
    """Return an argument's value: an earlier output, or a string with outputs in place of its `{names}`."""
    if isinstance(argument, Variable):
        if argument.name in inputs:
            return _whole_text(inputs[argument.name])
        return argument.name

    def fill(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if name in inputs:
            return _whole_text(inputs[name]).rstrip(".")
        return placeholder[0]

    return PLACEHOLDER.sub(fill, argument)


def _whole_text(output: Answer) -> str:
    """Return an output in words, with every one of its values. An answer's own text ends a long list early."""
    is_a_list = bool(output.columns) and len(output.values) > 1
    if not is_a_list and len(output.values) <= MOST_VALUES_IN_TEXT:
        return str(output.answer)
    text = in_words(_unmistakable(output.values), most=None)
    if is_a_table(output):
        return f"({', '.join(output.columns)}) {text}"
    return text


def _unmistakable(value: Any) -> Any:
    """Put in quotes each text that would read as several values of a list."""
    if isinstance(value, list):
        return [_unmistakable(each) for each in value]
    if isinstance(value, str) and ("," in value or ";" in value):
        return json.dumps(value, ensure_ascii=False)
    return value


def _join(parts: list[Answer]) -> Answer:
    """Join those of the outputs that found something. If none did, the last says why."""
    found = [part for part in parts if part.status == "answered"]
    if not found:
        return parts[-1]
    if sum(len(part.answer) for part in found) > LONGEST_OUTPUT:
        raise PlanError(f"The plan joins more than {LONGEST_OUTPUT:,} characters.")
    values = [value for part in found for value in part.values]
    if all(part.columns == found[0].columns for part in found):
        return Answer.of(values, text="\n".join(part.answer for part in found), columns=found[0].columns)
    return Answer.of(values, text="\n".join(with_its_header(part, part.answer) for part in found))
