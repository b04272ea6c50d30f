"""Old name."""

from sourcewise.lm.halting import escalating_outages

__all__ = ["escalating_outages"]
