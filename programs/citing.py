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
_QUOTED = re.compile(r'"([^"]+)"|“([^”]+)”|「([^」]+)」')
_MARK = re.compile(r"[ \t]*(?:[\[(【](?:(?i:passages?) )?#\d|\[\d)[\d\s,#–-]*[\])】]")
_OWN_MARK = re.compile(r"^\[#\d+\] ", re.MULTILINE)
_NUMBERS = re.compile(r"(#?)(\d{1,9})(?:\]? ?[-–] ?\[?#?(\d{1,9}))?")
_ITEM_NUMBER = re.compile(r"^[ \t*#|]*\d{1,2}(?:[.)]\**| \|) ", re.MULTILINE)
# The model has seen no page number of the file, so any that it cites would mislead.
_PAGE = re.compile(r"\s*[(\[<](?:see |on |from )?(?:pages?|pp?\.) ?\d[\d\s,–-]*[)\]>]", re.IGNORECASE)
_PAGE_TAG = re.compile(r"<pages? [\d-]+>")
_GIST = re.compile(r"pages? \d[\d\s,–-]*", re.IGNORECASE)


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
    def of(cls, said: str, citation: str, reading: Reading) -> "Claim":
        """Passages may be cited apart or inside the answer. What the text itself has in brackets is no citation."""
        apart = _numbers_in(_GIST.sub("", citation))
        numbers, passages = list(apart), citable(reading.passages) if apart or _MARK.search(said) else []

        def without_it(mark: re.Match[str]) -> str:
            own = _numbers_in(mark[0])
            is_ours = max(own, default=0) <= len(passages) and ("#" in mark[0] or set(own) <= set(apart))
            if not is_ours or any(mark[0].strip() in each.text for each in reading.passages):
                return mark[0]
            numbers.extend(own)
            return ""

        text = re.sub(r"\A\*\*([^*]+)\*\*\Z", r"\1", _PAGE.sub("", _MARK.sub(without_it, said)).strip())
        cited = [passages[number - 1] for number in dict.fromkeys(numbers) if 0 < number <= len(passages)]
        return cls(text or said, cited, cites_a_gist=bool(_GIST.search(citation) or _PAGE.search(said)))

    @property
    def content(self) -> str:
        """The text without the numbers of a list's items, which are not the source's figures."""
        return _ITEM_NUMBER.sub("", self.text) if "\n" in self.text else self.text


def _numbers_in(citation: str) -> list[int]:
    """If some have the sign #, the others are something else, such as a sum's terms."""
    found = _NUMBERS.findall(citation)
    found = [each for each in found if each[0]] or found
    return [number for _, first, last in found for number in range(int(first), int(last or first) + 1)[:LONGEST_RANGE]]


def quotations_in(text: str) -> list[str]:
    quoted = ("".join(groups) for groups in _QUOTED.findall(text))
    return [quote for quote in quoted if count_words(quote) >= SHORTEST_QUOTE_WORDS]


def cited_answer(claim: Claim | None, reading: Reading, question: str, steps: list[str]) -> Answer:
    """The answer with its evidence, what was read for it, and how much of the text that spared."""
    evidence = _evidence(claim, reading, question) if claim else []
    answer = Answer.of([claim.text] if claim else [], evidence=[each.evidence() for each in evidence], steps=steps)
    if claim and not _is_supported(claim, [*evidence, *reading.passages], reading, question):
        answer.mark_unsupported()
    answer.read = [{"source": each.document.name, "start": each.start, "end": each.end} for each in reading.passages]
    words = sum(document.words for document in reading.documents)
    answer.measures = {"compression": 1 - count_words(_OWN_MARK.sub("", reading.text)) / max(words, 1)}
    return answer


def _evidence(claim: Claim, reading: Reading, question: str) -> list[Passage]:
    wholes, quoted = [document.whole() for document in reading.documents], []
    for quote in [*claim.quotes, *quotations_in(claim.text)]:
        if found := find_quote([*claim.cited, *reading.passages], quote) or find_quote(wholes, quote):
            # A few words that the answer repeats say less than the passage that it cites for them.
            quoted += [found] * (quote in claim.quotes or not any(map(found.overlaps, claim.cited)))
        elif quote in claim.quotes or not (claim.is_inferred or fold(quote) in fold(question)):
            warn(f"The model quoted words that are not in the source, so they are not evidence: {clip(quote, 80)!r}")
    support = _checked(claim, reading, question) if claim.cited else _matched(claim.content, reading, question)
    return list(dict.fromkeys([*quoted, *(each for each in support if not any(map(each.overlaps, quoted)))]))


def _checked(claim: Claim, reading: Reading, question: str) -> list[Passage]:
    """The cited passages, unless the answer is plainly not in them and plainly is in others."""
    said, cited = claim.content, claim.cited
    if not claim.is_inferred and (not coverage(cited, question, said) or lacks_a_figure(cited, question, said)):
        documents = {each.document for each in cited}
        for found in (
            supporting([each for each in reading.passages if each.document in documents], question, said),
            _matched(said, reading, question),
        ):
            if coverage(found, question, said) == 1:
                return found
    from_gists = supporting_anywhere(reading.documents, question, said) if claim.cites_a_gist else []
    narrowed = [part for passage in cited for part in _narrowed(passage, question, said)]
    return [*narrowed, *(each for each in from_gists if not any(map(each.overlaps, narrowed)))]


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


def _is_supported(claim: Claim, passages: list[Passage], reading: Reading, question: str) -> bool:
    """Words can only refute an answer that claims to be the text's own, and one that cites may be reworded."""
    if claim.is_inferred:
        return True
    share = coverage(passages, question, claim.content)
    # A figure may come from a gist, if that has it from the text.
    is_made_up = lacks_a_figure(passages, question, claim.content) and (
        lacks_a_figure(passages, f"{question} {_PAGE_TAG.sub('', _OWN_MARK.sub('', reading.text))}", claim.content)
        or lacks_a_figure([document.whole() for document in reading.documents], question, claim.content)
    )
    return (share > 0 if claim.cited else share >= WELL_COVERED) and not is_made_up
