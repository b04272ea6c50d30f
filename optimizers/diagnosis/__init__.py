"""Finding the stage that a wrong answer is due to.

Every call that could have decided the answer starts as a suspect. Checks compare the calls with the question's labels,
and blame one or clear some. If the suspects that are left are all of one stage, it is at fault. Otherwise a teacher
judges them, and with no teacher the fault is `unknown`.

    inquiry.py      the suspects, and `Fault`
    documents.py    what was read, and the mapping to an option
    plans.py        a plan and its steps
    tables.py       queries, and the reading of a table
    graphs.py       paths and operations
    judging.py      the teacher's verdict
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import dspy

from sourcewise.core.errors import SourcewiseError
from sourcewise.optimizers.diagnosis.documents import check_mapping, check_reading, check_wording
from sourcewise.optimizers.diagnosis.graphs import check_graph
from sourcewise.optimizers.diagnosis.inquiry import Fault, Inquiry
from sourcewise.optimizers.diagnosis.judging import judge
from sourcewise.optimizers.diagnosis.plans import check_plan, check_steps
from sourcewise.optimizers.diagnosis.tables import check_cells, check_data_shown, check_queries, check_tables_selected
from sourcewise.programs.base import needs_a_plan
from sourcewise.scoring.loop import Outcome
from sourcewise.sources.opening import open_sources

__all__ = ["Fault", "diagnose"]

Check = Callable[[Inquiry], Fault | None]

_CHECKS: dict[str, tuple[Check, ...]] = {
    "document": (check_mapping, check_plan, check_steps, check_reading, check_wording),
    "table": (check_mapping, check_tables_selected, check_queries, check_cells, check_data_shown),
    "database": (check_mapping, check_tables_selected, check_queries),
    "graph": (check_mapping, check_graph, check_data_shown),
}
_CHECKS_ACROSS_SOURCES: tuple[Check, ...] = (check_mapping, check_plan)
_CHECKS_BY_WORDS = (check_mapping, check_steps)
"""These go by the words that a reply has. A teacher can tell what it means, and so takes their place if it replies."""


def diagnose(program: Any, example: Any, outcome: Outcome, teacher: dspy.BaseLM | None = None) -> Fault:
    """Return the fault behind a wrong answer or an error. The teacher gets one call, if code cannot settle it."""
    inquiry = Inquiry(program, example, outcome)
    if outcome.error is not None and outcome.stages and outcome.stages[-1].error:
        return inquiry.blame(outcome.stages[-1], outcome.error)
    if outcome.details.get("status") == "ambiguous":
        return inquiry.fault("unknown", "The source or the question can be read in several ways, so none was chosen.")

    for check in _checks_for(example):
        if teacher and check in _CHECKS_BY_WORDS:
            continue
        # A check whose source is out of reach proves nothing.
        with suppress(SourcewiseError):
            fault = check(inquiry)
            if fault:
                return fault

    if inquiry.has_one_suspect():
        return inquiry.blame(inquiry.suspects[-1], outcome.error or "No other stage could have made the answer wrong.")
    if outcome.error is not None:
        return inquiry.fault("error", outcome.error)
    if teacher and inquiry.suspects:
        return judge(inquiry, teacher) or diagnose(program, example, outcome)
    return inquiry.unsettled()


def _checks_for(example: Any) -> tuple[Check, ...]:
    sources = open_sources(example["source"])
    if needs_a_plan(sources):
        return _CHECKS_ACROSS_SOURCES
    return _CHECKS[sources[0].kind]
