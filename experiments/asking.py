"""Asking one question."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

import dspy

from sourcewise.core.answer import Answer
from sourcewise.lm.metering import listening
from sourcewise.lm.providers import resolve_model, using
from sourcewise.optimizers.saved import load_program
from sourcewise.programs.base import Program
from sourcewise.sources.opening import SourceLike, open_sources


def ask(
    source: SourceLike | Sequence[SourceLike],
    question: str,
    *,
    choices: Sequence[str] | None = None,
    program: str | PathLike[str] | Program = "auto",
    settings: Mapping[str, Any] | None = None,
    model: str | dspy.BaseLM | None = None,
    threads: int | None = None,
    on_step: Callable[[str], None] | None = None,
) -> Answer:
    """Answer a question from its sources, with evidence. `program` is a name, a compiled file or a program.

    `on_step` is called with a plan when it is made, and with each of its steps as that finishes.
    """
    module, sources = load_program(program, **(settings or {})), open_sources(source)
    with using(resolve_model(model), threads), listening(on_step):
        answer: Answer = module(source=sources, question=question, choices=choices)
    return answer
