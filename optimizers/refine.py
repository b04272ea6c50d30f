"""`refine`: PEARL's demonstrations. Plan, execute and score; after a wrong answer, try another plan."""

from contextlib import suppress
from itertools import compress
from typing import Any

from sourcewise.core.errors import SourcewiseError
from sourcewise.core.progress import progress
from sourcewise.core.text import clip
from sourcewise.lm.allowance import AllowanceError
from sourcewise.lm.context import ONLY_EXECUTES, WRONG_PLANS
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.parts import stage_in
from sourcewise.lm.stage import Stage
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.job import Job, UnsuitedError
from sourcewise.optimizers.misses import miss, with_misses
from sourcewise.optimizers.pools import add_to_pool
from sourcewise.programs.auto import Auto
from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.programs.pearl.parsing import parse_plan
from sourcewise.programs.pearl.planner import Planner
from sourcewise.scoring.loop import by_source
from sourcewise.signatures.readagent import RatePermissively
from sourcewise.sources.opening import open_sources

MOST_ATTEMPTS = 4
MOST_QUESTIONS = 40
MOST_DEMOS = 12
LONGEST_ANSWER_RATED = 2000


class RefinePlans(Optimizer):
    """Keeps the plans that reach the gold answer, as the planner's demonstrations."""

    def __call__(self, program: Program, job: Job) -> tuple[Program, str]:
        compiled = program.deepcopy()
        planners = [module for _, module in compiled.named_sub_modules(Planner)]
        is_planned = [not isinstance(program, Auto) or needs_a_plan(open_sources(each.source)) for each in job.trainset]
        if not (planners and any(is_planned)):
            raise UnsuitedError(
                f"The {program.name} program writes no plans for these. `refine` is for pearl and mixed."
            )
        stage, checks = stage_in(planners[0].write), planners[0].settings.refine
        taught = {demo["question"] for demo in stage.pool()}
        planned = compress(job.trainset, is_planned)
        examples = [example for example in planned if example.question not in taught][:MOST_QUESTIONS]
        if not examples:
            return compiled, "every training question already has a plan"
        demos, misses = list[dict[str, Any]](), list[str]()
        with job.teaching(), progress("Refining plans", len(examples)) as advance:
            for example in by_source(examples):
                plan, outcome = _good_plan(program, example, job, checks=checks)
                if isinstance(outcome, AllowanceError):
                    break
                if plan:
                    demos.append({"question": example.question, "plan": str(parse_plan(plan).with_numbered_outputs())})
                else:
                    misses.append(miss(example, outcome))
                advance()
                if len(demos) == MOST_DEMOS:
                    break
        add_to_pool(stage, demos)
        kept = "reached the gold answer" if checks else "was kept without checking its answer"
        summary = f"for {len(demos)} of {len(demos) + len(misses)} questions a plan {kept}"
        return compiled, summary if demos else with_misses(summary, misses)


def _good_plan(program: Program, example: Any, job: Job, *, checks: bool) -> tuple[str, Any]:
    """A plan that works, if one is found; and the last answer or error."""
    wrong: list[str] = []
    for _ in range(MOST_ATTEMPTS):
        try:
            with WRONG_PLANS.set_to(wrong), ONLY_EXECUTES.set_to(True):
                answer = program(**example.inputs())
            if "plan" not in answer:
                break
            if not checks or (job.is_right(example, answer) and not _is_a_guess(answer, example["question"])):
                return answer.plan, answer
        except SourcewiseError as error:
            if error.ends_run:
                raise
            return "", error
        wrong.append(answer.plan)
    return "", answer


def _is_a_guess(answer: Any, question: str) -> bool:
    """Mapping has to pick some option, so the plan earns a right one only if its own words say the same."""
    if "free_form" not in answer or "measures" not in answer:
        return False
    said, verdicts = clip(answer.free_form, LONGEST_ANSWER_RATED), ["yes", "partial", "no"]
    with suppress(*UNUSABLE_REPLY):
        rating = Stage(RatePermissively)(question=question, reference=answer.answer, answer=said, verdicts=verdicts)
        return bool(rating.verdict == "no")
    return False
