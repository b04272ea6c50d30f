"""The command `mcp`."""

from dataclasses import asdict

from sourcewise.cli.flags import ModelFlags, ProgramFlags, ReadFlags, Sources


def command(sources: Sources, programs: ProgramFlags, models: ModelFlags, reading: ReadFlags) -> None:
    """Answer an agent's questions, as an MCP server on standard input and output."""
    from sourcewise.serving.mcp import serve_mcp

    models.call(serve_mcp, reading.open(sources), programs.load(), **asdict(reading))
