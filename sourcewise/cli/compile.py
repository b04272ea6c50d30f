from typing import Annotated

from typer import Option

import sourcewise
from sourcewise.cli.flags import Count, DataFlags, Json, Metrics, ModelFlags, ProgramFlags, ReadFlags, Track
from sourcewise.cli.printing import show, show_json
from sourcewise.core.usage import Usage


def command(
    questions: DataFlags,
    out: Annotated[str, Option(metavar="FILE.json", help="Where to save the compiled program.")],
    programs: ProgramFlags,
    models: ModelFlags,
    reading: ReadFlags,
    optimizer: Annotated[
        str | None,
        Option(help="labels, gist, lookup, mine, refine, bootstrap, mipro, gepa or optuna; or a,b in order."),
    ] = None,
    optimizer_calls: Annotated[int, Option(help="The most model calls that each optimizer makes.")] = 300,
    split: Annotated[str, Option(help="The split to learn from.")] = "train",
    count: Count = None,
    metric: Metrics = None,
    track: Track = True,
    as_json: Json = False,
) -> None:
    """Compile a program's prompts into one JSON file: on training questions, or on ones drawn from --source."""
    is_drawn = questions.source and not questions.data
    compiled = models.call(
        sourcewise.compile,
        programs.load(),
        None if is_drawn else questions.load(reading),
        source=reading.open(questions.source or []) if is_drawn else (),
        count=count,
        optimizer=optimizer,
        optimizer_calls=optimizer_calls,
        split=split,
        as_json=as_json,
        metric=metric,
        out=out,
        track=track,
        **questions.sample,
    )
    made = {key: value for key, value in compiled.provenance.items() if key != "question_digests"}
    if as_json:
        show_json({"out": out, "program": compiled.name, "model_uri": compiled.model_uri, **made})
    else:
        logged = [f"Logged in MLflow as {compiled.model_uri}"] if compiled.model_uri else []
        show(
            [
                *made["report"],
                f"Cost: {Usage.from_dict(made['usage'])}",
                *logged,
                f"Saved {out}. Use it with --program {out}",
            ]
        )
