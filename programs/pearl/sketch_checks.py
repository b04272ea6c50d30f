"""The signs, once its plan has run, that a sketch named the wrong fields."""

import re
from collections import Counter
from collections.abc import Sequence

from sourcewise.core.answer import Answer
from sourcewise.core.certainty import Certainty
from sourcewise.core.evidence import QueryEvidence
from sourcewise.core.text import fold
from sourcewise.programs.pearl.executor import Execution, cells_of
from sourcewise.sources.documents.document import Document

CHANCE_WITH_AN_IDLE_FIELD = 0.3
"""Such a field is at times only one too many. More often the query has dropped a condition, or found nothing."""


def in_files_but_in_no_cell(texts: Sequence[str], documents: Sequence[Document], execution: Execution) -> list[str]:
    """Return those of these folded texts that some file has, though nothing that was extracted does."""
    cells = [fold(str(cell["value"])) for cell in cells_of(execution.outputs())]
    unfound = [text for text in texts if not any(text in cell for cell in cells)]
    return [text for text in unfound if any(text in fold(document.text) for document in documents)]


def certainty_given_idle_fields(answer: Answer) -> Certainty:
    """Return the answer's certainty, which is low if it found nothing, or if a field is unused or mostly empty."""
    is_in_doubt = answer.status == "not_found" or _has_an_idle_field(answer)
    if not (is_in_doubt and answer.certainty.is_known):
        return answer.certainty
    return Certainty.of_all([answer.certainty, Certainty.of_chance(CHANCE_WITH_AN_IDLE_FIELD)])


def _has_an_idle_field(answer: Answer) -> bool:
    cells = cells_of([answer])
    queries = [item for item in answer.evidence if isinstance(item, QueryEvidence)]
    used = " ".join(word for query in queries for word in (query.sql, *query.columns)).lower()
    files = Counter(cell["field"] for cell in cells)
    filled = Counter(cell["field"] for cell in cells if cell["value"] is not None)
    for field, count in files.items():
        # A question on which files give a field may well expect few.
        asks_if_given = re.search(rf"count\(\W?{re.escape(field)}\W?\)|{re.escape(field)}\W? is (not )?null", used)
        fewest = 1 if asks_if_given else count / 2
        if field not in used or filled[field] < fewest:
            return True
    return False
