"""The command `mcp`."""

from dataclasses import asdict

from sourcewise.cli.escalation import EscalationFlags
from sourcewise.cli.flags import ModelFlags, ProgramFlags, ReadFlags, Sources


def command(
    sources: Sources, programs: ProgramFlags, models: ModelFlags, escalation: EscalationFlags, reading: ReadFlags
) -> None:
    """Answer an agent's questions, as an MCP server on standard input and output."""
    from sourcewise.serving.mcp import serve_mcp

    models.call(serve_mcp, sources, programs.load(), escalate=escalation.connect(models), **asdict(reading))
