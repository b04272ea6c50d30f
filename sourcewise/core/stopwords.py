"""Moved to `sourcewise.core.text`."""

from sourcewise.core.text import NUMBER_WORDS as NUMBER_WORDS
from sourcewise.core.text import STOPWORDS as STOPWORDS
