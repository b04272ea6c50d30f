"""Names that a query compares across tables, and that those write differently. Such rows would find no partner."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, combinations, product
from typing import NamedTuple

import dspy
from sqlglot import exp

from sourcewise.core.sensitive import is_sensitive
from sourcewise.core.text import STOPWORDS, words
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.providers import concurrently
from sourcewise.programs.extract.spellings import MOST_SPELLINGS, MOST_WORDS_IN_A_NAME
from sourcewise.programs.pearl.tables import OutputTable
from sourcewise.sources.sql.parsing import parse
from sourcewise.sources.sql.profiles import hidden_columns
from sourcewise.sources.sql.tabular import Tabular

MOST_PAIRS_COMPARED = 500
MOST_NAMES_WITH_A_WORD = 50
"""A word that more names have, as "Ltd" may, leads to none of them."""
LONGEST_CODE = 2
"""A word as short as the "A" of "Plan A" tells names apart, even if it is a common one."""

Pair = tuple[str, str]


class JoinedColumn(NamedTuple):
    """A column of an output, with its name in the database."""

    table: str
    position: int
    name: str


@dataclass
class NearNames:
    """The pairs of names that may be one, each with the name of a column that it is from; and all such columns."""

    pairs: dict[Pair, str] = field(default_factory=dict)
    columns: set[JoinedColumn] = field(default_factory=set)


def near_names(
    queries: Sequence[str], tables: Mapping[str, OutputTable], database: Tabular, extracted: set[str]
) -> NearNames:
    """Pair the names that have no equal in a column that a query compares theirs with. Secrets are left out.

    Outside a database one name may have several spellings, so it is also paired with names that have their equal.
    """
    near = NearNames()
    joined = [pair for sql in queries for pair in _joined_columns(sql, tables, database)]
    for first, second in dict.fromkeys(joined):
        near.columns.update((first, second))
        ours = _texts_of(first, tables)
        theirs = _texts_of(second, tables)
        found = chain(
            _near_pairs(_without_an_equal(ours, theirs), _without_an_equal(theirs, ours)),
            _near_pairs(
                _without_an_equal(_freely_spelled(ours, tables[first.table], extracted), theirs), sorted(theirs)
            ),
            _near_pairs(
                _without_an_equal(_freely_spelled(theirs, tables[second.table], extracted), ours), sorted(ours)
            ),
        )
        for pair in found:
            if len(near.pairs) > MOST_PAIRS_COMPARED:
                break
            if pair[::-1] not in near.pairs and not any(is_sensitive(first.name, name) for name in pair):
                near.pairs[pair] = first.name
    return near


def judged(near: NearNames, compare: dspy.Module) -> tuple[dict[str, str], list[Pair]]:
    """Ask the model about each pair. Return the spelling to put in place of each other one, and the undecided pairs."""
    if len(near.pairs) > MOST_PAIRS_COMPARED:
        return {}, list(near.pairs)

    @cache
    def verdict(column: str, first: str, second: str) -> str | None:
        try:
            return str(compare(column=column, first=first, second=second).verdict)
        except (*UNUSABLE_REPLY, WindowError):
            return None

    def verdict_on(pair: Pair) -> str | None:
        return verdict(near.pairs[pair], *sorted(pair, key=_shortest_first))

    verdicts = dict(zip(near.pairs, concurrently(verdict_on, near.pairs), strict=True))
    undecided = [pair for pair in verdicts if verdicts[pair] is None]
    in_place_of: dict[str, str] = {}
    for pairs in _linked([pair for pair in verdicts if verdicts[pair] == "same"]):
        names = sorted(set().union(*pairs), key=_shortest_first)
        column = near.pairs[pairs[0]]
        # "Portland" may be "Portland, Maine" or "Portland, Oregon", and then it is not known to be either.
        if len(names) <= MOST_SPELLINGS and all(verdict(column, *pair) == "same" for pair in combinations(names, 2)):
            in_place_of.update(dict.fromkeys(names[1:], names[0]))
        else:
            undecided += pairs
    return in_place_of, undecided


def with_spellings(
    tables: Mapping[str, OutputTable], columns: set[JoinedColumn], in_place_of: Mapping[str, str]
) -> dict[str, OutputTable]:
    """Return the tables with these spellings in these columns, in whatever case the others are written."""
    spellings = {written.lower(): shortest for written, shortest in in_place_of.items()}
    rows = {name: [list(row) for row in table.rows] for name, table in tables.items()}
    for column in columns:
        for row in rows[column.table]:
            cell = row[column.position] if column.position < len(row) else None
            if isinstance(cell, str):
                row[column.position] = spellings.get(cell.lower(), cell)
    return {name: replace(table, rows=rows[name]) for name, table in tables.items()}


def _joined_columns(
    sql: str, tables: Mapping[str, OutputTable], database: Tabular
) -> list[tuple[JoinedColumn, JoinedColumn]]:
    """Return the pairs of text columns, of two tables, that the query compares or stacks."""
    query = parse(database, sql)
    if query is None or len(tables) < 2:
        return []
    columns = []
    stands_for: dict[str, set[str]] = defaultdict(set)
    for table, stored in zip(tables, database.tables, strict=True):
        hidden = hidden_columns(database, stored)
        for position, column in enumerate(stored.columns):
            if column.type == "text" and column.name not in hidden:
                columns.append(JoinedColumn(table, position, column.name))
                for name in (column.name, stored.name, "*"):  # SQLite allows `IN step2`
                    stands_for[name.lower()].add(column.name)
    for alias in reversed(list(query.find_all(exp.Alias))):  # the innermost first, since others may name it
        for used in alias.find_all(exp.Column):
            stands_for[alias.alias.lower()] |= stands_for[used.name.lower()]

    compared: set[frozenset[str]] = set()
    for first, second in _compared_names(query, [column.name for column in columns]):
        compared.update(map(frozenset, product(stands_for[first.lower()], stands_for[second.lower()])))
    return [
        (first, second)
        for first, second in combinations(columns, 2)
        if first.table != second.table and frozenset((first.name, second.name)) in compared
    ]


def _compared_names(query: exp.Query, columns: Sequence[str]) -> Iterator[Pair]:
    """Yield the names that meet in a comparison, in a join by name, or in one column of a UNION or the like."""
    for test in query.find_all(exp.Predicate):
        used = [node.name for node in _references(test) if node.find_ancestor(exp.Predicate) is test]
        if not isinstance(test, exp.Exists):
            yield from combinations(used, 2)
    for join in query.find_all(exp.Join):
        yield from ((key.name, key.name) for key in join.args.get("using") or ())
        if join.method:
            yield from ((name, name) for name in columns)
    for stack in query.find_all(exp.SetOperation):
        for above, below in zip(stack.left.selects, stack.right.selects, strict=False):
            yield from ((first.name, second.name) for first, second in product(_references(above), _references(below)))


def _references(part: exp.Expr) -> list[exp.Expr]:
    return [node for node in part.find_all(exp.Column, exp.Star) if not isinstance(node.parent, exp.Count)]


def _texts_of(column: JoinedColumn, tables: Mapping[str, OutputTable]) -> set[str]:
    cells = [row[column.position] for row in tables[column.table].rows if column.position < len(row)]
    return {cell for cell in cells if isinstance(cell, str)}


def _freely_spelled(texts: set[str], table: OutputTable, extracted: set[str]) -> set[str]:
    """Return those of a table's texts that come from a sheet or a document. Two names in a database are two things."""
    if table.keeps_case:
        return texts & extracted
    return texts


def _without_an_equal(texts: set[str], others: set[str]) -> list[str]:
    """Return the names that are none of the others. SQLite ignores the case of ASCII letters only, as bytes do."""
    equals = {other.encode().lower() for other in others}
    return sorted(text for text in texts if text.encode().lower() not in equals and any(map(str.isalpha, text)))


def _near_pairs(ours: list[str], theirs: list[str]) -> Iterator[Pair]:
    """Yield each of our names with each of theirs that shares a rare word with it, and may be the same."""
    if not ours or not theirs:
        return
    their_words = {name: _telling_words(name) for name in theirs}
    names_with = defaultdict(list)
    for name, own in their_words.items():
        for word in own:
            names_with[word].append(name)
    for name in ours:
        own = _telling_words(name)
        rare = [word for word in own if len(names_with[word]) <= MOST_NAMES_WITH_A_WORD]
        for other in sorted({other for word in rare for other in names_with[word]}):
            if _may_be_one(own, their_words[other]):
                yield name, other


def _telling_words(name: str) -> list[str]:
    """Return a name's words, without such as "the"; none if it is too long for a name."""
    own = [word for word in words(name) if word not in STOPWORDS or len(word) <= LONGEST_CODE]
    if len(own) > MOST_WORDS_IN_A_NAME:
        return []
    return own


def _may_be_one(first: list[str], second: list[str]) -> bool:
    """Tell whether one name has all the other's words, in any order, whole or shortened. Their numbers must agree."""
    numbers = [list(filter(str.isdigit, name)) for name in (first, second)]
    if all(numbers) and numbers[0] != numbers[1]:
        return False
    fewer, more = sorted([set(first) - set(second), set(second) - set(first)], key=len)
    return all(_has_a_form_among(word, more) for word in fewer)


def _has_a_form_among(word: str, others: set[str]) -> bool:
    return any(_shortens(word, other) or _shortens(other, word) for other in others)


def _shortens(short: str, word: str) -> bool:
    """Tell whether a word is another with letters left out, as "ltd" is "limited"."""
    letters = iter(word)
    return word.isalpha() and short[:1] == word[:1] and all(letter in letters for letter in short)


def _linked(pairs: list[Pair]) -> list[list[Pair]]:
    """Group the pairs that share a name, directly or through others."""
    groups: list[list[Pair]] = []
    for pair in pairs:
        touched = [group for group in groups if not set(pair).isdisjoint(set().union(*group))]
        groups = [group for group in groups if group not in touched]
        groups.append([*(each for group in touched for each in group), pair])
    return groups


def _shortest_first(name: str) -> tuple[int, str]:
    return len(name), name
