"""Moved to `sourcewise.lm.formatting.output_format`."""

from sourcewise.lm.formatting.output_format import OutputFormat as Form
from sourcewise.lm.formatting.output_format import description_of

__all__ = ["Form", "description_of"]
