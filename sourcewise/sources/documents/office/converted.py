"""A document that docling has converted, as text in the same form as that of our other readers."""

from collections.abc import Callable, Iterator
from typing import Any

from sourcewise.core.text import one_line
from sourcewise.sources.documents.document import Extracted, FilePage
from sourcewise.sources.documents.html import RAISED, STRUCK, WIDEST_CELL, row_text
from sourcewise.sources.documents.outline import Block, assemble, table_block

SPEAKER_NOTES = "Notes: "
UNREAD_SYMBOLS = "Some symbols could not be read, and stand as \ufffd."


def extracted_from(document: Any, pictures: int, *, has_slides: bool, tidy: Callable[[str], str]) -> Extracted:
    """Return the document's text. `pictures` were taken out before it was converted, and `tidy` rewrites each block."""
    reader = _BlockReader(document, has_slides)
    blocks: list[Block] = []
    first_blocks: dict[int, int] = {}
    for item in _children(document, document.body):
        own = [block._replace(text=tidy(block.text)) for block in reader.blocks(item) if block.text.strip()]
        slide = _slide_of(document, item) if has_slides else 0
        if slide:
            first_blocks.setdefault(slide, len(blocks))
        blocks += own
    text, starts, labels = assemble(blocks)
    starts.append(len(text))
    pages = tuple(FilePage(starts[at], slide, None, is_slide=True) for slide, at in first_blocks.items())

    left_out = []
    pictures += sum(not _chart_of(each) for each in document.pictures if each.content_layer == "body")
    if pictures:
        left_out.append(f"Pictures and embedded files ({pictures:,}) were not read.")
    if reader.hidden_slides:
        numbers = ", ".join(map(str, sorted(reader.hidden_slides)))
        left_out.append(f"Hidden slides or shapes were left out (slide {numbers}).")
    warnings = (UNREAD_SYMBOLS,) if "\ufffd" in text else ()
    return Extracted(text, warnings, pages, labels=labels, minor_warnings=tuple(left_out))


class _BlockReader:
    def __init__(self, document: Any, has_slides: bool) -> None:
        self._document = document
        self._has_slides = has_slides
        self.hidden_slides = set[int]()

    def blocks(self, item: Any) -> Iterator[Block]:
        """Yield a block for each paragraph, heading and table."""
        children = _children(self._document, item)
        table = item.data if hasattr(item, "data") else _chart_of(item)
        if item.label == "inline":
            yield Block("".join(self._words(each) for each in children if self._is_read(each)).strip())
        elif table is None:
            yield from self._with_children(item, children)
        elif self._is_read(item):
            captions = [self._inline(caption.resolve(self._document)) for caption in item.captions]
            yield table_block([*captions, *map(self._row, table.grid)])

    def _with_children(self, item: Any, children: list[Any]) -> list[Block]:
        blocks = []
        if hasattr(item, "text") and self._is_read(item):
            blocks.append(Block(self._words(item).strip(), _heading_level(item)))
        for child in children:
            blocks += self.blocks(child)
        blocks = [block for block in blocks if block.text]
        if item.label == "list_item" and blocks:
            marker = item.marker if item.enumerated and item.marker else "-"
            blocks[0] = blocks[0]._replace(text=f"{marker} {blocks[0].text}")
        return blocks

    def _is_read(self, item: Any) -> bool:
        """Tell whether an item is read.

        Headers, footers, hidden text and comments are not; footnotes and a speaker's notes are.
        """
        if item.content_layer == "invisible" and self._has_slides and getattr(item, "text", "").strip():
            self.hidden_slides.update(each.page_no for each in item.prov)
        if item.content_layer == "body" or item.label == "footnote":
            return bool(item.content_layer != "invisible")
        parent = item.parent.resolve(self._document)
        return self._has_slides and item.content_layer == "notes" and parent.label != "comment_section"

    def _words(self, item: Any) -> str:
        text = str(getattr(item, "text", ""))
        style = getattr(item, "formatting", None)
        if style and style.script == "super" and not text.lstrip("~").startswith(RAISED):
            text = RAISED + text
        if style and style.strikethrough and not text.lstrip().startswith(STRUCK):
            text = f"{STRUCK}{text}{STRUCK}"
        return SPEAKER_NOTES + text if self._has_slides and item.content_layer == "notes" else text

    def _row(self, cells: list[Any]) -> str:
        """Return a table's row as one line.

        A cell that spans rows is repeated in each, and one that spans columns leaves the others empty.
        """
        own = (cell if at == cell.start_col_offset_idx else None for at, cell in enumerate(cells[: WIDEST_CELL**2]))
        return row_text([self._cell(cell) if cell else "" for cell in own])

    def _cell(self, cell: Any) -> str:
        return self._inline(cell.ref.resolve(self._document)) if hasattr(cell, "ref") else one_line(str(cell.text))

    def _inline(self, item: Any) -> str:
        return one_line(" ".join(block.text for block in self.blocks(item)))


def _heading_level(item: Any) -> int:
    if item.label == "section_header":
        return int(item.level) + 1
    return 1 if item.label == "title" else 0


def _children(document: Any, item: Any) -> list[Any]:
    return [each.resolve(document) for each in item.children]


def _chart_of(item: Any) -> Any:
    chart = getattr(item.meta, "tabular_chart", None)
    return chart and chart.chart_data


def _slide_of(document: Any, item: Any) -> int:
    """Return the number of the slide on which an item or its first placed child stands, or 0."""
    places = getattr(item, "prov", ())
    if places and places[0].page_no:
        return int(places[0].page_no)
    for child in _children(document, item):
        slide = _slide_of(document, child)
        if slide:
            return slide
    return 0
