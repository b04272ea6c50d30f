"""Labels for a planner: the plans that come with the training questions, as gold SQL does for a database."""

import re
from collections.abc import Sequence

import dspy

from sourcewise.core.errors import InputError
from sourcewise.lm.module import stage_in
from sourcewise.optimizers.pools import add_to_pool
from sourcewise.programs.mixed.across import AcrossSources
from sourcewise.programs.mixed.source_names import name_sources, vocabulary_of
from sourcewise.programs.pearl.each_file import fields_behind
from sourcewise.programs.pearl.parsing import parse_plan
from sourcewise.programs.pearl.plan import Plan, PlanError
from sourcewise.programs.pearl.program import PlanAndExecute
from sourcewise.sources.opening import open_sources

_NUMBERED_TABLE = re.compile(r"(?<=ASK\()table\d+\b")


def label_planners(program: dspy.Module, examples: Sequence[dspy.Example]) -> None:
    """Add the examples' own plans to the demonstrations of each planner in the program."""
    for _, module in program.named_sub_modules((AcrossSources, PlanAndExecute)):
        planned = [example for example in examples if example.get("plan")]
        add_plans(module, [(example["question"], _checked_plan(module, example)) for example in planned])


def add_plans(module: AcrossSources | PlanAndExecute, plans: Sequence[tuple[str, Plan]]) -> None:
    """Add each question's plan to the demonstrations of the stage that writes plans of its kind."""
    written = []
    named = []
    for question, plan in plans:
        fields = fields_behind(plan)
        if fields and isinstance(module, PlanAndExecute):
            named.append({"question": question, "needed_fields": fields})
        else:
            written.append({"question": question, "plan": str(plan.with_numbered_outputs())})
    add_to_pool(stage_in(module.plan.write), written)
    if isinstance(module, PlanAndExecute):
        add_to_pool(stage_in(module.each_file.name_fields), named)


def _checked_plan(module: AcrossSources | PlanAndExecute, example: dspy.Example) -> Plan:
    """Return an example's plan, once it is checked against the actions that the module has."""
    if isinstance(module, AcrossSources):
        vocabulary = vocabulary_of(name_sources(open_sources(example["source"])))
    else:
        vocabulary = module.action_library().with_table_actions()
    # Table files are one source, though a plan may number them.
    text = _NUMBERED_TABLE.sub("table", example["plan"])
    try:
        return vocabulary.check(parse_plan(text))
    except PlanError as error:
        raise InputError(f"The plan for {example['question']!r} is not valid. {error}") from None
