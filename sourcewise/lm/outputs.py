"""Moved to `sourcewise.lm.formatting.outputs`."""

from sourcewise.lm.formatting.outputs import MOST_TOKENS_IN_A_WORD, plain, rule_in

__all__ = ["MOST_TOKENS_IN_A_WORD", "plain", "rule_in"]
