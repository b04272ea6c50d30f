"""What a cell teaches: the demonstrations that optimizers keep of extraction."""

import dspy

from sourcewise.lm.context import QUESTION
from sourcewise.lm.stage import inputs_in_trace
from sourcewise.programs.extract.checking import passage_about, wording_in
from sourcewise.programs.extract.fields import Field
from sourcewise.programs.extract.stage import VALUE, demonstration
from sourcewise.programs.extract.table import Cell
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.splitting import shown


def demonstration_of(field: Field, cell: Cell, document: Document) -> dict[str, str] | None:
    """Return what a cell teaches: its value in its passage, or that the likeliest passage has none."""
    if cell.status == "missing":
        nearest = passage_about(field, [document.whole()])
        return demonstration(field, shown(nearest), None) if nearest else None
    if cell.value is None or cell.passage is None:
        return None
    passage = Passage(document, cell.passage.start, cell.passage.end)
    if field.type == "boolean":
        return demonstration(field, shown(passage), "yes" if cell.value else "no")
    wording = wording_in(passage, cell.value, field)
    if wording is None and field.type == "date":  # it would teach a model to make up a year
        return None
    return demonstration(field, shown(passage), wording or str(cell.value))


def complete_trace(prediction: dspy.Prediction, field: Field, cell: Cell, document: Document) -> None:
    """Give a scored call's entry in DSPy's trace the form of a demonstration, which optimizers make of it."""
    if not QUESTION.get().is_scored:
        return
    inputs = inputs_in_trace(prediction)
    if inputs is None:
        return
    demo = demonstration_of(field, cell, document)
    if demo:
        prediction[VALUE] = demo.pop(VALUE)
        inputs.update(demo)
