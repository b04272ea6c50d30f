"""Writing into a Word file's text what docling would lose: form fields, symbols, and marks inside table cells."""

from typing import Any

from sourcewise.sources.documents.html import BOXES, RAISED, STRUCK

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
PARTS = ("word/document.xml", "word/footnotes.xml", "word/endnotes.xml")
_OFF = ("0", "false", "off")
_SYMBOLS = {
    "Wingdings": {0x6F: "☐", 0x70: "☐", 0x71: "☐", 0x72: "☐", 0xA8: "☐", 0x78: "☒", 0xFD: "☒", 0xFE: "☑"}
    | {0xFB: "✗", 0xFC: "✓", 0xDF: "←", 0xE0: "→", 0xE7: "←", 0xE8: "→", 0x4A: "☺", 0x4C: "☹", 0x6C: "●", 0xA7: "▪"},
    "Wingdings 2": {0x2A: "☐", 0xA3: "☐", 0x4F: "✗", 0x50: "✓", 0x51: "☒", 0x52: "☑", 0x53: "☒", 0x54: "☒"},
}


def spelled_out(root: Any) -> int:
    """Change one of the file's `PARTS` in place. Returns how many pictures and embedded files were taken out."""
    from lxml import etree

    etree.strip_tags(root, f"{W}customXml")
    for prompt in root.iterfind(f".//{W}sdtPr/{W}showingPlcHdr/../../{W}sdtContent//{W}t"):  # of an unfilled field
        prompt.text = ""
    for field in list(root.iter(f"{W}ffData")):
        _show_state(field)
    for run in root.iter(f"{W}r"):
        _spell_symbols(run)
        _mark(run)
    # Text boxes and charts, whose content docling reads, stay.
    drawn = [
        each for each in root.iter(f"{W}drawing", f"{W}pict", f"{W}object", f"{W}altChunk") if not _holds_text(each)
    ]
    shown = sum(map(_is_a_picture, drawn))
    for each in drawn:
        each.getparent().remove(each)
    return shown


def _holds_text(drawing: Any) -> bool:
    return _has(drawing, "txbxContent", "chart")


def _is_a_picture(drawing: Any) -> bool:
    """Tell a picture from a line or an arrow, and from the second copy that is kept for older programs."""
    is_a_copy = next(drawing.iterancestors("{*}Fallback"), None) is not None
    return not is_a_copy and _has(drawing, "pic", "imagedata", "relIds", "OLEObject", "altChunk")


def _has(element: Any, *names: str) -> bool:
    return next(element.iter(*(f"{{*}}{name}" for name in names)), None) is not None


def value_of(parent: Any, path: str) -> str | None:
    """Return an element's value, or None if it is absent. One with no value is switched on."""
    found = parent.find(path)
    return None if found is None else str(found.get(f"{W}val", "1"))


def is_switched_on(parent: Any, path: str) -> bool:
    """Tell whether a setting is there, and not switched off."""
    return value_of(parent, path) not in (None, *_OFF)


def text_run(beside: Any, text: str) -> Any:
    """Return a new run of text, for the same file as the element `beside`."""
    run = beside.makeelement(f"{W}r")
    run.append(_text_element(run, text))
    return run


def _text_element(beside: Any, text: str) -> Any:
    element = beside.makeelement(f"{W}t", {"{http://www.w3.org/XML/1998/namespace}space": "preserve"})
    element.text = text
    return element


def _show_state(field: Any) -> None:
    """Write a form field's state as text.

    A legacy checkbox or drop-down keeps its state in its settings, and has no text.
    """
    box = field.find(f"{W}checkBox")
    listing = field.find(f"{W}ddList")
    if box is not None:
        state = value_of(box, f"{W}checked") or value_of(box, f"{W}default") or "0"
        text = BOXES[state not in _OFF]
    elif listing is not None:
        at = value_of(listing, f"{W}result") or value_of(listing, f"{W}default") or "0"
        entries = {str(number): each.get(f"{W}val", "") for number, each in enumerate(listing.iter(f"{W}listEntry"))}
        text = entries.get(at, "")
    else:
        return
    field.getparent().getparent().addprevious(text_run(field, text))


def _spell_symbols(run: Any) -> None:
    """Replace the characters of symbol fonts with those that they show."""
    for symbol in run.findall(f"{W}sym"):
        font = symbol.get(f"{W}font", "")
        if font == "Symbol":
            continue
        code = int(symbol.get(f"{W}char", "0"), 16)
        is_a_pictogram = 0xF000 <= code <= 0xF0FF or "dings" in font
        fallback = "\ufffd" if is_a_pictogram else chr(code)
        run.replace(symbol, _text_element(run, _SYMBOLS.get(font, {}).get(code & 0xFF, fallback)))
    fonts = run.find(f"{W}rPr/{W}rFonts")
    if fonts is not None and fonts.get(f"{W}ascii") in _SYMBOLS:
        known = _SYMBOLS[fonts.get(f"{W}ascii")]
        for text in run.findall(f"{W}t"):
            text.text = "".join(known.get(ord(character) & 0xFF, character) for character in text.text or "")


def _mark(run: Any) -> None:
    """Write the marks of raised and struck text into a run."""
    texts = run.findall(f"{W}t")
    if not any((text.text or "").strip() for text in texts):
        return
    first = texts[0]
    last = texts[-1]
    if value_of(run, f"{W}rPr/{W}vertAlign") == "superscript":
        first.text = RAISED + (first.text or "")
    if any(is_switched_on(run, f"{W}rPr/{W}{name}") for name in ("strike", "dstrike")):
        first.text = STRUCK + (first.text or "")
        last.text = (last.text or "") + STRUCK
