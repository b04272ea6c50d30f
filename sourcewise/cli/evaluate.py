"""The command `eval`."""

from functools import partial
from typing import Annotated

from typer import Option

import sourcewise
from sourcewise.cli.escalation import EscalationFlags
from sourcewise.cli.flags import (
    DataFlags,
    DryRun,
    Json,
    Metrics,
    ModelFlags,
    ProgramFlags,
    Ray,
    ReadFlags,
    RunName,
    TeacherFlags,
    Track,
)
from sourcewise.cli.printing import showing_an_unsaved_result
from sourcewise.cli.runs import show_run
from sourcewise.core.errors import RunError


def command(
    questions: DataFlags,
    programs: ProgramFlags,
    models: ModelFlags,
    teacher: TeacherFlags,
    escalation: EscalationFlags,
    reading: ReadFlags,
    split: Annotated[str, Option(help="The split to score.")] = "test",
    out: Annotated[str | None, Option(metavar="PREDICTIONS.jsonl", help="Write each question's result here.")] = None,
    name: RunName = None,
    metric: Metrics = None,
    ray: Ray = None,
    track: Track = True,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Score a program on labelled questions. After an interruption or an outage, repeat the command to continue it."""
    program = programs.load()
    with showing_an_unsaved_result(partial(show_run, as_json=as_json)):
        run = models.call(
            sourcewise.evaluate,
            program,
            questions.load(reading, program),
            split=split,
            teacher=models.connect_teacher(teacher),
            escalate=escalation.connect(models),
            metric=metric,
            ray=ray,
            name=name,
            out=out,
            track=track,
            dry_run=dry_run,
            as_json=as_json,
            **questions.sample,
        )
    show_run(run, as_json=as_json)
    if run.errors == run.n and not run.usage.calls:
        raise RunError(f"No question could be put to the model. {run.outcomes[0].error}")
