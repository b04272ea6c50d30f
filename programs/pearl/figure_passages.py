"""The passages behind extracted figures, for the query that uses them. A bare 9000 does not say "net of refunds"."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sourcewise.core.sensitive import is_sensitive, without_secrets
from sourcewise.core.text import clip, one_line, words
from sourcewise.programs.texts import tokens_in, window
from sourcewise.signatures.table_steps import A_FIGURE_AND_ITS_PASSAGE, BEHIND_THE_FIGURES, OTHER_WORDINGS

MOST_WORDINGS_OF_A_FIELD = 6
LONGEST_PASSAGE = 300
MOST_TOKENS = 1000
SHARE_OF_WINDOW = 0.125

CellRecord = Mapping[str, Any]
"""One of an answer's `cells`."""


def passages_behind_figures(cells: Sequence[CellRecord]) -> str:
    """Return a figure and its passage for each of a field's commonest wordings, as far as they fit."""
    examples = _one_for_each_wording(cells)
    if not examples:
        return ""
    secrets = [str(cell["value"]) for cell in cells if is_sensitive(cell["field"], cell["value"])]
    for most in range(MOST_WORDINGS_OF_A_FIELD, 0, -1):
        shown = []
        for field, own in examples.items():
            shown += [_with_its_passage(cell, secrets) for cell in own[:most]]
            if len(own) > most:
                shown.append(OTHER_WORDINGS.format(field=field, count=len(own) - most))
        text = BEHIND_THE_FIGURES.format(passages="; ".join(shown))
        if tokens_in(text) <= min(MOST_TOKENS, window() * SHARE_OF_WINDOW):
            return text
    return ""


def _one_for_each_wording(cells: Sequence[CellRecord]) -> dict[str, list[CellRecord]]:
    """Return cells for each field of numbers, the commonest wording's first. Numbers are no part of a wording."""
    alike = defaultdict(list)
    for cell in cells:
        is_a_figure = type(cell["value"]) in (int, float) and not is_sensitive(cell["field"], cell["value"])
        if is_a_figure and cell["passage"]:
            wording = tuple(filter(str.isalpha, words(cell["passage"]["text"])))
            alike[cell["field"], wording].append(cell)
    examples = defaultdict(list)
    for first, *_ in sorted(alike.values(), key=len, reverse=True):
        examples[first["field"]].append(first)
    return examples


def _with_its_passage(cell: CellRecord, secrets: Sequence[str]) -> str:
    passage = clip(without_secrets(one_line(cell["passage"]["text"]), secrets), LONGEST_PASSAGE)
    return A_FIGURE_AND_ITS_PASSAGE.format(field=cell["field"], value=cell["value"], passage=passage)
