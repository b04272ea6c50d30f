"""The baseline's settings."""

from typing import Literal

from pydantic import Field

from sourcewise.programs.texts import TextSettings


class WholeTextSettings(TextSettings, frozen=True):
    """The settings of `direct` on documents."""

    keep: Literal["first", "last"] = Field("first", description="Documents: the part kept of one that must be cut.")
    chain_of_thought: bool = Field(False, description="Documents: whether one more call reasons before the answer.")


class DirectSettings(WholeTextSettings, frozen=True):
    """The settings of `direct` on any source."""

    max_triples: int = Field(40, ge=1, description="Graphs: a larger graph is cut to the triples nearest the entity.")
