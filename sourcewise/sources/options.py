"""Settings that overrule a reader's guesses."""

import codecs
from dataclasses import dataclass

from sourcewise.core.errors import InputError

_CHOICES = {
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy"),
    "totals": ("keep", "checked", "drop"),
    "blanks": ("fill", "keep"),
    "serials": ("dates", "numbers"),
    "century": ("1900", "2000"),
    "dotted": ("versions", "numbers"),
    "sentinels": ("missing", "numbers"),
}
DECIMAL_MARKS = {"point": ".", "comma": ","}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a source. Each field is also a command-line flag. `None` leaves the matter to the reader."""

    kind: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    totals: str | None = None
    names: str | None = None
    sql_timeout: float | None = None
    blanks: str | None = None
    serials: str | None = None
    century: str | None = None
    dotted: str | None = None
    sentinels: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "decimal", DECIMAL_MARKS.get(self.decimal or "", self.decimal))
        if self.century is not None:
            object.__setattr__(self, "century", str(self.century))
        for name, allowed in _CHOICES.items():
            if getattr(self, name) not in (None, *allowed):
                listed = " or ".join(map(repr, allowed))
                raise InputError(f"--{name.replace('_', '-')} takes {listed}, not {getattr(self, name)!r}.")
        if self.header_row is not None and self.header_row < 0:
            raise InputError("--header-row counts from 1, or is 0 for a table with no header.")
        if self.sql_timeout is not None and self.sql_timeout <= 0:
            raise InputError("--sql-timeout must be a positive number of seconds.")
        if self.separator is not None:
            object.__setattr__(self, "separator", _SEPARATOR_NAMES.get(self.separator, self.separator))
            if len(self.separator) != 1 or self.separator in '"\r\n':
                raise InputError(f"--separator takes one character or `tab`, not {self.separator!r}.")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise InputError(f"Unknown --encoding {self.encoding!r}. Try utf-8, cp1252 or utf-16.") from None
