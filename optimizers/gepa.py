"""`gepa`: DSPy's GEPA, which rewrites one stage's instruction at a time from feedback on its mistakes."""

from collections.abc import Mapping, Sequence
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.sensitive import secrets_behind, without_secrets
from sourcewise.core.text import clip, count_words, one_line
from sourcewise.lm.halting import judging_candidates
from sourcewise.lm.providers import resolve_model, threads_for
from sourcewise.lm.stage import Stage
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.diagnosis import diagnose
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.misses import miss
from sourcewise.optimizers.proposing import describe_call, propose_instruction
from sourcewise.optimizers.search import calls_left, prepare_search
from sourcewise.programs.base import Program
from sourcewise.scoring.examples import gold_of
from sourcewise.scoring.loop import details_of
from sourcewise.signatures.optimizing import ReflectOnInstruction

MINIBATCH_SIZE = 3
EVIDENCE_QUOTED = 2
LONGEST_EVIDENCE = 240
LONGEST_FEEDBACK = 900
LENGTH_RATIO_NOTED = 2


class Gepa(Optimizer):
    """Runs `dspy.GEPA` with feedback that names the stage at fault, in a prompt that fits a small window.

    Set `judges_answers` to false if the metric scores only what was read. The feedback then leaves the answer out.
    """

    def __init__(self, *arguments: Any, judges_answers: bool = True, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.judges_answers = judges_answers

    @judging_candidates()
    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        search = prepare_search(program, job)
        stages = dict(program.named_predictors())
        # A round runs its minibatch before and after one reflection, and then validates.
        calls_a_round = (len(search.valset) + 2 * MINIBATCH_SIZE) * search.calls_a_question + 1

        def metric(example: Any, prediction: Any, trace: Any = None, stage: str | None = None, _: Any = None) -> Any:
            score = job.objective(example, prediction)
            feedback = None
            if stage:  # GEPA names one only when it is about to reflect
                feedback = self._feedback(program, job, example, prediction, trace)
            return dspy.Prediction(score=score, feedback=feedback)

        def reflect(
            candidate: Mapping[str, str],
            reflective_dataset: Mapping[str, Sequence[Any]],
            components_to_update: list[str],
        ) -> dict[str, str]:
            instructions = {}
            for name in components_to_update:
                cases = [_describe_case(stages[name], record) for record in reflective_dataset.get(name, ())]
                with job.teaching():
                    instructions[name] = propose_instruction(ReflectOnInstruction, candidate[name], "cases", cases)
            return instructions

        def cannot_finish_a_round(state: Any) -> bool:
            return calls_left(job) < calls_a_round

        optimizer = dspy.GEPA(
            metric,
            max_metric_calls=job.calls,
            instruction_proposer=reflect,
            reflection_minibatch_size=MINIBATCH_SIZE,
            num_threads=threads_for(resolve_model()),
            use_merge=False,
            track_stats=True,
            warn_on_score_mismatch=False,
            seed=job.seed,
            gepa_kwargs={"stop_callbacks": [cannot_finish_a_round]},
        )
        best = optimizer.compile(search.focused, trainset=search.trainset, valset=search.valset)
        scores = best.detailed_results.val_aggregate_scores
        return search.with_prompts_of(best), search.summary(len(scores), before=scores[0], after=max(scores))

    def _feedback(self, program: Program, job: Job, example: Any, prediction: Any, trace: Any) -> str:
        """Return what went wrong and where, with the evidence, since the reflecting model never sees the source."""
        if job.is_right(example, prediction):
            return f"The answer was right. {_note_on_length(job, example, prediction)}".strip()
        calls = [(stage.name, dict(outputs.items())) for stage, _, outputs in trace or ()]
        fault = diagnose(program, example, calls, details_of(prediction))
        sentences = ["Wrong."]
        if fault.stage:
            sentences.append(f"The stage at fault is {fault.stage} ({fault.kind}).")
        sentences.append(fault.why)
        if self.judges_answers:
            sentences.append(_note_on_length(job, example, prediction))
            sentences.append(f"{miss(example, prediction)}.")
        if prediction.evidence:
            sentences.append(f"The evidence given was: {_quoted_evidence(prediction.evidence, example.question)}")
        return clip(one_line(" ".join(sentences)), LONGEST_FEEDBACK)


def _describe_case(stage: Stage, record: Mapping[str, Any]) -> str:
    """Return a record of GEPA's reflective dataset as one line."""
    call = describe_call(stage, {**record["Inputs"], **record["Generated Outputs"]})
    return f"- {call}. Feedback: {record['Feedback']}"


def _quoted_evidence(evidence: list[Any], question: str) -> str:
    """Return the first passages, queries or other pieces of evidence, without any secret that they hold."""
    quotes = []
    for item in evidence[:EVIDENCE_QUOTED]:
        quotes.append(getattr(item, "text", None) or getattr(item, "sql", None) or str(item))
    return clip(without_secrets("; ".join(quotes), secrets_behind(evidence, question)), LONGEST_EVIDENCE)


def _note_on_length(job: Job, example: Any, prediction: Any) -> str:
    """Return a sentence on a free answer that is far longer or shorter than its reference, or else "".

    A metric of shared words punishes a right answer of the wrong length, which no example of it makes plain.
    """
    is_free_text = isinstance(prediction, Answer) and prediction.is_free_text and prediction.values
    if not is_free_text or float(job.metric(example, prediction)) >= 1 or example.get("choices"):
        return ""
    said = count_words(prediction.answer)
    wanted = max((count_words(answer) for answer in gold_of(example)), default=0)
    if max(said, wanted) <= LENGTH_RATIO_NOTED * min(said, wanted):
        return ""
    return f"It has {said} words, and the reference {wanted}."
