"""A PDF's rows stay rows: over generated pages, and over real ones beside another program's reading of them."""

import random
import re
import shutil
import subprocess
import unicodedata
from collections import Counter
from itertools import groupby
from typing import NamedTuple

import pytest
from generated_pages import STYLES, Page, misreadings
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html

import sourcewise

REAL_FILES = [
    "SPARSE-2024-INV-1234_borderless_table",
    "all-number-table",
    "background-checks",
    "federal-register-2020-17221",
    "india-budget",
    "la-precinct-bulletin-2014-p1",
    "libreoffice-form",
    "multi-column-2p",
    "multicolumn",
    "netflix-10q",
    "right_to_left_01",
    "scotus-transcript-p1",
    "table-curves-example",
    "table_mislabeled_as_picture",
]
NOT_TEXT = {"scotus-transcript-p1": "0123456789", "table_mislabeled_as_picture": "y"}
"""The numbers of lines, and a bullet from a font of symbols."""
SCRAPS = [
    "Total",
    "Due date:",
    "and of the berths in use",
    "The fee is due at noon",
    "1,204",
    "(12)",
    "$",
    "X",
    "•",
    "2031",
]
FIGURE = re.compile(r"[$(]*[-+]?[\d.,]*\d[)%]*|[$%—]|\.\.\.")


@pytest.mark.parametrize("style", STYLES)
def test_generated_pages_keep_their_rows_and_words(tmp_path, style):
    for seed in range(40):
        page = style(seed)
        document = sourcewise.open_source(page.save(tmp_path / "page.pdf", turns=seed % 4))
        assert (seed, misreadings(page, document.text)) == (seed, [])
        assert not document.describe()["warnings"]


class Word(NamedTuple):
    text: str
    left: float
    foot: float
    is_in_a_margin: bool


def poppler_pages(path):
    """Return each page's words, where Poppler finds them."""
    markup = subprocess.run(["pdftotext", "-bbox", path, "-"], check=True, capture_output=True).stdout
    pages = []
    for page in html.fromstring(markup, parser=html.HTMLParser(encoding="utf-8")).iter("page"):
        words = []
        for word in page:
            foot = float(word.get("ymax"))
            is_in_a_margin = not 0.08 < foot / float(page.get("height")) < 0.92
            words.append(Word(word.text or "", float(word.get("xmin")), foot, is_in_a_margin))
        pages.append(words)
    return pages


def characters(text):
    """Count the letters and digits, without their accents."""
    return Counter(each for each in unicodedata.normalize("NFKD", text) if each.isalnum() and each != "ˆ")


def rows_of_figures(words):
    """Yield the text, without spaces, of each baseline that ends in figures: its label's last word, and those."""
    for _, baseline in groupby(sorted(words, key=lambda word: word.foot), lambda word: round(word.foot)):
        texts = [word.text for word in sorted(baseline, key=lambda word: word.left) if not word.is_in_a_margin]
        figures = 0
        while figures < len(texts) and FIGURE.fullmatch(texts[-1 - figures]):
            figures += 1
        if 2 <= figures < len(texts):
            yield "".join(texts[-1 - figures :])


@pytest.mark.parametrize("name", REAL_FILES)
def test_real_pages_keep_their_rows_and_words(shared, name):
    path = shared.parent / "files" / f"{name}.pdf"
    if not path.exists() or not shutil.which("pdftotext"):
        pytest.skip("the real files or Poppler are absent")
    document = sourcewise.open_source(path)
    assert not document.describe()["warnings"]
    ends = [*(page.start for page in document.pages[1:]), len(document.text)]
    for page, end, words in zip(document.pages, ends, poppler_pages(path), strict=True):
        text = document.text[page.start : end]
        assert not characters(text) - characters("".join(word.text for word in words)), f"doubled on {page.number}"
        body = "".join(word.text for word in words if not word.is_in_a_margin)
        lost = characters(body) - characters(text)
        assert set(lost) <= set(NOT_TEXT.get(name, "")), f"lost on {page.number}"
        lines = re.sub(r"[ |]", "", text)
        assert [row for row in rows_of_figures(words) if row not in lines] == [], f"parted on {page.number}"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    placed=st.dictionaries(
        st.tuples(st.integers(0, 5), st.integers(0, 14)),
        st.tuples(st.sampled_from(SCRAPS), st.integers(0, 12), st.sampled_from([0, 0, 4])),
        min_size=1,
    ),
    rules=st.lists(st.tuples(st.integers(0, 5), st.integers(0, 14), st.integers(1, 5))),
)
def test_no_word_is_lost_or_doubled_wherever_words_and_rules_fall(tmp_path_factory, placed, rules):
    page = Page(random.Random(0), "Helvetica", 8)
    for (column, line), (text, across, up) in placed.items():
        page.texts.append((40 + 115 * column + across, 800 - 14 * line + up, text))
    for column, line, length in rules:
        page.lines.append((38 + 115 * column, 797 - 14 * line, 38 + 115 * (column + length), 797 - 14 * line))
    assert misreadings(page, sourcewise.open_source(page.save(tmp_path_factory.mktemp("pdf") / "a.pdf")).text) == []
