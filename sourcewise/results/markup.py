"""An answer as HTML, by the templates that the report and the server's page share. Every value is escaped."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sourcewise.core.evidence import PassageEvidence
from sourcewise.core.source import Source
from sourcewise.core.text import well_formed
from sourcewise.results.charts import illustration_of
from sourcewise.results.layout import is_numeric, layout_of, place_of, rounded
from sourcewise.results.tables import causes_of
from sourcewise.sources.documents.document import Document

if TYPE_CHECKING:
    import jinja2

TEMPLATES = Path(__file__).with_name("templates")
CONTEXT_CHARACTERS = 300


@dataclass(frozen=True)
class Cell:
    """A cell of a table: its `value`, and the `text` that shows it."""

    value: Any
    text: str
    is_numeric: bool


def render(template: Path, **values: Any) -> str:
    """Fill a template, which may use those beside it and the shared ones."""
    return well_formed(_environment(template.parent).get_template(template.name).render(values))


@cache
def _environment(folder: Path) -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        causes_of=causes_of,
        cells_of=_cells_of,
        context_of=_context_of,
        illustration_of=illustration_of,
        layout_of=layout_of,
        svg_address=_svg_address,
        place_of=place_of,
    )
    environment.filters["thousands"] = "{:,}".format
    return environment


def _cells_of(rows: Sequence[Sequence[Any]]) -> list[Sequence[Cell]]:
    """Return the rows' cells, each written to suit its column."""
    columns = []
    for values in zip(*rows, strict=True):
        has_numbers = is_numeric(values)
        columns.append([Cell(value, text, has_numbers) for value, text in zip(values, rounded(values), strict=True)])
    return list(zip(*columns, strict=True))


def _svg_address(picture: bytes) -> str:
    """Return a picture as a `data:` URL, so that the document needs no other file."""
    return f"data:image/svg+xml;base64,{base64.b64encode(picture).decode()}"


def _context_of(passage: PassageEvidence, sources: Sequence[Source]) -> tuple[str, str]:
    """Return what stands before and after a passage in its document."""
    for source in sources:
        if isinstance(source, Document) and source.name == passage.source:
            return _text_before(source.text, passage.start), _text_after(source.text, passage.end)
    return "", ""


def _text_before(text: str, end: int) -> str:
    if end <= CONTEXT_CHARACTERS:
        return text[:end].lstrip()
    whole_words = text[end - CONTEXT_CHARACTERS : end].split(" ", 1)[-1]
    return f"… {whole_words}"


def _text_after(text: str, start: int) -> str:
    if len(text) - start <= CONTEXT_CHARACTERS:
        return text[start:].rstrip()
    whole_words = text[start : start + CONTEXT_CHARACTERS].rsplit(" ", 1)[0]
    return f"{whole_words} …"
