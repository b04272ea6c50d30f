"""Scanned pages: which need OCR, its limits, and keeping what it has read."""

import json
import re
import threading
from contextlib import closing
from dataclasses import astuple
from enum import Enum, auto
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sourcewise.core.errors import InputError
from sourcewise.core.files import digest, replacing
from sourcewise.core.home import home
from sourcewise.sources.documents.pdf.doubts import ILLEGIBLE
from sourcewise.sources.documents.pdf.phrases import runs_of_words
from sourcewise.sources.documents.pdf.runs import Box, Rules, Run, Sheet, lines_of_runs, runs_in
from sourcewise.sources.documents.pdf.words import HYPHENS, LEADER
from sourcewise.sources.imports import is_intact, write_seal

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_SCANNED_PAGES = 500
MOST_PIXELS = 150_000_000
"""Of one picture. An A4 page at 1,200 dots an inch has 139 million."""
LONGEST_SIDE = 2200
"""In pixels, as a page is read: 200 dots an inch for a letter."""
POINTS_IN_A_PIXEL = 792 / LONGEST_SIDE
OCR_VERSION = 1
"""Raise this when `recognise` gives other results, so that kept pages are read again."""
# These are levels of grey, of 255.
DARKEST_PAPER = 150
DARKEST_BLANK_PAPER = 220
PAPER_GRAIN = 30
_BROKEN_WORD = re.compile(r"(?<=[^\W\d])-$")
_one_page_at_a_time = threading.Lock()


class Look(Enum):
    """What a page looks like, which decides whether it needs OCR."""

    BLANK = auto()
    PRINT = auto()
    PHOTOGRAPH = auto()


def look_of(picture: "Image") -> Look:
    """Tell by its tones what a grey picture shows. Most of a printed page has the one light tone of its paper."""
    counts = picture.histogram()
    paper = max(range(256), key=counts.__getitem__)
    share = sum(counts[max(paper - PAPER_GRAIN, 0) : paper + PAPER_GRAIN]) / sum(counts)
    if paper >= DARKEST_BLANK_PAPER and share > 0.9999:
        return Look.BLANK
    return Look.PRINT if paper >= DARKEST_PAPER and share > 0.6 else Look.PHOTOGRAPH


def check_page_count(path: Path, count: int) -> None:
    """Refuse a file with more scanned pages than the limit."""
    if count > MOST_SCANNED_PAGES:
        raise InputError(
            f"{path} has {count:,} pages that need OCR, past the limit of {MOST_SCANNED_PAGES:,}. Divide it."
        )


def check_size(name: str, width: int, height: int) -> None:
    """Refuse a picture with more pixels than the limit."""
    if width * height > MOST_PIXELS:
        raise InputError(
            f"{name} has a picture of {width:,} by {height:,} pixels, past the limit of {MOST_PIXELS:,} for OCR. "
            "Scan or save it at 300 dots an inch."
        )


def check_pictures(pdf: Any, index: int, path: Path) -> None:
    """Refuse a page that holds a picture past the limit."""
    from pypdfium2 import raw

    with closing(pdf[index]) as page:
        for picture in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]):
            check_size(f"Page {index + 1} of {path}", *picture.get_px_size())


def rendered(pdf: Any, index: int) -> "Image":
    """Draw a page as a picture for OCR."""
    with closing(pdf[index]) as page:
        bitmap = page.render(scale=LONGEST_SIDE / max(page.get_size()), grayscale=True)
        picture: Image = bitmap.to_pil().convert("L")
        bitmap.close()
    return picture


def as_a_grey_page(picture: "Image") -> "Image":
    """Return the picture as a viewer shows it, on white, at the size at which pages are read."""
    from PIL import Image, ImageOps

    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I;16"):
        picture = picture.point(lambda level: level / 256)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return ImageOps.contain(picture.convert("L"), (LONGEST_SIDE, LONGEST_SIDE))


def scanned_sheet(picture: "Image") -> Sheet:
    """Return the page that a grey picture shows."""
    found = _recognised_once(picture)
    words = []
    for *edges, text, _ in found["words"]:
        words += _without_leaders(Run(*_in_points(edges), text))
    # A picture has no order of drawing, so it is taken to be drawn line by line.
    words = runs_in(lines_of_runs(words))
    for order, word in enumerate(words):
        word.order = order
        word.text = _BROKEN_WORD.sub(HYPHENS[0], word.text)
    level = [Box(*_in_points(edges)) for edges in found["level_rules"]]
    upright = [Box(*_in_points(edges)) for edges in found["upright_rules"]]
    rules = Rules.joining(level, upright)
    sheet = Sheet(runs_of_words(words, rules), rules, 0, found["height"] * POINTS_IN_A_PIXEL, is_ocr=True)
    if found["illegible"] > max(1, len(words) / 50):
        sheet.doubts.append(ILLEGIBLE)
    return sheet


def _in_points(edges: list[float]) -> tuple[float, float, float, float]:
    left, bottom, right, top = (edge * POINTS_IN_A_PIXEL for edge in edges)
    return left, bottom, right, top


def _without_leaders(run: Run) -> list[Run]:
    """Return the texts before and after a row of dots, each about as wide as its letters would be."""
    parts = [part.strip(" .") for part in LEADER.split(run.text)]
    if len(parts) == 1:
        return [run]
    before = " ".join(parts[:-1]).strip()
    after = parts[-1]
    letter = min(run.height / 2.2, run.width / len(run.text))
    runs = [
        Run(run.left, run.bottom, run.left + letter * len(before), run.top, before),
        Run(run.right - letter * len(after), run.bottom, run.right, run.top, after),
    ]
    return [each for each in runs if each.text]


def _recognised_once(picture: "Image") -> dict[str, Any]:
    """Return what OCR finds in a picture. It is kept under the pixels, so a stopped reading resumes."""
    key = digest([OCR_VERSION, picture.size, sha256(picture.tobytes()).hexdigest()])
    kept = home("imports") / f"{key}.ocr"
    seal = kept.with_suffix(".seal")
    with _one_page_at_a_time:
        if not is_intact(seal, kept):
            from sourcewise.sources.documents.pdf.ocr import recognise

            with replacing(kept) as scratch:
                scratch.write_text(json.dumps(recognise(picture)._asdict(), default=astuple), encoding="utf-8")
            write_seal(seal, kept)
    found: dict[str, Any] = json.loads(kept.read_text(encoding="utf-8"))
    return found
