"""Where a passage is from: its file, its headings and its table's header."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from sourcewise.core.text import STOPWORDS, first_words, name_words
from sourcewise.sources.documents.document import Document, Passage
from sourcewise.sources.documents.outline import Label, find_labels

MOST_FILES_KEPT = 2048
MOST_LABELS = 8
MOST_WORDS_OF_A_LABEL = 30
MOST_FILES_NAMED_IN_PART = 6
SHORTEST_TELLING_WORD = 3
_LETTERS_OR_DIGITS = re.compile(r"\d+|\D+")


class _Outline(NamedTuple):
    """For each label, where it starts, and the labels that are in force there, itself last."""

    starts: list[int]
    in_force: list[tuple[Label, ...]]


class _File(NamedTuple):
    """A document or an attachment, with the words of its path, and of its own name without and with the suffix."""

    text: Passage
    path: frozenset[str]
    stem: str
    name: str


def labels_of(passage: Passage) -> list[Passage]:
    """Return the headings and the table's header that the passage stands under, and does not itself hold."""
    outline = _outline(passage.document)
    at = bisect_left(outline.starts, passage.start)
    if not at:
        return []
    labels = [label for label in outline.in_force[at - 1] if label.until > passage.start]
    return [_whole_words(Passage(passage.document, label.start, min(label.end, passage.start))) for label in labels]


def _whole_words(label: Passage) -> Passage:
    """Shorten a long label between words, since half of a figure would be another figure."""
    if label.text[-1:].isspace():
        return label
    return label.part(0, label.text.rfind(" ") + 1 or len(label.text))


def origin_words(passage: Passage, *, with_file: bool) -> str:
    """Return what a search should know of a passage besides its text."""
    parts = [first_words(label.text.replace("|", " "), MOST_WORDS_OF_A_LABEL) for label in labels_of(passage)]
    if with_file:
        parts.insert(0, " ".join(_words(_without_suffix(passage.document.name))))
    return "\n".join(parts)


@lru_cache(maxsize=MOST_FILES_KEPT)
def _outline(document: Document) -> _Outline:
    labels = find_labels(document.text) if document.labels is None else document.labels
    in_force: list[tuple[Label, ...]] = []
    current: tuple[Label, ...] = ()
    for label in labels:
        current = (*(earlier for earlier in current if earlier.until > label.start), label)[-MOST_LABELS:]
        in_force.append(current)
    return _Outline([label.start for label in labels], in_force)


def named_files(documents: Sequence[Document], question: str) -> list[Passage]:
    """Return the whole text of each file or attachment that the question names, in full or by a part that few share."""
    files = _files(documents)
    asked = _words(question)
    wording = f" {' '.join(asked)} "
    in_full = [file for file in files if _is_spelled(file, wording)]
    in_part = _named_in_part(files, frozenset(asked) - STOPWORDS)

    # "2024/report.pdf" is not named by "the report of 2023", unless nothing tells the reports apart.
    holders = Counter(file.stem for file in in_full)
    told_apart = {file.stem for file in in_part}
    unique = [file for file in in_full if holders[file.stem] == 1]
    shared = [file for file in in_full if 1 < holders[file.stem] <= MOST_FILES_NAMED_IN_PART]
    named = [*unique, *in_part, *(file for file in shared if file.stem not in told_apart)]
    return list(dict.fromkeys(file.text for file in named))


def _files(documents: Sequence[Document]) -> list[_File]:
    texts = [(document.name, document.whole()) for document in documents] if len(documents) > 1 else []
    for document in documents:
        texts += [(each.name, Passage(document, each.start, each.end)) for each in document.attachments]
    files = []
    for path, text in texts:
        name = PurePosixPath(path).name
        stem = " ".join(_words(_without_suffix(name)))
        files.append(_File(text, frozenset(_words(_without_suffix(path))), stem, " ".join(_words(name))))
    return files


def _is_spelled(file: _File, wording: str) -> bool:
    """Tell whether the question gives a file's name in full.

    A name such as "a.txt" or "2.txt" needs its suffix, or any question might give it.
    """
    is_telling = len(file.stem) >= SHORTEST_TELLING_WORD and not STOPWORDS.issuperset(file.stem.split())
    return f" {file.stem if is_telling else file.name} " in wording


def _named_in_part(files: list[_File], asked: frozenset[str]) -> list[_File]:
    """Return the files that share words with the question, unless another shares those and more. Many are no choice."""
    holders = Counter(file.path & asked for file in files)
    shared = list(filter(_is_telling, holders))
    best = {words for words in shared if not any(words < others for others in shared)}
    few = min(MOST_FILES_NAMED_IN_PART, max(1, len(files) - 1))
    named = [file for file in files if file.path & asked in best and holders[file.path & asked] <= few]
    return named if len(named) <= MOST_FILES_NAMED_IN_PART else []


def _is_telling(words: frozenset[str]) -> bool:
    return any(len(word) >= SHORTEST_TELLING_WORD for word in words)


def _without_suffix(path: str) -> str:
    unpacked = path.removesuffix(".gz")
    return unpacked.removesuffix(PurePosixPath(unpacked).suffix)


def _words(text: str) -> list[str]:
    """Return a name's words, so that "Chapter03_AcmeCorp" meets "chapter 3 of Acme Corp's"."""
    parts = (part for word in name_words(text) for part in _LETTERS_OR_DIGITS.findall(word))
    return [part.lstrip("0") or "0" for part in parts]
