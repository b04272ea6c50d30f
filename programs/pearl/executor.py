"""Running a plan's steps in the order that their inputs allow."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from sourcewise.core.answer import Answer
from sourcewise.core.text import clip, one_line
from sourcewise.core.threads import as_finished
from sourcewise.lm.metering import announce
from sourcewise.lm.providers import resolve_model, threads_on_one_prefix
from sourcewise.programs.pearl.plan import CONCAT, PLACEHOLDER, Plan, PlanError, Step, Variable

LONGEST_OUTPUT = 200_000
LONGEST_OUTPUT_SHOWN = 300

Outputs = Mapping[str, Answer]
Perform = Callable[[Step, Outputs], Answer]
"""Carries out one step, given the outputs that it uses."""


@dataclass(frozen=True)
class Execution:
    """`answer` joins, in order, the outputs that no later step used."""

    outputs: list[Answer]
    answer: Answer
    steps: list[str]
    final_outputs: int


def execute(plan: Plan, perform: Perform, *, needs_every_step: bool = False) -> Execution:
    """Steps that are ready run together, once the server has read the text or can be trusted to read it once.

    With `needs_every_step`, one that finds nothing passes that on to all that use it, and to the answer.
    """
    inputs, done, lines = _inputs(plan), dict[int, Answer](), dict[int, str]()

    def run(at: int) -> tuple[int, Answer]:
        step, given = plan.steps[at], {name: done[earlier] for name, earlier in inputs[at].items()}
        if needs_every_step and (gap := _gap(given.values())):
            return at, gap
        return at, _concatenated(step, given) if step.action == CONCAT else perform(step, given)

    heading = announce("Plan:\n" + "\n".join(f"  {line}" for line in str(plan).splitlines()))
    while ready := [at for at, needed in enumerate(inputs) if at not in done and done.keys() >= set(needed.values())]:
        threads = threads_on_one_prefix(resolve_model(), is_read=bool(done))
        for at, output in as_finished(run, ready if threads > 1 else ready[:1], threads):
            done[at] = output
            lines[at] = announce(f"{plan.steps[at].output} = {clip(one_line(output.answer), LONGEST_OUTPUT_SHOWN)}")
    used = {earlier for needed in inputs for earlier in needed.values()}
    order = range(len(plan.steps))
    final = [done[at] for at in order if at not in used]
    answer = (needs_every_step and _gap(final)) or _joined(final)
    return Execution([done[at] for at in order], answer, [heading, *map(lines.__getitem__, order)], len(final))


def _gap(outputs: Iterable[Answer]) -> Answer | None:
    return next((output for output in outputs if output.status != "answered"), None)


def text_of_argument(argument: Variable | str, given: Outputs) -> str:
    if isinstance(argument, Variable):
        return str(given[argument.name].answer) if argument.name in given else argument.name
    return PLACEHOLDER.sub(lambda name: given[name[1]].answer.rstrip(".") if name[1] in given else name[0], argument)


def _inputs(plan: Plan) -> list[dict[str, int]]:
    """For each step, which step defined each name that it uses. A name may be defined again."""
    latest, found = dict[str, int](), []
    for at, step in enumerate(plan.steps):
        found.append({name: latest[name] for name in step.uses() if name in latest})
        latest[step.output] = at
    return found


def _concatenated(step: Step, given: Outputs) -> Answer:
    return _joined(
        [
            given[each.name]
            if isinstance(each, Variable) and each.name in given
            else Answer.of([text_of_argument(each, given)])
            for each in step.arguments
        ]
    )


def _joined(parts: list[Answer]) -> Answer:
    found = [part for part in parts if part.status == "answered"]
    if not found:
        return parts[-1]
    if sum(len(part.answer) for part in found) > LONGEST_OUTPUT:
        raise PlanError(f"The plan joins more than {LONGEST_OUTPUT:,} characters.")
    values, columns = [value for part in found for value in part.values], () if found[1:] else found[0].columns
    return Answer.of(values, text="\n".join(part.answer for part in found), columns=columns)
