"""The evidence for an answer from documents: what the model cites, checked by code, or else what holds its words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sourcewise.core.answer import Answer
from sourcewise.core.text import clip, count_words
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
FEWEST_TERMS_OF_A_PART = 3
_QUOTED = re.compile(r'"([^"]+)"|“([^”]+)”|「([^」]+)」')
_MARK = re.compile(r"[ \t]*\[#\d[\d\s,#–-]*\]")
_NUMBERS = re.compile(r"(\d{1,9})(?:\]? ?[-–] ?\[?#?(\d{1,9}))?")
# The model has seen no page number of the file, so any that it cites would mislead.
_PAGE = re.compile(r"\s*[(\[<](?:see |on |from )?(?:pages?|pp?\.) ?\d[\d\s,–-]*[)\]>]", re.IGNORECASE)


@dataclass(frozen=True)
class Claim:
    """An answer, and what the model says that it rests on."""

    text: str
    cited: Sequence[Passage] = ()
    quotes: Sequence[str] = ()
    is_inferred: bool = False
    """Whether it is not meant to stand in the text in these words, as with a sum, a translation or an option."""

    @classmethod
    def of(cls, said: str, numbers: str, reading: Reading, *, is_inferred: bool = False) -> "Claim":
        """Passages may be cited apart or inside the answer. A number that no passage has is passed over."""
        listed = _NUMBERS.findall(" ".join([numbers, *_MARK.findall(said)]))
        passages = citable(reading.passages) if listed else []
        cited = (each for first, last in listed for each in passages[max(int(first), 1) - 1 : int(last or first)])
        return cls(without_citations(said) or said, list(dict.fromkeys(cited)), is_inferred=is_inferred)


def without_citations(text: str) -> str:
    return _PAGE.sub("", _MARK.sub("", text)).strip()


def quotations_in(text: str) -> list[str]:
    quoted = ("".join(groups) for groups in _QUOTED.findall(text))
    return [quote for quote in quoted if count_words(quote) >= SHORTEST_QUOTE_WORDS]


def cited_answer(claim: Claim | None, reading: Reading, question: str, steps: list[str]) -> Answer:
    """The answer with its evidence, what was read for it, and how much of the text that spared."""
    evidence = _evidence(claim, reading, question) if claim else []
    answer = Answer.of([claim.text] if claim else [], evidence=[each.evidence() for each in evidence], steps=steps)
    if claim and not _is_supported(claim, [*evidence, *reading.passages], question):
        answer.mark_unsupported()
    answer.read = [{"source": each.document.name, "start": each.start, "end": each.end} for each in reading.passages]
    words = sum(document.words for document in reading.documents)
    answer.measures = {"compression": 1 - count_words(_MARK.sub("", reading.text)) / max(words, 1)}
    return answer


def _evidence(claim: Claim, reading: Reading, question: str) -> list[Passage]:
    wholes, quoted = [document.whole() for document in reading.documents], []
    for quote in [*claim.quotes, *quotations_in(claim.text)]:
        if found := find_quote([*claim.cited, *reading.passages], quote) or find_quote(wholes, quote):
            quoted.append(found)
        elif quote in claim.quotes or not claim.is_inferred:
            warn(f"The model quoted words that are not in the source, so they are not evidence: {clip(quote, 80)!r}")
    support = _checked(claim, reading, question) if claim.cited else _matched(claim.text, reading, question)
    return list(dict.fromkeys([*quoted, *(each for each in support if not any(map(each.overlaps, quoted)))]))


def _checked(claim: Claim, reading: Reading, question: str) -> list[Passage]:
    """The cited passages, unless the answer is plainly not in them and plainly is in others that were read."""
    said, cited = claim.text, claim.cited
    if not claim.is_inferred and (not coverage(cited, question, said) or lacks_a_figure(cited, question, said)):
        documents = {each.document for each in cited}
        for passages in ([each for each in reading.passages if each.document in documents], reading.passages):
            if coverage(found := supporting(passages, question, said), question, said) == 1:
                return found
    return [part for passage in cited for part in _narrowed(passage, question, said)]


def _narrowed(passage: Passage, question: str, said: str) -> list[Passage]:
    found = supporting([passage], question, said) if answer_terms(said, question) else []
    return found if found and coverage(found, question, said) == 1 else [passage]


def _matched(said: str, reading: Reading, question: str) -> list[Passage]:
    """With nothing cited, the sentences that hold the answer's words. A stray word in common is not evidence."""
    found = supporting(reading.passages, question, said)
    # An answer may come from a gist, whose page was never opened.
    if coverage(found, question, said) < WELL_COVERED and reading.text:
        elsewhere = supporting_anywhere(reading.documents, question, said)
        found = max(found, elsewhere, key=lambda each: coverage(each, question, said))
    share = coverage(found, question, said)
    return found if share >= WELL_COVERED or share * len(answer_terms(said, question)) >= FEWEST_TERMS_OF_A_PART else []


def _is_supported(claim: Claim, passages: list[Passage], question: str) -> bool:
    """Words can only refute an answer that claims to be the text's own, and one that cites may be reworded."""
    if claim.is_inferred:
        return True
    share = coverage(passages, question, claim.text)
    return (share > 0 if claim.cited else share >= WELL_COVERED) and not lacks_a_figure(passages, question, claim.text)
