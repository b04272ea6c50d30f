"""Finding a document's passages by a question's words: BM25, through SQLite's FTS5."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from itertools import pairwise

from sourcewise.core.sqlite_files import connect
from sourcewise.core.text import STOPWORDS, UNSPACED, words
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.origins import MOST_FILES_KEPT, origin_words
from sourcewise.sources.documents.splitting import chunks
from sourcewise.sources.imports import Notes, imported_as

PASSAGE_WORDS = 130
MOST_RESULTS = 2000
_UNSPACED = re.compile(f"[{UNSPACED}]")


def passages_of(documents: Sequence[Document], passage_words: int) -> list[Passage]:
    """Divide the documents into passages of at most `passage_words` words."""
    return [Passage(document, *span) for document in documents for span in _spans(document, passage_words)]


@lru_cache(maxsize=MOST_FILES_KEPT)
def _spans(document: Document, passage_words: int) -> list[tuple[int, int]]:
    return [(passage.start, passage.end) for passage in chunks(document.whole(), passage_words)]


def search(documents: Sequence[Document], question: str, passage_words: int = PASSAGE_WORDS) -> list[Passage]:
    """Return the passages that share a word with the question, or whose file, headings or header do; the best first."""
    with_file = len(documents) > 1

    def fill(db: sqlite3.Connection) -> Notes:
        db.execute(
            "CREATE VIRTUAL TABLE passages USING fts5"
            "(body, document UNINDEXED, first UNINDEXED, last UNINDEXED, tokenize = 'porter unicode61')"
        )
        for number, document in enumerate(documents):
            for passage in passages_of([document], passage_words):
                body = " ".join(words(f"{origin_words(passage, with_file=with_file)}\n{passage.text}"))
                db.execute("INSERT INTO passages VALUES (?, ?, ?, ?)", (body, number, passage.start, passage.end))
        return {}

    query = " OR ".join(f'"{term}"' for term in dict.fromkeys(telling_terms(question) or words(question)))
    if not query:
        return []
    content = [(each.id, each.name if with_file else "", each.labels) for each in documents]
    index, _ = imported_as(["passages with origins", passage_words, content], documents[0].name, fill)
    with closing(connect(index)) as connection:
        sql = "SELECT document, first, last FROM passages WHERE passages MATCH ? ORDER BY rank, rowid LIMIT ?"
        rows = connection.execute(sql, [query, MOST_RESULTS]).fetchall()
    return [Passage(documents[number], start, end) for number, start, end in rows]


def telling_terms(text: str) -> list[str]:
    """Return a text's uncommon words.

    Chinese and Japanese words are mostly two characters, so neighbours count as one term too.
    """
    found = words(text)
    pairs = [" ".join(pair) for pair in pairwise(found) if all(map(_UNSPACED.match, pair))]
    return [*(word for word in found if word not in STOPWORDS), *pairs]
