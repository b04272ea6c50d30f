"""Showing a teacher what stages were sent and what they replied, as far as its window allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sourcewise.core.source import GAP, SourceText
from sourcewise.lm.metering import StageCall
from sourcewise.lm.stage import Stage
from sourcewise.programs.profile import profile_of
from sourcewise.programs.texts import cut_to, tokens_in
from sourcewise.signatures.optimizing import A_CASE, A_SOURCE, NO_SOURCE, THE_SOURCE

TOKENS_AROUND_A_TEXT = 24
MOST_SOURCE_TOKENS_FOR_A_SMALL_MODEL = 2000
"""Past this it answers the cases' questions in place of its own, and takes minutes to read them."""


@dataclass(frozen=True)
class Case:
    """A stage's call under a heading, with what there is to say about it."""

    heading: str
    call: StageCall
    note: str


def fitted(stage: Stage, cases: Sequence[Case], inputs: dict[str, Any]) -> dict[str, Any]:
    """Return the stage's `inputs` with two more: the `cases` as text, and the `sources` that they read, each once.

    Sources are cut first, and the cases only if they do not fit even with none.
    """
    sources = list(dict.fromkeys(case.call.exchange.source for case in cases if case.call.exchange.source))
    described = [_describe(case, sources) for case in cases]
    budget = stage.token_budget(**inputs, sources=SourceText(name="sources"), cases=[])
    described = _shared_out(described, budget)

    budget -= sum(tokens_in(text) + TOKENS_AROUND_A_TEXT for text in described)
    if profile_of(stage).name == "small":
        budget = min(budget, MOST_SOURCE_TOKENS_FOR_A_SMALL_MODEL)
    shown = []
    for number, text in enumerate(_shared_out(sources, budget), 1):
        if text:
            shown.append(A_SOURCE.format(number=number, text=text))
    return {**inputs, "sources": SourceText(name="sources", text="\n\n".join(shown)), "cases": described}


def task_of(call: StageCall) -> str:
    """Return what a call's prompt said after the source: the instruction, and how to reply."""
    if not call.messages:
        return ""
    return call.messages[0]["content"].removeprefix(call.exchange.source).strip()


def _describe(case: Case, sources: list[str]) -> str:
    call = case.call
    source = NO_SOURCE
    if call.exchange.source:
        source = THE_SOURCE.format(number=sources.index(call.exchange.source) + 1)
    message = call.messages[-1]["content"] if call.messages else ""
    return A_CASE.format(heading=case.heading, source=source, message=message, reply=call.reply, note=case.note)


def _shared_out(texts: list[str], budget: int) -> list[str]:
    """Return the texts within a budget of tokens. Short ones stay whole, and long ones share the rest equally."""
    kept = list(texts)
    shortest_first = sorted(range(len(texts)), key=lambda position: len(texts[position]))
    for done, position in enumerate(shortest_first):
        share = budget // (len(texts) - done) - TOKENS_AROUND_A_TEXT
        kept[position] = _without_its_middle(texts[position], share)
        budget -= tokens_in(kept[position]) + TOKENS_AROUND_A_TEXT
    return kept


def _without_its_middle(text: str, max_tokens: int) -> str:
    """Cut a text to size, and keep its end: that is where a case has its feedback, and a memory its open pages."""
    if max_tokens <= 0:
        return ""
    if tokens_in(text) <= max_tokens:
        return text
    start = cut_to(text, max_tokens // 2)
    length = len(start)
    while length and tokens_in(text[-length:]) > max_tokens // 2:
        length = length * 3 // 4
    return start + GAP + text[len(text) - length :]
