"""How a small model names a question's fields: it sketches the query, and the query's columns are the fields."""

import re
from collections.abc import Sequence

import sqlglot
from sqlglot import exp

from sourcewise.core.errors import InputError
from sourcewise.core.source import SourceText
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.grammars import literal, one_of
from sourcewise.lm.module import Module, stage_in
from sourcewise.lm.stage import Stage
from sourcewise.programs.extract.fields import TYPES
from sourcewise.programs.pearl.subject import Subject, SubjectFinder
from sourcewise.signatures.sketching import EACH_IS_ABOUT, SKETCH_EXAMPLES, TYPE_EXAMPLES, SketchQuery, TypeColumns
from sourcewise.sources.documents.document import Document
from sourcewise.sources.sql.parsing import query_in

TOKENS_IN_A_SKETCH = 200
_ASKS_WHO = re.compile(r"\bwho(?:m|se)?\b|\bwhich .*(?:['’]s|s['’]) ", re.IGNORECASE)
_A_DATE = re.compile(r"(?!has_|is_)(\w+_)?(?<!to_)date")
_THE_FILE = re.compile(r"file(_?name)?")
_TYPED_COLUMN = re.compile(rf"(\w+)\W+({'|'.join(TYPES)})\b")


class FieldSketcher(Module):
    """Finds the fields for a question. Asked to list them, a small model forgets conditions that it never omits in SQL.

    The sketch is not run. The real query is written later, with the extracted values in view.
    """

    def __init__(self, place: str, demos: int) -> None:
        super().__init__()
        self.find_subject = SubjectFinder(place)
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

    def forward(self, documents: Sequence[Document], files: SourceText, question: str) -> list[str]:
        """Return each field as NAME:TYPE=DESCRIPTION; or none, if the sketch is of no use."""
        try:
            return self._sketched_fields(files, self.find_subject(documents, files), question)
        except (*UNUSABLE_REPLY, InputError, sqlglot.errors.SqlglotError):
            return []

    @property
    def has_demos(self) -> bool:
        """Whether compiling has given it sketches to follow."""
        return bool(stage_in(self.sketch).demos)

    def _sketched_fields(self, files: SourceText, subject: Subject, question: str) -> list[str]:
        files = SourceText(name=files.name, text=EACH_IS_ABOUT.format(files=files.text, record=subject.record))
        sketch = query_in(self.sketch(files=files, question=question).sketch)
        query = sqlglot.parse_one(sketch, dialect="sqlite")
        columns = _columns_of(query)
        # A name in quotes may be a value, and then a condition would lack its column.
        if not columns or any(name.quoted for name in query.find_all(exp.Identifier)):
            return []
        reply = self.type_columns(sketch=sketch, grammar=_grammar_for(columns)).typed_columns
        types = dict(_TYPED_COLUMN.findall(reply.lower()))
        if not types.keys() >= set(columns):
            return []

        fields = [subject.field_for(column, types[column]) for column in columns]
        # For "Whose lease ends first?", a sketch often selects the lease's id.
        if _ASKS_WHO.search(question) and subject.only_labels(columns[0]):
            fields[0] = subject.field_for(subject.party, "text")
        return list(dict.fromkeys(map(str, fields)))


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
