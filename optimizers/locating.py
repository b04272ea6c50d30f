"""Having the teacher find the passage behind an answer that its document puts in other words."""

from collections.abc import Sequence

import dspy

from sourcewise.lm.errors import passing_over_a_failed_call
from sourcewise.lm.providers import concurrently
from sourcewise.lm.stage import Stage
from sourcewise.optimizers.job import Job
from sourcewise.programs.profile import profile_of
from sourcewise.programs.texts import source_text
from sourcewise.scoring.examples import gold_of
from sourcewise.scoring.finding import documents_of, gold_passages
from sourcewise.signatures.optimizing import LocateAnswer
from sourcewise.sources.documents.document import Passage
from sourcewise.sources.documents.support import find_quote


def with_passages(examples: Sequence[dspy.Example], job: Job, most_calls: int) -> list[dspy.Example]:
    """Return the examples whose gold passage is known: to code, or from a quotation by a capable teacher."""
    known = []
    unknown = []
    for example in examples:
        if gold_passages(example):
            known.append(example)
        elif gold_of(example) and len(documents_of(example)) == 1:
            unknown.append(example)

    with job.teaching():
        if job.teacher and profile_of().name == "capable":
            known += [example for example in concurrently(_located, unknown[:most_calls]) if example is not None]
    return known


def _located(example: dspy.Example) -> dspy.Example | None:
    """Return the example with the span that the teacher quotes, if the document fits its window and has those words."""
    (document,) = documents_of(example)
    stage = Stage(LocateAnswer)
    inputs = {
        "text": source_text([document], document.text),
        "question": example["question"],
        "answer": gold_of(example)[0],
    }
    sentence = None
    if stage.token_budget(**inputs) >= 0:
        with passing_over_a_failed_call():
            sentence = stage(**inputs).sentence
    passage = find_quote([Passage(document, 0, len(document.text))], sentence or "")
    if passage is None:
        return None
    return example.copy(spans=[[passage.start, passage.end]]).with_inputs(*example.inputs().keys())
