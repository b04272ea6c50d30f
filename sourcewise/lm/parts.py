"""Old names."""

import dspy

from sourcewise.lm.module import Module, add_reasoning, holders_in, stage_in, stages_in, token_budget, with_examples
from sourcewise.lm.profile import stage_profile

__all__ = ["Part", "add_reasoning", "holders_in", "spare_tokens", "stage_in", "stages_in", "with_examples"]
Part = Module
spare_tokens = token_budget


def runs_on_a_small_model(module: dspy.Module) -> bool:
    return stage_profile(stage_in(module).lm).name == "small"
