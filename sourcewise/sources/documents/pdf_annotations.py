"""What has been filled in on a PDF page: its form's fields, typed notes, and strokes through its text."""

import ctypes
from collections.abc import Callable
from typing import Any

from sourcewise.core.text import one_line
from sourcewise.sources.documents.html import BOXES
from sourcewise.sources.documents.pdf_runs import Run, upright

TALLEST_LINE = 14


def annotations_of(pdf: Any, page: Any, turns: int) -> tuple[list[Run], list[Run]]:
    """The values in their places, and the lines that strike text out."""
    from pypdfium2 import raw

    filled, strikes, rect, quad = [], [], raw.FS_RECTF(), raw.FS_QUADPOINTSF()
    for at in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, at)
        kind, is_hidden = (
            raw.FPDFAnnot_GetSubtype(annotation),
            raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN,
        )
        if kind == raw.FPDF_ANNOT_STRIKEOUT and not is_hidden:
            for line in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
                raw.FPDFAnnot_GetAttachmentPoints(annotation, line, quad)
                across, up = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
                strikes.append(Run("", *upright((min(across), min(up), max(across), max(up)), turns)))
        elif not is_hidden and (text := _value(pdf, annotation, kind)) and raw.FPDFAnnot_GetRect(annotation, rect):
            (left, right), (bottom, top) = sorted((rect.left, rect.right)), sorted((rect.bottom, rect.top))
            box = Run(text, *upright((left, bottom, right, top), turns))
            # A value stands in the middle of a field of one line, and at the top of a taller one.
            top = box.top if box.height > 2 * TALLEST_LINE else min(box.top, box.middle + TALLEST_LINE / 2)
            right = min(box.right, box.left + len(text) * TALLEST_LINE / 2)
            filled.append(Run(text, box.left, max(box.bottom, top - TALLEST_LINE), right, top))
        raw.FPDFPage_CloseAnnot(annotation)
    return filled, strikes


def _value(pdf: Any, annotation: Any, kind: int) -> str:
    from pypdfium2 import raw

    if kind == raw.FPDF_ANNOT_FREETEXT:
        return _text(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if kind != raw.FPDF_ANNOT_WIDGET or not pdf.formenv:
        return ""
    field = raw.FPDFAnnot_GetFormFieldType(pdf.formenv, annotation)
    if field in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return BOXES[bool(raw.FPDFAnnot_IsChecked(pdf.formenv, annotation))]
    if raw.FPDFAnnot_GetFormFieldFlags(pdf.formenv, annotation) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    options = range(raw.FPDFAnnot_GetOptionCount(pdf.formenv, annotation))
    chosen = [at for at in options if raw.FPDFAnnot_IsOptionSelected(pdf.formenv, annotation, at)]
    labels = ", ".join(_text(raw.FPDFAnnot_GetOptionLabel, pdf.formenv, annotation, at) for at in chosen)
    return labels or _text(raw.FPDFAnnot_GetFormFieldValue, pdf.formenv, annotation)


def _text(getter: Callable[..., int], *arguments: Any) -> str:
    buffer = (ctypes.c_ushort * (getter(*arguments, None, 0) // 2))()
    getter(*arguments, buffer, ctypes.sizeof(buffer))
    return one_line(bytes(buffer).decode("utf-16-le", "replace").rstrip("\0"))
