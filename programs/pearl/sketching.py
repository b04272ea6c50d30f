"""How a small model names a question's fields: it sketches the query, and the query's columns are the fields."""

import re
from collections.abc import Sequence

import sqlglot
from sqlglot import exp

from sourcewise.core.source import SourceText
from sourcewise.core.text import singular_name, spelled_words
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.grammars import literal, one_of
from sourcewise.lm.module import Module, stage_in
from sourcewise.lm.stage import Stage
from sourcewise.programs.extract.fields import TYPES
from sourcewise.signatures.sketching import (
    BY_ITSELF,
    OF_A_RECORD,
    ROLE_EXAMPLES,
    SKETCH_EXAMPLES,
    TYPE_EXAMPLES,
    NameRole,
    SketchQuery,
    TypeColumns,
)
from sourcewise.sources.sql.parsing import query_in

TOKENS_IN_A_SKETCH = 200
_ANY_PARTY = re.compile(r"(org|organi[sz]ation|company|firm|business|group|entity|party|person)(_name)?")
_A_DATE = re.compile(r"(?!has_|is_)(\w+_)?(?<!to_)date")
_THE_FILE = re.compile(r"file(_?name)?")
_TYPED_COLUMN = re.compile(rf"(\w+)\W+({'|'.join(TYPES)})\b")


class FieldSketcher(Module):
    """Finds the fields for a question. Asked to list them, a small model forgets conditions that it never omits in SQL.

    The sketch is not run. The real query is written later, with the extracted values in view.
    """

    def __init__(self, place: str, demos: int) -> None:
        super().__init__()
        self.sketch = Stage(
            SketchQuery,
            f"{place}.sketch",
            shows=("question",),
            k=demos,
            reply_tokens=TOKENS_IN_A_SKETCH,
            examples=SKETCH_EXAMPLES,
        )
        self.type_columns = Stage(
            TypeColumns, f"{place}.type_columns", reply_tokens=TOKENS_IN_A_SKETCH, examples=TYPE_EXAMPLES
        )
        self.name_role = Stage(NameRole, f"{place}.name_role", examples=ROLE_EXAMPLES)

    def forward(self, files: SourceText, question: str) -> list[str]:
        """Return each field as NAME:TYPE=DESCRIPTION; or none, if the sketch is of no use."""
        try:
            return self._sketched_fields(files, question)
        except (*UNUSABLE_REPLY, sqlglot.errors.SqlglotError):
            return []

    @property
    def has_demos(self) -> bool:
        """Whether compiling has given it sketches to follow."""
        return bool(stage_in(self.sketch).demos)

    def _sketched_fields(self, files: SourceText, question: str) -> list[str]:
        sketch = query_in(self.sketch(files=files, question=question).sketch)
        query = sqlglot.parse_one(sketch, dialect="sqlite")
        table = query.find(exp.Table)
        columns = _columns_of(query)
        # A name in quotes may be a value, and then a condition would lack its column.
        if table is None or not columns or any(name.quoted for name in query.find_all(exp.Identifier)):
            return []
        reply = self.type_columns(sketch=sketch, grammar=_grammar_for(columns)).typed_columns
        types = dict(_TYPED_COLUMN.findall(reply.lower()))
        if not types.keys() >= set(columns):
            return []

        fields = []
        for column in columns:
            meaning = column
            if _ANY_PARTY.fullmatch(column):  # most files name two, and it would take either
                meaning = self.name_role(files=files, question=question, party=column).role
            fields.append(f"{column}:{types[column]}={_in_words(meaning, types[column], table.name)}")
        return fields


def _columns_of(query: exp.Expr) -> list[str]:
    """Return the columns that the files must supply, in the order of the query."""
    computed = set()
    for alias in query.find_all(exp.Alias):
        inside = {column.name.lower() for column in alias.find_all(exp.Column)}
        computed |= {alias.alias.lower()} - inside  # in "sum(fee) AS fee", the name is still a file's
    names = dict.fromkeys(column.name.lower() for column in query.find_all(exp.Column, bfs=False))
    return [name for name in names if name not in computed and not _THE_FILE.fullmatch(name)]


def _grammar_for(columns: Sequence[str]) -> str:
    """Return a grammar for just these columns with their types. A date that is copied as text cannot be compared."""
    typed = []
    for column in columns:
        types = ["date"] if _A_DATE.fullmatch(column) else TYPES
        typed.append(one_of(f"{column} {field_type}" for field_type in types))
    separator = f" {literal(', ')} "
    return f"root ::= {separator.join(typed)}"


def _in_words(column: str, field_type: str, table: str) -> str:
    """Return a column's description. One word, such as "recipient", needs the table's name to say of what."""
    words = " ".join(spelled_words(column))
    record = singular_name(table)
    if field_type == "boolean":
        return words
    if " " in words or words == record:
        return BY_ITSELF.format(column=words)
    return OF_A_RECORD.format(column=words, record=record)
