"""Asking one question."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.lm.metering import announcing_to
from sourcewise.lm.providers import using
from sourcewise.programs.base import Program, with_model
from sourcewise.programs.escalation import escalating_to
from sourcewise.programs.history import History
from sourcewise.programs.saved import load_program
from sourcewise.sources.opening import SourceLike, listed_sources, open_sources, paths_of


def ask(
    source: SourceLike | Sequence[SourceLike],
    question: str,
    *,
    choices: Sequence[str] | None = None,
    program: str | PathLike[str] | Program = "auto",
    settings: Mapping[str, Any] | None = None,
    model: str | dspy.BaseLM | None = None,
    escalate: str | dspy.BaseLM | None = None,
    threads: int | None = None,
    on_step: Callable[[str], None] | None = None,
    history: History = None,
    out: str | PathLike[str] | None = None,
    chart: str | PathLike[str] | None = None,
) -> Answer:
    """Answer a question from its sources, with evidence. `program` is a name, a compiled file or a program.

    `escalate` is a stronger model, which is asked only if `model` doubts its answer.
    `on_step` is called with a plan when it is made, and with each of its steps as that finishes.
    `history` holds the earlier answers of a conversation. `out` receives the whole result, and `chart` a picture of it.
    If one of them cannot be written, the `OutputError` has the answer as its `result`.
    """
    module = load_program(program, **(settings or {}))
    sources = open_sources(source)
    module, lm = with_model(module, model)
    if out or chart:
        from sourcewise.results import saving  # only now: most answers are only printed

        saving.check_answer_files(out, chart, paths_of([*listed_sources(source), *sources]), module, lm)
    inputs: dict[str, Any] = {"source": sources, "question": question, "choices": choices}
    if history:  # a user's subclass may take no such argument
        inputs["history"] = history
    with using(lm, threads), escalating_to(escalate), announcing_to(on_step):
        answer: Answer = module(**inputs)
    if out or chart:
        saving.save_answer(answer, sources, out, chart)
    return answer
