"""`lookup`: GEPA on ReadAgent's look-up alone, scored by the pages that it opens."""

from dataclasses import replace
from typing import Any

from sourcewise.lm.context import ONLY_LOOKS_UP
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.gepa import Gepa
from sourcewise.optimizers.job import Job, UnsuitedError
from sourcewise.programs.base import Program
from sourcewise.programs.readagent.program import ReadAgent
from sourcewise.scoring.finding import gold_passages, look_up_recall


class TuneLookUp(Optimizer):
    """No question is answered, so the calls go twice as far, and a bad answer does not hide a good look-up."""

    def __call__(self, program: Program, job: Job) -> tuple[Program, str]:
        if not isinstance(program, ReadAgent) or program.settings.look_up == "off":
            raise UnsuitedError("`lookup` is for readagent, with its look-up on.")
        trainset, valset = ([each for each in split if gold_passages(each)] for split in (job.trainset, job.valset))
        if not trainset:
            return program.deepcopy(), "no training answer was found in its document, so no page is known to be right"
        with ONLY_LOOKS_UP.set_to(True):
            compiled, summary = Gepa()(
                program, replace(job, trainset=trainset, valset=valset, metric=_recall, good_score=1)
            )
        return compiled, f"by look_up_recall, {summary}"


def _recall(example: Any, prediction: Any, trace: Any = None) -> float:
    return look_up_recall(example, prediction) or 0.0
