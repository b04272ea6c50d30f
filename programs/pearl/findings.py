"""What a plan's steps found in a text, and the passages that bear it out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sourcewise.core.answer import Answer
from sourcewise.core.text import one_line
from sourcewise.programs.citing import WELL_COVERED, Claim, cited_answer
from sourcewise.programs.searching import in_turn
from sourcewise.programs.texts import Reading, cut_to, first_that_fit, in_order, text_of, window
from sourcewise.signatures.pearl import A_FINDING, SOME_FINDINGS
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.search import search
from sourcewise.sources.documents.support import answer_terms, coverage, find_quote, lacks_a_figure, supporting

FINDINGS_SHARE_OF_WINDOW = 0.125
TERMS_OF_A_NEAR_SENTENCE = 2
"""One word in common may be chance."""
PASSAGES_FOR_MAPPING = 4
WORDS_IN_A_PASSAGE = 100


@dataclass(frozen=True)
class Finding:
    """What a step was asked, the text that it read, and what it claims of that. With no claim it found nothing."""

    position: int
    """The step's place in its plan."""
    topic: str
    """The step's instruction, or else its action."""
    asked: str
    """The same, with the arguments."""
    reading: Reading
    claim: Claim | None = None


def in_words_of_the_text(claim: Claim, reading: Reading, asked: str, *, loosely: bool = False) -> Claim:
    """Return the claim as the sentences that it retells: those that hold half of its words, or `loosely` a few.

    It stays as it is if it quotes the text already, or says what no sentence does, as a sum or an inference may.
    """
    said = claim.content
    own_terms = answer_terms(said, asked)
    if claim.is_inferred or not own_terms or find_quote(reading.passages, said):
        return claim
    least_coverage = WELL_COVERED
    if loosely:
        least_coverage = min(least_coverage, TERMS_OF_A_NEAR_SENTENCE / len(own_terms))
    sentences = supporting(claim.cited or reading.passages, asked, said)
    if coverage(sentences, asked, said) < least_coverage or lacks_a_figure(sentences, asked, said):
        return claim
    sentences = in_order(reading.documents, sentences)
    return replace(claim, text=" ".join(one_line(sentence.text) for sentence in sentences), cited=sentences)


def notes_for_concluding(findings: Sequence[Finding], question: str) -> str:
    """Return what a small model is told of its findings: the nearest sentences, however loosely it retold them.

    Shown its own words, it would repeat them, with any mistake that they hold.
    """
    lines = []
    for finding in _in_plan_order(findings):
        if finding.claim:
            claim = in_words_of_the_text(finding.claim, finding.reading, finding.topic, loosely=True)
            found = cut_to(claim.text, int(window() * FINDINGS_SHARE_OF_WINDOW / len(findings)))
            lines.append(A_FINDING.format(asked=finding.topic, found=found))
    if not lines:
        return ""
    return SOME_FINDINGS.format(findings="\n".join(lines), question=question)


def passages_behind(
    answer: str, findings: Sequence[Finding], documents: list[Document], question: str, max_tokens: int
) -> str:
    """Return, of what the steps read, the few passages that an answer and their findings most speak of."""
    read = _passages_read(findings, documents)
    said = [answer]
    said += [f"{finding.topic} {finding.claim.text}" for finding in _in_plan_order(findings) if finding.claim]
    rankings = []
    for text in said:
        found = search(documents, f"{question} {text}", WORDS_IN_A_PASSAGE)
        rankings.append([passage for passage in found if any(map(passage.overlaps, read))])
    passages = in_turn(*rankings)[:PASSAGES_FOR_MAPPING]
    return text_of(documents, first_that_fit(documents, passages, max_tokens))


def _passages_read(findings: Sequence[Finding], documents: list[Document]) -> list[Passage]:
    return in_order(documents, [passage for finding in findings for passage in finding.reading.passages])


def _in_plan_order(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.position)


def cited_findings(
    joined_outputs: Answer, findings: Sequence[Finding], documents: list[Document], question: str, choices: list[str]
) -> Answer:
    """Return the plan's answer, with all that its steps read and cited."""
    longest_text = max((finding.reading.text for finding in findings), key=len, default="")
    all_read = Reading(documents, longest_text, _passages_read(findings, documents))
    if not joined_outputs.values:
        return cited_answer(None, all_read, question)

    claims = [finding.claim for finding in findings if finding.claim]
    cited = {passage for claim in claims for passage in claim.cited}
    cites_an_inference = bool(cited) and any(claim.is_inferred for claim in claims)
    joined_claim = Claim(
        joined_outputs.answer,
        # Steps finish in any order.
        cited=sorted(cited, key=lambda passage: (documents.index(passage.document), passage.start)),
        is_inferred=bool(choices) or cites_an_inference,
        cites_a_gist=any(claim.cites_a_gist for claim in claims),
    )
    return cited_answer(joined_claim, all_read, question)


def with_cited_findings(answer: Answer, findings: Sequence[Finding]) -> Answer:
    """Return the answer of a plan with tables, with the evidence of those steps that read the text itself.

    Each is checked against what it was asked too, since that holds the rows that it was given.
    """
    for finding in findings:
        cited = cited_answer(finding.claim, finding.reading, finding.asked)
        answer.evidence += [item for item in cited.evidence if item not in answer.evidence]
        answer.warnings += cited.warnings
    return answer
