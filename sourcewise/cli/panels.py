"""The panels of `--help`, which set the flags that most people need apart from the rest."""

from typing import Any

from typer.core import TyperCommand

COMMON = "Options"
SAMPLING = "Choosing questions"
MODEL = "More about the model"
READING = "Reading files"
SHARED_PANELS = (SAMPLING, MODEL, READING)
"""These hold the same flags in every command that has them."""
ARGUMENTS = "Arguments"


def by_panel(parameters: list[Any]) -> dict[str, list[Any]]:
    """Return a command's parameters under the titles of their panels, in the order in which they are shown."""
    panels: dict[str, list[Any]] = {title: [] for title in (ARGUMENTS, COMMON, *SHARED_PANELS)}
    for parameter in parameters:
        if parameter.param_type_name == "argument":
            panels[ARGUMENTS].append(parameter)
        else:
            panels[parameter.rich_help_panel or COMMON].append(parameter)
    return {title: members for title, members in panels.items() if members}


class PanelledCommand(TyperCommand):
    """A command whose plain help has panels. Typer draws them only with Rich, which is slow to import."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for title, parameters in by_panel(self.get_params(ctx)).items():
            with formatter.section(title):
                formatter.write_dl([parameter.get_help_record(ctx) for parameter in parameters])
