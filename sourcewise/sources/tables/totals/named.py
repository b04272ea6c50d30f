"""Giving a query the totals that it names. They are stored apart, so that no other query counts or lists them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from sourcewise.sources.sql.guard import LimitError, QueryError
from sourcewise.sources.sql.parsing import selected_by
from sourcewise.sources.sql.schema import Table, quoted
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.tables.doubts import TableNotes, Total
from sourcewise.sources.tables.lineage import Origin, origins, origins_in
from sourcewise.sources.tables.storage import totals_table

MOST_SPANS_CHECKED = 200
_ROW_ID = "_rowid_"
ROW_ID_NAMES = ("rowid", _ROW_ID, "oid")
_ADDING = (exp.Sum, exp.Avg)


@dataclass(frozen=True, eq=False)
class _Test:
    """A comparison of one column with constants, such as `item LIKE 'Total%'`."""

    node: exp.Expr
    """Where it stands in the query."""
    origin: Origin
    sql: str
    """It alone, on the stored column."""


def add_named_totals(source: Tabular, notes: dict[str, TableNotes], query: exp.Query) -> bool:
    """Add to each use of a table the totals that the query's tests on that use name. Tell whether there were any."""
    tests = defaultdict(list)
    for test in _tests(source, query):
        totals = notes[test.origin.table.name].totals
        column = test.origin.table.column(test.origin.column)
        labels_a_total = any(test.origin.column in total.label_columns for total in totals)
        if totals and column and (labels_a_total or not column.is_number):
            tests[id(test.origin.reference)].append(test)
    uses = [_Use(source, notes[each[0].origin.table.name].totals, each) for each in tests.values()]
    uses = [use for use in uses if use.named]
    for use in uses:
        use.keep_totals_out_of_other_aggregates()
        use.keep_totals_out_of_outer_aggregates()
    for use in uses:
        use.add_totals()
    return bool(uses)


def _tests(source: Tabular, query: exp.Query) -> Iterator[_Test]:
    for node, operands, comparisons in _comparisons(query):
        # A name in double quotes that no column has is text to SQLite.
        columns = [each for operand in operands for each in operand.find_all(exp.Column) if origins(source, each)]
        if len(columns) != 1 or any(each.find(exp.Select) for each in operands) or not _selects_rows(node):
            continue
        for origin in _with_joined(source, query, origins(source, columns[0])):
            for comparison in comparisons:
                yield _Test(node, origin, _on_stored_column(comparison, columns[0], origin.column))


def _comparisons(query: exp.Query) -> Iterator[tuple[exp.Expr, list[exp.Expr], list[exp.Expr]]]:
    """Yield each node that looks for values, with its operands and one comparison for each value."""
    for node in query.walk():
        if isinstance(node, exp.In):
            yield node, [node], [node.this.eq(value) for value in node.expressions]
        elif isinstance(node, exp.If) and isinstance(node.parent, exp.Case) and node.parent.this:
            yield node, [node.parent.this, node.this], [node.parent.this.eq(node.this)]
        elif isinstance(node, exp.EQ | exp.Like | exp.ILike | exp.Glob) and not node.args.get("negate"):
            whole = node.parent if isinstance(node.parent, exp.Escape) else node
            yield node, [node], [whole]
        elif isinstance(node, exp.StrPosition):
            yield node, [node], [node > 0]


def _selects_rows(node: exp.Expr) -> bool:
    """Tell whether a test asks for the rows that pass it: it is not negated, and does more than word a listed value."""
    is_negated = False
    while node.parent and not isinstance(node.parent, exp.Select):
        is_negated ^= isinstance(node.parent, exp.Not)
        node = node.parent
    return not is_negated and (isinstance(node, exp.Where | exp.Join | exp.Having) or bool(node.find(exp.AggFunc)))


def _on_stored_column(comparison: exp.Expr, column: exp.Column, name: str) -> str:
    stored = exp.column(name, quoted=True)
    return comparison.transform(lambda node: stored.copy() if node == column else node).sql("sqlite")


def _with_joined(source: Tabular, query: exp.Query, tested: list[Origin]) -> list[Origin]:
    """Follow a column across joins. A test on one side of a join names the same rows on the other."""
    links = []
    for equality in query.find_all(exp.EQ):
        if isinstance(equality.this, exp.Column) and isinstance(equality.expression, exp.Column):
            links.append(origins(source, equality.this) + origins(source, equality.expression))
    for join in query.find_all(exp.Join):
        for name in join.args.get("using") or ():
            links.append(list(origins_in(source, join.parent_select or exp.Select(), "", name.name)))
    found = {(id(origin.reference), origin.column): origin for origin in tested}
    for link in links:
        if any((id(origin.reference), origin.column) in found for origin in link):
            found |= {(id(origin.reference), origin.column): origin for origin in link}
    return list(found.values())


class _Use:
    """One place where a query names a table, and the totals that it names there."""

    def __init__(self, source: Tabular, totals: tuple[Total, ...], tests: list[_Test]) -> None:
        self.source = source
        self.tests = tests
        self.totals = {total.row: total for total in totals}
        self.reference = tests[0].origin.reference
        self.table: Table = tests[0].origin.table
        self.select = self.reference.parent_select or exp.Select()
        self.named_by = {test.sql: self._totals_named_by(test) for test in tests}
        self.named = self._named(tests)

    def _totals_named_by(self, test: _Test) -> set[int]:
        """Return the totals that pass the test while none of their parts does.

        'North%' asks for rows, not for North total.
        """
        try:
            found = self._ids(f"FROM {quoted(totals_table(self.table.name))} WHERE {test.sql}")
        except LimitError:
            raise
        except QueryError:  # the query itself will say what is wrong
            return set()
        if not found or not self._has_a_part(test, 1, max(self.totals) + (self.table.row_count or 0)):
            return found
        spans = {(self.totals[row].first, self.totals[row].last) for row in found}
        apart = {span for span in spans if len(spans) <= MOST_SPANS_CHECKED and not self._has_a_part(test, *span)}
        return {row for row in found if (self.totals[row].first, self.totals[row].last) in apart}

    def _ids(self, clauses: str) -> set[int]:
        return {row for (row,) in self.source.guard.fetch(f"SELECT _rowid_ {clauses}").rows}

    def _has_a_part(self, test: _Test, first: int, last: int) -> bool:
        within = f"_rowid_ BETWEEN {first} AND {last}"
        return bool(self._ids(f"FROM {quoted(self.table.name)} WHERE {within} AND ({test.sql}) LIMIT 1"))

    def _named(self, tests: list[_Test]) -> set[int]:
        """Return the totals that are named.

        Of a total by sex and by age, naming the sex alone asks for the rows of each age, if there are any.
        """
        columns = defaultdict(set)
        for test in tests:
            for row in self.named_by[test.sql]:
                columns[row].add(test.origin.column)
        partly = {row for row, named in columns.items() if not named.issuperset(self.totals[row].label_columns)}
        in_several_ways = {row for row in partly if len(self.totals[row].label_columns) > 1}
        return (columns.keys() - in_several_ways) or set(columns)

    def keep_totals_out_of_other_aggregates(self) -> None:
        """Hide totals from the aggregates that do not name them.

        An aggregate takes the totals that it names itself, or else those that the SELECT's conditions name.
        """
        aggregates = _aggregates(self.select)
        conditions = [test for test in self.tests if not any(_holds(each, test) for each in aggregates)]
        for aggregate in aggregates:
            inside = [test for test in self.tests if _holds(aggregate, test)]
            naming = inside if self._named(inside) else conditions
            taken = self._named(naming)
            if aggregate.find(*_ADDING) and not self._is_grouped_by_label():
                taken = self._without_overlaps(taken, naming)
            if self.named - taken:
                _restrict(aggregate, self._is_none_of(self.named - taken))

    def _is_grouped_by_label(self) -> bool:
        group = self.select.args.get("group")
        keys = {selected_by(self.select, key).name.lower() for key in group.expressions} if group else set()
        return any(test.origin.column.lower() in keys for test in self.tests if self.named_by[test.sql])

    def _without_overlaps(self, rows: set[int], tests: list[_Test]) -> set[int]:
        """Drop totals that would be counted twice.

        A sum takes no total whose parts it names too, and of two nested totals only the outer.
        """
        if len(rows) > MOST_SPANS_CHECKED:
            return rows
        labels = {test.origin.column for test in tests if self.named_by[test.sql]}
        others = [test for test in tests if test.origin.column in labels and not self.named_by[test.sql]]
        totals = [self.totals[row] for row in rows]
        totals = [each for each in totals if not any(self._has_a_part(test, each.first, each.last) for test in others)]
        return {total.row for total in totals if not any(outer.holds(total) for outer in totals)}

    def _is_none_of(self, rows: set[int]) -> exp.Expr:
        row_id = exp.column(_ROW_ID, self.reference.alias_or_name, quoted=True)
        return exp.func("coalesce", row_id, exp.Literal.number(0)).isin(*sorted(rows)).not_()

    def keep_totals_out_of_outer_aggregates(self) -> None:
        """Hide totals from the aggregates of an outer query.

        Rows have no ids outside their subquery, so there the test that names a total hides it too.
        """
        for test in self.tests:
            select = test.node.parent_select
            is_inside_one = test.node.find_ancestor(exp.AggFunc, exp.Filter) and isinstance(
                test.node, exp.EQ | exp.Like
            )
            if select and select is not self.select and is_inside_one and self.named_by[test.sql]:
                for aggregate in _aggregates(select):
                    if not any(_holds(aggregate, other) for other in self.tests if self.named_by[other.sql]):
                        _restrict(aggregate, exp.func("coalesce", test.node.copy(), exp.Literal.number(0)).not_())

    def add_totals(self) -> None:
        """Put the table's rows and the named totals, in the file's order, in the table's place."""
        columns = ", ".join(map(quoted, self.table.column_names))
        used = {column.name.lower() for column in self.select.find_all(exp.Column)}
        ids = [name for name in ROW_ID_NAMES if name in used and not self.table.column(name)]
        outputs = ", ".join([columns, *(f"sourcewise_row AS {name}" for name in ids)])
        rows = f"SELECT {columns}, _rowid_ AS sourcewise_row FROM {quoted(self.table.name)}"
        totals = f"SELECT {columns}, _rowid_ FROM {quoted(totals_table(self.table.name))}"
        named = ", ".join(map(str, sorted(self.named)))
        both = f"SELECT {outputs} FROM ({rows} UNION ALL {totals} WHERE _rowid_ IN ({named}) ORDER BY sourcewise_row)"
        alias = exp.TableAlias(this=exp.to_identifier(self.reference.alias_or_name, quoted=True))
        self.reference.replace(exp.Subquery(this=exp.var(both), alias=alias))


def _aggregates(select: exp.Select) -> list[exp.Expr]:
    """Return a SELECT's own aggregates, each with its FILTER if it has one. `max(a, b)` is none."""
    own = [each for each in select.find_all(exp.AggFunc) if each.parent_select is select and not each.expressions]
    return [each.parent if isinstance(each.parent, exp.Filter) else each for each in own]


def _holds(aggregate: exp.Expr, test: _Test) -> bool:
    return any(node is test.node for node in aggregate.walk())


def _restrict(aggregate: exp.Expr, condition: exp.Expr) -> None:
    if isinstance(aggregate, exp.Filter):
        aggregate.expression.set("this", exp.and_(aggregate.expression.this, condition, copy=False))
    else:
        filtered = aggregate.replace(exp.Filter(expression=exp.Where(this=condition)))
        filtered.set("this", aggregate)
