"""`refine`: PEARL's demonstrations. Plan, execute and score; after a wrong answer, try another plan."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from sourcewise.core.answer import Answer
from sourcewise.core.errors import SourcewiseError
from sourcewise.core.progress import progress
from sourcewise.core.sensitive import secrets_of, without_secrets
from sourcewise.core.sequences import interleaved
from sourcewise.core.source import Source
from sourcewise.core.text import clip
from sourcewise.lm.call_limit import CallLimitError
from sourcewise.lm.calls.model import engine_of
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.module import stage_in
from sourcewise.lm.providers import resolve_model
from sourcewise.lm.stage import Stage
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.job import Job, UnsuitedError
from sourcewise.optimizers.labels.plans import add_plans
from sourcewise.optimizers.misses import miss, with_misses
from sourcewise.programs.auto import Auto
from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.programs.mixed.across import AcrossSources
from sourcewise.programs.pearl.parsing import parse_action, parse_plan
from sourcewise.programs.pearl.plan import CONTEXT, Plan
from sourcewise.programs.pearl.planner import LIBRARY
from sourcewise.programs.pearl.program import PlanAndExecute
from sourcewise.programs.profile import profile_of
from sourcewise.programs.texts import window
from sourcewise.scoring.examples import gold_of
from sourcewise.scoring.loop import by_source, source_key
from sourcewise.signatures.optimizing import A_LONG_PLAN, A_WRONG_PLAN
from sourcewise.signatures.pearl import SEED_ACTIONS
from sourcewise.signatures.readagent import RatePermissively
from sourcewise.sources.opening import open_sources

MOST_ATTEMPTS = 4
MOST_QUESTIONS = 40
MOST_DEMOS = 12
LONGEST_ANSWER_SHOWN = 2000


class Refinement(NamedTuple):
    """A plan that works for one question, or nothing if none was found; and the last answer or error."""

    plan: Plan | None
    outcome: Answer | SourcewiseError


class RefinePlans(Optimizer):
    """Keeps the plans that reach the gold answer, as the planner's demonstrations.

    A student that writes plans under a grammar is given only those that it could write too.
    """

    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        compiled = program.deepcopy()
        module = _planning_module(compiled)
        examples = [example for example in job.trainset if _gets_a_plan(program, example)]
        if module is None or not examples:
            raise UnsuitedError(
                f"The {program.name} program writes no plans for these. `refine` is for pearl and mixed."
            )
        planning_stage = stage_in(module.plan.write)
        taught = {demo["question"] for demo in planning_stage.pool()}
        examples = _sources_in_turn([example for example in examples if example.question not in taught])
        examples = examples[:MOST_QUESTIONS]
        if not examples:
            return compiled, "every training question already has a plan"

        has_a_grammar = engine_of(resolve_model(planning_stage.lm)).backend.supports_grammar
        most_steps = None
        if has_a_grammar:
            most_steps = module.most_steps() if isinstance(module, PlanAndExecute) else module.plan.settings.max_steps
        plans: list[tuple[str, Plan]] = []
        misses: list[str] = []
        with job.teaching(), progress("Refining plans", len(examples)) as advance:
            for example in _in_rounds(examples):
                plan, outcome = _refine(compiled, module, example, job, most_steps)
                if isinstance(outcome, CallLimitError):
                    break
                if plan and has_a_grammar and isinstance(module, PlanAndExecute):
                    plan = _with_its_actions_in_the_library(plan, module, [kept for _, kept in plans])
                if plan:
                    plans.append((example.question, plan))
                else:
                    misses.append(miss(example, outcome))
                advance()
                if len(plans) == MOST_DEMOS:
                    break
        # A demonstration holds a question and a plan, never a document.
        add_plans(module, plans)

        summary = f"for {len(plans)} of {len(plans) + len(misses)} questions a plan "
        summary += "reached the gold answer" if module.plan.settings.refine else "was kept without checking its answer"
        if not plans:
            summary = with_misses(summary, misses)
        return compiled, summary


def _sources_in_turn(examples: list[Any]) -> list[Any]:
    """Return one question from each source, then another. A good teacher would fill the pool from the first source."""
    return interleaved([list(group) for _, group in groupby(by_source(examples), key=source_key)])


def _in_rounds(examples: list[Any]) -> Iterator[Any]:
    """Yield each source's examples together, so that it is read once, within rounds that could each fill the pool."""
    for start in range(0, len(examples), MOST_DEMOS):
        yield from by_source(examples[start : start + MOST_DEMOS])


def _refine(
    program: Program, module: PlanAndExecute | AcrossSources, example: Any, job: Job, most_steps: int | None
) -> Refinement:
    """Plan, execute and score one question. After a wrong answer, show it with its plan and ask for another."""
    rejected_plans: list[str] = []

    def plan_and_execute(sources: list[Source], question: str, choices: list[str]) -> Answer:
        answer: Answer
        if isinstance(module, AcrossSources):
            answer = module(sources, question, choices, program.read, rejected_plans)
        elif all(source.kind == "document" for source in sources):
            answer = module(sources, question, choices, rejected_plans, may_conclude=False)
        else:
            # No plan is written for these. The program says why it cannot read them.
            answer = program.read(sources, question, choices)
        return answer

    for _ in range(MOST_ATTEMPTS):
        try:
            answer = program.run(plan_and_execute, **example.inputs())
            if not answer.plan:
                break
            is_right = not module.plan.settings.refine or _reaches_the_gold_answer(example, answer, job)
        except SourcewiseError as error:
            if error.ends_run:
                raise
            return Refinement(None, error)

        plan = parse_plan(answer.plan)
        if not is_right:
            rejected_plans.append(A_WRONG_PLAN.format(plan=plan, answer=_own_words(answer)))
        elif most_steps and len(plan.steps) > most_steps:
            rejected_plans.append(A_LONG_PLAN.format(plan=plan, most_steps=most_steps))
        else:
            return Refinement(plan, answer)
    return Refinement(None, answer)


def _own_words(answer: Answer) -> str:
    """Return what a plan's steps gave, before any mapping to an option, since no planner may see the options."""
    text = without_secrets(answer.free_form or answer.answer, secrets_of(answer, answer.question))
    return clip(text, min(LONGEST_ANSWER_SHOWN, window() // 4))


def _with_its_actions_in_the_library(plan: Plan, module: PlanAndExecute, kept_plans: list[Plan]) -> Plan:
    """Move the actions that a plan declares into the library, since a grammar allows no declaration.

    The actions that kept plans use come first after the seeds, so that `library_size` cuts only others.
    """
    size = module.settings.library_size
    if size <= len(SEED_ACTIONS):
        return plan
    stage = stage_in(module.plan.write)
    library = {parse_action(line).name: line for line in stage.learned.get(LIBRARY, SEED_ACTIONS)}
    new = [action for action in plan.new_actions if action.name not in library and action.parameters[:1] == (CONTEXT,)]
    if not new:
        return plan
    library.update({action.name: str(action) for action in new})
    used = {step.action for kept in [*kept_plans, plan] for step in kept.steps}
    names = sorted(library, key=lambda name: library[name] not in SEED_ACTIONS and name not in used)
    stage.learned = {LIBRARY: [library[name] for name in names[:size]]}
    return replace(plan, new_actions=tuple(action for action in plan.new_actions if action not in new))


def _planning_module(program: Program) -> PlanAndExecute | AcrossSources | None:
    modules = [module for _, module in program.named_sub_modules((PlanAndExecute, AcrossSources))]
    return modules[0] if modules else None


def _gets_a_plan(program: Program, example: Any) -> bool:
    """Tell whether the program plans for this question. `auto` does so only across kinds of source."""
    return not isinstance(program, Auto) or needs_a_plan(open_sources(example.source))


def _reaches_the_gold_answer(example: Any, answer: Answer, job: Job) -> bool:
    """Tell whether the plan's own words give the gold answer."""
    if job.is_right(example, answer):
        if answer.is_free_text and answer.free_form is not None:
            # Mapping has to pick some option, so a right one may be a guess.
            return _rate(example["question"], answer.answer, answer.free_form) != "no"
        return True

    # Steps answer in sentences, which a graded metric scores low beside a short reference.
    is_graded = job.good_score < 1 and not example.get("choices")
    if not is_graded or answer.status != "answered" or profile_of().scores_plans_by_metric:
        return False
    references = gold_of(example)
    return bool(references) and _rate(example["question"], references[0], answer.answer) == "yes"


def _rate(question: str, reference: str, answer: str) -> str | None:
    """Return whether the answer holds what the reference says: yes, partial or no; or None if the model cannot say."""
    rater = Stage(RatePermissively)
    answer = clip(answer, LONGEST_ANSWER_SHOWN)
    try:
        rating = rater(question=question, reference=reference, answer=answer, verdicts=["yes", "partial", "no"])
    except UNUSABLE_REPLY:
        return None
    return str(rating.verdict)
