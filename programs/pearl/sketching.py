"""How a small model names a question's fields: it sketches the query, and the query's columns are the fields."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import sqlglot
from sqlglot import exp

from sourcewise.core.errors import InputError
from sourcewise.core.source import SourceText
from sourcewise.core.text import fold
from sourcewise.lm.errors import UNUSABLE_REPLY
from sourcewise.lm.grammars import literal, one_of
from sourcewise.lm.module import Module, stage_in
from sourcewise.lm.stage import Stage
from sourcewise.programs.extract.fields import TYPES
from sourcewise.programs.pearl.dependence import conjuncts
from sourcewise.programs.pearl.subject import Subject, SubjectFinder
from sourcewise.signatures.sketching import EACH_IS_ABOUT, SKETCH_EXAMPLES, TYPE_EXAMPLES, SketchQuery, TypeColumns
from sourcewise.sources.documents.document import Document
from sourcewise.sources.sql.parsing import query_in

TOKENS_IN_A_SKETCH = 200
_ASKS_WHO = re.compile(r"(?:^|[,.:] )(?:who(?:m|se)?\b|which \w+(?: \w+)?(?:['’]s|s['’]) )", re.IGNORECASE)
_A_DATE = re.compile(r"(?!has_|is_)(\w+_)?(?<!to_)date")
_TRUTH_VALUES = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0}
_THE_FILE = re.compile(r"file(_?name)?")
_TYPED_COLUMN = re.compile(rf"(\w+)\W+({'|'.join(TYPES)})\b")


@dataclass(frozen=True)
class Needs:
    """What a question needs of a collection."""

    fields: Sequence[str] = ()
    """Each as NAME:TYPE=DESCRIPTION."""
    conditions: Sequence[str] = ()
    """Those on fields of yes or no, as SQL. Unless it is shown them, a small model selects or sums such a column."""
    texts: Sequence[str] = ()
    """The names that rows are chosen by, which some cell should hold."""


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

    def forward(self, documents: Sequence[Document], files: SourceText, question: str) -> Needs:
        """Return what the sketch needs, which is no field if the sketch is of no use."""
        try:
            return self._needs(files, self.find_subject(documents, files), question)
        except (*UNUSABLE_REPLY, InputError, sqlglot.errors.SqlglotError):
            return Needs()

    @property
    def has_demos(self) -> bool:
        """Whether compiling has given it sketches to follow."""
        return bool(stage_in(self.sketch).demos)

    def _needs(self, files: SourceText, subject: Subject, question: str) -> Needs:
        files = SourceText(name=files.name, text=EACH_IS_ABOUT.format(files=files.text, record=subject.record))
        sketch = query_in(self.sketch(files=files, question=question).sketch)
        query = sqlglot.parse_one(sketch, dialect="sqlite")
        columns = _columns_of(query)
        # A name in quotes may be a value, and then a condition would lack its column.
        if not columns or any(name.quoted for name in query.find_all(exp.Identifier)):
            return Needs()
        reply = self.type_columns(sketch=sketch, grammar=_grammar_for(columns, _said_yes_or_no_of(query))).typed_columns
        types = dict(_TYPED_COLUMN.findall(reply.lower()))
        if not types.keys() >= set(columns):
            return Needs()

        types = {column: types[column] for column in columns}
        # For "Whose lease ends first?", a sketch often selects the lease's id or its file.
        first = query.selects[0].unalias() if isinstance(query, exp.Select) and query.selects else None
        if _ASKS_WHO.search(question) and first and _is_only_a_label(first, subject):
            types.pop(first.name.lower(), None)
            types = {subject.party: "text", **types}
        booleans = {column for column, field_type in types.items() if field_type == "boolean"}
        fields = [str(field) for field in subject.fields_for(types)]
        return Needs(fields, _conditions_on(query, booleans), _names_in(query, question))


def _names_in(query: exp.Expr, question: str) -> list[str]:
    """Return the query's texts that are words of the question, and so are no dates or truth values."""
    texts = [fold(each.name) for each in query.find_all(exp.Literal) if each.is_string]
    return [text for text in texts if text[:1].isalpha() and text not in _TRUTH_VALUES and text in fold(question)]


def _conditions_on(query: exp.Expr, booleans: set[str]) -> list[str]:
    """Return the comparisons of these columns with yes or no that every row of the result must meet."""
    where = query.args.get("where")
    if where is None or len(list(query.find_all(exp.Select))) > 1:  # a share, say, needs the other rows too
        return []
    compared = _truth_comparisons(conjuncts(where.this))
    return [f"{column} = {_TRUTH_VALUES[said]}" for column, said in compared if column in booleans]


def _truth_comparisons(conditions: Iterable[exp.Expr]) -> Iterator[tuple[str, str]]:
    """Yield the column and the value of each condition that equates a column with one of `_TRUTH_VALUES`."""
    for condition in conditions:
        if isinstance(condition, exp.EQ):
            said = condition.right.sql().strip("'").lower()
            if said in _TRUTH_VALUES:
                yield condition.left.name.lower(), said


def _is_only_a_label(selected: exp.Expr, subject: Subject) -> bool:
    if isinstance(selected, exp.Column):
        return bool(_THE_FILE.fullmatch(selected.name.lower())) or subject.only_labels(selected.name)
    return selected.is_star


def _columns_of(query: exp.Expr) -> list[str]:
    """Return the columns that the files must supply, in the order of the query."""
    computed = set()
    for alias in query.find_all(exp.Alias):
        inside = {column.name.lower() for column in alias.find_all(exp.Column)}
        computed |= {alias.alias.lower()} - inside  # in "sum(fee) AS fee", the name is still a file's
    names = dict.fromkeys(column.name.lower() for column in query.find_all(exp.Column, bfs=False))
    return [name for name in names if name not in computed and not _THE_FILE.fullmatch(name)]


def _said_yes_or_no_of(query: exp.Expr) -> set[str]:
    """Return the columns that are compared with a word for a truth value. A 1 or a 0 may be a number."""
    return {column for column, said in _truth_comparisons(query.find_all(exp.EQ)) if said.isalpha()}


def _grammar_for(columns: Sequence[str], booleans: set[str]) -> str:
    """Return a grammar for just these columns with their types. A date that is copied as text cannot be compared."""
    typed = []
    for column in columns:
        types: Sequence[str] = TYPES
        if column in booleans:
            types = ["boolean"]
        elif _A_DATE.fullmatch(column):
            types = ["date"]
        typed.append(one_of(f"{column} {field_type}" for field_type in types))
    separator = f" {literal(', ')} "
    return f"root ::= {separator.join(typed)}"
