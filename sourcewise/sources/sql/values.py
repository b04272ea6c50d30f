"""Finding the stored values that a question mentions, so that a query can spell them as the database does."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from sourcewise.core.sensitive import is_given, is_sensitive
from sourcewise.core.text import STOPWORDS, WORD, fold, spelled_words, words
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.profiles import hidden_columns
from sourcewise.sources.sql.schema import Table, cast_to_text, text_literal
from sourcewise.sources.sql.tabular import Tabular

MOST_VALUES_INDEXED = 20_000
MOST_CELLS_READ_AT_ONCE = 1_000_000
LONGEST_VALUE = 120
MOST_WORDS_SEARCHED = 8
LEAST_SHARE_MENTIONED = 0.6
LONGEST_CODE = 2
SHORTEST_ABBREVIATION = 3
SEARCH_SECONDS = 10
_QUOTED = re.compile(r"""(?<!\w)["'“‘][^"'”’]+["'”’](?!\w)""")
_SIGN = re.compile(r"[+#<>=%$€£*]|(?<!\w)-(?=\d)|-$|(?<=\d)[.,](?=\d)")

Index = dict[str, list[str]]
"""A column's values by each of their words."""


@dataclass(frozen=True)
class Mention:
    """A stored value, and the words of it that a question has."""

    table: Table
    column: str
    value: str
    matched: frozenset[str]
    share: float
    """How much of the value the question says."""


def mentioned_values(source: Tabular, tables: Sequence[Table], question: str, most: int = 6) -> list[Mention]:
    """Return the stored values that the question mentions, the best matches first.

    A value is left out if a better one accounts for its words, or if the question uses them to name a column. A
    credential or a personal number is left out unless the question gives all of it.
    """
    asked = _telling_words(question)
    wording = _Wording(question, tables)
    found = []
    for table, column, value in _candidates(source, tables, asked):
        telling = _telling_words(value)
        matched = frozenset(telling & asked)
        mention = Mention(table, column, value, matched, len(matched) / len(telling))
        if wording.says_enough_of(mention) and not wording.names_the_schema_by(mention):
            is_hidden = column in hidden_columns(source, table) or is_sensitive(column, value)
            if not is_hidden or is_given(value, question):
                found.append(mention)
    kept: list[Mention] = []
    for mention in sorted(found, key=lambda each: (-len(each.matched), -each.share, len(each.value))):
        if len(kept) == most:
            break
        rivals = [other for other in kept if mention.matched <= other.matched]
        is_as_good = all(rival.matched == mention.matched and rival.share == mention.share for rival in rivals)
        if len(rivals) < 2 and is_as_good:
            kept.append(mention)
    return kept


class _Wording:
    """How a question uses its words: as names in capitals or quotes, or for the schema's own tables and columns."""

    def __init__(self, question: str, tables: Sequence[Table]) -> None:
        self._as_written = re.split(r"""[\s'"()?!,;]+|\.(?!\w)""", question)
        self._words = [_singular(word) for word in words(question) if word not in STOPWORDS]
        self._quoted = {word for found in _QUOTED.finditer(question) for word in _telling_words(found[0])}
        later_words = WORD.findall(question)[1:]
        self._capitalised = {_singular(fold(word)) for word in later_words if word[0].isupper()}
        names = {_words_of_name(name) for table in tables for name in (table.name, *table.column_names)}
        self._of_the_schema = {word for name in names for word in name}
        self._in_long_names = {word for name in names if len(name) > 1 for word in self._words_for(name)}

    def says_enough_of(self, mention: Mention) -> bool:
        """Tell whether the question holds enough of the value.

        A code such as "F" or "IT" must be spelled so, and a small number needs a word of its column's name.
        """
        if len(fold(mention.value)) <= LONGEST_CODE and mention.value.isascii():
            names_the_column = any(word in self._words for word in _words_of_name(mention.column))
            return mention.value.strip() in self._as_written and (names_the_column or not mention.value.isdigit())
        if mention.share >= LEAST_SHARE_MENTIONED or len(mention.matched) > 2:
            return True
        return mention.share >= 0.5 and bool(mention.matched & self._capitalised)

    def names_the_schema_by(self, mention: Mention) -> bool:
        """Tell whether the words that match a value are there to name a table or a column."""
        matched = mention.matched
        if matched & self._quoted:
            return False
        if matched <= self._in_long_names:
            return any(self._words.count(word) == 1 for word in matched)  # said twice, it is the value as well
        if matched & self._capitalised:
            return False
        own = {*_words_of_name(mention.table.name), *_words_of_name(mention.column)}
        pairs = map(set, pairwise(self._words))
        is_labelled = any(pair & matched and pair & (own - matched) for pair in pairs)
        return matched <= self._of_the_schema and not is_labelled  # "the sales department" means the value

    def _words_for(self, name: tuple[str, ...]) -> list[str]:
        """Return the run of words that says a name in any order, as "year of independence" says IndepYear."""
        for start in range(len(self._words) - len(name) + 1):
            run = self._words[start : start + len(name)]
            if all(any(_is_short_for(part, word) for word in run) for part in name):
                return run
        return []


def _is_short_for(part: str, word: str) -> bool:
    return part == word or (len(part) >= SHORTEST_ABBREVIATION and word.startswith(part))


@lru_cache(maxsize=16_384)
def _words_of_name(name: str) -> tuple[str, ...]:
    return tuple(_singular(word) for word in spelled_words(name) if word not in STOPWORDS)


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word


def stored_spellings(source: Tabular, table: Table, column: str, text: str) -> list[str]:
    """Return the column's values that say the same as `text`: itself if it is there, or else its other spellings."""
    stored = _values_with(source, table, column, _telling_words(text))
    if text in stored:
        return [text]
    return [value for value in stored if _sense(value) == _sense(text)]


def _sense(text: str) -> tuple[list[str], list[str]]:
    """Return what two spellings of one value share.

    Case, accents, spacing and plurals do not change a value. Word order does, and so do signs, as in A+ and A-.
    """
    return [_singular(word) for word in words(text)], _SIGN.findall(text)


def _telling_words(text: str) -> set[str]:
    everything = words(text)
    telling = [word for word in everything if word not in STOPWORDS] or everything
    return {_singular(word) for word in telling}


def _candidates(source: Tabular, tables: Sequence[Table], asked: set[str]) -> Iterator[tuple[Table, str, str]]:
    deadline = time.monotonic() + SEARCH_SECONDS
    for table in tables:
        for column in table.columns:
            if column.type == "text" and time.monotonic() < deadline:
                yield from ((table, column.name, value) for value in _values_with(source, table, column.name, asked))


def _values_with(source: Tabular, table: Table, column: str, wanted: set[str]) -> list[str]:
    """Return the values that hold any of the words, and the labels of totals that do."""
    labels = [label for label in source.total_labels(table, column) if wanted & _telling_words(label)]
    return [*_cells_with(source, table, column, wanted), *labels]


def _cells_with(source: Tabular, table: Table, column: str, wanted: set[str]) -> list[str]:
    """Return the values that hold any of the words. A column with too many to index is searched by the database."""
    with suppress(QueryError):
        index = _index(source, table, column)
        if index is not None:
            return list(dict.fromkeys(value for word in sorted(wanted) for value in index.get(word, ())))
        text = cast_to_text(column, source.guard.dialect)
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
    """Return a column's index, or None if it has too many values."""
    indexes = _indexes(source, table)
    if column not in indexes:
        text = cast_to_text(column, source.guard.dialect)
        name = table.in_sql(source.guard.dialect)
        query = f"SELECT DISTINCT {text} FROM {name} WHERE length({text}) <= {LONGEST_VALUE}"
        rows = source.guard.fetch(f"{query} LIMIT {MOST_VALUES_INDEXED + 1}").rows
        indexes[column] = _by_word(value for (value,) in rows) if len(rows) <= MOST_VALUES_INDEXED else None
    return indexes[column]


def _indexes(source: Tabular, table: Table) -> dict[str, Index | None]:
    """Return a table's indexes so far. Those on earlier rows of a live database are dropped."""
    kept = _by_revision(source.id, table)
    indexes = kept.get(source.revision)
    if indexes is None:
        kept.clear()
        indexes = _short_table_indexes(source, table)
        kept[source.revision] = indexes
    return indexes


@lru_cache(maxsize=256)
def _by_revision(source_id: str, table: Table) -> dict[str, dict[str, Index | None]]:
    return {}


def _short_table_indexes(source: Tabular, table: Table) -> dict[str, Index | None]:
    """Index a short table in one query, since each query costs as much as the table is wide."""
    columns = [column.name for column in table.columns if column.type == "text"]
    texts = (cast_to_text(column, source.guard.dialect) for column in columns)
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
