"""What all programs share: settings, checking the question, and completing the answer."""

from collections.abc import Sequence
from typing import Any, ClassVar

import dspy
import pydantic

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError, look_up
from sourcewise.core.source import Source
from sourcewise.core.text import clip, fold
from sourcewise.lm.metering import metered, warn
from sourcewise.lm.providers import resolve_model
from sourcewise.lm.stage import Stage, answering
from sourcewise.lm.tokens import count_tokens
from sourcewise.signatures.baselines import MapToOption
from sourcewise.sources.opening import SourceLike, open_sources

LONGEST_QUESTION = 4000
LABEL_TOKENS = 8
TRUTH_WORDS = {"true": True, "yes": True, "entailed": True, "false": False, "no": False, "refuted": False}


class Settings(pydantic.BaseModel, extra="forbid", frozen=True):
    """A program's settings: what `--set` changes and a compiled file keeps."""

    demos: int = pydantic.Field(4, ge=0, le=64, description="Demonstrations shown in each call.")


class Program(dspy.Module):
    """Subclasses declare their stages in `__init__`, as one module for each kind of source, or write `answer`."""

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
        self.map_to_option = Stage(MapToOption)

    def forward(
        self, source: SourceLike | Sequence[SourceLike], question: str, choices: Sequence[str] | None = None
    ) -> Answer:
        question = _checked(question)
        sources = [each.current() for each in open_sources(source)]
        with answering(question), metered() as meter:
            truths = truth_values(choices or ())
            answer = self.answer(sources, question, list(choices or ()))
            if truths and answer.values and isinstance(answer.values[0], bool):
                answer.answer = truths[answer.values[0]]
                answer["values"] = [answer.answer]
            elif choices and answer.status == "answered":
                self._choose(answer, question, list(choices))
        answer.usage = meter.usage
        from_sources = [f"{each.name}: {warning}" for each in sources for warning in each.warnings_for(answer.evidence)]
        answer.warnings = list(dict.fromkeys([*answer.warnings, *meter.warnings, *from_sources]))
        return answer

    def answer(self, sources: list[Source], question: str, choices: list[str]) -> Answer:
        """By default, hand the documents, or the one other source, to the module named after that kind.

        A claim is a question whose choices are true and false. It may be answered with a `bool`.
        """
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
        source = sources[0]
        arguments = {"document": (sources, question, choices), "table": (source, question, bool(truth_values(choices)))}
        answer: Answer = getattr(self, source.kind)(*arguments.get(source.kind, (source, question)))
        return answer

    def stages_for(self, kind: str) -> dict[str, Stage]:
        """The stages that a source of this kind can reach, by their names in the program."""
        return {name: stage for name, stage in self.stages().items() if kind in name.split(".")[:-1]}

    def stages(self) -> dict[str, Stage]:
        return dict(self.named_predictors())

    def _choose(self, answer: Answer, question: str, choices: list[str]) -> None:
        found = {fold(str(value)) for value in answer.values}
        named = [answer.answer] if answer.answer in choices else [each for each in choices if fold(each) in found]
        if len(named) != 1:
            offer = {"question": question, "options": named or choices}
            said, spare = str(answer.answer), self.map_to_option.spare_tokens(**offer)
            while said and count_tokens(resolve_model(), said) + LABEL_TOKENS > spare:
                said = said[len(said) // 8 + 1 :]
                warn("The free-form answer did not fit the window, so only its end was mapped to an option.")
            named = [self.map_to_option(answer=said, **offer).option]
            answer.free_form = answer.answer
            answer.steps.append(f"Mapped the answer {clip(answer.answer, 200)!r} to an option")
            if fold(named[0]) not in found and "measures" not in answer:  # a free-form answer is never an option
                answer.warnings.append(f"The evidence gives {answer.answer!r}; the model chose the nearest option.")
        answer.answer, answer["values"] = named[0], named


def needs_a_plan(sources: Sequence[Source]) -> bool:
    return len(sources) > 1 and any(source.kind != "document" for source in sources)


def truth_values(choices: Sequence[str]) -> dict[bool, str]:
    """The choice for true and the one for false, if those are the choices."""
    meanings = {TRUTH_WORDS.get(fold(choice)): choice for choice in choices}
    return {truth: meanings[truth] for truth in (True, False)} if meanings.keys() == {True, False} else {}


def _checked(question: str) -> str:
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
            f"The setting {problem['loc'][0]}={problem['input']} is not valid. {problem['msg']}."
        ) from None
