"""What a plan's steps found in a text, and the passages that bear it out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sourcewise.core.answer import Answer
from sourcewise.core.text import one_line
from sourcewise.programs.citing import WELL_COVERED, Claim, cited_answer
from sourcewise.programs.texts import Reading, in_order
from sourcewise.sources.documents.document import Document
from sourcewise.sources.documents.support import answer_terms, coverage, find_quote, lacks_a_figure, supporting


@dataclass(frozen=True)
class Finding:
    """What a step was asked, the text that it read, and what it claims of that. With no claim it found nothing."""

    asked: str
    reading: Reading
    claim: Claim | None = None


def in_words_of_the_text(claim: Claim, reading: Reading, asked: str) -> Claim:
    """Return the claim as the sentences that it retells.

    It stays as it is if it quotes the text already, or says what no sentence does, as a sum or an inference may.
    """
    said = claim.content
    if claim.is_inferred or not answer_terms(said, asked) or find_quote(reading.passages, said):
        return claim
    sentences = supporting(claim.cited or reading.passages, asked, said)
    if coverage(sentences, asked, said) < WELL_COVERED or lacks_a_figure(sentences, asked, said):
        return claim
    sentences = in_order(reading.documents, sentences)
    return replace(claim, text=" ".join(one_line(sentence.text) for sentence in sentences), cited=sentences)


def cited_findings(
    joined_outputs: Answer, findings: Sequence[Finding], documents: list[Document], question: str, choices: list[str]
) -> Answer:
    """Return the plan's answer, with all that its steps read and cited."""
    readings = [finding.reading for finding in findings]
    passages = in_order(documents, [passage for reading in readings for passage in reading.passages])
    longest_text = max((reading.text for reading in readings), key=len, default="")
    all_read = Reading(documents, longest_text, passages)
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
