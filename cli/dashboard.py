from typing import Annotated

from typer import Option


def command(port: Annotated[int, Option(min=1, max=65535, help="The port to listen on, on loopback.")] = 5000) -> None:
    """Serve MLflow's dashboard of your runs and traces, until Ctrl-C."""
    from sourcewise.experiments.tracking.dashboard import serve_dashboard

    serve_dashboard(port)
