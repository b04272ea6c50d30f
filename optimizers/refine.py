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
from sourcewise.lm.providers import resolve_model
from sourcewise.lm.stage import Stage
from sourcewise.lm.tokens import is_small
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.job import Job, UnsuitedError
from sourcewise.optimizers.misses import miss, with_misses
from sourcewise.optimizers.pools import add_to_pool
from sourcewise.programs.auto import Auto
from sourcewise.programs.base import Program, needs_a_plan
from sourcewise.programs.pearl.parsing import parse_plan
from sourcewise.programs.pearl.planner import Planner
from sourcewise.scoring.examples import gold_of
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
            if not checks or _is_earned(example, answer, job):
                return answer.plan, answer
        except SourcewiseError as error:
            if error.ends_run:
                raise
            return "", error
        wrong.append(answer.plan)
    return "", answer


def _is_earned(example: Any, answer: Any, job: Job) -> bool:
    """Whether the plan's own words give the gold answer."""
    if not job.is_right(example, answer):
        # Steps answer in sentences, which a graded metric scores low beside a short reference.
        is_free_text = job.good_score < 1 and not example.get("choices") and answer.get("status") == "answered"
        golds = gold_of(example) if is_free_text and not is_small(resolve_model()) else []
        return bool(golds) and _verdict(example["question"], golds[0], answer.answer) == "yes"
    # Mapping has to pick some option, so a right one may be a guess.
    is_mapped = "free_form" in answer and "measures" in answer
    return not is_mapped or _verdict(example["question"], answer.answer, answer.free_form) != "no"


def _verdict(question: str, reference: str, answer: str) -> str | None:
    said, verdicts = clip(answer, LONGEST_ANSWER_RATED), ["yes", "partial", "no"]
    with suppress(*UNUSABLE_REPLY):
        rating = Stage(RatePermissively)(question=question, reference=reference, answer=said, verdicts=verdicts)
        return str(rating.verdict)
    return None
