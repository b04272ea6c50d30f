"""`gepa`: DSPy's GEPA, which rewrites one stage's instruction at a time from feedback on its mistakes."""

from collections.abc import Mapping, Sequence
from typing import Any

import dspy

from sourcewise.core.redaction import secrets_behind
from sourcewise.core.sensitive import without_secrets
from sourcewise.core.text import clip, count_words, one_line
from sourcewise.lm.context import ONLY_LOOKS_UP
from sourcewise.lm.halting import judging_candidates
from sourcewise.lm.providers import resolve_model, threads_for
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.diagnosis import diagnose
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.misses import miss
from sourcewise.optimizers.proposing import call_in_words, propose
from sourcewise.optimizers.search import calls_left, prepare_search
from sourcewise.programs.base import Program
from sourcewise.scoring.examples import gold_of
from sourcewise.scoring.loop import details_of
from sourcewise.signatures.optimizing import ReflectOnInstruction

CASES_A_REFLECTION = 3
EVIDENCE_QUOTED = 2
LONGEST_FEEDBACK = 900
LENGTHS_APART = 2


class Gepa(Optimizer):
    """Tells GEPA which stage was at fault, in a prompt that fits a small window."""

    def __init__(self, *arguments: Any, judges_answers: bool = True, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.judges_answers = judges_answers

    @judging_candidates()
    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        search, stages = prepare_search(program, job), dict(program.named_predictors())
        # A round that ran out of calls could not be validated, so it is not begun.
        calls_a_round = (len(search.valset) + 2 * CASES_A_REFLECTION) * search.calls_a_question + 1

        def metric(example: Any, prediction: Any, trace: Any = None, stage: str | None = None, _: Any = None) -> Any:
            score = job.objective(example, prediction)
            return dspy.Prediction(
                score=score, feedback=stage and feedback(program, job, example, prediction, trace, self.judges_answers)
            )

        def reflect(
            candidate: Mapping[str, str],
            reflective_dataset: Mapping[str, Sequence[Any]],
            components_to_update: list[str],
        ) -> dict[str, str]:
            def case(name: str, record: Mapping[str, Any]) -> str:
                call = call_in_words(stages[name], {**record["Inputs"], **record["Generated Outputs"]})
                return f"- {call}. Feedback: {record['Feedback']}"

            cases = {
                name: [case(name, record) for record in reflective_dataset.get(name, ())]
                for name in components_to_update
            }
            with job.teaching():
                return {name: propose(ReflectOnInstruction, candidate[name], "cases", cases[name]) for name in cases}

        optimizer = dspy.GEPA(
            metric,
            max_metric_calls=job.calls,
            instruction_proposer=reflect,
            reflection_minibatch_size=CASES_A_REFLECTION,
            num_threads=threads_for(resolve_model()),
            use_merge=False,
            track_stats=True,
            warn_on_score_mismatch=False,
            seed=job.seed,
            gepa_kwargs={"stop_callbacks": [lambda _: calls_left(job) < calls_a_round]},
        )
        best = optimizer.compile(search.focused, trainset=search.trainset, valset=search.valset)
        scores = best.detailed_results.val_aggregate_scores
        return search.prompts_of(best), search.summary(len(scores), scores[0], max(scores))


def feedback(program: Program, job: Job, example: Any, prediction: Any, trace: Any, judges_answers: bool) -> str:
    """The reflecting model never sees the source, so this names the stage at fault and quotes the evidence."""
    if job.is_right(example, prediction):
        return f"The answer was right. {_on_its_length(job, example, prediction)}".strip()
    calls = [(stage.name, dict(output.items())) for stage, _, output in trace or ()]
    fault = diagnose(program, example, calls, details_of(prediction))
    blame = f"The stage at fault is {fault.stage} ({fault.kind})." if fault.stage else ""
    quoted = [getattr(item, "text", None) or getattr(item, "sql", None) or str(item) for item in prediction.evidence]
    given = without_secrets("; ".join(quoted[:EVIDENCE_QUOTED]), secrets_behind(prediction.evidence, example.question))
    evidence = f"The evidence given was: {clip(given, 240)}" if quoted else ""
    outcome = (
        ""
        if ONLY_LOOKS_UP.get() or not judges_answers
        else f"{_on_its_length(job, example, prediction)} {miss(example, prediction)}."
    )
    return clip(one_line(f"Wrong. {blame} {fault.why} {outcome} {evidence}"), LONGEST_FEEDBACK)


def _on_its_length(job: Job, example: Any, prediction: Any) -> str:
    """A metric of shared words punishes a right answer of the wrong length, which no example of it makes plain."""
    if "measures" not in prediction or not prediction.get("values") or float(job.metric(example, prediction)) >= 1:
        return ""
    said, wanted = count_words(prediction.answer), max(map(count_words, gold_of(example)), default=0)
    is_off = max(said, wanted) > LENGTHS_APART * min(said, wanted) and not example.get("choices")
    return f"It has {said} words, and the reference {wanted}." if is_off else ""
