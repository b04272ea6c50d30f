from sourcewise.cli.flags import Json, ModelFlags, Track
from sourcewise.cli.printing import comparison_lines, show, show_json


def command(models: ModelFlags, track: Track = True, as_json: Json = False) -> None:
    """Compile a graph program on a bundled example, and compare it with zero-shot."""
    from sourcewise.experiments.demo import FOLDER, run_demo

    comparison, compiled = run_demo(models.student(), threads=models.threads, track=track)
    if as_json:
        show_json({**comparison.to_dict(), "compiled": str(compiled), "data": str(FOLDER)})
        return
    show(
        [
            *comparison_lines(comparison),
            "",
            "See both runs and their traces:  sourcewise dashboard",
            "Ask a question of your own:",
            f'  sourcewise ask "{FOLDER / "library.txt"}" --program "{compiled}" -q "Who wrote The Salt Ledger?"',
        ]
    )
