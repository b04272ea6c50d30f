"""The command `score`."""

from functools import partial
from typing import Annotated

from typer import Option

import sourcewise
from sourcewise.cli.flags import DataFlags, Json, Metrics, ReadFlags, RunName, Track
from sourcewise.cli.printing import showing_an_unsaved_result
from sourcewise.cli.runs import show_run


def command(
    questions: DataFlags,
    predictions: Annotated[str, Option(metavar="FILE", help="JSON lines with `id` and `answer`.")],
    reading: ReadFlags,
    split: Annotated[str, Option(help="The split that was answered.")] = "test",
    name: RunName = None,
    out: Annotated[str | None, Option(metavar="RESULTS.jsonl", help="Write each question's result here.")] = None,
    metric: Metrics = None,
    track: Track = True,
    as_json: Json = False,
) -> None:
    """Score another system's answers. No model is used."""
    data = questions.load(reading)
    with showing_an_unsaved_result(partial(show_run, as_json=as_json)):
        run = sourcewise.score(
            predictions, data, split=split, metric=metric, name=name, out=out, track=track, **questions.sample
        )
    show_run(run, as_json=as_json)
