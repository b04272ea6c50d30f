"""What changed between two runs: the questions gained and lost, and the prompts."""

import difflib
from collections.abc import Iterator
from typing import Any

from sourcewise.core.text import as_markdown
from sourcewise.experiments.markdown import LINE_BREAK, code_span, markdown_link
from sourcewise.experiments.runs import Run
from sourcewise.experiments.tracking.prompts import linked_versions, prompt_page
from sourcewise.experiments.tracking.results import answer_in_a_cell, gained_by, gold_in_a_cell, in_a_cell, lost_by
from sourcewise.experiments.tracking.traces import trace_pages
from sourcewise.experiments.tracking.tracked_run import Target, TrackedRun
from sourcewise.scoring.loop import Outcome

PROMPTS_PAGE = "changed_prompts.md"
MOST_QUESTIONS_LISTED = 200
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


def changed_question_lists(tracked: TrackedRun, a: Run, b: Run, most: int = MOST_QUESTIONS_LISTED) -> Iterator[str]:
    """Yield paragraphs on the questions that `b` lost and gained, each linked to the trace of its worse answer."""
    names = column_names(a, b)
    for change, pairs, worse in (("Lost", lost_by(a, b), b), ("Gained", gained_by(a, b), a)):
        if not pairs:
            continue
        traces = tracked.log_part("links", _trace_pages, worse) or {}
        yield f"### {change}: {len(pairs):,}"
        for before, after in pairs[:most]:
            yield _question_entry(before, after, names, traces.get(after.id))
        if len(pairs) > most:
            yield f"These are the first {most}. The JSON file beside this one has all."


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
    target.client.log_text(target.run_id, "\n\n".join(paragraphs), PROMPTS_PAGE)
    return file_link(target, f"Changed prompts ({len(changed)})", PROMPTS_PAGE)


def _question_entry(before: Outcome, after: Outcome, names: tuple[str, str], trace: str | None) -> str:
    """Return a question over its answers. In MLflow's narrow pane, a table would cut the runs' names."""
    question = in_a_cell(after.question)
    lines = [markdown_link(question, trace) if trace else as_markdown(question)]
    answers = [answer_in_a_cell(before), answer_in_a_cell(after), gold_in_a_cell(after)]
    for name, answer in zip([*names, "gold"], answers, strict=True):
        lines.append(f"*{as_markdown(name)}:* {as_markdown(answer)}")
    return LINE_BREAK.join(lines)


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
    _old_name, _new_name, *lines = difflib.unified_diff(old.template.splitlines(), new.template.splitlines(), n=0)
    changed = [line for line in lines if line.startswith(("+", "-")) and line[1:].strip()]
    yield LINE_BREAK.join(f"**{line[0]}** {code_span(line[1:])}" for line in changed)


def file_link(target: Target, text: str, name: str) -> str:
    """Return a link from one of a run's pages to one of its files."""
    # MLflow goes on showing the same file if only the fragment changes. With a query, the page is loaded anew.
    return markdown_link(text, f"?file={name}{file_page(target.experiment, target.run_id, name)}")


def file_page(experiment: str, run_id: str, name: str) -> str:
    """Return the address at which a run's file is shown."""
    return f"#/experiments/{experiment}/runs/{run_id}/artifacts/{name}"
