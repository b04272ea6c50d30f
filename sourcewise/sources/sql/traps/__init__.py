"""Running a query without the traps of its language: those places where valid SQL has only one sensible meaning."""

from sourcewise.sources.sql.traps.running import Run, run_without_traps

__all__ = ["Run", "run_without_traps"]
