"""Word files, slides and e-books, through docling. `formats` lists them, and `reading` is the way in.

1. `word` and `word_numbering` write into a Word file what docling would lose.
2. `docling_backends` converts the file.
3. `converted` writes the result as text, in the form of our other readers.
"""
