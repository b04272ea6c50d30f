"""Labels for extraction: each right cell, with the sentence of its file that holds it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import dspy

from sourcewise.core.sequences import interleaved
from sourcewise.core.text import count_words
from sourcewise.lm.module import stage_in
from sourcewise.lm.pool import ORIGIN
from sourcewise.optimizers.pools import Demo, add_to_pool
from sourcewise.programs.extract import Cell, Extract, Field
from sourcewise.programs.extract.checking import Reply, checked_cell
from sourcewise.programs.extract.demonstrations import demonstration_of
from sourcewise.programs.extract.program import fields_in
from sourcewise.programs.extract.values import Conventions
from sourcewise.scoring.examples import gold_of
from sourcewise.scoring.finding import documents_of
from sourcewise.sources.documents.document import Document
from sourcewise.sources.documents.support import terms

LONGEST_EXCERPT_WORDS = 80
FEWEST_TERMS_OF_A_VERDICT = 2


def label_cells(program: dspy.Module, trainset: Sequence[dspy.Example]) -> int:
    """Give each `extract` program in the module its demonstrations, and return how many cells gave one."""
    extracting = [module for _, module in program.named_sub_modules(Extract)]
    if not extracting:
        return 0
    # A call shows a field's first demonstrations. They take turns by kind, so that those are not all of one.
    by_kind: dict[tuple[str, str], list[Demo]] = defaultdict(list)
    for example in trainset:
        documents = documents_of(example)
        fields = fields_in(example["question"])
        if len(documents) != 1 or len(fields) != 1:
            continue
        cell = _right_cell(fields[0], gold_of(example), documents[0])
        demo = demonstration_of(fields[0], cell, documents[0])
        if demo and count_words(demo["excerpt"]) <= LONGEST_EXCERPT_WORDS:
            kind = str(cell.value) if fields[0].type == "boolean" else cell.status
            by_kind[fields[0].name, kind].append({**demo, ORIGIN: documents[0].id})

    demos = interleaved(by_kind.values())
    for module in extracting:
        add_to_pool(stage_in(module.document.extractor.extract), demos)
    return len(demos)


def _right_cell(field: Field, answers: list[str], document: Document) -> Cell:
    """Return a gold answer as a cell, with its passage if code can find that."""
    reply = Reply(answers[0] if answers else None)
    cell = checked_cell(reply, field, [document.whole()], Conventions(document.text))
    # Only shared words lead to the sentence behind a yes or no, and one stray word would teach a guess.
    if field.type == "boolean" and cell.passage:
        shared = terms(cell.passage.text) & terms(field.words)
        if len(shared) < FEWEST_TERMS_OF_A_VERDICT:
            return replace(cell, passage=None)
    return cell
