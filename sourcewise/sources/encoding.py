"""Finding a text file's encoding, and reading its lines."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from sourcewise.core.errors import InputError

SAMPLE_BYTES = 1 << 20
LONGEST_LINE = 1 << 24
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_OTHER_CODE_PAGES = ["cp1251", "cp932", "gb18030", "big5", "cp949", "cp1253", "cp1255", "cp1256", "cp874", "koi8_r"]
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_UTF8_LETTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")
# Signs that sit inside a word only when the code page is wrong.
_MISPLACED_SIGN = re.compile(r"(?<=[^\W\d])[\ufffd‚ƒ„†‡ˆ‰‹˜›¡¢£¤¥¦§¨©¬¯±³¶¸¹¼½¾¿×÷](?=[^\W\d])|\ufffd|[a-z][ŠŽŸŒ]")


def detect_encoding(path: Path) -> tuple[str, bool]:
    """The encoding, and whether it is certain: legacy code pages can only be guessed."""
    with path.open("rb") as file:
        start = file.read(SAMPLE_BYTES)
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding, True
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) < max(even, odd) / 10:
        return ("utf-16-be" if even > odd else "utf-16-le"), True
    if len(_CONTROL_BYTES.findall(start)) > len(start) / 50:
        raise InputError(f"{path} is not a text file, nor a format that Sourcewise reads as this kind of source.")
    sample = _first_block_that_is_not_utf8(path)
    if sample is None:
        return "utf-8", True
    if len(_UTF8_LETTER.findall(sample)) >= sample.decode("utf-8", "replace").count("\ufffd"):
        return "utf-8", True  # damaged UTF-8: reading it names the line
    return _code_page(sample), False


def guess_warnings(encoding: str) -> tuple[str, ...]:
    return (f"The file is not Unicode and was read as {encoding}. If letters look wrong, name its --encoding.",)


def lines_of(path: Path, encoding: str) -> Iterator[str]:
    """The file's lines with their ends, without a byte-order mark, NULs or a DOS end-of-file mark.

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


def _first_block_that_is_not_utf8(path: Path) -> bytes | None:
    decoder = codecs.getincrementaldecoder("utf-8")()
    with path.open("rb") as file:
        while block := file.read(SAMPLE_BYTES):
            try:
                decoder.decode(block, final=len(block) < SAMPLE_BYTES)
            except UnicodeDecodeError:
                return block
    return None


def _code_page(sample: bytes) -> str:
    """Statistics mislead on short Western text, so they decide only where whole words lie outside ASCII."""
    runs = re.findall(rb"[\x80-\xff](?:[\x40-\x7e]?[\x80-\xff])*", sample)
    if sum(len(run) for run in runs if len(run) > 3) > sum(map(len, runs)) * 0.6:
        from charset_normalizer import from_bytes

        whole_lines = sample[: sample.rfind(b"\n") + 1] or sample
        if best := from_bytes(whole_lines, cp_isolation=_OTHER_CODE_PAGES).best():
            return best.encoding
    latin = ("cp1252", "cp1250", "mac_roman", "cp850")
    return min(latin, key=lambda page: len(_MISPLACED_SIGN.findall(sample.decode(page, "replace"))))
