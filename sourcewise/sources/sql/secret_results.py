"""Following secrets through a query or a view, to the columns of its result that are made from them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from sqlglot import exp

from sourcewise.core.sensitive import is_named_for_secrets
from sourcewise.sources.sql.parsing import parse, query_of_view, relations_of, table_named
from sourcewise.sources.sql.samples import sample_of, stamp_of
from sourcewise.sources.sql.schema import Table
from sourcewise.sources.sql.tabular import Tabular

_ONLY_ABOUT_A_VALUE = (exp.Predicate, exp.Count, exp.CountIf, exp.ApproxDistinct, exp.Length, exp.Typeof, exp.Where)
_ANY_COLUMN = (exp.Star, exp.Columns, exp.PositionalColumn)


class _Output(NamedTuple):
    """A column of a table or of a subquery. Names are in lower case."""

    name: str
    is_secret: bool
    relation: str = ""


def secret_columns(source: Tabular, sql: str, columns: Sequence[str]) -> list[int]:
    """Return the positions of a result's columns that hold secrets, or texts or numbers that are made from them.

    A count of secrets, or a test of one, is no secret. Where a column cannot be followed, it is taken for one.
    """
    return _secret_positions(_outputs_of(source, sql), columns)


def secrets_in_view(source: Tabular, table: Table) -> set[str]:
    """Return the columns that a view makes from secrets, whatever it calls them. A table has none."""
    if not table.definition:
        return set()
    return _secrets_in_view(source, stamp_of(source), table)


@lru_cache(maxsize=1024)
def _secrets_in_view(source: Tabular, stamp: object, view: Table) -> set[str]:
    return _Scope(source).made_from_secrets(view)


def _secret_positions(outputs: list[_Output], columns: Sequence[str]) -> list[int]:
    if len(outputs) == len(columns):
        return [position for position, output in enumerate(outputs) if output.is_secret]
    if not _any_secret(outputs):
        return []
    # The database has expanded a star in its own way, as it does after USING.
    harmless = {output.name for output in outputs} - {output.name for output in outputs if output.is_secret}
    return [position for position, name in enumerate(columns) if name.lower() not in harmless]


def _outputs_of(source: Tabular, sql: str) -> list[_Output]:
    query = parse(source, sql)
    if query is not None:
        with suppress(RecursionError):
            return _Scope(source).outputs(query)
    return [_Output("", any(sample_of(source, table).hidden for table in source.tables))]


@dataclass(frozen=True)
class _Scope:
    """What a part of a query can refer to."""

    source: Tabular
    common_tables: Mapping[str, list[_Output]] = field(default_factory=dict)
    levels: tuple[list[_Output], ...] = ()
    """The columns that each enclosing SELECT reads, the innermost first."""
    views: dict[str, set[str]] = field(default_factory=dict)
    """The secret columns of the views that have been followed. Every scope of a query shares it."""

    def outputs(self, relation: exp.Expr) -> list[_Output]:
        """Return the columns of a query, or of anything that it selects from."""
        scope = self._with_common_tables(relation)
        if isinstance(relation, exp.Select):
            return scope._selected(relation)
        if isinstance(relation, exp.SetOperation):
            first = scope.outputs(relation.left)
            second = scope.outputs(relation.right)
            return _stacked(first, second, by_name=bool(relation.args.get("by_name")))

        outputs = _renamed(scope._read_by(relation), relation)
        for join in relation.args.get("joins") or ():  # a join in parentheses
            outputs += scope.outputs(join.this)
        if relation.args.get("pivots"):
            return [_Output("", _any_secret(outputs))]
        return outputs

    def made_from_secrets(self, view: Table) -> set[str]:
        """Return the columns that a view's definition makes from secrets; none if that cannot be read."""
        if view.name not in self.views:
            self.views[view.name] = set()  # it may seem to read itself, if the table of its name is not listed
            query = query_of_view(self.source, view)
            with suppress(RecursionError):
                outputs = _Scope(self.source, views=self.views).outputs(query) if query else []
                names = view.column_names
                self.views[view.name] = {names[position] for position in _secret_positions(outputs, names)}
        return self.views[view.name]

    def _stored(self, table: Table) -> list[_Output]:
        """Return a table's columns. One of which the sample shows nothing is judged by its name."""
        sample = sample_of(self.source, table)
        hidden = sample.hidden | self.made_from_secrets(table)
        outputs = []
        for name in table.column_names:
            is_secret = name in hidden or (name not in sample.profiles and is_named_for_secrets(name))
            outputs.append(_Output(name.lower(), is_secret))
        return outputs

    def _read_by(self, relation: exp.Expr) -> list[_Output]:
        if isinstance(relation, exp.Subquery | exp.Lateral):
            return self.outputs(relation.this)
        if isinstance(relation, exp.Table):
            if not relation.db and relation.name.lower() in self.common_tables:
                return self.common_tables[relation.name.lower()]
            table = table_named(self.source, relation)
            if table:
                return self._stored(table)
        return [_Output("", self._shows_a_secret(relation))]  # a function that gives rows, or a list of values

    def _selected(self, select: exp.Select) -> list[_Output]:
        read: list[_Output] = []
        for relation in relations_of(select):
            read = read + self._inside(read).outputs(relation)
        outputs: list[_Output] = []
        for selected in select.selects:
            if _is_a_plain_star(selected):
                outputs += _of_relation(read, selected.text("table"))
            else:
                is_secret = self._inside(read, outputs)._shows_a_secret(selected)
                outputs.append(_Output(selected.output_name.lower(), is_secret))
        return outputs

    def _shows_a_secret(self, expression: exp.Expr) -> bool:
        """Tell whether a secret's value can pass into an expression's."""
        for part in expression.walk(prune=lambda part: _gives_no_value(part) or isinstance(part, exp.Query)):
            if _gives_no_value(part):
                continue
            if isinstance(part, exp.Query) and _any_secret(self.outputs(part)):
                return True
            if isinstance(part, exp.Column) and self._is_secret(part):
                return True
            if isinstance(part, _ANY_COLUMN) and any(map(_any_secret, self.levels)):
                return True
        return False

    def _is_secret(self, column: exp.Column) -> bool:
        """Tell whether a reference is to a secret. An unknown name may be a whole row, or a nameless column's."""
        name = column.name.lower()
        possible: list[_Output] = []
        for level in self.levels:
            outputs = _of_relation(level, column.table)
            named = [output for output in outputs if output.name == name]
            if named:
                return _any_secret(named)
            possible += [output for output in outputs if output.relation == name or not output.name]
        return _any_secret(possible)

    def _inside(self, *levels: list[_Output]) -> "_Scope":
        return replace(self, levels=(*levels, *self.levels))

    def _with_common_tables(self, query: exp.Expr) -> "_Scope":
        scope = self
        for common in query.ctes if isinstance(query, exp.Query) else ():
            outputs = _renamed(scope.outputs(common.this), common)
            # In a recursive one, each round may pass a secret on to another column.
            rounds = len(outputs) if isinstance(common.this, exp.SetOperation) else 0
            for _ in range(rounds):
                again = _renamed(scope._with_table(common.alias, outputs).outputs(common.this), common)
                outputs = _stacked(outputs, again)
            scope = scope._with_table(common.alias, outputs)
        return scope

    def _with_table(self, name: str, outputs: list[_Output]) -> "_Scope":
        return replace(self, common_tables={**self.common_tables, name.lower(): outputs})


def _renamed(outputs: list[_Output], relation: exp.Expr) -> list[_Output]:
    """Return a relation's columns under its alias, and under the names that the alias lists."""
    names = [name.lower() for name in relation.alias_column_names]
    if len(names) > len(outputs):
        outputs = [_Output("", _any_secret(outputs))] * len(names)
    names += [output.name for output in outputs[len(names) :]]
    alias = relation.alias_or_name.lower()
    return [
        _Output(name, output.is_secret, alias or output.relation) for name, output in zip(names, outputs, strict=True)
    ]


def _stacked(first: list[_Output], second: list[_Output], *, by_name: bool = False) -> list[_Output]:
    """Return the columns of a union, which has its first query's names."""
    if by_name or len(first) != len(second):
        return [_Output("", _any_secret([*first, *second]))]
    return [_Output(upper.name, upper.is_secret or lower.is_secret) for upper, lower in zip(first, second, strict=True)]


def _of_relation(outputs: list[_Output], relation: str) -> list[_Output]:
    return [output for output in outputs if relation.lower() in ("", output.relation)]


def _any_secret(outputs: list[_Output]) -> bool:
    return any(output.is_secret for output in outputs)


def _is_a_plain_star(selected: exp.Expr) -> bool:
    """Tell whether an output is `*` or `t.*`, with no column replaced or renamed."""
    return isinstance(selected, exp.Star | exp.Column) and selected.is_star and not selected.find(exp.Alias)


def _gives_no_value(part: exp.Expr) -> bool:
    """Tell whether a part of an expression only counts, tests, groups or sorts values."""
    if isinstance(part, exp.Ordered):
        return part.find_ancestor(exp.WithinGroup) is None  # a percentile is one of the values that it sorts
    is_a_condition = isinstance(part.parent, exp.If | exp.Case) and part.arg_key == "this"
    return is_a_condition or part.arg_key == "partition_by" or isinstance(part, _ONLY_ABOUT_A_VALUE)
