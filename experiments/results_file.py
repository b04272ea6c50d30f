"""The file that `eval --out` and `score --out` write, with each question's whole result."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from sourcewise.core.outputs import OutputError, check_replaceable, check_suffix, save_output, save_partial_output
from sourcewise.core.sensitive import HIDDEN, without_secrets
from sourcewise.experiments.runs import Run

SUFFIXES = (".jsonl", ".json")


def check_results_file(out: str | PathLike[str]) -> None:
    """Refuse a name of another format, or a file that the user would lose."""
    check_suffix(out, SUFFIXES)
    check_replaceable(out)


def save_results(run: Run, out: str | PathLike[str]) -> None:
    """Save a line for each question, or a list in a .json file.

    A run that met an outage replaces no file that holds more. That is an error, since a script would read the old file.
    """
    if Path(out).suffix.lower() == ".json":
        text = json.dumps([outcome.to_dict() for outcome in run.outcomes], ensure_ascii=False, indent=1) + "\n"
    else:
        text = run.json_lines()
    if not run.unanswered:
        save_output(out, text, result=run)
        return
    place = save_partial_output(out, text, run.n - run.unanswered, result=run)
    if place != Path(out).expanduser():
        raise OutputError(f"{out} is left as it was. This run is incomplete, so its results are in {place}.", run)


def shareable_lines(run: Run) -> str:
    """Return the same lines for a dashboard, without credentials and personal numbers."""
    lines = []
    for outcome in run.outcomes:
        record = outcome.to_dict()
        if outcome.secrets():  # the evidence holds only the first rows, so it does not show every secret
            record |= {"gold": [HIDDEN], "answer": [HIDDEN], "details": {}}
            record["fault"] = {name: value for name, value in outcome.fault.items() if name != "why"}
        record.pop("secret_gold", None)
        for key in ("gold", "answer", "details", "fault", "error"):
            record[key] = _without_secrets(record[key])
        lines.append(json.dumps(record, ensure_ascii=False) + "\n")
    return "".join(lines)


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_secrets(item) for item in value]
    return without_secrets(value) if isinstance(value, str) else value
