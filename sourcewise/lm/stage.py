"""`Stage`: the one predictor from which every program is built."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.adapter import SourceFirstAdapter
from sourcewise.lm.allowance import allowances
from sourcewise.lm.forms import Form
from sourcewise.lm.metering import StageCall, metered, record_stage
from sourcewise.lm.pool import ORIGIN, Pool
from sourcewise.lm.providers import resolve_model


@contextmanager
def answering(question: str) -> Iterator[None]:
    """Tell the stages whose question this is, so that none is shown its own label."""
    with dspy.context(sourcewise_question=question):
        yield


@contextmanager
def apart_from_any_question() -> Iterator[None]:
    """For work that serves every question. Optimizers neither see it in their traces nor are charged for it."""
    with dspy.context(sourcewise_question=None, trace=[], sourcewise_allowances=()):
        yield


@contextmanager
def afresh(is_wanted: bool) -> Iterator[None]:
    """Stages ask the model again, even for a reply that is cached."""
    with dspy.context(sourcewise_afresh=is_wanted):
        yield


def another_try() -> dict[str, Any]:
    """Arguments for a stage that is asked again. At temperature 0 a small model would only repeat itself."""
    return {"config": {"temperature": 0.7}} if resolve_model().kwargs.get("temperature") == 0 else {}


class Stage(dspy.Predict):
    """A predictor that brings its own adapter, and so works the same under any model or optimizer.

    `demos` is a pool: each call shows the `k` that are nearest to it in the fields `matches`. `shows` names the input
    fields that a demonstration keeps; with none, the stage learns no demonstrations. `reply_tokens` is the room kept
    for the reply.
    """

    def __init__(
        self,
        signature: Any,
        *,
        shows: tuple[str, ...] = (),
        matches: tuple[str, ...] = ("question",),
        k: int = 4,
        reply_tokens: int = 32,
    ) -> None:
        super().__init__(signature)
        self.name = signature.__name__
        self.shows = shows
        self.matches = matches
        self.k = k
        self.reply_tokens = reply_tokens
        self.learned: dict[str, list[str]] = {}
        """What compiling taught the stage besides its prompt, such as a library of actions."""

    def forward(self, **inputs: Any) -> dspy.Prediction:
        lm = resolve_model(inputs.pop("lm", None) or self.lm)
        demos = inputs.pop("demos") if "demos" in inputs else self.nearest(**inputs)
        outputs, failure, started = {}, None, time.time_ns()
        for allowance in allowances():
            allowance.spend()
        adapter = SourceFirstAdapter(lm, self.reply_tokens)
        with metered() as meter, dspy.context(adapter=adapter, sourcewise_call=(self.signature, inputs)):
            try:
                prediction = super().forward(lm=lm, demos=demos, **inputs)
                outputs = dict(prediction.items())
            except Exception as error:
                failure = str(error)
                raise
            finally:
                for allowance in allowances():
                    allowance.add_tokens(meter.usage.tokens)
                shown = {name: value.name if isinstance(value, SourceText) else value for name, value in inputs.items()}
                shown["demonstrations"] = [{key: demo[key] for key in demo if key != ORIGIN} for demo in demos]
                record_stage(StageCall(self.name, shown, outputs, failure, meter.usage, started, time.time_ns()))
        self._note_origin(prediction)
        return prediction

    def spare_tokens(self, **inputs: Any) -> int:
        """How many more tokens of input would fit the window, beside these inputs and their demonstrations."""
        adapter = SourceFirstAdapter(resolve_model(self.lm), self.reply_tokens)
        without_demos = adapter.spare_tokens(self.signature, [], inputs)
        # In a small window the source matters more than the demonstrations, which the adapter drops as needed.
        return max(adapter.spare_tokens(self.signature, self.nearest(**inputs), inputs), without_demos // 2)

    def nearest(self, **inputs: Any) -> list[dict[str, Any]]:
        """The demonstrations for one call, the most similar last. The question's own is left out."""
        if not (self.shows and self.demos and self.k):
            return []
        form = Form.of(self.signature, inputs)
        asked = dspy.settings.get("sourcewise_question") or inputs.get("question")
        chosen: list[dict[str, Any]] = []
        for demo in self.indexed_pool().ranked(inputs, set(form.options), form.rule.candidates if form.rule else ""):
            if demo.pop(ORIGIN, demo.get("question", "")) != asked and demo not in chosen:
                chosen.append(demo)
            if len(chosen) == self.k:
                break
        return chosen[::-1]

    def pool(self) -> list[dict[str, Any]]:
        """The demonstrations, cut down to what this stage keeps of them."""
        return self._pool().demos()

    def indexed_pool(self) -> Pool:
        return self._pool().indexed()

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        return {**super().dump_state(json_mode), "demos": self.pool(), "learned": self.learned}

    def load_state(self, state: dict[str, Any], **options: Any) -> Any:
        return super().load_state({"learned": {}, **state}, **options)

    def check_learned(self) -> None:
        """Raise `ValueError` if `learned`, which may come from an edited file, cannot be used."""
        if self.learned:
            raise ValueError("this stage learns only a prompt")

    def _pool(self) -> Pool:
        (output,) = self.signature.output_fields
        return Pool(self.demos, self.shows, output, self.matches)

    def _note_origin(self, prediction: dspy.Prediction) -> None:
        """Optimizers make demonstrations from the trace, where a masked question no longer says whose it is."""
        asked = dspy.settings.get("sourcewise_question")
        for _, recorded, traced in reversed(dspy.settings.trace or ()):
            if traced is prediction and asked and recorded.get("question") != asked:
                recorded[ORIGIN] = asked
                return
