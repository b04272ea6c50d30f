"""Settings that overrule a reader's guesses."""

import codecs
from dataclasses import dataclass

from sourcewise.core.errors import InputError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class ReadOptions:
    """Each field is also a command-line flag. `None` leaves the matter to the reader."""

    kind: str | None = None
    encoding: str | None = None
    separator: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            object.__setattr__(self, "separator", _SEPARATOR_NAMES.get(self.separator, self.separator))
            if len(self.separator) != 1 or self.separator in '"\r\n':
                raise InputError(f"--separator takes one character or `tab`, not {self.separator!r}.")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise InputError(f"Unknown --encoding {self.encoding!r}. Try utf-8, cp1252 or utf-16.") from None
