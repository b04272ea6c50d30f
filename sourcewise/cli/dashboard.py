"""The command `dashboard`."""

from typing import Annotated

from typer import Option


def command(port: Annotated[int, Option(min=1, max=65535, help="The port to listen on, on loopback.")] = 5000) -> None:
    """Serve MLflow's dashboard until Ctrl-C, and print the address of the latest comparison."""
    from sourcewise.experiments.tracking.dashboard import serve_dashboard

    serve_dashboard(port)
