"""The evidence for an answer from documents: what the model cites, checked by code, or else what holds its words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sourcewise.core.answer import Answer
from sourcewise.core.text import clip, count_words, fold
from sourcewise.lm.metering import warn
from sourcewise.programs.texts import Reading, citable
from sourcewise.sources.documents.document import Passage
from sourcewise.sources.documents.support import (
    answer_terms,
    coverage,
    find_quote,
    lacks_a_figure,
    supporting,
    supporting_anywhere,
)

SHORTEST_QUOTE_WORDS = 3
WELL_COVERED = 0.5
LONGEST_RANGE = 20
FEWEST_TERMS_OF_A_PART = 3
# Words in quotation marks.
_QUOTED = re.compile(r'"([^"]+)"|“([^”]+)”|「([^」]+)」')
# A citation inside an answer, such as [#3, #7], (passage #2) or [4].
_MARK = re.compile(r"[ \t]*(?:[\[(【](?:(?i:passages?) )?#\d|\[\d)[\d\s,#–-]*[\])】]")
# The number that a prompt puts before a passage.
_OWN_MARK = re.compile(r"^\[#\d+\] ", re.MULTILINE)
# A number or a range in a citation: its sign #, its first number and its last.
_NUMBERS = re.compile(r"(#?)(\d{1,9})(?:\]? ?[-–] ?\[?#?(\d{1,9}))?")
_ITEM_NUMBER = re.compile(r"^[ \t*#|]*\d{1,2}(?:[.)]\**| \|) ", re.MULTILINE)
# The model has seen no page number of the file, so any that it cites would mislead.
_PAGE = re.compile(r"\s*[(\[<](?:see |on |from )?(?:pages?|pp?\.) ?\d[\d\s,–-]*[)\]>]", re.IGNORECASE)
_PAGE_TAG = re.compile(r"<pages? [\d-]+>")
_GIST = re.compile(r"pages? \d[\d\s,–-]*", re.IGNORECASE)
_ALL_BOLD = re.compile(r"\A\*\*([^*]+)\*\*\Z")


@dataclass(frozen=True)
class Claim:
    """An answer, and what the model says that it rests on."""

    text: str
    cited: Sequence[Passage] = ()
    quotes: Sequence[str] = ()
    is_inferred: bool = False
    """Whether it is not meant to stand in the text in these words, as with a sum, a translation or an option."""
    cites_a_gist: bool = False

    @classmethod
    def of(cls, answer: str, citation: str, reading: Reading) -> "Claim":
        """Read a model's answer, and the passages that it cites: apart, in `citation`, or inside the answer."""
        cited_apart = _numbers_in(_GIST.sub("", citation))
        numbers = list(cited_apart)
        passages: list[Passage] = []
        if cited_apart or _MARK.search(answer):
            passages = citable(reading.passages)

        def take_out_citation(match: re.Match[str]) -> str:
            mark = match[0]
            marked = _numbers_in(mark)
            is_citation = max(marked, default=0) <= len(passages) and ("#" in mark or set(marked) <= set(cited_apart))
            # What the text itself has in brackets is no citation.
            if not is_citation or any(mark.strip() in passage.text for passage in reading.passages):
                return mark
            numbers.extend(marked)
            return ""

        text = _MARK.sub(take_out_citation, answer)
        text = _PAGE.sub("", text).strip()
        text = _ALL_BOLD.sub(r"\1", text)
        cited = [passages[number - 1] for number in dict.fromkeys(numbers) if 0 < number <= len(passages)]
        return cls(text or answer, cited, cites_a_gist=bool(_GIST.search(citation) or _PAGE.search(answer)))

    @property
    def content(self) -> str:
        """Return the text without the numbers of a list's items, which are not the source's figures."""
        return _ITEM_NUMBER.sub("", self.text) if "\n" in self.text else self.text


def cited_answer(claim: Claim | None, reading: Reading, question: str) -> Answer:
    """Return the claim as an answer, with its evidence and what was read for it. With no claim it is "not found"."""
    if claim is None:
        answer = Answer.of(steps=reading.steps)
    else:
        evidence = _find_evidence(claim, reading, question)
        answer = Answer.of([claim.text], evidence=[passage.evidence() for passage in evidence], steps=reading.steps)
        if not _is_supported(claim, [*evidence, *reading.passages], reading, question):
            answer.mark_unsupported()

    answer.is_free_text = True
    answer.read = [
        {"source": passage.document.name, "start": passage.start, "end": passage.end} for passage in reading.passages
    ]
    words_shown = count_words(_OWN_MARK.sub("", reading.text))
    words_in_all = sum(document.words for document in reading.documents)
    answer.measures = {"compression": 1 - words_shown / max(words_in_all, 1)}
    return answer


def quotations_in(text: str) -> list[str]:
    """Return what the text has in quotation marks, if it is long enough to be looked for."""
    quotes = ["".join(groups) for groups in _QUOTED.findall(text)]
    return [quote for quote in quotes if count_words(quote) >= SHORTEST_QUOTE_WORDS]


def _numbers_in(citation: str) -> list[int]:
    """Return the numbers cited. If some have the sign #, the others are something else, such as a sum's terms."""
    ranges = _NUMBERS.findall(citation)
    has_signs = any(sign for sign, _, _ in ranges)
    numbers: list[int] = []
    for sign, first, last in ranges:
        if sign or not has_signs:
            numbers += range(int(first), int(last or first) + 1)[:LONGEST_RANGE]
    return numbers


def _find_evidence(claim: Claim, reading: Reading, question: str) -> list[Passage]:
    """Return the passages that the claim quotes, and then the others that support it."""
    quoted = _find_quotes(claim, reading, question)
    if claim.cited:
        support = _check_citations(claim, reading, question)
    else:
        support = _match_words(claim.content, reading, question)
    return list(dict.fromkeys([*quoted, *_apart_from(quoted, support)]))


def _find_quotes(claim: Claim, reading: Reading, question: str) -> list[Passage]:
    """Return where the claim's quotations stand in the source, and warn of those that are not there."""
    wholes = [document.whole() for document in reading.documents]
    quoted = []
    for quote in [*claim.quotes, *quotations_in(claim.text)]:
        was_asked_for = quote in claim.quotes
        found = find_quote([*claim.cited, *reading.passages], quote) or find_quote(wholes, quote)
        if found:
            # A few words that the answer repeats say less than the passage that it cites for them.
            if was_asked_for or not any(found.overlaps(passage) for passage in claim.cited):
                quoted.append(found)
        elif was_asked_for or not (claim.is_inferred or fold(quote) in fold(question)):
            warn(f"The model quoted words that are not in the source, so they are not evidence: {clip(quote, 80)!r}")
    return quoted


def _check_citations(claim: Claim, reading: Reading, question: str) -> list[Passage]:
    """Return the cited passages, unless the answer is plainly not in them and plainly is in others."""
    answer = claim.content
    if not claim.is_inferred and (
        not coverage(claim.cited, question, answer) or lacks_a_figure(claim.cited, question, answer)
    ):
        cited_documents = {passage.document for passage in claim.cited}
        in_cited_documents = [passage for passage in reading.passages if passage.document in cited_documents]
        for found in (supporting(in_cited_documents, question, answer), _match_words(answer, reading, question)):
            if coverage(found, question, answer) == 1:
                return found

    evidence = []
    for passage in claim.cited:
        evidence += _narrow(passage, question, answer)
    if claim.cites_a_gist:
        evidence += _apart_from(evidence, supporting_anywhere(reading.documents, question, answer))
    return evidence


def _narrow(passage: Passage, question: str, answer: str) -> list[Passage]:
    """Return the passage's sentences that hold all of the answer, or else the whole passage."""
    if answer_terms(answer, question):
        sentences = supporting([passage], question, answer)
        if sentences and coverage(sentences, question, answer) == 1:
            return sentences
    return [passage]


def _match_words(answer: str, reading: Reading, question: str) -> list[Passage]:
    """Return the sentences that hold the answer's words. A stray word in common is not evidence."""
    found = supporting(reading.passages, question, answer)
    share = coverage(found, question, answer)
    # An answer may come from a gist, whose page was never opened.
    if share < WELL_COVERED and reading.text:
        elsewhere = supporting_anywhere(reading.documents, question, answer)
        share_elsewhere = coverage(elsewhere, question, answer)
        if share_elsewhere > share:
            found = elsewhere
            share = share_elsewhere
    if share >= WELL_COVERED or share * len(answer_terms(answer, question)) >= FEWEST_TERMS_OF_A_PART:
        return found
    return []


def _apart_from(taken: Sequence[Passage], passages: Sequence[Passage]) -> list[Passage]:
    """Return those of the passages that overlap none of `taken`."""
    return [passage for passage in passages if not any(passage.overlaps(other) for other in taken)]


def _is_supported(claim: Claim, passages: list[Passage], reading: Reading, question: str) -> bool:
    """Tell whether the passages bear the claim out.

    Words can only refute an answer that claims to be the text's own, and one that cites may be reworded.
    """
    if claim.is_inferred:
        return True
    if _makes_up_a_figure(claim.content, passages, reading, question):
        return False
    share = coverage(passages, question, claim.content)
    return share > 0 if claim.cited else share >= WELL_COVERED


def _makes_up_a_figure(answer: str, passages: list[Passage], reading: Reading, question: str) -> bool:
    """Tell whether the answer has a figure that is not in the passages, nor in a gist that has it from the text."""
    if not lacks_a_figure(passages, question, answer):
        return False
    text_shown = _PAGE_TAG.sub("", _OWN_MARK.sub("", reading.text))
    if lacks_a_figure(passages, f"{question} {text_shown}", answer):
        return True
    return lacks_a_figure([document.whole() for document in reading.documents], question, answer)
