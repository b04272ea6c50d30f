"""Keeping the secrets that one step of a plan finds out of the prompts of later steps."""

from collections.abc import Callable
from dataclasses import replace

from sourcewise.core.answer import Answer, in_words
from sourcewise.core.evidence import QueryEvidence
from sourcewise.core.sensitive import secrets_behind, secrets_of
from sourcewise.lm.context import QUESTION
from sourcewise.lm.withholding import withholding
from sourcewise.programs.pearl.executor import Task
from sourcewise.programs.pearl.plan import CALCULATE, QUERY
from sourcewise.programs.queries import result_of

MOST_ROWS_QUOTED = 1000
"""More than a step's question can hold."""


def keeping_secrets(carry_out: Callable[[Task], Answer], task: Task) -> Answer:
    """Carry out a step with stand-ins for its inputs' secrets. Its output lists them, for the steps after it."""
    secrets: set[str] = set()
    for given in task.inputs.values():
        secrets.update(given.secrets)
        is_only_queried = task.step.action == QUERY and len(given.values) > 1
        if not is_only_queried:
            secrets |= secret_values(given)
    with withholding(secrets):
        output = carry_out(task)
    if task.step.action == CALCULATE and any(map(secret_values, task.inputs.values())):
        secrets.update(map(str, output.values))
    if secrets:
        output.secrets = sorted(secrets.union(output.secrets))
    return output


def secret_values(output: Answer) -> set[str]:
    """Return the secrets among an output's values, also in the rows that its evidence leaves out."""
    question = QUESTION.get().text or ""
    secrets = secrets_of(output, question)
    query = output.evidence[0] if output.evidence else None
    if isinstance(query, QueryEvidence) and query.columns == output.columns:
        rows = [list(row) for row in result_of(output).rows[:MOST_ROWS_QUOTED]]
        secrets |= secrets_behind([replace(query, rows=rows)], question)
    text = in_words(output.values, MOST_ROWS_QUOTED)
    return {secret for secret in secrets if secret in text}
