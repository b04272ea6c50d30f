"""The baseline's settings."""

from pydantic import Field

from sourcewise.programs.base import Settings


class DirectSettings(Settings, frozen=True):
    demos: int = Field(4, ge=0, le=64, description="Demonstrations shown in each call.")
    max_triples: int = Field(40, ge=1, description="Graphs: a larger graph is cut to the triples nearest the entity.")
