"""Delimited text, whatever its encoding, separator, quoting and line ends."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from sourcewise.core.errors import InputError
from sourcewise.sources.encoding import LONGEST_LINE, guess_warnings, lines_of, stated_or_detected_encoding
from sourcewise.sources.options import ReadOptions

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = "\t;,|"
SAMPLE_LINES = 200
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]*', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"\s*-?[\d.]+(,\d+)?\s*")
csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


@dataclass(frozen=True)
class DelimitedFile:
    """A file of delimited text, and how to read it."""

    path: Path
    encoding: str
    encoding_is_certain: bool
    separator: str
    quoted: bool = True

    @classmethod
    def sniff(cls, path: Path, options: ReadOptions, *, width: int | None = None) -> "DelimitedFile":
        """Guess what `options` leaves open. Of separators that fit equally, one that gives `width` fields wins."""
        encoding, certain = stated_or_detected_encoding(path, options.encoding)
        sample = list(islice((line for line in lines_of(path, encoding) if line.strip()), SAMPLE_LINES))
        if not sample:
            raise InputError(f"{path} is empty.")
        file = cls(path, encoding, certain, options.separator or _likeliest_separator(sample, width))
        # Tab and pipe files are often written with no quoting, and then a quotation mark is only text.
        if file.separator in ",;" or file._quotes_pair_up():
            return file
        return replace(file, quoted=False)

    @property
    def guesses(self) -> dict[str, str]:
        return {"encoding": self.encoding, "separator": "tab" if self.separator == "\t" else self.separator}

    @property
    def warnings(self) -> list[str]:
        return [] if self.encoding_is_certain else list(guess_warnings(self.encoding))

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row, blank ones too, with the line on which it starts."""
        line = 1
        try:
            reader = _reader(lines_of(self.path, self.encoding), self.separator, quoted=self.quoted)
            for cells in reader:
                is_fence = len(cells) == 1 and cells[0].startswith("```")
                is_hint = line == 1 and _EXCEL_HINT.fullmatch(self.separator.join(cells))
                if not is_fence and not is_hint:
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {line}: a quotation mark is not closed, or text follows it ({error}). "
                'Put the whole value in quotes, and write a quote inside it as "".'
            ) from None

    def _quotes_pair_up(self) -> bool:
        try:
            for _ in _reader(lines_of(self.path, self.encoding), self.separator, quoted=True):
                pass
        except csv.Error:
            return False
        return True


def _reader(lines: Iterable[str], separator: str, *, quoted: bool, strict: bool = True) -> "Reader":
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    if quoted:
        # Spaces typed after a closing quote are padding, which the strict reader would take for damage.
        padding = re.compile(rf'(?<=[^"{re.escape(separator)} ]") +(?={re.escape(separator)}(?: *"|[^"]*$)|[\r\n]*$)')
        lines = (padding.sub("", line) if '" ' in line else line for line in lines)
    return csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=separator != " ", strict=strict)


def _likeliest_separator(sample: list[str], width: int | None) -> str:
    hint = _EXCEL_HINT.fullmatch(sample[0])
    if hint:
        return hint[1]
    best = max(SEPARATORS, key=lambda separator: _fit(sample, separator, width))
    header, *rows = sample
    is_one_column_of_numbers = "," not in header and all(map(_DECIMAL_COMMA.fullmatch, rows))
    if best == "," and is_one_column_of_numbers and any("," in row for row in rows):
        return ";"
    return best


def _fit(sample: list[str], separator: str, width: int | None) -> tuple[float, ...]:
    """Score how well `separator` explains the sample, first by the share of rows that it gives the same width."""
    records = list(_reader(sample, separator, quoted=True, strict=False))
    if len(sample) == SAMPLE_LINES and len(records) > 1:
        records.pop()  # the sample may end inside a quoted cell
    widths = Counter(map(len, records))
    divided = [(row_count, size) for size, row_count in widths.items() if size > 1]
    row_count, usual_width = max(divided, default=(0, 1))
    share = row_count / widths.total()
    # A comma is likelier than the others to be part of the text, and is the default where there is no sign of any.
    wins_a_tie = separator != "," if row_count else separator == ","
    return (share, usual_width == width, wins_a_tie, usual_width)
