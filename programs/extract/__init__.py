"""The same typed fields from every document, with the passage behind each cell.

`extractor` reads a row: `stage` asks the model, `values` converts its replies, and `checking` finds their passages.
`copying` is a small model's way to a value.
For a plan, `reusing` finds the fields that earlier questions have read, and `spellings` the values that are one.
"""

from sourcewise.programs.extract.extractor import Extractor, ExtractSettings
from sourcewise.programs.extract.fields import Field, fields_of
from sourcewise.programs.extract.program import Extract
from sourcewise.programs.extract.table import Cell, Extraction, Row

__all__ = ["Cell", "Extract", "ExtractSettings", "Extraction", "Extractor", "Field", "Row", "fields_of"]
