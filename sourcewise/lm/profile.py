"""Choosing which profile a model gets. `programs/profile.py` says what each profile holds."""

from dataclasses import dataclass
from typing import Literal

import dspy

from sourcewise.lm.context import STAGE_SETTINGS
from sourcewise.lm.providers import parameter_count, resolve_model

ProfileName = Literal["small", "capable"]
PARAMETERS_OF_A_CAPABLE_MODEL = 3_850_000_000
"""Four billion, as models are named. Real counts are not round: Gemma's "4b" has 3.88 billion."""


@dataclass(frozen=True, kw_only=True)
class StageProfile:
    """The part of a profile that a stage applies by itself."""

    name: ProfileName
    one_output_at_a_time: bool
    """Secondary outputs are not asked for, since the main one suffers when there are two to give."""


def stage_profile(lm: dspy.BaseLM | None = None) -> StageProfile:
    """Return the profile of this model, or of the one in use. This is the only place that chooses one.

    The setting `profile` speaks of the model in use. Any other, such as a stage's own, goes by its size.
    """
    setting = STAGE_SETTINGS.get().profile
    name: ProfileName
    if setting != "auto" and (lm is None or lm is resolve_model()):
        name = setting
    elif _is_small(resolve_model(lm)):
        name = "small"
    else:
        name = "capable"
    return StageProfile(name=name, one_output_at_a_time=name == "small")


def _is_small(lm: dspy.BaseLM) -> bool:
    """A model of unknown size, as most hosted ones are, counts as capable."""
    parameters = parameter_count(lm)
    return parameters is not None and parameters < PARAMETERS_OF_A_CAPABLE_MODEL
