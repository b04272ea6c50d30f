"""`Stage`: the predictor from which every program is built."""

import copy
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.adapter import SourceFirstAdapter
from sourcewise.lm.context import CALL_LIMITS, FORM, QUESTION, RELAY, STAGE_SETTINGS, STAND_IN, CurrentQuestion
from sourcewise.lm.forms import Form
from sourcewise.lm.metering import StageCall, metered, record_stage
from sourcewise.lm.outputs import plain
from sourcewise.lm.pool import ORIGIN, Pool
from sourcewise.lm.profile import stage_profile
from sourcewise.lm.providers import resolve_model
from sourcewise.lm.saved_fields import SavedField, fields_of, with_fields
from sourcewise.lm.streaming import relay_for


@contextmanager
def apart_from_any_question() -> Iterator[None]:
    """For work that serves every question. Optimizers neither see it in their traces nor are charged for it."""
    with (
        QUESTION.set_to(CurrentQuestion()),
        STAGE_SETTINGS.update(glossary=""),
        CALL_LIMITS.set_to(()),
        dspy.context(trace=[]),
    ):
        yield


def retry_config() -> dict[str, Any]:
    """Arguments for a stage that is asked again. At temperature 0 a small model would only repeat itself."""
    return {"config": {"temperature": 0.7}} if resolve_model().kwargs.get("temperature") == 0 else {}


async def in_a_thread(module: dspy.Module, *arguments: Any, **inputs: Any) -> Any:
    """Await a module's `forward`, which blocks on files, databases and the embedded model as well as on servers."""
    return await dspy.asyncify(type(module).forward)(module, *arguments, **inputs)


class Stage(dspy.Predict):
    """A `dspy.Predict` that puts the source first, constrains its choices and picks its demonstrations for each call.

    `place` is its name in a compiled file. `demos` is a pool: each call shows the `k` that are nearest to it in the
    fields `matches`. `shows` names the input fields that a demonstration keeps; with none, the stage learns no
    demonstrations. `examples`, or a call's `fixed_demos`, come first. `reply_tokens` is the room for free text.
    """

    aforward = in_a_thread
    signature: Any
    lm: Any

    def __init__(
        self,
        signature: Any,
        place: str = "",
        *,
        shows: tuple[str, ...] = (),
        matches: tuple[str, ...] = ("question",),
        k: int = 4,
        reply_tokens: int = 32,
        examples: Sequence[dict[str, Any]] = (),
    ) -> None:
        super().__init__(signature)
        self.declared = self.signature
        """The signature that the program relies on. A user may add to `signature`, or take optional outputs away."""
        self.name = self.signature.__name__
        self.place = place
        self.shows = shows
        self.matches = matches
        self.k = k
        self.examples = examples
        self.reply_tokens = reply_tokens
        self.learned: dict[str, list[str]] = {}
        """What compiling taught the stage besides its prompt, such as a library of actions."""
        self.wrapper = ""
        """The class of the user's module that calls the stage, if a compiled file cannot rebuild it."""

    def forward(self, **inputs: Any) -> dspy.Prediction:
        own, stand_in = inputs.pop("lm", None) or self.lm, STAND_IN.get()
        lm = resolve_model(stand_in(own) if own and stand_in else own)
        examples = inputs.pop("fixed_demos", self.examples)
        demos = inputs.pop("demos") if "demos" in inputs else [*examples, *self.nearest(**inputs)]
        form = self._form(inputs, small=stage_profile(own).one_output_at_a_time)
        outputs, failure, started = {}, None, time.time_ns()
        for limit in CALL_LIMITS.get():
            limit.spend()
        adapter = SourceFirstAdapter(lm, form, self.reply_tokens)
        with (
            metered() as meter,
            dspy.context(adapter=adapter),
            FORM.set_to(form),
            RELAY.set_to(relay := relay_for(self)),
        ):
            try:
                prediction = super().forward(lm=lm, demos=demos, **inputs)
                outputs = {name: plain(value) for name, value in prediction.items()}
            except Exception as error:
                failure = str(error)
                raise
            finally:
                for limit in CALL_LIMITS.get():
                    limit.add_tokens(meter.usage.tokens)
                shown = {name: value.name if isinstance(value, SourceText) else value for name, value in inputs.items()}
                shown.pop("signature", None)
                shown["demonstrations"] = [{key: demo[key] for key in demo if key != ORIGIN} for demo in demos]
                added = tuple(name for name in outputs if name not in self.declared.output_fields)
                record_stage(StageCall(self.name, shown, outputs, failure, meter.usage, started, time.time_ns(), added))
        if relay:
            relay.finish(outputs)
        self._note_origin(prediction)
        return prediction

    def spare_tokens(self, **inputs: Any) -> int:
        return self.token_budget(**inputs)

    def token_budget(self, **inputs: Any) -> int:
        """How many more tokens of input would fit the window, beside these inputs and their demonstrations."""
        demos = [*inputs.pop("fixed_demos", self.examples), *self.nearest(**inputs)]
        adapter = SourceFirstAdapter(resolve_model(self.lm), self._form(inputs), self.reply_tokens)
        signature = inputs.get("signature", self.signature)
        without_demos = adapter.spare_tokens(signature, [])
        # In a small window the source matters more than the demonstrations, which the adapter drops as needed.
        return max(adapter.spare_tokens(signature, demos), without_demos // 2)

    def nearest(self, **inputs: Any) -> list[dict[str, Any]]:
        """The demonstrations for one call, the most similar last. Its own is shown only if nothing is scored."""
        if not (self.shows and self.demos and self.k):
            return []
        main = self._form(inputs).outputs[list(self.signature.output_fields).index(self.main_output)]
        asked = (QUESTION.get().text or inputs.get("question")) if QUESTION.get().is_scored else None
        chosen: list[dict[str, Any]] = []
        for demo in self._pool().indexed().ranked(inputs, set(main.options), main.rule.candidates if main.rule else ""):
            if demo.pop(ORIGIN, demo.get("question", "")) != asked and demo not in chosen:
                chosen.append(demo)
            if len(chosen) == self.k:
                break
        return chosen[::-1]

    @property
    def main_output(self) -> str:
        """The output that every demonstration has."""
        return Form.of(self.declared, {}).main.name

    def pool(self) -> list[dict[str, Any]]:
        """The demonstrations, cut down to what this stage keeps of them."""
        return self._pool().demos()

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        """DSPy's state, with the fields by name and without the model, whose settings may hold a key."""
        return {
            "traces": [],
            "train": [],
            "lm": None,
            "signature": self.signature.dump_state(),
            "demos": self.pool(),
            "learned": self.learned,
            "named_fields": [each.model_dump() for each in fields_of(self.signature)],
        }

    def load_state(self, state: dict[str, Any], **_: Any) -> "Stage":
        if saved := state.get("named_fields"):
            self.signature = with_fields(self.signature, list(map(SavedField.model_validate, saved)))
        self.signature = self.signature.with_instructions(state["signature"]["instructions"])
        self.demos, self.learned = state["demos"], state.get("learned", {})
        return self

    def reset(self) -> None:
        """DSPy's optimizers reset their student, which would lose the model that `set_lm` gave it."""
        model = getattr(self, "lm", None)
        super().reset()
        self.lm = model

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no model, whose settings may hold a key."""
        return {**super().__getstate__(), "lm": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> "Stage":
        copied = memo[id(self)] = object.__new__(type(self))
        copied.__setstate__({**copy.deepcopy(self.__getstate__(), memo), "lm": self.lm})
        return copied

    def check_learned(self) -> None:
        """Raise `ValueError` if `learned`, which may come from an edited file, cannot be used."""
        if self.learned:
            raise ValueError("this stage learns only a prompt")

    def _form(self, inputs: dict[str, Any], *, small: bool = False) -> Form:
        """As in `dspy.Predict`, a call may bring a `signature` of its own."""
        given = dict(inputs)
        signature = given.pop("signature", self.signature)
        defaults = {name: field.default for name, field in signature.input_fields.items() if not field.is_required()}
        return Form.of(signature, {**defaults, **given}, small=small)

    def _pool(self) -> Pool:
        outputs = tuple(dict.fromkeys([self.main_output, *self.signature.output_fields]))
        return Pool(self.demos, self.shows, outputs, self.matches)

    def _note_origin(self, prediction: dspy.Prediction) -> None:
        """Optimizers make demonstrations from the trace, where a masked question no longer says whose it is."""
        asked = QUESTION.get().text
        for _, recorded, traced in reversed(dspy.settings.trace or ()):
            if traced is prediction and asked and recorded.get("question") != asked:
                recorded[ORIGIN] = asked
                return
