"""Finding a text file's encoding, and reading its lines."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from sourcewise.core.errors import InputError

SAMPLE_BYTES = 16 << 20
LONGEST_LINE = 1 << 24
PRIORS = {"cp1252": 3}
"""A few accents fit many code pages about equally well, and Windows-1252 is by far the commonest."""
_SUPERSETS = {"iso-8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932", "ks_c_5601-1987": "cp949"}
_CONTROLS_AS_SPACES = bytes.maketrans(b"\a\b\v\f\x1a\x1b", b" " * 6)
"""Page breaks, the end of a DOS file and a log's colours are text, though chardet takes them for signs of none."""


def stated_or_detected_encoding(path: Path, stated: str | None) -> tuple[str, bool]:
    """Return the encoding that the user named, or else the one that is detected; and whether it is certain."""
    if stated:
        return stated, True
    return detect_encoding(path)


def detect_encoding(path: Path) -> tuple[str, bool]:
    """Return the encoding that chardet finds, and whether it is certain: legacy code pages can only be guessed."""
    with path.open("rb") as file:
        sample = file.read(SAMPLE_BYTES)
        while sample.isascii() and b"\0" not in sample and file.peek(1):  # these bytes fit any code page
            sample = file.read(SAMPLE_BYTES)
        sample = (sample + file.read(SAMPLE_BYTES)).translate(_CONTROLS_AS_SPACES)
    encoding = _likeliest_encoding(sample)
    if encoding is None:
        raise InputError(
            f"{path} is not a text file, nor a format that Sourcewise reads as this kind of source. "
            "Save it as text, CSV or PDF; or, if it is text, name its --encoding."
        )
    if encoding in ("ascii", "utf-8-sig"):
        encoding = "utf-8"
    return encoding, encoding.startswith("utf") or sample.isascii()


@lru_cache(maxsize=1)  # a file is looked at twice in a row: for its kind, and then to be read
def _likeliest_encoding(sample: bytes) -> str | None:
    import chardet

    guesses = chardet.detect_all(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=SAMPLE_BYTES,
        ignore_threshold=True,
        prefer_superset=False,
        compat_names=False,
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * PRIORS.get(guess["encoding"] or "", 1))
    return best["encoding"]


def as_browsers_read(declared: str) -> str:
    """Return the encoding of a page or a mail that declares this one.

    Programs put a wider one's letters under its name.
    """
    return _SUPERSETS.get(declared.lower(), declared)


def guess_warnings(encoding: str) -> tuple[str, ...]:
    """Return the warning for a file whose encoding could only be guessed."""
    return (f"The file is not Unicode and was read as {encoding}. If letters look wrong, name its --encoding.",)


def lines_of(path: Path, encoding: str) -> Iterator[str]:
    """Yield the file's lines with their ends, without a byte-order mark, NULs or a DOS end-of-file mark.

    Accents are composed, so that a name typed on two systems is one name.
    """
    number = 0
    try:
        with path.open(encoding=encoding, errors="surrogateescape", newline="") as file:
            while line := file.readline(LONGEST_LINE):
                number += 1
                if not line.isascii():
                    line = unicodedata.normalize("NFC", line.lstrip("\ufeff"))
                    line.encode()  # fails on the bytes that were escaped, which gives us their line
                if len(line) >= LONGEST_LINE - 1:
                    raise InputError(f"{path}, line {number} is longer than the limit of {LONGEST_LINE:,} characters.")
                yield line.rstrip("\x1a").replace("\0", "")
    except UnicodeError:
        raise InputError(
            f"{path}, line {max(number, 1)} is not valid {encoding}. Save the file as UTF-8, or name its --encoding."
        ) from None
