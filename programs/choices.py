"""Multiple choice and claims: turning what a method found into one of the question's choices."""

from collections.abc import Sequence
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.certainty import Certainty
from sourcewise.core.text import clip, fold
from sourcewise.lm.metering import metered, warn
from sourcewise.lm.module import token_budget
from sourcewise.lm.providers import count_tokens, resolve_model
from sourcewise.programs.readings import reworded
from sourcewise.signatures.baselines import PASSAGES_BEFORE_AN_ANSWER

TRUTH_WORDS = {"true": True, "yes": True, "entailed": True, "false": False, "no": False, "refuted": False}
LABEL_TOKENS = 8
LONGEST_ANSWER_IN_A_STEP = 200


def as_a_choice(answer: Answer, question: str, choices: list[str], map_to_option: dspy.Module) -> Answer:
    """Return the answer in the words of one of the choices. The stage is asked only if code cannot tell which."""
    truths = truth_values(choices)
    if answer.readings:
        return reworded(answer, lambda values: _with_named_truths(values, truths))
    if truths and answer.values and isinstance(answer.values[0], bool):
        answer.answer = truths[answer.values[0]]
        answer.values = [answer.answer]
    elif answer.status == "answered":
        _choose(answer, question, choices, map_to_option)
    return answer


def truth_values(choices: Sequence[str]) -> dict[bool, str]:
    """Return the choice for true and the one for false, if those are the choices."""
    meanings = {TRUTH_WORDS.get(fold(choice)): choice for choice in choices}
    if meanings.keys() != {True, False}:
        return {}
    return {True: meanings[True], False: meanings[False]}


def with_yes_and_no(values: list[Any], choices: Sequence[str]) -> list[Any]:
    """Return the values with yes or no for each truth value, unless the choices will name it."""
    if truth_values(choices):
        return values
    return _with_named_truths(values, {True: "yes", False: "no"})


def _with_named_truths(values: list[Any], names: dict[bool, str]) -> list[Any]:
    return [names.get(value, value) if isinstance(value, bool) else value for value in values]


def _choose(answer: Answer, question: str, choices: list[str], map_to_option: dspy.Module) -> None:
    """Replace the answer with the one choice that it names, or else with the one that the model maps it to."""
    found = {fold(str(value)) for value in answer.values}
    named = [choice for choice in choices if fold(choice) in found]
    if answer.answer in choices:
        named = [answer.answer]

    if len(named) == 1:
        choice = named[0]
    else:
        text = str(answer.answer)
        if answer.passages_for_mapping:
            text = PASSAGES_BEFORE_AN_ANSWER.format(passages=answer.passages_for_mapping) + text
        with metered() as meter:
            choice = _mapped(text, question, named or choices, map_to_option)
        answer.certainty = Certainty.of_all([answer.certainty, meter.certainty])
        answer.free_form = answer.answer
        answer.steps.append(f"Mapped the answer {clip(answer.answer, LONGEST_ANSWER_IN_A_STEP)!r} to an option")
        # Free text is never an option word for word, so only a computed answer can be at odds with the choice.
        if fold(choice) not in found and not answer.is_free_text:
            answer.warnings.append(f"The evidence gives {answer.answer!r}; the model chose the nearest option.")
    answer.answer = choice
    answer.values = [choice]
    answer.columns = []


def _mapped(text: str, question: str, options: list[str], map_to_option: dspy.Module) -> str:
    """Ask which option the text agrees with. Of a text that does not fit, the end is kept, where it concludes."""
    budget = token_budget(map_to_option, question=question, options=options) - LABEL_TOKENS
    while text and count_tokens(resolve_model(), text) > budget:
        an_eighth = len(text) // 8 + 1
        text = text[an_eighth:]
        warn("The free-form answer did not fit the window, so only its end was mapped to an option.")
    option: str = map_to_option(answer=text, question=question, options=options).option
    return option
