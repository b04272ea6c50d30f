"""The fields to extract, as users write them: NAME[:TYPE]=DESCRIPTION."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from sourcewise.core.errors import InputError, look_up
from sourcewise.core.text import clip, fold, one_line, well_formed

TYPES = ("text", "number", "date", "boolean")
MOST_FIELDS = 50
LONGEST_NAME = 64
LONGEST_DESCRIPTION = 1000
FILE_COLUMN = "file"
DOUBTS_COLUMN = "doubts"
_FORM = 'Write NAME[:TYPE]=DESCRIPTION, as in "fee:number=the monthly fee".'


@dataclass(frozen=True)
class Field:
    """A column to fill. Its `type` is one of `TYPES`."""

    name: str
    type: str = "text"
    description: str = ""

    def __post_init__(self) -> None:
        if not fold(self.name) or len(self.name) > LONGEST_NAME or not set(":=\n").isdisjoint(self.name):
            raise InputError(
                f"{clip(self.name, LONGEST_NAME)!r} cannot name a field: a name has up to {LONGEST_NAME} characters, "
                f"with a letter or digit among them. {_FORM}"
            )
        look_up(dict.fromkeys(TYPES), self.type, f"type of the field {self.name}:")
        if len(self.description) > LONGEST_DESCRIPTION:
            raise InputError(
                f"The description of {self.name} is longer than {LONGEST_DESCRIPTION:,} characters. "
                "Put longer definitions in a --glossary."
            )

    @classmethod
    def parse(cls, text: str) -> "Field":
        """Read NAME[:TYPE]=DESCRIPTION. With no description, the name has to say what is meant."""
        head, _, description = one_line(well_formed(text)).partition("=")
        name, _, type_name = head.partition(":")
        return cls(name.strip(), type_name.strip().lower() or "text", description.strip())

    @property
    def words(self) -> str:
        """Its name and description, to search for."""
        return f"{self.name.replace('_', ' ')} {self.description}"

    @property
    def passage_column(self) -> str:
        """The name of the column that holds its cells' passages."""
        return f"{self.name} passage"

    def __str__(self) -> str:
        return f"{self.name}:{self.type}={one_line(self.description)}"


FieldsLike: TypeAlias = str | Mapping[str, str] | Iterable[str | Field]


def fields_of(given: FieldsLike) -> list[Field]:
    """Return the fields in a list, in a mapping from NAME[:TYPE] to a description, or in the lines of a text."""
    if isinstance(given, str):
        given = [line for line in given.splitlines() if line.strip()]
    elif isinstance(given, Mapping):
        given = [f"{head}={description}" for head, description in given.items()]
    fields = [field if isinstance(field, Field) else Field.parse(str(field)) for field in given]
    if not fields:
        raise InputError(f"There is no field to extract. Add --field. {_FORM}")
    if len(fields) > MOST_FIELDS:
        raise InputError(f"There are {len(fields):,} fields; the limit is {MOST_FIELDS}.")

    taken = {FILE_COLUMN, DOUBTS_COLUMN, *(fold(field.passage_column) for field in fields)}
    for field in fields:
        if fold(field.name) in taken:
            raise InputError(f"The table would have two columns called {field.name}. Give the field another name.")
        taken.add(fold(field.name))
    return fields
