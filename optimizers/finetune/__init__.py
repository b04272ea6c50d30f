"""`finetune`: train a LoRA adapter on the calls that labels, a teacher or the model's own right answers give."""

from collections import Counter
from dataclasses import replace
from statistics import fmean
from typing import Any, Self

from sourcewise.core.errors import InputError
from sourcewise.core.progress import notify, progress
from sourcewise.lm.backends.embedded import EmbeddedBackend
from sourcewise.lm.calls.model import engine_of
from sourcewise.lm.context import CALL_LIMITS, is_dry_run
from sourcewise.lm.halting import judging_candidates
from sourcewise.lm.providers import resolve_model, threads_for
from sourcewise.local.lora import Lora
from sourcewise.local.training import check_installed, train
from sourcewise.local.weights import Model
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.finetune.lessons import find_lessons
from sourcewise.optimizers.job import Job, UnsuitedError
from sourcewise.programs.base import Program
from sourcewise.programs.calibration import Calibration, question_kind
from sourcewise.scoring.loop import by_source, run_examples
from sourcewise.sources.opening import open_sources

FEWEST_LESSONS = 4
"""A stage with fewer has learned too little to be given the adapter."""
SHARE_HELD_OUT = 0.2
MOST_HELD_OUT = 100


class Finetune(Optimizer):
    """Compiles into weights. Only the stages that had lessons use the adapter, and only if validation does not fall."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        check_installed()

    @classmethod
    def for_job(cls, job: Job, **options: Any) -> Self:
        """Refuse a model that cannot be trained, before an earlier optimizer of the chain is paid for."""
        optimizer = super().for_job(job, **options)
        if not is_dry_run():
            _model_to_train().checkpoint()  # which refuses a model without safetensors
        return optimizer

    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        job = _with_validation(job)

        found = find_lessons(program, job, trains=True)
        counts = Counter(lesson.place for lesson in found.lessons)
        places = [place for place, count in counts.items() if count >= FEWEST_LESSONS]
        lessons = [lesson for lesson in found.lessons if lesson.place in places]
        summary = f"of {len(job.trainset):,} questions, {found.labelled:,} had labels"
        if found.answered:
            asked = "the teacher" if job.teacher else "the model"
            summary += f", and {found.answered:,} taught by a right answer of {asked}'s"
        if not lessons:
            return program.deepcopy(), f"{summary}, which gives no stage {FEWEST_LESSONS} calls to learn from"

        if is_dry_run():
            notify(f"`finetune` would also train on about {len(lessons):,} calls, and score its validation questions.")
            return program.deepcopy(), summary

        start = _adapter_in_use(program, places)
        lora, self.losses = train(_model_to_train(), lessons, start=start, seed=job.seed)
        tuned: Program = program.deepcopy()
        for place in places:
            tuned.stages()[place].lora = lora
        tuned.calibrations = _calibrations_that_hold(program, job)

        before = _score(program, job, "Scoring without the new adapter")
        after = _score(tuned, job, "Scoring with the new adapter")
        summary += f". Trained on {len(lessons):,} calls in {len(self.losses):,} steps, it scores {after:.1%}"
        summary += f" on {len(job.valset):,} validation questions, against {before:.1%} before"
        if after < before:
            return program.deepcopy(), f"{summary}, so the adapter was not kept"
        return tuned, summary


def _model_to_train() -> Model:
    lm = resolve_model()
    backend = engine_of(lm).backend
    if not isinstance(backend, EmbeddedBackend):
        raise UnsuitedError(
            f"`finetune` trains a local/ model, and {lm.model} is not one. "
            "For a provider's own fine-tuning, write the examples with --examples-out."
        )
    return backend.base


def _with_validation(job: Job) -> Job:
    """Return a job that has validation questions: its own, or else the last of its training questions."""
    if job.valset:
        return job
    if len(job.trainset) < 2:
        raise InputError("`finetune` is judged on validation questions, so it needs at least two to train on.")
    held_out = min(max(round(len(job.trainset) * SHARE_HELD_OUT), 1), MOST_HELD_OUT)
    return replace(job, trainset=job.trainset[:-held_out], valset=job.trainset[-held_out:])


def _adapter_in_use(program: Program, places: list[str]) -> Lora | None:
    """Return the adapter that one of these stages runs with already, so that training adds to what it knows."""
    stages = program.stages()
    for place in places:
        lora = stages[place].lora_in_use()
        if lora:
            return lora
    return None


def _calibrations_that_hold(program: Program, job: Job) -> dict[str, Calibration]:
    """Return those for other kinds of question than the job's. Training makes a model surer, right or wrong."""
    trained = {question_kind(open_sources(example.source), example.get("choices") or ()) for example in job.trainset}
    return {kind: calibration for kind, calibration in program.calibrations.items() if kind not in trained}


@judging_candidates()
def _score(program: Program, job: Job, title: str) -> float:
    """Return the mean score on the validation questions. These calls come on top of the job's."""
    scores = []
    threads = threads_for(resolve_model())
    with CALL_LIMITS.set_to(()), progress(title, len(job.valset)) as advance:
        for outcome in run_examples(program, by_source(job.valset), {"score": job.metric}, threads):
            scores.append(outcome.scores.get("score", 0.0))
            advance()
    return fmean(scores)
