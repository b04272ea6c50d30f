"""ReadAgent's LR-1 and LR-2: a model judges whether an answer matches a reference."""

from functools import lru_cache
from typing import Any

import dspy

from sourcewise.lm.context import QUESTION
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.stage import Stage, apart_from_any_question
from sourcewise.lm.withholding import withholding
from sourcewise.scoring.examples import gold_of, is_ambiguous, predicted_by
from sourcewise.signatures.readagent import RatePermissively, RateStrictly

VERDICTS = ["no", "partial", "yes"]


class Raters:
    """Two metrics, from a strict and a permissive rater. Scores do not compare across rater models."""

    def __init__(self, lm: dspy.BaseLM) -> None:
        self.lm = lm
        self.strict = Stage(RateStrictly)
        self.permissive = Stage(RatePermissively)
        # The two metrics share their calls.
        self._cached_verdict = lru_cache(maxsize=4096)(self._verdict)

    def exact(self, example: Any, prediction: Any, trace: Any = None) -> float:
        """Return LR-1: 1 if either rater says that the answer matches a reference."""
        return float(self._best_verdict(example, prediction) == "yes")

    def exact_or_partial(self, example: Any, prediction: Any, trace: Any = None) -> float:
        """Return LR-2: 1 if the answer matches a reference at least in part."""
        return float(self._best_verdict(example, prediction) != "no")

    def _best_verdict(self, example: Any, prediction: Any) -> str:
        if is_ambiguous(prediction):
            return "no"
        answer = " ".join(predicted_by(prediction))
        references = gold_of(example)
        if not answer:
            return "no" if references else "yes"
        best = "no"
        for reference in references:
            verdict = self._cached_verdict(example["question"], reference, answer)
            if verdict == "yes":
                return verdict
            best = max(best, verdict, key=VERDICTS.index)
        return best

    def _verdict(self, question: str, reference: str, answer: str) -> str:
        inputs = {"question": question, "reference": reference, "answer": answer}
        secrets = QUESTION.get().withheld
        with dspy.context(lm=self.lm), apart_from_any_question(), withholding(secrets):
            try:
                if self.strict(**inputs).agrees:
                    return "yes"
                return str(self.permissive(**inputs, verdicts=VERDICTS).verdict)
            except UNUSABLE_REPLY:
                return "no"
