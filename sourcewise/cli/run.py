"""The command `run`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import sourcewise
from sourcewise.cli.flags import DryRun, Json, ModelFlags, Ray, TeacherFlags, Track
from sourcewise.cli.printing import show, show_json, showing_an_unsaved_result


def command(
    experiment: Annotated[str, Argument(metavar="EXPERIMENT.toml", help="The experiment file.")],
    models: ModelFlags,
    teacher: TeacherFlags,
    out: Annotated[str | None, Option(metavar="FOLDER", help="For tables and programs. Default: NAME-results.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Score this many questions, whatever the file says.")] = None,
    resplit: Annotated[
        bool, Option("--resplit", help="Divide each set that has one split into train and test.")
    ] = False,
    ray: Ray = None,
    track: Track = True,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Compile and score programs by optimizers by seeds, beside zero-shot and a baseline."""
    out = out or f"{Path(experiment).stem}-results"
    with showing_an_unsaved_result(partial(_show_unsaved, as_json=as_json)):
        report = models.call(
            sourcewise.run,
            experiment,
            teacher=models.connect_teacher(teacher),
            out=out,
            limit=limit,
            resplit=resplit,
            ray=ray,
            track=track,
            dry_run=dry_run,
            as_json=as_json,
        )
    if as_json:
        show_json({**report.to_dict(), "out": out})
    else:
        show([report.markdown(), f"The table, and any compiled programs, are in {out}"])


def _show_unsaved(report: Any, *, as_json: bool) -> None:
    if as_json:
        show_json(report.to_dict())
    else:
        show([report.markdown()])
