"""The command `questions`."""

from typing import Annotated, get_args

from typer import Option

import sourcewise
from sourcewise.cli.flags import (
    Count,
    DryRun,
    Glossary,
    Json,
    ModelFlags,
    ReadFlags,
    Sources,
    TeacherFlags,
    pairs,
    read_glossary,
)
from sourcewise.cli.printing import show, show_json
from sourcewise.core.errors import InputError


def command(
    sources: Sources,
    out: Annotated[str, Option(metavar="FILE.csv", help="Where to write the questions.")],
    models: ModelFlags,
    teacher: TeacherFlags,
    reading: ReadFlags,
    count: Count = None,
    seed: Annotated[int, Option(help="Another seed draws other questions.")] = 0,
    glossary: Glossary = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="profile=NAME", help="The help that the model gets: auto, small or capable."),
    ] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Draw labelled questions from a source. Code knows each answer, and the model only words the question."""
    from sourcewise.core.outputs import check_output
    from sourcewise.lm.metering import metered

    glossary_text, glossary_files = read_glossary(glossary) if glossary else ("", [])
    check_output(out, glossary_files)
    with metered() as meter:
        drawn = models.call(
            sourcewise.draw_questions,
            reading.open(sources),
            teacher=models.connect_teacher(teacher),
            count=count,
            out=out,
            seed=seed,
            glossary=glossary_text,
            profile=_profile_in(settings),
            dry_run=dry_run,
            as_json=as_json,
        )
    train = len(drawn.get("train", ()))
    test = len(drawn.get("test", ()))
    if as_json:
        sizes = {"n": train + test, "train": train, "test": test}
        show_json({"out": out, **sizes, "notes": drawn.notes, "usage": meter.usage.to_dict()})
    else:
        written = f"Wrote {out}: {train:,} to train on, and {test:,} to test. Read it, and mend or delete any row."
        show([*drawn.notes, f"Cost: {meter.usage}", written])


def _profile_in(settings: list[str] | None) -> str:
    """Parse --set. Of a program's settings, it takes only the profile here."""
    from sourcewise.lm.context import ProfileSetting

    given = pairs(settings, "--set")
    profile = given.pop("profile", "auto")
    if given or profile not in get_args(ProfileSetting):
        raise InputError("With `questions`, --set takes only profile=auto, profile=small or profile=capable.")
    return profile
