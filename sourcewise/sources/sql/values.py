"""Finding the stored values that a question mentions, so that a query can spell them as the database does."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from sourcewise.core.clock import CLOCK
from sourcewise.core.stopwords import STOPWORDS
from sourcewise.core.text import fold, words
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.schema import Table, quoted, text_literal
from sourcewise.sources.sql.tabular import Tabular

MOST_VALUES_INDEXED = 20_000
MOST_CELLS_READ_AT_ONCE = 1_000_000
LONGEST_VALUE = 120
MOST_WORDS_SEARCHED = 8
LEAST_SHARE_MENTIONED = 0.6
SEARCH_SECONDS = 10
_SIGN = re.compile(r"[+#<>=%$€£*]|(?<!\w)-(?=\d)|-$|(?<=\d)[.,](?=\d)")

Index = dict[str, list[str]]
"""A column's values by each of their words."""


@dataclass(frozen=True)
class Mention:
    table: Table
    column: str
    value: str
    matched: frozenset[str]
    share: float
    """How much of the value the question says."""


def mentioned_values(source: Tabular, tables: Sequence[Table], question: str, most: int = 6) -> list[Mention]:
    """The best matches first. A value is left out if a better one accounts for its words."""
    asked = _telling_words(question)
    found = []
    for table, column, value in _candidates(source, tables, asked):
        telling = _telling_words(value)
        matched = frozenset(telling & asked)
        # A code such as "F" or "IT" is mentioned only if the question spells it so.
        is_code = len(fold(value)) <= 2 and value.isascii() and value not in question.replace("'", " ").split()
        only_names_the_column = matched <= _telling_words(f"{table.name} {column}") and len(telling) > len(matched)
        share = len(matched) / len(telling)
        if ((share >= LEAST_SHARE_MENTIONED or len(matched) > 2) and not is_code and not only_names_the_column) or (
            share >= 0.5 and any(word.istitle() and fold(word) in matched for word in question.split()[1:])
        ):
            found.append(Mention(table, column, value, matched, share))
    kept: list[Mention] = []
    for mention in sorted(found, key=lambda each: (-len(each.matched), -each.share, len(each.value))):
        if len(kept) == most:
            break
        rivals = [other for other in kept if mention.matched <= other.matched]
        if len(rivals) < 2 and all(
            (other.matched, other.share) == (mention.matched, mention.share) for other in rivals
        ):
            kept.append(mention)
    return kept


def stored_spellings(source: Tabular, table: Table, column: str, text: str) -> list[str]:
    """The column's values that say the same as `text`: itself if it is there, or else all of its other spellings."""
    stored = _values_with(source, table, column, _telling_words(text))
    return [text] if text in stored else [value for value in stored if _sense(value) == _sense(text)]


def _sense(text: str) -> tuple[list[str], list[str]]:
    """Case, accents, spacing and plurals do not change a value. Word order does, and so do signs, as in A+ and A-."""
    return [word.removesuffix("s") if len(word) > 3 else word for word in words(text)], _SIGN.findall(text)


def _telling_words(text: str) -> set[str]:
    everything = words(text)
    telling = [word for word in everything if word not in STOPWORDS] or everything
    return {word.removesuffix("s") if len(word) > 3 else word for word in telling}


def _candidates(source: Tabular, tables: Sequence[Table], asked: set[str]) -> Iterator[tuple[Table, str, str]]:
    deadline = CLOCK.now() + SEARCH_SECONDS
    for table in tables:
        for column in table.columns:
            if column.type == "text" and CLOCK.now() < deadline:
                yield from ((table, column.name, value) for value in _values_with(source, table, column.name, asked))


def _values_with(source: Tabular, table: Table, column: str, wanted: set[str]) -> list[str]:
    """Values that hold any of the words. A column with too many to index is searched by the database."""
    with suppress(QueryError):
        index = _index(source, table, column)
        if index is not None:
            return list(dict.fromkeys(value for word in sorted(wanted) for value in index.get(word, ())))
        text = _as_text(source, column)
        longest = sorted(wanted, key=lambda word: (-len(word), word))[:MOST_WORDS_SEARCHED]
        hits = " + ".join(
            f"CASE WHEN lower({text}) LIKE {text_literal(f'%{word}%')} THEN 1 ELSE 0 END" for word in longest
        )
        query = (
            f"SELECT {text} FROM {table.in_sql(source.guard.dialect)} WHERE {hits} > 0 AND length({text}) <= "
            f"{LONGEST_VALUE} GROUP BY 1 ORDER BY max({hits}) DESC, min(length({text})) LIMIT 50"
        )
        return [value for (value,) in source.guard.fetch(query).rows if _telling_words(value)]
    return []


def _index(source: Tabular, table: Table, column: str) -> Index | None:
    """None for a column with too many values."""
    indexes = _indexes(source, table)
    if column not in indexes:
        text, name = _as_text(source, column), table.in_sql(source.guard.dialect)
        query = f"SELECT DISTINCT {text} FROM {name} WHERE length({text}) <= {LONGEST_VALUE}"
        rows = source.guard.fetch(f"{query} LIMIT {MOST_VALUES_INDEXED + 1}").rows
        indexes[column] = _by_word(value for (value,) in rows) if len(rows) <= MOST_VALUES_INDEXED else None
    return indexes[column]


def _indexes(source: Tabular, table: Table) -> dict[str, Index | None]:
    """A table's indexes so far. Those on earlier rows of a live database are dropped."""
    kept = _by_revision(source.id, table)
    if (indexes := kept.get(source.revision)) is None:
        kept.clear()
        indexes = kept[source.revision] = _short_table_indexes(source, table)
    return indexes


@lru_cache(maxsize=256)
def _by_revision(source_id: str, table: Table) -> dict[str, dict[str, Index | None]]:
    return {}


def _short_table_indexes(source: Tabular, table: Table) -> dict[str, Index | None]:
    """A short table is read in one query, since each query costs as much as the table is wide."""
    columns = [column.name for column in table.columns if column.type == "text"]
    texts = (_as_text(source, column) for column in columns)
    listed = ", ".join(f"CASE WHEN length({text}) <= {LONGEST_VALUE} THEN {text} END" for text in texts)
    most = min(MOST_CELLS_READ_AT_ONCE // max(len(columns), 1), MOST_VALUES_INDEXED)
    with suppress(QueryError):
        rows = source.guard.fetch(f"SELECT {listed} FROM {table.in_sql(source.guard.dialect)} LIMIT {most + 1}").rows
        if len(rows) <= most:
            return {column: _by_word(row[at] for row in rows) for at, column in enumerate(columns)}
    return {}


def _by_word(values: Iterable[str | None]) -> Index:
    index = defaultdict(list)
    for value in filter(None, dict.fromkeys(values)):
        for word in _telling_words(value):
            index[word].append(value)
    return index


def _as_text(source: Tabular, column: str) -> str:
    dialect = source.guard.dialect
    return f"CAST({quoted(column, dialect)} AS {'CHAR' if dialect == 'mysql' else 'TEXT'})"
