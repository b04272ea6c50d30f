"""`lookup`: GEPA on ReadAgent's reader alone, scored by the pages that it opens."""

from dataclasses import replace
from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.lm.module import Module
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.gepa import Gepa
from sourcewise.optimizers.job import Job, UnsuitedError
from sourcewise.optimizers.locating import with_passages
from sourcewise.programs.base import Program
from sourcewise.programs.citing import cited_answer
from sourcewise.programs.readagent.program import ReadAgent, ReadAndAnswer
from sourcewise.scoring.finding import look_up_recall
from sourcewise.sources.documents.document import Document

SHARE_FOR_LOCATING = 0.125
"""Of the calls allowed, for each of the two splits."""


class ReaderAlone(Module):
    """Runs a module's reader without its answer stage. Its `Answer` says only what was read."""

    def __init__(self, module: ReadAndAnswer) -> None:
        super().__init__()
        self.module = module

    def forward(self, documents: list[Document], question: str, choices: list[str]) -> Answer:
        """Open the pages that the module would answer from."""
        query = self.module.settings.with_options(question, choices)
        reading = self.module.reader(documents, query, self.module.answer.token_budget(question, choices))
        return cited_answer(None, reading, question)


class TuneLookUp(Optimizer):
    """Rewrites the look-up's instruction so that it opens the pages that hold the answers.

    No question is answered, so the calls go twice as far, and a bad answer does not hide a good look-up.
    """

    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        if not isinstance(program, ReadAgent) or program.settings.look_up == "off":
            raise UnsuitedError("`lookup` is for readagent, with its look-up on.")
        calls_to_locate = int(job.calls * SHARE_FOR_LOCATING)
        trainset = with_passages(job.trainset, job, calls_to_locate)
        valset = with_passages(job.valset, job, calls_to_locate)
        if len(trainset) + len(valset) < 2 or not trainset:
            summary = "too few training answers were found in their document to know which pages are right"
            if not job.teacher:
                summary += ". A --teacher would find those that are in other words"
            return program.deepcopy(), summary

        student = program.deepcopy()
        student.document = ReaderAlone(student.document)
        gepa = Gepa.for_job(replace(job, metric=_recall, good_score=1), judges_answers=False)
        compiled = gepa.compile(student, trainset=trainset, valset=valset)
        compiled.document = compiled.document.module
        return compiled, f"by look_up_recall, {gepa.summary}"


def _recall(example: Any, prediction: Any, trace: Any = None) -> float:
    return look_up_recall(example, prediction) or 0.0
