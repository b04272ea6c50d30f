"""`mine`: PEARL's library of actions, mined from the training questions alone and then reduced."""

from sourcewise.lm.module import stage_in
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.job import Job, UnsuitedError
from sourcewise.programs.base import Program
from sourcewise.programs.pearl.parsing import parse_action
from sourcewise.programs.pearl.planner import LIBRARY
from sourcewise.programs.pearl.program import PlanAndExecute
from sourcewise.signatures.pearl import SEED_ACTIONS

SHARE_FOR_MINING = 0.8
"""Of the calls allowed. The rest are for reducing."""


class MineLibrary(Optimizer):
    """Runs the program's `ActionMiner` on the training questions, and adds its actions to the planner's library."""

    needs_a_metric = False

    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        compiled = program.deepcopy()
        modules = [module for _, module in compiled.named_sub_modules(PlanAndExecute)]
        if not modules:
            raise UnsuitedError(f"The {program.name} program has no library of actions. `mine` is for pearl.")
        pearl = modules[0]
        planning_stage = stage_in(pearl.plan.write)
        library = [parse_action(line) for line in planning_stage.learned.get(LIBRARY, SEED_ACTIONS)]
        questions = [example.question for example in job.trainset[: int(job.calls * SHARE_FOR_MINING)]]

        with job.teaching():
            mined = pearl.mine(questions, library, pearl.settings.library_size)
        if mined.reduced:
            planning_stage.learned = {LIBRARY: [str(action) for action in [*library, *mined.reduced]]}

        summary = (
            f"{len(mined.usable)} new actions were mined from {len(questions)} questions, "
            f"and reduced to {len(mined.reduced)}; {len(mined.proposed) - len(mined.usable)} were repeats or unfit"
        )
        return compiled, summary
