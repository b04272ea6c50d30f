"""ReadAgent: read a document once into a memory of gists, then look up the pages that each question needs."""

from sourcewise.programs.readagent.program import ReadAgent

__all__ = ["ReadAgent"]
