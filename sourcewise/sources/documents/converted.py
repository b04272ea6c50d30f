"""A document that docling has converted, as text in the same form as that of our other readers."""

from collections.abc import Iterator
from typing import Any

from sourcewise.core.text import one_line
from sourcewise.sources.documents.document import Extracted, FilePage
from sourcewise.sources.documents.html import RAISED, STRUCK, WIDEST_CELL, row_text
from sourcewise.sources.documents.mail import attachment_warnings

SPEAKER_NOTES = "Notes: "


def extracted_from(document: Any, pictures: int, *, has_slides: bool, is_mail: bool) -> Extracted:
    """`pictures` were taken out before it was converted."""
    text, pages = _Text(document, has_slides, is_mail), list[FilePage]()
    parts: list[str] = []
    for item in _children(document, document.body):
        if has_slides and (slide := _slide_of(document, item)) and slide not in (each.number for each in pages[-1:]):
            pages.append(FilePage(sum(map(len, parts)), slide, None, is_slide=True))
        parts += (f"{block}\n\n" for block in text.blocks(item) if block.strip())
    pictures += sum(not _chart_of(each) for each in document.pictures if each.content_layer == "body")
    attached = [
        each.text for group in document.groups if group.name == "attachments" for each in _children(document, group)
    ]
    whole, hidden = "".join(parts).removesuffix("\n\n"), sorted(text.hidden_slides)
    warnings = {
        f"Pictures and embedded files ({pictures:,}) were not read.": pictures,
        f"Hidden slides or shapes were left out (slide {', '.join(map(str, hidden))}).": hidden,
        "Some symbols could not be read, and stand as \ufffd.": "\ufffd" in whole,
    }
    applying = (warning for warning, applies in warnings.items() if applies)
    return Extracted(whole, (*applying, *attachment_warnings(attached)), tuple(pages))


class _Text:
    def __init__(self, document: Any, has_slides: bool, is_mail: bool) -> None:
        self._document, self._has_slides, self._is_mail = document, has_slides, is_mail
        self.hidden_slides = set[int]()

    def blocks(self, item: Any) -> Iterator[str]:
        """A block for each paragraph, and for each row of a table."""
        children = _children(self._document, item)
        if item.label == "inline":
            yield "".join(self._words(each) for each in children if self._is_read(each)).strip()
        elif (table := item.data if hasattr(item, "data") else _chart_of(item)) is not None:
            for caption in item.captions if self._is_read(item) else ():
                yield from self.blocks(caption.resolve(self._document))
            yield from map(self._row, table.grid) if self._is_read(item) else ()
        else:
            own = [self._words(item).strip()] if hasattr(item, "text") and self._is_read(item) else []
            blocks = [block for block in (*own, *(block for each in children for block in self.blocks(each))) if block]
            if item.label == "list_item" and blocks:
                blocks[0] = f"{item.marker if item.enumerated and item.marker else '-'} {blocks[0]}"
            yield from blocks

    def _is_read(self, item: Any) -> bool:
        """Headers, footers, hidden text and comments are not. Footnotes, a speaker's notes and quoted mail are."""
        if item.content_layer == "invisible" and self._has_slides and getattr(item, "text", "").strip():
            self.hidden_slides.update(each.page_no for each in item.prov)
        if item.content_layer == "body" or item.label == "footnote":
            return bool(item.content_layer != "invisible")
        parent = item.parent.resolve(self._document)
        is_a_note = self._has_slides and item.content_layer == "notes" and parent.label != "comment_section"
        return is_a_note or (self._is_mail and item.content_layer != "invisible")

    def _words(self, item: Any) -> str:
        text, style = str(getattr(item, "text", "")), getattr(item, "formatting", None)
        if style and style.script == "super" and not text.lstrip("~").startswith(RAISED):
            text = RAISED + text
        if style and style.strikethrough and not text.lstrip().startswith(STRUCK):
            text = f"{STRUCK}{text}{STRUCK}"
        return SPEAKER_NOTES + text if self._has_slides and item.content_layer == "notes" else text

    def _row(self, cells: list[Any]) -> str:
        """A cell that spans rows is repeated in each, and one that spans columns leaves the others empty."""
        own = (cell if at == cell.start_col_offset_idx else None for at, cell in enumerate(cells[: WIDEST_CELL**2]))
        return row_text([one_line(self._cell(cell)) if cell else "" for cell in own])

    def _cell(self, cell: Any) -> str:
        return " ".join(self.blocks(cell.ref.resolve(self._document))) if hasattr(cell, "ref") else str(cell.text)


def _children(document: Any, item: Any) -> list[Any]:
    return [each.resolve(document) for each in item.children]


def _chart_of(item: Any) -> Any:
    chart = getattr(item.meta, "tabular_chart", None)
    return chart and chart.chart_data


def _slide_of(document: Any, item: Any) -> int:
    places = (each.page_no for each in getattr(item, "prov", ()))
    below = (_slide_of(document, each) for each in _children(document, item))
    return int(next(places, 0) or next(filter(None, below), 0))
