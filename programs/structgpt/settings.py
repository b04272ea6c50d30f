"""StructGPT's settings."""

from typing import Literal

from pydantic import Field

from sourcewise.programs.base import Settings


class StructGPTSettings(Settings, frozen=True):
    demos: int = Field(4, ge=0, le=64, description="Demonstrations shown in each call.")
    strategy: Literal["auto", "path", "stepwise", "nearest"] = Field(
        "auto", description="Graphs: how the relations are chosen. `nearest` is a control that calls no model."
    )
    max_hops: int = Field(3, ge=1, le=6, description="Graphs: the most relations in a chain.")
    max_paths: int = Field(300, ge=1, le=5000, description="Graphs: with more paths than this, go stepwise.")
