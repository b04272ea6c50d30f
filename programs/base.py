"""What all programs share: settings, their stages, checking the question, and completing the answer."""

import inspect
from collections import Counter, UserDict, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import dspy
import pydantic

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError, look_up
from sourcewise.core.sensitive import Placeholders
from sourcewise.core.source import Source
from sourcewise.core.text import clip, fold
from sourcewise.lm.context import QUESTION, STAGE_SETTINGS, CurrentQuestion, ProfileSetting, StageSettings, is_scoring
from sourcewise.lm.halting import escalating_outages
from sourcewise.lm.metering import Meter, metered, warn
from sourcewise.lm.parts import Part, add_reasoning, holders_in, spare_tokens, stages_in
from sourcewise.lm.providers import resolve_model
from sourcewise.lm.stage import Stage
from sourcewise.lm.streaming import streaming_the_answer, without_streaming_the_answer
from sourcewise.lm.tokens import count_tokens
from sourcewise.programs import state
from sourcewise.programs.history import History, turns_of
from sourcewise.programs.profile import Profile, profile_of, using_profile
from sourcewise.programs.readings import reworded
from sourcewise.signatures.baselines import MapToOption
from sourcewise.signatures.conversation import A_GLOSSARY, RewriteQuestion
from sourcewise.sources.opening import SourceLike, open_sources

MEMORY = "memorise"
"""In the place of every stage that reads a document once, for all questions."""
Method = Callable[[list[Source], str, list[str]], Answer]
LONGEST_QUESTION = 4000
LONGEST_GLOSSARY = 20_000
LABEL_TOKENS = 8
TRUTH_WORDS = {"true": True, "yes": True, "entailed": True, "false": False, "no": False, "refuted": False}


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


class _Finishing(type(dspy.Module)):  # type: ignore[misc]
    def __call__(cls, *arguments: Any, **settings: Any) -> Any:
        """A program's stages exist only after its subclass's `__init__`."""
        program = super().__call__(*arguments, **settings)
        for path, stage in program.named_predictors():
            stage.place = getattr(stage, "place", "") or path
        program.apply_reasoning()
        return program


class Program(Part, metaclass=_Finishing):
    """Subclasses declare a reader for each kind of source, named after it, or write `answer`.

    A reader is a module with `forward(sources, question, choices)`, which returns an `Answer`.
    """

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]]
    default_optimizer: ClassVar[str] = "bootstrap"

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
        self.retired = UserDict[str, Stage]()
        """What an older file holds for stages that no longer run. DSPy would look into a plain dict."""
        self.map_to_option = Stage(MapToOption, "map_to_option")
        self.rewrite = Stage(RewriteQuestion, "rewrite_question")

    def forward(
        self,
        source: SourceLike | Sequence[SourceLike],
        question: str,
        choices: Sequence[str] | None = None,
        history: History = None,
    ) -> Answer:
        return self.run(self.answer, source, question, choices, history)

    def profile_for(self, lm: dspy.BaseLM) -> Profile:
        """Return the profile that the program has when it runs on this model."""
        with dspy.context(lm=lm), using_profile(self.settings.profile):
            return profile_of()

    @escalating_outages()
    def run(
        self,
        method: Method,
        source: SourceLike | Sequence[SourceLike],
        question: str,
        choices: Sequence[str] | None = None,
        history: History = None,
    ) -> Answer:
        asked = checked_question(question)
        placeholders = Placeholders(asked)
        sources = [each.current() for each in open_sources(source)]
        turns = turns_of(history, placeholders, sources)
        with self.answering(), metered() as meter:
            question = asked
            if turns:
                question = placeholders.reveal(self.rewrite(earlier_turns=turns, follow_up=asked).whole_question)
            with QUESTION.update(text=question), streaming_the_answer() as streamed:
                answer = self._answer(method, sources, question, list(choices or ()))
                streamed["answer"] = answer.answer
        answer.question = question
        answer.steps[:0] = [f"Took the question to mean: {question}"] * (question != asked)
        return _completed(answer, sources, meter)

    @contextmanager
    def answering(self, question: str | None = None) -> Iterator[None]:
        """Put the program's model, glossary and profile in force, as for an optimizer that calls one of its parts."""
        lm = self.own_model() or dspy.settings.lm
        settings = StageSettings(glossary_text(self.settings.glossary), self.settings.profile)
        current = CurrentQuestion(question, is_scored=is_scoring() or _is_called_by_a_dspy_optimizer())
        with dspy.context(lm=lm), STAGE_SETTINGS.set_to(settings), QUESTION.set_to(current):
            yield

    def answer(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        """A claim is a question whose choices are true and false. It may be answered with a `bool`."""
        return self.read(sources, question, choices)

    def read(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        """Hand the sources to the reader of their kind."""
        if unread := [each for each in sources if not hasattr(self, each.kind)]:
            raise InputError(
                f"{unread[0].name} is a {unread[0].kind}, which the {self.name} program does not read. "
                "Use --program auto, or say what the file is with --kind."
            )
        if needs_a_plan(sources):
            raise InputError(
                f"The {self.name} program answers from documents or from one source of another kind, "
                f"and was given {len(sources)}. Use --program mixed."
            )
        answer: Answer = getattr(self, sources[0].kind)(sources, question, choices)
        return answer

    def stages(self) -> dict[str, Stage]:
        """Every stage, by its place in a compiled file."""
        paths = {id(stage): path for path, stage in super().named_parameters()}
        return {**{stage.place or paths[id(stage)]: stage for stage in stages_in(self)}, **self.retired}

    def set_stage(self, place: str, module: dspy.Module) -> None:
        """Put a module in the place of a stage, named as in `stages`."""
        if not isinstance(module, dspy.Module):
            raise InputError(
                f"A stage is replaced by a module, such as dspy.ChainOfThought(signature), not {module!r}."
            )
        holders = defaultdict[str, list[tuple[Part, str]]](list)
        for held, part, name in holders_in(self):
            holders[held].append((part, name))
        for part, name in look_up(holders, place, "stage"):
            setattr(part, name, module)

    def stages_for(self, kind: str) -> dict[str, Stage]:
        """The stages that a source of this kind can reach."""
        return {place: stage for place, stage in self.stages().items() if kind in place.split(".")[:-1]}

    def stages_named(self, *names: str) -> dict[str, Stage]:
        """The stages whose places hold these names, such as `graph` or `sql.write`; all of them for no name.

        Those that make a memory are left out unless the name ends with their own, or is `memorise`.
        """
        live, found = (
            {place: stage for place, stage in self.stages().items() if place not in self.retired},
            dict[str, Stage](),
        )
        if not all(isinstance(name, str) for name in names):
            raise InputError('Give each stage\'s name as an argument of its own, as in focus("graph", "table").')
        for name in map(str.strip, names or [""]):
            matches = [place for place in live if not name or f".{name}." in f".{place}."]
            if not matches:
                raise InputError(f"The {self.name} program has no stage {name!r}. It has: {', '.join(live)}.")
            asked = [place for place in matches if not {MEMORY, "mine"}.intersection(place.split("."))]
            found |= {place: live[place] for place in asked or matches}
        return found

    def apply_reasoning(self) -> None:
        """Have the stages that the setting `reasoning` names reason first."""
        if wanted := self.settings.reasoning:
            for stage in self.stages_named(*([] if wanted is True else wanted.split(","))).values():
                add_reasoning(stage)

    def focus(self, *names: str) -> Self:
        """A copy that shows DSPy's optimizers only these stages, or those of these kinds of source. All still run.

        With no name, the copy shows every stage again.
        """
        focused: Self = self.deepcopy()
        focused.in_focus = frozenset(self.stages_named(*names)) if names else None
        return focused

    def named_parameters(self) -> list[tuple[str, Any]]:
        found: list[tuple[str, Any]] = super().named_parameters()
        return [each for each in found if self.in_focus is None or getattr(each[1], "place", "") in self.in_focus]

    def set_lm(self, lm: dspy.BaseLM | None) -> None:
        for stage in stages_in(self):
            stage.lm = lm

    def own_model(self) -> dspy.BaseLM | None:
        """The model that `set_lm` gave it: the commonest, if every stage has one."""
        models = [stage.lm for stage in stages_in(self)]
        return Counter(models).most_common(1)[0][0] if models and all(models) else None

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        """What a compiled file holds, so that `save` keeps the settings too."""
        return state.snapshot(self).model_dump()

    def load_state(self, saved: dict[str, Any], **_: Any) -> Self:
        return self._become(state.restored(self, state.parsed(saved, "The saved state", self), {}, "The saved state"))

    def load(self, path: str | PathLike[str], *arguments: Any, **options: Any) -> None:
        """Take the prompts and settings of a file that `save`, `save_program` or `compile` wrote."""
        if (file := Path(path).expanduser()).suffix == ".pkl":
            super().load(file, *arguments, **options)
        else:
            self._become(state.restored(self, state.read(file, self), {}, str(file)))
        self.path = str(file.absolute())

    def _become(self, other: Self) -> Self:
        self.__dict__.update({key: value for key, value in vars(other).items() if key not in ("callbacks", "history")})
        return self

    def _answer(self, method: Method, sources: list[Source], question: str, choices: list[str]) -> Answer:
        if not choices:
            return method(sources, question, [])
        with without_streaming_the_answer():
            answer = method(sources, question, choices)
        truths = truth_values(choices)
        if answer.readings:
            return reworded(
                answer, lambda values: [truths.get(each, each) if isinstance(each, bool) else each for each in values]
            )
        if truths and answer.values and isinstance(answer.values[0], bool):
            answer.answer = truths[answer.values[0]]
            answer["values"] = [answer.answer]
        elif answer.status == "answered":
            self._choose(answer, question, choices)
        return answer

    def _choose(self, answer: Answer, question: str, choices: list[str]) -> None:
        found = {fold(str(value)) for value in answer.values}
        named = [answer.answer] if answer.answer in choices else [each for each in choices if fold(each) in found]
        if len(named) != 1:
            offer = {"question": question, "options": named or choices}
            said, spare = str(answer.answer), spare_tokens(self.map_to_option, **offer)
            while said and count_tokens(resolve_model(), said) + LABEL_TOKENS > spare:
                said = said[len(said) // 8 + 1 :]
                warn("The free-form answer did not fit the window, so only its end was mapped to an option.")
            named = [self.map_to_option(answer=said, **offer).option]
            answer.free_form = answer.answer
            answer.steps.append(f"Mapped the answer {clip(answer.answer, 200)!r} to an option")
            if fold(named[0]) not in found and not answer.is_free_text:  # a free-form answer is never an option
                answer.warnings.append(f"The evidence gives {answer.answer!r}; the model chose the nearest option.")
        answer.answer, answer["values"], answer.columns = named[0], named, []


def glossary_text(glossary: str) -> str:
    """Return the user's definitions as a prompt shows them."""
    if not glossary:
        return ""
    return A_GLOSSARY.format(glossary)


def _is_called_by_a_dspy_optimizer() -> bool:
    """Return whether `dspy.Evaluate` or a teleprompter is among the callers. They leave no mark in DSPy's context."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith(("dspy.evaluate.", "dspy.teleprompt.")):
            return True
        frame = frame.f_back
    return False


def with_model(program: Any, model: str | dspy.BaseLM | None) -> tuple[Any, dspy.BaseLM]:
    """The model to run a module on: the one named, else its own, else the default. Its own gives way in a copy."""
    own = program.own_model() if isinstance(program, Program) else None
    if own and model:
        program = program.deepcopy()
        for stage in stages_in(program):
            stage.lm = None if stage.lm is own else stage.lm
    return program, resolve_model(model or own)


def needs_a_plan(sources: Sequence[Source]) -> bool:
    return len(sources) > 1 and any(source.kind != "document" for source in sources)


def truth_values(choices: Sequence[str]) -> dict[bool, str]:
    """The choice for true and the one for false, if those are the choices."""
    meanings = {TRUTH_WORDS.get(fold(choice)): choice for choice in choices}
    return {truth: meanings[truth] for truth in (True, False)} if meanings.keys() == {True, False} else {}


def in_words(values: list[Any], choices: Sequence[str]) -> list[Any]:
    """A truth value is yes or no, unless the choices name it."""
    if truth_values(choices):
        return values
    return [("yes" if value else "no") if isinstance(value, bool) else value for value in values]


def _completed(answer: Answer, sources: list[Source], meter: Meter) -> Answer:
    """The answer with its cost, its warnings, and the last value of each output that a user has added to a stage."""
    added = {name: call.outputs[name] for call in meter.stages for name in call.added}
    for name in added.keys() - answer.keys():
        answer[name] = added[name]
    answer.usage = meter.usage
    from_sources = [warning for each in sources for warning in each.named_warnings(answer.evidence)]
    answer.warnings = list(dict.fromkeys([*answer.warnings, *meter.warnings, *from_sources]))
    return answer


def checked_question(question: str) -> str:
    if isinstance(question, list | tuple):
        raise InputError("Ask one question at a time, or give the list to `sourcewise.ask_all`.")
    if not isinstance(question, str) or not question.strip():
        raise InputError("The question is empty.")
    if len(question) > LONGEST_QUESTION:
        raise InputError(f"The question has {len(question):,} characters; the limit is {LONGEST_QUESTION:,}.")
    return question.encode(errors="replace").decode().strip()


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
