"""The pages that show what changed between two runs: the questions gained and lost, and the prompts."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sourcewise.core.text import as_markdown, clip
from sourcewise.experiments.markdown import code_block, markdown_link, markdown_table
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.prompts import linked_versions, prompt_page
from sourcewise.experiments.tracking.results import answer_in_a_cell, gained_by, gold_in_a_cell, in_a_cell, lost_by
from sourcewise.experiments.tracking.traces import trace_pages
from sourcewise.experiments.tracking.tracked_run import Target
from sourcewise.scoring.loop import Outcome

QUESTIONS_PAGE = "gained_and_lost.md"
PROMPTS_PAGE = "changed_prompts.md"
MOST_QUESTIONS_LISTED = 200
LONGEST_CELL = 160
ID_CHARACTERS_SHOWN = 8
_OTHER_COLUMNS = ("change", "question", "gold", "id")


def column_names(a: Run, b: Run) -> tuple[str, str]:
    """Return the names under which two runs' answers stand. Their ids are added where a name alone would mislead."""
    if a.name != b.name and a.name not in _OTHER_COLUMNS and b.name not in _OTHER_COLUMNS:
        return a.name, b.name
    return f"{a.name} {a.run_id[:ID_CHARACTERS_SHOWN]}", f"{b.name} {b.run_id[:ID_CHARACTERS_SHOWN]}"


def find_run(target: Target, run: Run) -> Any:
    """Return MLflow's record of a run, or None if it was tracked in another store."""
    from mlflow import MlflowException

    try:
        return target.client.get_run(run.run_id)
    except MlflowException:
        return None


def log_questions_page(target: Target, a: Run, b: Run) -> str:
    """Log a page of the questions that `b` lost and gained, each linked to its worse answer's trace. Return a link."""
    name_a, name_b = column_names(a, b)
    header = ["Question", "Gold", name_a, name_b]
    lost = lost_by(a, b)
    gained = gained_by(a, b)
    paragraphs = []
    if lost:
        paragraphs += _section(f"{name_b} lost {len(lost):,}", header, lost, _trace_pages(target, b))
    if gained:
        paragraphs += _section(f"{name_b} gained {len(gained):,}", header, gained, _trace_pages(target, a))
    paragraphs.append("A question leads to the trace of its worse answer, which opens on the stage at fault.")
    address = _log_page(target, QUESTIONS_PAGE, paragraphs)
    return markdown_link(f"The {len(lost):,} questions lost and {len(gained):,} gained", address)


def log_prompts_page(target: Target, a: Run, b: Run) -> str:
    """Log a page of the changes to the prompts that both runs sent, and return a link. With no change there is none."""
    records = [find_run(target, a), find_run(target, b)]
    if None in records:
        return ""
    before, after = map(linked_versions, records)
    changed = sorted(name for name in before.keys() & after.keys() if before[name] != after[name])
    if not changed:
        return ""
    paragraphs = [as_markdown(f"{b.name} adds the lines with +, and drops those with -, from {a.name}'s prompts.")]
    for name in changed:
        paragraphs += _prompt_change(target, name, before[name], after[name])
    address = _log_page(target, PROMPTS_PAGE, paragraphs)
    return markdown_link(f"Changed prompts ({len(changed)})", address)


def _section(
    title: str, header: list[str], pairs: Sequence[tuple[Outcome, Outcome]], traces: Mapping[str, str]
) -> Iterator[str]:
    """Yield a heading, and a table of these questions."""
    rows = []
    for before, after in pairs[:MOST_QUESTIONS_LISTED]:
        question = clip(in_a_cell(after.question), LONGEST_CELL)
        first_cell = as_markdown(question)
        if after.id in traces:
            first_cell = markdown_link(question, traces[after.id])
        answers = [gold_in_a_cell(after), answer_in_a_cell(before), answer_in_a_cell(after)]
        rows.append([first_cell, *(as_markdown(clip(answer, LONGEST_CELL)) for answer in answers)])
    yield f"### {as_markdown(title)}"
    yield markdown_table(header, rows)
    if len(pairs) > MOST_QUESTIONS_LISTED:
        yield f"These are the first {MOST_QUESTIONS_LISTED}. The JSON file beside this one has all."


def _trace_pages(target: Target, run: Run) -> dict[str, str]:
    record = find_run(target, run)
    if record is None:
        return {}
    return trace_pages(target.client, record.info.experiment_id, run.run_id)


def _prompt_change(target: Target, name: str, before: str, after: str) -> Iterator[str]:
    """Yield a heading that links to a prompt's first version, and the lines in which the second differs."""
    old = target.client.get_prompt_version(name, before)
    new = target.client.get_prompt_version(name, after)
    if not (old and new):  # the user has deleted one
        return
    _package, _program, place = name.split(".", 2)
    link = markdown_link(f"version {before} to {after}", prompt_page(target.experiment, name, before))
    yield f"### {as_markdown(place)}, {link}"
    _old_name, _new_name, *lines = difflib.unified_diff(old.template.split("\n"), new.template.split("\n"), lineterm="")
    yield code_block("\n".join(lines), "diff")


def _log_page(target: Target, name: str, paragraphs: Sequence[str]) -> str:
    """Log Markdown as a file of the run, and return the address at which it is shown."""
    target.client.log_text(target.run_id, "\n\n".join(paragraphs) + "\n", name)
    return f"#/experiments/{target.experiment}/runs/{target.run_id}/artifacts/{name}"
