"""The command `demo`."""

import shlex
from pathlib import Path

from sourcewise.cli.flags import DryRun, Json, ModelFlags, Track
from sourcewise.cli.printing import show, show_json
from sourcewise.cli.runs import comparison_lines


def command(models: ModelFlags, track: Track = True, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Compile a graph program on a bundled example, and compare it with zero-shot."""
    from sourcewise.experiments.demo import FOLDER, run_demo

    comparison, compiled = models.call(run_demo, track=track, dry_run=dry_run, as_json=as_json)
    if as_json:
        show_json({**comparison.to_dict(), "compiled": str(compiled), "data": str(FOLDER)})
        return
    lines = [*comparison_lines(comparison), ""]
    if track:
        lines.append("See the questions gained and lost, and what changed in the prompts:  sourcewise dashboard")
    lines.append("Ask a question of your own:")
    lines.append(f"  {_ask_command(FOLDER / 'library.txt', compiled, models)}")
    show(lines)


def _ask_command(graph: Path, compiled: Path, models: ModelFlags) -> str:
    """Return a command line that asks the compiled program a question, on the model that the demo used."""
    words = ["sourcewise", "ask", str(graph), "--program", str(compiled)]
    if models.model:
        words += ["--model", models.model]
    if models.base_url:
        words += ["--base-url", models.base_url]
    if models.engine != "auto":
        words += ["--engine", models.engine]
    return shlex.join([*words, "-q", "Who wrote The Salt Ledger?"])
