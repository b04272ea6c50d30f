"""`Program` and its `Settings`: what every program does around its own method."""

from collections import Counter, UserDict, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Self

import dspy
import pydantic

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError, look_up
from sourcewise.core.evidence import Evidence
from sourcewise.core.migrations import predates_stage
from sourcewise.core.sensitive import secrets_of
from sourcewise.core.source import Source
from sourcewise.core.text import clip
from sourcewise.lm.context import (
    CALL_OPTIONS,
    QUESTION,
    STAGE_SETTINGS,
    CurrentQuestion,
    ProfileSetting,
    StageSettings,
)
from sourcewise.lm.halting import escalating_outages
from sourcewise.lm.metering import Meter, metered
from sourcewise.lm.module import Module, add_reasoning, holders_in, stages_in
from sourcewise.lm.providers import resolve_model
from sourcewise.lm.stage import Stage
from sourcewise.lm.streaming import streaming_the_answer, without_streaming_the_answer
from sourcewise.lm.withholding import withholding
from sourcewise.programs import places, state
from sourcewise.programs.calibration import Calibration, calibration_for, probability_of, question_kind
from sourcewise.programs.choices import as_a_choice
from sourcewise.programs.dspy_callers import purpose_of_the_call, state_being_loaded
from sourcewise.programs.escalation import with_escalation
from sourcewise.programs.history import FollowUp, History, read_follow_up
from sourcewise.programs.profile import Profile, profile_of, using_profile
from sourcewise.programs.voting import weighed
from sourcewise.signatures.baselines import MapToOption
from sourcewise.signatures.conversation import A_GLOSSARY, RewriteQuestion
from sourcewise.sources.opening import SourceLike, open_sources

LONGEST_QUESTION = 4000
LONGEST_GLOSSARY = 20_000
MOST_SAMPLES = 32
Method = Callable[[list[Source], str, list[str]], Answer]
"""A way to answer from sources, a question and its choices."""


class Settings(pydantic.BaseModel, extra="forbid", frozen=True):
    """A program's settings: what `--set` changes and a compiled file keeps."""

    demos: int = pydantic.Field(4, ge=0, le=64, description="Demonstrations shown in each call.")
    glossary: str = pydantic.Field("", max_length=LONGEST_GLOSSARY, description="Your definitions, which stages see.")
    reasoning: bool | str = pydantic.Field(
        False, union_mode="left_to_right", description="Whether stages reason first: true, or their names, as a,b."
    )
    # The default is left out of dumps, so that the keys of stored runs do not change.
    profile: ProfileSetting = pydantic.Field(
        "auto",
        exclude_if=lambda value: value == "auto",
        description="The help that the model gets: small, capable, or auto to go by its size.",
    )
    samples: int | None = pydantic.Field(
        None,
        ge=0,
        le=MOST_SAMPLES,
        exclude_if=lambda value: value is None,
        description="Further samples that vote in doubt. By default 5 on the embedded model, and 0 on others.",
    )
    escalate_below: float | None = pydantic.Field(
        None,
        ge=0,
        le=1,
        exclude_if=lambda value: value is None,
        description="The probability under which --escalate is asked: by default what compiling chose, or 0.5.",
    )

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """Give a pickle the settings that are newer than it. One without a profile also has other classes."""
        if "profile" not in state["__dict__"]:
            raise InputError(
                "This program was pickled by an earlier release of Sourcewise. "
                'Load it with that release, call `save("program.json")` on it, and load that file instead.'
            )
        defaults = dict(self.model_construct())
        super().__setstate__({**state, "__dict__": defaults | state["__dict__"]})


class Program(Module):
    """A module that answers a question from sources.

    Subclasses declare a reader for each kind of source, in an attribute named after it, or write `answer`.
    A reader is a module with `forward(sources, question, choices)`, which returns an `Answer`.
    """

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]]
    calibrations: Mapping[str, Calibration] = MappingProxyType({})
    """What compiling found of its probabilities, for each kind of question."""

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.settings: Any = _validated(self.settings_type, settings)
        self.provenance: dict[str, Any] = {}
        """How a compiled program was made; empty for a zero-shot one."""
        self.path = ""
        """The file that it was loaded from, if any."""
        self.model_uri: str | None = None
        """Where MLflow has it, if `compile` has just logged it."""
        self.inputs: list[Path] = []
        """Other files that it was made from, which no output may replace."""
        self.in_focus: frozenset[str] | None = None
        """The places of the stages that optimizers see. None means all."""
        self.retired = UserDict[str, Stage]()
        """What an older file holds for stages that no longer run. DSPy would look into a plain dict."""
        self.map_to_option = Stage(MapToOption, "map_to_option")
        self.rewrite = Stage(RewriteQuestion, "rewrite_question")

    # Answering

    def forward(
        self,
        source: SourceLike | Sequence[SourceLike],
        question: str,
        choices: Sequence[str] | None = None,
        history: History = None,
    ) -> Answer:
        """Answer a question from its sources. `history` holds the earlier answers of a conversation."""
        own_lm = self.own_model() if CALL_OPTIONS.get().stronger_model else None
        if own_lm is None:
            return self.run(self.answer, source, question, choices, history)
        # Stages that hold their own model would ask it even for an escalated question.
        program, _ = with_model(self, own_lm)
        with dspy.context(lm=own_lm):
            answer: Answer = program.run(program.answer, source, question, choices, history)
        return answer

    @escalating_outages()
    def run(
        self,
        method: Method,
        source: SourceLike | Sequence[SourceLike],
        question: str,
        choices: Sequence[str] | None = None,
        history: History = None,
    ) -> Answer:
        """Answer a question by this method: the program's own, or the part of it that an optimizer tunes."""
        asked = checked_question(question)
        sources = [opened.current() for opened in open_sources(source)]
        choices = list(choices or ())
        with self._answering(), metered() as meter:
            follow_up = read_follow_up(asked, history, sources, self.rewrite)
            question = follow_up.question
            with QUESTION.update(text=question), withholding(follow_up.secrets), streaming_the_answer() as final:
                if follow_up.repeated is None:
                    answer_with = partial(self._answer_with, method, sources, follow_up, choices)
                    answer = with_escalation(answer_with, self._escalate_below(sources, choices))
                else:
                    answer = follow_up.answer_by(method, sources, question, choices)
                final["answer"] = answer.answer

        answer.question = question
        if question != asked:
            answer.steps.insert(0, f"Took the question to mean: {question}")
        _complete(answer, sources, meter)
        return answer

    def _answer_with(
        self, method: Method, sources: list[Source], follow_up: FollowUp, choices: list[str], model: dspy.BaseLM | None
    ) -> Answer:
        """Answer with this model, or with the one in use. Say which it was, and how likely it is to be right."""
        lm = resolve_model(model)
        if model:  # a stronger one, which is sent only the whole question
            follow_up = replace(follow_up, earlier_turn="")
        attempt = partial(follow_up.answer_by, method, sources, follow_up.question, choices)
        with dspy.context(lm=lm):
            if choices:
                with without_streaming_the_answer():
                    answer = weighed(attempt)
                with withholding(secrets_of(answer, " ".join([follow_up.question, *choices]))):
                    answer = as_a_choice(answer, follow_up.question, choices, self.map_to_option)
            else:
                answer = weighed(attempt)
        calibration = calibration_for(self.calibrations, question_kind(sources, choices), lm)
        answer.probability = probability_of(answer.certainty, calibration)
        answer.model = lm.model
        return answer

    def _escalate_below(self, sources: list[Source], choices: list[str]) -> float | None:
        """Return the threshold that the user has set, or else the one that compiling chose, if any."""
        setting: float | None = self.settings.escalate_below
        calibration = calibration_for(self.calibrations, question_kind(sources, choices), resolve_model())
        if setting is None and calibration:
            return calibration.escalate_below
        return setting

    @contextmanager
    def _answering(self) -> Iterator[None]:
        """Put the program's model, glossary and profile in force, and say whether the answer will be scored."""
        self.check_settings()
        purpose = purpose_of_the_call()
        settings = self.stage_settings()
        if purpose.is_optimized:
            # An optimizer would take the calls of a sample that lost the vote for examples of a right answer.
            settings = replace(settings, samples=0)
        with (
            dspy.context(lm=self.own_model() or dspy.settings.lm),
            STAGE_SETTINGS.set_to(settings),
            QUESTION.set_to(CurrentQuestion(is_scored=purpose.is_scored)),
        ):
            yield

    def stage_settings(self) -> StageSettings:
        """Return those of the program's settings that every stage follows."""
        return StageSettings(glossary_text(self.settings.glossary), self.settings.profile, self.settings.samples)

    def answer(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        """Answer by the program's method. A claim, whose choices are true and false, may be answered with a `bool`."""
        return self.read(sources, question, choices)

    def read(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        """Hand the sources to the reader of their kind."""
        for source in sources:
            if not hasattr(self, source.kind):
                raise InputError(
                    f"{source.name} is a {source.kind}, which the {self.name} program does not read. "
                    "Use --program auto, or say what the file is with --kind."
                )
        if needs_a_plan(sources):
            raise InputError(
                f"The {self.name} program answers from documents or from one source of another kind, "
                f"and was given {len(sources)}. Use --program mixed."
            )
        reader: Method = getattr(self, sources[0].kind)
        return reader(sources, question, choices)

    # Stages

    def __setattr__(self, name: str, value: Any) -> None:
        """Take in the stages of each reader as a subclass's `__init__` declares it."""
        is_new_module = isinstance(value, dspy.Module) and name not in vars(self)
        super().__setattr__(name, value)
        if is_new_module:
            for path, predictor in self.named_predictors():
                predictor.place = getattr(predictor, "place", "") or path
            self.apply_reasoning()

    def stages(self) -> dict[str, Stage]:
        """Return every stage, by its place in a compiled file."""
        return {**self._running_stages(), **self.retired}

    def set_stage(self, place: str, module: dspy.Module) -> None:
        """Put a module in the place of a stage, named as in `stages`."""
        if not isinstance(module, dspy.Module):
            raise InputError(
                f"A stage is replaced by a module, such as dspy.ChainOfThought(signature), not {module!r}."
            )
        holders: dict[str, list[tuple[Module, str]]] = defaultdict(list)
        for held_place, holder, attribute in holders_in(self):
            holders[held_place].append((holder, attribute))
        for holder, attribute in look_up(holders, place, "stage"):
            setattr(holder, attribute, module)
            module = getattr(holder, attribute)  # if it had to be copied, all holders share the one copy

    def focus(self, *names: str) -> Self:
        """Return a copy that shows DSPy's optimizers only these stages, or those of these kinds of source.

        All stages still run. With no name, the copy shows every stage again.
        """
        places.check_names(names, self._running_stages(), self.name)
        focused: Self = self.deepcopy()
        focused.in_focus = frozenset(self._stages_named(names)) if names else None
        return focused

    def named_parameters(self) -> list[tuple[str, Any]]:
        """Return the stages that DSPy sees: those in focus.

        DSPy's `load`, on a module that holds this program, fails for a stage that its file lacks.
        So it is not shown those that were added after the file was saved.
        """
        loading = state_being_loaded()
        visible = []
        for path, parameter in super().named_parameters():
            is_in_focus = self.in_focus is None or getattr(parameter, "place", "") in self.in_focus
            if is_in_focus and not (loading and predates_stage(loading, path)):
                visible.append((path, parameter))
        return visible

    def apply_reasoning(self) -> None:
        """Have the stages that the setting `reasoning` names reason first."""
        for stage in self._stages_named(self._reasoning_names()).values():
            add_reasoning(stage)

    def check_settings(self) -> None:
        """Raise `InputError` if the setting `reasoning` names no stage, which only the finished program can tell."""
        if self.settings.reasoning:
            places.check_names(self._reasoning_names(), self._running_stages(), self.name)

    def _reasoning_names(self) -> list[str]:
        setting: bool | str = self.settings.reasoning
        if not setting:
            return []
        if isinstance(setting, str):
            return setting.split(",")
        return [places.EVERY_STAGE]

    def _running_stages(self) -> dict[str, Stage]:
        paths = {id(stage): path for path, stage in super().named_parameters()}
        return {stage.place or paths[id(stage)]: stage for stage in stages_in(self)}

    def _stages_named(self, names: Sequence[str]) -> dict[str, Stage]:
        found = {}
        for name in names:
            stages = self._running_stages()
            for place in places.places_named(name, stages):
                found[place] = stages[place]
        return found

    # Models

    def set_lm(self, lm: dspy.BaseLM | None) -> None:
        """Give every stage this model, in focus or not."""
        for stage in stages_in(self):
            stage.lm = lm

    def own_model(self) -> dspy.BaseLM | None:
        """Return the model that `set_lm` gave it: the commonest, if every stage has one."""
        models = [stage.lm for stage in stages_in(self)]
        if not models or not all(models):
            return None
        commonest, _ = Counter(models).most_common(1)[0]
        return commonest

    def profile_for(self, lm: dspy.BaseLM) -> Profile:
        """Return the profile that the program has when it runs on this model."""
        with dspy.context(lm=lm), using_profile(self.settings.profile):
            return profile_of()

    # Saving and loading

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        """Return what a compiled file holds, so that `save` keeps the settings too."""
        return state.snapshot(self).model_dump()

    def load_state(self, saved: dict[str, Any], **_: Any) -> Self:
        """Take the prompts and settings that `dump_state` gave."""
        origin = "The saved state"
        self._restore(state.parsed(saved, origin, self), origin)
        return self

    def save(self, path: str | PathLike[str], *arguments: Any, **options: Any) -> None:
        """Save as DSPy does, and put the files of any adapters beside what it wrote."""
        super().save(path, *arguments, **options)
        saved = Path(path)
        state.save_adapters(self, saved if saved.is_dir() else saved.parent)

    def load(self, path: str | PathLike[str], *arguments: Any, **options: Any) -> None:
        """Take the prompts and settings of a file that `save`, `save_program` or `compile` wrote."""
        file = Path(path).expanduser()
        if file.suffix == ".pkl":
            super().load(file, *arguments, **options)
        else:
            self._restore(state.read(file, self), str(file))
        self.path = str(file.absolute())

    def _restore(self, saved: state.SavedProgram, origin: str) -> None:
        """Build the saved program apart and then take its attributes, so that a bad file changes nothing."""
        restored = state.restored(self, saved, {}, origin)
        self.__setstate__(restored.__getstate__())  # DSPy leaves the callbacks and history out of this


def with_model(program: Any, model: str | dspy.BaseLM | None) -> tuple[Any, dspy.BaseLM]:
    """Return a module and the model to run it on: the one named, else its own, else the default.

    If one is named, the module is a copy whose stages have given up the model that `set_lm` gave them.
    """
    own_lm = program.own_model() if isinstance(program, Program) else None
    if own_lm and model:
        program = program.deepcopy()
        for stage in stages_in(program):
            if stage.lm is own_lm:
                stage.lm = None
    return program, resolve_model(model or own_lm)


def needs_a_plan(sources: Sequence[Source]) -> bool:
    """Return whether there are several sources that no one reader can take together."""
    return len(sources) > 1 and any(source.kind != "document" for source in sources)


def glossary_text(glossary: str) -> str:
    """Return the user's definitions as a prompt shows them."""
    if not glossary:
        return ""
    return A_GLOSSARY.format(glossary)


def checked_question(question: str) -> str:
    """Return the question as well-formed text, or raise `InputError` if it cannot be asked."""
    if isinstance(question, list | tuple):
        raise InputError("Ask one question at a time, or give the list to `sourcewise.ask_all`.")
    if not isinstance(question, str) or not question.strip():
        raise InputError("The question is empty.")
    if len(question) > LONGEST_QUESTION:
        raise InputError(f"The question has {len(question):,} characters; the limit is {LONGEST_QUESTION:,}.")
    return question.encode(errors="replace").decode().strip()


def _complete(answer: Answer, sources: list[Source], meter: Meter) -> None:
    """Give the answer its cost, its warnings, and the last value of each output that a user has added to a stage."""
    meter.add_outputs_to(answer)
    answer.usage = meter.usage
    warnings = [*answer.warnings, *meter.warnings, *_warnings_on(sources, answer.evidence)]
    answer.warnings = list(dict.fromkeys(warnings))


def _warnings_on(sources: list[Source], evidence: list[Evidence]) -> Iterator[str]:
    """Yield the sources' warnings that bear on this evidence."""
    by_source = defaultdict(list)
    for item in evidence:
        by_source[item.source].append(item)
    for source in sources:
        # A folder has thousands of documents, and each needs only its own evidence, or to know that there is some.
        if source.kind == "document":
            yield from source.named_warnings(by_source[source.name] or evidence[:1])
        else:
            yield from source.named_warnings(evidence)


def _validated(settings_type: type[Settings], given: dict[str, Any]) -> Settings:
    for key in given:
        look_up(settings_type.model_fields, key, "setting")
    try:
        return settings_type(**given)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"The setting {problem['loc'][0]}={clip(str(problem['input']), 60)} is not valid. {problem['msg']}."
        ) from None
