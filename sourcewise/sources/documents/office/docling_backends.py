"""Docling's converter, set to start no other program and to keep a slide's placeholders in their order."""

import io
import logging
from collections.abc import Iterable
from typing import Any

from docling.backend.mspowerpoint_backend import MsPowerpointDocumentBackend
from docling.backend.msword_backend import MsWordDocumentBackend
from docling.datamodel.base_models import DocumentStream, InputFormat
from docling.document_converter import DocumentConverter, PowerpointFormatOption, WordFormatOption


class _Word(MsWordDocumentBackend):  # type: ignore[misc]
    def convert(self) -> Any:
        self.docx_to_pdf_converter_init = True  # or it looks for LibreOffice, to draw each shape
        return super().convert()


class _Slides(MsPowerpointDocumentBackend):  # type: ignore[misc]
    def _get_libreoffice_converter(self) -> None:
        return None

    def _iter_shapes_by_position(self, shapes: Iterable[Any]) -> Any:
        """Order shapes by position, but placeholders as they are listed.

        A layout orders its placeholders for reading. By position, two columns with headings would interleave.
        """
        shapes = list(shapes)
        placed = list(super()._iter_shapes_by_position(shapes))
        in_order = (each for each in shapes if each.is_placeholder)
        return iter([next(in_order) if each.is_placeholder else each for each in placed])


def converted(content: bytes, suffix: str) -> Any:
    """Return docling's document for a file's content."""
    for library in ("docling", "docling_core"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    options = {
        InputFormat.DOCX: WordFormatOption(backend=_Word),
        InputFormat.PPTX: PowerpointFormatOption(backend=_Slides),
    }
    converter = DocumentConverter([InputFormat(suffix)], options)
    return converter.convert(DocumentStream(name=f"source.{suffix}", stream=io.BytesIO(content))).document
