"""Reading the picture of a page with RapidOCR: its words and rules, in their places.

Import this only when there is a page to read: its libraries take a second to load.
"""

import math
from functools import cache
from importlib.resources import files
from statistics import mean, median
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from sourcewise.core.errors import InputError
from sourcewise.core.threads import limit_on_cores
from sourcewise.sources.documents.pdf.runs import Box, Run

LEAST_CONFIDENCE = 0.6
SURE_CONFIDENCE = 0.9
LINES_SAMPLED = 5
# These are in degrees.
LARGEST_SKEW = 10
LARGEST_IGNORED_SKEW = 0.07
INK_CONTRAST = 70
"""How much darker than the paper around it ink is, of 255."""
THICKEST_RULE = 9
"""In pixels."""
# These are in heights of a line, as the detector gives them: with a margin.
SHORTEST_RULE = 1.5
NARROWEST_GAP_BETWEEN_PIECES = 0.5
WIDEST_LETTER = 1.3
SHORTEST_PHRASE = 3
PRINT_SHARE = 0.8


class Recognised(NamedTuple):
    """What a picture shows, in its pixels, once it is upright. Heights count upwards from its foot."""

    words: list[Run]
    level_rules: list[Box]
    upright_rules: list[Box]
    height: int
    illegible: int
    """The number of phrases that were seen, and could not be read."""


def recognise(picture: Image.Image) -> Recognised:
    """Read a grey picture of a page, which may be turned or a little askew."""
    picture, boxes = _upright(picture)
    if not boxes:
        return Recognised([], [], [], picture.height, 0)
    line_height = median(box.height for box in boxes)
    pixels = np.array(picture)
    level, upright = _erase_rules(pixels, boxes, line_height)
    ink = _ink(pixels)
    words = []
    illegible = 0
    for box in boxes:
        if box.height > SHORTEST_RULE * max(box.width, line_height):
            words += _sideways_words(pixels, box, line_height)
            continue
        # The detector's margins vary, so lines of about the usual height are given just that.
        height = PRINT_SHARE * (line_height if 0.7 < box.height / line_height < 1.4 else box.height)
        for piece in _pieces(box, ink):
            text, confidence = _read(_with_margins(pixels, piece))
            if piece.width > SHORTEST_PHRASE * piece.height and not _is_legible(text, confidence, piece):
                illegible += 1
            elif text and confidence >= LEAST_CONFIDENCE:
                words.append(Run(piece.left, box.middle - height / 2, piece.right, box.middle + height / 2, text))
    _mend_dollar_signs(words)
    return Recognised(words, level, upright, picture.height, illegible)


def _erase_rules(pixels: np.ndarray, boxes: list[Box], line_height: float) -> tuple[list[Box], list[Box]]:
    """Take the rules out of a picture, lest they be read as letters, and return the level and the upright ones."""
    ink = _ink(pixels)
    for box in boxes:
        if min(box.width, box.height) > SHORTEST_RULE * line_height:
            _crop(ink, box)[:] = False  # the strokes of large letters are as long as rules
    level, level_pixels = _rules(ink, round(2 * SHORTEST_RULE * line_height), axis=1)
    upright, upright_pixels = _rules(ink, round(SHORTEST_RULE * line_height), axis=0)
    ruled = level_pixels | upright_pixels
    pixels[ruled] = _paper(pixels)[ruled]
    return level, upright


def _sideways_words(pixels: np.ndarray, box: Box, line_height: float) -> list[Run]:
    """Read a tall box, such as the name of a narrow column, whichever way up it reads best."""
    readings = [_read(np.rot90(_crop(pixels, box), turns)) for turns in (-1, 1, 0)]
    text, confidence = max(readings, key=lambda reading: reading[1] * math.sqrt(len(reading[0])))
    if confidence < LEAST_CONFIDENCE:
        return []
    margin = box.width / 4
    return [Run(box.left + margin, box.bottom, box.right - margin, box.bottom + PRINT_SHARE * line_height, text)]


def _mend_dollar_signs(words: list[Run]) -> None:
    """Read a lone S as a dollar sign, if it stands in a column of them."""
    signs = [word for word in words if word.text == "$"]
    for word in words:
        if word.text in ("S", "s", "§") and any(word.overlap(sign) > 0 for sign in signs):
            word.text = "$"


@cache
def _engine() -> Any:
    """Load the models that come with the package. They are named, since RapidOCR would download one that it missed."""
    from rapidocr import RapidOCR

    settings: dict[str, Any] = {"Global.log_level": "critical", "Global.max_side_len": 4000}
    settings["EngineConfig.onnxruntime.intra_op_num_threads"] = limit_on_cores() or -1
    models = sorted(str(file) for file in files("rapidocr").joinpath("models").iterdir())
    for task in ("Det", "Rec"):
        found = [model for model in models if f"_{task.lower()}_" in model.rpartition("models")[2]]
        if not found:
            raise InputError("The models for OCR are missing. Install the package rapidocr again.")
        settings[f"{task}.model_path"] = found[-1]
    return RapidOCR(params=settings)


def _detect(picture: Image.Image) -> list[np.ndarray]:
    """Return the four corners of each line of print, clockwise from its top left."""
    found = _engine()(picture, use_det=True, use_cls=False, use_rec=False)
    return [] if found.boxes is None else list(found.boxes)


def _read(pixels: np.ndarray) -> tuple[str, float]:
    """Return the text of one line, and the confidence in it."""
    found = _engine()(pixels, use_det=False, use_cls=False, use_rec=True)
    if not found.txts:
        return "", 0
    return found.txts[0].strip(), found.scores[0]


def _is_legible(text: str, confidence: float, piece: Box) -> bool:
    """Tell whether OCR read a line in full.

    Letters of a script that the model lacks are left out, so the text is too short for its place.
    """
    has_leader = "..." in text or "…" in text
    return has_leader or (confidence >= LEAST_CONFIDENCE and len(text) * WIDEST_LETTER * piece.height > piece.width)


def _upright(picture: Image.Image) -> tuple[Image.Image, list[Box]]:
    """Return the picture, turned so that its lines are level and the right way up, and the boxes of those lines."""
    outlines = _detect(picture)
    sizes = [np.ptp(outline, axis=0) for outline in outlines]
    if sum(height for _, height in sizes) > sum(width for width, _ in sizes):
        picture = picture.rotate(90, expand=True)
        outlines = _detect(picture)
    if not outlines:
        return picture, []
    skew = _skew(picture)
    boxes = [_level_box(outline, skew, picture) for outline in outlines]
    if skew:
        background = int(np.median(np.asarray(picture)))
        picture = picture.rotate(skew, Image.Resampling.BICUBIC, fillcolor=background)
    boxes = [box for box in boxes if _crop(np.broadcast_to(0, picture.size[::-1]), box).size]
    if boxes and _is_upside_down(np.asarray(picture), boxes):
        picture = picture.rotate(180)
        width, height = picture.size
        boxes = [Box(width - box.right, height - box.top, width - box.left, height - box.bottom) for box in boxes]
    return picture, boxes


def _skew(picture: Image.Image) -> float:
    """Return the angle, clockwise in degrees, along which the ink gathers most sharply into lines."""
    down, across = np.nonzero(_ink(np.asarray(picture))[:, ::3])

    def sharpness(angle: float) -> float:
        heights = np.round(down - 3 * across * math.tan(math.radians(angle))).astype(int)
        return float(np.square(np.bincount(heights - heights.min())).sum())

    if not down.size:
        return 0
    rough = max(np.arange(-LARGEST_SKEW, LARGEST_SKEW + 0.1, 0.25), key=sharpness)
    skew = float(max(np.arange(rough - 0.2, rough + 0.21, 0.05), key=sharpness))
    return skew if abs(skew) > LARGEST_IGNORED_SKEW else 0


def _paper(pixels: np.ndarray) -> np.ndarray:
    """Return the picture without its print."""
    paper: np.ndarray = ndimage.maximum_filter(pixels, size=THICKEST_RULE + 4)
    return paper


def _ink(pixels: np.ndarray) -> np.ndarray:
    ink: np.ndarray = _paper(pixels) - pixels > INK_CONTRAST
    return ink


def _level_box(outline: np.ndarray, skew: float, picture: Image.Image) -> Box:
    """Return where an outline lies once the picture is turned back by its skew."""
    centre = np.array(picture.size) / 2
    cosine = math.cos(math.radians(skew))
    sine = math.sin(math.radians(skew))
    across, down = ((outline - centre) @ np.array([[cosine, -sine], [sine, cosine]]) + centre).T
    bottom = picture.height - down[2:].mean()
    top = picture.height - down[:2].mean()
    return Box(max(float(across.min()), 0), float(bottom), float(across.max()), float(top))


def _is_upside_down(pixels: np.ndarray, boxes: list[Box]) -> bool:
    samples = [_crop(pixels, box) for box in sorted(boxes, key=lambda box: -box.width)[:LINES_SAMPLED]]
    confidence = mean(_read(sample)[1] for sample in samples)
    return confidence < SURE_CONFIDENCE and confidence < mean(_read(np.rot90(sample, 2))[1] for sample in samples)


def _crop(pixels: np.ndarray, box: Box) -> np.ndarray:
    height = len(pixels)
    return pixels[
        max(round(height - box.top), 0) : max(round(height - box.bottom), 0), round(box.left) : round(box.right)
    ]


def _with_margins(pixels: np.ndarray, piece: Box) -> np.ndarray:
    margin = piece.height * NARROWEST_GAP_BETWEEN_PIECES / 2
    return _crop(pixels, Box(max(piece.left - margin, 0), piece.bottom, piece.right + margin, piece.top))


def _pieces(box: Box, ink: np.ndarray) -> list[Box]:
    """Cut a line at its wide gaps, and trim it to its ink. The detector joins cells that stand close together."""
    inside = _crop(ink, box)
    quarter = len(inside) // 4
    (inked,) = np.nonzero(inside[quarter : len(inside) - quarter // 2].any(axis=0))
    if not inked.size:
        return [box]
    (gaps,) = np.nonzero(np.diff(inked) > NARROWEST_GAP_BETWEEN_PIECES * box.height)
    return [Box(box.left + part[0], box.bottom, box.left + part[-1] + 1, box.top) for part in np.split(inked, gaps + 1)]


def _rules(ink: np.ndarray, length: int, axis: int) -> tuple[list[Box], np.ndarray]:
    """Return the thin lines of at least this length that run along an axis, and their pixels."""
    length |= 1
    thickened = ndimage.maximum_filter1d(ink, 3, axis=1 - axis)
    lines = ndimage.maximum_filter1d(ndimage.minimum_filter1d(thickened, length, axis=axis), length, axis=axis)
    # Thickened letters run together, but the ink itself is unbroken only along a rule.
    unbroken = ndimage.minimum_filter1d(ink, length, axis=axis)
    labels, _ = ndimage.label(lines)
    pixels = np.zeros_like(ink)
    rules = []
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        own = labels[rows, columns] == label
        if own.sum() <= THICKEST_RULE * own.shape[axis] and unbroken[rows, columns].any():
            pixels[rows, columns] |= own
            rules.append(Box(columns.start, len(ink) - rows.stop, columns.stop, len(ink) - rows.start))
    return rules, pixels
