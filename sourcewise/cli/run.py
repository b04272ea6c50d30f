"""The command `run`."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import sourcewise
from sourcewise.cli.flags import OWN_SERVERS, PROVIDERS, DryRun, Json, ModelFlags, Ray, TeacherFlags, Track
from sourcewise.cli.printing import show, show_json, showing_an_unsaved_result
from sourcewise.core.secrets import OPENAI_KEY


@dataclass
class SeveralModelFlags(ModelFlags):
    """The same flags, of which --model may be repeated."""

    model: Annotated[
        list[str] | None,
        Option(help="A DSPy model name, or local/REPOSITORY; repeat it for more. Default: as for `ask`."),
    ] = None  # type: ignore[assignment]

    @cached_property
    def _student(self) -> Any:
        """The models, of which those with a provider's prefix run there if --base-url is for another of them."""
        names = list(dict.fromkeys(self.model or ()))
        if len(names) < 2:
            return self._connect(next(iter(names), None), self.base_url, self.context_window)
        elsewhere = OWN_SERVERS if all(name.startswith(PROVIDERS) for name in names) else PROVIDERS
        # Those elsewhere are connected first, so that their key is not sent to --base-url.
        connected = {}
        for name in sorted(names, key=lambda name: not name.startswith(elsewhere)):
            if name.startswith(elsewhere):
                connected[name] = self.connect_second(name, None, self.context_window, "--base-url", OPENAI_KEY)
            else:
                connected[name] = self._connect(name, self.base_url, self.context_window)
        return [connected[name] for name in names]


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
