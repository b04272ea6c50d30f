"""ReadAgent's LR-1 and LR-2: a model judges whether an answer matches a reference."""

from functools import lru_cache
from typing import Any

import dspy

from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.stage import Stage, apart_from_any_question
from sourcewise.scoring.examples import gold_of, is_ambiguous, predicted_by
from sourcewise.signatures.readagent import RatePermissively, RateStrictly

VERDICTS = ["no", "partial", "yes"]


class Raters:
    """`exact` is LR-1 and `exact_or_partial` LR-2. Scores do not compare across rater models."""

    def __init__(self, lm: dspy.BaseLM) -> None:
        self.lm = lm
        self.strict = Stage(RateStrictly)
        self.permissive = Stage(RatePermissively)
        self._verdict = lru_cache(maxsize=4096)(self._ask)

    def exact(self, example: Any, prediction: Any, trace: Any = None) -> float:
        return float(self._best(example, prediction) == "yes")

    def exact_or_partial(self, example: Any, prediction: Any, trace: Any = None) -> float:
        return float(self._best(example, prediction) != "no")

    def _best(self, example: Any, prediction: Any) -> str:
        if is_ambiguous(prediction):
            return "no"
        answer = " ".join(predicted_by(prediction))
        references = gold_of(example)
        best = "no"
        if not (answer and references):
            return "no" if answer or references else "yes"
        for reference in references:
            if best != "yes":
                best = max(best, self._verdict(example["question"], reference, answer), key=VERDICTS.index)
        return best

    def _ask(self, question: str, reference: str, answer: str) -> str:
        inputs = {"question": question, "reference": reference, "answer": answer}
        with dspy.context(lm=self.lm), apart_from_any_question():
            try:
                return (
                    "yes" if self.strict(**inputs).agrees else str(self.permissive(**inputs, verdicts=VERDICTS).verdict)
                )
            except UNUSABLE_REPLY:
                return "no"
