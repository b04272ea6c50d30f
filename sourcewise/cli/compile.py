"""The command `compile`."""

from typing import Annotated

from typer import Option

import sourcewise
from sourcewise.cli.escalation import EscalationFlags
from sourcewise.cli.flags import (
    Count,
    DataFlags,
    DryRun,
    Json,
    Metrics,
    ModelFlags,
    ProgramFlags,
    ReadFlags,
    TeacherFlags,
    Track,
)
from sourcewise.cli.printing import show, show_json
from sourcewise.core.usage import Usage

_DIGESTS = ("question_digests", "training_side")


def command(
    questions: DataFlags,
    out: Annotated[str, Option(metavar="FILE.json", help="Where to save the compiled program.")],
    programs: ProgramFlags,
    models: ModelFlags,
    teacher: TeacherFlags,
    escalation: EscalationFlags,
    reading: ReadFlags,
    optimizer: Annotated[
        str | None,
        Option(
            help="labels, gist, lookup, mine, refine, bootstrap, mipro, gepa, optuna or finetune; or a,b in order. "
            "Default: those that suit the questions."
        ),
    ] = None,
    optimizer_calls: Annotated[int, Option(help="The most model calls that each optimizer makes.")] = 300,
    split: Annotated[str, Option(help="The split to learn from.")] = "train",
    examples_out: Annotated[
        str | None, Option(metavar="FILE.jsonl", help="Also save the accepted calls, for a provider's fine-tuning.")
    ] = None,
    calibrate: Annotated[
        bool | None,
        Option(
            help="Fit probabilities to the validation questions. Default: yes, but after labels alone only if free."
        ),
    ] = None,
    count: Count = None,
    metric: Metrics = None,
    track: Track = True,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Compile a program into a JSON file: on training questions, or on ones drawn from --source."""
    program = programs.load()
    data = None
    sources = []
    if questions.source and not questions.data:
        sources = reading.open(questions.source)
    else:
        data = questions.load(reading, program)
    # Either may be at OpenAI, which settles the key of the student's server before the other is connected there.
    escalation.connect(models)
    compiled = models.call(
        sourcewise.compile,
        program,
        data,
        source=sources,
        teacher=models.connect_teacher(teacher),
        escalate=escalation.connect(models),
        calibrate=calibrate,
        count=count,
        optimizer=optimizer,
        optimizer_calls=optimizer_calls,
        split=split,
        metric=metric,
        out=out,
        examples_out=None if dry_run else examples_out,
        track=track,
        dry_run=dry_run,
        as_json=as_json,
        **questions.sample,
    )
    provenance = {key: value for key, value in compiled.provenance.items() if key not in _DIGESTS}
    if as_json:
        show_json({"out": out, "program": compiled.name, "model_uri": compiled.model_uri, **provenance})
        return
    lines = [*provenance["report"], f"Cost: {Usage.from_dict(provenance['usage'])}"]
    if compiled.model_uri:
        lines.append(f"Logged in MLflow as {compiled.model_uri}")
    lines.append(f"Saved {out}. Use it with --program {out}")
    for name in sorted({stage.lora.name for stage in compiled.stages().values() if stage.lora}):
        lines.append(f"Keep {name} beside it. That adapter serves the model that you compiled with.")
    show(lines)
