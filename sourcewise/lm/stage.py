"""`Stage`: the predictor from which every program is built."""

import copy
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import dspy

from sourcewise.core.source import SourceText
from sourcewise.lm.backends.embedded import LORA_OPTION
from sourcewise.lm.calls.model import engine_of
from sourcewise.lm.context import (
    CALL_LIMITS,
    EXPERIMENT,
    LISTENERS,
    QUESTION,
    STAGE_SETTINGS,
    STAND_IN,
    CurrentQuestion,
)
from sourcewise.lm.formatting.adapter import Messages, SourceFirstAdapter
from sourcewise.lm.formatting.output_format import OutputFormat
from sourcewise.lm.formatting.outputs import plain
from sourcewise.lm.metering import Exchange, StageCall, metered, record_stage
from sourcewise.lm.pool import ORIGIN, Pool, without_origin
from sourcewise.lm.private_api import keep_for_finetuning
from sourcewise.lm.profile import stage_profile
from sourcewise.lm.providers import resolve_model
from sourcewise.lm.saved_fields import SavedField, fields_of, with_fields
from sourcewise.lm.streaming import forwarder_for
from sourcewise.lm.withholding import with_real_values, with_stand_ins
from sourcewise.local.lora import Lora
from sourcewise.local.training import Lesson

RETRY_TEMPERATURE = 0.7


async def in_a_thread(module: dspy.Module, *arguments: Any, **inputs: Any) -> Any:
    """Await a module's `forward`, which blocks on files, databases and the embedded model as well as on servers."""
    return await dspy.asyncify(type(module).forward)(module, *arguments, **inputs)


class Stage(dspy.Predict):
    """A `dspy.Predict` that puts the source first, constrains its choices and picks its demonstrations for each call.

    Args:
        signature: Its fields and instructions.
        place: Its name in a compiled file.
        shows: The input fields that a demonstration keeps. With none, the stage learns no demonstrations.
        matches: The fields in which a demonstration should be like the call.
        k: How many demonstrations of the pool `demos` a call shows.
        reply_tokens: How long a reply of free text may be.
        examples: Fixed demonstrations, which come first. A call's `fixed_demos` replace them.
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
        """What compiling taught the stage besides its prompt."""
        self.lora: Lora | None = None
        """The adapter that fine-tuning gave the stage."""
        self.wrapper = ""
        """The class of the user's module that calls the stage, if a compiled file cannot rebuild it."""

    def forward(self, **inputs: Any) -> dspy.Prediction:
        """Ask the model, with the demonstrations that suit these inputs."""
        return with_real_values(self._predict(with_stand_ins(inputs)))

    def _predict(self, inputs: dict[str, Any]) -> dspy.Prediction:
        tutor = EXPERIMENT.get().tutor
        if tutor:
            return tutor.reply(self, inputs)

        adapter, demos = self._prepare(inputs)
        lora = self.lora_in_use(adapter.lm)
        config = inputs.pop("config", {})
        if lora:
            config = {**config, LORA_OPTION: lora.name}
        forwarder = forwarder_for(self, adapter.output_format)
        with (
            self._recorded(inputs, demos, adapter.exchange) as outputs,
            dspy.context(adapter=adapter),
            LISTENERS.update(forwarder=forwarder),
        ):
            prediction = super().forward(lm=adapter.lm, demos=demos, config=config, **inputs)
            outputs.update({name: plain(value) for name, value in prediction.items()})

        if forwarder:
            forwarder.finish(outputs)
        _note_origin_in_trace(prediction)
        keep_for_finetuning(prediction, adapter.exchange.messages, adapter.exchange.reply)
        return prediction

    def lesson(self, outputs: Mapping[str, Any], /, **inputs: Any) -> tuple[Lesson, dspy.Prediction]:
        """Return this call as it would be sent, with the reply that gives these outputs, and that reply as parsed.

        Raises `ValueError` if the call does not allow such a reply.
        """
        adapter, demos = self._prepare(inputs)
        prompt, reply = adapter.conversation(inputs.get("signature", self.signature), demos, outputs)
        return Lesson(self.place, self.name, prompt, reply), dspy.Prediction(**adapter.output_format.parse(reply))

    def template(self, variables: Mapping[str, Any], demos: Sequence[Any]) -> Messages:
        """Return the messages of a call with these demonstrations, and with these texts in place of its inputs."""
        rules = [output.rule for output in OutputFormat.of(self.signature, {}).outputs if output.rule]
        candidates = {rule.candidates: [variables[rule.candidates]] for rule in rules}
        output_format = self._output_format(candidates, main_only=stage_profile(self.lm).one_output_at_a_time)
        output_format = replace(output_format, inputs=variables)
        adapter = SourceFirstAdapter(resolve_model(self.lm), output_format, self.reply_tokens)
        return adapter.messages(self.signature, list(demos))

    def lora_in_use(self, lm: dspy.BaseLM | None = None) -> Lora | None:
        """Return the adapter that the stage runs with on this model, or on its usual one."""
        return engine_of(resolve_model(lm or self.lm)).backend.lora_for(self.name, self.lora)

    def is_tuned(self) -> bool:
        """Return whether the stage runs with an adapter, or is about to be given one."""
        tutor = EXPERIMENT.get().tutor
        return bool(tutor and tutor.trains) or self.lora_in_use() is not None

    def token_budget(self, **inputs: Any) -> int:
        """Return how many more tokens of input would fit the window, beside these inputs and their demonstrations."""
        examples = inputs.pop("fixed_demos", self.examples)
        demos = [*examples, *self.nearest(**inputs)]
        output_format = self._output_format(inputs, main_only=stage_profile(self.lm).one_output_at_a_time)
        adapter = SourceFirstAdapter(resolve_model(self.lm), output_format, self.reply_tokens)
        signature = inputs.get("signature", self.signature)
        with_demos = adapter.tokens_left(signature, demos)
        without_demos = adapter.tokens_left(signature, [])
        # In a small window the source matters more than the demonstrations, which the adapter drops as needed.
        return max(with_demos, without_demos // 2)

    def nearest(self, **inputs: Any) -> list[dict[str, Any]]:
        """Return the demonstrations for one call, the most similar last. A scored question never sees its own."""
        question = QUESTION.get()
        # Demonstrations hold other questions, which an escalated one must not take to the stronger model.
        if not (self.shows and self.demos and self.k) or question.first_model:
            return []
        position = list(self.signature.output_fields).index(self.main_output)
        main = self._output_format(inputs).outputs[position]
        candidates_field = main.rule.candidates if main.rule else ""

        hidden_origin = None
        if question.is_scored:
            hidden_origin = question.text or inputs.get("question")

        chosen: list[dict[str, Any]] = []
        for demo in self._pool().indexed().ranked(inputs, set(main.options), candidates_field):
            origin = demo.pop(ORIGIN, demo.get("question", ""))
            if origin != hidden_origin and demo not in chosen:
                chosen.append(demo)
            if len(chosen) == self.k:
                break
        chosen.reverse()
        return chosen

    @property
    def main_output(self) -> str:
        """The name of the output that every demonstration has."""
        return OutputFormat.of(self.declared, {}).main.name

    def pool(self) -> list[dict[str, Any]]:
        """Return the demonstrations, cut down to the fields that this stage keeps."""
        return self._pool().demos()

    def check_learned(self) -> None:
        """Raise `ValueError` if `learned`, which may come from an edited file, cannot be used."""
        if self.learned:
            raise ValueError("this stage learns only a prompt")

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        """Return DSPy's state, with the fields by name and without the model, whose settings may hold a key."""
        return {
            "traces": [],
            "train": [],
            "lm": None,
            "signature": self.signature.dump_state(),
            "demos": self.pool(),
            "learned": self.learned,
            "adapter": self.lora.name if self.lora else None,
            "named_fields": [field.model_dump() for field in fields_of(self.signature)],
        }

    def load_state(self, state: dict[str, Any], **_: Any) -> "Stage":
        """Take the fields, instructions and demonstrations that `dump_state` gave."""
        saved_fields = [SavedField.model_validate(field) for field in state.get("named_fields") or ()]
        if saved_fields:
            self.signature = with_fields(self.signature, saved_fields)
        self.signature = self.signature.with_instructions(state["signature"]["instructions"])
        self.demos = state["demos"]
        self.learned = state.get("learned", {})
        self.lora = Lora.named(state["adapter"]) if state.get("adapter") else None
        return self

    def reset(self) -> None:
        """Forget the demonstrations, but keep the model that `set_lm` gave. DSPy's optimizers reset their student."""
        lm = getattr(self, "lm", None)
        super().reset()
        self.lm = lm

    def __getstate__(self) -> dict[str, Any]:
        """Leave the model out of a pickle, since its settings may hold a key."""
        return {**super().__getstate__(), "lm": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> "Stage":
        """Copy everything but the model, which the copy shares."""
        copied = object.__new__(type(self))
        memo[id(self)] = copied
        copied.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        copied.lm = self.lm
        return copied

    def _prepare(self, inputs: dict[str, Any]) -> tuple[SourceFirstAdapter, list[Any]]:
        """Return a call's adapter and demonstrations, and take the arguments that set them out of `inputs`."""
        own_lm = inputs.pop("lm", None) or self.lm
        examples = inputs.pop("fixed_demos", self.examples)
        demos = inputs.pop("demos", None)
        if demos is None:
            demos = [*examples, *self.nearest(**inputs)]
        output_format = self._output_format(inputs, main_only=stage_profile(own_lm).one_output_at_a_time)
        return SourceFirstAdapter(_model_to_ask(own_lm), output_format, self.reply_tokens), demos

    @contextmanager
    def _recorded(self, inputs: dict[str, Any], demos: Sequence[Any], exchange: Exchange) -> Iterator[dict[str, Any]]:
        """Count the block as one call, and record it with the outputs that are put in the yielded dict."""
        limits = CALL_LIMITS.get()
        for limit in limits:
            limit.spend()
        outputs: dict[str, Any] = {}
        failure = None
        start_ns = time.time_ns()
        with metered() as meter:
            try:
                yield outputs
            except Exception as error:
                failure = str(error)
                raise
            finally:
                for limit in limits:
                    limit.add_tokens(meter.usage.tokens)
                users_own = self.signature.output_fields.keys() - self.declared.output_fields.keys()
                added = tuple(name for name in outputs if name in users_own)
                shown = _inputs_for_a_trace(inputs, demos)
                end_ns = time.time_ns()
                record_stage(
                    StageCall(
                        self.name, shown, outputs, failure, meter.usage, start_ns, end_ns, added, self.place, exchange
                    )
                )

    def _output_format(self, inputs: dict[str, Any], *, main_only: bool = False) -> OutputFormat:
        """Return the format of a call's reply. As in `dspy.Predict`, a call may bring a `signature` of its own."""
        given = dict(inputs)
        signature = given.pop("signature", self.signature)
        defaults = {name: field.default for name, field in signature.input_fields.items() if not field.is_required()}
        return OutputFormat.of(signature, {**defaults, **given}, main_only=main_only)

    def _pool(self) -> Pool:
        main = self.main_output
        others = [name for name in self.signature.output_fields if name != main]
        return Pool(self.demos, self.shows, (main, *others), self.matches)


@contextmanager
def apart_from_any_question() -> Iterator[None]:
    """Do work that serves every question. Optimizers neither see it in their traces nor are charged for it."""
    with (
        QUESTION.set_to(CurrentQuestion()),
        STAGE_SETTINGS.update(glossary=""),
        CALL_LIMITS.set_to(()),
        dspy.context(trace=[]),
    ):
        yield


def retry_config() -> dict[str, Any]:
    """Return the arguments for a stage that is asked again. At temperature 0 a model may only repeat itself."""
    if resolve_model().kwargs.get("temperature") == 0:
        return {"config": {"temperature": RETRY_TEMPERATURE}}
    return {}


def _model_to_ask(own_lm: dspy.BaseLM | None) -> dspy.BaseLM:
    """Return a stage's own model, or in a dry run its stand-in. With none of its own, it asks the one in use."""
    stand_in = STAND_IN.get()
    if own_lm and stand_in:
        return resolve_model(stand_in(own_lm))
    return resolve_model(own_lm)


def _inputs_for_a_trace(inputs: dict[str, Any], demos: Sequence[Any]) -> dict[str, Any]:
    """Return a call's inputs and demonstrations, with each source's name in place of its text."""
    shown: dict[str, Any] = {}
    for name, value in inputs.items():
        if isinstance(value, SourceText):
            shown[name] = value.name
        elif name != "signature":
            shown[name] = value
    shown["demonstrations"] = [without_origin(demo) for demo in demos]
    return shown


def inputs_in_trace(prediction: dspy.Prediction) -> dict[str, Any] | None:
    """Return the inputs of this prediction's entry in DSPy's trace, to be changed in place; None if it has none."""
    for _, inputs, traced in reversed(dspy.settings.trace or ()):
        if traced is prediction:
            found: dict[str, Any] = inputs
            return found
    return None


def _note_origin_in_trace(prediction: dspy.Prediction) -> None:
    """Add the user's question to this prediction's entry in DSPy's trace, if the stage was asked another.

    Optimizers make demonstrations from the trace, where a masked question no longer says whose it is.
    """
    question = QUESTION.get().text
    if not question:
        return
    inputs = inputs_in_trace(prediction)
    if inputs is not None and inputs.get("question") != question:
        inputs[ORIGIN] = question
