"""Labels for a planner: the plans that come with the training questions, as gold SQL does for a database."""

import re
from collections.abc import Sequence
from typing import Any

import dspy

from sourcewise.core.errors import InputError
from sourcewise.lm.parts import stage_in
from sourcewise.optimizers.pools import add_to_pool
from sourcewise.programs.mixed.across import AcrossSources
from sourcewise.programs.mixed.source_names import name_sources, vocabulary_of
from sourcewise.programs.pearl.parsing import parse_plan
from sourcewise.programs.pearl.plan import PlanError
from sourcewise.programs.pearl.program import PlanAndExecute
from sourcewise.sources.opening import open_sources


def label_planners(program: dspy.Module, examples: Sequence[Any]) -> None:
    for _, module in program.named_sub_modules((AcrossSources, PlanAndExecute)):
        demos = [_demo(module, example) for example in examples if example.get("plan")]
        add_to_pool(stage_in(module.plan.write), demos)


def _demo(module: Any, example: Any) -> dict[str, Any]:
    is_across = isinstance(module, AcrossSources)
    vocabulary = vocabulary_of(name_sources(open_sources(example["source"]))) if is_across else module.vocabulary()
    try:
        # Table files are one source, though a plan may number them.
        plan = vocabulary.check(parse_plan(re.sub(r"(?<=ASK\()table\d+\b", "table", example["plan"])))
    except PlanError as error:
        raise InputError(f"The plan for {example['question']!r} is not valid. {error}") from None
    return {"question": example["question"], "plan": str(plan.with_numbered_outputs())}
