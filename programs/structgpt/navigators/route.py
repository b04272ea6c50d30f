"""What a navigator returns."""

from dataclasses import dataclass

from sourcewise.sources.graph.linking import Link, NearName
from sourcewise.sources.graph.walk import Walk


@dataclass(frozen=True)
class Route:
    """A walk whose ends are the answer, or are what the answer is computed from."""

    walk: Walk
    entity: Link | None = None
    """Where the walk starts. None if it reaches a whole set, such as every film."""
    question_type: str = ""
    """What is to be done with the ends, such as `count`. Empty if the model has not said yet."""
    is_stepwise: bool = False


@dataclass(frozen=True)
class NoRoute:
    """The outcome when no walk fits the question."""

    caveat: str = ""
    """The model's reason, if it gave one."""
    missing_name: NearName | None = None
    """A name in the question that, by the model's judgement, is not the stored one that resembles it."""
