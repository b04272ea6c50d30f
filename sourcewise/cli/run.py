"""The command `run`."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import sourcewise
from sourcewise.cli.flags import OWN_SERVERS, DryRun, Json, ModelFlags, Ray, TeacherFlags, Track
from sourcewise.cli.printing import show, show_json, showing_an_unsaved_result


@dataclass
class SeveralModelFlags(ModelFlags):
    """The same flags, of which --model may be repeated."""

    model: Annotated[  # type: ignore[assignment]
        list[str] | None,
        Option(help="A DSPy model name, or local/REPOSITORY; repeat it for more. Default: as for `ask`."),
    ] = None

    @cached_property
    def _student(self) -> Any:
        names: list[str | None] = list(dict.fromkeys(self.model or [None]))
        if len(names) == 1:
            return self._connect(names[0], self.base_url, self.context_window)
        return [self._one_of_several(str(name)) for name in names]

    def _one_of_several(self, name: str) -> Any:
        """Return a model that is on the server at --base-url, unless its name says where it runs."""
        if name.startswith(OWN_SERVERS):
            return self._connect(name, None, self.context_window)
        return self._connect(name, self.base_url, self.context_window)


def command(
    experiment: Annotated[str, Argument(metavar="EXPERIMENT.toml", help="The experiment file.")],
    models: SeveralModelFlags,
    teacher: TeacherFlags,
    out: Annotated[str | None, Option(metavar="FOLDER", help="For the results. Default: NAME-results.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Score this many questions, whatever the file says.")] = None,
    resplit: Annotated[
        bool, Option("--resplit", help="Divide each set that has one split into train and test.")
    ] = False,
    ray: Ray = None,
    track: Track = True,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Compile and score models by programs by optimizers by seeds, beside zero-shot and a baseline."""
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
        show([report.markdown(), f"The tables, charts, results by question and any compiled programs are in {out}"])


def _show_unsaved(report: Any, *, as_json: bool) -> None:
    if as_json:
        show_json(report.to_dict())
    else:
        show([report.markdown()])
