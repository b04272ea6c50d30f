import shlex

from sourcewise.cli.flags import Json, ModelFlags, Track
from sourcewise.cli.printing import comparison_lines, show, show_json


def command(models: ModelFlags, track: Track = True, as_json: Json = False) -> None:
    """Compile a graph program on a bundled example, and compare it with zero-shot."""
    from sourcewise.experiments.demo import FOLDER, run_demo

    comparison, compiled = models.call(run_demo, track=track, as_json=as_json)
    if as_json:
        show_json({**comparison.to_dict(), "compiled": str(compiled), "data": str(FOLDER)})
        return
    ask = ["sourcewise", "ask", str(FOLDER / "library.txt"), "--program", str(compiled)]
    engine = None if models.engine == "auto" else models.engine
    for flag, value in (("--model", models.model), ("--base-url", models.base_url), ("--engine", engine)):
        ask += [flag, value] if value else []
    dashboard = (
        ["See the questions gained and lost, and what changed in the prompts:  sourcewise dashboard"] if track else []
    )
    own_question = ["Ask a question of your own:", f"  {shlex.join([*ask, '-q', 'Who wrote The Salt Ledger?'])}"]
    show([*comparison_lines(comparison), "", *dashboard, *own_question])
