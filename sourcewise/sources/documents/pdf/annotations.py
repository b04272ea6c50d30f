"""What has been filled in on a PDF page: its form's fields, typed notes, and strokes through its text."""

import ctypes
from collections.abc import Callable
from typing import Any

from sourcewise.core.text import one_line
from sourcewise.sources.documents.html import BOXES
from sourcewise.sources.documents.pdf.runs import Box, Run, View

TALLEST_LINE = 14


def annotations_of(pdf: Any, page: Any, view: View) -> tuple[list[Run], list[Box]]:
    """Return the values in their places, and the lines that strike text out."""
    from pypdfium2 import raw

    values = []
    strikes = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        is_shown = not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN
        if is_shown and kind == raw.FPDF_ANNOT_STRIKEOUT:
            strikes += _strikes(annotation, view)
        elif is_shown:
            text = _value(pdf, annotation, kind)
            if text:
                values.append(_placed(text, annotation, view))
        raw.FPDFPage_CloseAnnot(annotation)
    return values, strikes


def _strikes(annotation: Any, view: View) -> list[Box]:
    from pypdfium2 import raw

    strikes = []
    corners = raw.FS_QUADPOINTSF()
    for line in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, line, corners)
        across = (corners.x1, corners.x2, corners.x3, corners.x4)
        up = (corners.y1, corners.y2, corners.y3, corners.y4)
        strikes.append(Box(*view.upright(min(across), min(up), max(across), max(up))))
    return strikes


def _placed(text: str, annotation: Any, view: View) -> Run:
    """Place a value in the middle of a field of one line, and at the top of a taller one."""
    from pypdfium2 import raw

    rectangle = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, rectangle)
    left, right = sorted((rectangle.left, rectangle.right))
    bottom, top = sorted((rectangle.bottom, rectangle.top))
    run = Run(*view.upright(left, bottom, right, top), text)
    if run.height <= 2 * TALLEST_LINE:
        run.top = min(run.top, run.middle + TALLEST_LINE / 2)
    run.bottom = max(run.bottom, run.top - TALLEST_LINE)
    run.right = min(run.right, run.left + len(text) * TALLEST_LINE / 2)
    return run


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
    chosen = [index for index in options if raw.FPDFAnnot_IsOptionSelected(pdf.formenv, annotation, index)]
    labels = ", ".join(_text(raw.FPDFAnnot_GetOptionLabel, pdf.formenv, annotation, index) for index in chosen)
    return labels or _text(raw.FPDFAnnot_GetFormFieldValue, pdf.formenv, annotation)


def _text(getter: Callable[..., int], *arguments: Any) -> str:
    buffer = (ctypes.c_ushort * (getter(*arguments, None, 0) // 2))()
    getter(*arguments, buffer, ctypes.sizeof(buffer))
    return one_line(bytes(buffer).decode("utf-16-le", "replace").rstrip("\0"))
