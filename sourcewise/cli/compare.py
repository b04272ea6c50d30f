"""The command `compare`."""

from typing import Annotated

from typer import Argument, Exit, Option

import sourcewise
from sourcewise.cli.flags import Json, Track
from sourcewise.cli.printing import show, show_json
from sourcewise.cli.runs import comparison_lines

WORSE = 1
NO_VERDICT = 3


def command(
    run_a: Annotated[str, Argument(metavar="RUN_A", help="The baseline: a run's id, the start of it, or its name.")],
    run_b: Annotated[str, Argument(metavar="RUN_B", help="The run to judge against it.")],
    fail_on_worse: Annotated[
        bool, Option("--fail-on-worse", help="Exit with status 1 if B is worse, and 3 if an outage leaves no verdict.")
    ] = False,
    track: Track = True,
    as_json: Json = False,
) -> None:
    """Say whether run B is better than run A on the same questions, with a paired interval."""
    comparison = sourcewise.compare(run_a, run_b, track=track)
    if as_json:
        show_json(comparison.to_dict())
    else:
        show(comparison_lines(comparison))
    if fail_on_worse and comparison.verdict == "worse":
        raise Exit(WORSE)
    if fail_on_worse and not comparison.has_verdict:
        raise Exit(NO_VERDICT)
