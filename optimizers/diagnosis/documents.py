"""Checks of an answer from documents: what was read, how the answer was worded, and its mapping to an option."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sourcewise.core.text import count_words
from sourcewise.lm.metering import StageCall
from sourcewise.lm.module import stage_in
from sourcewise.optimizers.diagnosis.inquiry import Fault, Inquiry, is_of, quoted
from sourcewise.programs.readagent.program import GistReader
from sourcewise.scoring.examples import gold_of
from sourcewise.scoring.finding import documents_of, gold_passages, was_read, was_read_whole
from sourcewise.signatures.baselines import AFTER_THE_PASSAGES, MapToOption
from sourcewise.signatures.documents import (
    FINDS_NO_ANSWER,
    AnswerBriefly,
    AnswerFromText,
    AnswerInFull,
    ChooseOption,
    ClassifyReply,
    SearchAgain,
)
from sourcewise.signatures.readagent import LookUpNextPage, LookUpPages
from sourcewise.sources.documents.document import Passage
from sourcewise.sources.documents.support import answer_terms, terms

ANSWERING = (AnswerFromText, AnswerBriefly, AnswerInFull, ChooseOption)
LOOKING_UP = (LookUpPages, LookUpNextPage, SearchAgain)
BURIED = "Its reply holds the reference answer, among too many other words."


def check_mapping(inquiry: Inquiry) -> Fault | None:
    """Blame the mapping if the free answer names the right option alone. Clear it if that has nothing of it."""
    choices = inquiry.example.get("choices") or []
    for call in inquiry.calls_of(MapToOption):
        _, _, free_answer = call.inputs["answer"].rpartition(AFTER_THE_PASSAGES)
        if states_the_answer(free_answer, inquiry.example):
            why = f"The answer {quoted(free_answer)} was right, and was mapped to {quoted(call.outputs.get('option'))}."
            return inquiry.blame(call, why)
        needed = [_own_terms(gold, choices) for gold in gold_of(inquiry.example)]
        has_nothing_of_it = all(own and own.isdisjoint(terms(free_answer)) for own in needed)
        if has_nothing_of_it or _options_named(free_answer, choices) == [call.outputs.get("option")]:
            inquiry.clear(call)
    return None


def check_reading(inquiry: Inquiry) -> Fault | None:
    """Blame the look-up if the passage with the answer was not read. Clear it if that was, or all the text."""
    read = inquiry.outcome.details.get("read")
    if read is None:
        return None
    look_ups = inquiry.calls_of(*LOOKING_UP)
    gold = gold_passages(inquiry.example)
    if was_read_whole(documents_of(inquiry.example), read) or any(was_read(passage, read) for passage in gold):
        inquiry.clear(*look_ups)
        return None
    if not gold:
        inquiry.may_be_unread = not look_ups
        return None

    why = f"The answer is in {quoted(gold[0].text)}, which was not read."
    if not look_ups:
        return inquiry.fault("look-up", why)
    return _lost_in_gisting(inquiry, look_ups, gold[0]) or inquiry.blame(look_ups[-1], why)


def check_wording(inquiry: Inquiry) -> Fault | None:
    """Tell a wrong reply from a right one that was too long, or that was taken to mean "not found"."""
    answering = inquiry.calls_of(*ANSWERING)
    if not answering:
        return None
    last = answering[-1]
    for call in inquiry.calls_of(ClassifyReply):
        if call.outputs.get("kind") == FINDS_NO_ANSWER and states_the_answer(call.inputs["reply"], inquiry.example):
            return inquiry.blame(call, f"It took the right reply {quoted(call.inputs['reply'])} for no answer.")
        inquiry.clear(call)

    if inquiry.may_be_unread or not all(is_of(call, *ANSWERING) for call in inquiry.suspects):
        return None
    if buries_the_answer(inquiry.outcome.details.get("text"), inquiry.example):
        return inquiry.blame(last, BURIED, "format")
    gold = gold_passages(inquiry.example)
    if gold:
        return inquiry.blame(last, f"It was shown {quoted(gold[0].text)}, which holds the answer.")
    return None


def states_the_answer(text: str | None, example: Any) -> bool:
    """Tell whether a text has all the words of a gold answer; or with choices, those of the right one alone."""
    text = text or ""
    if example.get("choices"):
        named = _options_named(text, example["choices"])
        return len(named) == 1 and named[0] in gold_of(example)
    needed = [answer_terms(answer, example["question"]) for answer in gold_of(example)]
    return any(own and own <= terms(text) for own in needed)


def buries_the_answer(text: str | None, example: Any) -> bool:
    """Tell whether a text states a gold answer among other words. One more word may make it another name."""
    shortest = min(map(count_words, gold_of(example)), default=0)
    return states_the_answer(text, example) and count_words(text or "") > shortest + 1


def _options_named(text: str, choices: Sequence[str]) -> list[str]:
    """Return the options of which the text has every word that sets them apart."""
    held = terms(text)
    return [choice for choice in choices if set() < _own_terms(choice, choices) <= held]


def _own_terms(option: str, choices: Sequence[str]) -> set[str]:
    others = " ".join(choice for choice in choices if choice != option)
    return terms(option) - terms(others)


def _lost_in_gisting(inquiry: Inquiry, look_ups: list[StageCall], passage: Passage) -> Fault | None:
    """Blame the gists if the look-up was shown no word by which to find the passage."""
    first = look_ups[0]
    if is_of(first, SearchAgain) or first.error:
        return None
    shown = " ".join([first.exchange.source, *first.inputs.get("a_search_found", ())])
    clues = terms(passage.text) & terms(" ".join([inquiry.example["question"], *gold_of(inquiry.example)]))
    if not clues.isdisjoint(terms(shown)):
        return None
    for _, reader in inquiry.program.named_sub_modules(GistReader):
        gisting = stage_in(reader.gist.shorten)
        fault = inquiry.fault("look-up", f"The gists keep nothing of {quoted(passage.text)}, which holds the answer.")
        return replace(fault, stage=gisting.name, place=gisting.place)
    return None
